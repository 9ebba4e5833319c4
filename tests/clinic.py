"""A clinic's tools, a backbone that does as each turn spells out, and OpenAI's own client."""

import json
import re
from contextlib import contextmanager

import openai

import dst_cl
import scripted
from dst_cl import Choice, Tracked
from dst_cl.testing import ToyBackbone
from serving import serving


def tool(name, required=(), **properties):
    return {"type": "function", "function": scripted.tool(name, "", required, **properties)}


TEXT, DAY, COUNT = {"type": "string"}, {"type": "string", "format": "date"}, {"type": "integer"}
ROOM = {"type": "string", "enum": ["north", "south"]}
BOOK = tool("book", ["day", "doctor"], day=DAY, doctor=TEXT, people=COUNT, room=ROOM)
ADDRESS = {"type": "object", "properties": {"zipCode": TEXT}, "required": ["zipCode"]}
TOOLS = [BOOK, tool("send-letter", ["to"], to=ADDRESS), tool("hours")]


class Spelled(ToyBackbone):
    """It reads `book day=friday doctor=Lee & hours ~0.5`, whose last part is its confidence.

    `new` and `drop` before a function do what they say. Other words are about no function, or,
    after a system's question that names one, about that one.
    """

    name = "spelled"

    def start(self, scope):
        return {}

    def track(self, carried, exchanges):
        return [*map(self._read, carried, exchanges)]

    def finish(self, carried, function):
        return {slot: text for slot, text in carried.items() if dst_cl.domain_of(slot) != function}

    def _read(self, state, exchange):
        text, _, confidence = exchange.user.partition("~")
        found = re.findall(r"\b(new |drop |)(book|send_letter|hours)\b([^&]*)", text)
        found = found or re.findall(r"()\b(book)\b().*\?", exchange.system)
        starts = []
        for verb, function, rest in found:
            state = self.finish(state, function) if verb else state
            if verb != "drop " and function not in map(dst_cl.domain_of, state):
                starts.append(function)
            values = re.findall(r"([\w.]+)=(\S+)", rest)
            state = state | {f"{function}-{key}": value for key, value in values}
        choice = Choice(
            functions=tuple(function for _, function, _ in found),
            confidence=float(confidence or 1),
            starts=tuple(starts),
            drops=tuple(function for verb, function, _ in found if verb == "drop "),
        )
        return Tracked(state, state, dict.fromkeys(state, 1.0), choice=choice)


def registry():
    return scripted.registry_with(Spelled)


def save_model(folder):
    scripted.tracker_of(Spelled, TOOLS).save(folder)
    return folder


@contextmanager
def chatting(model, token="", limits=None, **chat):
    """Gives a server's client, whose `ask` goes through OpenAI's."""
    with serving(model, token, chat=chat, registry=registry(), **limits or {}) as client:
        options = {"api_key": token or "the-clients-token", "max_retries": 0}
        direct = openai.DefaultHttpxClient(trust_env=False)
        address = str(client.base_url.join("v1"))
        with openai.OpenAI(base_url=address, http_client=direct, **options) as client.openai:

            def ask(*messages, stream=False, **more):
                """Gives the message, with the two headers as `by` and `verdict`."""
                listed = [user(each) if isinstance(each, str) else each for each in messages]
                request = {"model": "gpt", "messages": listed, "tools": TOOLS, **more}
                completions = client.openai.chat.completions
                if stream:
                    with completions.stream(**request) as events:
                        whole, headers = events.get_final_completion(), events._response.headers
                else:
                    raw = completions.with_raw_response.create(**request)
                    whole, headers = raw.parse(), raw.headers
                return Reply(whole, headers)

            client.ask = ask
            yield client


class Reply:
    def __init__(self, whole, headers):
        self.whole, self.message = whole, whole.choices[0].message
        self.by, self.verdict = headers["X-DST-CL-Answered-By"], headers["X-DST-CL-Verdict"]
        self.text, made = self.message.content, self.message.tool_calls or ()
        self.calls = [(each.function.name, json.loads(each.function.arguments)) for each in made]
        results = [{"role": "tool", "tool_call_id": each.id, "content": "ok"} for each in made]
        self.with_results = [self.message, *results]


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def called(name, **arguments):
    """A call that someone else made, and its result."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": "call_1", "type": "function", "function": function}
    result = {"role": "tool", "tool_call_id": "call_1", "content": "ok"}
    return [{"role": "assistant", "content": None, "tool_calls": [call]}, result]

"""Chat logs as providers and frameworks write them."""

from pathlib import Path

import pytest

import dst_cl
from dst_cl_plugins.formats.jsonl import JsonLines

ASK, QUESTION, ANSWER = "A ferry, please.", "Where to?", "To Oban."
ARGUMENTS = {"to": {"port": "Oban"}}
TEXT = '{"to": {"port": "Oban"}}'


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def calling(name="ferry", arguments=TEXT, **more):
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    return assistant(None, tool_calls=[call], **more)


def around(question, *after):
    return {"messages": [user(ASK), question, user(ANSWER), *after]}


@pytest.fixture
def read(write_lines, registry):
    def read(*records):
        logs = dst_cl.read_dialogues(write_lines("logs.jsonl", records), registry=registry)
        return [turn for log in logs for turn in log.turns]

    return read


LANGCHAIN = [
    ("human", {"content": ASK}),
    ("ai", {"content": QUESTION, "tool_calls": []}),
    ("human", {"content": ANSWER}),
    ("ai", {"content": "", "tool_calls": [{"name": "ferry", "args": ARGUMENTS}]}),
    ("tool", {"content": "ok"}),
]
LOGS = {
    "openai": around(assistant(QUESTION), calling(), {"role": "tool", "content": "ok"}),
    "another case": around(
        assistant([{"type": "Text", "text": QUESTION}]),
        assistant([{"type": "Tool_Use", "name": "ferry", "input": ARGUMENTS}]),
    ),
    "openai audio": around(assistant(None, audio={"transcript": QUESTION}), calling()),
    "openai custom tool": around(
        assistant(QUESTION, tool_calls=[{"type": "custom", "custom": {"name": "x", "input": "1"}}]),
        calling(),
    ),
    "a disowned call": around(
        assistant(QUESTION), calling(), calling(arguments='{"to": {"port": "Mull"}}', weight=0)
    ),
    "responses": {
        "input": [
            user([{"type": "input_audio", "transcript": ASK}]),
            {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hmm."}]},
            assistant([{"type": "output_text", "text": QUESTION}], type="message"),
            user([{"type": "input_text", "text": ANSWER}]),
        ],
        "output": [{"type": "mcp_call", "name": "ferry", "arguments": TEXT}],
    },
    "anthropic": around(
        assistant([{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": QUESTION}]),
        assistant(
            [
                {"type": "server_tool_use", "name": "web_search", "input": {"query": "Oban"}},
                {"type": "mcp_tool_use", "name": "ferry", "input": ARGUMENTS},
            ]
        ),
        user([{"type": "tool_result", "content": [{"type": "text", "text": "ok"}]}]),
    ),
    "bedrock": around(
        assistant([{"reasoningContent": {"reasoningText": {"text": "Hmm."}}}, {"text": QUESTION}]),
        assistant([{"toolUse": {"name": "ferry", "input": ARGUMENTS}}]),
        user([{"toolResult": {"content": [{"text": "ok"}]}}]),
    ),
    "gemini": {
        "contents": [
            {"parts": [{"text": ASK}]},
            {"role": "model", "parts": [{"text": "Hmm.", "thought": True}, {"text": QUESTION}]},
            {"role": "user", "parts": [{"text": ANSWER}]},
            {"role": "model", "parts": [{"functionCall": {"name": "ferry", "args": ARGUMENTS}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "ferry", "response": {}}}]},
        ]
    },
    "ai sdk": around(
        assistant([{"type": "reasoning", "text": "Hmm."}, {"type": "text", "text": QUESTION}]),
        assistant([{"type": "tool-call", "toolName": "ferry", "input": ARGUMENTS}]),
    ),
    "think tags": around(assistant(f"<think>Hmm.</think>\n{QUESTION}"), calling()),
    "langchain": {"messages": [{"type": kind, **fields} for kind, fields in LANGCHAIN]},
    "langchain dicts": {"messages": [{"type": kind, "data": fields} for kind, fields in LANGCHAIN]},
    "langchain dumps": {
        "messages": [
            {"type": "constructor", "id": ["langchain", f"{kind.title()}Message"], "kwargs": fields}
            for kind, fields in LANGCHAIN
        ]
    },
}


@pytest.mark.parametrize("name", LOGS)
def test_every_dialect_means_the_same(read, name):
    assert [(turn.system, turn.user, turn.values) for turn in read(LOGS[name])] == [
        ("", ASK, {}),
        (QUESTION, ANSWER, {"ferry-to.port": "Oban"}),
    ]


def test_a_call_that_was_cut_off_costs_only_its_label(read, caplog):
    cut, whole = read(
        *({"messages": [user(ANSWER), calling("ferry", t)]} for t in (TEXT[:9], TEXT))
    )
    assert (cut.labelled, whole.labelled) == ((), ("ferry",))
    assert "line 1: a call of 'ferry' has broken JSON" in caplog.text


THANKS = [user("Thanks."), assistant("You are welcome.")]
TOOLS = [{"type": "function", "function": {"name": "ferry"}}]
TAXI = {"type": "function", "function": {"name": "taxi"}}


def test_a_turn_is_about_the_function_that_was_called_after_it(read):
    turns = read(around(assistant(QUESTION), calling("opening-hours", "{}"), *THANKS))
    assert [turn.function for turn in turns] == ["", "opening_hours", None]
    assert [turn.finished for turn in turns] == [(), (), ("opening_hours",)]


@pytest.mark.parametrize(
    ("replies", "more", "function"),
    [
        ([assistant("I only book taxis.")], {"tools": TOOLS}, None),
        ([assistant("I only book taxis.")], {}, ""),
        ([assistant("I only book taxis.")], {"tools": TOOLS, "tool_choice": "none"}, ""),
        ([assistant("I cannot.")], {"tools": TOOLS, "tool_choice": {"type": "none"}}, ""),
        ([assistant("I cannot.")], {"tools": TOOLS, "tool_choice": {"type": "auto"}}, None),
        ([assistant("I cannot.")], {"tools": [*TOOLS, TAXI], "tool_choice": TAXI}, ""),
        ([assistant("I only book taxis.", weight=0)], {"tools": TOOLS}, ""),
        ([assistant(QUESTION)], {"tools": TOOLS}, ""),
        ([assistant("Please name the port.")], {"tools": TOOLS}, ""),
        ([], {"tools": TOOLS}, ""),
        ([calling(weight=0)], {"tools": TOOLS}, ""),
        ([calling(), calling("taxi")], {}, ""),
        ([calling(arguments="{")], {}, "ferry"),
    ],
)
def test_a_turn_asks_for_no_function_only_where_that_is_sure(read, replies, more, function):
    (turn,) = read({"messages": [user(ASK), *replies], **more})
    assert turn.function == function


def test_an_assistant_that_lacked_a_function_did_not_decline_it(write_lines):
    log = {"messages": [user(ASK), assistant("I cannot.")], "tools": TOOLS}
    path = Path(write_lines("logs.jsonl", [log]))
    for names, function in ((["ferry"], None), (["ferry", "taxi"], "")):
        schema = dst_cl.load_schema([{"name": name} for name in names])
        (read,) = dst_cl.Source(path, formats=(JsonLines(),), schema=schema).dialogues()
        assert read.turns[0].function == function


def test_a_log_keeps_the_fingerprint_that_stored_runs_hold(read):
    turns = read({"messages": [user(ANSWER), calling(arguments='{"to": "Oban"}'), *THANKS]})
    task = dst_cl.Task("ferry", ("ferry-to",), [dst_cl.Dialogue("1", turns)])
    stored = "886d6d3e3d0b7f761797942e31a1f84aa11e30d15fb509ff78e029437318bf06"
    assert dst_cl.Stream((task,)).fingerprint() == stored

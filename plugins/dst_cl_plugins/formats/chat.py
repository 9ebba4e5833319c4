"""Chat logs with tool calls. A call's arguments label the user's turn before it."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from dst_cl import Source, reading
from dst_cl_plugins.formats.names import domain_name
from dst_cl_plugins.formats.records import DECODER
from dst_cl_plugins.formats.speakers import utterance

_LONGEST_VALUE = 1000
_USERS = ("user", "human")
_ASSISTANTS = ("assistant", "ai", "model", "bot")
_UNREAD = ("system", "developer", "tool", "function")

Json = Mapping[str, Any]


def with_chat_logs(records: Iterable[tuple[str, Any]], source: Source) -> Iterator[tuple[str, Any]]:
    """Rewrite each record that holds `messages` in the project's layout. Others pass unchanged."""
    described = {_key(slot) for slot in source.slots}

    def is_slot(name: str) -> bool:
        return not described or _key(name) in described

    for number, (where, record) in enumerate(records, 1):
        if isinstance(record, dict) and "messages" in record and "turns" not in record:
            with reading(where, "a chat log"):
                record = {
                    "id": number,
                    **record,
                    "turns": _turns(record["messages"], is_slot if source.labelled else None),
                }
            if not record["turns"]:  # The user left before saying anything.
                continue
        yield where, record


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _turns(messages: Any, is_slot: Callable[[str], bool] | None) -> list[dict[str, Any]]:
    if not isinstance(messages, list) or not all(isinstance(each, dict) for each in messages):
        raise ValueError("'messages' must be a list of JSON objects")
    turns: list[dict[str, Any]] = []
    said: list[str] = []
    for message in messages:
        role = _role(message)
        text = "" if role in _UNREAD else _text(message.get("content"))
        if role in _USERS and "content" not in message:
            raise ValueError("a user's message has no 'content'")
        if role in _USERS and (text or not _blocks(message, "tool_result")):
            turns.append({"system": "\n".join(said), "user": text, "state": {}, "labelled": []})
            said = []
        elif role in _ASSISTANTS and text:
            said.append(text)
        if not (turns and is_slot):
            continue
        for name, arguments in _calls(message):
            domain = domain_name(name)
            slots = {f"{domain}-{key}": value for key, value in arguments.items()}
            if kept := {slot: value for slot, value in slots.items() if is_slot(slot)}:
                _label(turns[-1], domain, kept)
    return turns


def _role(message: Json) -> str:
    if "role" not in message and "type" in message:
        return "tool"  # In OpenAI's responses, calls and their results are items with no role.
    role = str(message["role"])
    if role.strip().lower() not in (*_USERS, *_ASSISTANTS, *_UNREAD):
        raise ValueError(f"the role '{role}' is none of user, assistant, system and tool")
    return role.strip().lower()


def _label(turn: dict[str, Any], domain: str, arguments: Json) -> None:
    """Of several calls to one function in a turn, the last counts."""
    state = {slot: v for slot, v in turn["state"].items() if not slot.startswith(f"{domain}-")}
    for slot, value in arguments.items():
        items = [
            each for each in (value if isinstance(value, list) else [value]) if each is not None
        ]
        if not any(isinstance(each, list | dict) for each in items):
            text = ", ".join(each if isinstance(each, str) else json.dumps(each) for each in items)
            if len(text) <= _LONGEST_VALUE:
                state[slot] = text
    turn["state"], turn["labelled"] = state, sorted({*turn["labelled"], domain})


def _calls(message: Json) -> Iterator[tuple[str, Json]]:
    """OpenAI's three ways of writing a call, and Anthropic's."""
    calls = [
        *(each.get("function", each) for each in message.get("tool_calls") or ()),
        *([message["function_call"]] if message.get("function_call") else ()),
        *([message] if message.get("type") == "function_call" else ()),
        *_blocks(message, "tool_use"),
    ]
    for call in calls:
        if not (isinstance(call.get("name"), str) and call["name"].strip()):
            raise ValueError("a call has no 'name'")
        arguments = call.get("arguments") or call.get("input") or call.get("args") or {}
        if isinstance(arguments, str):
            try:
                arguments = DECODER.decode(arguments)
            except json.JSONDecodeError as error:
                raise ValueError(f"a call of '{call['name']}' has broken JSON: {error}") from error
        if not isinstance(arguments, dict):
            raise ValueError(f"the arguments of '{call['name']}' must be a JSON object")
        yield call["name"], arguments


def _blocks(message: Json, kind: str) -> list[Json]:
    content = message.get("content")
    blocks = content if isinstance(content, list) else []
    return [each for each in blocks if isinstance(each, dict) and each.get("type") == kind]


def _text(content: Any) -> str:
    if not isinstance(content, list):
        return utterance(content)
    texts = (_block_text(each) if isinstance(each, dict) else each for each in content)
    return "\n".join(each for each in texts if isinstance(each, str))


def _block_text(block: Json) -> Any:
    """Images, calls and their results have none."""
    is_text = block.get("type") in ("text", "input_text", "output_text")
    return utterance(block["text"]) if is_text else block.get("text")

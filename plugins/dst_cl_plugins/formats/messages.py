"""A chat log's messages in one form, whichever provider or framework wrote them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from attrs import frozen

from dst_cl_plugins.formats.records import DECODER
from dst_cl_plugins.formats.speakers import utterance

Json = Mapping[str, Any]
Role = Literal["user", "assistant", "unread"]

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot"), "assistant"),
    **dict.fromkeys(("system", "developer", "tool", "function"), "unread"),
}
_SPOKEN = ("", "text", "input_text", "output_text")
_CALL_TYPES = ("function_call", "mcp_call", "tool_use", "mcp_tool_use", "tool_call", "tool-call")
_CALL_KEYS = ("function_call", "functionCall", "toolUse")
_OTHER_CALLS = ("_call", "_tool_use")
_RESULT_KEYS = ("functionResponse", "function_response", "toolResult")
_THOUGHTS = re.compile(r"\A\s*<(think|thinking)>.*?(</\1>|\Z)\s*", re.DOTALL)


@frozen
class ToolCall:
    name: str | None
    """None for a tool that is no function, such as a provider's own search."""
    arguments: Json | None = None
    """None if they are no JSON object, as when the model was cut off."""


@frozen
class Message:
    role: Role
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    disowned: bool = False
    """Whether the log marks it as not to be learned from, with a `weight` of 0."""


def read_message(message: Any) -> Message:
    """Return who speaks, what they say aloud, and what they call."""
    if not isinstance(message, dict):
        raise ValueError("each message must be a JSON object")
    message = _unwrapped(message)
    role = _role(message)
    content = message.get("parts") or message.get("content")
    blocks = (
        [each for each in content if isinstance(each, dict)] if isinstance(content, list) else []
    )
    if role == "user":
        if not message.keys() & {"content", "parts"}:
            raise ValueError("a user's message has no 'content'")
        text = _text(content)
        # Most providers send a tool's result back in the user's name.
        return Message("unread" if not text and any(map(_is_result, blocks)) else role, text)
    text = ""
    if role == "assistant":
        spoken = (message.get("audio") or {}).get("transcript") or message.get("refusal")
        text = _THOUGHTS.sub("", _text(content) or utterance(spoken))
    calls = _calls(message, blocks if role == "assistant" else [])
    return Message(role, text, tuple(calls), str(message.get("weight")) in ("0", "0.0"))


def _unwrapped(message: Json) -> Json:
    """LangChain stores a message's fields under `data` or `kwargs`."""
    if isinstance(message.get("data"), dict) and "role" not in message:
        return {**message["data"], "type": message.get("type")}
    if message.get("type") == "constructor":
        return {"type": message["id"][-1].removesuffix("Message"), **message["kwargs"]}
    return message


def _role(message: Json) -> Role:
    if message.get("role") is None and "type" in message:
        # LangChain's type is a role. In OpenAI's responses, calls and results have no role.
        return _ROLES.get(_type(message).removesuffix("messagechunk"), "unread")
    # Gemini's first message may leave out its role.
    role = str(message.get("role", "user") if "parts" in message else message["role"])
    if role.strip().lower() not in _ROLES:
        raise ValueError(f"the role '{role}' is none of user, assistant, system and tool")
    return _ROLES[role.strip().lower()]


def _type(node: Json) -> str:
    return str(node.get("type") or "").strip().lower()


def _is_result(block: Json) -> bool:
    return _type(block).endswith("result") or any(map(block.get, _RESULT_KEYS))


def _text(content: Any) -> str:
    if not isinstance(content, list):
        return utterance(content)
    texts = (_block_text(each) if isinstance(each, dict) else each for each in content)
    return "\n".join(each for each in texts if isinstance(each, str) and each)


def _block_text(block: Json) -> str:
    """Images, reasoning, calls and their results have none."""
    kind = _type(block)
    if kind in _SPOKEN and not block.get("thought"):
        return utterance(block["text"] if kind else block.get("text"))
    return utterance(block.get("transcript") or block.get("refusal"))


def _calls(message: Json, blocks: Sequence[Json]) -> Iterator[ToolCall]:
    if listed := message.get("tool_calls") or (message.get("additional_kwargs") or {}).get(
        "tool_calls"
    ):
        for call in listed:
            is_custom = _type(call) == "custom"
            yield ToolCall(None) if is_custom else _call(call.get("function") or call)
        return  # LangChain repeats these calls among the blocks.
    for each in (message, *blocks):
        if _type(each) in _CALL_TYPES:
            yield _call(each)
        elif _type(each).endswith(_OTHER_CALLS):
            yield ToolCall(None)
        yield from (_call(each[key]) for key in _CALL_KEYS if each.get(key))


def _call(call: Json) -> ToolCall:
    name = call.get("name") or call.get("toolName")
    if not (isinstance(name, str) and name.strip()):
        raise ValueError("a call has no 'name'")
    arguments = call.get("arguments") or call.get("input") or call.get("args") or {}
    try:
        arguments = DECODER.decode(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return ToolCall(name)
    return ToolCall(name, arguments if isinstance(arguments, dict) else None)

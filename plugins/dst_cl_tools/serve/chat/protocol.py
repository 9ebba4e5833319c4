"""The parts of OpenAI's chat protocol that the server reads and writes. Other keys pass unread."""

import json
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from attrs import frozen
from pydantic import BaseModel, Field

DONE = b"[DONE]"


class Function(BaseModel):
    name: str
    arguments: str | dict[str, Any] | None = None


class ToolCall(BaseModel):
    function: Function | None = None


class Part(BaseModel):
    type: str
    text: str | None = None
    refusal: str | None = None


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None = None
    tool_calls: list[ToolCall] | None = None
    function_call: Function | None = None

    @property
    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        return "\n".join(filter(None, (part.text or part.refusal for part in self.content)))

    @property
    def has_media(self) -> bool:
        parts = self.content if isinstance(self.content, list) else ()
        return any(part.type not in ("text", "refusal") for part in parts)

    @property
    def calls(self) -> list["Invocation"]:
        functions = (self.function_call, *(call.function for call in self.tool_calls or ()))
        return [Invocation(each.name, _decoded(each.arguments)) for each in functions if each]


class Definition(BaseModel):
    name: str
    parameters: dict[str, Any] | None = None


class Tool(BaseModel):
    function: Definition | None = Field(None, description="Absent in a tool that is no function.")


class AllowedTools(BaseModel):
    tools: list[Tool]


class ToolChoice(Tool):
    allowed_tools: AllowedTools | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """A request of OpenAI's chat protocol. The fallback gets it as it came."""

    model: str | None = None
    messages: list[Message] = Field(min_length=1)
    tools: list[Tool] | None = None
    tool_choice: Literal["auto", "none", "required"] | ToolChoice | None = None
    parallel_tool_calls: bool | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: int | None = None
    logprobs: bool | None = None
    modalities: list[str] | None = None

    @property
    def is_plain(self) -> bool:
        """Whether one message of text or calls is all that it asks for."""
        return (self.n or 1) == 1 and not self.logprobs and "audio" not in (self.modalities or ())

    @property
    def offered(self) -> list[Definition | None]:
        """The tools that `tool_choice` lets be called, with None for one that is no function."""
        tools, choice = [tool.function for tool in self.tools or ()], self.tool_choice
        if not isinstance(choice, ToolChoice):
            return [] if choice == "none" else tools
        chosen = choice.allowed_tools.tools if choice.allowed_tools else [choice]
        names = {tool.function and tool.function.name for tool in chosen}
        return [each for each in tools if (each and each.name) in names]


class ChatError(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class ChatProblem(BaseModel):
    error: ChatError


@frozen
class Invocation:
    """A call as the protocol carries it."""

    name: str
    arguments: Any

    def same_as(self, other: "Invocation") -> bool:
        """Return whether they differ at most in nulls and in the case of texts."""
        return self.name == other.name and _plain(self.arguments) == _plain(other.arguments)


def _decoded(arguments: str | dict[str, Any] | None) -> Any:
    try:
        return json.loads(arguments or "{}") if isinstance(arguments, str) else arguments or {}
    except (ValueError, RecursionError):
        return arguments


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [*map(_plain, value)]
    return value.strip().casefold() if isinstance(value, str) else value


def completion(model: str, text: str, calls: Sequence[Invocation]) -> dict[str, Any]:
    """Return a completion that makes `calls`, or else says `text`. It has used no tokens."""
    message: dict[str, Any] = {"role": "assistant", "content": None if calls else text}
    if calls:
        message["tool_calls"] = [
            {
                "id": f"call_{secrets.token_hex(12)}",
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": json.dumps(call.arguments, ensure_ascii=False),
                },
            }
            for call in calls
        ]
    reason = "tool_calls" if calls else "stop"
    return {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": reason}],
        "usage": dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), 0),
    }


def events_of(whole: dict[str, Any], with_usage: bool) -> Iterator[bytes]:
    """Yield a completion as the events of a stream."""
    (choice,) = whole["choices"]
    head = {**whole, "object": "chat.completion.chunk", "usage": None}
    message = choice["message"]
    deltas = [{"role": "assistant", "content": message["content"]}]
    for index, call in enumerate(message.get("tool_calls", ())):
        deltas.append({"tool_calls": [{"index": index, **call}]})
    for delta in (*deltas, {}):
        reason = None if delta else choice["finish_reason"]
        yield event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})
    if with_usage:
        yield event({**head, "choices": [], "usage": whole["usage"]})
    yield b"data: " + DONE + b"\n\n"


def event(data: Any) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()


def joined(deltas: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Return the message that a stream's deltas add up to."""
    text = ""
    calls: list[dict[str, Any]] = []
    by_index: dict[int | None, dict[str, Any]] = {}
    for delta in deltas:
        text += delta.get("content") or delta.get("refusal") or ""
        for piece in delta.get("tool_calls") or ():
            call = by_index.get(piece.get("index"))
            # Some providers give all calls one index, or none, and tell them apart by their ids.
            if call is None or piece.get("id") not in (None, "", call["id"]):
                call = {"id": piece.get("id"), "type": piece.get("type") or "function"}
                by_index[piece.get("index")] = call
                calls.append(call)
            for key, part in (piece.get("function") or {}).items():
                function = call.setdefault("function", {"name": "", "arguments": ""})
                function[key] = function.get(key, "") + (part or "")
    return {"role": "assistant", "content": text or None} | ({"tool_calls": calls} if calls else {})

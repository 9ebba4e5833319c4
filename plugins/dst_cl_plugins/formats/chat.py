"""Chat logs with tool calls. A call's arguments label the user's turn before it."""

import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any

from attrs import Factory, define

from dst_cl import reading
from dst_cl_plugins.formats.known import Known, labels_of
from dst_cl_plugins.formats.messages import Json, Message, ToolCall, read_message

logger = logging.getLogger(__name__)

_MESSAGES = ("messages", "contents", "input")
"""The keys of OpenAI's chat and of most others, of Gemini, and of OpenAI's responses."""
_ASKING = re.compile(
    r"[?\u00bf\uff1f\u061f]|:\s*$|\b(please|provide|confirm|need|(tell|give|let|send) me)\b",
    re.IGNORECASE | re.MULTILINE,
)


@define
class _Exchange:
    """A user's turn, and all that the assistant did before the next."""

    system: str
    user: str
    replies: list[Message] = Factory(list)

    @property
    def answer(self) -> str:
        return "\n".join(reply.text for reply in self.replies if reply.text)

    @property
    def calls(self) -> list[ToolCall]:
        """The calls that may be learned from."""
        return [call for reply in self.replies if not reply.disowned for call in reply.calls]


def with_chat_logs(records: Iterable[tuple[str, Any]], known: Known) -> Iterator[tuple[str, Any]]:
    """Rewrite each record that holds messages in the project's layout. Others pass unchanged."""
    ignored: set[str] = set()
    for number, (where, record) in enumerate(records, 1):
        if _is_log(record):
            with reading(where, "a chat log"):
                exchanges = _exchanges(map(read_message, _messages(record)))
                turns = _turns(record, exchanges, known, where)
            ignored |= {name for name in _call_names(exchanges) if not known.domain(name)}
            if not turns:  # The user left before saying anything.
                continue
            record = {"id": number, **record, "turns": turns}
        yield where, record
    if ignored and known.labelled:
        logger.warning(
            "Calls of %s are not read: no such function is known.", ", ".join(sorted(ignored))
        )


def new_tools(records: Iterable[tuple[str, Any]], known: Known) -> list[Json]:
    """Return the logs' latest definition of each function that they call and that is not known."""
    tools: dict[str, Json] = {}
    for where, record in records:
        if _is_log(record):
            with reading(where, "a chat log"):
                called = _call_names(_exchanges(map(read_message, _messages(record))))
            own = (each for each in _named(_tools(record)) if each["name"] in called)
            tools |= {known.spelled(each["name"]): each for each in own}
    return [tool for domain, tool in tools.items() if domain not in known.domains]


def _is_log(record: Any) -> bool:
    return isinstance(record, dict) and "turns" not in record and bool(record.keys() & _MESSAGES)


def _call_names(exchanges: Iterable[_Exchange]) -> set[str]:
    return {call.name for each in exchanges for call in each.calls if call.name}


def _turns(
    record: Json, exchanges: list[_Exchange], known: Known, where: str
) -> list[dict[str, Any]]:
    turns = [_turn(each, known, where) for each in exchanges]
    for earlier, turn in zip(exchanges, turns[1:], strict=False):
        # A call that may not be learned from was made all the same.
        turn["finished"] = _called((c for reply in earlier.replies for c in reply.calls), known)
    if _offers_all(record, exchanges, known):
        for turn in turns[_idle(exchanges)]:
            turn["function"] = None
    return turns


def _messages(record: Json) -> list[Any]:
    key = next(key for key in _MESSAGES if key in record)
    messages = record[key]
    if key == "input" and isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if not isinstance(messages, list):
        raise ValueError(f"'{key}' must be a list of JSON objects")
    output = record.get("output")
    return messages + output if key == "input" and isinstance(output, list) else messages


def _exchanges(messages: Iterable[Message]) -> list[_Exchange]:
    exchanges = [_Exchange("", "")]  # It holds what the assistant says first.
    for message in messages:
        if message.role == "user":
            exchanges.append(_Exchange(exchanges[-1].answer, message.text))
        else:
            exchanges[-1].replies.append(message)
    return exchanges[1:]


def _turn(exchange: _Exchange, known: Known, where: str) -> dict[str, Any]:
    """Of several calls to one function in a turn, the last counts."""
    labels: dict[str, dict[str, str]] = {}
    for call in exchange.calls if known.labelled else ():
        if call.name is None or (domain := known.domain(call.name)) is None:
            continue
        if call.arguments is None:
            logger.warning("%s: a call of '%s' has broken JSON, and is no label.", where, call.name)
        elif (state := labels_of(domain, call.arguments, known)) or not call.arguments:
            labels[domain] = state
    state = {slot: text for each in labels.values() for slot, text in each.items()}
    turn = {"system": exchange.system, "user": exchange.user, "state": state}
    called = _called(exchange.calls, known)
    # Where several functions were called, the log does not say which one the user asked for.
    return (
        turn | {"labelled": sorted(labels)} | ({"function": called[0]} if len(called) == 1 else {})
    )


def _called(calls: Iterable[ToolCall], known: Known) -> list[str]:
    domains = (known.domain(call.name) for call in calls if call.name)
    return [*dict.fromkeys(filter(None, domains))]


def _idle(exchanges: list[_Exchange]) -> slice:
    """Return the turns that surely asked for no function.

    They come after the last call, and have answers that ask for nothing. Once the assistant asks,
    a call may be under way, since a log can end at any point.
    """
    calling = (n for n, each in enumerate(exchanges, 1) if any(r.calls for r in each.replies))
    start = end = max(calling, default=0)
    for each in exchanges[start:]:
        if not each.answer or _ASKING.search(each.answer) or any(r.disowned for r in each.replies):
            break
        end += 1
    return slice(start, end)


def _offers_all(record: Json, exchanges: list[_Exchange], known: Known) -> bool:
    """Return whether the assistant could call every function, and so chose to call none."""
    if (choice := record.get("tool_choice")) in ("none", {"type": "none"}):
        return False
    if not (tools := _tools(record)):
        return any(each.calls for each in exchanges)
    offered, allowed = ({known.spelled(t["name"]) for t in _named(e)} for e in (tools, choice))
    return known.domains | offered <= (allowed or offered)


def _tools(record: Json) -> Any:
    return record.get("tools") or record.get("functions") or record.get("toolConfig")


def _named(tools: Any) -> Iterator[Json]:
    """Yield each tool, however its provider wraps it."""
    if isinstance(tools, dict) and isinstance(tools.get("name"), str):
        yield tools
    elif isinstance(tools, dict | list):
        for each in tools.values() if isinstance(tools, dict) else tools:
            yield from _named(each)

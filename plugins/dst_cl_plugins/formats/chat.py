"""Chat logs with tool calls. A call's arguments label the user's turn before it."""

import json
import logging
from collections.abc import Iterable, Iterator
from typing import Any

from attrs import Factory, define

from dst_cl import Source, reading
from dst_cl_plugins.formats.known import Known
from dst_cl_plugins.formats.messages import Json, Message, ToolCall, read_message
from dst_cl_plugins.formats.names import domain_name, slot_name

logger = logging.getLogger(__name__)

_LONGEST_VALUE = 1000
_MESSAGES = ("messages", "contents", "input")
"""The keys of OpenAI's chat and of most others, of Gemini, and of OpenAI's responses."""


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


def with_chat_logs(records: Iterable[tuple[str, Any]], source: Source) -> Iterator[tuple[str, Any]]:
    """Rewrite each record that holds messages in the project's layout. Others pass unchanged."""
    known = Known(source)
    for number, (where, record) in enumerate(records, 1):
        if isinstance(record, dict) and "turns" not in record and record.keys() & _MESSAGES:
            with reading(where, "a chat log"):
                exchanges = _exchanges(map(read_message, _messages(record)))
                turns = [_turn(each, known, where) for each in exchanges]
            if not turns:  # The user left before saying anything.
                continue
            record = {"id": number, **record, "turns": turns}
        yield where, record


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
        elif state := labels_of(domain_name(call.name), call.arguments, known):
            labels[domain] = state
    state = {slot: text for each in labels.values() for slot, text in each.items()}
    words = {"system": exchange.system, "user": exchange.user}
    return words | {"state": state, "labelled": sorted(labels)}


def labels_of(
    domain: str, arguments: Json, known: Known, above: tuple[str, ...] = ()
) -> dict[str, str]:
    """Return the text of each slot that a call's arguments fill, or leave empty with a null."""
    labels = {}
    for key, value in arguments.items():
        items = [v for v in (value if isinstance(value, list) else [value]) if v is not None]
        if isinstance(value, dict):
            labels |= labels_of(domain, value, known, (*above, key))
        elif not any(isinstance(each, list | dict) for each in items):
            text = ", ".join(each if isinstance(each, str) else json.dumps(each) for each in items)
            slot = slot_name(domain, (*above, key))
            if known.has_slot(slot) and len(text) <= _LONGEST_VALUE:
                labels[slot] = text
    return labels

"""English requests made from a function's definition, for the check that no function gets worse."""

import re
from collections.abc import Iterator, Sequence

from dst_cl import Dialogue, Inspector, SlotSchema, Tracker, Turn, domain_of

_PLAIN = (
    *("{Purpose}", "I need to {purpose}", "Can you {purpose}?", "Hello, I'd like to {purpose}."),
    *("Please {purpose} for me.", "I was wondering how to {purpose}"),
)
_WITH_VALUES = ("I want to {purpose} {values}.", "{Purpose} {values}, please.", "{name} {values}")
_CORRECTIONS = ("Actually, make it {value}.", "Sorry, I meant {value}.")
_BY_TYPE = {
    "date": ("on {value}", "Friday", "March 12"),
    "time": ("at {value}", "3 pm", "10:30 am"),
    "date-time": ("on {value}", "Friday at 3 pm", "March 12 at 10:30 am"),
    "duration": ("for {value}", "two hours", "30 minutes"),
    "integer": ("with {key} {value}", "2", "4"),
    "number": ("with {key} {value}", "20", "35"),
}
_FEWEST_WORDS = 3
_FOR_A_NAME_ALONE = 2
"""Rewordings of a bare name fail together, so they must be too few to refuse a model alone."""
_Sayable = tuple[str, str, str]
"""A phrase that gives a slot a value, a phrase with another value, and that other value."""


class RequestInspector(Inspector):
    """Makes English requests from each function's name, description and parameters."""

    name = "requests"

    def requests(self, tracker: Tracker, function: str) -> Iterator[Dialogue]:
        schema = tracker.schema
        name = _words(schema.function_name(function))
        sentence = re.split(r"(?<=[.!?])\s|\n", schema.domains.get(function, "").strip())[0]
        is_described = len(sentence.split()) >= _FEWEST_WORDS and _words(sentence) != name
        purpose = sentence.rstrip(".!?") if is_described else name
        words = {"name": name, "purpose": purpose[:1].lower() + purpose[1:], "Purpose": purpose}
        slots = [slot for slot in schema.slots if domain_of(slot) == function]
        sayable = [each for slot in slots for each in _sayable(slot, schema.slot(slot))]
        plain = _PLAIN if is_described else _PLAIN[:_FOR_A_NAME_ALONE]
        for said in (*([each.format(**words)] for each in plain), *_with_values(sayable, words)):
            yield Dialogue("", [Turn(user=each, function=function, labelled=()) for each in said])


def _with_values(sayable: Sequence[_Sayable], words: dict[str, str]) -> Iterator[list[str]]:
    if not sayable:
        return
    for number, frame in enumerate(_WITH_VALUES):
        chosen = dict.fromkeys(sayable[(number + n) % len(sayable)][number % 2] for n in range(2))
        yield [frame.format(**words, values=" ".join(chosen))]
    for number, frame in enumerate(_CORRECTIONS):
        phrase, _, value = sayable[number % len(sayable)]
        yield [_WITH_VALUES[0].format(**words, values=phrase), frame.format(value=value)]


def _sayable(slot: str, described: SlotSchema) -> Iterator[_Sayable]:
    frame, *usual = _BY_TYPE.get(described.type, ("with {key} {value}",))
    values = [each.replace("_", " ") for each in described.allowed or described.examples] or usual
    if len(values) > 1 and described.type != "boolean":
        key = _words(slot.partition("-")[2])
        first, second = (frame.format(key=key, value=value) for value in values[:2])
        yield first, second, values[1]


def _words(name: str) -> str:
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().split())

"""A dialogue's states as values, and the spans that spell each."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from attrs import define, field, frozen

from dst_cl import Dialogue, Turn, domain_of
from dst_cl_contrib.pointer.network.follower import ADD, LONGEST_PIECE, REMOVE, REPLACE
from dst_cl_contrib.pointer.words import Utterance, Words

_UNIT = re.compile(r"(?<=\d) (?=[A-Za-z])")
"""The space in "7 pm", which people leave out."""

Span = tuple[int, int, int]
"""An utterance of a piece, and the first and the last place in it."""


@define(eq=False)
class Value:
    """One value of one slot, for as long as the slot holds it."""

    spellings: list[str]
    due: int
    """The turn that brings it, or -1 if that came before the piece."""
    edit: int = REPLACE
    spans: Sequence[Span] = ()
    inflected: bool = False
    in_words: bool = False
    """Whether it is a number that the text writes out."""

    @property
    def text(self) -> str:
        return self.spellings[0]

    @property
    def spelled(self) -> bool:
        """Whether the text gave it by the time that it was due."""
        return self.due < 0 or any(span[0] // 2 <= self.due for span in self.spans)


@frozen(eq=False)
class Labelled:
    """A dialogue or a piece of one, which is the pointer's unit of training."""

    turns: Sequence[Words]
    slots: tuple[str, ...]
    history: Mapping[str, Sequence[Value | None]]
    """For each slot that is ever filled, its value before the first turn and after each."""
    about: Sequence[Collection[str]] | None = None
    """The domains of each turn, for training with routing. With None, a head hears every turn."""
    hidden: Mapping[str, Sequence[bool]] = field(factory=dict)
    """For each domain that is ever out of frame, whether it is in each turn."""

    def values(self, slot: str) -> list[Value]:
        return [value for value in dict.fromkeys(self.history.get(slot, ())) if value]


def label(
    dialogue: Dialogue,
    turns: Sequence[Words],
    slots: Sequence[str],
    *,
    arrays: Collection[str] = (),
    any_spelling: bool = True,
) -> Iterator[Labelled]:
    filled = [slot for slot in dialogue.slots if slot in slots]
    states, resting = _accumulated(dialogue)
    for start in range(0, len(turns), LONGEST_PIECE):
        piece = turns[start : start + LONGEST_PIECE]
        utterances = [utterance for turn in piece for utterance in turn.utterances]
        history = {}
        for slot in filled:
            held = [state.get(slot, ()) for state in states[start : start + len(piece) + 1]]
            if slot in arrays:
                history[slot] = _edits(held, utterances)
            else:
                history[slot] = _values([each if any_spelling else each[:1] for each in held])
            for value in filter(None, dict.fromkeys(history[slot])):
                _locate(value, utterances)
        out = resting[start : start + len(piece)]
        hidden = {domain: [domain in each for each in out] for domain in set[str]().union(*out)}
        yield Labelled(piece, tuple(slots), history, hidden=hidden)


def _accumulated(dialogue: Dialogue) -> tuple[list[dict[str, tuple[str, ...]]], list[set[str]]]:
    """The states before and after each turn, and the domains that each turn leaves out.

    A framed state leaves out the domains that a turn is not about, and has their values again when
    the user comes back. So a head holds the values, and learns apart from that when to show them.
    """
    states: list[dict[str, tuple[str, ...]]] = [{}]
    resting = []
    for turn in dialogue.turns:
        shown = {*map(domain_of, turn.state), *(turn.active or ())}
        kept = {s: v for s, v in states[-1].items() if turn.active and domain_of(s) not in shown}
        states.append({**kept, **turn.state})
        resting.append({*map(domain_of, kept)})
    return states, resting


@frozen(kw_only=True)
class Intent:
    """What a turn is for, as far as its labels show."""

    functions: tuple[str, ...]
    """The main one comes first."""
    is_known: bool
    """False if the turn changes nothing and names no function, so that it may be an aside."""
    last: str
    """The main function of the latest turn that had one."""
    opens: bool
    request: str
    changed: frozenset[str]
    """The slots that get a value, or lose theirs."""


def _brought(turn: Turn, before: Mapping[str, Sequence[str]]) -> Iterator[str]:
    return (slot for slot in turn.state if not {*turn.state[slot]} & {*before.get(slot, ())})


def topics(dialogue: Dialogue) -> list[frozenset[str]]:
    """Return each turn's domains, going by the data's marks or else by what changes.

    An aside belongs to the domain before it, or at the start to the first one.
    """
    marks, before = [], dict[str, tuple[str, ...]]()
    for turn in dialogue.turns:
        domains = turn.active or map(domain_of, _brought(turn, before))
        marks.append(frozenset([*domains, *filter(None, [turn.function])]))
        before = dict(turn.state)
    about = [next(filter(None, marks), frozenset(dialogue.domains))]
    for turn, marked in zip(dialogue.turns, marks, strict=True):
        # A turn that opens a domain may also accept the last one's offer, and is still a switch.
        about.append(marked if turn.function else marked - about[-1] or marked or about[-1])
    return about[1:]


def intents(dialogue: Dialogue) -> Iterator[Intent]:
    before, last, going = dict[str, tuple[str, ...]](), "", set[str]()
    for turn, about in zip(dialogue.turns, topics(dialogue), strict=True):
        going -= {*turn.finished}
        functions = (
            () if turn.function is None else sorted(about, key=lambda d: (d != turn.function, d))
        )
        changed = {*_brought(turn, before), *(() if turn.request else before.keys() - turn.state)}
        opens = bool(functions) and (turn.request == "new" or not going >= {*functions})
        yield Intent(
            functions=(*functions,),
            is_known=turn.function != "" or bool(changed) or (opens and bool(last or turn.active)),
            last=last,
            opens=opens,
            request=turn.request,
            changed=frozenset(changed),
        )
        going = going - {turn.function} if turn.request == "drop" else going | {*functions}
        before, last = dict(turn.state), functions[0] if functions else last


def requests_for(dialogue: Dialogue, domain: str) -> list[slice]:
    """Return the turns of each request for a function, up to the next one's."""
    starts, state = [0], "unasked"
    for number, (turn, intent) in enumerate(zip(dialogue.turns, intents(dialogue), strict=True)):
        state = "over" if domain in turn.finished else state
        if domain in intent.functions:
            own = turn.request if turn.function == domain else ""
            if state == "over" or (own == "new" and state == "open"):
                starts.append(number)
            state = "over" if own == "drop" else "open"
    return [*map(slice, starts, [*starts[1:], None])]


def _values(held: Sequence[Sequence[str]]) -> list[Value | None]:
    history: list[Value | None] = []
    for turn, spellings in enumerate(held, -1):
        last = history[-1] if history else None
        known = {each.lower() for each in last.spellings} if last else set()
        if last and known & {each.lower() for each in spellings}:
            last.spellings += [each for each in spellings if each.lower() not in known]
            history.append(last)
        else:
            history.append(Value([*spellings], turn) if spellings else None)
    return history


def _edits(held: Sequence[Sequence[str]], utterances: Sequence[Utterance]) -> list[Value | None]:
    """An array is learned as its changes: the items that a turn brings, and what they do."""
    history: list[Value | None] = []
    before: list[str] = []
    for turn, spellings in enumerate(held, -1):
        items = spellings[0].split(", ") if spellings else []
        added = [item for item in items if item not in before]
        removed = [item for item in before if item not in items]
        if items and (added or removed):
            edit = REMOVE if not added else REPLACE if removed else ADD
            changed = {REMOVE: removed, REPLACE: items, ADD: added}[edit]
            history.append(Value([_covering(changed, utterances[: 2 * turn + 2])], turn, edit))
        else:
            history.append(history[-1] if items else None)
        before = items
    return history


def _covering(items: Sequence[str], utterances: Sequence[Utterance]) -> str:
    """The latest text that holds all the items, such as "ham and olives"."""
    for utterance in reversed(utterances if len(items) > 1 else ()):
        spans = [next(utterance.mentions(item, inflected=True), None) for item in items]
        if None not in spans:
            places = [place for span in spans if span for place in span]
            return utterance.spelling(min(places), max(places))
    return items[-1]


def _locate(value: Value, utterances: Sequence[Utterance]) -> None:
    def spans(inflected: bool) -> list[Span]:
        found = {
            (number, *span)
            for spelling in value.spellings
            for number, utterance in enumerate(utterances)
            for span in utterance.mentions(spelling, inflected)
        }
        return sorted(found)

    value.spans = spans(inflected=False)
    if not value.spelled and (joined := _UNIT.sub("", value.text)) != value.text:
        value.spellings.append(joined)
        value.spans = spans(inflected=False)
    if not value.spelled:
        value.spans = spans(inflected=True)
        value.inflected = value.spelled
    if value.text.isdecimal():
        said = [utterances[at].spelling(*span) for at, *span in value.spans if at // 2 == value.due]
        value.in_words = bool(said) and value.text not in said

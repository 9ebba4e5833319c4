"""Turns, dialogues and slot names."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from attrs import Factory, evolve, field, frozen

DONTCARE = "dontcare"
SPLITS = ("train", "dev", "test")


def domain_of(slot: str) -> str:
    """Return the part of `domain-slot` before the first hyphen; empty if there is no hyphen."""
    domain, hyphen, _ = slot.partition("-")
    return domain if hyphen else ""


def domains_of(slots: Iterable[str]) -> tuple[str, ...]:
    """Return the slots' domains, sorted and each once."""
    return tuple(sorted({domain_of(slot) for slot in slots}))


def normalized(value: str) -> str:
    """Return `value` in the form in which values are compared."""
    return value.strip().lower()


def is_filled(value: str) -> bool:
    return normalized(value) not in ("", "none")


def _filled_slots(state: Mapping[str, str | Sequence[str]]) -> Mapping[str, tuple[str, ...]]:
    filled = {}
    for slot, value in state.items():
        spellings = [value] if isinstance(value, str) else value
        if kept := tuple(spelling.strip() for spelling in spellings if is_filled(spelling)):
            filled[slot] = kept
    return filled


@frozen(kw_only=True)
class Turn:
    """What the system said, what the user answered, and the whole gold state after that."""

    system: str = ""
    user: str
    state: Mapping[str, tuple[str, ...]] = field(factory=dict, converter=_filled_slots)
    """Each filled slot's accepted spellings. A lone string is one spelling; `none` is absence."""
    active: tuple[str, ...] | None = None
    """The domains annotated in this turn, where the data says. No tracker is told them."""
    labelled: tuple[str, ...] | None = None
    """The domains whose state was recorded at this turn, if not all. No other is scored."""
    function: str | None = ""
    """The domain that the turn asks for, answers about or changes. None is no function, and the
    empty text means that nobody recorded it."""
    request: Literal["", "new", "drop"] = ""
    """Whether the turn opens a second request for its function, or gives the request up."""
    finished: tuple[str, ...] = ()
    """The domains whose calls the backend ran just before this turn."""

    def labels(self, domain: str) -> bool:
        """Return whether this turn records the state of `domain`."""
        return self.labelled is None or domain in self.labelled

    def spells(self, value: str) -> bool:
        """Return whether either speaker says `value`, other than inside a longer word."""
        words = re.escape(normalized(value)).replace("_", "[_ -]")
        words = re.sub(r"(?<=\d)\\ (?=[a-z])", " ?", words)  # "7pm" spells "7 pm".
        said = f"{self.system}\n{self.user}".lower()
        return bool(re.search(rf"(?<![a-z0-9]){words}(?![a-z0-9])", said))

    @property
    def values(self) -> dict[str, str]:
        """The first spelling of each value, which is the one to train on."""
        return {slot: spellings[0] for slot, spellings in self.state.items()}


def _turns(turns: Iterable[Turn]) -> tuple[Turn, ...]:
    return tuple(turns)


def _labelled_domains(dialogue: "Dialogue") -> tuple[str, ...]:
    return domains_of(dialogue.slots)


@frozen
class Dialogue:
    """A labelled conversation, with the task and the split that it belongs to."""

    id: str
    turns: tuple[Turn, ...] = field(converter=_turns)
    task: str = field(default="", kw_only=True)
    split: str = field(default="", kw_only=True)
    domains: tuple[str, ...] = field(
        default=Factory(_labelled_domains, takes_self=True), kw_only=True
    )
    """What the tracker is told under scope `given`. By default, the domains that hold a value."""
    unlabelled: tuple[str, ...] = field(default=(), kw_only=True)
    """Slots whose values nobody recorded here. They are neither trained on nor scored."""
    arrays: tuple[str, ...] = field(default=(), kw_only=True)
    """Slots whose text is several items, joined by ", ". They are scored in any order."""

    @property
    def slots(self) -> tuple[str, ...]:
        """The slots that ever hold a value."""
        return tuple(sorted({slot for turn in self.turns for slot in turn.state}))

    @property
    def functions(self) -> tuple[str, ...]:
        """The domains that its turns name as their function, in order of first appearance."""
        return tuple(dict.fromkeys(turn.function for turn in self.turns if turn.function))

    @property
    def labels_states(self) -> bool:
        """Whether any of its states was recorded. An example request may have a function alone."""
        return any(turn.labelled != () for turn in self.turns)

    @property
    def labels_functions(self) -> bool:
        """Whether any turn has a recorded function, or is recorded as having none."""
        return any(turn.function != "" for turn in self.turns)

    @property
    def labels(self) -> tuple[tuple[str, tuple[str, ...]], ...]:
        """Each slot with each value that it ever holds, once, in order of first appearance."""
        return tuple(dict.fromkeys(pair for turn in self.turns for pair in turn.state.items()))


ByTask = Mapping[str, tuple[Dialogue, ...]]


def numbered(dialogues: Iterable[Dialogue]) -> list[Dialogue]:
    """The dialogues with their places as ids, since those of different files may clash."""
    return [evolve(dialogue, id=str(place)) for place, dialogue in enumerate(dialogues)]


def text_digest(dialogue: Dialogue) -> str:
    """Return a short hash of a dialogue's words, whatever its id and labels."""
    words = [[normalized(turn.system), normalized(turn.user)] for turn in dialogue.turns]
    return hashlib.sha256(json.dumps(words).encode()).hexdigest()[:12]

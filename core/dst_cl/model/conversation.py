"""One live dialogue with a tracker."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime
from threading import Lock
from typing import Any

from attrs import evolve, field, frozen

from dst_cl.data.dialogues import domain_of, is_filled
from dst_cl.data.files import reading
from dst_cl.data.records import MAX_UTTERANCE, text
from dst_cl.data.schema import Value
from dst_cl.data.streams import Protocol
from dst_cl.errors import InputError, unknown
from dst_cl.hooks.backbone import Exchange, Tracked
from dst_cl.model.edits import Edit
from dst_cl.model.predictor import Predictor


@frozen(eq=False)
class _Progress:
    """It is replaced whole, so that readers need no lock and forks can share it."""

    tracked: Tracked
    turns: tuple[Exchange, ...] = ()
    edits: tuple[Edit, ...] = ()
    holding: Mapping[str, Edit] = field(factory=dict)
    """By slot, the edits that the user has not changed since."""

    @property
    def state(self) -> dict[str, str]:
        edited = {slot: edit.value for slot, edit in self.holding.items()}
        merged = {**self.tracked.state, **edited}
        return {slot: value for slot, value in merged.items() if value is not None}


class Conversation:
    """`Tracker.conversation` opens one, and `Tracker.resume` a saved one. Threads may share it."""

    def __init__(self, tracker: Predictor, domains: Sequence[str], now: datetime | None) -> None:
        self.now = now
        """What relative dates and times count from. By default, the clock."""
        self._tracker = tracker
        self._domains = tuple(domains)
        self._progress = _Progress(Tracked(self._start(domains), {}, {}))
        self._lock = Lock()

    @property
    def state(self) -> dict[str, str]:
        """The text of each filled slot."""
        return self._progress.state

    @property
    def values(self) -> dict[str, Value]:
        """The typed form of each text in `state` that fits its slot's type."""
        return self._tracker.typed(self.state, self.now)

    @property
    def confidence(self) -> dict[str, float]:
        """From 0 to 1, for each slot of `state`. A value that was `set` has 1."""
        progress = self._progress
        chances = {**progress.tracked.confidence, **dict.fromkeys(progress.holding, 1.0)}
        return {slot: chances[slot] for slot in progress.state if slot in chances}

    @property
    def truncated(self) -> bool:
        """Whether a length limit of the backbone cut what it read at the last turn."""
        return self._progress.tracked.truncated

    def feed(self, user: str, *, system: str = "") -> dict[str, str]:
        """Take in what the user said in answer to `system`, and return the new state."""
        return feed_together(self._tracker, [self], [Exchange(system=system, user=user)])[0]

    def set(self, slot: str, value: object) -> None:
        """Give a slot a value that holds until the user changes it. None clears the slot."""
        if slot not in self._tracker.slots:
            raise unknown("slot", str(slot), self._tracker.slots)
        if self._domains and domain_of(slot) not in self._domains:
            raise InputError(f"'{slot}' is in none of this conversation's domains.")
        with reading(f"The value of '{slot}'", "text, a number, a boolean or a list of them"):
            items = value if isinstance(value, list | tuple) else [value]
            spelled = text(", ".join(text(item, "it").strip() for item in items), "it")
        with self._lock:
            old = self._progress
            kept = spelled if is_filled(spelled) else None
            edit = Edit(slot, kept, len(old.turns), old.tracked.state.get(slot, ""))
            self._progress = evolve(
                old, edits=(*old.edits, edit), holding={**old.holding, slot: edit}
            )

    def fork(self) -> "Conversation":
        """Return an independent copy, for which nothing is tracked again."""
        twin = object.__new__(Conversation)
        vars(twin).update(vars(self), _lock=Lock())
        return twin

    __copy__ = fork

    def snapshot(self) -> dict[str, Any]:
        """Return the turns and edits as JSON data, for `Tracker.resume` or `POST /v1/track`."""
        progress = self._progress
        turns = [{"system": each.system, "user": each.user} for each in progress.turns]
        saved = {"turns": turns, "domains": [*self._domains]}
        places: list[dict[str, Any]] = [saved, *turns]
        for edit in progress.edits:
            places[edit.turns_before].setdefault("set", {})[edit.slot] = edit.value
        return saved | ({"now": self.now.isoformat()} if self.now else {})

    def _start(self, domains: Sequence[str]) -> Any:
        return self._tracker.begin(Protocol(scope="given").scope_of(domains, self._tracker.slots))

    def _after(self, exchange: Exchange, tracked: Tracked) -> _Progress:
        old = self._progress
        turns = (*old.turns, exchange)

        def read_alone(slot: str, alone: Exchange) -> str:
            (answer,) = self._tracker.advance([self._start([domain_of(slot)])], [alone])
            return answer.state.get(slot, "")

        holding = {
            slot: edit
            for slot, edit in old.holding.items()
            if not edit.is_changed(turns, old.tracked.state, tracked.state, read_alone)
        }
        return _Progress(tracked, turns, old.edits, holding)


def feed_together(
    tracker: Predictor, conversations: Sequence[Conversation], exchanges: Sequence[Exchange]
) -> list[dict[str, str]]:
    """Take each conversation one turn on. If any turn is refused, none of them changes."""
    if not len({*map(id, conversations)}) == len(conversations) == len(exchanges):
        raise InputError("Give each conversation once, and one turn for each.")
    if any(each._tracker is not tracker for each in conversations):
        raise InputError("A conversation can be fed only by the tracker that opened it.")
    with reading("The turn", "text that can be tracked"):
        checked = [
            Exchange(
                system=text(each.system, "'system'", MAX_UTTERANCE),
                user=text(each.user, "'user'", MAX_UTTERANCE),
            )
            for each in exchanges
        ]
    with ExitStack() as locks:
        for conversation in sorted(conversations, key=id):  # One order rules out a deadlock.
            locks.enter_context(conversation._lock)
        carried = [each._progress.tracked.carried for each in conversations]
        answers = tracker.advance(carried, checked) if checked else []
        after = [*map(Conversation._after, conversations, checked, answers)]
        for conversation, progress in zip(conversations, after, strict=True):
            conversation._progress = progress
    return [progress.state for progress in after]

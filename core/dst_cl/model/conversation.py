"""One live dialogue with a tracker."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime
from threading import Lock
from typing import Any

from attrs import evolve

from dst_cl.data.calls import Call
from dst_cl.data.dialogues import domain_of, is_filled
from dst_cl.data.files import reading
from dst_cl.data.records import MAX_UTTERANCE, text
from dst_cl.data.schema import Value
from dst_cl.data.streams import Scope
from dst_cl.errors import InputError, unknown
from dst_cl.hooks.backbone import Exchange, Tracked
from dst_cl.model.edits import Edit
from dst_cl.model.moments import stamp, zoned
from dst_cl.model.predictor import Predictor
from dst_cl.model.progress import Progress

_Action = tuple[int, str, str, str | None]
"""How many turns came before it, its key in a snapshot, a slot or a function, and a value."""


class Conversation:
    """`Tracker.conversation` opens one, and `Tracker.resume` a saved one. Threads may share it."""

    def __init__(self, tracker: Predictor, scope: Scope, now: datetime | None) -> None:
        self.now = now
        """The time of each later turn that has none of its own. By default, the clock's."""
        self._tracker = tracker
        self._domains = scope.domains or ()
        self._progress = Progress(tracker, Tracked(tracker.begin(scope), {}, {}), (zoned(now),))
        self._actions: tuple[_Action, ...] = ()
        self._lock = Lock()

    @property
    def state(self) -> dict[str, str]:
        """The text of each filled slot, in each function's latest request unless it was dropped."""
        return self._progress.state

    @property
    def values(self) -> dict[str, Value]:
        """The typed form of each text in `state` that fits its type, by its own turn's time."""
        return self._progress.values

    @property
    def confidence(self) -> dict[str, float]:
        """From 0 to 1, for each slot of `state`. A value that was `set` has 1."""
        return self._progress.confidence

    @property
    def function(self) -> str | None:
        """The function that the last turn asks for, answers about or changes, or else None."""
        function = self._progress.function
        return None if function is None else self._tracker.schema.function_name(function)

    @property
    def turn_confidence(self) -> float:
        """The chance that the last turn was understood: its function, each value, none missed."""
        return self._progress.turn_confidence

    @property
    def calls(self) -> list[Call]:
        """Every request so far, oldest first."""
        asked = (each for each in self._progress.requests if each.chosen is not None)
        return [each.call(self._tracker.schema) for each in asked]

    @property
    def truncated(self) -> bool:
        """Whether a length limit of the backbone cut what it read at the last turn."""
        return self._progress.tracked.truncated

    def feed(
        self, user: str, *, system: str = "", at: datetime | str | None = None
    ) -> dict[str, str]:
        """Take in what the user said in answer to `system`, and return the new state.

        Its dates and times count from `at`, or else from `now`, or else from the clock.
        """
        return feed_together(self._tracker, [self], [Exchange(system=system, user=user, at=at)])[0]

    def set(self, slot: str, value: object) -> None:
        """Give a slot a value that holds until the user changes it. None clears the slot.

        It opens no call. With none under way, the value waits for the function's next request.
        """
        if slot not in self._tracker.slots:
            raise unknown("slot", str(slot), self._tracker.slots)
        if self._domains and domain_of(slot) not in self._domains:
            raise InputError(f"'{slot}' is in none of this conversation's domains.")
        with reading(f"The value of '{slot}'", "text, a number, a boolean or a list of them"):
            items = value if isinstance(value, list | tuple) else [value]
            spelled = text(", ".join(text(item, "it").strip() for item in items), "it")
        with self._lock:
            old, kept = self._progress, spelled if is_filled(spelled) else None
            place, function = len(old.turns), old.function_of(slot)
            if not (place or self._actions):
                old = evolve(old, times=(zoned(self.now),))
            request = old.live(function)
            follows_finish = (place, "finish", function, None) in self._actions
            is_late = follows_finish and (request is None or request.chosen is None)
            edit = Edit(slot, kept, place, old.tracked.state.get(slot, ""))
            self._progress = old.after_edit(edit)
            self._actions += ((place, "set_after_finish" if is_late else "set", slot, kept),)

    def finish(self, function: str) -> Call | None:
        """Mark a function's oldest ready call as done, so that its next request starts empty.

        With none ready, the backend must have completed the newest open one. Return the call, or
        None if the function has neither.
        """
        domain, schema = self._tracker.domain_named(function), self._tracker.schema
        with self._lock:
            old = self._progress
            own = [each for each in old.requests if each.function == domain]
            pending = [each for each in own if each.chosen is not None and not each.ended]
            if not pending:
                return None
            request = next((each for each in pending if not each.call(schema).missing), pending[-1])
            self._progress = old.after_finish(request)
            self._actions += ((len(old.turns), "finish", domain, None),)
        return evolve(request.call(schema), status="done")

    def fork(self) -> "Conversation":
        """Return an independent copy, for which nothing is tracked again."""
        twin = object.__new__(Conversation)
        with self._lock:
            vars(twin).update(vars(self), _lock=Lock())
        return twin

    __copy__ = fork

    def retimed(self, times: Sequence[datetime | str]) -> "Conversation":
        """Return a copy with other times: that of edits before the first turn, then each turn's.

        Its values are typed again and nothing is tracked again, so a cache can ignore the times.
        """
        twin, moments = self.fork(), tuple(map(zoned, times))
        old = twin._progress
        if len(moments) != len(old.times):
            raise InputError(f"Give {len(old.times)} times: one more than there are turns.")
        requests = tuple(each.retyped(self._tracker, moments) for each in old.requests)
        twin._progress = evolve(old, times=moments, requests=requests)
        return twin

    def snapshot(self) -> dict[str, Any]:
        """Return all that happened as JSON data, for `Tracker.resume` or `POST /v1/track`."""
        with self._lock:
            progress, actions = self._progress, self._actions
        turns = [
            {"system": each.system, "user": each.user, **stamp("at", at)}
            for each, at in zip(progress.turns, progress.times[1:], strict=True)
        ]
        saved: dict[str, Any] = {"turns": turns, "domains": [*self._domains]}
        places = [saved, *turns]
        for place, key, name, value in actions:
            if key == "finish":
                places[place].setdefault(key, []).append(self._tracker.schema.function_name(name))
            else:
                places[place].setdefault(key, {})[name] = value
        if "set" in saved:
            saved |= stamp("at", progress.times[0])
        return saved | (stamp("now", self.now) if self.now else {})


def feed_together(
    tracker: Predictor, conversations: Sequence[Conversation], exchanges: Sequence[Exchange]
) -> list[dict[str, str]]:
    """Take each conversation one turn on. If any turn is refused, none of them changes."""
    if not len({*map(id, conversations)}) == len(conversations) == len(exchanges):
        raise InputError("Give each conversation once, and one turn for each.")
    if any(each._tracker is not tracker for each in conversations):
        raise InputError("A conversation can be fed only by the tracker that opened it.")
    times = [
        zoned(conversation.now if each.at is None else each.at)
        for conversation, each in zip(conversations, exchanges, strict=True)
    ]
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
        before = [each._progress for each in conversations]
        carried = [each.tracked.carried for each in before]
        answers = tracker.advance(carried, checked) if checked else []
        after = [*map(Progress.after_turn, before, checked, times, answers)]
        for conversation, progress in zip(conversations, after, strict=True):
            conversation._progress = progress
    return [progress.state for progress in after]

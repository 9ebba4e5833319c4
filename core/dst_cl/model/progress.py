"""All that a conversation knows, and how a turn, an edit and a finished call change it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache, cached_property

from attrs import evolve, field, frozen

from dst_cl.data.dialogues import domain_of
from dst_cl.data.schema import Value
from dst_cl.hooks.backbone import Choice, Exchange, Tracked
from dst_cl.model.edits import Edit, spell
from dst_cl.model.mentions import Mention
from dst_cl.model.predictor import Predictor
from dst_cl.model.requests import Request

_NO_EVIDENCE = 0.5
"""If a backbone that cannot choose finds no value, the turn may be small talk or a request."""
_UNCHECKED = 0.8
"""Nor can it tell whether it has missed a value, so no turn of its own is sure enough to call."""
_CONFIRMING = 0.5
"""How much of the doubt about a request's function a sure turn removes by going on with it."""
_RELATIVE = ("date", "time", "date-time")


@frozen(eq=False)
class Progress:
    """It is replaced whole, so that readers need no lock and forks can share it."""

    tracker: Predictor
    tracked: Tracked
    times: tuple[datetime, ...]
    """The time before the first turn, and then each turn's."""
    turns: tuple[Exchange, ...] = ()
    holding: Mapping[str, Edit] = field(factory=dict)
    """By slot, the edits that the user has not changed since. Some hide an ended call's values."""
    requests: tuple[Request, ...] = ()
    function: str | None = None
    turn_confidence: float = 0.0

    @cached_property
    def latest(self) -> dict[str, Request]:
        """Each function's latest request."""
        return {each.function: each for each in self.requests}

    @cached_property
    def heard(self) -> dict[str, str]:
        """The backbone's state with the edits: the texts of the requests that may still change."""
        merged = {**self.tracked.state, **{s: edit.value for s, edit in self.holding.items()}}
        return {slot: value for slot, value in merged.items() if value is not None}

    @property
    def state(self) -> dict[str, str]:
        return {slot: text for each in self._done for slot, text in each.state.items()} | self.heard

    @property
    def confidence(self) -> dict[str, float]:
        done = {slot: chance for each in self._done for slot, chance in each.confidence.items()}
        return done | {s: c for s, c in self._chances.items() if s in self.heard}

    @property
    def values(self) -> dict[str, Value]:
        found = ((s, self.latest[self.function_of(s)].mentions[s][-1].value) for s in self.state)
        return {slot: value for slot, value in found if value is not None}

    @property
    def _done(self) -> list[Request]:
        return [each for each in self.latest.values() if each.ended == "done"]

    @cached_property
    def _chances(self) -> dict[str, float]:
        return {**self.tracked.confidence, **dict.fromkeys(self.holding, 1.0)}

    def function_of(self, slot: str) -> str:
        """Return a slot's domain. One that has none belongs to a task: the first that filled it."""
        if domain := domain_of(slot):
            return domain
        chosen = self.tracked.choice.functions if self.tracked.choice else ()
        tasks = [task.name for task in self.tracker.tasks if slot in task.slots]
        holders = [each.function for each in self.latest.values() if slot in each.mentions]
        return next(iter([*holders, *(each for each in chosen if each in tasks), *tasks]), "")

    def live(self, function: str) -> Request | None:
        """Return the function's request that may still change, if it has one."""
        request = self.latest.get(function)
        return None if request is None or request.ended else request

    def after_edit(self, edit: Edit) -> "Progress":
        slot, function = edit.slot, self.function_of(edit.slot)
        if edit.value is None and not self.live(function):
            return self if function in self.latest else self._holding([edit])
        request = self.live(function) or Request(function)
        confidence = {other: each for other, each in request.confidence.items() if other != slot}
        if edit.value is not None:
            mention = Mention(edit.value, len(self.turns), None)
            request = request.with_mentions(self.tracker, {slot: mention}, self.times)
            confidence[slot] = 1.0
        edited = evolve(request, confidence=confidence)
        return self._replacing(self.live(function), edited)._holding([edit])

    def after_finish(self, request: Request) -> "Progress":
        function, new = request.function, self._replacing(request, evolve(request, ended="done"))
        if request is not self.latest[function]:
            return new
        carried = self.tracker.finished(self.tracked.carried, function)
        return evolve(new, tracked=evolve(self.tracked, carried=carried))._hiding(function)

    def after_turn(self, exchange: Exchange, at: datetime, tracked: Tracked) -> "Progress":
        new = evolve(self, tracked=tracked, turns=(*self.turns, exchange), times=(*self.times, at))
        new = evolve(new, holding=new._still_holding(self.tracked.state))
        choice, before, heard = tracked.choice or Choice(), self.heard, new.heard
        filled = [
            slot
            for slot, text in heard.items()
            if text != before.get(slot) or new.function_of(slot) in choice.starts
        ]
        changed = [function for function, _ in Counter(map(new.function_of, filled)).most_common()]
        changed += [new.function_of(slot) for slot in before if slot not in heard]
        functions = [*dict.fromkeys([*choice.functions, *choice.starts, *choice.drops, *changed])]
        for function in functions:
            new = new._after_turn_of(function, choice)

        chances = [choice.confidence, *(choice.complete.get(each, 1.0) for each in functions)]
        chances += [new.latest[new.function_of(s)].chance(s) for s in filled if s in new.heard]
        sure = min(math.prod(chances), 1.0 if tracked.choice else _UNCHECKED)
        return evolve(
            new,
            requests=tuple(map(new._with_present_confidence, new.requests)),
            function=next(iter(functions), None),
            turn_confidence=sure if tracked.choice or filled else _NO_EVIDENCE,
        )

    def _after_turn_of(self, function: str, choice: Choice) -> "Progress":
        """Bring one function's requests up to the last turn, which was about it."""
        texts = {s: text for s, text in self.heard.items() if self.function_of(s) == function}
        request, starts = self.live(function), function in choice.starts
        is_tracked = any(self.function_of(slot) == function for slot in self.tracked.state)
        is_named = starts or function in choice.functions
        if function in choice.drops:
            dropped = self._dropping(request) if request else self
            if not starts:
                return dropped._hiding(function)
            return dropped._after_turn_of(function, evolve(choice, drops=()))
        if not (is_tracked or is_named):
            if self.tracked.choice or self.tracker.protocol.state != "accumulated":
                return self  # The state shows only the present subject.
            if request and not texts:
                return self._dropping(request)
        if any(each.function == function for each in self._done) and not (starts or texts):
            return self  # The user speaks of the finished call.

        old = None if starts and request and request.chosen is not None else request
        request = old or Request(function)
        known = request.state
        new = {s: self._mention(s, text) for s, text in texts.items() if text != known.get(s)}
        chosen = choice.confidence if request.chosen is None else request.chosen
        if request.chosen is not None and function in choice.functions:
            chosen += (1 - chosen) * _CONFIRMING * choice.confidence
        request = evolve(
            request.with_mentions(self.tracker, new, self.times),
            chosen=chosen,
            complete=choice.complete.get(function, request.complete),
            confidence={slot: self._chances.get(slot, 1.0) for slot in texts},
        )
        if old and old.chosen is None:  # Calls are in the order in which they were asked for.
            return evolve(self, requests=(*(r for r in self.requests if r is not old), request))
        return self._replacing(old, request)

    def _mention(self, slot: str, text: str) -> Mention:
        """A backbone may take a value from an earlier turn, whose time then counts."""
        last = len(self.turns)
        places = range(last, 0, -1) if self.tracker.schema.slot(slot).type in _RELATIVE else ()
        turn = next((n for n in places if spell(self.turns[n - 1 : n], text.lower())), last)
        return Mention(text, turn, self.turns[-1])

    def _still_holding(self, before: Mapping[str, str]) -> dict[str, Edit]:
        """Return the edits that outlast the last turn. `before` is the backbone's earlier state."""
        tracker, choice, after = self.tracker, self.tracked.choice, self.tracked.state

        @cache
        def state_alone(domain: str, exchange: Exchange) -> Mapping[str, str]:
            return tracker.advance([tracker.begin(tracker.given([domain]))], [exchange])[0].state

        def read_alone(slot: str, exchange: Exchange) -> str:
            return state_alone(domain_of(slot), exchange).get(slot, "")

        def holds(slot: str, edit: Edit) -> bool:
            function = self.function_of(slot)
            request = self.live(function)
            if choice and function in choice.starts:
                # What was set ahead of a request belongs to it.
                is_ahead = request is not None and request.chosen is None
                return is_ahead and edit.value is not None and slot not in after
            if choice and (function not in choice.functions or not request):
                return after.get(slot) in (None, before.get(slot), edit.overruled)
            return not edit.is_changed(self.turns, before, after, read_alone)

        return {slot: edit for slot, edit in self.holding.items() if holds(slot, edit)}

    def _hiding(self, function: str) -> "Progress":
        """Forget a function's edits, and hide the backbone's values until they are said again."""
        kept = {s: edit for s, edit in self.holding.items() if self.function_of(s) != function}
        return evolve(self, holding=kept)._holding(
            [
                Edit(slot, None, len(self.turns), text)
                for slot, text in self.tracked.state.items()
                if self.function_of(slot) == function
            ]
        )

    def _holding(self, edits: Sequence[Edit]) -> "Progress":
        return evolve(self, holding={**self.holding, **{each.slot: each for each in edits}})

    def _dropping(self, request: Request) -> "Progress":
        return self._replacing(request, evolve(request, ended="dropped"))

    def _replacing(self, old: Request | None, new: Request) -> "Progress":
        """With no `old` request, `new` comes last."""
        requests = tuple(new if each is old else each for each in self.requests)
        return evolve(self, requests=requests if old else (*requests, new))

    def _with_present_confidence(self, request: Request) -> Request:
        if request is not self.live(request.function):
            return request
        chances = {slot: self._chances.get(slot, old) for slot, old in request.confidence.items()}
        return evolve(request, confidence=chances)

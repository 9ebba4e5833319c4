"""Handing each turn to the heads of the functions that it is about, and reading the state off."""

from collections.abc import Iterable

import numpy as np
from attrs import evolve, frozen
from torch import Tensor

from dst_cl import Choice, Scope, Tracked
from dst_cl_contrib.pointer.network.menu import Said
from dst_cl_contrib.pointer.tracking.course import Course
from dst_cl_contrib.pointer.tracking.requests import Talk
from dst_cl_contrib.pointer.tracking.threads import Heard
from dst_cl_contrib.pointer.tracking.verdicts import Arbiter
from dst_cl_contrib.pointer.words import Words

_SUREST = 0.999
_WELL_TAUGHT = 300
"""In utterances. With so many, means of examples blur what a regression can separate."""


@frozen
class Dispatcher(Arbiter):
    """An arbiter that also carries its verdicts out."""

    def start(self, scope: Scope) -> Talk:
        asked, given = {*scope.slots}, scope.domains
        offered = [
            number
            for number, head in enumerate(self.readers.heads)
            if not asked.isdisjoint(head.slots)
            or not (head.slots or (given and head.name not in given))
        ]
        counts = [] if self.router is None else self.router.counts.tolist()
        taught = [number for number in offered if counts and counts[number] >= _WELL_TAUGHT]
        course = Course((*taught,) if taught[1:] else ())
        return Talk(scope, np.array(offered, np.int64), course=course)

    def track(self, talk: Talk, words: Words, states: Tensor) -> Tracked:
        turn = Heard(words, states, (True, True))
        if not len(talk.offered) or len(words.user) == 1:
            return self._answer(talk.after(turn, (), {}), Choice())
        said = self.readers.said(self.chooser, words, states)
        verdict, ranking, course = self.decide(talk, turn, said)
        if not verdict.sureness:
            return self._answer(talk.after(turn, (), {}), Choice(confidence=verdict.confidence))

        main, about = next(iter(verdict.sureness)), self._in_order([*verdict.sureness], said)
        heard, drops = verdict.heard, [] if main in verdict.heard else [main]
        changed, complete = self.listener.settle(verdict.talk, turn, heard, verdict.sureness)
        after = verdict.talk.after(turn, about, changed | dict.fromkeys(drops, talk.dropped()))
        renewed = (n for n in heard if n in talk.requests)
        choice = Choice(
            functions=self._names(about),
            confidence=verdict.confidence,
            starts=self._names(n for n in renewed if heard[n].opened != talk.requests[n].opened),
            drops=self._names([*drops, *(n for n in talk.requests if n not in after.requests)]),
            complete=dict(zip(self._names(complete), complete.values(), strict=True)),
        )
        shares = ranking.by_head if main == ranking.numbers[0] else {main: 1.0}
        return self._answer(evolve(after, shares=shares, course=course.settled_on(main)), choice)

    def _names(self, numbers: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.readers.heads[number].name for number in numbers)

    def _in_order(self, numbers: list[int], said: Said) -> list[int]:
        """Return functions in the order in which a turn asks for them."""
        if not numbers[1:]:
            return numbers
        described = self.readers.menu(self.chooser).described.of(np.array(numbers))
        places = self.chooser.matcher.places(said.uttered, described)
        return [number for _, number in sorted(zip(places, numbers, strict=True))]

    def _answer(self, talk: Talk, choice: Choice) -> Tracked:
        state, confidence = {}, {}
        # A frame leaves a domain out only for another one.
        framed = len(talk.scope.domains or ()) != 1
        for number, request in talk.requests.items():
            slots = self.readers.heads[number].own(talk.scope.slots)
            for row, (value, chance) in enumerate(
                request.thread.values(framed) if request.thread else ()
            ):
                if value:
                    state[slots[row]] = value
                    confidence[slots[row]] = min(chance * request.rightness.get(row, 1.0), _SUREST)
        return Tracked(talk, state, confidence, choice=choice)

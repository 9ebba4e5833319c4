"""What a turn does to the requests that it is about, and how far each new value is trusted."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from attrs import evolve, frozen
from scipy.special import expit

from dst_cl_contrib.pointer.network.chooser import Judges
from dst_cl_contrib.pointer.network.menu import Floats
from dst_cl_contrib.pointer.tracking.readers import Readers
from dst_cl_contrib.pointer.tracking.requests import Change, Request, Talk
from dst_cl_contrib.pointer.tracking.spans import expected
from dst_cl_contrib.pointer.tracking.threads import Heard

_LIKELY = 0.75
_NEVER_FILLED = 0.85
"""The trust in a value of a slot that a head's own dialogues have only ever left empty."""


def _chances(
    weigher: Callable[[Floats], Floats], features: Sequence[Sequence[float]]
) -> list[float]:
    if not features:
        return []
    return expit(weigher(np.array(features, np.float32))[:, 0]).tolist()  # type: ignore[no-any-return]


@frozen
class Listener:
    readers: Readers
    judges: Judges

    def settle(
        self, talk: Talk, turn: Heard, heard: Mapping[int, Request], sureness: Mapping[int, float]
    ) -> tuple[dict[int, Request], dict[int, float]]:
        """Return the requests that a turn changes, and for each the chance that none is missed.

        `heard` has those that it is about. `sureness` has the chance that it is about each
        function, the main one first.
        """
        requests, complete = dict(heard), {}
        # A turn in which the user leaves a function may still accept that function's last offer.
        for left in filter(talk.is_open, talk.going[:1]):
            if left not in sureness and len(turn.words.system) > 1:
                requests[left] = talk.hear(self.readers, left, evolve(turn, own=(True, False)))
        for number, request in requests.items():
            if [*sureness] == [number]:  # A doubtful value may be the other function's.
                request = self._expecting(talk, number, request, turn)
            request = talk.repeating(self.readers, number, request, turn.words)
            change = Change.of(talk.requests.get(number), request)
            chance = sureness.get(number, next(iter(sureness.values())))
            requests[number] = self._rated(talk, number, request, change, chance)
            if change.after:
                (complete[number],) = _chances(self.judges.completeness, [change.left(turn.words)])
        return requests, complete

    def revised(self, talk: Talk, number: int, since: int, sureness: float) -> Talk:
        """Return the conversation in which all turns from `since` on were for one function.

        What they did to the latest request is undone, and if they opened it, it is gone.
        """
        stages = [each for each in (*talk.earlier, talk) if each.count >= since]
        now, mistaken = stages[0], talk.going[0]
        if talk.requests[mistaken].opened >= now.count:
            now = evolve(now, requests={n: r for n, r in now.requests.items() if n != mistaken})
        for stage in stages[1:]:
            turn = Heard(stage.recent[-1].words, stage.recent[-1].states, (True, True))
            if stage.asides:
                now = now.after(turn, (), {})
                continue
            heard = {number: now.hear(self.readers, number, turn)}
            now = now.after(turn, [number], self.settle(now, turn, heard, {number: sureness})[0])
        others = {n: each for n, each in talk.requests.items() if n not in (number, mistaken)}
        own = {n: each for n, each in now.requests.items() if n in (number, mistaken)}
        return evolve(now, requests=others | own)

    def _expecting(self, talk: Talk, number: int, request: Request, turn: Heard) -> Request:
        """The judge has seen the turn without this, so no aside passes for a request by it."""
        if request.thread is None:
            return request
        slots = self.readers.heads[number].described(talk.scope.slots)
        before = Change.of(talk.requests.get(number), request).before
        beliefs = expected(request.beliefs, slots, turn.words.user.text, before)
        return evolve(request, thread=evolve(request.thread, beliefs=beliefs))

    def _rated(
        self, talk: Talk, number: int, request: Request, change: Change, sureness: float
    ) -> Request:
        """Return the request with the chance that each value which it has just taken is right."""
        head = self.readers.heads[number]
        slots = head.described(talk.scope.slots)
        taken = dict(change.taken(slots))
        chances = _chances(self.judges.rightness, [*taken.values()])
        # The turn's and the call's confidences hold all doubt about the function, and a value's
        # only a grave one. No chance is raised, since users' text may be harder than ours.
        trust = min(sureness / _LIKELY, 1.0) ** 2
        rightness = dict(request.rightness)
        for row, chance in zip(taken, chances, strict=True):
            rightness[row] = trust * min(chance / max(request.beliefs[row].values()), 1.0)
            if head.trained and not slots[row].filled:
                rightness[row] *= _NEVER_FILLED
        return evolve(request, rightness=rightness)

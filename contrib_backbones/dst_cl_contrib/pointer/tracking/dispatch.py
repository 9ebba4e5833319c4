"""Choosing each turn's function, and handing the turn to that function's head."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from attrs import evolve, frozen
from scipy.special import expit
from torch import Tensor

from dst_cl import Choice, Scope, Tracked
from dst_cl_contrib.pointer.network.chooser import ABOUT, ALSO, DROP, MEANT, NEW, Chooser
from dst_cl_contrib.pointer.network.menu import OPENS, Floats, Said
from dst_cl_contrib.pointer.network.router import Router
from dst_cl_contrib.pointer.tracking.ranking import Advice, Ranking, advised, candidates, evidence
from dst_cl_contrib.pointer.tracking.readers import Readers
from dst_cl_contrib.pointer.tracking.referee import contest
from dst_cl_contrib.pointer.tracking.requests import Change, Request, Talk
from dst_cl_contrib.pointer.tracking.threads import Heard
from dst_cl_contrib.pointer.words import Words

_LIKELY, _SUREST = 0.75, 0.999
_WELL_TAUGHT = 300
"""In utterances. With so many, means of examples blur what a regression can separate."""
_ODDS_TO_OPEN, _ODDS_WITH_EXAMPLES = 1.8, 1.3
"""How much likelier than none a function must be to open a request, which is hard to take back."""
_NEVER_FILLED = 0.85
"""The trust in a value of a slot that a head's own dialogues have only ever left empty."""


def _chances(
    weigher: Callable[[Floats], Floats], features: Sequence[Sequence[float]]
) -> list[float]:
    if not features:
        return []
    return expit(weigher(np.array(features, np.float32))[:, 0]).tolist()  # type: ignore[no-any-return]


@frozen
class Dispatcher:
    readers: Readers
    chooser: Chooser
    router: Router | None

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
        return Talk(scope, np.array(offered, np.int64), taught=(*taught,) if taught[1:] else ())

    def track(self, talk: Talk, words: Words, states: Tensor) -> Tracked:
        readers, chooser, turn = self.readers, self.chooser, Heard(words, states, (True, True))
        if not len(talk.offered) or len(words.user) == 1:
            return self._answer(talk.after(turn, (), {}), Choice())
        said, judges = readers.said(chooser, words, states), readers.judges(chooser)
        goes_on = float(expit(-said.acts[OPENS]))
        talk, advice = advised(self.router, talk, turn, goes_on)
        menu, ranking = readers.menu(chooser), self._ranked(talk, turn, said, advice)
        main = ranking.numbers[0]
        new = ranking.chance(0, NEW) * talk.is_open(main)
        meant = ranking.chance(0, MEANT) * talk.may_revise(main)
        if talk.may_revise(main) and {main, talk.going[0]} <= advice.odds.keys():
            meant = goes_on
        now = talk.revised(main) if meant > 0.5 else talk
        request = now.hear(readers, main, turn, anew=new > 0.5)
        change = Change.of(now.requests.get(main), request)
        judged = expit(judges.judge(evidence(ranking, change))).tolist()
        odds = _ODDS_WITH_EXAMPLES if menu.weights[main] else _ODDS_TO_OPEN
        weight = 1 if talk.is_open(main) else ranking.shares[0] / odds
        if judged[ABOUT] * weight < 1 - judged[ABOUT]:
            return self._answer(talk.after(turn, (), {}), Choice(confidence=1 - judged[ABOUT]))

        heard, sureness = {main: request}, {main: ranking.shares[0] * judged[ABOUT]}
        also, second = max(
            ((ranking.chance(n, ALSO), n) for n in range(1, len(ranking.numbers))), default=(0, 0)
        )
        under_way = [*filter(talk.is_open, talk.going)]
        if judged[DROP] > 0.5 >= also and main in under_way and under_way[1:]:
            # The ranker goes by values, and a turn that gives a request up has none.
            number, chance = menu.named(said, under_way)
            return self._dropping(talk, turn, number, chance * judged[ABOUT] * judged[DROP])
        if also > 0.5:
            other = ranking.numbers[second]
            heard[other], sureness[other] = now.hear(readers, other, turn), also
            sureness[main] += ranking.shares[second] * judged[ABOUT]
        about = [*heard]
        if about[1:]:  # Requests are in the order in which the user makes them.
            described = menu.described.of(np.array(about))
            places = chooser.matcher.places(said.uttered, described)
            about = [number for _, number in sorted(zip(places, about, strict=True))]
        # A turn in which the user leaves a function may still accept that function's last offer.
        for left in filter(now.is_open, now.going[:1]):
            if left not in heard and len(words.system) > 1:
                heard[left] = now.hear(readers, left, evolve(turn, own=(True, False)))
        complete = {}
        for number, request in heard.items():
            request = now.repeating(readers, number, request, words)
            change = Change.of(now.requests.get(number), request)
            heard[number] = self._rated(
                now, number, request, change, sureness.get(number, sureness[main])
            )
            if change.after:
                (complete[number],) = _chances(judges.completeness, [change.left(words)])
        drop = judged[DROP] * now.is_open(main)
        if drop > 0.5:
            heard[main] = talk.dropped()

        def names(numbers: Iterable[int]) -> tuple[str, ...]:
            return tuple(readers.heads[number].name for number in numbers)

        doubts = (max(chance, 1 - chance) for chance in (new, meant, also, drop))
        renewed = [n for n in about if n in talk.requests and heard[n].status == "open"]
        choice = Choice(
            functions=names(about),
            confidence=sureness[main] * math.prod(doubts),
            starts=names(n for n in renewed if heard[n].opened != talk.requests[n].opened),
            drops=names([*[main] * (drop > 0.5), *talk.going[: meant > 0.5]]),
            complete=dict(zip(names(complete), complete.values(), strict=True)),
        )
        shares = dict(zip(ranking.numbers, ranking.shares, strict=True))
        return self._answer(evolve(now.after(turn, about, heard), shares=shares), choice)

    def _dropping(self, talk: Talk, turn: Heard, number: int, confidence: float) -> Tracked:
        name = (self.readers.heads[number].name,)
        after = evolve(talk.after(turn, [number], {number: talk.dropped()}), shares={number: 1.0})
        return self._answer(after, Choice(functions=name, confidence=confidence, drops=name))

    def _ranked(self, talk: Talk, turn: Heard, said: Said, advice: Advice) -> Ranking:
        readers, judges = self.readers, self.readers.judges(self.chooser)
        found = candidates(self.chooser, readers.menu(self.chooser), talk, said, turn.words)
        ranking = Ranking.of(judges.ranker, *found, advice)
        pair = ranking.numbers[:2]
        # A second reader slows a turn, and a plain one seldom leaves the requests under way.
        is_at_stake = not said.goes_on or talk.count < 2 or all(map(talk.is_open, pair))
        if not is_at_stake or {*pair} <= advice.odds.keys():
            return ranking
        features = contest(readers, talk, turn, ranking)
        return ranking if features is None else ranking.corrected(judges.referee(features))

    def _rated(
        self, talk: Talk, number: int, request: Request, change: Change, sureness: float
    ) -> Request:
        """Return the request with the chance that each value which it has just taken is right."""
        head = self.readers.heads[number]
        slots = [head.slots[slot] for slot in head.own(talk.scope.slots)]
        taken = dict(change.taken(slots))
        chances = _chances(self.readers.judges(self.chooser).rightness, [*taken.values()])
        # The turn's and the call's confidences hold all doubt about the function, and a value's
        # only a grave one. No chance is raised, since users' text may be harder than ours.
        trust = min(sureness / _LIKELY, 1.0) ** 2
        rightness = dict(request.rightness)
        for row, chance in zip(taken, chances, strict=True):
            rightness[row] = trust * min(chance / max(request.beliefs[row].values()), 1.0)
            if head.trained and not slots[row].filled:
                rightness[row] *= _NEVER_FILLED
        return evolve(request, rightness=rightness)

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

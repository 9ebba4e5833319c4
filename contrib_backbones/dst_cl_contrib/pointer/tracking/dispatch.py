"""Choosing each turn's function, and handing the turn to that function's head."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import torch
from attrs import evolve, frozen
from torch import Tensor

from dst_cl import Choice, Scope, Tracked
from dst_cl_contrib.pointer.network.chooser import (
    ABOUT,
    ALSO,
    DROP,
    FIRST,
    MEANT,
    NEW,
    Chooser,
    Weigher,
)
from dst_cl_contrib.pointer.network.matcher import ACTS
from dst_cl_contrib.pointer.network.menu import Menu, Said
from dst_cl_contrib.pointer.network.router import Router
from dst_cl_contrib.pointer.tracking.readers import Readers
from dst_cl_contrib.pointer.tracking.requests import Change, Request, Talk, logit
from dst_cl_contrib.pointer.tracking.threads import Heard
from dst_cl_contrib.pointer.words import Words

_LIKELY, _SUREST = 0.75, 0.999
_WELL_TAUGHT = 300
"""In utterances. With so many, means of examples blur what a regression can separate."""
_SHARPNESS, _STAYING = 10.0, 2.0
"""The log-odds of the router's score of 1, and those for the latest request's function."""
_ODDS_TO_OPEN = 1.8
"""How much likelier than none a function must be to open a request, which is hard to take back."""


def candidates(
    chooser: Chooser, menu: Menu, talk: Talk, said: Said, words: Words
) -> tuple[list[int], Tensor]:
    """Return the heads that a turn may be about, and the ranker's features for each."""
    numbers, fits = menu.candidates(said, chooser.matcher, talk.offered, talk.going)
    standing = fits.new_tensor([talk.standing(number, words) for number in numbers])
    return numbers, torch.cat([fits, standing, said.uttered.acts.expand(len(numbers), -1)], dim=1)


@frozen(eq=False)
class Ranking:
    """A turn's candidates, the likeliest first."""

    numbers: list[int]
    shares: list[float]
    """The chance of each, if the turn is about any."""
    features: Tensor
    """Of the first."""
    _chances: list[list[float]]

    @classmethod
    def of(
        cls,
        chooser: Chooser,
        numbers: Sequence[int],
        features: Tensor,
        odds: Mapping[int, float] | None = None,
    ) -> Self:
        """The heads that have log-`odds` keep their total chance, which those share out anew."""
        logits = chooser.ranker(features)
        shares = logits[:, FIRST].softmax(dim=0)
        if odds and (rows := [row for row, each in enumerate(numbers) if each in odds]):
            anew = shares.new_tensor([odds[numbers[row]] for row in rows]).softmax(dim=0)
            shares[rows] = shares[rows].sum() * anew
        shares, order = shares.sort(descending=True, stable=True)
        ranked = [numbers[row] for row in order.tolist()]
        return cls(ranked, shares.tolist(), features[order[0]], logits[order].sigmoid().tolist())

    def chance(self, rank: int, output: int) -> float:
        return self._chances[rank][output]


def evidence(ranking: Ranking, change: Change) -> Tensor:
    """Return the judge's features, given what the turn would do to the first candidate's values."""
    features = ranking.features
    return torch.cat([features, features.new_tensor([logit(ranking.shares[0]), *change.effects()])])


def _chances(weigher: Weigher, features: Sequence[Sequence[float]]) -> list[float]:
    if not features:
        return []
    return weigher(weigher.middle.new_tensor(features))[:, 0].sigmoid().tolist()  # type: ignore[no-any-return]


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
        places = torch.tensor(offered, dtype=torch.long, device=self.readers.device)
        return Talk(scope, places, taught=(*taught,) if taught[1:] else ())

    def track(self, talk: Talk, words: Words, states: Tensor) -> Tracked:
        readers, chooser, turn = self.readers, self.chooser, Heard(words, states, (True, True))
        if not len(talk.offered) or len(words.user) == 1:
            return self._answer(talk.after(turn, (), {}), Choice())
        said = readers.said(chooser, words, states)
        goes_on = float((-said.uttered.acts[0, ACTS.index("opens")]).sigmoid())
        talk, odds = self._routed(talk, turn, goes_on)
        found = candidates(chooser, readers.menu(chooser), talk, said, words)
        ranking = Ranking.of(chooser, *found, odds)
        main = ranking.numbers[0]
        new = ranking.chance(0, NEW) * talk.is_open(main)
        meant = ranking.chance(0, MEANT) * talk.may_revise(main)
        if talk.may_revise(main) and {main, talk.going[0]} <= odds.keys():
            meant = goes_on
        now = talk.revised(main) if meant > 0.5 else talk
        request = now.hear(readers, main, turn, anew=new > 0.5)
        change = Change.of(now.requests.get(main), request)
        judged = chooser.judge(evidence(ranking, change)).sigmoid().tolist()
        odds = 1 if now.is_open(main) else ranking.shares[0] / _ODDS_TO_OPEN
        if judged[ABOUT] * odds < 1 - judged[ABOUT]:
            return self._answer(talk.after(turn, (), {}), Choice(confidence=1 - judged[ABOUT]))

        heard, sureness = {main: request}, {main: ranking.shares[0] * judged[ABOUT]}
        also, second = max(
            ((ranking.chance(n, ALSO), n) for n in range(1, len(ranking.numbers))), default=(0, 0)
        )
        if also > 0.5:
            other = ranking.numbers[second]
            heard[other], sureness[other] = now.hear(readers, other, turn), also
            sureness[main] += ranking.shares[second] * judged[ABOUT]
        about = [*heard]
        # A turn in which the user leaves a function may still accept that function's last offer.
        for left in filter(now.is_open, now.going[:1]):
            if left not in heard and len(words.system) > 1:
                heard[left] = now.hear(readers, left, evolve(turn, own=(True, False)))
        complete = {}
        for number, request in heard.items():
            change = Change.of(now.requests.get(number), request)
            heard[number] = self._rated(
                now, number, request, change, sureness.get(number, sureness[main])
            )
            if change.after:
                (complete[number],) = _chances(chooser.completeness, [change.left(words)])
        drop = judged[DROP] * now.is_open(main)
        if drop > 0.5:
            heard[main] = Request(heard=talk.count + 1, opened=talk.count, status="dropped")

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

    def _routed(self, talk: Talk, turn: Heard, goes_on: float) -> tuple[Talk, dict[int, float]]:
        """Return the talk with a turn's scores, and the log-odds of the well-taught heads.

        Whether the user comes back to an earlier request is left to the ranker.
        """
        if self.router is None or not talk.taught:
            return talk, {}
        system, user = self.router.scores(turn.words, turn.states)
        sounds = user if talk.sounds is None else user + goes_on * (talk.sounds + system)
        latest, scores = talk.going[:1], sounds.tolist()
        odds = {
            number: _SHARPNESS * scores[number] + _STAYING * goes_on * (number in latest)
            for number in talk.taught
            if number in latest or not talk.is_open(number)
        }
        return evolve(talk, sounds=sounds), odds

    def _rated(
        self, talk: Talk, number: int, request: Request, change: Change, sureness: float
    ) -> Request:
        """Return the request with the chance that each value which it has just taken is right."""
        head = self.readers.heads[number]
        taken = dict(change.taken([head.slots[slot] for slot in head.own(talk.scope.slots)]))
        chances = _chances(self.chooser.rightness, [*taken.values()])
        # The turn's and the call's confidences hold all doubt about the function, and a value's
        # only a grave one. No chance is raised, since users' text may be harder than ours.
        trust = min(sureness / _LIKELY, 1.0) ** 2
        rightness = dict(request.rightness)
        for row, chance in zip(taken, chances, strict=True):
            rightness[row] = trust * min(chance / max(request.beliefs[row].values()), 1.0)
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

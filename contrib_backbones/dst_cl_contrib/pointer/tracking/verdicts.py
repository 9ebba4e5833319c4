"""Deciding which functions a turn is about, and whether it opens or gives up a request."""

import math
from collections.abc import Mapping

import numpy as np
from attrs import evolve, frozen
from scipy.special import expit

from dst_cl_contrib.pointer.english.withdrawals import withdraws
from dst_cl_contrib.pointer.network.chooser import ABOUT, ALSO, DROP, MEANT, NEW, Chooser
from dst_cl_contrib.pointer.network.menu import OPENS, Said
from dst_cl_contrib.pointer.network.refusals import Refusals
from dst_cl_contrib.pointer.network.router import Router
from dst_cl_contrib.pointer.tracking.course import Clues, Course
from dst_cl_contrib.pointer.tracking.listening import Listener
from dst_cl_contrib.pointer.tracking.ranking import Ranking, candidates, evidence
from dst_cl_contrib.pointer.tracking.readers import Readers
from dst_cl_contrib.pointer.tracking.referee import contest
from dst_cl_contrib.pointer.tracking.requests import Change, Request, Talk
from dst_cl_contrib.pointer.tracking.threads import Heard

_ODDS_TO_OPEN, _ODDS_WITH_EXAMPLES = 1.8, 1.3
"""How much likelier than none a function must be to open a request, which is hard to take back."""
_SET_PHRASE = 0.85
"""The chance that a set phrase gives a request up. In the corpus, 11 of 12 do."""
_BEYOND_DOUBT, _AGAIN = 0.95, 0.8
"""How sure a turn must be as a first request to count as a second, and the chance that it is."""


@frozen(eq=False)
class Verdict:
    """What a turn is about."""

    talk: Talk
    """The conversation before it, with a mistaken choice taken back."""
    sureness: Mapping[int, float]
    """The chance of each function that it is about, the main one first. An aside has none."""
    heard: Mapping[int, Request]
    """Their requests after it, except one that it gives up."""
    confidence: float


@frozen
class Arbiter:
    readers: Readers
    chooser: Chooser
    router: Router | None
    refusals: Refusals | None

    @property
    def listener(self) -> Listener:
        return Listener(self.readers, self.readers.judges(self.chooser))

    def decide(self, talk: Talk, turn: Heard, said: Said) -> tuple[Verdict, Ranking, Course]:
        ranking, course = self._ranked(talk, turn, said)
        verdict, main = self._verdict(talk, turn, said, ranking, course), ranking.numbers[0]
        if not verdict.sureness and self._asks_again(talk, turn, said, main):
            request = talk.hear(self.readers, main, turn)
            verdict = Verdict(talk, {main: _AGAIN}, {main: request}, _AGAIN)
        return verdict, ranking, course

    def _ranked(self, talk: Talk, turn: Heard, said: Said) -> tuple[Ranking, Course]:
        readers, judges = self.readers, self.readers.judges(self.chooser)
        found = candidates(self.chooser, readers.menu(self.chooser), talk, said, turn.words)
        ranking = Ranking.of(judges.ranker, *found)
        course = self._course(talk, turn, said, ranking)
        ranking = ranking.shared_out(course.odds)
        pair = ranking.numbers[:2]
        # A second reader slows a turn, and a plain one seldom leaves the requests under way.
        is_at_stake = not said.opens_nothing or talk.count < 2 or all(map(talk.is_open, pair))
        if is_at_stake and not {*pair} <= {*course.heads}:
            features = contest(readers, talk, turn, ranking)
            ranking = ranking if features is None else ranking.corrected(judges.referee(features))
        return ranking, course

    def _course(self, talk: Talk, turn: Heard, said: Said, ranking: Ranking) -> Course:
        """Return the talk's course with a turn's evidence about the well-taught functions."""
        if self.router is None or not talk.course.heads:
            return talk.course
        system, user = self.router.scores(turn.words, turn.states).numpy(force=True)
        menu, is_plain = self.readers.menu(self.chooser), said.is_plain(talk.going)
        clues = Clues(
            system=system,
            user=user,
            cosines=np.zeros_like(user) if is_plain else menu.likeness(said),
            shares=ranking.by_head,
            opens=float(expit(said.acts[OPENS])),
        )
        return talk.course.after(clues, talk.count, [*filter(talk.is_open, talk.going[1:])])

    def _verdict(
        self, talk: Talk, turn: Heard, said: Said, ranking: Ranking, course: Course
    ) -> Verdict:
        readers, menu = self.readers, self.readers.menu(self.chooser)
        main, share = ranking.numbers[0], ranking.shares[0]
        since, meant = _mistake(talk, ranking, course)
        now = self.listener.revised(talk, main, since, share) if meant > 0.5 else talk
        new = ranking.chance(0, NEW) * talk.is_open(main)
        request = now.hear(readers, main, turn, anew=new > 0.5)
        change = Change.of(talk.requests.get(main), request)
        logits = readers.judges(self.chooser).judge(evidence(ranking, change))
        if self.refusals is not None and not said.is_plain(talk.going):
            likeness = menu.likeness(said)[main]
            logits[ABOUT] -= self.refusals.against(main, said.meanings()[0], likeness)
        about, drop = float(expit(logits[ABOUT])), float(expit(logits[DROP])) * talk.is_open(main)
        odds = _ODDS_WITH_EXAMPLES if menu.weights[main] else _ODDS_TO_OPEN
        is_aside = about * (1 if talk.is_open(main) else share / odds) < 1 - about
        also, second = max(
            ((ranking.chance(n, ALSO), n) for n in range(1, len(ranking.numbers))), default=(0, 0)
        )

        is_missed = is_aside or (talk.is_open(main) and drop <= 0.5 and not change.gives_a_value)
        if is_missed and also <= 0.5 and (named := self._withdrawn(talk, turn)):
            return Verdict(talk, {named[0]: _SET_PHRASE}, {}, _SET_PHRASE)
        if is_aside:
            return Verdict(talk, {}, {}, 1 - about)
        if drop > 0.5 >= also and main in talk.under_way and talk.under_way[1:]:
            # The ranker goes by values, and a turn that gives a request up has none.
            now, (main, share) = talk, menu.named(said, talk.under_way)
        heard, sureness = {} if drop > 0.5 else {main: request}, {main: share * about}
        if also > 0.5:
            other = ranking.numbers[second]
            heard[other], sureness[other] = now.hear(readers, other, turn), also
            sureness[main] += ranking.shares[second] * about
        doubts = (max(chance, 1 - chance) for chance in (new, meant, also, drop))
        return Verdict(now, sureness, heard, sureness[main] * math.prod(doubts))

    def _asks_again(self, talk: Talk, turn: Heard, said: Said, number: int) -> bool:
        """The judge takes a question about a finished call for an aside, even the very request."""
        if number not in talk.requests or talk.is_open(number):
            return False
        others = {n: each for n, each in talk.requests.items() if n != number}
        unasked = evolve(talk, requests=others, shares={})
        verdict = self._verdict(unasked, turn, said, *self._ranked(unasked, turn, said))
        return [*verdict.sureness] == [number] and verdict.confidence >= _BEYOND_DOUBT

    def _withdrawn(self, talk: Talk, turn: Heard) -> list[int]:
        """Return the requests that a set phrase may give up, which the judge often misses."""
        text, heads = turn.words.user.text, self.readers.heads
        return [n for n in talk.under_way if withdraws(text, heads[n].title, talk.asides > 0)]


def _mistake(talk: Talk, ranking: Ranking, course: Course) -> tuple[int, float]:
    """Return since which turn the first candidate was meant in another's place, and the chance."""
    main = ranking.numbers[0]
    if talk.is_open(main) or talk.going[:1] in ([], [main]):
        return talk.count, 0.0
    if {main, talk.going[0]} <= {*course.heads}:
        return course.starts[main], float(course.starts[main] < talk.count)
    return talk.requests[talk.going[0]].opened, ranking.chance(0, MEANT) * talk.may_revise(main)

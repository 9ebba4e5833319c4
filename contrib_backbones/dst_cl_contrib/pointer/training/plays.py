"""The cases that the chooser is fitted on.

Each catalogue is played many times, as users would have it: whole or in part, and from definitions
alone or with some of its dialogues learned.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random

import numpy as np
import torch
from attrs import evolve, field, frozen
from numpy.typing import NDArray

from dst_cl import Dialogue, Scope, Turn, domain_of
from dst_cl_contrib.pointer.network.chooser import Chooser
from dst_cl_contrib.pointer.network.encoder import FrozenEncoder
from dst_cl_contrib.pointer.network.head import Head, Network
from dst_cl_contrib.pointer.network.menu import OPENING, Floats, Menu, Said, no_examples
from dst_cl_contrib.pointer.network.reader import NEVER
from dst_cl_contrib.pointer.slots import described, purpose_of
from dst_cl_contrib.pointer.tracking.ranking import Ranking, candidates
from dst_cl_contrib.pointer.tracking.readers import Readers
from dst_cl_contrib.pointer.tracking.requests import Change, Request, Talk
from dst_cl_contrib.pointer.tracking.threads import Heard
from dst_cl_contrib.pointer.training.examples import examples_of
from dst_cl_contrib.pointer.training.labels import Intent, intents
from dst_cl_contrib.pointer.training.sources import Catalogue

Ranker = Callable[[Floats], Floats]

_MOST_DIALOGUES = 1200
_TURNS_OF_A_PLAY = 60
_STRAYS, _STRANGERS = 0.12, 0.15
"""For each request that is served, how many are for a function of the catalogue that is not
offered, and how many for one of another catalogue."""


@frozen(eq=False)
class Moment:
    """A turn, after earlier ones that all went to their right functions."""

    readers: Readers
    talk: Talk
    turn: Heard
    said: Said
    intent: Intent
    functions: tuple[int, ...]
    gold: Mapping[str, tuple[str, ...]]
    _heard: dict[int, Request] = field(factory=dict)

    def request(self, number: int) -> Request:
        """Return a function's request if the turn went to it."""
        if number not in self._heard:
            anew = self.intent.request == "new" and self.functions[:1] == (number,)
            self._heard[number] = self.talk.hear(self.readers, number, self.turn, anew)
        return self._heard[number]

    def change(self, number: int) -> Change:
        return Change.of(self.talk.requests.get(number), self.request(number))

    def talk_after(self) -> Talk:
        changed = {number: self.request(number) for number in self.functions}
        if self.intent.request == "drop":
            changed[self.functions[0]] = Request(heard=self.talk.count + 1, status="dropped")
        return self.talk.after(self.turn, self.functions, changed)


@frozen(eq=False)
class Case:
    """A moment as one play shows it."""

    moment: Moment
    talk: Talk
    """As the chooser believes it to be."""
    numbers: list[int]
    features: Floats
    bare: bool
    """Whether the functions are shown without their parameters."""

    @property
    def served(self) -> list[bool]:
        """For each candidate, whether the turn is about it."""
        return [number in self.moment.functions for number in self.numbers]


class Stage:
    """One catalogue's functions, with heads that have learned nothing of them."""

    def __init__(
        self,
        catalogue: Catalogue,
        strangers: Sequence[str],
        encoder: FrozenEncoder,
        network: Network,
        chooser: Chooser,
        rng: Random,
    ) -> None:
        """`strangers` are requests for other catalogues' functions."""
        schema, heads, self.chooser = catalogue.schema, [], chooser
        for domain in schema.domains:
            own = [slot for slot in schema.slots if domain_of(slot) == domain]
            heads.append(Head(domain, network.reader.shape, network))
            heads[-1].purpose = purpose_of(domain, schema)
            heads[-1].grow({slot: described(slot, schema) for slot in own})
        self._readers = Readers(heads, encoder, torch.device("cpu"))
        self._places = {head.name: number for number, head in enumerate(heads)}
        self._described, self._texts = self._readers.definitions(chooser)
        self._start = Talk(Scope((*schema.slots,)), np.arange(len(heads)))
        sample = rng.sample(catalogue.dialogues, min(len(catalogue.dialogues), _MOST_DIALOGUES))
        foreign = rng.sample(strangers, min(len(strangers), round(len(sample) * _STRANGERS)))
        sample += [Dialogue("", [Turn(user=text, function=None)]) for text in foreign]
        self._dialogues = [(each, self._moments(each)) for each in sample]
        self._isolated = [self._moments(each) for d in sample for each in _isolated(d, rng)]
        self._is_single = all(len(each.turns) == 1 for each in sample)

    def _moments(self, dialogue: Dialogue) -> list[Moment]:
        moments: list[Moment] = []
        for turn, intent in zip(dialogue.turns, intents(dialogue), strict=True):
            talk = moments[-1].talk_after() if moments else self._start
            for domain in turn.finished:
                talk = talk.finished(self._places[domain])
            words, states = self._readers.encode(turn.system, turn.user)
            heard, said = (
                Heard(words, states, (True, True)),
                self._readers.said(self.chooser, words, states),
            )
            about = tuple(self._places[domain] for domain in intent.functions)
            moments.append(Moment(self._readers, talk, heard, said, intent, about, turn.state))
        return moments

    def play(self, rng: Random, ranker: Ranker | None) -> Iterator[Case]:
        """With a `ranker`, each conversation goes on from its choices, right or wrong."""
        count = len(self._places)
        size = rng.choice((1, rng.randint(1, min(count, 5)), count - count // 8, count, count))
        offered = rng.sample(range(count), size)
        shuffled = rng.sample(self._dialogues, len(self._dialogues))
        cut = rng.choice((0, len(shuffled) // 4, len(shuffled) // 2, len(shuffled) // 2))
        bare = self._is_single and rng.random() < 0.4
        menu, turns = self._menu(shuffled[:cut], offered, bare, rng), 0
        played = [moments for _, moments in shuffled[cut:]] + self._isolated * (size == 1)
        strays = _STRAYS * size / max(count - size, 1)
        for moments in rng.sample(played, len(played)):
            wanted, first = {n for moment in moments for n in moment.functions}, moments[0]
            if not wanted <= {*offered}:
                stray = first.functions and {*offered}.isdisjoint(first.functions)
                moments = (
                    [first]
                    if stray and moments not in self._isolated and rng.random() < strays
                    else []
                )
            elif not wanted and rng.random() > size / count:
                continue
            yield from self._cases(moments, menu, np.array(offered), bare, ranker)
            if (turns := turns + len(moments)) >= _TURNS_OF_A_PLAY:
                return

    def _menu(
        self,
        learned: Sequence[tuple[Dialogue, Sequence[Moment]]],
        offered: Sequence[int],
        bare: bool,
        rng: Random,
    ) -> Menu:
        most = rng.choice((2, 5, 10, 10, 30))
        allowed = {number: most if rng.random() < 0.88 else 0 for number in offered}
        sums = torch.stack([no_examples(self._texts.shape[2])] * len(self._places))
        for dialogue, moments in learned:
            for domain, row, turn in examples_of(dialogue, [each.said for each in moments]):
                own = sums[self._places[domain]]
                if own[OPENING, -1] < allowed.get(self._places[domain], 0):
                    own[row] += turn.summand()
        if not bare:
            return Menu.of(self._described, self._texts, sums)
        known = evolve(self._described, absent=self._described.absent + NEVER)
        return Menu.of(known, self._texts[:, [0, 1, 0]], sums)

    def _cases(
        self,
        moments: Sequence[Moment],
        menu: Menu,
        offered: NDArray[np.int64],
        bare: bool,
        ranker: Ranker | None,
    ) -> Iterator[Case]:
        shares: dict[int, float] = {}
        for moment in moments:
            requests = dict(moment.talk.requests)
            if shares and (believed := next(iter(shares))) != moment.talk.going[0]:
                requests.pop(believed, None)
                requests[believed] = requests.pop(moment.talk.going[0])
            talk = evolve(moment.talk, offered=offered, requests=requests, shares=shares)
            numbers, features = candidates(self.chooser, menu, talk, moment.said, moment.turn.words)
            yield Case(moment, talk, numbers, features, bare)
            if moment.functions and ranker:
                shares = Ranking.of(ranker, numbers, features).by_head
            elif moment.functions:
                shares = {moment.functions[0]: 1.0}


def _isolated(dialogue: Dialogue, rng: Random) -> Iterator[Dialogue]:
    """Yield later turns as if a conversation began with them, which many do."""
    for turn, intent in zip(dialogue.turns, intents(dialogue), strict=True):
        typed = all(s in turn.state and turn.state[s][0] in turn.user for s in intent.changed)
        if turn.function and intent.changed and typed and not intent.opens and rng.random() < 0.4:
            state = {slot: turn.state[slot] for slot in intent.changed}
            system = rng.choice(("", turn.system))
            yield Dialogue("", [evolve(turn, system=system, state=state, request="", finished=())])


def stages_of(
    catalogues: Sequence[Catalogue],
    encoder: FrozenEncoder,
    network: Network,
    chooser: Chooser,
    rng: Random,
) -> dict[Stage, float]:
    """Return a stage for each catalogue, with its share of the cases."""
    firsts = [(c, d.turns[0]) for c in catalogues for d in c.dialogues[:40] if d.turns[0].function]
    return {
        Stage(
            each, [turn.user for c, turn in firsts if c is not each], encoder, network, chooser, rng
        ): each.share
        for each in catalogues
    }


def cases_of(
    stages: Mapping[Stage, float], count: int, rng: Random, ranker: Ranker | None
) -> list[Case]:
    """Return about `count` cases."""
    cases: list[Case] = []
    played = dict.fromkeys(stages, 0)
    while len(cases) < count:
        stage = min(stages, key=lambda each: played[each] / stages[each])
        new = [*stage.play(rng, ranker)]
        cases += new
        played[stage] += len(new) + 1
    return cases

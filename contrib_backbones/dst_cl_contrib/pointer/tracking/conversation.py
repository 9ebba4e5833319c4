"""What a conversation carries from turn to turn, and which heads take it on."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from attrs import evolve, field, frozen
from torch import Tensor

from dst_cl import Scope, Tracked
from dst_cl_contrib.pointer.network.head import Head
from dst_cl_contrib.pointer.network.router import REVISED_TURNS, Route, Router
from dst_cl_contrib.pointer.tracking.threads import Heard, Thread, advance, begin
from dst_cl_contrib.pointer.tracking.turn_reader import TurnReader
from dst_cl_contrib.pointer.words import Words

_RECALLED_TURNS = 16
"""How many of other domains' turns a head reads when its own comes up."""

Threads = Mapping[int, tuple[int, Thread]]
"""For each head that has joined, how many turns it has heard, and its thread."""


@frozen(eq=False)
class _Turn:
    words: Words
    states: Tensor
    about: frozenset[int]
    """The heads whose domains it is about."""
    route: Route | None
    clauses: Mapping[int, tuple[Words, Tensor]] = field(factory=dict)
    """Where it is about two domains, the turn with only the user's words about each."""


@frozen(eq=False)
class Carried:
    scope: Scope
    count: int = 0
    recent: tuple[_Turn, ...] = ()
    """Kept so that a head can catch up without the history being encoded again."""
    threads: Threads = field(factory=dict)
    earlier: tuple[Threads, ...] = ()
    """The threads before each of the last turns, to go back to if the router corrects itself."""


@frozen
class Heads:
    heads: Sequence[Head]
    router: Router | None
    veto: float
    reader: Callable[[int, tuple[str, ...]], TurnReader]
    encode: Callable[[str, str], tuple[Words, Tensor]]

    def track(
        self, carried: Sequence[Carried], turns: Sequence[Words], states: Sequence[Tensor]
    ) -> list[Tracked]:
        conversations = [*map(self._routed, carried, turns, states)]
        threads = [dict(each.threads) for each in conversations]
        groups: defaultdict[tuple[int, tuple[str, ...], int], list[int]] = defaultdict(list)
        unheard = {}
        for place, each in enumerate(conversations):
            for number in sorted({*each.threads}.union(*(turn.about for turn in each.recent))):
                if heard := self._unheard(each, number):
                    unheard[place, number] = heard
                    slots = self.heads[number].own(each.scope.slots)
                    groups[number, slots, len(heard)].append(place)

        for (number, slots, _), places in sorted(groups.items()):
            joining = any(number not in threads[place] for place in places)
            fresh = {number: (0, begin(self.reader(number, slots)))} if joining else {}
            before = [(fresh | threads[place])[number][1] for place in places]
            heard_by_each = [unheard[place, number] for place in places]
            after = advance(self.heads[number], before, heard_by_each)
            for place, thread in zip(places, after, strict=True):
                threads[place].pop(number, None)  # Where two heads fill one slot, the later wins.
                threads[place][number] = (conversations[place].count, thread)
        return [
            self._answer(evolve(each, threads=own))
            for each, own in zip(conversations, threads, strict=True)
        ]

    def _routed(self, carried: Carried, words: Words, states: Tensor) -> Carried:
        """The conversation with one more turn, which no head has heard yet."""
        heads, scope, recent = self.heads, carried.scope, [*carried.recent[-_RECALLED_TURNS:]]
        asked = {*scope.slots}
        able = [number for number, head in enumerate(heads) if not asked.isdisjoint(head.slots)]
        names = {heads[number].name for number in able}
        together = all(names - {heads[n].name} <= heads[n].companions for n in able)
        if not (self.router and self.veto and len(able) > 1) or (scope.domains and together):
            turn = _Turn(words, states, frozenset(able), None)
            return evolve(carried, count=carried.count + 1, recent=(turn,))

        route = self.router.route(words, states, able, recent[-1].route if recent else None)
        clauses = {
            head: self.encode(words.system.text, words.user.spelling(*span))
            for head, span in route.clauses.items()
        }
        recent.append(_Turn(words, states, frozenset(), route, clauses))
        earlier = [*carried.earlier[-REVISED_TURNS:], carried.threads]
        for back, head in zip(range(-len(route.path), 0), route.path, strict=True):
            if (about := self._about(recent[back], head)) != recent[back].about:
                recent[back] = evolve(recent[back], about=about)
                earlier[back:] = [earlier[back]] * -back
        return Carried(scope, carried.count + 1, (*recent,), earlier[-1], (*earlier,))

    def _about(self, turn: _Turn, head: int) -> frozenset[int]:
        """A head that has learned beside `head` can tell its own turns, so a doubt lets it in."""
        assert turn.route is not None
        paths, name = turn.route.paths, self.heads[head].name
        least = paths[head][0] + math.log(self.veto)
        near = (n for n in paths if paths[n][0] >= least and name in self.heads[n].companions)
        return frozenset({head, *near, *turn.route.clauses})

    def _unheard(self, carried: Carried, number: int) -> list[Heard]:
        """The turns that a head must hear now. There are none while its domain rests."""
        companions, recent = self.heads[number].companions, carried.recent

        def is_near(other: int) -> bool:
            return other == number or self.heads[other].name in companions

        done = carried.threads[number][0] if number in carried.threads else 0
        first = len(recent) - min(carried.count - done, len(recent))
        own = [any(map(is_near, turn.about)) for turn in recent]
        if not any(own[max(first - 1, 0) :]):
            return []
        heard = []
        for place, turn in enumerate(recent[first:], first):
            whole = all(map(is_near, turn.clauses)) or number not in turn.clauses
            words, states = (turn.words, turn.states) if whole else turn.clauses[number]
            heard.append(Heard(words, states, (own[max(place - 1, 0)], own[place])))
        return heard

    def _answer(self, carried: Carried) -> Tracked:
        state, confidence = {}, {}
        # A frame leaves a domain out only for another one.
        framed = len(carried.scope.domains or ()) != 1
        for number, (_, thread) in carried.threads.items():
            slots = self.heads[number].own(carried.scope.slots)
            for slot, (value, chance) in zip(slots, thread.values(framed), strict=True):
                if value:
                    state[slot], confidence[slot] = value, chance
        return Tracked(carried, state, confidence)

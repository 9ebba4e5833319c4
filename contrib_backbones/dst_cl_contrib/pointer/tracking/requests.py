"""A conversation as requests for functions, each of which its own head follows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import NDArray
from torch import Tensor

from dst_cl import DONTCARE, Scope
from dst_cl_contrib.pointer.slots import KINDS, Slot
from dst_cl_contrib.pointer.tracking.course import Course
from dst_cl_contrib.pointer.tracking.readers import Readers
from dst_cl_contrib.pointer.tracking.repeats import with_repeats
from dst_cl_contrib.pointer.tracking.spans import mended
from dst_cl_contrib.pointer.tracking.threads import Belief, Heard, Thread, advance, begin, likeliest
from dst_cl_contrib.pointer.words import Words

_RECALLED_TURNS = 12
"""How many of other functions' turns a head reads when its own comes up."""
_MOST_GOING = 3
_REVISED_TURNS = 3
"""How far back later words may correct the ranker's choice of a function."""
_KEPT_TALKS = 6
"""How far back they may correct the router's."""


@frozen(eq=False)
class Request:
    """The latest request for one function."""

    thread: Thread | None = None
    """None if the function has no slots."""
    heard: int = 0
    """How many turns the conversation had when its head last listened."""
    opened: int = 0
    """How many it had before this request."""
    status: Literal["open", "done", "dropped"] = "open"
    rightness: Mapping[int, float] = field(factory=dict)
    """By slot, how far the head's chance for its value is to be trusted."""

    @property
    def beliefs(self) -> Sequence[Belief]:
        return self.thread.beliefs if self.thread else ()


@frozen(eq=False)
class _Turn:
    words: Words
    states: Tensor
    about: frozenset[int]
    """An aside counts as the last function's turn. Before there is one, it is anyone's."""


@frozen(eq=False)
class Talk:
    """What a conversation carries from turn to turn."""

    scope: Scope
    offered: NDArray[np.int64]
    """The heads that may be chosen."""
    count: int = 0
    recent: tuple[_Turn, ...] = ()
    """Kept so that a head can catch up without the history being encoded again."""
    requests: Mapping[int, Request] = field(factory=dict)
    """By head. That of the latest turn about a function comes last."""
    asides: int = 0
    """How many turns since were about none."""
    shares: Mapping[int, float] = field(factory=dict)
    """The chance that each head had at the latest turn about a function."""
    course: Course = field(factory=Course)
    """Among the offered heads that have so many examples that the router tells them apart."""
    earlier: tuple["Talk", ...] = ()
    """The conversation before each of its last turns, for as long as those may be taken back."""

    @cached_property
    def going(self) -> list[int]:
        """The heads of the latest requests, the very latest first."""
        return [*self.requests][::-1][:_MOST_GOING]

    @property
    def under_way(self) -> list[int]:
        """Those of `going` whose requests are open."""
        return [*filter(self.is_open, self.going)]

    def is_open(self, number: int) -> bool:
        return number in self.requests and self.requests[number].status == "open"

    def may_revise(self, number: int) -> bool:
        """Return whether the latest request may yet turn out to be for another function."""
        latest = next(filter(self.is_open, self.going[:1]), None)
        young = latest is not None and self.count - self.requests[latest].opened <= _REVISED_TURNS
        return young and not self.is_open(number)

    def standing(self, number: int, words: Words) -> list[float]:
        """Return where a function stands before a turn, and what kind of turn that is."""
        request, going = self.requests.get(number), self.going
        held = [not is_empty(belief) for belief in request.beliefs] if request else []
        return [
            going[:1] == [number],
            number in going[1:],
            self.is_open(number),
            request is not None and request.status == "done",
            sum(held) / max(len(held), 1),
            min(max(logit(self.shares.get(number, 0.0)), -5), 5),
            self.may_revise(number),
            not self.count,
            any(map(self.is_open, going)),
            self.asides > 0,
            len(words.system) > 1,
            math.log(len(words.user)),
            math.log(min(len(self.offered), 30)),
        ]

    def hear(self, readers: Readers, number: int, turn: Heard, anew: bool = False) -> Request:
        """Return a function's request after a further turn. With `anew`, the turn opens another."""
        head, after = readers.heads[number], self.count + 1
        request = self.requests.get(number, Request(opened=self.count))
        if anew or request.status != "open":
            request = Request(heard=self.count, opened=self.count)
        if not (slots := head.own(self.scope.slots)):
            return evolve(request, heard=after)
        own = [number in each.about or not each.about for each in self.recent]
        first = len(own) - min(self.count - request.heard, len(own))
        # What was decided about a turn stands, unless it came before any function was asked for.
        missed = [
            Heard(each.words, each.states, (own[max(place - 1, 0)], own[place]), bool(each.about))
            for place, each in enumerate(self.recent[first:], first)
        ]
        answers = own[-1] if own and (missed or request.thread) else True
        thread = request.thread or begin(readers.reader(number, slots))
        (thread,) = advance(head, [thread], [[*missed, evolve(turn, own=(answers, turn.own[1]))]])
        before = [*map(likeliest, request.beliefs)]
        said = turn.words.user.text if turn.own[1] else ""
        beliefs = mended(
            thread.beliefs, head.described(slots), said, before, turn.words.system.text
        )
        return evolve(request, thread=evolve(thread, beliefs=beliefs), heard=after)

    def repeating(self, readers: Readers, number: int, request: Request, words: Words) -> Request:
        """Return a request with what it takes over from its function's last, if it is new."""
        last, head = self.requests.get(number), readers.heads[number]
        if not (last and last.thread and request.thread) or last.opened == request.opened:
            return request
        slots = head.described(self.scope.slots)
        thread = with_repeats(request.thread, last.thread, slots, words.user.text)
        return evolve(request, thread=thread)

    def after(self, turn: Heard, about: Sequence[int], changed: Mapping[int, Request]) -> Self:
        """Return the conversation with a further turn, whose main function comes first."""
        requests = {**self.requests, **changed}
        for number in reversed(about):
            requests[number] = requests.pop(number)
        recent = self.recent[1 - _RECALLED_TURNS :]
        claimed = [t if t.about else evolve(t, about=frozenset(about[:1])) for t in recent]
        kept = _Turn(turn.words, turn.states, frozenset(about or self.going[:1]))
        earlier: tuple[Talk, ...] = (*self.earlier, evolve(self, earlier=()))
        gives_up = any(each.status == "dropped" for each in changed.values())
        return evolve(
            self,
            count=self.count + 1,
            recent=(*claimed, kept),
            requests=requests,
            asides=0 if about else self.asides + 1,
            earlier=() if gives_up else earlier[-_KEPT_TALKS:],
        )

    def dropped(self) -> Request:
        """Return what is left of a request that the next turn gives up."""
        return Request(heard=self.count + 1, opened=self.count, status="dropped")

    def finished(self, number: int) -> Self:
        if not self.is_open(number):
            return self
        done = evolve(self.requests[number], status="done")
        # A call that has been made cannot be taken back.
        return evolve(self, requests={**self.requests, number: done}, earlier=())


def is_empty(belief: Belief) -> bool:
    return not likeliest(belief)


def logit(chance: float) -> float:
    clipped = min(max(chance, 1e-4), 1 - 1e-4)
    return math.log(clipped / (1 - clipped))


@frozen(eq=False)
class Change:
    """What one turn does to a head's beliefs."""

    before: Sequence[Belief]
    after: Sequence[Belief]

    @classmethod
    def of(cls, before: Request | None, after: Request) -> Self:
        earlier = before.beliefs if before and before.opened == after.opened else ()
        return cls(earlier or [{"": 1.0}] * len(after.beliefs), after.beliefs)

    @property
    def gives_a_value(self) -> bool:
        pairs = zip(map(likeliest, self.before), map(likeliest, self.after), strict=True)
        return any(new not in (old, "", DONTCARE) for old, new in pairs)

    def effects(self) -> list[float]:
        """Return the judge's evidence."""
        pairs = [*zip(self.before, self.after, strict=True)]
        gains = [
            max((c - old.get(v, 0) for v, c in new.items() if v), default=0) for old, new in pairs
        ]
        losses = [new[""] - old[""] for old, new in pairs if not is_empty(old)]
        gained = sum(max(each, 0) for each in gains)
        return [
            bool(pairs),
            logit(max(gains, default=0)),
            math.log1p(gained),
            gained / max(len(pairs), 1),
            max(losses, default=0),
            sum(losses) / max(len(losses), 1),
            math.log1p(len(losses)),
        ]

    def taken(self, slots: Sequence[Slot]) -> Iterator[tuple[int, list[float]]]:
        """Yield each slot that takes another value, with the evidence that this is right."""
        for row, (old, new, slot) in enumerate(zip(self.before, self.after, slots, strict=True)):
            if (value := likeliest(new)) and value != likeliest(old):
                rival = max((c for v, c in new.items() if v and v != value), default=0)
                sizes = [math.log(len(value.split()) or 1), math.log(len(slots))]
                kinds = [slot.kind == kind for kind in KINDS]
                yield row, [logit(new[value]), logit(rival), *sizes, *kinds]

    def left(self, words: Words) -> list[float]:
        """Return the evidence that the slots which take no value should take none."""
        chances = [
            min(new[value] / (old[value] if value else 1), 1)
            for old, new in zip(self.before, self.after, strict=True)
            if not (value := likeliest(new)) or value == likeliest(old)
        ]
        sizes = (len(chances) + 1, len(self.after) - len(chances) + 1, len(words.user))
        return [logit(math.prod(chances)), *map(math.log, sizes)]

"""Dialogues and their labels as the tensors that a head reads."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import torch
from attrs import frozen
from torch import Tensor

from dst_cl import Dialogue
from dst_cl_contrib.legacy.pointer_v1.head import Menu
from dst_cl_contrib.legacy.pointer_v1.reader import Reading
from dst_cl_contrib.legacy.pointer_v1.tokens import KINDS, SPECIAL, Tokens

Span = tuple[int, int, int]
"""An utterance of a dialogue, a token in it, and a number of tokens."""


@frozen(eq=False)
class Labelled:
    """A whole dialogue, which is the pointer's unit of training."""

    turns: Sequence[Tokens]
    slots: tuple[str, ...]
    values: Mapping[str, Sequence[str]]
    """For each slot that is ever filled, its value after each turn, or the empty text."""
    spellings: Mapping[str, Mapping[str, int]]
    """For each of those slots, every accepted spelling of a value, and the turn that brings it."""
    spans: Mapping[str, Sequence[Span]]
    """Where each spelling stands."""

    def unspelled(self, slot: str) -> list[str]:
        """The slot's values that no turn had spelled by the time that they were due."""
        return [
            value
            for turn, value in enumerate(self.values.get(slot, ()))
            if value and not any(span[0] // 2 <= turn for span in self.spans[value])
        ]


def label(
    dialogue: Dialogue, turns: Sequence[Tokens], slots: Sequence[str], longest: int
) -> Labelled:
    states = [turn.values for turn in dialogue.turns]
    filled = [slot for slot in dialogue.slots if slot in slots]
    values = {slot: [state.get(slot, "") for state in states] for slot in filled}
    spellings: dict[str, dict[str, int]] = {slot: {} for slot in filled}
    for number, turn in enumerate(dialogue.turns):
        for slot in filled:
            for spelling in turn.state.get(slot, ()):
                spellings[slot].setdefault(spelling, number)
    utterances = [utterance for turn in turns for utterance in turn.utterances]
    spans = {
        value: [
            (place, *span)
            for place, utterance in enumerate(utterances)
            for span in utterance.mentions(value, longest)
        ]
        for value in {value for known in spellings.values() for value in known}
    }
    return Labelled(turns, tuple(slots), values, spellings, spans)


def lay_out(
    dialogues: Sequence[Sequence[Tokens]],
    states: Sequence[Tensor],
    longest: int,
) -> Reading:
    """`states` are those of the dialogues' turns, in order."""
    turns = [turn for dialogue in dialogues for turn in dialogue]
    table = torch.cat([turn.table for turn in turns])
    lengths = torch.tensor([len(each.offsets) for turn in turns for each in turn.utterances])
    counts = torch.tensor([2 * len(dialogue) for dialogue in dialogues])
    # Every utterance ends in a special token, so no span that avoids them can leave its own.
    special = torch.cat([table[:, 2] % (KINDS // 2) == SPECIAL, torch.ones(longest - 1)])
    with torch.autocast("cpu", enabled=False):  # It refuses to join fp16.
        joined = torch.cat([*states])
    return Reading(
        states=joined,
        initials=table[:, 1],
        kinds=table[:, 2],
        cases=table[:, 3],
        utterance=torch.repeat_interleave(lengths),
        spans=(special.unfold(0, longest, 1).cumsum(dim=1) == 0),
        rows=_places(lengths, -1),
        grid=_places(counts, 0),
    )


def _places(lengths: Tensor, padding: int) -> Tensor:
    """[groups, longest]: the places of each group's members, when all stand end to end."""
    steps = torch.arange(int(lengths.max()))
    firsts = lengths.cumsum(dim=0) - lengths
    return (firsts[:, None] + steps).masked_fill(steps >= lengths[:, None], padding)


@frozen(eq=False, kw_only=True)
class Gold:
    """A target is one value of one slot in one dialogue. Target 0 is "no value"."""

    targets: int
    wanted: Tensor
    """[B, S, T]: the target after each turn, and -1 at padding."""
    cells: tuple[Tensor, ...]
    """The dialogue, slot and turn of each place in `wanted` that is not padding."""
    spans: Tensor
    """[6, spans]: the target, utterance in its dialogue, and in the batch, token, length, slot."""
    listed: Tensor
    """[4, values]: the target, dialogue, slot and column of each target that is on a list."""


def _first_tokens(dialogues: Sequence[Labelled]) -> list[int]:
    utterances = (part for each in dialogues for turn in each.turns for part in turn.utterances)
    return [0, *accumulate(len(part.offsets) for part in utterances)]


def gold_of(dialogues: Sequence[Labelled], menu: Menu) -> Gold:
    longest = max(len(each.turns) for each in dialogues)
    first_tokens = _first_tokens(dialogues)
    wanted, spans, listed = [], [], []
    count, first = 1, 0
    for place, dialogue in enumerate(dialogues):
        turns = len(dialogue.turns)
        for column, slot in enumerate(menu.slots):
            history, targets = dialogue.values.get(slot, [""] * turns), {"": 0}
            for value in history:
                if (key := value.lower()) not in targets:
                    targets[key] = count
                    spans += [
                        (count, at, first + at, first_tokens[first + at] + token, size - 1, column)
                        for at, token, size in dialogue.spans[value]
                    ]
                    if key in menu.values:
                        listed.append((count, place, column, menu.values[key]))
                    count += 1
            wanted.append([targets[value.lower()] for value in history] + [-1] * (longest - turns))
        first += 2 * turns

    def indices(rows: Sequence[Sequence[int]], *shape: int) -> Tensor:
        return torch.tensor(rows, dtype=torch.long).view(*shape)

    table = indices(wanted, len(dialogues), len(menu.slots), longest)
    return Gold(
        targets=count,
        wanted=table,
        cells=(table >= 0).nonzero(as_tuple=True),
        spans=indices(spans, len(spans), 6).T,
        listed=indices(listed, len(listed), 4).T,
    )


@frozen(eq=False, kw_only=True)
class Hints:
    """What each utterance may be taken to say of each slot, going by the dialogue's values."""

    spans: Tensor
    """[4, spans]: the utterance, token, length and slot."""
    listed: Tensor
    """[3, values]: the utterance, slot and column."""
    nothing: Tensor
    """[U, S]: whether it may say nothing."""
    judged: tuple[Tensor, ...]
    """Cells of [U, S]. An offer that was turned down is in no state, so its silence is unknown."""


def hints_of(dialogues: Sequence[Labelled], menu: Menu) -> Hints:
    first_tokens = _first_tokens(dialogues)
    spans: set[tuple[int, ...]] = set()
    listed: set[tuple[int, ...]] = set()
    sure: set[tuple[int, ...]] = set()
    first = 0
    for dialogue in dialogues:
        for column, slot in enumerate(menu.slots):
            for value, due in dialogue.spellings.get(slot, {}).items():
                place = menu.values.get(value.lower())
                if place is not None:
                    listed.add((first + 2 * due + 1, column, place))
                for at, token, size in dialogue.spans[value]:
                    spans.add((first + at, first_tokens[first + at] + token, size - 1, column))
                    if place is not None:
                        listed.add((first + at, column, place))
                    # Listed values are words such as "2", which also turn up by chance.
                    if place is None or at // 2 == due:
                        sure.add((first + at, column))
        first += 2 * len(dialogue.turns)

    def indices(rows: set[tuple[int, ...]], width: int) -> Tensor:
        return torch.tensor(sorted(rows), dtype=torch.long).view(len(rows), width).T

    nothing = torch.ones(first, len(menu.slots), dtype=torch.bool)
    nothing[(*indices(sure, 2),)] = False
    judged = ~nothing
    judged[1::2] = True
    return Hints(
        spans=indices(spans, 4),
        listed=indices(listed, 3),
        nothing=nothing,
        judged=judged.nonzero(as_tuple=True),
    )

"""TRADE's inputs and labels as tensors."""

from collections.abc import Sequence

import torch
from attrs import frozen
from torch import Tensor

from dst_cl_plugins.backbones.pointer_generator import Cells
from dst_cl_plugins.backbones.trade.vocabulary import UNKNOWN
from dst_cl_plugins.toolkit import padded


@frozen
class Reading:
    """One turn as the model reads it."""

    ids: Sequence[int]
    slots: tuple[str, ...]


@frozen
class TurnExample:
    reading: Reading
    gates: Sequence[int]
    targets: Sequence[Sequence[int]]
    """For each slot. One that is empty is not generated."""


@frozen(eq=False, kw_only=True)
class Layout:
    ids: Tensor
    """[turns, length]"""
    lengths: Tensor
    slot: Tensor
    """[turns, most slots]: places in `slot_names`, and -1 at padding."""
    slot_names: tuple[str, ...]
    copy_only_words: int


@frozen(eq=False, kw_only=True)
class Batch:
    layout: Layout
    real: Tensor
    """[real slots]: their places among all turns' slots, padding included."""
    gates: Tensor
    """[real slots]"""
    generated: Tensor
    """[values]: likewise for the slots that are generated, padded to as many for each turn."""
    targets: Tensor
    """[values, steps], as is `fed`."""
    fed: Tensor
    kept: Cells


def stack(readings: Sequence[Reading], vocabulary: int) -> Layout:
    names = {slot: None for reading in readings for slot in reading.slots}
    places = {slot: place for place, slot in enumerate(names)}
    highest = max(max(reading.ids) for reading in readings)
    return Layout(
        ids=padded([reading.ids for reading in readings], UNKNOWN),
        lengths=torch.tensor([len(reading.ids) for reading in readings]),
        slot=padded([[places[slot] for slot in each.slots] for each in readings], -1),
        slot_names=tuple(names),
        copy_only_words=max(0, highest + 1 - vocabulary),
    )


def collate(turns: Sequence[TurnExample], vocabulary: int) -> Batch:
    layout = stack([turn.reading for turn in turns], vocabulary)
    most = layout.slot.shape[1]
    rows = [[*turn.targets, *[()] * most][:most] for turn in turns]
    count = max(1, *(sum(map(bool, turn)) for turn in rows))
    places = [
        (number, place)
        for number, turn in enumerate(rows)
        for place in sorted(range(most), key=lambda place: not turn[place])[:count]
    ]
    targets = padded([rows[number][place] for number, place in places], -1)
    gates = [gate for turn in turns for gate in turn.gates]
    return Batch(
        layout=layout,
        real=(layout.slot.flatten() >= 0).nonzero().squeeze(1),
        gates=torch.tensor(gates, dtype=torch.long),
        generated=torch.tensor([number * most + place for number, place in places]),
        targets=targets.clamp_min(0),
        fed=targets.clamp_min(0),
        kept=(targets >= 0).nonzero(as_tuple=True),
    )

"""The forward pass over a batch, whose dialogues may need several heads or sets of slots."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from attrs import frozen
from torch import Tensor

from dst_cl import Loss, Output, Tap, to_device
from dst_cl_contrib.legacy.pointer_v1.batches import Gold, Hints
from dst_cl_contrib.legacy.pointer_v1.follower import SOURCES
from dst_cl_contrib.legacy.pointer_v1.head import Head, Menu
from dst_cl_contrib.legacy.pointer_v1.losses import misreadings, surprises
from dst_cl_contrib.legacy.pointer_v1.reader import Reading

_WEIGHTS = {"state": 1.0, "change": 1.0, "mentions": 3.0}


@frozen(eq=False)
class Job:
    """The dialogues of a batch in which one head tracks the same slots."""

    head: int
    menu: Menu
    reading: Reading
    gold: Gold
    hints: Hints
    examples: Tensor
    """[B]: their places in the batch."""
    turns: tuple[Tensor, ...]
    """The dialogue and the number of each turn."""


def forward(
    heads: Sequence[Head],
    jobs: Sequence[Job],
    taps: frozenset[str],
    width: int,
    device: torch.device,
) -> Output:
    names = tuple(dict.fromkeys(slot for job in jobs for slot in job.menu.slots))
    rows: defaultdict[str, list[Tensor]] = defaultdict(list)
    for job in jobs:
        head, grid = heads[job.head], job.reading.grid
        mentions = head.read(job.reading, job.menu)
        if "summary" in taps:
            dialogue, turn = job.turns
            rows["summary"].append(mentions.summary.unflatten(0, (-1, 2)).mean(dim=1))
            rows["turns"].append(torch.stack([job.examples[dialogue], turn], dim=1))
        if not job.menu.slots:
            continue
        followed = head.follower(mentions, grid)
        real = job.gold.cells
        believed, stepped = surprises(mentions, followed, grid, job.gold)
        rows["state"].append(believed[real])
        rows["change"].append(stepped[real])
        rows["mentions"].append(misreadings(mentions, job.hints))
        if taps:
            dialogue, slot, turn = real
            places = to_device(torch.tensor([*map(names.index, job.menu.slots)]), device)
            rows["cells"].append(torch.stack([job.examples[dialogue], places[slot], turn], dim=1))
            choices = followed.choices[real]
            written = choices[:, SOURCES:].logsumexp(dim=1, keepdim=True)
            rows["gate_logits"].append(torch.cat([choices[:, :SOURCES], written], dim=1))
            rows["slot_features"].append(followed.features[real])

    def joined(name: str, *columns: int) -> Tensor:
        return torch.cat(rows[name]) if rows[name] else torch.zeros(0, *columns, device=device)

    def tap(name: str) -> Tap:
        values = joined(name, SOURCES + 1 if name == "gate_logits" else width)
        if name == "summary":
            example, turn = joined("turns", 2).long().T
            return Tap(values, example, position=turn)
        example, slot, turn = joined("cells", 3).long().T
        return Tap(values, example, slot, turn, names)

    losses = {name: Loss.of(joined(name), weight) for name, weight in _WEIGHTS.items()}
    return Output(losses, {name: tap(name) for name in sorted(taps)})

"""The forward pass over a batch, whose dialogues may need several heads or sets of slots."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from attrs import frozen
from torch import Tensor
from torch.nn.functional import softplus

from dst_cl import Loss, Output, Tap, to_device
from dst_cl_contrib.pointer.network.batches import Question, Reading, lay_out
from dst_cl_contrib.pointer.network.follower import SOURCES, Followed
from dst_cl_contrib.pointer.network.head import Head, Network
from dst_cl_contrib.pointer.network.reader import Mentions, Queries
from dst_cl_contrib.pointer.training.labels import Labelled
from dst_cl_contrib.pointer.training.losses import WEIGHTS, losses_of
from dst_cl_contrib.pointer.training.targets import Targets, targets_of


@frozen(eq=False)
class Job:
    """The dialogues of a batch in which one head tracks the same slots."""

    head: int
    slots: tuple[str, ...]
    question: Question
    reading: Reading
    spelled: Tensor
    targets: Targets
    examples: Tensor
    """[B]: their places in the batch."""
    turns: tuple[Tensor, ...]
    """The dialogue and the number of each turn."""


def job_of(
    head: int,
    slots: tuple[str, ...],
    question: Question,
    dialogues: Sequence[Labelled],
    states: Sequence[Tensor],
    places: Sequence[int] = (),
) -> Job:
    reading = lay_out([each.turns for each in dialogues], states)
    said = [part for each in dialogues for turn in each.turns for part in turn.utterances]
    targets = targets_of(dialogues, slots or ("",), question.slots)
    turns = (reading.grid[:, 1::2] > 0).nonzero(as_tuple=True)
    spelled = question.spelled(said)
    return Job(head, slots, question, reading, spelled, targets, torch.tensor(places), turns)


def run_job(
    network: Network, queries: Queries, job: Job
) -> tuple[Mentions, Followed, dict[str, Tensor]]:
    reading, mentions = network.read(job.reading, queries, job.spelled)
    own = job.targets.own
    gist = None if own is None else network.follower.borrower.gist(reading)
    followed = network.follower(mentions, reading.grid, job.question, own, gist)
    return mentions, followed, losses_of(mentions, followed, reading.grid, job.targets)


def count_rows(heads: Sequence[Head], jobs: Sequence[Job]) -> dict[str, int]:
    """Of each loss term and tap."""
    counts = dict.fromkeys([*WEIGHTS, "summary", "gate_logits", "slot_features"], 0)
    for job in jobs:
        targets = job.targets
        counts["summary"] += len(job.turns[0])
        if not job.slots:
            continue
        rows = {"state": targets.held, "change": targets.reached, "mentions": targets.judged}
        rows |= {"gate_logits": targets.cells, "slot_features": targets.cells}
        if heads[job.head].framing is not None:
            rows["framing"] = targets.filled
        for name, cells in {**rows, "edits": (*targets.edits,)}.items():
            counts[name] += len(cells[0])
    return counts


def forward(
    heads: Sequence[Head],
    jobs: Sequence[Job],
    taps: frozenset[str],
    width: int,
    device: torch.device,
) -> Output:
    names = tuple(dict.fromkeys(slot for job in jobs for slot in job.slots))
    rows: defaultdict[str, list[Tensor]] = defaultdict(list)
    for job in jobs:
        head = heads[job.head]
        mentions, followed, losses = run_job(
            head.network, head.queries(job.question, job.slots), job
        )
        if "summary" in taps:
            dialogue, turn = job.turns
            rows["summary"].append(mentions.summary.unflatten(0, (-1, 2)).mean(dim=1))
            rows["turns"].append(torch.stack([job.examples[dialogue], turn], dim=1))
        if not job.slots:
            continue
        if head.framing is not None:
            filled = job.targets.filled
            logits, hidden = head.hides(followed.features, job.question), job.targets.hidden
            losses["framing"] = softplus(logits.where(~hidden, -logits))[filled]
        for name, each in losses.items():
            rows[name].append(each)
        if taps:
            dialogue, slot, turn = real = job.targets.cells
            places = to_device(torch.tensor([*map(names.index, job.slots)]), device)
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

    terms = {name: Loss.of(joined(name), weight) for name, weight in WEIGHTS.items()}
    return Output(terms, {name: tap(name) for name in sorted(taps)})

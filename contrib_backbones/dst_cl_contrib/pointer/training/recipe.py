"""Training a starter: one network for the slots of many functions, known by description alone."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import torch
from attrs import evolve
from torch import Tensor, nn

from dst_cl import DONTCARE, Dialogue, Loss, to_device
from dst_cl_contrib.pointer.network.batches import ask
from dst_cl_contrib.pointer.network.encoder import text_rows
from dst_cl_contrib.pointer.network.head import Network
from dst_cl_contrib.pointer.network.matcher import Matcher
from dst_cl_contrib.pointer.slots import Slot
from dst_cl_contrib.pointer.training import matching
from dst_cl_contrib.pointer.training.labels import Labelled, label, requests_for, topics
from dst_cl_contrib.pointer.training.losses import WEIGHTS
from dst_cl_contrib.pointer.training.passes import job_of, run_job
from dst_cl_contrib.pointer.training.sources import Lesson
from dst_cl_contrib.pointer.words import Words

_LESSONS_OF_AN_UPDATE = 2
_HEAD_RATE, _TUNED_HEAD_RATE, _ENCODER_RATE = 3e-3, 1.2e-3, 2.5e-4
_LAYER_DECAY = 0.75
"""Each layer of the encoder learns at this share of the rate of the one above it."""
_WARMUP = 60

Split = Callable[[str, str], Words]
Encode = Callable[[Sequence[Words]], Sequence[Tensor]]


def _pieces(
    dialogue: Dialogue, turns: Sequence[Words], domain: str, slots: Mapping[str, Slot]
) -> Iterator[Labelled]:
    """Yield each request for a function as its head hears it, among other functions' turns."""
    # The chooser keeps most unserved requests away, and a head that met them all would grow shy.
    stray = {domain} if len(dialogue.turns[0].user) % 3 == 0 else set()
    about = [each or stray for each in topics(dialogue)]
    arrays = [name for name, slot in slots.items() if slot.array]
    for part in requests_for(dialogue, domain) if any(domain in each for each in about) else ():
        own = evolve(dialogue, turns=[evolve(t, active=None) for t in dialogue.turns[part]])
        (piece,) = label(own, turns[part], (*slots,), arrays=arrays)
        yield evolve(piece, about=about[part])


def losses_of(
    lessons: Sequence[Lesson],
    split: Split,
    encode: Encode,
    network: Network,
    matcher: Matcher | None,
) -> dict[str, Tensor]:
    """Return the mean of each loss term, weighted."""
    said = {
        id(dialogue): [split(turn.system, turn.user) for turn in dialogue.turns]
        for lesson in lessons
        for dialogue in lesson.dialogues
    }
    slots = [slot for each in lessons for own in each.slots.values() for slot in own.values()]
    named = [text for s in slots for text in (s.name, s.description, *s.listed, *s.examples)]
    named += [DONTCARE, *(text for each in lessons for text in each.purposes.values())]
    texts = {text: split("", text) for text in named}
    everything = [*texts.values(), *(turn for turns in said.values() for turn in turns)]
    states = dict(zip(everything, encode(everything), strict=True))

    def read(text: str) -> Tensor:
        return text_rows(states[texts[text]]).float()

    rows: defaultdict[str, list[Tensor]] = defaultdict(list)
    like = network.follower.distance
    for lesson in lessons:
        for domain, own in lesson.slots.items():
            pieces = [p for d in lesson.dialogues for p in _pieces(d, said[id(d)], domain, own)]
            if not pieces:
                continue
            question = ask([*own.values()], read, network.reader.shape.layer_width)
            heard = [states[turn] for piece in pieces for turn in piece.turns]
            job = to_device(job_of(0, (*own,), question, pieces, heard), like.device)
            queries = network.slot_encoder(job.question, like.new_zeros(()))
            for name, each in run_job(network, queries, job)[2].items():
                rows[name].append(each)
    if matcher is not None:
        turns = [turn for each in said.values() for turn in each]
        with torch.autocast(like.device.type, enabled=False):
            found = matching.losses_of(
                matcher, lessons, turns, [*map(states.__getitem__, turns)], read
            )
        rows |= {name: [each] for name, each in found.items()}
    weights = WEIGHTS | matching.WEIGHTS
    return {name: Loss.of(torch.cat(each), weights[name]).value for name, each in rows.items()}


def _optimizers(
    network: Network, encoder: nn.Module | None, matcher: Matcher | None
) -> list[torch.optim.Optimizer]:
    matrices = [
        module.weight
        for module in network.modules()
        if isinstance(module, nn.Linear) and min(module.weight.shape) >= 32
    ]
    matrices += [each for each in network.follower.turns.parameters() if each.dim() == 2]
    others = [each for each in network.parameters() if not any(each is m for m in matrices)]
    rate = _HEAD_RATE if encoder is None else _TUNED_HEAD_RATE
    groups = [{"params": [*others, *(matcher.parameters() if matcher else ())], "lr": rate}]
    if encoder is not None:
        groups.append({"params": [encoder.get_parameter("marks")], "lr": _ENCODER_RATE})
        for depth, layer in enumerate(
            reversed([*encoder.get_submodule("model.encoder.layer").children()])
        ):
            groups.append(
                {"params": [*layer.parameters()], "lr": _ENCODER_RATE * _LAYER_DECAY**depth}
            )
    return [
        torch.optim.Muon(matrices, rate, 0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(groups, weight_decay=0.01, fused=True),
    ]


def train(
    lessons: Iterator[Lesson],
    split: Split,
    encode: Encode,
    network: Network,
    matcher: Matcher | None,
    updates: int,
    bf16: bool,
) -> Iterator[dict[str, float]]:
    """Train the network, the matcher, and `encode` if it is a module, and yield the losses."""
    optimizers = _optimizers(network, encode if isinstance(encode, nn.Module) else None, matcher)
    groups = [(group, group["lr"]) for each in optimizers for group in each.param_groups]
    parameters = [each for group, _ in groups for each in group["params"]]
    network.train()
    for update in range(updates):
        batch = [*islice(lessons, _LESSONS_OF_AN_UPDATE)]
        with torch.autocast(parameters[0].device.type, torch.bfloat16, enabled=bf16):
            losses = losses_of(batch, split, encode, network, matcher)
        if losses:
            torch.stack([*losses.values()]).sum().backward()
        nn.utils.clip_grad_norm_(parameters, 1.0, error_if_nonfinite=True)
        for group, rate in groups:
            group["lr"] = rate * min((update + 1) / _WARMUP, 1 - update / updates)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        yield {name: each.item() for name, each in losses.items()}
    network.eval()

"""Training a starter: one network for the slots of many domains, known by description alone."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from random import Random

import torch
from attrs import evolve, frozen
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from dst_cl import Dialogue, Loss, Schema, domain_of, to_device
from dst_cl_contrib.pointer.english.phrases import PROMPTS
from dst_cl_contrib.pointer.network.batches import ask
from dst_cl_contrib.pointer.network.encoder import FrozenEncoder
from dst_cl_contrib.pointer.network.follower import LONGEST_PIECE
from dst_cl_contrib.pointer.network.head import Network
from dst_cl_contrib.pointer.network.reader import Shape
from dst_cl_contrib.pointer.network.router import DOMAIN_WEIGHT, Router, Sample, samples_of
from dst_cl_contrib.pointer.options import PointerOptions
from dst_cl_contrib.pointer.slots import Slot, described
from dst_cl_contrib.pointer.starter import Starter
from dst_cl_contrib.pointer.training.augmentation import Augmenter
from dst_cl_contrib.pointer.training.everyday import EverydayEditor
from dst_cl_contrib.pointer.training.labels import Labelled, label, topics
from dst_cl_contrib.pointer.training.losses import WEIGHTS
from dst_cl_contrib.pointer.training.passes import Job, job_of, run_job
from dst_cl_contrib.pointer.training.slot_values import with_data

_DIALOGUES_OF_A_JOB = 4
_JOBS_OF_AN_UPDATE = 3
_UNROUTED = 0.12
"""The share of jobs in which every domain hears every turn, as it does when the router errs."""
_LEARNING_RATE = 3e-3
_WARMUP = 100
_ROUTER_DIALOGUES = 3000
_SWITCH_UPDATES = 2000
_BACKGROUND_WEIGHT = 2 * DOMAIN_WEIGHT

Wording = Mapping[str, Slot]
"""One way to describe all slots, under their names in the data."""


@frozen(eq=False)
class Encoded:
    piece: Labelled
    states: Sequence[Tensor]


class Corpus:
    """Dialogues and their augmented copies, encoded, by the domains that they are about."""

    def __init__(
        self,
        dialogues: Sequence[Dialogue],
        schema: Schema,
        paraphrases: Sequence[Wording],
        encoder: FrozenEncoder,
        device: torch.device,
        rng: Random,
    ) -> None:
        self.encoder, self.device = encoder, device
        marked = [_marked(each) for each in dialogues if each.turns and each.slots]
        names = sorted({slot for each in marked for slot in each.slots})
        self.slots: defaultdict[str, list[str]] = defaultdict(list)
        for name in names:
            self.slots[domain_of(name)].append(name)
        self.groups: defaultdict[tuple[str, ...], list[Encoded]] = defaultdict(list)
        pieces = self._add(marked)
        self._described = {name: described(name, schema) for name in names}
        self._named = {name: with_data(described(name, Schema()), name, pieces) for name in names}
        self._paraphrases = paraphrases
        slots = {name: with_data(slot, name, pieces) for name, slot in self._described.items()}
        by_domains = defaultdict(list)
        for dialogue in marked:
            by_domains[dialogue.domains].append(dialogue)
        editor = EverydayEditor(slots, Random(0))
        for domains, group in by_domains.items():
            own = {name: slots[name] for domain in domains for name in self.slots[domain]}
            augment = Augmenter(own, group, rng)
            self._add([augment(each, swap=0.4) for each in group])
            self._add([augment(each, swap=0.1) for each in group])
            self._add([new for each in group if (new := editor(each)) != each])

    def _add(self, dialogues: Sequence[Dialogue]) -> list[Labelled]:
        encoder, pieces = self.encoder, []
        for dialogue in dialogues:
            dialogue = evolve(dialogue, turns=dialogue.turns[:LONGEST_PIECE])
            turns = [encoder.words(turn.system, turn.user) for turn in dialogue.turns]
            (piece,) = label(dialogue, turns, dialogue.slots)
            pieces.append(evolve(piece, about=[turn.active or () for turn in dialogue.turns]))
            states = encoder.states(turns, encoder.for_training, self.device)
            self.groups[dialogue.domains].append(Encoded(pieces[-1], states))
        return pieces

    def jobs(self, rng: Random) -> Iterator[Job]:
        groups = [*self.groups]
        # A domain with few dialogues says as much about unseen ones as a domain with many.
        weights = [len(self.groups[each]) ** 0.7 for each in groups]
        while True:
            (group,) = rng.choices(groups, weights)
            chosen = rng.choices(self.groups[group], k=_DIALOGUES_OF_A_JOB)
            known = [domain for domain in group if self.slots[domain]]
            domains = rng.sample(known, min(len(known), 2))
            slots = {name: slot for d in domains for name, slot in self._worded(d, rng).items()}
            pieces = [example.piece for example in chosen]
            if rng.random() < _UNROUTED:
                pieces = [evolve(piece, about=None) for piece in pieces]
            read = partial(self.encoder.read_text, device=self.device)
            question = ask([*slots.values()], read, self.encoder.layer_width)
            states = [each for example in chosen for each in example.states]
            yield to_device(job_of(0, (*slots,), question, pieces, states), self.device)

    def _worded(self, domain: str, rng: Random) -> dict[str, Slot]:
        """A domain's slots as some user might describe them: well, briefly, or by name alone."""
        wording = rng.choice([self._described, self._described, *self._paraphrases])
        by_name, typed, brief = rng.random() < 0.15, rng.random() < 0.4, rng.random() < 0.3
        slots = {}
        for name in self.slots[domain]:
            words = wording.get(name, self._described[name])
            slot = evolve(self._described[name], name=words.name, description=words.description)
            slot = evolve(slot, domain=words.domain.partition(".")[0] if brief else words.domain)
            if by_name:
                slot = evolve(self._named[name], name=words.name)
            elif typed and slot.kind == "number":
                slot = evolve(slot, listed=())
            elif typed and (found := re.search(r"(date|day|time)$", name)):
                slot = evolve(slot, kind="time" if found[0] == "time" else "date")
            slots[name] = slot if rng.random() < 0.6 else evolve(slot, examples=())
        return slots


def _marked(dialogue: Dialogue) -> Dialogue:
    """With each turn's topic as its `active`, which augmentation keeps."""
    about = zip(dialogue.turns, topics(dialogue), strict=True)
    return evolve(dialogue, turns=[evolve(turn, active=(*sorted(each),)) for turn, each in about])


def encode_corpus(
    dialogues: Sequence[Dialogue],
    schema: Schema,
    paraphrases: Sequence[Wording],
    encoder: str,
    device: torch.device,
    seed: int,
) -> Corpus:
    frozen_encoder = FrozenEncoder(encoder, (), PointerOptions().max_length, math.inf)
    return Corpus(dialogues, schema, paraphrases, frozen_encoder, device, Random(seed))


def train_starter(
    corpus: Corpus, updates: int, seed: int, bf16: bool, report: Callable[[int, float], None]
) -> Starter:
    encoder, options = corpus.encoder, PointerOptions()
    torch.manual_seed(seed)
    router = Router(encoder.layer_width, options.router_width, 0)
    train_router(router, corpus, Random(seed))
    shape = Shape(
        layers=len(encoder.layers),
        layer_width=encoder.layer_width,
        width=options.width,
        dropout=options.dropout,
    )
    network = Network(shape).to(corpus.device)
    train_network(network, corpus, updates, Random(seed), bf16, report)
    card = {
        "encoder": encoder.name,
        "digest": encoder.digest,
        "layers": [*encoder.layers],
        "domains": sorted({domain for group in corpus.groups for domain in group}),
        "updates": updates,
        "seed": seed,
    }
    return Starter(network.state_dict(), router.state_dict(), card)


def train_router(router: Router, corpus: Corpus, rng: Random) -> None:
    """General dialogues teach which words belong to no domain, and what opens a request."""
    everything = [example for group in corpus.groups.values() for example in group]
    chosen = rng.sample(everything, min(len(everything), _ROUTER_DIALOGUES))
    weight = _BACKGROUND_WEIGHT / sum(2 * len(each.states) for each in chosen)

    def samples(example: Encoded) -> list[Sample]:
        count = len(example.states)
        return samples_of(example.piece.turns, example.states, [()] * count, [weight] * count)

    router.learn(0, map(samples, chosen))
    turns = [
        (turn, states, float(not number or about[number] != about[number - 1]))
        for example in everything
        for about in [example.piece.about or ()]
        for number, (turn, states) in enumerate(
            zip(example.piece.turns, example.states, strict=True)
        )
        # Augmentation puts small talk first, under the domain of the request that follows.
        if number > 1 or (turn.system.text not in PROMPTS if number else rng.random() < 0.3)
    ]
    optimizer = torch.optim.AdamW(router.switches.requires_grad_().parameters(), weight_decay=0.1)
    for update in range(_SWITCH_UPDATES):
        batch = rng.choices(turns, k=64)
        words = router.last_layer(torch.cat([states for _, states, _ in batch]))
        lengths = [len(part) for turn, _, _ in batch for part in turn.utterances]
        opens = words.new_tensor([each[2] for each in batch])
        logits = router.switches(words + 0.3 * torch.randn_like(words[:1]), lengths)
        binary_cross_entropy_with_logits(logits, opens).backward()
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - update / _SWITCH_UPDATES)
        optimizer.step()
        optimizer.zero_grad()
    router.requires_grad_(False)


def train_network(
    network: Network,
    corpus: Corpus,
    updates: int,
    rng: Random,
    bf16: bool,
    report: Callable[[int, float], None],
) -> None:
    matrices = [
        module.weight
        for module in network.modules()
        if isinstance(module, torch.nn.Linear) and min(module.weight.shape) >= 32
    ]
    matrices += [each for each in network.follower.turns.parameters() if each.dim() == 2]
    others = [each for each in network.parameters() if not any(each is m for m in matrices)]
    optimizers = [
        torch.optim.Muon(matrices, _LEARNING_RATE, 0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, _LEARNING_RATE, weight_decay=0.01, fused=True),
    ]
    jobs, device = corpus.jobs(rng), others[0].device
    network.train()
    for update in range(updates):
        total = 0.0
        for _ in range(_JOBS_OF_AN_UPDATE):
            job = next(jobs)
            with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                queries = network.slot_encoder(job.question, others[0].new_zeros(()))
                losses = run_job(network, queries, job)[2]
            loss = torch.stack([Loss.of(v, WEIGHTS[k]).value for k, v in losses.items()]).sum()
            (loss / _JOBS_OF_AN_UPDATE).backward()
            total += loss.item() / _JOBS_OF_AN_UPDATE
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = _LEARNING_RATE * min((update + 1) / _WARMUP, 1 - update / updates)
            optimizer.step()
            optimizer.zero_grad()
        report(update + 1, total)
    network.eval()

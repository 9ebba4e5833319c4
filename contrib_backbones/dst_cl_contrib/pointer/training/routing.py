"""Teaching the router a task."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from dst_cl import Dialogue
from dst_cl_contrib.pointer.english.lexicon import ALTERNATIVES, ENQUIRY, OPENINGS
from dst_cl_contrib.pointer.network.encoder import FrozenEncoder
from dst_cl_contrib.pointer.network.head import Head
from dst_cl_contrib.pointer.network.router import DOMAIN_WEIGHT, Router, Sample, samples_of
from dst_cl_contrib.pointer.training.labels import topics
from dst_cl_contrib.pointer.words import Words

Read = Callable[[Sequence[tuple[str, str]]], tuple[list[Words], list[Tensor]]]
"""Encodes pairs of what the system and the user said."""

_BACKGROUND_DIALOGUES, _SWITCH_UPDATES = 3000, 2000
_FIRST_TURNS = 0.3
"""The share of them that the detector sees, since it is never asked about a first turn."""
_SCHEMA_SHARE = 0.25
"""Of a domain's weight, that of the requests that are made up from its schema."""


def teach(
    router: Router,
    heads: Sequence[Head],
    dialogues: Sequence[Dialogue],
    head_of: Mapping[str, int],
    new: Sequence[int],
    read: Read,
) -> None:
    """`head_of` gives the head of each of the task's domains, and `new` lists the new heads."""
    abouts = [
        [frozenset(head_of[name] for name in turn if name in head_of) for turn in topics(dialogue)]
        for dialogue in dialogues
    ]
    for about in abouts:
        together = {heads[number].name for turn in about for number in turn}
        for number in {number for turn in about for number in turn}:
            heads[number].companions |= together - {heads[number].name}
    counts = Counter(number for about in abouts for turn in about for number in turn)
    weights = router.weigh([2 * counts[number] for number in range(len(heads))])

    def groups() -> Iterator[list[Sample]]:
        for dialogue, about in zip(dialogues, abouts, strict=True):
            turns, states = read([(turn.system, turn.user) for turn in dialogue.turns])
            shares = [min((weights[number] for number in turn), default=0.0) for turn in about]
            yield samples_of(turns, states, about, shares)
        for number in new:
            requests = _requests(heads[number])
            turns, states = read([("", text) for text in requests])
            weight = DOMAIN_WEIGHT * (_SCHEMA_SHARE if counts[number] else 1) / len(requests)
            yield [
                Sample(held[len(turn.system) :], [number], weight)
                for turn, held in zip(turns, states, strict=True)
            ]

    router.learn(len(heads), groups())


def _requests(head: Head) -> list[str]:
    """What might be said in a domain, going by its schema alone."""
    name, _, purpose = head.purpose.partition(". ")
    requests = [each.format(topic) for each in OPENINGS for topic in (name, purpose) if topic]
    for slot in head.slots.values():
        values = (
            ALTERNATIVES.join((slot.examples or slot.listed)[:2]) if slot.kind != "boolean" else ""
        )
        requests.append(f"{name} {slot.name} {values}")
        requests.append(ENQUIRY.format((slot.description or slot.name).lower()))
    return requests


def teach_background(
    router: Router, dialogues: Sequence[Dialogue], encoder: FrozenEncoder, rng: Random
) -> None:
    """General dialogues teach which words belong to no domain, and what opens a request."""
    chosen = rng.sample(dialogues, min(len(dialogues), _BACKGROUND_DIALOGUES))
    weight = 2 * DOMAIN_WEIGHT / sum(2 * len(each.turns) for each in chosen)
    groups, openings = [], []
    for dialogue in chosen:
        turns, about = [encoder.words(t.system, t.user) for t in dialogue.turns], topics(dialogue)
        states = encoder.states(turns, encoder.for_training, torch.device("cpu"))
        groups.append(samples_of(turns, states, [()] * len(turns), [weight] * len(turns)))
        opens = [float(now != last) for last, now in zip([None, *about], about, strict=False)]
        openings += [*zip(turns, states, opens, strict=True)][rng.random() > _FIRST_TURNS :]
    router.learn(0, groups)
    optimizer = torch.optim.AdamW(router.switches.requires_grad_().parameters(), weight_decay=0.1)
    updates = min(_SWITCH_UPDATES, len(openings))
    for update in range(updates):
        batch = rng.choices(openings, k=64)
        words = router.last_layer(torch.cat([states for _, states, _ in batch]))
        lengths = [len(part) for turn, _, _ in batch for part in turn.utterances]
        logits = router.switches(words + 0.3 * torch.randn_like(words[:1]), lengths)
        binary_cross_entropy_with_logits(
            logits, words.new_tensor([each[2] for each in batch])
        ).backward()
        optimizer.param_groups[0]["lr"] = 3e-3 * (1 - update / updates)
        optimizer.step()
        optimizer.zero_grad()
    router.requires_grad_(False)

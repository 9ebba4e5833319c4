"""Teaching the router a task."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from torch import Tensor

from dst_cl import Dialogue
from dst_cl_contrib.pointer.english.lexicon import ALTERNATIVES, ENQUIRY, OPENINGS
from dst_cl_contrib.pointer.network.head import Head
from dst_cl_contrib.pointer.network.router import DOMAIN_WEIGHT, Router, Sample, samples_of
from dst_cl_contrib.pointer.slots import Slot
from dst_cl_contrib.pointer.training.labels import topics
from dst_cl_contrib.pointer.words import Words

Read = Callable[[Sequence[tuple[str, str]]], tuple[list[Words], list[Tensor]]]
"""Encodes pairs of what the system and the user said."""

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
            requests = _requests([*heads[number].slots.values()])
            turns, states = read([("", text) for text in requests])
            weight = DOMAIN_WEIGHT * (_SCHEMA_SHARE if counts[number] else 1) / len(requests)
            yield [
                Sample(held[len(turn.system) :], [number], weight)
                for turn, held in zip(turns, states, strict=True)
            ]

    router.learn(len(heads), groups())


def _requests(slots: Sequence[Slot]) -> list[str]:
    """What might be said in a domain, going by its schema alone."""
    name, _, purpose = slots[0].domain.partition(". ")
    requests = [each.format(topic) for each in OPENINGS for topic in (name, purpose) if topic]
    for slot in slots:
        values = (
            ALTERNATIVES.join((slot.examples or slot.listed)[:2]) if slot.kind != "boolean" else ""
        )
        requests.append(f"{name} {slot.name} {values}")
        requests.append(ENQUIRY.format((slot.description or slot.name).lower()))
    return requests

"""What a task changes in the heads before any of them trains."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from torch import Tensor

from dst_cl import Task, domain_of
from dst_cl_contrib.pointer.network.encoder import FrozenEncoder
from dst_cl_contrib.pointer.network.head import Head
from dst_cl_contrib.pointer.options import PointerOptions
from dst_cl_contrib.pointer.slots import described, purpose_of
from dst_cl_contrib.pointer.training.labels import Labelled
from dst_cl_contrib.pointer.training.phases import inertia_of, teaches
from dst_cl_contrib.pointer.training.slot_values import relearned, with_data

logger = logging.getLogger(__name__)

_MOST_UNKNOWN = 0.1
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Anchors = dict[str, tuple[Tensor, float]]
"""By name, a weight as it was before a task, and how far it goes back there afterwards."""


def slots_by_head(task: Task, shared: bool) -> dict[str, list[str]]:
    """Return a task's slots under the name of their head. A function may have none."""
    owners: defaultdict[str, list[str]] = defaultdict(list)
    for slot in task.slots:
        owners["" if shared else domain_of(slot) or task.name].append(slot)
    if not shared:
        owners |= {name: [] for name in task.schema.domains if name and name not in owners}
    return owners


def grow_head(
    head: Head,
    slots: Sequence[str],
    task: Task,
    pieces: Sequence[Labelled],
    options: PointerOptions,
    routed: bool,
) -> tuple[bool, Anchors]:
    """Give a head its slots. Return whether the task teaches it anything, and its anchors."""
    dialogues = [each for each in task.train if each.turns]
    head.purpose = purpose_of(domain_of(slots[0]) if slots else head.name, task.schema, task.name)
    fresh = {slot: described(slot, task.schema, task.name) for slot in slots}
    merged = {slot: relearned(head.slots.get(slot), fresh[slot]) for slot in slots}
    grown = {slot: with_data(each, slot, pieces) for slot, each in merged.items()}
    novel = any(grown[slot].filled and not merged[slot].filled for slot in slots)
    earlier = len(head.offsets)
    head.grow(grown)
    if learns := any(teaches(each, head, routed) for each in dialogues):
        head.own_network()
    anchors = {}
    if inertia := inertia_of(head, options, dialogues, novel, routed):
        added = {*head.offsets[earlier:]}
        anchors = {k: (v.clone(), inertia) for k, v in head.named_parameters() if v not in added}
    if any(domain_of(slot) in piece.hidden for piece in pieces for slot in slots):
        head.learn_framing()
    return learns, anchors


def warn_of_unknown_words(encoder: FrozenEncoder, task: Task, pieces: Sequence[Labelled]) -> None:
    share = encoder.unknown_share(turn for piece in pieces for turn in piece.turns)
    if share > _MOST_UNKNOWN:
        logger.warning(
            "The encoder does not know %.0f%% of the words of '%s', so it cannot tell them "
            "apart. Try a multilingual one: --encoder %s",
            *(100 * share, task.name, _MULTILINGUAL),
        )

"""Bringing users' labels into the one form that backbones and the scorer read."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence

from attrs import evolve

from dst_cl.data.dialogues import DONTCARE, Dialogue, Turn, domain_of, domains_of, normalized
from dst_cl.data.schema import Schema, SlotSchema, items_of
from dst_cl.data.user_tasks import with_known_slot_names

logger = logging.getLogger(__name__)


def conformed(dialogue: Dialogue, schema: Schema) -> Dialogue:
    """Spell slots and enums' values as the schema does, and join each array's items."""
    if not schema.slots:
        return dialogue
    (dialogue,) = with_known_slot_names([dialogue], [*schema.slots])
    turns = [
        evolve(turn, state={s: _label(ways, schema.slot(s)) for s, ways in turn.state.items()})
        for turn in dialogue.turns
    ]
    arrays = tuple(slot for slot in dialogue.slots if schema.slot(slot).array)
    return evolve(dialogue, turns=turns, arrays=arrays)


def _label(ways: Sequence[str], slot: SlotSchema) -> list[str]:
    if slot.array:
        items = (slot.listed(item) or item for text in ways for item in items_of(text))
        return [", ".join(dict.fromkeys(items))]
    return [*dict.fromkeys((*filter(None, map(slot.listed, ways)), *ways))]


def imputed(dialogue: Dialogue) -> Dialogue:
    """Give unlabelled turns a state to train on. The scorer still skips them.

    A label holds from the turn that first says it until its domain is labelled again.
    """
    turns = dialogue.turns
    if all(turn.labelled is None for turn in turns):
        return dialogue
    states: list[dict[str, tuple[str, ...]]] = [{} for _ in turns]
    for domain in domains_of(dialogue.slots):
        start, held = 0, dict[str, tuple[str, ...]]()
        for end, turn in enumerate(turns):
            if turn.labels(domain):
                held = {
                    slot: ways for slot, ways in turn.state.items() if domain_of(slot) == domain
                }
                for slot, ways in held.items():
                    said = (n for n in range(start, end) if turns[n].spells(ways[0]))
                    for state in states[next(said, end) : end]:
                        state[slot] = ways
                start = end + 1
            states[end] |= held
    return evolve(dialogue, turns=(evolve(t, state=s) for t, s in zip(turns, states, strict=True)))


def warn_of_labels(dialogues: Sequence[Dialogue], schema: Schema) -> None:
    for _, message in label_warnings(dialogues, schema):
        logger.warning("%s", message)


def label_warnings(dialogues: Sequence[Dialogue], schema: Schema) -> Iterator[tuple[str, str]]:
    """The kind and the message of each thing that will be learned badly."""
    labels, unspelled, unlisted, lists, itemized = (Counter[str]() for _ in range(5))
    for dialogue in dialogues:
        for slot, ways in {pair for turn in dialogue.turns for pair in turn.state.items()}:
            described = schema.slot(slot)
            parts = items_of(ways[0]) if described.array else ways[:1]
            if normalized(ways[0]) == DONTCARE or described.type == "boolean":
                continue
            if described.allowed:
                unlisted[slot] += not {*parts} <= {*described.allowed}
                continue
            labels[slot] += 1
            said = [any(t.spells(each) for t in dialogue.turns) for each in (*parts, *ways[1:])]
            unspelled[slot] += not (all(said) if described.array else any(said))
            if len(ways) > 1 and slot not in schema.slots:
                lists[slot] += 1
                itemized[slot] += _look_like_items(ways, dialogue)
    logged = any(turn.labelled is not None for each in dialogues for turn in each.turns)
    if (schema.slots or logged) and unspelled.total():
        yield (
            "unspelled_labels",
            (
                f"{unspelled.total()} of {labels.total()} labels of open slots were not found in "
                f"the text: {_counted(unspelled)}."
            ),
        )
    if unlisted.total():
        yield "unlisted_values", f"Some labels are not in their slot's enum: {_counted(unlisted)}."
    strange = {slot for each in dialogues for slot in each.slots} - {*schema.slots}
    if strange and schema.slots:
        yield "undescribed_slots", f"The schema lacks {', '.join(sorted(strange))}."
    for slot in sorted(slot for slot in lists if itemized[slot] > lists[slot] / 2):
        yield (
            "listed_items",
            (
                f"The lists in {slot} look like several items, but a list means spellings of one "
                "value, and only the first is learned. Make the slot an array in a --schema."
            ),
        )


def _look_like_items(ways: Sequence[str], dialogue: Dialogue) -> bool:
    """A second spelling mostly comes from the system, or shares a word with the first."""
    first, last = ({*normalized(each).split()} for each in (ways[0], ways[-1]))
    users = [Turn(user=turn.user) for turn in dialogue.turns]
    return not first & last and all(any(turn.spells(each) for turn in users) for each in ways)


def _counted(counts: Counter[str]) -> str:
    worst = [f"{count} of {slot}" for slot, count in (+counts).most_common()]
    return ", ".join(worst[:5]) + (", ..." if worst[5:] else "")

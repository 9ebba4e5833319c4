"""What in users' labels will be learned badly. `learn`, `run` and `data check` all say it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from dst_cl import DONTCARE, Dialogue, Inspector, Schema, Source, Turn
from dst_cl.data import items_of, normalized

_NAMED = 5
_FEWEST_ITEMIZED = 0.1


class LabelInspector(Inspector):
    """Warns of labels that will be learned badly."""

    name = "labels"

    def label_warnings(self, dialogues: Sequence[Dialogue], source: Source) -> Iterator[str]:
        yield from partial_state_warnings(dialogues)
        yield from label_warnings(dialogues, source.schema, source.slots).values()


def label_warnings(
    dialogues: Sequence[Dialogue], schema: Schema, declared: Sequence[str] = ()
) -> dict[str, str]:
    """A message for each kind of fault. `declared` holds the slots expected, if they are known."""
    warnings = {}
    labels, unspelled, unlisted = Counter[str](), Counter[str](), Counter[str]()
    for dialogue in dialogues:
        for slot, ways in dialogue.labels:
            described = schema.slot(slot)
            parts = items_of(ways[0]) if slot in dialogue.arrays else ways[:1]
            if normalized(ways[0]) == DONTCARE or described.type == "boolean":
                continue
            if described.allowed:
                unlisted[slot] += not {*parts} <= {*described.allowed}
            elif schema.slots or any(turn.labelled for turn in dialogue.turns):
                said = [any(t.spells(each) for t in dialogue.turns) for each in (*parts, *ways[1:])]
                labels[slot] += 1
                unspelled[slot] += not (all(said) if slot in dialogue.arrays else any(said))
    if unspelled.total():
        warnings["unspelled_labels"] = (
            f"{unspelled.total()} of {labels.total()} labels of open slots were not found in the "
            f"text: {_counted(unspelled)}."
        )
    if unlisted.total():
        warnings["unlisted_values"] = f"Some labels are not in their enum: {_counted(unlisted)}."
    if declared and (strange := {slot for each in dialogues for slot in each.slots} - {*declared}):
        warnings["undescribed_slots"] = f"The schema lacks {', '.join(sorted(strange))}."
    named = {name for each in dialogues for name in each.functions}
    if schema.functions and declared and (strange := named - {*schema.functions}):
        warnings["undescribed_functions"] = f"The schema lacks {', '.join(sorted(strange))}."
    # A typed label gains the text's own spellings when it is read, such as "one" beside "1".
    if itemized := [s for s in itemized_slots(dialogues) if schema.slot(s).type == "string"]:
        warnings["listed_items"] = (
            f"The lists in {', '.join(itemized)} look like several items, but a list means "
            "spellings of one value, and only the first is learned. Give a --schema that calls "
            "such a slot an array."
        )
    return warnings


def itemized_slots(dialogues: Sequence[Dialogue]) -> list[str]:
    """The slots whose lists are mostly of unlike things that the user said.

    A second spelling of one value mostly comes from the system, or shares a word with the first.
    """
    labels, lists, itemized = Counter[str](), Counter[str](), Counter[str]()
    for dialogue in dialogues:
        said = Turn(user="\n".join(turn.user for turn in dialogue.turns))
        for slot, ways in dialogue.labels:
            first, last = ({*normalized(each).split()} for each in (ways[0], ways[-1]))
            labels[slot] += 1
            lists[slot] += len(ways) > 1
            itemized[slot] += not first & last and all(map(said.spells, ways))
    return sorted(
        s for s, n in itemized.items() if n > max(lists[s] / 2, _FEWEST_ITEMIZED * labels[s])
    )


def _counted(counts: Counter[str]) -> str:
    worst = [f"{count} of {slot}" for slot, count in (+counts).most_common()]
    return ", ".join(worst[:_NAMED]) + (", and others" if worst[_NAMED:] else "")


def partial_state_warnings(dialogues: Sequence[Dialogue]) -> Iterator[str]:
    """In whole states, a filled slot is nearly always still filled a turn later."""
    kept: defaultdict[str, list[bool]] = defaultdict(list)
    for dialogue in dialogues:
        for turn, later in pairwise(dialogue.turns):
            kept[dialogue.task] += [slot in later.state for slot in turn.state]
    for task, fates in kept.items():
        if (lost := fates.count(False)) > len(fates) / 2:
            yield (
                f"{lost} of {len(fates)} values{f' in {task}' if task else ''} are gone one turn "
                "later. Each turn needs the whole state, not only what changed."
            )

"""What is in a set of dialogues, and what in it looks like a mistake."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import combinations

from attrs import frozen

from dst_cl import DONTCARE, Dialogue, Schema, SlotSchema, domain_of, text_digest
from dst_cl.data import Parse, items_of, normalized
from dst_cl_tools.inspecting.labels import label_warnings, partial_state_warnings

_ALIKE = 0.88
_NAMED = 3


@frozen(kw_only=True)
class SlotCounts:
    dialogues: int
    values: int
    """How many different ones it holds."""
    unspelled: list[str]
    """The values that a dialogue holds although none of its turns spells them, commonest first."""


@frozen
class Finding:
    kind: str
    """`no_slots`, `unspelled_values`, `similar_slots`, `repeated_dialogues`, `partial_states`,
    `listed_items` or `unspelled_labels`. With a schema, also `undescribed_slots`, `unfilled_slots`,
    `unlisted_values` and `unfit_values`."""
    message: str


_NO_SLOTS = Finding("no_slots", "No slot ever holds a value, so there is nothing to learn.")


@frozen(kw_only=True)
class Audit:
    dialogues: int
    turns: int
    splits: dict[str, int]
    """Counts of dialogues, as are `tasks`. Those that name none are under the empty text."""
    tasks: dict[str, int]
    slots: dict[str, SlotCounts]
    findings: list[Finding]


def audit(dialogues: Sequence[Dialogue], schema: Schema, parse: Parse) -> Audit:
    slots = _slot_counts(dialogues)
    unspelled = [
        Finding("unspelled_values", f"{slot} holds values that its text lacks: {_some(values)}.")
        for slot, counts in slots.items()
        if (values := counts.unspelled) and not _is_closed(schema.slot(slot))
    ]
    partial = [Finding("partial_states", each) for each in partial_state_warnings(dialogues)]
    return Audit(
        dialogues=len(dialogues),
        turns=sum(len(dialogue.turns) for dialogue in dialogues),
        splits=dict(Counter(dialogue.split for dialogue in dialogues)),
        tasks=dict(Counter(dialogue.task for dialogue in dialogues)),
        slots=slots,
        findings=[
            *([] if slots else [_NO_SLOTS]),
            *partial,
            *_repeats(dialogues),
            *_similar(slots),
            *(
                Finding(*each)
                for each in label_warnings(dialogues, schema, [*schema.slots]).items()
            ),
            *_against_schema(dialogues, schema, parse),
            *unspelled,
        ],
    )


def _slot_counts(dialogues: Sequence[Dialogue]) -> dict[str, SlotCounts]:
    uses = Counter(slot for dialogue in dialogues for slot in dialogue.slots)
    values: defaultdict[str, set[str]] = defaultdict(set)
    unspelled: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for dialogue in dialogues:
        text = "\n".join(f"{turn.system}\n{turn.user}" for turn in dialogue.turns).lower()
        labels = [(slot, ways) for slot, ways in dialogue.labels if slot not in dialogue.arrays]
        labels += [
            (slot, (item,))
            for slot, ways in dialogue.labels
            if slot in dialogue.arrays
            for item in items_of(ways[0])
        ]
        for slot, spellings in labels:
            values[slot].add(normalized(spellings[0]))
            if not any(each == DONTCARE or each in text for each in map(normalized, spellings)):
                unspelled[slot][spellings[0]] += 1
    return {
        slot: SlotCounts(
            dialogues=uses[slot],
            values=len(values[slot]),
            unspelled=[value for value, _ in unspelled[slot].most_common()],
        )
        for slot in sorted(uses)
    }


def _is_closed(slot: SlotSchema) -> bool:
    return bool(slot.allowed) or slot.type == "boolean"


def _against_schema(
    dialogues: Sequence[Dialogue], schema: Schema, parse: Parse
) -> Iterator[Finding]:
    unfit: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for slot, ways in (label for each in dialogues for label in each.labels):
        typed = (schema.slot(slot).typed(way, parse, slot) for way in ways)
        if normalized(ways[0]) != DONTCARE and all(value is None for value in typed):
            unfit[slot][ways[0]] += 1
    for slot in sorted(unfit):
        values = _some([value for value, _ in unfit[slot].most_common()])
        yield Finding("unfit_values", f"{slot} holds values that do not fit its schema: {values}.")
    if unfilled := sorted(
        schema.slots.keys() - {slot for each in dialogues for slot in each.slots}
    ):
        yield Finding("unfilled_slots", f"No dialogue fills {_some(unfilled)}.")


def _repeats(dialogues: Sequence[Dialogue]) -> Iterator[Finding]:
    groups = defaultdict(list)
    for dialogue in dialogues:
        groups[text_digest(dialogue)].append(dialogue)
    repeated = [
        " = ".join(f"{name} ({split})" for split, name in names.items())
        for group in groups.values()
        if len(names := {each.split or "train": each.id for each in group}) > 1
    ]
    if repeated:
        message = (
            f"Some dialogues stand in several splits, which inflates scores: {_some(repeated)}."
        )
        yield Finding("repeated_dialogues", message)


def _similar(slots: Iterable[str]) -> Iterator[Finding]:
    for one, other in combinations(slots, 2):
        if _same_letters(one, other) or all(map(_alike, _parts(one), _parts(other))):
            yield Finding("similar_slots", f"'{one}' and '{other}' may be one slot.")


def _parts(slot: str) -> tuple[str, str]:
    return domain_of(slot), slot.partition("-")[2] or slot


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _same_letters(one: str, other: str) -> bool:
    return _letters(one) == _letters(other)


def _alike(one: str, other: str) -> bool:
    """Names that differ in a number, such as `hotels_1` and `hotels_2`, differ on purpose."""
    if re.findall(r"\d+", one) != re.findall(r"\d+", other):
        return False
    matcher = SequenceMatcher(None, _letters(one), _letters(other))
    return matcher.quick_ratio() >= _ALIKE and matcher.ratio() >= _ALIKE


def _some(names: Sequence[str]) -> str:
    more = f", and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more

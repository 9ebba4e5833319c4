"""Bringing users' labels into the one form that backbones and the scorer read."""

from collections.abc import Sequence

from attrs import evolve

from dst_cl.data.dialogues import Dialogue, domain_of, domains_of
from dst_cl.data.schema import Schema, SlotSchema, items_of
from dst_cl.data.user_tasks import name_key, with_known_slot_names


def conformed(dialogue: Dialogue, schema: Schema, bare: Sequence[str] = ()) -> Dialogue:
    """Spell slots, functions and enums' values as the schema does, and join each array's items.

    The dialogue may name the slots of `bare` without their domain.
    """
    dialogue = _with_domains(dialogue, schema)
    if not (schema.slots or dialogue.arrays):
        return dialogue
    (dialogue,) = with_known_slot_names([dialogue], [*schema.slots, *bare], bare)
    slots = {slot: schema.slot(slot) for slot in dialogue.slots}
    slots |= {slot: evolve(schema.slot(slot), array=True) for slot in dialogue.arrays}
    turns = [
        evolve(turn, state={slot: _label(ways, slots[slot]) for slot, ways in turn.state.items()})
        for turn in dialogue.turns
    ]
    return evolve(dialogue, turns=turns, arrays=tuple(s for s in sorted(slots) if slots[s].array))


def _with_domains(dialogue: Dialogue, schema: Schema) -> Dialogue:
    """Replace each function's name with its domain."""
    known = [*domains_of([*schema.slots]), *schema.functions]
    names = {*dialogue.functions, *(name for turn in dialogue.turns for name in turn.finished)}
    if names <= {*known}:
        return dialogue
    spellings = [(each, each) for each in (*domains_of(dialogue.slots), *known)]
    spellings += [(each.name, domain) for domain, each in schema.functions.items()]
    domains = {name_key(name): domain for name, domain in spellings} | dict(spellings)

    def domain(name: str) -> str:
        return domains.get(name) or domains.get(name_key(name)) or name

    turns = (
        evolve(t, function=t.function and domain(t.function), finished=(*map(domain, t.finished),))
        for t in dialogue.turns
    )
    return evolve(dialogue, turns=turns)


def _label(ways: Sequence[str], slot: SlotSchema) -> list[str]:
    if slot.array:
        items = (slot.listed(item) or item for text in ways for item in items_of(text))
        return [", ".join(dict.fromkeys(items))]
    normal = (slot.listed(each) or slot.in_iso(each) for each in ways)
    return [*dict.fromkeys((*filter(None, normal), *ways))]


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

"""Renamed and removed slots. A backbone is never told: it keeps the names that it learned."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from typing import TypeVar

from attrs import evolve, field, frozen

from dst_cl.data.dialogues import Dialogue, domain_of, domains_of
from dst_cl.data.schema import Schema
from dst_cl.data.streams import Scope, Task

T = TypeVar("T")


@frozen
class Renaming:
    """Gives slots new names, or removes them, in whatever holds them."""

    names: Mapping[str, str | None]
    """Each slot's new name, or None to remove it. A slot that is not listed stays as it is."""

    def slots(self, slots: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.by_slot(dict.fromkeys(slots)))

    def by_slot(self, items: Mapping[str, T]) -> dict[str, T]:
        return {new: item for old, item in items.items() if (new := self.names.get(old, old))}

    def domains(self, domains: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(self.by_domain(dict.fromkeys(domains))))

    def by_domain(self, items: Mapping[str, T]) -> dict[str, T]:
        """Return `items` with each moved after its domain's slots, unless one is there already."""
        moves = [(domain_of(old), domain_of(new)) for old, new in self.names.items() if new]
        left = {*domains_of(self.names)} - {old for old, new in moves if old == new}
        moved = {new: items[old] for old, new in moves if old in items}
        return moved | {domain: item for domain, item in items.items() if domain not in left}

    def dialogue(self, dialogue: Dialogue) -> Dialogue:
        turns = [
            evolve(
                turn,
                state=self.by_slot(turn.state),
                active=turn.active and self.domains(turn.active),
                labelled=turn.labelled and self.domains(turn.labelled),
                function=turn.function and next(iter(self.domains([turn.function])), ""),
                finished=tuple(new for old in turn.finished for new in self.domains([old])),
            )
            for turn in dialogue.turns
        ]
        unlabelled, arrays = self.slots(dialogue.unlabelled), self.slots(dialogue.arrays)
        domains = self.domains(dialogue.domains)
        return evolve(dialogue, turns=turns, domains=domains, unlabelled=unlabelled, arrays=arrays)

    def schema(self, schema: Schema) -> Schema:
        domains, functions = self.by_domain(schema.domains), self.by_domain(schema.functions)
        return Schema(self.by_slot(schema.slots), domains, functions)

    def task(self, task: Task) -> Task:
        train, dev = (map(self.dialogue, part) for part in (task.train, task.dev))
        slots, schema = self.slots(task.slots), self.schema(task.schema)
        return evolve(task, slots=slots, train=train, dev=dev, test=(), schema=schema)


@frozen
class SlotNames:
    """Both tables are empty until a slot is renamed or removed."""

    shown: Mapping[str, str | None] = field(factory=dict)
    """From the backbone's name for each slot to the users', which is None once it is removed."""
    former: Mapping[str, str | None] = field(factory=dict)
    """From each name that a slot has lost to its present one."""

    def current(self, name: str, slots: Collection[str]) -> str | None:
        return name if name in slots else self.former.get(name, name)

    def current_domains(self, domains: Sequence[str], slots: Collection[str]) -> tuple[str, ...]:
        lost = {old: new for old, new in self.former.items() if old not in slots}
        return Renaming({**lost, **{slot: slot for slot in slots}}).domains(domains)

    def for_backbone(self, scope: Scope) -> Scope:
        """Removed slots are still tracked, since some backbones read one slot beside another."""
        if not self.shown:
            return scope
        asked = {own for own, name in self.shown.items() if name in scope.slots}
        domains = domains_of(asked)
        hidden = {own for own, name in self.shown.items() if name is None}
        asked |= {own for own in hidden if scope.domains is None or domain_of(own) in domains}
        slots = tuple(own for own in self.shown if own in asked)
        slotless = [each for each in scope.domains or () if each not in domains_of(scope.slots)]
        return Scope(slots, scope.domains and (*domains, *slotless))

    def with_slots(self, slots: Iterable[str]) -> "SlotNames":
        """Return the names with an unused one for each new slot, in its backbone's domain."""
        shown = dict(self.shown)
        for slot in slots:
            if slot not in shown.values():
                domain = _backbone_domain(domain_of(slot), shown)
                shown[_unused(domain + slot.removeprefix(domain_of(slot)), shown)] = slot
        return evolve(self, shown=shown)


def _backbone_domain(domain: str, shown: Mapping[str, str | None]) -> str:
    in_use = {domain_of(own): domain_of(name) for own, name in shown.items() if name}
    if not domain or in_use.get(domain) == domain:
        return domain
    renamed = (own for own, name in in_use.items() if own and name == domain)
    return next(renamed, None) or _unused(domain, in_use)


def _unused(name: str, taken: Collection[str]) -> str:
    candidates = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(each for each in candidates if each not in taken)

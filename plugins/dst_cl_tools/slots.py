"""Renaming and removing the slots of a saved model. Nothing is trained."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from attrs import evolve

from dst_cl import (
    FunctionSchema,
    InputError,
    Registry,
    Schema,
    Tracker,
    domain_of,
    name_key,
    reading,
    unknown,
)
from dst_cl.data import PathLike, Renaming, SlotNames, text
from dst_cl.model import check_free, rename


def rename_slots(
    model: PathLike, names: Mapping[str, str], *, out: PathLike, registry: Registry | None = None
) -> None:
    """Write a new model at `out`, in which each slot of `names` has its new name."""
    with reading("A new name", "a slot's"):
        new_names = {old: text(new, "it").strip() for old, new in names.items()}
    for old, new in new_names.items():
        if not new or new.startswith("-") or new.endswith("-"):
            raise InputError(f"'{new}' cannot be the name of '{old}'. Give it as domain-slot.")
    _rewrite(model, new_names, out, registry)


def remove_slots(
    model: PathLike, slots: str | Sequence[str], *, out: PathLike, registry: Registry | None = None
) -> None:
    """Write a new model at `out` that lacks `slots`. Its weights keep what they learned."""
    _rewrite(model, dict.fromkeys([slots] if isinstance(slots, str) else slots), out, registry)


def _rewrite(
    model: PathLike, changes: Mapping[str, str | None], out: PathLike, registry: Registry | None
) -> None:
    source, folder = Path(model).expanduser(), Path(out).expanduser()
    if folder.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{folder} lies in the model, which never changes. Choose another --out.")
    check_free(folder)
    tracker = Tracker.load(source, device="cpu", registry=registry)
    _check(changes, tracker.slots)

    names = {slot: changes.get(slot, slot) for slot in tracker.slots}
    shown = tracker.names.shown or {slot: slot for slot in tracker.slots}
    former = {**tracker.names.former, **{slot: slot for slot in changes}}
    tracker.names = SlotNames(
        shown={own: name and names[name] for own, name in shown.items()},
        former={old: name and names[name] for old, name in former.items()},
    )
    had_slots = {task.name for task in tracker.tasks if task.slots}
    before = tracker.schema
    rename(tracker, Renaming(names))
    tracker.schema = _redefined(before, tracker.schema, names)
    # A task that has lost all its slots has nothing to replay or to check.
    live = {task.name for task in tracker.tasks if task.slots or task.name not in had_slots}
    tracker.memory, tracker.checks = (
        {task: dialogues for task, dialogues in held.items() if task in live}
        for held in (tracker.memory, tracker.checks)
    )
    tracker.save(folder)


def _redefined(old: Schema, new: Schema, names: Mapping[str, str | None]) -> Schema:
    """Return `new` with calls that take the new names of their functions and arguments."""
    slots, functions = dict(new.slots), dict(new.functions)
    old_keys, new_keys = (_keys(filter(None, each)) for each in (names, names.values()))
    for before, after in names.items():
        if after in slots and slots[after].path and _key(after) != _key(before):
            slots[after] = evolve(slots[after], path=tuple(_key(after).split(".")))
    sources = Renaming(names).by_domain({domain: domain for domain in old.functions})
    for domain, source in sources.items():
        name = functions[domain].name if domain == source else domain
        # The definition knows only its own arguments, so once they differ the slots must say all.
        is_whole = old_keys[source] == new_keys[domain]
        functions[domain] = FunctionSchema(name, functions[domain].parameters if is_whole else {})
    return Schema(slots, new.domains, functions)


def _key(slot: str) -> str:
    return slot.split("-", 1)[-1]


def _keys(slots: Iterable[str]) -> defaultdict[str, set[str]]:
    """Return the slots' names without their domain, by domain."""
    keys = defaultdict(set)
    for slot in slots:
        keys[domain_of(slot)].add(_key(slot))
    return keys


def _check(changes: Mapping[str, str | None], slots: Sequence[str]) -> None:
    for stranger in sorted({*changes} - {*slots}):
        raise unknown("slot", stranger, slots)
    # `learn` takes names that differ only in case and separators for one slot.
    taken = {name_key(slot): slot for slot in slots if slot not in changes}
    for old, new in changes.items():
        if new is not None:
            if name_key(new) in taken:
                raise InputError(f"'{old}' cannot become '{new}': '{taken[name_key(new)]}' exists.")
            taken[name_key(new)] = new
    if not taken:
        raise InputError("That would leave the model no slot.")

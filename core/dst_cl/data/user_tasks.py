"""Fitting a task of users' dialogues to the tasks that a tracker has learned before."""

import logging
from collections import Counter
from collections.abc import Sequence

from attrs import evolve

from dst_cl.data.dialogues import ByTask, Dialogue, domain_of, domains_of
from dst_cl.data.streams import LearnedTask, Task, slots_of

logger = logging.getLogger(__name__)

_MOST_CORRECTIONS = 20


def name_key(name: str) -> str:
    """Return a key that is equal for names that differ only in case and separators."""
    return "".join(name.lower().replace("_", " ").replace("-", " ").split())


def are_corrections(dialogues: Sequence[Dialogue], known: Sequence[str]) -> bool:
    """Return whether these are a few dialogues of known slots, with none marked as dev."""
    if not 0 < len(dialogues) <= _MOST_CORRECTIONS or any(d.split == "dev" for d in dialogues):
        return False
    return all({*each.slots} <= {*known} for each in with_known_slot_names(dialogues, known))


def prepare_task(task: Task, earlier: Sequence[Task | LearnedTask]) -> Task:
    """The task as it is learned after `earlier`. One with complete labels is left as it is.

    Its slots take their known spellings, and it gains the known slots of its domains. Those that
    it never fills are marked unlabelled, since it must not teach that they stay empty. Corrections
    do teach that, since an invented value may be just what they correct.
    """
    if not task.partial_labels:
        return task
    known = slots_of(earlier)
    spelled = {name_key(slot): slot for slot in known if slot not in task.schema.slots}
    described = {spelled.get(name_key(slot), slot): s for slot, s in task.schema.slots.items()}
    dialogues = with_known_slot_names([*task.train, *task.dev], known)
    train, dev = dialogues[: len(task.train)], dialogues[len(task.train) :]
    own = {*described, *(slot for dialogue in train for slot in dialogue.slots)}
    domains = {*evolve(task, slots=tuple(own), train=train).functions}
    related = {s for old in earlier for s in old.slots if (domain_of(s) or old.name) in domains}
    unlabelled = sorted((own | related) - {slot for each in dialogues for slot in each.slots})
    # The first dialogues of a domain that was known by its schema alone correct nothing.
    taught = slots_of(each for each in earlier if each.has_values)
    if are_corrections(dialogues, taught):
        unlabelled = [slot for slot in unlabelled if slot not in taught]
    if unlabelled and task.has_values:
        logger.warning(
            "'%s' never fills %s, which it therefore does not teach.",
            task.name,
            ", ".join(unlabelled),
        )
    slots = tuple(sorted(own | related))

    def marked(dialogue: Dialogue) -> Dialogue:
        """An example request with no arguments says nothing of its function's slots."""
        silent = () if dialogue.labels_states else dialogue.functions
        return _with_unlabelled(
            dialogue, [*unlabelled, *(s for s in slots if (domain_of(s) or task.name) in silent)]
        )

    return evolve(
        task,
        slots=slots,
        schema=evolve(task.schema, slots=described),
        train=map(marked, train),
        dev=map(marked, dev),
        test=with_known_slot_names(task.test, [*known, *sorted(own)]),
    )


def with_known_slot_names(
    dialogues: Sequence[Dialogue], known: Sequence[str], bare: Sequence[str] = ()
) -> list[Dialogue]:
    """Rename each slot that differs from a known one only in case and separators.

    One of `bare` may also lack its domain, if no other has the same name.
    """
    used = {slot for dialogue in dialogues for slot in dialogue.slots}
    short = {slot: name_key(slot.partition("-")[2]) for slot in bare}
    uses = Counter(short.values())
    absent = {key: slot for slot, key in short.items() if uses[key] == 1 and slot not in used}
    absent |= {name_key(slot): slot for slot in known if slot not in used}
    names = {
        slot: absent.pop(name_key(slot))
        for slot in sorted(used - {*known})
        if name_key(slot) in absent
    }
    if not names:
        return [*dialogues]
    spelled = {name_key(domain): domain for domain in domains_of(names.values())}

    def renamed(dialogue: Dialogue) -> Dialogue:
        turns = [
            evolve(
                turn,
                state={names.get(slot, slot): held for slot, held in turn.state.items()},
                labelled=turn.labelled
                and tuple(spelled.get(name_key(d), d) for d in turn.labelled),
                function=turn.function and spelled.get(name_key(turn.function), turn.function),
                finished=tuple(spelled.get(name_key(d), d) for d in turn.finished),
            )
            for turn in dialogue.turns
        ]
        unfilled = {*dialogue.domains} - {*domains_of(dialogue.slots)}
        filled = domains_of(names.get(slot, slot) for slot in dialogue.slots)
        arrays = tuple(names.get(slot, slot) for slot in dialogue.arrays)
        domains = tuple(sorted({*filled, *unfilled}))
        return evolve(dialogue, turns=turns, domains=domains, arrays=arrays)

    return [*map(renamed, dialogues)]


def mark_unlabelled(stored: ByTask, added: Sequence[str], task: str) -> ByTask:
    """Return `stored` with the slots that `task` adds marked as unlabelled in their domains."""

    def concerns(slot: str, dialogue: Dialogue) -> bool:
        return domain_of(slot) in dialogue.domains if domain_of(slot) else dialogue.task == task

    return {
        name: tuple(_with_unlabelled(d, [s for s in added if concerns(s, d)]) for d in held)
        for name, held in stored.items()
    }


def _with_unlabelled(dialogue: Dialogue, slots: Sequence[str]) -> Dialogue:
    return evolve(dialogue, unlabelled=tuple(dict.fromkeys((*dialogue.unlabelled, *slots))))

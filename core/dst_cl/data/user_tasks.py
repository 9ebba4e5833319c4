"""Users' dialogues as a task for a tracker that may know some of it already."""

import logging
from collections.abc import Sequence

from attrs import evolve

from dst_cl_tools.data.audit import partial_states
from dst_cl.data.dialogues import Dialogue, domain_of, domains_of, text_digest
from dst_cl.data.streams import Task
from dst_cl.errors import InputError, unknown
from dst_cl.hooks.sources import Source
from dst_cl.training.memory import Memory
from dst_cl.model.tracker import Tracker, trained_digests

logger = logging.getLogger(__name__)

_DEV_SHARE = 0.15
_MOST_SET_ASIDE = 100
FEWEST_CHECKS = 5
"""With fewer dialogues, even a loss on every one of them could be chance."""


def read_tasks(source: Source, name: str | None) -> dict[str, list[Dialogue]]:
    """`name` names the source's only task, or picks one of several. Test dialogues are dropped."""
    tasks = source.tasks()
    if name is not None and len(tasks) == 1:
        tasks = dict.fromkeys([name], *tasks.values())
    elif name is not None:
        if name not in tasks:
            raise unknown("task", name, tasks)
        tasks = {name: tasks[name]}
    usable = {
        task: kept
        for task, dialogues in tasks.items()
        if (kept := [each for each in dialogues if each.split != "test"])
    }
    for task, dialogues in (usable or tasks).items():
        if not any(each.slots for each in dialogues if each.split in ("", "train")):
            raise InputError(
                f"{source.path}: '{task}' has no training dialogue with a filled slot."
            )
        for finding in partial_states(dialogues):
            logger.warning("%s", finding.message)
    return usable


def _key(name: str) -> str:
    return "".join(name.lower().replace("_", " ").replace("-", " ").split())


def with_known_slot_names(dialogues: Sequence[Dialogue], known: Sequence[str]) -> list[Dialogue]:
    """A slot that differs from a known one only in case and separators is that slot."""
    used = {slot for dialogue in dialogues for slot in dialogue.slots}
    absent = {_key(slot): slot for slot in known if slot not in used}
    names = {
        slot: absent.pop(_key(slot)) for slot in sorted(used - {*known}) if _key(slot) in absent
    }

    def renamed(dialogue: Dialogue) -> Dialogue:
        turns = [
            evolve(turn, state={names.get(slot, slot): held for slot, held in turn.state.items()})
            for turn in dialogue.turns
        ]
        domains = domains_of(names.get(slot, slot) for slot in dialogue.slots)
        return evolve(dialogue, turns=turns, domains=domains)

    return [*map(renamed, dialogues)]


def lesson_for(tracker: Tracker, name: str, dialogues: Sequence[Dialogue]) -> Task:
    name = next((old.name for old in tracker.tasks if _key(old.name) == _key(name)), name)
    dialogues = [evolve(each, task=name) for each in dialogues]
    train, dev = _divided(tracker, with_known_slot_names(dialogues, tracker.slots))
    slots = sorted({slot for dialogue in train for slot in dialogue.slots})
    if not slots:
        raise InputError(f"Every dialogue of '{name}' with a value is in the model's check sets.")
    domains = {domain_of(slot) or name for slot in slots}
    kin = {s for old in tracker.tasks for s in old.slots if (domain_of(s) or old.name) in domains}
    # A file that never fills a slot says nothing of it, and must not teach that it stays empty.
    unlabelled = sorted(kin - {slot for each in (*train, *dev) for slot in each.slots})
    if unlabelled:
        logger.warning(
            "'%s' never fills %s, so they are not retrained.", name, ", ".join(unlabelled)
        )
    train, dev = ([_without(each, unlabelled) for each in part] for part in (train, dev))
    return Task(name, tuple(sorted({*slots, *kin})), train, dev)


def _divided(
    tracker: Tracker, dialogues: Sequence[Dialogue]
) -> tuple[list[Dialogue], list[Dialogue]]:
    """By their words, so that neither ids, the seed nor the order of lines moves a dialogue."""
    aside = {text_digest(each) for held in tracker.checks.values() for each in held}
    if not any(dialogue.split == "dev" for dialogue in dialogues):
        spare = sorted({*map(text_digest, dialogues)} - aside - trained_digests(tracker))
        count = max(round(_DEV_SHARE * len(spare)), min(FEWEST_CHECKS, len(spare) // 4))
        chosen = {*spare[: min(count, _MOST_SET_ASIDE)]}
        # A slot that only they fill would never be learned.
        untaught = aside | chosen
        rest = [each for each in dialogues if text_digest(each) not in untaught]
        taught = {slot for each in rest for slot in each.slots}
        aside |= chosen - {text_digest(each) for each in dialogues if {*each.slots} - taught}
    parts: dict[str, list[Dialogue]] = {"train": [], "dev": []}
    for dialogue in dialogues:
        split = "dev" if text_digest(dialogue) in aside else dialogue.split or "train"
        parts[split].append(evolve(dialogue, split=split))
    return parts["train"], parts["dev"]


def make_room(tracker: Tracker, lesson: Task) -> None:
    """Bring the stored dialogues up to date with what a lesson adds to their domains."""
    repeated = {*map(text_digest, lesson.train)}
    memory = {
        task: tuple(d for d in held if task != lesson.name or text_digest(d) not in repeated)
        for task, held in tracker.memory.items()
    }
    added = sorted({*lesson.slots} - {*tracker.slots})
    tracker.memory = before_slots(memory, added, lesson.name)
    tracker.checks = before_slots(tracker.checks, added, lesson.name)


def before_slots(stored: Memory, added: Sequence[str], lesson: str) -> Memory:
    """Dialogues from before a slot joined their domain do not say that it is empty."""

    def concerns(slot: str, dialogue: Dialogue) -> bool:
        return domain_of(slot) in dialogue.domains if domain_of(slot) else dialogue.task == lesson

    return {
        task: tuple(_without(d, [slot for slot in added if concerns(slot, d)]) for d in held)
        for task, held in stored.items()
    }


def _without(dialogue: Dialogue, slots: Sequence[str]) -> Dialogue:
    return evolve(dialogue, unlabelled=tuple(dict.fromkeys((*dialogue.unlabelled, *slots))))

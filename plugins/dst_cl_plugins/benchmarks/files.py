"""A stream made of the user's own dialogues."""

import hashlib
import logging
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from attrs import evolve, frozen

from dst_cl import Benchmark, Dialogue, Source, Stream, Task, split_tasks
from dst_cl.data import SPLITS

logger = logging.getLogger(__name__)

_SHARES = {"test": 0.2, "dev": 0.1}


class Files(Benchmark):
    """The dialogues of --data, in any known format. Tasks come in order of first appearance."""

    name = "files"
    public = False
    traits = ("small",)
    former_defaults: ClassVar[Mapping[str, Any]] = {"split_by": "id"}

    @frozen
    class Options:
        split_by: Literal["words", "id"] = "words"
        """`id` is for format 1's runs, which could train on a dialogue and test on its copy."""

    def load(self, source: Source) -> Stream:
        if self.options.split_by == "id":  # Such a run also reads its files as it did.
            former = (type(each)(**each.former_defaults) for each in source.formats)
            source = evolve(source, formats=tuple(former))
        # Every split, or tuning would take a missing test set for one to set aside.
        tasks = evolve(source, splits=SPLITS).tasks()
        if self.options.split_by == "id":
            return Stream(tuple(_split_by_id(*each) for each in tasks.items()))
        return Stream(tuple(_testable(task, tasks[task.name]) for task in split_tasks(tasks)))


def _testable(task: Task, dialogues: list[Dialogue]) -> Task:
    """A task whose dialogues all repeat each other can be tested only on a repeat."""
    if task.test or len(task.train) < 2:
        return task
    logger.warning(
        "'%s' has no dialogue to spare whose words are not also trained on, so it is tested on "
        "repeats. Its score says nothing of unseen dialogues.",
        task.name,
    )
    return evolve(_split_by_id(task.name, dialogues), partial_labels=True)


def _split_by_id(name: str, dialogues: list[Dialogue]) -> Task:
    splits: dict[str, list[Dialogue]] = {"train": [], "dev": [], "test": []}
    for dialogue in dialogues:
        splits[dialogue.split or "train"].append(dialogue)
    # By a hash of the id, so that neither the seed nor the order of lines moves a dialogue.
    spare = sorted(splits["train"], key=lambda each: hashlib.sha256(each.id.encode()).digest())
    for split, share in _SHARES.items():
        if not splits[split] and len(spare) > 1:
            count = max(1, round(share * len(splits["train"])))
            splits[split], spare = spare[:count], spare[count:]
            logger.warning("'%s' marks no %s dialogues, so %d are set aside.", name, split, count)
    kept = {dialogue.id for dialogue in spare}
    train = [dialogue for dialogue in splits["train"] if dialogue.id in kept]
    slots = tuple(sorted({slot for dialogue in train for slot in dialogue.slots}))
    return Task(name, slots, train, splits["dev"], splits["test"])

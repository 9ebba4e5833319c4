"""The one splitter of users' dialogues into train, dev and test, for `files` and for `learn`.

It goes by a digest of each dialogue's words. Repeated dialogues therefore stay on one side, and
neither ids, the seed nor the order of lines moves a dialogue.
"""

import logging
from collections.abc import Collection, Mapping, Sequence

from attrs import evolve

from dst_cl.data.dialogues import SPLITS, Dialogue, text_digest
from dst_cl.data.streams import Task

logger = logging.getLogger("dst_cl.splits")

_TEST_SHARE = 0.2
_DEV_SHARE = 0.15
_MOST_DEV = 100
_FEWEST_TO_SPLIT = 20
"""Of fewer dialogues, training needs every one, and a dev set would be too small to trust."""
_FEWEST_DEV = 5
"""With fewer dialogues, even a loss on every one of them could be chance."""


def split_tasks(
    groups: Mapping[str, Sequence[Dialogue]],
    *,
    test: bool = True,
    trained: Collection[str] = (),
    reserved: Collection[str] = (),
) -> tuple[Task, ...]:
    """Make a task of each named group of dialogues. Splits that the data marks are kept.

    A task that marks no dev dialogues gets some of its training ones, and so does one that marks
    no test dialogues, if `test` is set. `trained` holds the digests of dialogues that a model has
    learned, which are never set aside, and `reserved` those that it must never learn.
    """
    trained, reserved, tasks = {*trained}, {*reserved}, []
    set_aside: set[str] = set()
    for name, dialogues in groups.items():
        if test and not any(each.split == "test" for each in dialogues):
            dialogues = _with_test(name, dialogues, trained | reserved, set_aside)
        rest = [each for each in dialogues if each.split != "test"]
        has_dev = any(each.split == "dev" for each in rest)
        dev = reserved if has_dev else reserved | _dev_digests(rest, trained, reserved)
        parts: dict[str, list[Dialogue]] = {split: [] for split in SPLITS}
        for each in dialogues:
            moved = each.split != "test" and text_digest(each) in dev
            split = "dev" if moved else each.split or "train"
            parts[split].append(evolve(each, task=name, split=split))
        trained |= {*map(text_digest, parts["train"])}
        reserved |= {*map(text_digest, parts["dev"])} - trained
        set_aside |= {*map(text_digest, parts["test"])} - trained
        slots = tuple(sorted({slot for each in parts["train"] for slot in each.slots}))
        tasks.append(Task(name, slots, *parts.values(), partial_labels=True))
    return tuple(tasks)


def _with_test(
    name: str, dialogues: Sequence[Dialogue], used: set[str], earlier_test: set[str]
) -> list[Dialogue]:
    """Mark a share of the training dialogues as test, and any that an earlier task tests on."""
    train = [each for each in dialogues if each.split != "dev"]
    digests = {*map(text_digest, train)}
    count = min(max(1, round(_TEST_SHARE * len(digests))), len(digests) - 1)
    chosen = {
        *sorted(digests - used - {text_digest(d) for d in dialogues if d.split == "dev"})[:count]
    }
    if digests - chosen - earlier_test:
        chosen |= earlier_test
    test = {each.id for each in train if text_digest(each) in chosen}
    if test:
        logger.warning("'%s' marks no test dialogues, so %d are set aside.", name, len(test))
    return [evolve(each, split="test") if each.id in test else each for each in dialogues]


def _dev_digests(dialogues: Sequence[Dialogue], trained: set[str], reserved: set[str]) -> set[str]:
    # A function has only a few example requests, and JGA says nothing of them.
    scorable = (each for each in dialogues if each.slots or not each.labels_functions)
    spare = sorted({*map(text_digest, scorable)} - reserved - trained)
    if len(spare) < _FEWEST_TO_SPLIT:
        return set()
    count = max(round(_DEV_SHARE * len(spare)), _FEWEST_DEV)
    chosen = {*spare[: min(count, _MOST_DEV)]}
    # A slot or a function that only the chosen dialogues have would never be learned.
    withheld = reserved | chosen
    names = [(text_digest(each), {*each.slots, *each.functions}) for each in dialogues]
    learned = {name for digest, own in names if digest not in withheld for name in own}
    return chosen - {digest for digest, own in names if own - learned}

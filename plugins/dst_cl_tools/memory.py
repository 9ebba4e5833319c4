"""Seeing and erasing the dialogues that a saved model holds. Neither loads its weights."""

import os
from collections.abc import Sequence
from typing import Literal

from attrs import frozen
from filelock import FileLock

from dst_cl import Dialogue, InputError
from dst_cl.data import ByTask
from dst_cl.model import read_manifest, read_stored, write_stored


@frozen
class StoredDialogue:
    use: Literal["memory", "check"]
    dialogue: Dialogue


def list_memory(model: str | os.PathLike[str]) -> list[StoredDialogue]:
    """Return every dialogue in a model: its memory, and then its check sets."""
    folder, _ = read_manifest(model)
    return _listed(*read_stored(folder))


def remove_from_memory(
    model: str | os.PathLike[str], ids: str | Sequence[str], *, task: str | None = None
) -> list[StoredDialogue]:
    """Erase dialogues in place, from one task or from all, and return them.

    If any id is not there, nothing is erased. The weights keep what they learned.
    """
    folder, _ = read_manifest(model)
    wanted = {ids} if isinstance(ids, str) else {*ids}

    def goes(dialogue: Dialogue) -> bool:
        return dialogue.id in wanted and task in (None, dialogue.task)

    with FileLock(folder / ".lock"):  # A concurrent removal must not restore these.
        stored = read_stored(folder)
        erased = [each for each in _listed(*stored) if goes(each.dialogue)]
        if missing := sorted(wanted - {each.dialogue.id for each in erased}):
            where = "" if task is None else f" in the task '{task}'"
            raise InputError(
                f"{folder} holds no dialogue '{missing[0]}'{where}. Nothing was erased."
            )
        memory, checks = (
            {name: tuple(each for each in held if not goes(each)) for name, held in part.items()}
            for part in stored
        )
        write_stored(folder, memory, checks)
    return erased


def _listed(memory: ByTask, checks: ByTask) -> list[StoredDialogue]:
    return [
        *(StoredDialogue("memory", each) for held in memory.values() for each in held),
        *(StoredDialogue("check", each) for held in checks.values() for each in held),
    ]

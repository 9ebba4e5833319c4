"""The dialogues that a model holds. They share one file, so that erasing is one atomic write."""

from pathlib import Path

from dst_cl.data.dialogues import ByTask
from dst_cl.data.documents import check_seal, sealed
from dst_cl.data.files import read_json, reading
from dst_cl.data.records import from_record, to_record
from dst_cl.model.storage.atomic import write_json
from dst_cl.model.storage.manifest import read_manifest

STORED = "dialogues.json"


def write_stored(folder: Path, memory: ByTask, checks: ByTask) -> None:
    """Replace a model's memory and check sets, in one atomic write."""
    document = {
        use: {task: [*map(to_record, dialogues)] for task, dialogues in held.items()}
        for use, held in (("memory", memory), ("checks", checks))
    }
    write_json(folder / STORED, sealed(document))


def read_stored(folder: Path) -> tuple[ByTask, ByTask]:
    """Return a model's memory and check sets. Its manifest says which format they must have."""
    document = read_json(folder / STORED)
    check_seal(document, folder / STORED, read_manifest(folder)[1]["format"])
    with reading(folder / STORED, "a model's dialogues"):
        memory, checks = (
            {task: tuple(map(from_record, records)) for task, records in document[use].items()}
            for use in ("memory", "checks")
        )
    return memory, checks

"""What a run's folder holds besides its results: its dialogues' scores, and its model's size."""

import json
from collections.abc import Mapping
from math import prod
from pathlib import Path

from attrs import Factory, frozen
from safetensors import SafetensorError, safe_open

from dst_cl import InputError, Results
from dst_cl.data import to_record
from dst_cl.model import STORED, read_stored
from dst_cl.workflows import RunFolder
from dst_cl_tools.inspecting.analysis import Analysis, Tallies


@frozen(kw_only=True)
class Records:
    """Each is missing if the run is older than it, or if the file that holds it was deleted."""

    dialogues: Mapping[str, Tallies] = Factory(dict)
    parameters: int | None = None
    stored_bytes: int | None = None
    model_bytes: int | None = None


def records_of(run: Results) -> Records:
    folder = RunFolder(run.folder)
    analysis = Analysis.load(folder.analysis) if folder.analysis.exists() else Analysis()
    model, own = folder.model, analysis.parameters
    # Of independent tasks, only the last one's tracker is kept.
    if run.independent or not (model / STORED).exists():
        return Records(dialogues=analysis.dialogues)
    try:
        return Records(
            dialogues=analysis.dialogues,
            parameters=None if own is None else own + _frozen_weights(model),
            stored_bytes=_memory_bytes(model) + _state_bytes(model / "regularizers.safetensors"),
            model_bytes=sum(each.stat().st_size for each in model.rglob("*") if each.is_file()),
        )
    except FileNotFoundError:
        return Records(dialogues=analysis.dialogues)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{model}: cannot be read: {error}.") from error


def _frozen_weights(model: Path) -> int:
    """Return how many weights a backbone saved itself, such as those of a frozen encoder."""
    count = 0
    for path in (model / "backbone").rglob("*.safetensors"):
        with safe_open(path, "np") as file:
            count += sum(prod(file.get_slice(name).get_shape()) for name in file.offset_keys())
    return count


def _memory_bytes(model: Path) -> int:
    memory, _ = read_stored(model)
    records = (to_record(dialogue) for held in memory.values() for dialogue in held)
    lines = (json.dumps(each, ensure_ascii=False, separators=(",", ":")) for each in records)
    return sum(len(line.encode()) for line in lines)


def _state_bytes(path: Path) -> int:
    """The file has a header even if no component keeps a state."""
    with safe_open(path, "np") as file:
        states = json.loads(file.metadata()["tree"])
    return path.stat().st_size if any(states.values()) else 0

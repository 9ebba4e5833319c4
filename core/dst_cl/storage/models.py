"""The folder of a saved model. docs/files.md describes it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from attrs import asdict, frozen

from dst_cl._version import __version__
from dst_cl.data.dialogues import Dialogue
from dst_cl.data.files import read_json, read_records, reading
from dst_cl.data.records import from_record, to_record
from dst_cl.data.streams import Protocol
from dst_cl.errors import InputError
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.component import fill_options
from dst_cl.registry import Registry
from dst_cl.storage.atomic import staged, write_json, write_json_lines
from dst_cl.storage.trees import load_tree, load_weights, save_tree, save_weights

MODEL_FORMAT = 1
_MANIFEST = "model.json"


@frozen
class Architecture:
    """Names and options from which a backbone can be built again."""

    backbone: dict[str, Any]
    wrapped_by: dict[str, Any] | None = None
    """The method that wraps it, if one does."""

    def build(self, registry: Registry) -> Backbone:
        def built(kind: str, description: dict[str, Any]) -> Any:
            options = {key: value for key, value in description.items() if key != "name"}
            return registry.get(kind, description["name"])(**options)

        backbone: Backbone = built("backbone", self.backbone)
        if self.wrapped_by is not None:
            backbone = built("method", self.wrapped_by).wrap(backbone)
        return backbone


@frozen
class LearnedTask:
    name: str
    slots: tuple[str, ...]
    fingerprint: str
    """A SHA-256 of the training dialogues."""


@frozen
class SavedModel:
    backbone: Backbone
    architecture: Architecture
    protocol: Protocol
    tasks: tuple[LearnedTask, ...]
    memory: Mapping[str, tuple[Dialogue, ...]]
    memory_choice: dict[str, Any]
    regularizer_states: dict[str, dict[str, Any]]


def write_model(folder: Path, model: SavedModel) -> None:
    if folder.exists():
        raise InputError(f"{folder} exists, and a model is never written over anything.")
    manifest = {
        "format": MODEL_FORMAT,
        "written_by": __version__,
        **asdict(model.architecture),
        "protocol": asdict(model.protocol),
        "tasks": [asdict(task) for task in model.tasks],
        "memory_choice": model.memory_choice,
        "memory": {task: len(dialogues) for task, dialogues in model.memory.items()},
    }
    with staged(folder) as draft:
        (draft / "backbone").mkdir(parents=True)
        model.backbone.save(draft / "backbone")
        save_weights(draft / "weights.safetensors", model.backbone.state_dict())
        save_tree(draft / "regularizers.safetensors", model.regularizer_states)
        stored = (dialogue for dialogues in model.memory.values() for dialogue in dialogues)
        write_json_lines(draft / "memory.jsonl", map(to_record, stored))
        write_json(draft / _MANIFEST, manifest)


def check_format(document: Any, newest: int, path: Path) -> None:
    with reading(path, "a file of dst-cl"):
        if document["format"] > newest:
            raise InputError(
                f"{path} has format {document['format']}, and this release reads up to {newest}. "
                "Upgrade dst-cl."
            )


def _read_manifest(folder: Path) -> tuple[Path, Any]:
    """The model's own folder, and its manifest. `folder` may also be a finished run's."""
    for candidate in (folder, folder / "model"):
        if (candidate / _MANIFEST).is_file():
            manifest = read_json(candidate / _MANIFEST)
            check_format(manifest, MODEL_FORMAT, candidate / _MANIFEST)
            return candidate, manifest
    raise InputError(f"{folder}: not a saved model, since it holds no {_MANIFEST}.")


def read_architecture(folder: Path) -> Architecture:
    folder, manifest = _read_manifest(folder)
    with reading(folder, "a whole model"):
        return Architecture(dict(manifest["backbone"]), manifest["wrapped_by"])


def read_model(
    folder: Path, registry: Registry, device: torch.device, architecture: Architecture | None = None
) -> SavedModel:
    """`architecture` may differ from the saved one in the backbone's adjustable options."""
    folder, manifest = _read_manifest(folder)
    architecture = architecture or read_architecture(folder)
    with reading(folder, "a whole model"):
        backbone = architecture.build(registry)
        backbone.load(folder / "backbone")
        try:
            backbone.load_state_dict(load_weights(folder / "weights.safetensors"))
        except RuntimeError as error:
            raise InputError(f"{folder}: the weights do not fit the model. {error}") from error
        stored = [from_record(record) for _, record in read_records(folder / "memory.jsonl")]
        memory = {
            task: tuple(dialogue for dialogue in stored if dialogue.task == task)
            for task in manifest["memory"]
        }
        if {task: len(dialogues) for task, dialogues in memory.items()} != manifest["memory"]:
            raise ValueError(f"memory.jsonl does not hold what {_MANIFEST} lists")
        return SavedModel(
            backbone.to(device).eval(),
            architecture,
            fill_options(Protocol, manifest["protocol"], "protocol"),
            tuple(
                LearnedTask(task["name"], tuple(task["slots"]), task["fingerprint"])
                for task in manifest["tasks"]
            ),
            memory,
            manifest["memory_choice"],
            load_tree(folder / "regularizers.safetensors", device),
        )

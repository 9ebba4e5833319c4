"""The folder of a saved model. docs/files.md describes it."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from attrs import asdict, field, frozen

from dst_cl._version import __version__
from dst_cl.data.files import read_json, reading
from dst_cl.data.streams import Protocol
from dst_cl.errors import InputError
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.component import fill_options
from dst_cl.registry import Registry
from dst_cl.model.storage.atomic import staged, write_json
from dst_cl.model.storage.dialogues import ByTask, read_stored, write_stored
from dst_cl.model.storage.tensors import load_tree, load_weights, save_tree, save_weights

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
    """One lesson. A task that got more data later has several."""

    name: str
    slots: tuple[str, ...]
    fingerprint: str
    """A SHA-256 of the training dialogues."""
    digests: tuple[str, ...] = field(repr=False)
    """Of each one's words, so that none is later taken for unseen."""


@frozen
class SavedModel:
    backbone: Backbone
    architecture: Architecture
    protocol: Protocol
    tasks: tuple[LearnedTask, ...]
    memory: ByTask
    checks: ByTask
    memory_choice: dict[str, Any]
    habits: dict[str, Any]
    regularizer_states: dict[str, dict[str, Any]]


def check_free(folder: Path) -> None:
    """Refuse a place that is taken, or where nothing can be written."""
    with reading(folder, "a folder to write to"):
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} exists, and a model is never written over anything.")
        above = next(each for each in folder.resolve().parents if each.exists())
        try:
            TemporaryDirectory(dir=above).cleanup()
        except OSError as error:
            raise InputError(f"Cannot write {folder}: {error.strerror}.") from error


def write_model(folder: Path, model: SavedModel) -> None:
    check_free(folder)
    manifest = {
        "format": MODEL_FORMAT,
        "written_by": __version__,
        **asdict(model.architecture),
        "protocol": asdict(model.protocol),
        "tasks": [asdict(task) for task in model.tasks],
        "memory_choice": model.memory_choice,
        "habits": model.habits,
    }
    with staged(folder.resolve()) as draft:
        (draft / "backbone").mkdir(parents=True)
        model.backbone.save(draft / "backbone")
        save_weights(draft / "weights.safetensors", model.backbone.state_dict())
        save_tree(draft / "regularizers.safetensors", model.regularizer_states)
        files = sorted(filter(Path.is_file, draft.rglob("*")))
        checksums = {file.relative_to(draft).as_posix(): _checksum(file) for file in files}
        write_stored(draft, model.memory, model.checks)
        write_json(draft / _MANIFEST, {**manifest, "checksums": checksums})


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_format(document: Any, newest: int, path: Path) -> None:
    with reading(path, "a file of dst-cl"):
        if document["format"] > newest:
            raise InputError(
                f"{path} has format {document['format']}, and this release reads up to {newest}. "
                "Upgrade dst-cl."
            )


def read_manifest(folder: Path) -> tuple[Path, Any]:
    """The model's own folder, and its manifest. `folder` may also be a finished run's."""
    for candidate in (folder, folder / "model"):
        if (candidate / _MANIFEST).is_file():
            manifest = read_json(candidate / _MANIFEST)
            check_format(manifest, MODEL_FORMAT, candidate / _MANIFEST)
            return candidate, manifest
    raise InputError(f"{folder}: not a saved model, since it holds no {_MANIFEST}.")


def read_architecture(folder: Path) -> Architecture:
    folder, manifest = read_manifest(folder)
    with reading(folder, "a whole model"):
        return Architecture(dict(manifest["backbone"]), manifest["wrapped_by"])


def read_fingerprint(folder: Path) -> str:
    """A SHA-256 that tells one model's weights from another's, wherever they lie."""
    folder, manifest = read_manifest(folder)
    with reading(folder, "a whole model"):
        return str(manifest["checksums"]["weights.safetensors"])


def read_training_settings(folder: Path) -> dict[str, Any]:
    folder, manifest = read_manifest(folder)
    with reading(folder, "a whole model"):
        return dict(manifest["habits"])


def read_model(
    folder: Path, registry: Registry, device: torch.device, architecture: Architecture | None = None
) -> SavedModel:
    """`architecture` may differ from the saved one in the backbone's adjustable options."""
    folder, manifest = read_manifest(folder)
    architecture = architecture or read_architecture(folder)
    with reading(folder, "a whole model"):
        for name, checksum in manifest["checksums"].items():
            if not (folder / name).is_file():
                raise InputError(f"{folder}: damaged: {name} is missing.")
            if _checksum(folder / name) != checksum:
                raise InputError(f"{folder}: damaged: {name} has changed since it was saved.")
        backbone = architecture.build(registry)
        backbone.load(folder / "backbone")
        try:
            backbone.load_state_dict(load_weights(folder / "weights.safetensors"))
        except RuntimeError as error:
            raise InputError(f"{folder}: the weights do not fit the model. {error}") from error
        tasks = tuple(
            LearnedTask(each["name"], (*each["slots"],), each["fingerprint"], (*each["digests"],))
            for each in manifest["tasks"]
        )
        return SavedModel(
            backbone.to(device).eval(),
            architecture,
            fill_options(Protocol, manifest["protocol"], "protocol"),
            tasks,
            *read_stored(folder),
            dict(manifest["memory_choice"]),
            dict(manifest["habits"]),
            load_tree(folder / "regularizers.safetensors", device),
        )

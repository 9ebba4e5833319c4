"""The folder of a saved model. docs/files.md describes it."""

import hashlib
from pathlib import Path
from typing import Any, Self

import torch
from attrs import asdict, define, field, frozen

from dst_cl._version import __version__
from dst_cl.config.upgrade import upgrade
from dst_cl.data.dialogues import ByTask
from dst_cl.data.documents import FORMAT, converter, sealed
from dst_cl.data.files import PathLike, reading
from dst_cl.data.schema import Schema
from dst_cl.data.slot_names import SlotNames
from dst_cl.data.streams import LearnedTask, Protocol, slots_of
from dst_cl.errors import InputError
from dst_cl.evaluation.calibration import Scaling
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.transform import Transform
from dst_cl.model.architecture import Architecture
from dst_cl.model.storage.atomic import check_free, staged, write_json
from dst_cl.model.storage.dialogues import read_stored, write_stored
from dst_cl.model.storage.manifest import MANIFEST, read_manifest
from dst_cl.model.storage.tensors import load_tree, load_weights, save_tree, save_weights
from dst_cl.registry import Registry


@define(eq=False, repr=False, kw_only=True)
class SavedModel:
    """All of a tracker that its folder holds."""

    backbone: Backbone
    architecture: Architecture
    protocol: Protocol
    tasks: tuple[LearnedTask, ...] = ()
    memory: ByTask = field(factory=dict)
    checks: ByTask = field(factory=dict)
    """Dialogues for the regression gate. Only those whose split is `train` were trained on."""
    memory_choice: dict[str, Any] = field(factory=dict)
    """The policy and the budget that last chose the memory."""
    training_settings: dict[str, Any] = field(factory=dict)
    """The method that it last learned with, as settings. `learn` goes on with them."""
    regularizer_states: dict[str, dict[str, Any]] = field(factory=dict)
    """The state of each regularizer, and of each distiller that keeps one."""
    schema: Schema = field(factory=Schema)
    """What its tasks have said of their slots. A later task's description wins."""
    calibration: dict[str, Scaling] = field(factory=dict)
    """For each domain that had dev dialogues, by the backbone's name for it."""
    transforms: tuple[Transform, ...] = ()
    names: SlotNames = field(factory=SlotNames)
    """Which slots were renamed or removed after the backbone learned them."""

    @property
    def slots(self) -> tuple[str, ...]:
        """The slots of all tasks so far, in order of first appearance."""
        return slots_of(self.tasks)


def write_model(folder: Path, model: SavedModel) -> None:
    check_free(folder)
    manifest = {
        "format": FORMAT,
        "written_by": __version__,
        **asdict(model.architecture),
        "protocol": asdict(model.protocol),
        "tasks": [asdict(task) for task in model.tasks],
        "memory_choice": model.memory_choice,
        "training_settings": model.training_settings,
        "schema": converter.unstructure(model.schema),
        "calibration": model.calibration,
        "names": converter.unstructure(model.names),
    }
    with staged(folder, last=MANIFEST) as draft:
        (draft / "backbone").mkdir(parents=True)
        model.backbone.save(draft / "backbone")
        save_weights(draft / "weights.safetensors", model.backbone.state_dict())
        save_tree(draft / "regularizers.safetensors", model.regularizer_states)
        files = sorted(filter(Path.is_file, draft.rglob("*")))
        checksums = {file.relative_to(draft).as_posix(): _checksum(file) for file in files}
        write_stored(draft, model.memory, model.checks)
        write_json(draft / MANIFEST, sealed({**manifest, "checksums": checksums}))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@frozen(kw_only=True)
class ModelInfo:
    """What a saved model says of itself, which is read without its weights."""

    architecture: Architecture
    protocol: Protocol
    tasks: tuple[LearnedTask, ...]
    schema: Schema
    training_settings: dict[str, Any]
    """The method that it last learned with."""
    memory_choice: dict[str, Any]
    calibration: dict[str, Scaling]
    names: SlotNames
    checksums: dict[str, str]

    @property
    def fingerprint(self) -> str:
        """A SHA-256 that tells one model's weights from another's, wherever they lie."""
        return self.checksums["weights.safetensors"]

    @classmethod
    def read(cls, folder: PathLike, registry: Registry) -> Self:
        """Read a saved model, or the model of a finished run."""
        folder, stored = read_manifest(folder)
        with reading(folder, "a whole model"):
            manifest = upgrade(stored, registry)
            return converter.structure({**manifest, "architecture": manifest}, cls)


def read_model(
    folder: Path, registry: Registry, device: torch.device, architecture: Architecture | None = None
) -> SavedModel:
    """`architecture` may differ from the saved one in the backbone's adjustable options."""
    folder, _ = read_manifest(folder)
    info = ModelInfo.read(folder, registry)
    architecture = architecture or info.architecture
    with reading(folder, "a whole model"):
        for name, checksum in info.checksums.items():
            if not (folder / name).is_file():
                raise InputError(f"{folder}: damaged: {name} is missing.")
            if _checksum(folder / name) != checksum:
                raise InputError(f"{folder}: damaged: {name} has changed since it was saved.")
        backbone = architecture.build(registry)
        backbone.load(folder / "backbone")
        transforms = architecture.build_transforms(registry)
        backbone = architecture.transformed(backbone, transforms, len(info.tasks))
        try:
            backbone.load_state_dict(load_weights(folder / "weights.safetensors"))
        except RuntimeError as error:
            raise InputError(f"{folder}: the weights do not fit the model. {error}") from error
        memory, checks = read_stored(folder)
        return SavedModel(
            backbone=backbone.to(device).eval(),
            architecture=architecture,
            protocol=info.protocol,
            tasks=info.tasks,
            memory=memory,
            checks=checks,
            memory_choice=info.memory_choice,
            training_settings=info.training_settings,
            regularizer_states=load_tree(folder / "regularizers.safetensors", device),
            schema=info.schema,
            calibration=info.calibration,
            transforms=transforms,
            names=info.names,
        )

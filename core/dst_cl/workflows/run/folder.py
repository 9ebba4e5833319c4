"""A run's folder: one writer at a time, resumable, and never overwritten."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cattrs
import tomli_w
from attrs import Factory, define, evolve
from filelock import FileLock, Timeout

from dst_cl._version import __version__
from dst_cl.config.layers import Layer, read_config, read_layer
from dst_cl.config.settings import TABLE_OPTIONS
from dst_cl.config.upgrade import upgrade, with_former_defaults
from dst_cl.data.documents import FORMAT, read_document
from dst_cl.data.files import read_json, reading
from dst_cl.errors import InputError
from dst_cl.evaluation.predictions import Prediction
from dst_cl.model.storage.atomic import remove_drafts, write_json, write_text
from dst_cl.registry import Registry
from dst_cl.workflows.run.results import Results, StepResult

# These may change on resuming. Fingerprints identify the data and the --from model instead.
MAY_CHANGE = (
    *("data", "from_model", "device", "encoding", "micro_batch_size", "teacher_cache_mb"),
    *("checkpoint_seconds", "schema", *TABLE_OPTIONS),
)


@define
class Journal:
    """What identifies an unfinished run, and the steps that it has finished."""

    config: dict[str, Any]
    fingerprint: str
    from_fingerprint: str = ""
    start: dict[str, float] = Factory(dict)
    steps: list[StepResult] = Factory(list)
    versions: dict[str, str] = Factory(lambda: {"dst-cl": __version__})
    predictions: dict[str, list[Prediction]] = Factory(dict)
    """Of independent tasks, whose trackers are not kept."""
    format: int = FORMAT
    first_format: int = FORMAT
    """The format of the release that began the run."""


class RunFolder:
    """The files of a run, finished or not."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.toml"
        self.model = path / "model"
        self.predictions = path / "predictions.jsonl"
        self.analysis = path / "analysis.json"
        self.results = path / "results.json"
        self._checkpoint = path / "checkpoint"
        self._journal = self._checkpoint / "journal.json"

    def model_after(self, steps: int) -> Path:
        return self._checkpoint / f"model-{steps}"

    def latest_model(self, journal: Journal) -> Path | None:
        """Return the model after the journal's last step, if it has one."""
        if not journal.steps:
            return None
        return self.model if self.model.exists() else self.model_after(len(journal.steps))

    def epoch_of(self, step: int) -> Path:
        return self._checkpoint / f"epoch-{step}.safetensors"

    @property
    def is_resumable(self) -> bool:
        return self._journal.exists() and not self.results.exists()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder's lock, which the system releases if the process is killed."""
        lock = FileLock(self.path / ".lock")
        with reading(self.path, "a folder to write to"):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=0)
            except Timeout as error:
                raise InputError(
                    f"Another run is using {self.path}. Choose another --out."
                ) from error
        try:
            yield
        finally:
            lock.release()

    def check_free(self, resume: bool) -> None:
        """Refuse a folder in which a run would overwrite something."""
        if self.results.exists():
            if not resume:
                raise InputError(f"{self.path} holds a finished run. Choose another --out.")
        elif self._journal.exists():
            if not resume:
                raise InputError(
                    f"{self.path} holds an unfinished run. Add --resume, or choose another --out."
                )
        else:
            written = (self.config, self.model, self.predictions, self.analysis)
            foreign = [each for each in written if each.exists()]
            if taken := [*foreign, *self._checkpoint.glob("[!.]*")]:
                raise InputError(f"A run would overwrite {taken[0]}. Choose another --out.")

    def read_config(self, registry: Registry) -> dict[str, Any]:
        """Return `config.toml`, in which a user may have changed the settings that may change."""
        with reading(self.config, "a run's settings"):
            return with_former_defaults(read_config(self.config), registry)

    def recorded_settings(self, registry: Registry) -> Layer:
        """Return the settings of the run here, if a release with other defaults began it."""
        if (found := self._record(registry)) is None:
            return {}
        stored = read_json(self.results if isinstance(found, Results) else self._journal)
        if (found.first_format, found.config) == (FORMAT, stored["config"]):
            return {}
        return {k: v for k, v in read_layer(found.config).items() if k not in MAY_CHANGE}

    def _record(self, registry: Registry) -> Results | Journal | None:
        if self.results.exists():
            return Results.load(self.path, registry)
        if self._journal.exists():
            door = partial(upgrade, registry=registry)
            return read_document(self._journal, Journal, "a checkpoint", door)
        return None

    def earlier(self, begun: Journal, registry: Registry) -> Results | Journal | None:
        """Return what an earlier attempt at this same run left. Any other run is refused."""
        if (found := self._record(registry)) is None:
            return None
        same_release = (found.versions.get("dst-cl"), found.first_format) == (__version__, FORMAT)
        before, now = read_layer(found.config), read_layer(begun.config)
        changes = [
            f"{key} was {before.get(key, 'unset')!r} and is now {now.get(key, 'unset')!r}"
            for key in {**before, **now}
            # A later release may add settings.
            if (key in before or same_release)
            and key not in MAY_CHANGE
            and before.get(key) != now.get(key)
        ]
        if changes:
            raise InputError(
                f"Cannot resume {self.path} with other settings: {'; '.join(changes[:4])}."
            )
        if found.fingerprint != begun.fingerprint:
            cause = "the data has changed since it began"
            if found.first_format < FORMAT:
                cause += (
                    ", or this release reads more from its files than the one that began it, such "
                    "as nested arguments or calls with none. The folder is unchanged. Go on with "
                    "the earlier release, or start again with another --out"
                )
            raise InputError(f"Cannot resume {self.path}: {cause}.")
        if found.from_fingerprint != begun.from_fingerprint:
            raise InputError(f"Cannot resume {self.path}: it began from another model.")
        return found

    def commit(self, journal: Journal) -> None:
        """Make `journal` the point to resume from, and delete what that does not need."""
        write_json(self._journal, cattrs.unstructure(evolve(journal, format=FORMAT)))
        write_text(self.config, tomli_w.dumps(journal.config))
        steps = len(journal.steps)
        remove_drafts(self.path)
        for entry in self._checkpoint.iterdir():
            if entry not in (self._journal, self.model_after(steps), self.epoch_of(steps)):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

    def finish(self, results: Results) -> None:
        """Keep the last model, and then write `results.json`, which marks the run finished."""
        if not self.model.exists():
            self.model_after(len(results.steps)).rename(self.model)
        write_json(self.results, results.to_dict())
        shutil.rmtree(self._checkpoint)

"""`dst_cl.run`: from a user's settings to a finished folder."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import Any, Unpack

from dst_cl.config.layers import Layer, read_layer
from dst_cl.config.plan import Plan, make_plan
from dst_cl.config.settings import TableOptions
from dst_cl.data.files import PathLike
from dst_cl.errors import InputError
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.distiller import Distiller
from dst_cl.hooks.memory import MemoryPolicy
from dst_cl.hooks.method import Method
from dst_cl.hooks.regularizer import Regularizer
from dst_cl.hooks.sources import Benchmark
from dst_cl.hooks.transform import Transform
from dst_cl.model.storage.models import ModelInfo
from dst_cl.registry import Registry
from dst_cl.training.pipeline import Pipeline
from dst_cl.workflows.arguments import refuse_empty, table_layer
from dst_cl.workflows.progress import description, progress_display, recommended_flags
from dst_cl.workflows.run.folder import MAY_CHANGE, Journal, RunFolder
from dst_cl.workflows.run.observers import Observers, chosen_observers, observed
from dst_cl.workflows.run.results import Results
from dst_cl.workflows.run.stream import check_stream, run_stream

_OWN_ARGUMENTS = (
    *("config", "settings", "table"),
    *("out", "resume", "observer", "progress", "registry"),
)
"""Every other argument of `run` is the setting of its name."""


def run(
    *,
    benchmark: str | Benchmark | None = None,
    data: PathLike | None = None,
    schema: PathLike | None = None,
    encoding: str | None = None,
    tasks: str | Sequence[str] | None = None,
    split: PathLike | None = None,
    order: int | None = None,
    from_model: PathLike | None = None,
    backbone: str | Backbone | None = None,
    encoder: PathLike | None = None,
    starter: PathLike | None = None,
    method: str | Method | None = None,
    transform: str | Sequence[str | Transform] | None = None,
    memory: str | MemoryPolicy | None = None,
    memory_size: int | None = None,
    replay: bool | None = None,
    distill: str | Sequence[str | Distiller] | None = None,
    regularizer: str | Sequence[str | Regularizer] | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    seed: int | None = None,
    device: str | None = None,
    eval_split: str | None = None,
    forward_transfer: bool | None = None,
    preset: str | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    observer: Observers | None = None,
    progress: bool = True,
    registry: Registry | None = None,
    **table: Unpack[TableOptions],
) -> Results:
    """Learn a stream of tasks, as `dst-cl run` does, and return what was measured.

    Each argument is the flag of that name, `from_model` is `--from`, and `settings` holds what
    `--set` would. `config` is a file, or what one holds. A component may be a name or an object,
    whose class need not be installed as a plugin. An observer is used as it is. Any other object
    stands for its class and options, and the run builds its own. Under torchrun, every process
    makes the same call and gets the same results.
    """
    arguments = dict(locals())
    named = {name: value for name, value in arguments.items() if name not in _OWN_ARGUMENTS}
    refuse_empty({**named, "config": config, "out": out})
    flags = read_layer(named) | table_layer(table) | read_layer(settings)
    registry = Registry((registry or Registry.installed()).entries())

    folder = None if out is None else RunFolder(Path(out).expanduser())
    if folder is None and resume:
        raise InputError("--resume needs the run's folder. Give it with --out.")
    if folder is not None:
        folder.check_free(resume)
        if resume and config is None and flags.keys() <= {*MAY_CHANGE} and folder.config.exists():
            config = folder.read_config(registry)
    observers = chosen_observers(observer, registry)
    file = read_layer(config)
    model = model_layer((file | flags).get("from_model"), registry)
    recorded = folder.recorded_settings(registry) if folder else {}
    plan = make_plan(file, flags, registry, model, recorded=recorded)
    check_stream(plan)
    pipeline = Pipeline(plan)
    compute, ranks = pipeline.compute, pipeline.ranks
    folder = folder or RunFolder(ranks.all_gather(_new_folder(plan))[0])
    resolved = plan.config()
    begun = Journal(resolved, plan.stream.fingerprint(), model_fingerprint(plan))
    _check_alike(pipeline, begun)

    shown = progress_display(progress and ranks.is_rank_zero)
    with folder.locked() if ranks.is_rank_zero else nullcontext(), shown as display:
        earlier = None
        if ranks.is_rank_zero:
            folder.check_free(resume)
            earlier = folder.earlier(begun, registry)
        earlier = ranks.all_gather(earlier)[0]
        if isinstance(earlier, Results):
            display.note(f"{folder.path} is finished already.")
            return earlier
        journal = earlier or begun
        journal.config = resolved
        where = f"{compute}, in {ranks.size} processes" if ranks.size > 1 else compute
        kind = "synthetic data" if plan.stream.synthetic else "benchmark"
        listeners = [display, *observers] if ranks.is_rank_zero else []
        try:
            with observed(listeners, folder.path, resolved) as broadcaster:
                broadcaster.note(
                    f"{'Resuming' if earlier else 'Starting'} {folder.path} on {where}."
                )
                broadcaster.note(f"{description(plan)}; {kind} {plan.benchmark.name}.")
                if plan.recommendation:
                    broadcaster.note(f"To name this recommendation: {recommended_flags(plan)}")
                return run_stream(pipeline, folder, journal, broadcaster)
        except KeyboardInterrupt as interrupt:
            if folder.is_resumable:
                path = shlex.quote(str(folder.path))
                interrupt.add_note(f"To continue: dst-cl run --out {path} --resume")
            raise


def model_layer(from_model: object, registry: Registry) -> Layer:
    """Return the settings that the `--from` model fixes."""
    return ModelInfo.read(str(from_model), registry).architecture.layer() if from_model else {}


def model_fingerprint(plan: Plan) -> str:
    """Return the fingerprint of the plan's `--from` model, or "" without one."""
    source = plan.settings.from_model
    return ModelInfo.read(source, plan.registry).fingerprint if source else ""


def _check_alike(pipeline: Pipeline, begun: Journal) -> None:
    settings = {key: value for key, value in begun.config.items() if key not in MAY_CHANGE}
    own = (settings, begun.fingerprint, begun.from_fingerprint)
    if any(other != own for other in pipeline.ranks.all_gather(own)):
        raise InputError("The processes of this run were given different settings or data.")


def _new_folder(plan: Plan) -> Path:
    return (
        Path("runs") / f"{plan.benchmark.name}-{plan.backbone.name}-{datetime.now():%Y%m%d-%H%M%S}"
    )

"""A grid's runs, each of which is checked before any of them trains."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path

from attrs import evolve, frozen

from dst_cl import InputError, Plan, Registry, Stream, make_plan, unknown
from dst_cl.config import LIST_SECTIONS, TABLE_OPTIONS, Layer, described, flatten, merge
from dst_cl.workflows import Journal, RunFolder, check_stream, model_fingerprint, model_layer
from dst_cl_tools.comparing.grid import Grid, folder_name
from dst_cl_tools.reporting.labels import Label
from dst_cl_tools.reporting.variants import method_name, training_settings

_OF_THE_STREAM = (
    *("benchmark", "protocol", "data", "encoding", "tasks", "eval_split", "preset"),
    *TABLE_OPTIONS,
)
_STREAMS_HELD = 4


@frozen(kw_only=True)
class Cell:
    folder: Path
    label: Label
    settings: Layer
    source: Path | None
    """The run of this comparison whose model it starts from."""
    finished: bool = False
    """Not if its source must run again, which may then give another model."""


def cells_of(
    grid: Grid, out: Path, registry: Registry, say: Callable[[str], None] = lambda _: None
) -> list[Cell]:
    """One seed of every variant comes before the next seed of any. `say` hears of the progress."""
    choices = grid.choices
    places = [*product(grid.streams, choices.orders or [None], choices.seeds or [None])]
    total = len(places) * len(grid.variants)
    planner = _Planner(grid, out, registry, lambda n, text: say(f"Planning {n}/{total}: {text}"))
    cells = [cell for place in places for cell in planner.cells(*place)]
    for key in sorted(grid.flags.keys() - planner.keys):
        if key.partition(".")[0] in ("memory", *LIST_SECTIONS):
            raise InputError(f"'{key}' is set, but no run of this comparison uses it.")
    if choices.memory_sizes and all(cell.label.memory_size is None for cell in cells):
        raise InputError("Memory sizes are listed, but no run of this comparison keeps a memory.")
    names = {name for cell in cells for name in cell.label.names}
    if choices.baseline and choices.baseline not in names:
        raise unknown("baseline", choices.baseline, names)
    return cells


class _Planner:
    def __init__(
        self, grid: Grid, out: Path, registry: Registry, say: Callable[[int, str], None]
    ) -> None:
        self._grid, self._out, self._registry, self._say = grid, out, registry, say
        self._begun, self._subject = 0, ""
        # Reading a data set takes seconds, so the runs that share one share the reading.
        self._stream = lru_cache(_STREAMS_HELD)(self._load)
        self._folders: dict[str, Path] = {}
        self._unfinished: set[Path] = set()
        self.keys: set[str] = set()
        """Of all configurations so far."""

    def cells(self, stream: str, order: int | None, seed: int | None) -> Iterator[Cell]:
        """A variant that keeps no memory runs once, whatever the memory sizes."""
        grid, replicate = self._grid, flatten({"order": order, "seed": seed})
        folders: dict[Label, Path] = {}
        models: dict[str | None, Layer] = {}
        for name, variant in grid.variants.items():
            self._begun += 1
            parts = (stream, name, "" if order is None else f"order {order}")
            self._subject = ", ".join(filter(None, parts))
            # The flags also come first, or naming a method would drop the variant's own parts.
            shared = [grid.common, grid.streams[stream], grid.flags]
            settings = merge([*shared, variant.settings, grid.flags, replicate])
            model = models.get(variant.source) or model_layer(
                settings.get("from_model"), self._registry
            )
            plan, _ = self._plan(settings, model, name, {})
            models[name] = flatten({"backbone": described(plan.backbone)})

            leaf = f"{'' if order is None else f'order-{order}-'}seed-{plan.settings.seed}"
            sizes: Sequence[int | None] = grid.choices.memory_sizes if plan.recipe.policy else ()
            for size in sizes or [None]:
                label = Label(name or _name_of(plan), size, stream, variant.source)
                source = variant.source and _source(folders, variant.source, label)
                folders[label] = self._out / folder_name(stream) / folder_name(str(label)) / leaf
                cell = Cell(
                    folder=folders[label],
                    label=label,
                    settings=settings | flatten({"memory_size": size, "from_model": source}),
                    source=source or None,
                )
                yield self._checked(cell, model)

    def _checked(self, cell: Cell, expected_model: Layer) -> Cell:
        waits, source = cell.source in self._unfinished, cell.settings.get("from_model")
        model = expected_model if waits else model_layer(source, self._registry)
        folder = RunFolder(cell.folder)
        recorded = folder.recorded_settings(self._registry)
        plan, fingerprint = self._plan(cell.settings, model, str(cell.label), recorded)
        config = plan.config()
        folder.check_free(resume=True)
        if not waits:
            folder.earlier(Journal(config, fingerprint, model_fingerprint(plan)), self._registry)
        if waits or not folder.results.exists():
            self._unfinished.add(cell.folder)

        self.keys |= flatten(config).keys()
        telling = [training_settings(config), fingerprint, plan.settings.seed, source or ""]
        identity = json.dumps(telling, sort_keys=True)
        if (twin := self._folders.setdefault(identity, cell.folder)) != cell.folder:
            raise InputError(
                f"{twin} and {cell.folder} would be the same run. A flag or a setting may "
                "override what tells them apart."
            )
        return evolve(cell, finished=cell.folder not in self._unfinished)

    def _plan(self, settings: Layer, model: Layer, name: str, recorded: Layer) -> tuple[Plan, str]:
        """A run's plan, and the fingerprint of its data."""
        chosen = {
            key: value
            for key, value in (model | merge([recorded, settings])).items()
            if key == "backbone.name" or key.partition(".")[0] in _OF_THE_STREAM
        }
        stream, fingerprint = self._stream(json.dumps(chosen, sort_keys=True, default=str))
        try:
            return make_plan(settings, {}, self._registry, model, stream, recorded), fingerprint
        except InputError as error:
            raise type(error)(f"{name}: {error}" if name else error) from error

    def _load(self, settings: str) -> tuple[Stream, str]:
        """Nothing else in planning takes long, so this is where it reports."""
        self._say(self._begun, f"reading the data{self._subject and f' for {self._subject}'}.")
        plan = make_plan(json.loads(settings), {}, self._registry)
        check_stream(plan)
        return plan.stream, plan.stream.fingerprint()


def _name_of(plan: Plan) -> str:
    return "recommended" if plan.recommended else method_name(plan.config())


def _source(folders: dict[Label, Path], variant: str, label: Label) -> Path:
    for candidate in (Label(variant, label.memory_size), Label(variant)):
        if candidate in folders:
            return folders[candidate]
    raise InputError(f"'{label}' has no memory size by which to choose a run of '{variant}'.")

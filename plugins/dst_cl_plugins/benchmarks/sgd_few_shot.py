"""SGD's unseen services, each learned on its own from its schema and a few dialogues."""

from pathlib import Path
from typing import Literal

from attrs import evolve, field, frozen
from attrs.validators import ge

from dst_cl import Dialogue, InputError, Protocol, Schema, Source, Stream, Task
from dst_cl.data import SPLITS
from dst_cl_plugins.benchmarks.schemas import schema_for
from dst_cl_plugins.benchmarks.sgd import read_folder, read_services, sgd_folder, shuffled
from dst_cl_plugins.benchmarks.sgd_switch import SmallSgd, checked_services
from dst_cl_plugins.formats.sgd import read_renamings, read_schema, read_slot_schema

_MIN_DIALOGUES = 40
_VARIANTS = ("v1", "v2", "v3", "v4", "v5")


class SgdFewShot(SmallSgd):
    """SGD's unseen services, each learned on its own from its schema and a few dialogues."""

    name = "sgd-few-shot"

    @frozen
    class Options:
        shots: int = field(default=10, validator=ge(0))
        """How many dialogues each service learns from."""
        services: tuple[str, ...] = ()
        """By default, the unseen services of `folder` that have 40 dialogues of their own."""
        folder: Literal["test", "dev"] = "test"
        """`dev` is for tuning: the services that only that folder has."""
        variant: str = ""
        """SGD-X's schemas in place of SGD's: v1 to v5, or the folder of one of them."""
        seed: int = 0

    options: Options

    def load(self, source: Source) -> Stream:
        root, shots = sgd_folder(source), self.options.shots
        slots, schema = read_services(root)
        tuning = "test" not in source.splits
        tasks = []
        for folder, services in self._services_by_folder(root, tuning).items():
            pools: dict[str, list[Dialogue]] = {name: [] for name in services}
            for dialogue in read_folder(root / folder, pools, source.encoding):
                pools[dialogue.task].append(dialogue)
            for name, found in pools.items():
                if len(found) < _MIN_DIALOGUES and not self.options.services:
                    continue
                if len(found) <= shots:
                    raise InputError(
                        f"{root / folder} has {len(found)} dialogues about {name} alone, "
                        f"which leaves none to score after {shots} shots."
                    )
                pool = shuffled(found, self.options.seed)
                task = Task(name, slots[name], pool[:shots], schema=schema_for(slots[name], schema))
                task = evolve(task, dev=pool[shots:]) if tuning else evolve(task, test=pool[shots:])
                tasks.append(
                    self._paraphrased(task, root, folder) if self.options.variant else task
                )
        if not tasks:
            raise InputError(f"{root} has no unseen service with {_MIN_DIALOGUES} dialogues.")
        return Stream(tuple(tasks), Protocol(scope="given", matching="any"), independent=True)

    def _services_by_folder(self, root: Path, tuning: bool) -> dict[str, list[str]]:
        known = {folder: read_schema(root / folder / "schema.json").keys() for folder in SPLITS}
        if not self.options.services:
            if tuning or self.options.folder == "dev":
                return {"dev": sorted(known["dev"] - known["train"] - known["test"])}
            return {"test": sorted(known["test"] - known["train"])}
        usable = ("dev", "train") if tuning or self.options.folder == "dev" else SPLITS[::-1]
        by_folder: dict[str, list[str]] = {}
        for name in checked_services(self.options.services, set().union(*known.values())):
            folder = next((each for each in usable if name in known[each]), None)
            if folder is None:
                raise InputError(f"Only the test folder has {name}, so it is not for tuning.")
            by_folder.setdefault(folder, []).append(name)
        return by_folder

    def _paraphrased(self, task: Task, root: Path, folder: str) -> Task:
        """The task with SGD-X's slot names and descriptions. The service keeps its name."""
        variant = self.options.variant
        place = root / "sgd_x" / "data" / variant if variant in _VARIANTS else Path(variant)
        path = place.expanduser() / folder / "schema.json"
        if not path.is_file():
            raise InputError(
                f"{path}: no such file. benchmark.variant is v1 to v5 where SGD's folder holds "
                "sgd_x, as the download does, or else the folder of one variant."
            )
        services, slots = read_renamings(root / folder / "schema.json", path)
        theirs = read_slot_schema(path)
        names = {old: f"{task.name}-{new.partition('-')[2]}" for old, new in slots.items()}
        schema = Schema(
            {names[slot]: theirs.slot(slots[slot]) for slot in task.slots},
            {task.name: theirs.domains[services[task.name]]},
        )

        def renamed(dialogue: Dialogue) -> Dialogue:
            turns = (
                evolve(turn, state={names[slot]: value for slot, value in turn.state.items()})
                for turn in dialogue.turns
            )
            return evolve(dialogue, turns=turns)

        splits = (map(renamed, task.split(name)) for name in SPLITS)
        return Task(task.name, tuple(names[slot] for slot in task.slots), *splits, schema=schema)

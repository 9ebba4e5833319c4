"""KPN's benchmark on the Schema-Guided Dialogue data set."""

import hashlib
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from dst_cl import Archive, Benchmark, Dialogue, InputError, Protocol, Schema, Source, Stream, Task
from dst_cl.data import SPLITS
from dst_cl_plugins.benchmarks.schemas import schema_for
from dst_cl_plugins.formats.sgd import read_schema, read_shard, read_slot_schema

_COMMIT = "e852981ae34990f4358979625854259302feaa78"
_REPOSITORY = "dstc8-schema-guided-dialogue"

# fmt: off
TASKS = (
    "flights_1", "restaurants_1", "movies_1-restaurants_1", "movies_1", "media_1-restaurants_1",
    "media_1", "music_2", "events_2-restaurants_1", "events_2", "events_1-restaurants_1",
    "events_1", "calendar_1-homes_1", "homes_1", "hotels_2", "services_1",
)
# The order in which KPN's program met the files. Nothing is shuffled, so it decides the splits.
SHARDS = {
    "train": (
        11, 7, 87, 106, 26, 113, 18, 66, 32, 67, 71, 60, 16, 3, 29, 96, 114, 107, 111, 62, 72, 110,
        63, 1, 14, 37, 61, 112, 30, 13, 36, 25, 31, 33, 2, 10, 100, 115, 108, 9, 38, 5, 105, 8, 15,
        43, 34, 117, 17, 12, 35, 86, 6, 24, 95, 4, 21, 116, 20, 19,
    ),
    "dev": (7, 3, 6, 4),
    "test": (11, 7, 10, 9, 6),
}
# fmt: on


def ids_checksum(stream: Stream) -> str:
    """Of which dialogues are in which split of which task."""
    ids = (each.id for task in stream.tasks for split in SPLITS for each in task.split(split))
    return hashlib.sha256("\n".join(ids).encode()).hexdigest()


def sgd_folder(source: Source) -> Path:
    root = source.existing_path()
    if not (root / "train" / "schema.json").is_file():
        raise InputError(f"{root} is not SGD's folder: it holds no train/schema.json.")
    return root


def read_folder(folder: Path, tasks: Container[str], encoding: str) -> Iterator[Dialogue]:
    """The dialogues of `tasks` in one of SGD's three folders."""
    for shard in sorted(folder.glob("dialogues_*.json")):
        yield from read_shard(shard, tasks, encoding)


def read_services(root: Path) -> tuple[dict[str, tuple[str, ...]], Schema]:
    """The slots of every service in the three folders, and their schema."""
    slots: dict[str, tuple[str, ...]] = {}
    schema = Schema()
    for folder in SPLITS:
        path = root / folder / "schema.json"
        slots, found = read_schema(path) | slots, read_slot_schema(path)
        schema = Schema({**found.slots, **schema.slots}, {**found.domains, **schema.domains})
    return slots, schema


def shuffled(dialogues: Iterable[Dialogue], seed: int) -> list[Dialogue]:
    """By a hash of the id, so that the order depends on no library and no other dialogue."""
    return sorted(dialogues, key=lambda each: hashlib.sha256(f"{seed}/{each.id}".encode()).digest())


class Sgd(Benchmark):
    """KPN's 15 tasks from the Schema-Guided Dialogue data set."""

    name = "sgd"
    traits = ("first_spelling",)
    archive = Archive(
        url=f"https://github.com/google-research-datasets/{_REPOSITORY}/archive/{_COMMIT}.zip",
        folder=f"{_REPOSITORY}-{_COMMIT}",
        credit="The Schema-Guided Dialogue data set: Rastogi et al., 2020, CC BY-SA 4.0.",
    )
    ids_sha256 = "bd455c8f071199c2d96ebdf3ef62eb94d2b5f8aba20863994ae5d575719564cc"

    def load(self, source: Source) -> Stream:
        root = sgd_folder(source)
        schema = read_schema(schema_file := root / "train" / "schema.json")
        described = read_slot_schema(schema_file)
        pools: dict[str, list[Dialogue]] = {name: [] for name in TASKS}
        for folder, numbers in SHARDS.items():
            for number in numbers:
                shard = root / folder / f"dialogues_{number:03}.json"
                for dialogue in read_shard(shard, pools, source.encoding):
                    pools[dialogue.task].append(dialogue)

        tasks = []
        for name, pool in pools.items():
            if absent := set(name.split("-")) - schema.keys():
                raise InputError(f"{schema_file} does not describe the service {min(absent)}.")
            slots = tuple(slot for service in name.split("-") for slot in schema[service])
            dev, test = int(len(pool) / 5 * 3), int(len(pool) / 5 * 4)
            splits = pool[:dev], pool[dev:test], pool[test:]
            tasks.append(Task(name, slots, *splits, schema=schema_for(slots, described)))
        return Stream(tuple(tasks), Protocol(scope="given", matching="first", state="framed"))

    def verify(self, source: Source) -> None:
        if ids_checksum(self.load(source)) != self.ids_sha256:
            raise InputError("The checksum of its dialogue ids is not that of the benchmark.")

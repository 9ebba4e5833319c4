"""KPN's benchmark on MultiWOZ."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from attrs import evolve, field, frozen

from dst_cl import Archive, Benchmark, Dialogue, InputError, Protocol, Source, Stream, Task
from dst_cl.data import SPLITS
from dst_cl_plugins.benchmarks.multiwoz_labels import with_normalized_labels
from dst_cl_plugins.benchmarks.multiwoz_schema import SCHEMA
from dst_cl_plugins.benchmarks.schemas import schema_for
from dst_cl_plugins.formats.multiwoz import SLOTS, OriginalLayout, TradeLayout, Version22

_COMMIT = "fe0c8e65cfcd8462bd33c86e35f21addc84ca82b"
_PUBLISHED_SIZES = {"train": 8438, "dev": 1000, "test": 1000}

TASKS = (
    "restaurant",
    "restaurant-train",
    "train",
    "hotel-restaurant",
    "hotel-train",
    "hotel",
    "attraction-restaurant",
    "attraction-train",
    "attraction-hotel",
    "attraction",
)


class MultiWozData(Benchmark):
    """What every benchmark on MultiWOZ shares."""

    archive = Archive(
        url=f"https://github.com/budzianowski/multiwoz/raw/{_COMMIT}/data/MultiWOZ_2.1.zip",
        folder="MultiWOZ_2.1",
        credit="MultiWOZ 2.1: Budzianowski et al., 2018, and Eric et al., 2020, MIT licence.",
    )
    former_defaults: ClassVar[Mapping[str, Any]] = {"labels": "raw"}

    @frozen
    class Options:
        labels: Literal["normalized", "raw"] = field(default="normalized", kw_only=True)
        """`raw` leaves labels as the files have them, and gives the tasks no schema."""

    def dialogues(self, source: Source) -> list[Dialogue]:
        path = source.existing_path()
        layouts = [each(as_in_papers=True) for each in (TradeLayout, OriginalLayout, Version22)]
        if not any(each.recognizes(path) for each in layouts):
            raise InputError(
                f"{path} is not MultiWOZ's folder: it holds neither train_dials.json, nor "
                "data.json with its list files, nor version 2.2's schema.json with its folders."
            )
        dialogues = evolve(source, formats=tuple(layouts)).dialogues()
        if self.options.labels == "raw":
            return dialogues
        return [with_normalized_labels(dialogue) for dialogue in dialogues]

    def described(self, *tasks: Task) -> tuple[Task, ...]:
        """The tasks with their schemas, whose allowed values are spelled as normalised labels."""
        if self.options.labels == "raw":
            return tasks
        return tuple(evolve(task, schema=schema_for(task.slots, SCHEMA)) for task in tasks)

    def verify(self, source: Source) -> None:
        sizes = Counter(dialogue.split for dialogue in self.dialogues(source))
        if sizes != _PUBLISHED_SIZES:
            raise InputError(f"Its splits hold {dict(sizes)} dialogues, not {_PUBLISHED_SIZES}.")


def task_of(name: str, domains: list[str], dialogues: list[Dialogue]) -> Task:
    slots = tuple(slot for domain in domains for slot in SLOTS[domain])
    splits = ([each for each in dialogues if each.split == split] for split in SPLITS)
    return Task(name, slots, *splits)


class MultiWoz(MultiWozData):
    """KPN's 10 tasks from MultiWOZ."""

    name = "multiwoz"

    def load(self, source: Source) -> Stream:
        dialogues = self.dialogues(source)
        tasks = tuple(
            task_of(name, name.split("-"), [each for each in dialogues if each.task == name])
            for name in TASKS
        )
        return Stream(self.described(*tasks), Protocol(scope="all", matching="first"))

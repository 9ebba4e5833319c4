"""`compare.json`: what the runs of a comparison are called, and how to summarise them."""

from collections.abc import Iterable
from pathlib import Path

from attrs import evolve, frozen

from dst_cl.data.files import reading
from dst_cl.errors import unknown
from dst_cl.runs.results import converter, read_document
from dst_cl.storage.atomic import write_json

MANIFEST_FORMAT = 1
MANIFEST = "compare.json"


@frozen
class Label:
    variant: str
    memory_size: int | None = None
    """If the comparison varies it."""

    def __str__(self) -> str:
        size = "" if self.memory_size is None else f", memory {self.memory_size}"
        return self.variant + size


@frozen
class Manifest:
    runs: dict[str, Label]
    """By folder, relative to the comparison's."""
    baseline: str = ""
    metrics: tuple[str, ...] = ()
    format: int = MANIFEST_FORMAT

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        return read_document(folder / MANIFEST, cls, MANIFEST_FORMAT, "a list of compared runs")

    def add_to(self, folder: Path) -> None:
        """The runs of earlier commands keep their names, and follow these."""
        earlier = Manifest.load(folder).runs if (folder / MANIFEST).exists() else {}
        if self.baseline and self.baseline not in (known := names_of(self.runs.values())):
            raise unknown("baseline", self.baseline, known)
        with reading(folder, "a folder to write to"):
            runs = self.runs | earlier | self.runs
            write_json(folder / MANIFEST, converter.unstructure(evolve(self, runs=runs)))


def names_of(labels: Iterable[Label]) -> set[str]:
    return {name for label in labels for name in (label.variant, str(label))}

"""`compare.json`: what the runs of a comparison are called, and how to summarise them."""

from pathlib import Path

from attrs import Factory, evolve, field, frozen

from dst_cl import FORMAT, read_document, reading, write_json
from dst_cl.data import converter

MANIFEST = "compare.json"


@frozen
class Label:
    variant: str
    memory_size: int | None = None
    """If the comparison varies it."""
    stream: str = field(default="", eq=False)
    from_variant: str | None = field(default=None, eq=False)

    @property
    def names(self) -> tuple[str, str]:
        """What `--baseline` may call it."""
        return self.variant, str(self)

    def __str__(self) -> str:
        size = "" if self.memory_size is None else f", memory {self.memory_size}"
        return self.variant + size


@frozen
class Failure:
    """A run that ended with an error, or that a table leaves out for another reason."""

    name: str
    """Its folder, relative to the comparison's if it has one."""
    label: Label
    error: str


@frozen
class Manifest:
    runs: dict[str, Label]
    """By folder, relative to the comparison's."""
    baseline: str = ""
    metrics: tuple[str, ...] = ()
    format: int = FORMAT
    errors: dict[str, str] = Factory(dict)
    """Of the runs whose last attempt failed."""
    commands: dict[str, str] = Factory(dict)
    """The last command that asked for each run, if its release recorded one."""

    def failures(self) -> list[Failure]:
        return [Failure(n, self.runs[n], self.errors[n]) for n in self.runs if n in self.errors]

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        return read_document(folder / MANIFEST, cls, "a list of compared runs")

    def add_to(self, folder: Path) -> None:
        """A command that asks for only some of the folder's runs changes nothing of the rest."""
        whole = self
        earlier = Manifest.load(folder) if (folder / MANIFEST).exists() else self
        if earlier.runs.keys() - self.runs.keys():
            errors = {name: e for name, e in earlier.errors.items() if name not in self.runs}
            whole = evolve(
                self,
                runs=earlier.runs | self.runs,
                baseline=self.baseline or earlier.baseline,
                metrics=self.metrics or earlier.metrics,
                errors=errors | self.errors,
                commands=earlier.commands | self.commands,
            )
        with reading(folder, "a folder to write to"):
            write_json(folder / MANIFEST, converter.unstructure(whole))

"""The unified format of ConvLab-3 (Zhu et al., 2023)."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from lzma import LZMAError
from pathlib import Path
from typing import Any

from dst_cl import Dialogue, Format, InputError, Source, reading
from dst_cl_plugins.formats.records import read_records
from dst_cl_plugins.formats.speakers import is_user, utterance

_DIALOGUES = "dialogues.json"
# RuntimeError is zipfile's word for a password or an unknown compression.
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, RuntimeError)


def _file(path: Path) -> Path | None:
    if path.is_file() and path.suffix.lower() == ".zip":
        return path
    folder = path.parent if path.name == _DIALOGUES else path
    for each in (folder, folder / "data"):
        if (each / _DIALOGUES).is_file() and (each / "ontology.json").is_file():
            return each / _DIALOGUES
    return path / "data.zip" if (path / "data.zip").is_file() else None


class ConvLab(Format):
    """ConvLab-3's unified format: dialogues.json beside ontology.json, zipped or not."""

    name = "convlab"

    def recognizes(self, path: Path) -> bool:
        return _file(path) is not None

    def read(self, source: Source) -> Iterable[Dialogue]:
        path = _file(source.existing_path()) or source.existing_path()
        if path.name == _DIALOGUES:
            yield from source.parse(_records(path, source))
            return
        try:
            with reading(path, "a whole zip file"), zipfile.ZipFile(path) as archive:
                names = [name for name in archive.namelist() if Path(name).name == _DIALOGUES]
                if len(names) != 1:
                    raise InputError(f"{path}: holds {len(names)} files named {_DIALOGUES}, not 1.")
                yield from source.parse(_records(zipfile.Path(archive, names[0]), source))
        except _ZIP_FAULTS as error:
            raise InputError(f"{path}: not a whole zip file: {error}.") from error


def _records(file: Path | zipfile.Path, source: Source) -> Iterator[tuple[str, Any]]:
    for where, record in read_records(file, source.encoding):
        yield where, converted(record, where, source.labelled)


def is_record(record: dict[str, Any]) -> bool:
    turns = record.get("turns")
    first = turns[0] if isinstance(turns, list) and turns else None
    return "dialogue_id" in record and isinstance(first, dict) and "speaker" in first


def converted(record: Any, where: str, labelled: bool) -> dict[str, Any]:
    """A dialogue in the layout of the project's JSON Lines."""
    with reading(where, "a ConvLab-3 dialogue"):
        return {
            "turns": list(_turns(record["turns"], labelled)),
            "id": record["dialogue_id"],
            "task": "-".join(sorted({*(record.get("domains") or ())} - {"general"})).lower(),
            "split": record.get("data_split"),
        }


def _turns(records: Any, labelled: bool) -> Iterator[dict[str, Any]]:
    system = ""
    for record in records:
        if not is_user(record["speaker"]):
            system = f"{system} {utterance(record['utterance'])}".strip()
            continue
        state = {
            f"{domain}-{slot}".lower(): value.split("|") if isinstance(value, str) else value
            for domain, values in (record["state"] if labelled else {}).items()
            for slot, value in values.items()
        }
        yield {"system": system, "user": record["utterance"], "state": state}
        system = ""

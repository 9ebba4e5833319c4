"""The JSON documents that dst-cl stores, and the format number that they carry."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import cattrs

from dst_cl.data.files import read_json, reading
from dst_cl.errors import InputError

FORMAT = 3
"""What this release writes. It reads every earlier format too."""

converter = cattrs.Converter(detailed_validation=False)
T = TypeVar("T")


def check_format(document: Any, path: Path) -> None:
    with reading(path, "a file of dst-cl"):
        if document["format"] > FORMAT:
            raise InputError(
                f"{path} has format {document['format']}, and this release reads up to {FORMAT}. "
                "Upgrade dst-cl."
            )


def sealed(document: dict[str, Any]) -> dict[str, Any]:
    """The document with a `checksum` of its other contents, whatever their white space."""
    contents = {key: value for key, value in document.items() if key != "checksum"}
    return {**contents, "checksum": hashlib.sha256(json.dumps(contents).encode()).hexdigest()}


def check_seal(document: Any, path: Path, format: int) -> None:
    """Format 1 had no checksum."""
    with reading(path, "a file of dst-cl"):
        expected = sealed(document)["checksum"]
    if document.get("checksum", expected if format == 1 else None) != expected:
        raise InputError(f"{path.parent}: damaged: {path.name} has changed since it was saved.")


def read_document(path: Path, kind: type[T], what: str, upgrade: Callable[[Any], Any] = dict) -> T:
    """Read a document, through `upgrade`, into the attrs class `kind`. Errors call it `what`."""
    document = read_json(path)
    check_format(document, path)
    with reading(path, what):
        return converter.structure(upgrade(document), kind)

"""The JSON documents that dst-cl stores, and the format number that they carry."""

from pathlib import Path
from typing import Any, TypeVar

import cattrs

from dst_cl.data.files import read_json, reading
from dst_cl.errors import InputError

FORMAT = 2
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


def read_document(path: Path, kind: type[T], what: str) -> T:
    """Read a document into the attrs class `kind`. `what` describes it in errors."""
    document = read_json(path)
    check_format(document, path)
    with reading(path, what):
        return converter.structure(document, kind)

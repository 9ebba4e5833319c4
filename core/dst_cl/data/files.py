"""Reading users' files, with faults reported by file and line."""

import gzip
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from dst_cl.errors import InputError

ENCODING = "utf-8"
MAX_LINE = 2**24
"""In characters, as is `MAX_WHOLE`: the most of a file that must be parsed in one piece."""
MAX_WHOLE = 2**30

File = Path | zipfile.Path
PathLike = str | os.PathLike[str]

_BOM = "\ufeff"
_SPACE = re.compile(r"\s*")
_UNDECODED = re.compile("[\udc80-\udcff]")


@contextmanager
def reading(where: File | str, what: str) -> Iterator[None]:
    """Turn the faults of opening, parsing and picking apart a file into one `InputError`.

    `what` completes the sentence "this is not ...".
    """
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or where}: {error.strerror or error}.") from error
    except UnicodeError as error:
        raise InputError(f"{where}: not UTF-8 text. Save it as UTF-8.") from error
    except RecursionError as error:
        raise InputError(f"{where}: nested too deeply to be {what}.") from error
    except KeyError as error:
        raise InputError(f"{where}: not {what}: {error} is missing.") from error
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise InputError(f"{where}: not {what}: {error}.") from error


def _undecodable(where: File | str, encoding: str | None) -> InputError:
    if encoding is None:
        return InputError(f"{where}: not UTF-8 text. Save it as UTF-8.")
    return InputError(
        f"{where}: not {encoding} text. Name the file's encoding with --encoding, such as "
        "--encoding cp1252 or --encoding utf-16."
    )


@contextmanager
def _opened(path: File, encoding: str | None) -> Iterator[TextIO]:
    """Bad bytes become surrogates, so that `_decoded` can name their line."""
    with reading(path, "text"):
        try:
            zipped = isinstance(path, Path) and path.suffix.lower() == ".gz"
            opener: Any = partial(gzip.open, str(path), "rt") if zipped else path.open
            file = opener(encoding=encoding or ENCODING, errors="surrogateescape", newline="")
        except LookupError as error:
            raise InputError(f"'{encoding}' is no text encoding that --encoding takes.") from error
        with file:
            try:
                yield file
            except UnicodeError as error:
                raise _undecodable(path, encoding) from error
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise InputError(f"{path}: not a whole compressed file: {error}.") from error


def _decoded(text: str, path: File, line: int, encoding: str | None, limit: int) -> str:
    if len(text) > limit:
        raise InputError(f"{path}, line {line}: goes on past the limit of {limit:,} characters.")
    if not text.isascii() and (bad := _UNDECODED.search(text)):
        line += text.count("\n", 0, bad.start())
        raise _undecodable(f"{path}, line {line}", encoding)
    return text.removeprefix(_BOM)


def read_lines(path: File, encoding: str | None = None) -> Iterator[str]:
    """Each line with its ending. Give `encoding` only if the user could have set `--encoding`."""
    with _opened(path, encoding) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
            yield _decoded(line, path, number, encoding, MAX_LINE)


def read_text(path: File, encoding: str | None = None) -> str:
    with _opened(path, encoding) as file:
        pieces = islice(iter(partial(file.read, MAX_LINE), ""), MAX_WHOLE // MAX_LINE + 1)
        return _decoded("".join(pieces), path, 1, encoding, MAX_WHOLE)


def read_json(path: File, encoding: str | None = None) -> Any:
    with reading(path, "valid JSON"):
        return json.loads(read_text(path, encoding))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if members.setdefault(key, value) != value:
            raise ValueError(f"the key '{key}' stands twice in one object")
    return members


_DECODER = json.JSONDecoder(
    parse_int=str,
    parse_float=str,
    parse_constant=lambda _: None,  # NaN is how data frames write an empty cell.
    object_pairs_hook=_without_repeats,
)


def read_records(path: File, encoding: str | None = None) -> Iterator[tuple[str, Any]]:
    """Each line of JSON Lines, or each item of one JSON array, with its file and line.

    Numbers stay text, so `4.50` is not `4.5`.
    """
    with _opened(path, encoding) as file:
        is_array = file.read(4096).lstrip(_BOM).lstrip().startswith("[")
    if is_array:
        yield from _items(read_text(path, encoding), path)
        return
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            where = f"{path}, line {number}"
            with reading(where, "one whole JSON object"):
                try:
                    record = _DECODER.decode(line)
                except json.JSONDecodeError as error:
                    raise ValueError(f"{error.msg}, column {error.pos + 1}") from error
            yield where, record


def _items(text: str, path: File) -> Iterator[tuple[str, Any]]:
    """One by one, so that each knows its line."""

    def after_space(place: int) -> int:
        found = _SPACE.match(text, place)
        return found.end() if found else place

    line, counted = 1, 0
    place = after_space(text.index("[") + 1)
    more = not text.startswith("]", place)
    while more:
        line, counted = line + text.count("\n", counted, place), place
        where = f"{path}, line {line}"
        with reading(where, "one whole JSON object"):
            record, end = _DECODER.raw_decode(text, place)
        yield where, record
        place = after_space(end)
        if more := text.startswith(",", place):
            place = after_space(place + 1)
    if text[place:].rstrip() != "]":
        line += text.count("\n", counted, place)
        raise InputError(
            f"{path}, line {line}: not one whole JSON array: expected ',' or a last ']'."
        )

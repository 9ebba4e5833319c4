"""Reading users' files, with faults reported by file and line."""

import gzip
import json
import os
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


@contextmanager
def _opened(path: File, encoding: str | None) -> Iterator[TextIO]:
    zipped = isinstance(path, Path) and path.suffix.lower() == ".gz"
    opener: Any = partial(gzip.open, str(path), "rt") if zipped else path.open
    with reading(path, "text"):
        try:
            with opener(encoding=encoding or ENCODING, newline="") as file:
                yield file
        except LookupError as error:
            raise InputError(f"'{encoding}' is no text encoding that --encoding takes.") from error
        except UnicodeError as error:
            fix = "Name its encoding, as in --encoding cp1252" if encoding else "Save it as UTF-8"
            raise InputError(f"{path}: not {encoding or 'UTF-8'} text. {fix}.") from error
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path}: not a whole compressed file: {error}.") from error


def _limited(text: str, path: File, line: int, limit: int) -> str:
    if len(text) > limit:
        raise InputError(f"{path}, line {line}: goes on past the limit of {limit:,} characters.")
    return text.removeprefix(_BOM)


def read_lines(path: File, encoding: str | None = None) -> Iterator[str]:
    """Yield each line with its ending. Give `encoding` only if the user can set `--encoding`."""
    with _opened(path, encoding) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
            yield _limited(line, path, number, MAX_LINE)


def read_start(path: File, encoding: str | None = None) -> str:
    """Return a file's first characters after any white space, which tell its layout."""
    with _opened(path, encoding) as file:
        return file.read(4096).lstrip(_BOM).lstrip()


def read_text(path: File, encoding: str | None = None) -> str:
    """Return a file's whole text, or raise `InputError` with the file's name."""
    with _opened(path, encoding) as file:
        pieces = islice(iter(partial(file.read, MAX_LINE), ""), MAX_WHOLE // MAX_LINE + 1)
        return _limited("".join(pieces), path, 1, MAX_WHOLE)


def read_json(path: File, encoding: str | None = None) -> Any:
    """Return the JSON value in a file, or raise `InputError` with the file's name."""
    with reading(path, "valid JSON"):
        return json.loads(read_text(path, encoding))

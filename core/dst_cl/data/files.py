"""Reading users' files, with faults reported by file and line."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dst_cl.errors import InputError

ENCODING = "utf-8-sig"


@contextmanager
def reading(where: Path | str, what: str) -> Iterator[None]:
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


def read_json(path: Path) -> Any:
    with reading(path, "valid JSON"):
        return json.loads(path.read_text(encoding=ENCODING))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if members.setdefault(key, value) != value:
            raise ValueError(f"the key '{key}' stands twice in one object")
    return members


def read_json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    """Each line that is not blank, with its place. Numbers stay text, so `4.50` is not `4.5`."""
    decoder = json.JSONDecoder(
        parse_int=str,
        parse_float=str,
        parse_constant=lambda _: None,  # NaN is how data frames write an empty cell.
        object_pairs_hook=_without_repeats,
    )
    with reading(path, "JSON Lines"), path.open(encoding=ENCODING) as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            where = f"{path}, line {number}"
            with reading(where, "one whole JSON object"):
                try:
                    record = decoder.decode(line)
                except json.JSONDecodeError as error:
                    raise ValueError(f"{error.msg}, column {error.pos + 1}") from error
            yield where, record

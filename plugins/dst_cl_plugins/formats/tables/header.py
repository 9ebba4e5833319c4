"""Finding a table's header, and what each of its columns holds."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from attrs import frozen

from dst_cl import InputError, Source
from dst_cl_plugins.formats.examples import FUNCTION_NAMES, TEXT_NAMES

logger = logging.getLogger(__name__)

Row = tuple[str, list[str]]
"""The file and line to name in a message, and the cells."""
Place = TypeVar("Place")

ROWS_ABOVE_HEADER = 20
_REQUIRED = ("dialogue_id", "user")
_ROLES = {
    **dict.fromkeys(("dialogueid", "dialogid"), "dialogue_id"),
    **dict.fromkeys(("turn", "turnid", "turnindex", "turnnumber"), "turn"),
    **{name: name for name in ("system", "user", "task", "split")},
}
_SYSTEM = "(system|sys|bot|assistant|agent)"
_TEXT = "(utterance|text|message|transcript)"
_SYNONYMS = {
    "dialogue_id": re.compile("(conversation|session|chat)id"),
    "turn": re.compile("turn(idx|no|num)"),
    "system": re.compile(f"sys|bot|assistant|{_SYSTEM}{_TEXT}"),
    "user": re.compile(f"(user|customer){_TEXT}"),
    "function": re.compile("function"),
}
_EXAMPLE_ROLES = {
    **dict.fromkeys(TEXT_NAMES, "user"),
    **dict.fromkeys(FUNCTION_NAMES, "function"),
    **{name: name for name in ("id", "task", "split")},
}
"""In a table of example requests, each row stands alone."""
_REPLY = re.compile(f"{_SYSTEM}(response|reply|answer|output)")


@frozen
class Columns:
    """The place in a row of each role, such as `user`, and of each slot."""

    names: Sequence[str]
    roles: Mapping[str, int]
    slots: Mapping[str, int]
    presumed: Sequence[str]
    """The slots for which nothing vouches but that they have a column."""


def _key(name: str) -> str:
    """Names that differ only in case, width and separators are one name."""
    return re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", name).lower())


def _slot_name(name: str) -> str:
    return re.sub(" ?- ?", "-", " ".join(name.lower().split()))


def _synonym(key: str) -> str | None:
    return next((role for role, pattern in _SYNONYMS.items() if pattern.fullmatch(key)), None)


def _roles_among(names: Iterable[str]) -> set[str]:
    return {role for key in map(_key, names) if (role := _ROLES.get(key) or _synonym(key))}


def _holds_examples(names: Sequence[str]) -> bool:
    roles = {_EXAMPLE_ROLES.get(key) for key in map(_key, names)}
    return roles >= {"user", "function"} and not _roles_among(names) & {"dialogue_id", "turn"}


def is_header(names: Sequence[str]) -> bool:
    return _roles_among(names) >= {*_REQUIRED} or _holds_examples(names)


def find_header(candidates: Mapping[Place, Sequence[str]]) -> Place:
    """The first of the rows that look most like a header."""
    return max(
        candidates,
        key=lambda place: (is_header(candidates[place]), len(_roles_among(candidates[place]))),
    )


def read_columns(header: Row, source: Source) -> Columns:
    where, names = header
    ignored = {*map(_key, source.ignore_columns)}
    keys = {place: key for place, key in enumerate(map(_key, names)) if key and key not in ignored}
    vouched = {*map(_key, (*source.slot_columns, *source.slots))}
    roles = _roles(keys, vouched, header)
    if not source.labelled:
        return Columns(names, roles, {}, ())

    others = {place: key for place, key in keys.items() if place not in roles.values()}
    slots: dict[str, int] = {}
    undeclared = []
    for place, key in others.items():
        slot = _slot_name(names[place])
        if source.slots and not (slot := _declared(slot, source)):
            undeclared.append(names[place].strip())
        elif slots.setdefault(slot, place) != place:
            raise InputError(f"{where}: the column '{slot or key}' stands twice.")
    if not slots and "function" not in roles:
        among = f" Slots: {', '.join(source.slots)}." if source.slots else ""
        raise InputError(f"{where}: the header has no column for a slot.{among}")
    if undeclared:
        logger.warning("%s: not in the schema, so not read: %s.", where, ", ".join(undeclared))
    presumed = [] if source.slots else [slot for slot in slots if _key(slot) not in vouched]
    return Columns(names, roles, slots, presumed)


def _roles(keys: Mapping[int, str], slots: set[str], header: Row) -> dict[str, int]:
    """A synonym counts only where no column has the role's own name."""
    where, names = header
    exact = {_ROLES[key] for key in keys.values() if key in _ROLES}
    examples = _holds_examples([*keys.values()])
    roles: dict[str, int] = {}
    for place, key in keys.items():
        synonym = None if key in slots else _synonym(key)
        role = _ROLES.get(key) or (None if synonym in exact else synonym)
        role = _EXAMPLE_ROLES.get(key, role) if examples else role
        if role and roles.setdefault(role, place) != place:
            raise InputError(
                f"{where}: the column '{role}' stands twice, as '{names[roles[role]]}' and as "
                f"'{names[place]}'."
            )
    if not examples and (missing := [name for name in _REQUIRED if name not in roles]):
        raise InputError(f"{where}: the header lacks the column {' and '.join(missing)}.")
    # Logs often keep the answer to a turn in its row. Read as `system`, it would give labels away.
    replies = [n for n, key in keys.items() if _REPLY.fullmatch(key) and key not in slots]
    system = roles.get("system")
    unclear = replies if system is None else [system] * (system > roles["user"])
    if unclear and "system" not in exact:
        raise InputError(
            f"{where}: does '{names[unclear[0]]}' hold what the system said before the user's turn "
            "of its row? Then name that column 'system'. If it holds the answer to that turn, also "
            "move it one row down within each dialogue. Or leave it out with --ignore-column."
        )
    return roles


def _declared(column: str, source: Source) -> str:
    """The schema's slot that a column names, with or without its domain. Empty if there is none."""
    key = _key(column)
    found = [slot for slot in source.slots if _key(slot) == key] or [
        slot for slot in source.slots if _key(slot.partition("-")[2]) == key
    ]
    if len(found) > 1:
        raise InputError(
            f"{source.path}: the column '{column}' could be {' or '.join(found)}. Name it as one."
        )
    return found[0] if found else column * (key in map(_key, source.slot_columns))

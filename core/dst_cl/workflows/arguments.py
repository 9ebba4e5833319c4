"""Checking the keyword arguments that the bundled functions share."""

from collections.abc import Mapping
from typing import Any

from dst_cl.config.settings import TABLE_OPTIONS
from dst_cl.errors import InputError

_LISTS = ("distill", "regularizer", "transform")


def refuse_empty(arguments: Mapping[str, Any]) -> None:
    """Raise `InputError` for an empty argument, which may be an unset shell variable."""
    for name, value in arguments.items():
        if value == "" and name not in _LISTS:
            raise InputError(f"The value of '{name}' is empty.")


def table_layer(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `TableOptions` that a caller gave, without the empty ones."""
    for name in arguments.keys() - {*TABLE_OPTIONS}:
        raise TypeError(f"Unexpected keyword argument '{name}'.")
    return {name: value for name, value in arguments.items() if value}

"""What every component shares: a name, and options that are checked on the way in."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar, get_args, get_origin

import attrs
import cattrs

from dst_cl.errors import InputError, unknown

T = TypeVar("T")

_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def _exactly(value: object, kind: type) -> object:
    """Refuse coercion, since cattrs would read "false" as True and 2.5 as 2."""
    if kind is float and type(value) is int:
        return float(value)
    if type(value) is not kind or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(value)
    return value


_converter = cattrs.Converter(forbid_extra_keys=True, detailed_validation=False)
for _kind in _EXPECTED:
    _converter.register_structure_hook(_kind, _exactly)


def split_names(value: Any) -> Any:
    """Return the text `a,b` as the list `["a", "b"]`, and anything else unchanged."""
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return value


def _expected(kind: Any) -> str:
    if get_origin(kind) is tuple:
        return "a list"
    return _EXPECTED.get(kind) or " or ".join(
        _EXPECTED.get(choice, str(choice)) for choice in get_args(kind) if choice is not type(None)
    )


def fill_options(options: type[T], values: Mapping[str, Any], owner: str) -> T:
    """Build an attrs class from plain values. `owner` is named in errors."""
    fields = attrs.fields_dict(attrs.resolve_types(options))  # type: ignore[type-var, arg-type]
    filled = {}
    for key, value in values.items():
        if key not in fields:
            raise unknown(f"{owner} setting", key, fields)
        kind: Any = fields[key].type
        try:
            filled[key] = _converter.structure(
                split_names(value) if get_origin(kind) is tuple else value, kind
            )
        except Exception as error:  # cattrs raises a bare Exception for a wrong literal.
            raise InputError(
                f"The {owner} setting '{key}' must be {_expected(kind)}, not {value!r}."
            ) from error
    try:
        return options(**filled)
    except (ValueError, TypeError) as error:
        raise InputError(f"Bad {owner} setting: {error}.") from error


def plain_options(options: object) -> dict[str, Any]:
    """Return options as plain values, without None, which TOML cannot spell."""
    values: dict[str, Any] = _converter.unstructure(options)
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in values.items()
        if value is not None
    }


@attrs.frozen
class NoOptions:
    pass


class Component:
    """Something that can be registered and chosen by name.

    A component is wholly described by its class and its options, which is how a run records it
    and how a saved model rebuilds it. The first line of its docstring is its description.
    """

    kind: ClassVar[str]
    name: ClassVar[str]
    Options: ClassVar[type[Any]] = NoOptions
    """A frozen attrs class. Keyword arguments, `--set` and config files all fill it."""
    former_defaults: ClassVar[Mapping[str, Any]] = {}
    """For each option added after a release, the value that gives the behaviour from before it.

    A stored model or run whose record lacks the option has that value.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__()
        owner = f"{getattr(self, 'name', type(self).__name__)} {self.kind}"
        self.options: Any = fill_options(self.Options, options, owner)

    @classmethod
    def upgraded(cls, record: Mapping[str, Any]) -> dict[str, Any]:
        """Return a stored record of this component, its `name` and options, as it reads today.

        The default fills in `former_defaults`. An override may also rename or drop options, or
        give the `name` of another registered component of its kind, which then opens the record.
        """
        return {**record, **{k: v for k, v in cls.former_defaults.items() if k not in record}}

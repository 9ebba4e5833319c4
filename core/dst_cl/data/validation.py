"""Checking a value against JSON Schema."""

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from functools import cache
from typing import Any

import regex

Json = Mapping[str, Any]

CHECKED_FORMATS = ("email", "ipv4", "ipv6", "uuid")
_PATTERN_SECONDS = 0.1


def validator(schema: Json) -> Callable[[Any], bool]:
    """Return a function that says whether a value is valid under `schema`. It fetches nothing."""
    is_valid: Callable[[Any], bool] = _validator_class()(schema).is_valid
    return is_valid


@cache
def _validator_class() -> Callable[[Json], Any]:
    # The import takes a fifth of a second, and many schemas have nothing to check.
    from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
    from referencing import Registry

    def pattern(_: Any, expression: str, value: Any, __: Json) -> Iterator[ValidationError]:
        if isinstance(value, str) and not _matches(expression, value):
            yield ValidationError("pattern")

    def multiple_of(_: Any, step: float, value: Any, __: Json) -> Iterator[ValidationError]:
        # In binary floats, 19.99 is no multiple of 0.01.
        if type(value) in (int, float):
            ratio = Decimal(str(value)) / Decimal(str(step))
            if ratio != ratio.to_integral_value():
                yield ValidationError("multipleOf")

    keywords = {"pattern": pattern, "multipleOf": multiple_of}
    extended = validators.extend(Draft202012Validator, keywords)
    formats = FormatChecker(CHECKED_FORMATS)
    # With no registry of its own, jsonschema would fetch whatever a `$ref` names.
    return lambda schema: extended(schema, format_checker=formats, registry=Registry())


def _matches(expression: str, text: str) -> bool:
    """Unlike `re`, `regex` reads JavaScript's `\\p{L}`, and can give up on a slow match."""
    try:
        return bool(regex.search(expression, text, timeout=_PATTERN_SECONDS))
    except TimeoutError:
        return False

"""Example requests: a text, and the function that it asks for."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from dst_cl import reading
from dst_cl_plugins.formats.known import Known, labels_of

TEXT_NAMES = ("text", "user", "utterance")
FUNCTION_NAMES = ("function", "intent")


def example_turn(text: Any, domain: str | None, state: Mapping[str, Any]) -> dict[str, Any]:
    """Return a turn in the project's layout. With no `state`, it says nothing of any slot."""
    labelled = [domain] if domain and state else []
    return {"user": text, "function": domain, "state": state, "labelled": labelled}


def with_examples(records: Iterable[tuple[str, Any]], known: Known) -> Iterator[tuple[str, Any]]:
    """Rewrite each example request as a dialogue of one turn. Other records pass unchanged."""
    for number, (where, record) in enumerate(records, 1):
        keys = record.keys() if isinstance(record, dict) else set()
        if keys & {*TEXT_NAMES} and not keys & {"turns", "messages", "input"}:
            with reading(where, "an example request"):
                record = {"id": number, **record, "turns": [_turn(record, known)]}
        yield where, record


def _turn(record: Mapping[str, Any], known: Known) -> dict[str, Any]:
    text = next(record[key] for key in TEXT_NAMES if key in record)
    if not known.labelled:
        return {"user": text}
    key = next((key for key in FUNCTION_NAMES if key in record), FUNCTION_NAMES[0])
    function, arguments = record[key], record.get("arguments") or {}
    if not (isinstance(function, str | None) and isinstance(arguments, dict)):
        raise ValueError(f"'{key}' must be a name or null, and 'arguments' a JSON object")
    domain = known.function_label(function or "")
    return example_turn(text, domain, labels_of(domain, arguments, known) if domain else {})

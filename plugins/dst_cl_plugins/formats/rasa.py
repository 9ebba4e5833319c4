"""Rasa's `nlu.yml`: an intent is a function, and its examples are requests for it."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from dst_cl import Dialogue, Format, Source, reading
from dst_cl_plugins.formats.examples import example_turn
from dst_cl_plugins.formats.known import Known
from dst_cl_plugins.formats.names import suffix_of
from dst_cl_plugins.formats.yaml_files import SUFFIXES, read_yaml

logger = logging.getLogger(__name__)

_NO_FUNCTION = ("out_of_scope", "nlu_fallback")
_ANSWERS = ("inform", "affirm", "deny")
"""By Rasa's convention these answer a question, so their function depends on what was asked."""
_ENTITY = re.compile(
    r"\[(?P<text>[^\[\]]+)\]"
    r"(?:\((?P<entity>[^:()]+)(?::(?P<value>[^()]+))?\)|(?P<json>\{[^{}]*\}|\[\s*\{[^\[\]]*\]))"
)


class RasaExamples(Format):
    """Rasa's nlu.yml: an intent is a function, and an entity is one of its slots."""

    name = "rasa-nlu"
    generic = True

    def recognizes(self, path: Path) -> bool:
        return path.is_file() and suffix_of(path) in SUFFIXES

    def read(self, source: Source) -> Iterable[Dialogue]:
        path = source.existing_path()
        document = read_yaml(path, source.encoding)
        with reading(path, "Rasa's NLU data"):
            items = [item for item in (document or {})["nlu"] or () if "intent" in item]
        turns = enumerate(_turns(items, Known(source), path), 1)
        return source.parse((where, {"id": n, "turns": [turn]}) for n, (where, turn) in turns)


def _turns(items: list[Any], known: Known, path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    skipped = []
    for item in items:
        with reading(path, "Rasa's NLU data"):
            intent = item["intent"].strip()
            where = f"{path}, intent '{intent}'"
            domain = None if intent in _NO_FUNCTION else known.domain(intent)
        is_answer = intent in _ANSWERS and intent not in known.domains
        if known.labelled and intent not in _NO_FUNCTION and (domain is None or is_answer):
            skipped.append(intent)
            continue
        with reading(where, "a list of examples"):
            turns = [_turn(text, domain, known) for text in _examples(item["examples"])]
        yield from ((where, turn) for turn in turns)
    if skipped:
        logger.warning("%s: no functions, so they are skipped: %s.", path, ", ".join(skipped))


def _examples(examples: Any) -> list[str]:
    """They are one text with a dash before each line, or a list if they have metadata."""
    if isinstance(examples, str):
        examples = [line.strip().removeprefix("-") for line in examples.splitlines()]
        examples = [line for line in examples if not line.startswith("#")]
    texts = (each["text"] if isinstance(each, dict) else each for each in examples or ())
    return [text.strip() for text in texts if text and text.strip()]


def _turn(example: str, domain: str | None, known: Known) -> dict[str, Any]:
    mentions = defaultdict(list)
    for found in _ENTITY.finditer(example):
        notes = json.loads(found["json"]) if found["json"] else found.groupdict()
        for note in notes if isinstance(notes, list) else [notes]:
            if domain and (slot := _slot(domain, note, known)):
                mentions[slot].append([found["text"], note.get("value")])
    # A synonym's value is another spelling of one mention, and several mentions are items.
    state = {
        slot: ways[0] if len(ways) == 1 and not known.is_array(slot) else _items(ways)
        for slot, ways in mentions.items()
    }
    return example_turn(_ENTITY.sub(r"\g<text>", example), domain, state)


def _items(mentions: list[list[Any]]) -> str:
    return ", ".join(text for text, _ in mentions)


def _slot(domain: str, note: Mapping[str, Any], known: Known) -> str | None:
    entity, role = note["entity"].strip(), note.get("role")
    names = [f"{role}_{entity}", f"{entity}_{role}", role] if role else []
    slots = (f"{domain}-{name}" for name in (*names, entity))
    return next(filter(known.has_slot, slots), None)

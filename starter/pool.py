"""Public sets of single requests, as catalogues of tool definitions and dialogues."""

import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

from catalogues import Catalogue, request, tool

_HWU_FOR_CALIBRATION = (
    *("audio", "iot", "lists", "qa", "recommendation", "social", "takeaway", "music", "cooking"),
)
_FORMATS = {"date": "date", "time": "time", "start_date": "date", "end_date": "date"}
_COUNTS = ("party_size_number", "quantity", "number_of_passengers", "year")
_MULTIDOGO = {
    "airline": "Help an airline's passenger with a booking, a seat or a boarding pass",
    "fastfood": "Take an order for fast food and drinks",
    "media": "Help a customer to start or change an internet or cable service",
}
_MULTIDOGO_NAMES = {"datacategoryvalues": "data_plan", "phonenumber": "phone_number"}
_NEXT_REQUEST = re.compile(
    r"(?<=[.?!] )"
    r"(?:Then|After that|Afterwards|Next|Finally|Additionally|Also|Lastly|Furthermore),? "
)
_SEAL_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}

Example = tuple[str, dict[str, str]]
"""A request's text, and its values by parameter."""


def _function(name: str, purpose: str, examples: list[Example]) -> dict[str, Any]:
    """Return a definition with the parameters that recur, which are known by their names alone."""
    counts = Counter(slot for _, values in examples for slot in values)
    properties = {
        slot: {"type": "integer" if slot in _COUNTS else "string"}
        | ({"format": _FORMATS[slot]} if slot in _FORMATS else {})
        for slot, count in counts.items()
        if count >= max(4, len(examples) / 150)
    }
    return tool(name, purpose, properties)


def hwu64(folder: Path) -> Iterator[Catalogue]:
    intents: dict[str, list[Example]] = {}
    for path in sorted(folder.glob("*.csv")):
        rows = csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter=";")
        marked = [row["answer_annotation"] for row in rows]
        mark = re.compile(r"\[(\w+) : ([^\]]+)\]")
        intents[path.stem] = [(mark.sub(r"\2", each), dict(mark.findall(each))) for each in marked]
    chatter = [
        request(text, None)
        for name in ("praise", "quirky")
        for text, _ in intents[f"general_{name}"]
    ]
    for split in ("train", "dev"):
        catalogue = Catalogue(f"hwu64_{split}", split, dialogues=chatter[split == "dev" :: 2])
        for name, examples in intents.items():
            scenario = name.partition("_")[0]
            if scenario != "general" and (scenario in _HWU_FOR_CALIBRATION) == (split == "dev"):
                catalogue.tools.append(_function(name, "", examples))
                catalogue.dialogues += [
                    request(text, catalogue.tools[-1], values) for text, values in examples
                ]
        yield catalogue


def snips(folder: Path) -> Iterator[Catalogue]:
    catalogue = Catalogue("snips")
    for path in sorted(folder.glob("train_*.json")):
        ((name, rows),) = json.loads(path.read_text(encoding="utf-8", errors="replace")).items()
        examples = [
            (
                "".join(part["text"] for part in row["data"]),
                {part["entity"]: part["text"].strip() for part in row["data"] if "entity" in part},
            )
            for row in rows
        ]
        catalogue.tools.append(_function(name, "", examples))
        catalogue.dialogues += [request(t, catalogue.tools[-1], values) for t, values in examples]
    yield catalogue


def _tagged_values(words: list[str], tags: list[str]) -> dict[str, str] | None:
    """Return each tag's words, or None if those of one tag are apart."""
    places = defaultdict(list)
    for place, tag in enumerate(tags):
        places[_MULTIDOGO_NAMES.get(tag, tag)].append(place)
    places.pop("O", None)
    if len(words) != len(tags) or any(at[-1] - at[0] >= len(at) for at in places.values()):
        return None
    return {slot: " ".join(words[at[0] : at[-1] + 1]) for slot, at in places.items()}


def multidogo(folder: Path, rng: Random) -> Iterator[Catalogue]:
    """The agents' turns are not published, so a bare answer gets a made-up question."""
    for name, purpose in _MULTIDOGO.items():
        lines = (folder / f"{name}.tsv").read_text(encoding="utf-8").splitlines()
        rows = {row[3]: row for row in (line.split("\t") for line in lines[1:]) if len(row) == 6}
        found = [
            (text, values, row[5])
            for text, row in rows.items()
            if (values := _tagged_values(text.split(), row[4].split())) is not None
        ]
        function = _function(name, purpose, [each[:2] for each in found])
        catalogue = Catalogue(f"multidogo_{name}", tools=[function])
        for text, values, intent in found:
            chats = intent in ("openinggreeting", "closinggreeting", "thankyou")
            system = ""
            if intent == "contentonly" and len(values) == 1:
                system = rng.choice(
                    ("What is the {}?", "Your {}, please?", "Please tell me the {}")
                )
                system = system.format(next(iter(values)).replace("_", " "))
            if values or intent.endswith("intent") or intent.startswith(("get", "change", "book")):
                catalogue.dialogues.append(request(text, function, values, system))
            elif chats and rng.random() < 0.3:
                catalogue.dialogues.append(request(text, None))
        yield catalogue


def seal_tools(folder: Path) -> Iterator[Catalogue]:
    """A query of several calls is cut into its requests, where each holds its own values."""

    def lines(path: Path) -> list[Any]:
        return [*map(json.loads, path.read_text(encoding="utf-8").splitlines())]

    apis = {api["api_name"]: api for api in lines(folder / "tool.jsonl")}
    found: dict[str, list[tuple[str, str, Example]]] = {"train": [], "dev": []}
    for row in (row for path in sorted(folder.glob("[dt]e*.jsonl")) for row in lines(path)):
        parts, calls = _NEXT_REQUEST.split(row["query"]), row["calling"]
        for text, call in zip(parts, calls, strict=True) if len(parts) == len(calls) else ():
            given = call["parameters"].items()
            values = {k: str(v) for k, v in given if not str(v).startswith("API_call")}
            if all(v.lower() in text.lower() or v in ("True", "False") for v in values.values()):
                example = (text[0].upper() + text[1:].strip(), values)
                found["train" if calls[1:] else "dev"].append(
                    (apis[call["api"]]["field"], call["api"], example)
                )
    for split, requests in found.items():
        requests.sort(key=lambda each: each[:2])  # Functions of one field are hard to tell apart.
        for start in range(0, len(requests), 8):
            catalogue, tools = Catalogue(f"seal_{split}_{start}", split), {}
            for _, name, (text, values) in requests[start : start + 8]:
                properties = {
                    slot: {"type": _SEAL_TYPES[each["type"]], "description": each["description"]}
                    for slot, each in apis[name]["parameters"].items()
                }
                tools[name] = tool(name.replace("-", ""), apis[name]["api_description"], properties)
                catalogue.dialogues.append(request(text, tools[name], values))
            catalogue.tools = [*tools.values()]
            yield catalogue

"""A catalogue: functions that are offered together, and dialogues about them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass
class Catalogue:
    name: str
    split: str = "train"
    tools: list[Json] = field(default_factory=list)
    dialogues: list[list[Json]] = field(default_factory=list)
    """The turns of each, as the project's JSON Lines have them."""
    wordings: list[list[Json]] = field(default_factory=list)
    """The same tools in other words, with their parameters in the same order."""

    def write(self, folder: Path) -> None:
        """Write the files that `dst-cl starter` and `dst-cl learn` read."""
        folder.mkdir(parents=True, exist_ok=True)
        for number, tools in enumerate([self.tools, *self.wordings]):
            name = f"{self.name}.wording{number}.json" if number else f"{self.name}.tools.json"
            (folder / name).write_text(json.dumps(tools), encoding="utf-8")
        records = (
            {"id": str(number), "split": self.split, "turns": turns}
            for number, turns in enumerate(self.dialogues)
        )
        lines = "".join(json.dumps(record) + "\n" for record in records)
        (folder / f"{self.name}.jsonl").write_text(lines, encoding="utf-8")


def tool(name: str, description: str, properties: Json) -> Json:
    parameters = {"type": "object", "properties": properties}
    return {"name": name, "description": description, "parameters": parameters}


def request(
    text: str, function: Json | None, values: Mapping[str, str] | None = None, system: str = ""
) -> list[Json]:
    """Return a dialogue of one turn. Values that the function has no parameter for are left out."""
    name, known = (
        (function["name"], function["parameters"]["properties"]) if function else (None, {})
    )
    state = {f"{name}-{slot}": value for slot, value in (values or {}).items() if slot in known}
    return [{"system": system, "user": text, "state": state, "function": name}]

"""Read and check the corpus of model-written conversations, whose format is in corpus/FORMAT.md.

python starter/written.py FILE...
"""

import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

TAGS = {"asked", "refused", "past", "other", "accept", "decline", "pick", "correct", "withdraw"}
TAGS |= {"twin", "unserved", "new", "drop"}
PROPERTIES: dict[str, dict[str, Any]] = {
    "text": {"type": "string"},
    "date": {"type": "string", "format": "date"},
    "time": {"type": "string", "format": "time"},
    "integer": {"type": "integer"},
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "list": {"type": "array", "items": {"type": "string"}},
}
FUNCTION = re.compile(r"function ([\w.]+):(.*)")
PARAMETER = re.compile(r"  (\w+) (\w+|enum\((.+?)\))( required)?:(.*)")
ASSISTANT = re.compile(r"A(?:\(done ([\w.]+)\))?: (.+)")
USER = re.compile(r"U\(([^)]+)\): (.+)")
INLINE = re.compile(r"\[([\w.]+)(?:=([^:\]]+))?:([^\[\]]+)\]")
TRAILING = re.compile(r" ?\{([\w.]+)(?:=([^{}]+)|(-?):([^{}]*))\}")

State = dict[str, dict[str, list[str]]]
"""The values of each function's latest request, by parameter."""


class FormatError(ValueError):
    """A line breaks the corpus's format."""


@dataclass
class Turn:
    system: str
    user: str
    functions: list[str]
    tags: set[str]
    finished: list[str]
    """The functions whose calls the assistant ran just before this turn."""
    state: State
    is_hard: bool
    """Whether a keyword would get the turn wrong, going by its tags and marks."""


@dataclass
class Business:
    name: str
    tools: dict[str, dict[str, Any]] = field(default_factory=dict)
    chats: list[list[Turn]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


class _Chat:
    """One conversation, built a line at a time."""

    def __init__(self, tools: dict[str, dict[str, Any]]) -> None:
        self.tools, self.turns = tools, list[Turn]()
        self.system, self.finished = "", list[str]()
        self.state: State = {}
        self.done: set[str] = set()

    def assistant(self, done: str | None, text: str) -> None:
        if done:
            if done not in self.state:
                raise FormatError(f"'{done}' has no request to be done")
            self.finished.append(done)
            self.done.add(done)
        self.system = f"{self.system} {text}".strip().replace("\\n", "\n")

    def user(self, head: str, line: str) -> None:
        names, *tags = (part.strip() for part in head.split(","))
        functions = [] if names == "none" else names.split(" + ")
        if unknown := [*{*functions} - {*self.tools}, *{*tags} - TAGS]:
            raise FormatError(f"unknown function or tag {unknown}")
        text = INLINE.sub(r"\3", TRAILING.sub("", line)).replace("\\n", "\n").strip()
        if re.search(r"[\[{][\w.]+-?[=:]", text):
            raise FormatError("a mark is broken")
        self.state = {name: dict(values) for name, values in self.state.items()}
        for name in functions:
            if ("new" in tags and name == functions[0]) or name in self.done:
                self.state.pop(name, None)
                self.done.discard(name)
            self.state.setdefault(name, {})
        before = {name: dict(values) for name, values in self.state.items()}
        for slot, value, minus, words in TRAILING.findall(line):
            self._mark(functions, slot, value, words, is_earlier=True, leaves=bool(minus))
        for slot, value, words in INLINE.findall(line):
            self._mark(functions, slot, value, words)
        corrects = any(
            values != (now := self.state[name].get(slot, [])) and values != now[: len(values)]
            for name in functions
            for slot, values in before[name].items()
        )
        if "drop" in tags and functions:
            del self.state[functions[0]]
        is_hard = bool(tags or len(functions) > 1 or corrects or TRAILING.search(line))
        self.turns.append(
            Turn(self.system, text, functions, {*tags}, self.finished, self.state, is_hard)
        )
        self.system, self.finished = "", []

    def _mark(
        self,
        functions: list[str],
        slot: str,
        value: str,
        words: str,
        is_earlier: bool = False,
        leaves: bool = False,
    ) -> None:
        name, _, slot = slot.rpartition(".")
        if not functions or (name := name or functions[0]) not in functions:
            raise FormatError(f"the mark of '{slot}' is for no function of this turn")
        if not (kind := self.tools[name]["parameters"]["properties"].get(slot)):
            raise FormatError(f"'{name}' has no parameter '{slot}'")
        values, held = self.state[name], self.state[name].get(slot, [])
        allowed = ["true", "false"] if kind["type"] == "boolean" else kind.get("enum", [])
        if leaves:
            if words.lower() not in map(str.lower, held):
                raise FormatError(f"'{slot}' does not hold '{words}'")
            values[slot] = [item for item in held if item.lower() != words.lower()]
        elif not (value or words):
            values[slot] = []
        elif value or allowed:
            spelled = {each.lower(): each for each in [*allowed, "dontcare"]}
            if (value or words).lower() not in spelled:
                raise FormatError(f"'{slot}' takes one of {[*spelled.values()]}, after '='")
            values[slot] = [spelled[(value or words).lower()]]
        else:
            earlier = [self.system, *(f"{turn.system}\n{turn.user}" for turn in self.turns)]
            if is_earlier and words.lower() not in "\n".join(earlier).lower():
                raise FormatError(f"no earlier turn says '{words}'")
            values[slot] = [*held, words] if kind["type"] == "array" else [words]
        if not values[slot]:
            del values[slot]


def _add_parameter(tool: dict[str, Any], match: re.Match[str]) -> None:
    name, kind, values, required, description = match.groups()
    if not values and kind not in PROPERTIES:
        raise FormatError(f"unknown type '{kind}'")
    entry = {"type": "string", "enum": values.split("|")} if values else dict(PROPERTIES[kind])
    tool["parameters"]["properties"][name] = entry | {"description": description.strip()}
    if required:
        tool["parameters"]["required"].append(name)


def read_business(path: Path) -> Business:
    """Return a file's tool definitions and conversations, with a fault for each bad line."""
    business, chat = Business(path.stem), None
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        try:
            if line == "chat":
                chat = _Chat(business.tools)
                business.chats.append(chat.turns)
            elif match := FUNCTION.fullmatch(line):
                business.tools[match[1]] = {
                    "name": match[1],
                    "description": match[2].strip(),
                    "parameters": {"type": "object", "properties": {}, "required": []},
                }
            elif business.tools and (match := PARAMETER.fullmatch(line)):
                _add_parameter([*business.tools.values()][-1], match)
            elif chat and (match := ASSISTANT.fullmatch(line)):
                chat.assistant(match[1], match[2])
            elif chat and (match := USER.fullmatch(line)):
                chat.user(match[1], match[2])
            elif line.strip():
                raise FormatError("this is no line of the format")
        except FormatError as error:
            business.faults.append(f"{path}:{number}: {error}")
    return business


def main(paths: list[Path]) -> int:
    """Print each fault and the corpus's counts. Return 1 if there is a fault, else 0."""
    businesses = [read_business(path) for path in paths]
    turns = [turn for business in businesses for chat in business.chats for turn in chat]
    faults = [fault for business in businesses for fault in business.faults]
    print(*faults, sep="\n")
    print(
        f"{len(businesses)} businesses, {sum(len(each.tools) for each in businesses)} functions, "
        f"{len(turns)} user turns, {sum(turn.is_hard for turn in turns)} of them hard, "
        f"{sum(not turn.functions for turn in turns)} for no function"
    )
    print(dict(Counter(tag for turn in turns for tag in turn.tags).most_common()))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main([*map(Path, sys.argv[1:])]))

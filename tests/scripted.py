"""Backbones whose answers a test spells out, and trackers for a few tool definitions."""

import json
import re

from attrs import evolve

from dst_cl import Choice, Registry, Tracked, Tracker
from dst_cl.testing import ToyBackbone


def tool(name, description="", required=(), **properties):
    parameters = {"type": "object", "properties": properties, "required": [*required]}
    return {"name": name, "description": description, "parameters": parameters}


DAY, TIME = ({"type": "string", "format": each} for each in ("date", "time"))
PLACE = {"type": "object", "properties": {"zipCode": {"type": "integer"}}}
TOOLS = [
    tool(
        "book-Repair",
        "Book a bicycle repair",
        ["part", "day"],
        part={"type": "string"},
        day=DAY,
        time=TIME,
        pickUp=PLACE,
    ),
    tool("rent", "Rent a bicycle", ["start"], start={"type": "string", "format": "date-time"}),
    tool("opening-hours", "Tell when the shop is open"),
]


class Literal(ToyBackbone):
    """`part=brakes` fills a slot, with `_` for a space, and `part=` empties it."""

    name = "literal"

    def start(self, scope):
        return scope, {}

    def track(self, carried, exchanges):
        return [*map(self.read, carried, exchanges)]

    def read(self, carried, exchange):
        scope, state = carried
        slots = {slot.split("-")[-1]: slot for slot in scope.slots}
        said = re.findall(r"([\w.]+)=(\S*)", exchange.user)
        state = state | {slots[key]: text.replace("_", " ") for key, text in said if key in slots}
        state = {slot: text for slot, text in state.items() if text}
        return Tracked((scope, state), state, dict.fromkeys(state, 0.9))


class Chooser(Literal):
    """`@rent` chooses a function, `@rent+` starts a new request for it, and `@rent-` drops one."""

    name = "chooser"

    def start(self, scope):
        return super().start(scope), ()

    def finish(self, carried, function):
        return carried[0], (*carried[1], function)

    def read(self, carried, exchange):
        (scope, state), finished = carried
        named = dict(re.findall(r"@(\w+)([+-]?)", exchange.user))
        starts = tuple(f for f, mark in named.items() if mark == "+" or f in finished)
        drops = tuple(f for f, mark in named.items() if mark == "-")
        state = {s: text for s, text in state.items() if s.split("-")[0] not in (*starts, *drops)}
        tracked = super().read((scope, state), exchange)
        choice = Choice(
            functions=(*named,),
            confidence=0.8,
            starts=starts,
            drops=drops,
            complete=dict.fromkeys(named, 0.5),
        )
        left = tuple(each for each in finished if each not in starts)
        return evolve(tracked, carried=(tracked.carried, left), choice=choice)


class Router(Literal):
    """Chooses the function whose name, description and examples have most of a turn's words."""

    name = "router"

    def initialize(self):
        super().initialize()
        self.words = {}

    def grow(self, task):
        super().grow(task)
        for function in task.functions:
            said = [t.user for d in task.train for t in d.turns if t.function == function]
            known = [*self.words.get(function, ()), function, task.schema.domains.get(function, "")]
            self.words[function] = sorted(_words(" ".join([*known, *said])))

    def save(self, folder):
        super().save(folder)
        (folder / "words.json").write_text(json.dumps(self.words))

    def load(self, folder):
        super().load(folder)
        self.words = json.loads((folder / "words.json").read_text())

    def read(self, carried, exchange):
        said = _words(exchange.user)
        shares = {f: len(said & {*words}) / len(said or "-") for f, words in self.words.items()}
        best = max(reversed(shares), key=shares.get)
        choice = Choice(functions=(best,), confidence=shares[best]) if shares[best] else Choice()
        return evolve(super().read(carried, exchange), choice=choice)


def _words(text):
    return {*re.findall(r"[a-z]{4,}", text.lower())}


def registry_with(backbone):
    """Return the installed components, with `backbone` as the default one."""
    registry = Registry(each for each in Registry.installed().entries() if each.kind != "defaults")
    bundled = Registry.installed().entries("defaults")[0].component
    registry.add(type("Scripted", (bundled,), {"backbone": backbone.name}))
    registry.add(backbone)
    return registry


def tracker_of(backbone, tools=TOOLS):
    return Tracker.from_tools(tools, registry=registry_with(backbone), device="cpu")

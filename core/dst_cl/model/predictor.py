"""A model on a device, which takes turns in and gives states out. Conversations rest on it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from threading import Lock
from typing import Any

import torch
from attrs import define, evolve, field

from dst_cl.data.dialogues import domain_of, domains_of
from dst_cl.data.schema import Value
from dst_cl.data.slot_names import Renaming
from dst_cl.data.streams import Protocol, Scope
from dst_cl.data.user_tasks import name_key
from dst_cl.errors import unknown
from dst_cl.evaluation.calibration import scaled
from dst_cl.hooks.backbone import Choice, Exchange, Tracked
from dst_cl.hooks.schemas import ValueParser, parse_with
from dst_cl.model.storage.models import SavedModel


@define(eq=False, repr=False, kw_only=True)
class Predictor(SavedModel):
    device: torch.device
    parsers: tuple[ValueParser, ...] = ()
    _lock: Lock = field(factory=Lock)

    @property
    def needs_domains(self) -> bool:
        """Whether it was always told which of its domains apply, and so never learned to choose."""
        return self.protocol.scope == "given" and len(domains_of(self.slots)) > 1

    @property
    def functions(self) -> dict[str, str]:
        """The name of each function as its definition spells it, by its domain.

        Slots that have no domain make a function that is named after their task.
        """
        filled = (domain_of(slot) or task.name for task in self.tasks for slot in task.slots)
        return {each: self.schema.function_name(each) for each in (*filled, *self.schema.functions)}

    def domain_named(self, name: str, kind: str = "function") -> str:
        """Return the domain of the function that has this name, this domain, or had them."""
        functions = self.functions
        if found := [domain for domain, spelled in functions.items() if spelled == name]:
            return found[0]
        former = {name_key(each): each for each in domains_of(self.names.former)}
        own = name if name in functions else former.get(name_key(str(name)), name)
        for domain in self.names.current_domains([own], self.slots):
            if domain in functions:
                return domain
        raise unknown(kind, str(name), functions.values())

    def given(self, names: Sequence[str]) -> Scope:
        """Return the scope of these domains or functions, or of all if there are none."""
        slots = self.slots
        known = domains_of(slots) if names else ()
        domains = [name if name in known else self.domain_named(name, "domain") for name in names]
        tasks = {task.name for task in self.tasks if "" in domains_of(task.slots)} if names else ()
        return Protocol(scope="given").scope_of(["" if d in tasks else d for d in domains], slots)

    def scope_of(self, domains: Sequence[str]) -> Scope:
        """Return what it tracks in a dialogue about `domains`, under its protocol."""
        return self.protocol.scope_of(domains, self.slots)

    def typed(self, state: Mapping[str, str], now: datetime | None = None) -> dict[str, Value]:
        """Return the values that fit their slots' types. Dates count from `now`, or from today."""
        return self.schema.typed(state, parse_with(self.parsers, now))

    def calibrated(self, confidence: Mapping[str, float]) -> dict[str, float]:
        """Return the backbone's confidences as chances, by each domain's calibration."""
        return {s: scaled(c, self.calibration.get(domain_of(s))) for s, c in confidence.items()}

    def begin(self, scope: Scope) -> Any:
        """Return what the backbone carries before a conversation's first turn."""
        with self._lock:
            return self.backbone.start(self.names.for_backbone(scope))

    @torch.no_grad()
    def advance(self, carried: Sequence[Any], exchanges: Sequence[Exchange]) -> list[Tracked]:
        """Track one turn of each conversation, and return it calibrated and in users' names."""
        with self._lock:  # Neither tokenizers nor adapters' hooks can serve two threads at once.
            if self.backbone.training:
                self.backbone.eval()
            answers = self.backbone.track(carried, exchanges)
        shown = Renaming(self.names.shown).by_slot
        return [
            evolve(
                each,
                state=shown(each.state),
                confidence=shown(self.calibrated(each.confidence)),
                choice=each.choice and self._shown_choice(each.choice, shown(each.state)),
            )
            for each in answers
        ]

    def finished(self, carried: Any, function: str) -> Any:
        """Return what the backbone carries once the backend has run a function's latest call."""
        renamed = self._renamed_functions()
        names = [own for own, shown in renamed.items() if function in shown] or [function]
        with self._lock:
            for own in names:
                carried = self.backbone.finish(carried, own)
        return carried

    def _renamed_functions(self) -> Mapping[str, Sequence[str]]:
        """From the backbone's name for a function to the users' names, once slots are renamed."""
        renamed: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for own, name in self.names.shown.items():
            tasks = (task.name for task in self.tasks if name in task.slots)
            task = "" if domain_of(own) and domain_of(name or "-") else next(tasks, "")
            renamed[domain_of(own) or task] |= {domain_of(name) or task: None} if name else {}
        return {own: [*names] for own, names in renamed.items()}

    def _shown_choice(self, choice: Choice, state: Mapping[str, str]) -> Choice:
        if not (renamed := self._renamed_functions()):
            return choice

        def shown(functions: Iterable[str]) -> tuple[str, ...]:
            return tuple(name for own in functions for name in renamed.get(own, [own]))

        def in_use(functions: Iterable[str]) -> tuple[str, ...]:
            """A function whose slots went to several domains stands for those that have values."""
            parts = [shown([own]) for own in functions]
            filled = domains_of(state)
            return tuple(n for part in parts for n in [n for n in part if n in filled] or part[:1])

        return evolve(
            choice,
            functions=in_use(choice.functions),
            starts=in_use(choice.starts),
            drops=shown(choice.drops),
            complete={name: c for own, c in choice.complete.items() for name in shown([own])},
        )

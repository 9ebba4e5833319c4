"""A model on a device, which takes turns in and gives states out. Conversations rest on it."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from threading import Lock
from typing import Any

import torch
from attrs import define, evolve, field

from dst_cl.data.dialogues import domain_of, domains_of
from dst_cl.data.schema import Value
from dst_cl.data.slot_names import Renaming
from dst_cl.data.streams import (
    Scope,
)
from dst_cl.evaluation.calibration import scaled
from dst_cl.hooks.backbone import Exchange, Tracked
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
                each, state=shown(each.state), confidence=shown(self.calibrated(each.confidence))
            )
            for each in answers
        ]

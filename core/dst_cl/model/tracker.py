"""A tracker: a backbone, and all that it has kept from the tasks it learned."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from attrs import asdict, define

from dst_cl.data.dialogues import Dialogue, domains_of, numbered
from dst_cl.data.files import PathLike, reading
from dst_cl.data.records import members, text
from dst_cl.errors import InputError, unknown
from dst_cl.evaluation.predictions import Prediction
from dst_cl.evaluation.scorer import Scores, score_predictions
from dst_cl.hooks.backbone import Exchange
from dst_cl.hooks.schemas import moment_of
from dst_cl.model.architecture import Architecture
from dst_cl.model.conversation import Conversation, feed_together
from dst_cl.model.devices import choose_device, conversations_at_once
from dst_cl.model.predictor import Predictor
from dst_cl.model.storage.models import read_model, write_model
from dst_cl.registry import Registry

logger = logging.getLogger(__name__)


@define(eq=False, repr=False, kw_only=True)
class Tracker(Predictor):
    """A run makes one, and `Tracker.load` opens it. The constructor is not public."""

    @classmethod
    def load(
        cls, folder: PathLike, *, device: str = "auto", registry: Registry | None = None
    ) -> "Tracker":
        """Open a saved model, or the model of a finished run. It needs no network."""
        return open_tracker(
            Path(folder).expanduser(), registry or Registry.installed(), choose_device(device)
        )

    def save(self, folder: PathLike) -> None:
        """Write a new model folder, whole or not at all."""
        write_model(Path(folder).expanduser(), self)

    def conversation(
        self, domains: Sequence[str] = (), *, now: datetime | str | None = None
    ) -> Conversation:
        """Open a conversation. With `domains`, only their slots are tracked.

        Relative dates and times count from `now`, or else from the clock.
        """
        domains = [domains] if isinstance(domains, str) else domains
        known = domains_of(self.slots)
        for stranger in sorted({*domains} - {*known}):
            raise unknown("domain", stranger, known)
        return Conversation(self, domains, None if now is None else moment_of(now))

    def resume(self, snapshot: Mapping[str, Any]) -> Conversation:
        """Return the conversation of a `snapshot`, which another model may have made."""
        with reading("The snapshot", "a saved conversation"):
            snapshot = members(snapshot, "it")
            turns = [members(turn, "a turn") for turn in snapshot["turns"]]
            said = [(turn["user"], turn.get("system", "")) for turn in turns]
            edits = [members(place.get("set") or {}, "'set'") for place in (snapshot, *turns)]
            now = text(snapshot.get("now"), "'now'") or None
            domains = self.names.current_domains(snapshot.get("domains") or (), self.slots)
        conversation = self.conversation(domains, now=now)
        for number, values in enumerate(edits):
            if number:
                conversation.feed(said[number - 1][0], system=said[number - 1][1])
            for name, value in values.items():
                if (slot := self.names.current(name, self.slots)) in self.slots:
                    conversation.set(slot, value)
                else:
                    logger.warning("The model has no slot '%s', so its edit is dropped.", name)
        return conversation

    def feed_many(
        self, conversations: Sequence[Conversation], exchanges: Sequence[Exchange]
    ) -> list[dict[str, str]]:
        """Give each of this tracker's conversations its next turn, in one batch.

        It returns their new states, as `Conversation.feed` would.
        """
        return feed_together(self, conversations, exchanges)

    def predict(self, dialogues: Iterable[Dialogue]) -> Iterator[Prediction]:
        """Yield a prediction for each turn, in order. The tracker carries its own state.

        Under scope `given`, it tracks each dialogue's `domains`, or all if it has none.
        """
        remaining = iter(dialogues)
        while group := list(islice(remaining, conversations_at_once(self.device))):
            yield from self._predict_together(group)

    def evaluate(self, dialogues: Sequence[Dialogue]) -> Scores:
        """Return the scores of labelled dialogues under the tracker's protocol."""
        if not any(dialogue.turns for dialogue in dialogues):
            raise InputError("There are no turns to score.")
        gold = numbered(dialogues)
        return score_predictions(self.predict(gold), gold, self.protocol, self.slots)

    def _predict_together(self, dialogues: Sequence[Dialogue]) -> list[Prediction]:
        self.backbone.eval()
        carried = [self.begin(self.scope_of(each.domains)) for each in dialogues]
        made: list[list[Prediction]] = [[] for _ in dialogues]
        for number in range(max(len(dialogue.turns) for dialogue in dialogues)):
            live = [i for i, dialogue in enumerate(dialogues) if number < len(dialogue.turns)]
            turns = [dialogues[i].turns[number] for i in live]
            answers = self.advance(
                [carried[i] for i in live],
                [Exchange(system=turn.system, user=turn.user) for turn in turns],
            )
            for i, answer in zip(live, answers, strict=True):
                carried[i] = answer.carried
                made[i].append(
                    Prediction(
                        dialogues[i].id,
                        number,
                        dict(answer.state),
                        task=dialogues[i].task,
                        truncated=answer.truncated,
                        confidence=answer.confidence,
                    )
                )
        return [prediction for dialogue in made for prediction in dialogue]


def open_tracker(
    folder: Path, registry: Registry, device: torch.device, architecture: Architecture | None = None
) -> Tracker:
    saved = read_model(folder, registry, device, architecture)
    return Tracker(
        device=device, parsers=registry.instances("parser"), **asdict(saved, recurse=False)
    )

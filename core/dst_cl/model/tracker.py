"""A tracker: a backbone, and all that it has kept from the tasks it learned."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from attrs import asdict, define

from dst_cl.config.benchmarks import load_schema
from dst_cl.config.plan import make_plan
from dst_cl.config.recipe import described
from dst_cl.data.dialogues import Dialogue, numbered
from dst_cl.data.files import PathLike
from dst_cl.data.streams import Stream, Task
from dst_cl.errors import InputError
from dst_cl.evaluation.predictions import Prediction
from dst_cl.evaluation.scorer import Scores, score_predictions
from dst_cl.hooks.backbone import Exchange
from dst_cl.hooks.schemas import moment_of
from dst_cl.model.architecture import Architecture
from dst_cl.model.conversation import Conversation, feed_together
from dst_cl.model.devices import choose_device, conversations_at_once
from dst_cl.model.growth import grow, new_tracker
from dst_cl.model.predictor import Predictor
from dst_cl.model.snapshots import resumed
from dst_cl.model.storage.models import read_model, write_model
from dst_cl.registry import Registry


@define(eq=False, repr=False, kw_only=True)
class Tracker(Predictor):
    """`Tracker.load` opens one, and `from_tools` makes one. The constructor is not public."""

    @classmethod
    def load(
        cls, folder: PathLike, *, device: str = "auto", registry: Registry | None = None
    ) -> "Tracker":
        """Open a saved model, or the model of a finished run. It needs no network."""
        path, registry = Path(folder).expanduser(), registry or Registry.installed()
        return open_tracker(path, registry, choose_device(device))._warmed()

    @classmethod
    def from_tools(
        cls,
        tools: PathLike | Sequence[Any] | Mapping[str, Any],
        *,
        device: str = "auto",
        registry: Registry | None = None,
    ) -> "Tracker":
        """Return a tracker for a list or a file of tool definitions, with no training.

        It is the default backbone in its recommended form. Once saved, it can `learn` further.
        """
        registry = registry or Registry.installed()
        schema = load_schema(tools, registry=registry)
        plan = make_plan({}, {}, registry, stream=Stream(()))
        architecture, seed = Architecture(described(plan.backbone)), plan.settings.seed
        protocol = plan.stream.protocol
        tracker = new_tracker(cls, architecture, protocol, registry, choose_device(device), seed)
        grow(tracker, Task("tools", tuple(schema.slots), schema=schema), seed)
        tracker.backbone.eval()
        return tracker._warmed()

    def _warmed(self) -> "Tracker":
        """Build now whatever the backbone and the parsers would build at the first turn."""
        self.conversation()
        self.typed(dict.fromkeys(self.slots, "first"))
        return self

    def save(self, folder: PathLike) -> None:
        """Write a new model folder, whole or not at all."""
        write_model(Path(folder).expanduser(), self)

    def conversation(
        self, domains: Sequence[str] = (), *, now: datetime | str | None = None
    ) -> Conversation:
        """Open a conversation. With `domains`, or functions' names, only those are tracked.

        `now` is the time of each turn that has none of its own. By default, it is the clock's.
        """
        scope = self.given([domains] if isinstance(domains, str) else domains)
        return Conversation(self, scope, None if now is None else moment_of(now))

    def resume(self, snapshot: Mapping[str, Any]) -> Conversation:
        """Return the conversation of a `snapshot`, which another model may have made."""
        return resumed(self, snapshot)

    def feed_many(
        self, conversations: Sequence[Conversation], exchanges: Sequence[Exchange]
    ) -> list[dict[str, str]]:
        """Give each of this tracker's conversations its next turn, in one batch.

        It returns their new states, as `Conversation.feed` would.
        """
        return feed_together(self, conversations, exchanges)

    def predict(
        self, dialogues: Iterable[Dialogue], *, now: datetime | str | None = None
    ) -> Iterator[Prediction]:
        """Yield a prediction for each turn, in order. The tracker carries its own state.

        Under scope `given`, it tracks each dialogue's `domains`, or all if it has none. Dates and
        times count from `now`, or else from the clock.
        """
        remaining, moment = iter(dialogues), moment_of(now)
        while group := list(islice(remaining, conversations_at_once(self.device))):
            yield from self._predict_together(group, moment)

    def evaluate(self, dialogues: Sequence[Dialogue]) -> Scores:
        """Return the scores of labelled dialogues under the tracker's protocol."""
        if not any(dialogue.turns for dialogue in dialogues):
            raise InputError("There are no turns to score.")
        gold = numbered(dialogues)
        return score_predictions(self.predict(gold), gold, self.protocol, self.slots)

    def _predict_together(self, dialogues: Sequence[Dialogue], now: datetime) -> list[Prediction]:
        self.backbone.eval()
        talks = [Conversation(self, self.scope_of(each.domains), now) for each in dialogues]
        made: list[list[Prediction]] = [[] for _ in dialogues]
        for number in range(max(len(dialogue.turns) for dialogue in dialogues)):
            live = {i: d.turns[number] for i, d in enumerate(dialogues) if number < len(d.turns)}
            for i, turn in live.items():
                for function in (each for each in turn.finished if each in self.functions):
                    talks[i].finish(function)
            said = [Exchange(system=turn.system, user=turn.user) for turn in live.values()]
            self.feed_many([talks[i] for i in live], said)
            for i in live:
                made[i].append(_prediction(dialogues[i], number, talks[i]))
        return [prediction for dialogue in made for prediction in dialogue]


def _prediction(dialogue: Dialogue, turn: int, conversation: Conversation) -> Prediction:
    shown = ("truncated", "confidence", "values", "function", "turn_confidence", "calls")
    known = {name: getattr(conversation, name) for name in shown}
    return Prediction(dialogue.id, turn, conversation.state, task=dialogue.task, **known)


def open_tracker(
    folder: Path, registry: Registry, device: torch.device, architecture: Architecture | None = None
) -> Tracker:
    saved = read_model(folder, registry, device, architecture)
    return Tracker(
        device=device, parsers=registry.instances("parser"), **asdict(saved, recurse=False)
    )

"""The phases of one step, epoch by epoch, with a checkpoint after each."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from attrs import asdict, define

from dst_cl.config.settings import Settings
from dst_cl.data.dialogues import Dialogue
from dst_cl.errors import InputError, PluginError
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.observer import Observer
from dst_cl.hooks.step import Phase
from dst_cl.training.batches import draw, replay_count, shuffled_batches
from dst_cl.training.schedule import Schedule
from dst_cl.model.seeds import seed_torch
from dst_cl.model.tracker import Tracker, scores
from dst_cl.learning.updates import Updater
from dst_cl.model.storage.tensors import load_tree, save_tree


@define
class TrainingStats:
    """What a step took, without evaluation."""

    turns: int = 0
    seconds: float = 0.0
    truncated_turns: int = 0

    @contextmanager
    def timed(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - began


@define
class Training:
    tracker: Tracker
    settings: Settings
    observer: Observer
    updater: Updater
    dev: Sequence[Dialogue]
    checkpoint: Path | None
    effort: TrainingStats

    def run(self, phases: Sequence[Phase]) -> None:
        saved = self._restore()
        for number, phase in enumerate(phases):
            if saved is None or number >= saved["phase"]:
                with _training_only(self.updater.backbone, phase):
                    self._run_phase(number, phase, saved)
                saved = None

    def _run_phase(self, number: int, phase: Phase, saved: dict[str, Any] | None) -> None:
        settings, observer, step = self.settings, self.observer, self.updater.step
        backbone, ranks = self.updater.backbone, step.ranks
        optimizer = self._optimizer()
        course, best = Schedule(), {}
        if saved is not None:
            course, best = Schedule(**saved["course"]), saved["best"]
            moments = {int(place): state for place, state in saved["optimizer"].items()}
            optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})

        with self.effort.timed():
            new, stored = step.examples(phase.dialogues), step.examples(phase.replay)
            extra = step.examples(phase.interlude.dialogues) if phase.interlude else []
        replayed = frozenset(stored)
        replays = replay_count(len(new), len(stored), phase.replay_share)
        sizes = (len(new) + replays, len(extra))
        per_epoch = sum(math.ceil(size / settings.batch_size) for size in sizes)
        epochs = max(phase.epochs, math.ceil(settings.min_updates / per_epoch) if per_epoch else 0)
        planned = epochs * per_epoch
        observer.phase_started(phase.name, epochs, course.updates, planned)
        if teacher := self.updater.teacher:
            # Each process would read every example, where an epoch gives it only its share.
            teacher.expect([*new, *stored] if epochs > ranks.size else ())

        while not course.is_over(epochs, settings.patience):
            with self.effort.timed():
                stage = step.enter(number, course.epoch)
                seed_torch(*stage)
                for part in (phase, phase.interlude):
                    if part and part.before_epoch:
                        part.before_epoch()
                if not ranks.is_rank_zero:
                    seed_torch(*stage, ranks.rank)  # Each share gets dropout of its own.
                rng = step.rng("batches")
                passes = [([*new, *draw(stored, replays, rng)], None), (extra, phase.interlude)]
                backbone.train()
                for examples, interlude in passes:
                    for batch in shuffled_batches(examples, settings.batch_size, rng):
                        for group in optimizer.param_groups:
                            group["lr"] = group["factor"] * course.learning_rate(settings, planned)
                        observer.updated(self.updater.update(optimizer, batch, replayed, interlude))
                        course.updates += 1
                        self.effort.turns += sum(example.turns for example in batch)
                optimizer.zero_grad()
                for regularizer in self.updater.recipe.regularizers:
                    regularizer.after_epoch(step)
                ranks.broadcast_weights(backbone)

            jga = scores(self.tracker, self.dev, ranks).jga if phase.select and self.dev else None
            if course.end_epoch(jga):
                best = {
                    name: value.to("cpu", copy=True)
                    for name, value in backbone.state_dict().items()
                }
            self._save(number, course, optimizer, best)
            observer.epoch_ended(course.epoch, jga)
        if best:
            backbone.load_state_dict(best)

    def _optimizer(self) -> torch.optim.Optimizer:
        parameters = self.updater.step.parameters
        pretrained = self.updater.backbone.pretrained_parameters()
        groups = [
            {
                "params": [parameters[name] for name in parameters if (name in pretrained) == old],
                "factor": 1.0 if old else self.settings.fresh_lr_factor,
            }
            for old in (True, False)
        ]
        return torch.optim.AdamW(groups, weight_decay=self.settings.weight_decay, fused=True)

    def _save(
        self, phase: int, course: Schedule, optimizer: torch.optim.Optimizer, best: dict[str, Any]
    ) -> None:
        if self.checkpoint is None or not self.updater.step.ranks.is_rank_zero:
            return
        moments = optimizer.state_dict()["state"]
        state = {
            "phase": phase,
            "course": asdict(course),
            "effort": asdict(self.effort),
            "weights": self.updater.backbone.state_dict(),
            "best": best,
            "optimizer": {str(place): state for place, state in moments.items()},
            "regularizers": {each.name: each.state for each in self.updater.recipe.regularizers},
        }
        save_tree(self.checkpoint, state)

    def _restore(self) -> dict[str, Any] | None:
        if self.checkpoint is None:
            return None
        found = self.updater.step.ranks.all_gather(self.checkpoint.exists())
        if not any(found):
            return None
        if not all(found):
            raise InputError(f"To resume, every machine must be able to read {self.checkpoint}.")
        saved: dict[str, Any] = load_tree(self.checkpoint, self.tracker.device)
        self.updater.backbone.load_state_dict(saved.pop("weights"))
        self.effort = TrainingStats(**saved["effort"])
        for regularizer in self.updater.recipe.regularizers:
            regularizer.state = saved["regularizers"][regularizer.name]
        return saved


@contextmanager
def _training_only(backbone: Backbone, phase: Phase) -> Iterator[None]:
    trainable = {name: each for name, each in backbone.named_parameters() if each.requires_grad}
    names = trainable.keys() if phase.trains is None else phase.trains
    if strangers := names - trainable.keys():
        raise PluginError(
            f"The phase '{phase.name}' names no trainable parameter: {min(strangers)}."
        )
    if not names:
        raise PluginError(f"The phase '{phase.name}' has no parameter to train.")
    for name, parameter in trainable.items():
        parameter.requires_grad_(name in names)
    try:
        yield
    finally:
        for parameter in trainable.values():
            parameter.requires_grad_(True)

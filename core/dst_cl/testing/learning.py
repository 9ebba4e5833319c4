"""Learning the toy stream with a component under test."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from dst_cl.config.recipe import Recipe, described
from dst_cl.config.settings import Settings
from dst_cl.data.streams import Protocol
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.memory import Candidates, MemoryPolicy
from dst_cl.hooks.observer import Observer
from dst_cl.hooks.sources import Source
from dst_cl.model.architecture import Architecture
from dst_cl.model.growth import new_tracker
from dst_cl.model.tracker import Tracker
from dst_cl.registry import Registry
from dst_cl.testing.toy import ToyBenchmark
from dst_cl.training.trainer import Trainer

TASKS = ToyBenchmark().load(Source()).tasks


class FirstDialogues(MemoryPolicy):
    name = "first"

    def rank(self, candidates: Candidates, quota: int) -> Sequence[int]:
        return range(quota)


def start(backbone: Backbone, registry: Registry) -> Tracker:
    architecture = Architecture(described(backbone))
    return new_tracker(Tracker, architecture, Protocol(), registry, torch.device("cpu"), seed=0)


def learn(tracker: Tracker, recipe: Recipe, task: int, epochs: int, lr: float) -> None:
    replay = recipe.replays_by_default()
    settings = Settings(
        epochs=epochs, batch_size=4, lr=lr, precision="fp32", memory_size=8, replay=replay
    )
    Trainer(tracker, recipe, settings, Observer()).learn(TASKS[task])


def reloaded(tracker: Tracker, registry: Registry) -> Tracker:
    with TemporaryDirectory() as folder:
        tracker.save(Path(folder, "model"))
        return Tracker.load(Path(folder, "model"), device="cpu", registry=registry)


def same_weights(one: Tracker, other: Tracker) -> bool:
    ours, theirs = one.backbone.state_dict(), other.backbone.state_dict()
    return ours.keys() == theirs.keys() and all(ours[name].equal(theirs[name]) for name in ours)

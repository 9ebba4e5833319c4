"""Learning the toy stream with a component under test."""

import torch

from dst_cl.config.recipe import Recipe, described
from dst_cl.config.settings import Settings
from dst_cl.data.streams import Protocol
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.observer import Observer
from dst_cl.hooks.sources import Source
from dst_cl.model.storage.models import Architecture
from dst_cl.model.tracker import Tracker, new_tracker
from dst_cl.registry import Registry
from dst_cl.testing.toy import ToyBenchmark
from dst_cl.training.trainer import Trainer

TASKS = ToyBenchmark().load(Source()).tasks


def start(backbone: Backbone, registry: Registry) -> Tracker:
    architecture = Architecture(described(backbone))
    return new_tracker(architecture, Protocol(), registry, torch.device("cpu"), seed=0)


def learn(tracker: Tracker, recipe: Recipe, task: int, epochs: int, lr: float) -> None:
    settings = Settings(epochs=epochs, batch_size=4, lr=lr, precision="fp32", memory_size=8)
    Trainer(tracker, recipe, settings, Observer()).learn(TASKS[task])


def same_weights(one: Tracker, other: Tracker) -> bool:
    ours, theirs = one.backbone.state_dict(), other.backbone.state_dict()
    return ours.keys() == theirs.keys() and all(ours[name].equal(theirs[name]) for name in ours)

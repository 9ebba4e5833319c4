"""The tracker that training starts with: a fresh one, or the `--from` model."""

import logging
from pathlib import Path

import torch
from attrs import evolve

from dst_cl.config.plan import Plan
from dst_cl.config.recipe import described, listed_section
from dst_cl.errors import InputError
from dst_cl.model.architecture import Architecture
from dst_cl.model.growth import add_transform, new_tracker
from dst_cl.model.storage.models import ModelInfo
from dst_cl.model.tracker import Tracker, open_tracker

logger = logging.getLogger(__name__)


def initial_tracker(plan: Plan, device: torch.device) -> Tracker:
    """The `--from` model, or a fresh one."""
    method, protocol = plan.recipe.method, plan.stream.protocol
    asked = Architecture(described(plan.backbone), described(method) if plan.wraps else None)
    if plan.settings.from_model:
        tracker = _opened(plan, asked, device)
    else:
        tracker = new_tracker(Tracker, asked, protocol, plan.registry, device, plan.settings.seed)
    for transform in plan.recipe.transforms[len(tracker.transforms) :]:
        add_transform(tracker, transform, plan.settings.seed)
    return tracker


def _opened(plan: Plan, asked: Architecture, device: torch.device) -> Tracker:
    """The `--from` model, with the options and the protocol that this run asks for."""
    path, protocol = Path(plan.settings.from_model), plan.stream.protocol
    saved = ModelInfo.read(path, plan.registry).architecture
    transforms = listed_section(plan.recipe.transforms)
    _check_architecture(saved, evolve(asked, transforms=transforms), plan.backbone.adjustable)
    tracker = open_tracker(path, plan.registry, device, evolve(saved, backbone=asked.backbone))
    for choice in ("scope", "state"):
        before, now = getattr(tracker.protocol, choice), getattr(protocol, choice)
        if before != now:
            logger.warning("The --from model had %s %s, and this run has %s.", choice, before, now)
    tracker.protocol = protocol
    return tracker


def _check_architecture(
    saved: Architecture, asked: Architecture, adjustable: frozenset[str]
) -> None:
    wrapper = saved.wrapped_by or asked.wrapped_by
    if wrapper and not (saved.wrapped_by and asked.wrapped_by):
        raise InputError(
            f"The method '{wrapper['name']}' changes the model itself, so a model is trained with "
            "it on every task or on none."
        )
    before, now = saved.layer(), asked.layer()
    if (kept := before.pop("transform.names", [])) != now["transform.names"][: len(kept)]:
        raise InputError(
            f"The --from model keeps its transforms. Begin --transform with {','.join(kept)}."
        )
    for key, value in before.items():
        if now.get(key) != value and key.removeprefix("backbone.") not in adjustable:
            raise InputError(f"The --from model has {key} = {value!r}, which cannot be changed.")

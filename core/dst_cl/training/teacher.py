"""The model as it was before this step, which distillers compare the student with."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from attrs import evolve
from torch import Tensor

from dst_cl.config.settings import Settings
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.signals import Output, Tap, Taps
from dst_cl.hooks.step import Example
from dst_cl.hooks.transfer import to_device
from dst_cl.training.batches import in_batches


def teacher_from(backbone: Backbone) -> Backbone:
    return copy.deepcopy(backbone).requires_grad_(False).eval()


class Teacher:
    """A frozen copy of the student. Its taps for an example are cached across epochs."""

    def __init__(self, student: Backbone, taps: frozenset[str], settings: Settings) -> None:
        self.taps = taps
        self._model = teacher_from(student)
        self._collate: Callable[[Sequence[Example]], Any] = student.collate
        self._cache_bytes = settings.teacher_cache_mb << 20
        self._at_once = settings.micro_batch_size or settings.batch_size
        self._expected: Sequence[Example] = ()
        self._cache: dict[Example, Taps] = {}

    def expect(self, examples: Sequence[Example]) -> None:
        """Name the examples of the coming epochs, whose taps are worth caching."""
        self._expected, self._cache = examples if self._cache_bytes else (), {}

    @torch.no_grad()
    def taps_for(self, examples: Sequence[Example], batch: Any, student: Output) -> Taps:
        fed = batch if student.teacher_batch is None else student.teacher_batch
        if fed is batch:
            if self._expected:
                self._cache, self._expected = self._read(self._expected), ()
            if (recalled := self._recall(examples, student.taps)) is not None:
                return recalled
        output: Output = self._model(fed, self.taps)
        return output.taps

    def _read(self, examples: Sequence[Example]) -> dict[Example, Taps]:
        """Cache all the examples or none, since one miss costs its batch a whole pass.

        The batches are fixed, because a row's last bits depend on its batch, and a resumed run
        must equal an unbroken one.
        """
        cache: dict[Example, Taps] = {}
        size = 0
        by_length = sorted(examples, key=lambda example: example.length)
        for batch in in_batches(by_length, self._at_once):
            taps = self._model(self._collate(batch), self.taps).taps
            cache.update(zip(batch, by_example(taps, self.taps, len(batch)), strict=True))
            size += sum(taps[name].values.nbytes for name in self.taps)
            if size * len(examples) > self._cache_bytes * len(cache):
                return {}
        return cache

    def _recall(self, examples: Sequence[Example], student: Taps) -> Taps | None:
        if not all(example in self._cache for example in examples):
            return None
        recalled = {}
        for name in self.taps:
            rows, held = student[name], [self._cache[example][name] for example in examples]
            widths = {each.values.shape[1] for each in (rows, *held)}
            if len(widths) > 1 or len(rows.values) != sum(len(each.values) for each in held):
                return None  # Words that can only be copied make a batch's rows wider.
            joined = to_device(_joined(held, rows.slot_names), rows.values.device)
            places = _order(joined)[_order(rows).argsort()]
            recalled[name] = evolve(rows, values=joined.values.index_select(0, places))
        return recalled


def by_example(taps: Taps, names: frozenset[str], examples: int) -> list[Taps]:
    """Each example's own rows of a batch's taps, on the CPU."""
    found: list[dict[str, Tap]] = [{} for _ in range(examples)]
    for name in names:
        tap = taps[name]
        values, example, slot, position = (
            part.cpu() for part in (tap.values, tap.example, tap.slot, tap.position)
        )
        for place, rows in enumerate(found):
            own = example == place
            rows[name] = Tap(values[own], example[own], slot[own], position[own], tap.slot_names)
    return [*found]


def _joined(taps: Sequence[Tap], slot_names: tuple[str, ...]) -> Tap:
    """Single examples' rows as those of one batch."""
    return Tap(
        torch.cat([tap.values for tap in taps]),
        torch.cat([torch.full_like(tap.example, place) for place, tap in enumerate(taps)]),
        torch.cat([tap.slot_places(slot_names) for tap in taps]),
        torch.cat([tap.position for tap in taps]),
        slot_names,
    )


def _order(tap: Tap) -> Tensor:
    """The rows by example, then slot, then position."""
    return ((tap.example << 40) + ((tap.slot + 1) << 20) + tap.position).argsort(stable=True)

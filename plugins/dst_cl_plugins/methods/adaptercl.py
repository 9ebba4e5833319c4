"""AdapterCL (Madotto et al., 2020): one set of residual adapters for each task."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from attrs import evolve, field, frozen
from attrs.validators import ge
from torch import Tensor, nn

from dst_cl import (
    Backbone,
    Dialogue,
    Example,
    Exchange,
    InputError,
    Method,
    Output,
    Phase,
    Scope,
    Step,
    Task,
    Tracked,
    Turn,
    read_json,
)

_TAP = "summary"
_TURNS_READ_AT_ONCE = 64


class Adapter(nn.Module):
    """A residual bottleneck that starts as the identity."""

    def __init__(self, width: int, bottleneck: int) -> None:
        super().__init__()
        self.down = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, bottleneck), nn.GELU())
        self.up = nn.Linear(bottleneck, width)
        nn.init.zeros_(self.up.weight)
        nn.init.zeros_(self.up.bias)

    def forward(self, _module: nn.Module, _inputs: Any, output: Any) -> Any:
        """A forward hook. Of a module that returns a tuple, it adapts the first item."""
        if isinstance(output, tuple):
            return (self.forward(_module, _inputs, output[0]), *output[1:])
        return output + self.up(self.down(output))


class _Expert(nn.Module):
    """What one task adds: its adapters, and the prototype by which it is chosen."""

    prototype: Tensor

    def __init__(self, slots: Sequence[str], sites: Mapping[str, int], bottleneck: int, width: int):
        super().__init__()
        self.slots = tuple(slots)
        self.adapters = nn.ModuleList(Adapter(size, bottleneck) for size in sites.values())
        self.register_buffer("prototype", torch.full((width,), torch.inf))

    def narrowed(self, scope: Scope) -> Scope:
        return evolve(scope, slots=tuple(slot for slot in scope.slots if slot in self.slots))


@frozen(eq=False)
class _Conversation:
    scope: Scope
    heard: tuple[Exchange, ...] = ()
    summary_sum: Tensor | float = 0.0
    expert: int | None = None
    inner: Any = None


class Adapted(Backbone):
    """Any backbone with adapter sites. Each task's adapters track that task's slots alone."""

    name = "adapted"

    def __init__(self, inner: Backbone, bottleneck: int) -> None:
        super().__init__()
        self.inner = inner
        self.experts = nn.ModuleList()
        self.provides = inner.provides
        self._bottleneck = bottleneck
        self._frozen: frozenset[str] = frozenset()

    @property
    def _experts(self) -> list[_Expert]:
        return [expert for expert in self.experts if isinstance(expert, _Expert)]

    def initialize(self) -> None:
        self.inner.initialize()
        if not self.inner.adapter_sites():
            raise InputError(f"The backbone '{self.inner.name}' offers no sites for adapters.")

    def save(self, folder: Path) -> None:
        (folder / "inner").mkdir()
        self.inner.save(folder / "inner")
        experts = [{"slots": each.slots, "width": len(each.prototype)} for each in self._experts]
        (folder / "adapters.json").write_text(json.dumps(experts), encoding="utf-8")

    def load(self, folder: Path) -> None:
        self.inner.load(folder / "inner")
        for expert in read_json(folder / "adapters.json"):
            self._add_expert(expert["slots"], expert["width"])

    def grow(self, task: Task) -> None:
        existing = frozenset(name for name, _ in self.named_parameters())
        device = next((each.device for each in self.parameters()), torch.device("cpu"))
        self.inner.grow(task)
        self.inner.to(device)
        self._frozen = self.pretrained_parameters().union(existing if self.experts else ())
        self._add_expert(task.slots, self._summaries([Exchange(user="")]).shape[1])
        self._fix_prototype(task)

    def phases(self, step: Step, phase: Phase) -> Sequence[Phase]:
        newest = frozenset(step.parameters) - self._frozen  # A transform has now grown too.
        return [evolve(each, trains=newest) for each in self.inner.phases(step, phase)]

    def after_step(self, step: Step) -> None:
        self.inner.after_step(step)
        self._fix_prototype(step.task)  # Newly trained weights, such as word vectors, moved it.

    def pretrained_parameters(self) -> frozenset[str]:
        return frozenset(f"inner.{name}" for name in self.inner.pretrained_parameters())

    def slot_vectors(self) -> Mapping[str, Tensor]:
        return self.inner.slot_vectors()

    def examples(self, dialogue: Dialogue, scope: Scope) -> list[Example]:
        return self.inner.examples(dialogue, self._experts[-1].narrowed(scope))

    def collate(self, examples: Sequence[Example]) -> Any:
        return self.inner.collate(examples)

    def count_rows(self, examples: Sequence[Example]) -> Mapping[str, int] | None:
        return self.inner.count_rows(examples)

    def forward(self, batch: Any, taps: frozenset[str] = frozenset()) -> Output:
        with self._adapters_of(self._experts[-1]):
            output: Output = self.inner(batch, taps)
        return output

    def start(self, scope: Scope) -> _Conversation:
        return _Conversation(scope)

    def track(
        self, carried: Sequence[_Conversation], exchanges: Sequence[Exchange]
    ) -> list[Tracked]:
        routed = any(each.scope.domains is None for each in carried)
        summaries = self._summaries(exchanges) if routed else torch.zeros(len(carried))
        groups: defaultdict[int, dict[int, _Conversation]] = defaultdict(dict)
        for place, (each, exchange) in enumerate(zip(carried, exchanges, strict=True)):
            summary_sum = each.summary_sum + summaries[place]
            expert = self._choose(each.scope, summary_sum / (len(each.heard) + 1))
            inner = each.inner if expert == each.expert else self._catch_up(each, expert)
            heard = (*each.heard, exchange)
            groups[expert][place] = _Conversation(each.scope, heard, summary_sum, expert, inner)

        answers: dict[int, Tracked] = {}
        for expert, group in groups.items():
            with self._adapters_of(self._experts[expert]):
                tracked = self.inner.track(
                    [each.inner for each in group.values()], [exchanges[place] for place in group]
                )
            for (place, each), answer in zip(group.items(), tracked, strict=True):
                answers[place] = evolve(answer, carried=evolve(each, inner=answer.carried))
        return [answers[place] for place in range(len(carried))]

    def finish(self, carried: _Conversation, function: str) -> _Conversation:
        if carried.expert is None:
            return carried
        return evolve(carried, inner=self.inner.finish(carried.inner, function))

    def _add_expert(self, slots: Sequence[str], width: int) -> None:
        self.experts.append(_Expert(slots, self.inner.adapter_sites(), self._bottleneck, width))

    def _choose(self, scope: Scope, summary: Tensor) -> int:
        """The task whose slots are most like those of the given domains, or else the nearest."""
        asked = set(scope.slots)
        if scope.domains is None:
            fits = [-float((each.prototype.cpu() - summary).norm()) for each in self._experts]
        else:
            fits = [
                len(asked & {*each.slots}) / max(len(asked | {*each.slots}), 1)
                for each in self._experts
            ]
        return max(range(len(fits)), key=lambda place: (fits[place], place))

    def _catch_up(self, conversation: _Conversation, place: int) -> Any:
        """Adapters that take over a conversation hear it from its start."""
        expert = self._experts[place]
        inner = self.inner.start(expert.narrowed(conversation.scope))
        with self._adapters_of(expert):
            for exchange in conversation.heard:
                inner = self.inner.track([inner], [exchange])[0].carried
        return inner

    @contextmanager
    def _adapters_of(self, expert: _Expert) -> Iterator[None]:
        with ExitStack() as hooks:
            for site, adapter in zip(self.inner.adapter_sites(), expert.adapters, strict=True):
                hooks.enter_context(self.inner.get_submodule(site).register_forward_hook(adapter))
            yield

    def _fix_prototype(self, task: Task) -> None:
        turns = [turn for dialogue in task.train for turn in dialogue.turns]
        if exchanges := [Exchange(system=turn.system, user=turn.user) for turn in turns]:
            self._experts[-1].prototype.copy_(self._summaries(exchanges).mean(dim=0))

    @torch.no_grad()
    def _summaries(self, exchanges: Sequence[Exchange]) -> Tensor:
        """[turns, width]. Each is read alone, with no adapter, slot or label to shift it."""
        self.eval()
        examples = [
            self.inner.examples(
                Dialogue("", [Turn(system=each.system, user=each.user)]), Scope(())
            )[0]
            for each in exchanges
        ]
        parts = []
        for start in range(0, len(examples), _TURNS_READ_AT_ONCE):
            batch = self.inner.collate(examples[start : start + _TURNS_READ_AT_ONCE])
            rows = self.inner(batch, frozenset({_TAP})).taps[_TAP]
            parts.append(rows.values[rows.example.argsort()].float().cpu())
        return torch.cat(parts)


class AdapterCl(Method):
    """Freeze the backbone and train one set of adapters for each task (Madotto et al., 2020)."""

    name = "adaptercl"
    requires = frozenset({_TAP})

    @frozen
    class Options:
        bottleneck: int = field(default=100, validator=ge(1))

    def wrap(self, backbone: Backbone) -> Backbone:
        return Adapted(backbone, self.options.bottleneck)

"""The core's side of `Step`: running the backbone on behalf of components."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from random import Random

import torch
from torch import Tensor, nn

from dst_cl.config.settings import Settings
from dst_cl.data.dialogues import Dialogue, domains_of, text_digest
from dst_cl.data.streams import Scope, Task
from dst_cl.hooks.memory import Candidates, MemoryPolicy
from dst_cl.hooks.signals import Losses, Origin, Tap, Taps
from dst_cl.hooks.step import Example, Step
from dst_cl.model.devices import Compute
from dst_cl.model.growth import training_view
from dst_cl.model.seeds import derived_rng
from dst_cl.model.tracker import Tracker
from dst_cl.training.batches import in_batches
from dst_cl.training.gradients import forward_backward
from dst_cl.training.memory import Memory, remember
from dst_cl.training.processes import SINGLE_PROCESS, ProcessGroup
from dst_cl.training.teacher import by_example

_EXAMPLES_READ_AT_ONCE = 32


@contextmanager
def dropout_off(model: nn.Module) -> Iterator[None]:
    """Like `eval()`, but fit for a backward pass, which cuDNN's recurrent layers refuse there."""
    modes = {module: module.training for module in model.modules()}
    rates = {layer: layer.dropout for layer in modes if isinstance(layer, nn.RNNBase)}
    model.eval()
    for layer in rates:
        layer.train().dropout = 0.0
    try:
        yield
    finally:
        for layer, rate in rates.items():
            layer.dropout = rate
        for module, mode in modes.items():
            module.training = mode


class TrackerStep(Step):
    """The step in which `tracker`, already grown for it, learns `task`."""

    def __init__(
        self,
        tracker: Tracker,
        task: Task,
        settings: Settings,
        policy: MemoryPolicy | None = None,
        old_data: Sequence[Dialogue] = (),
        ranks: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        self.task = training_view(tracker, task)
        self.memory = tracker.memory
        self.old_data = tuple(old_data)
        self.batch_size = settings.batch_size
        self.provides = tracker.backbone.provides
        self.ranks = ranks
        self.compute = Compute.choose(str(tracker.device), settings.precision)
        self.number = max(n for n, known in enumerate(tracker.tasks) if known.name == task.name)
        self._tracker = tracker
        self._settings = settings
        self._policy = policy
        self._old_slots = frozenset(s for old in tracker.tasks[: self.number] for s in old.slots)
        self._encoded: dict[tuple[int, Scope], tuple[Dialogue, list[Example]]] = {}
        self._tasks: dict[Example, str] = {}
        self._ids: dict[Example, str] = {}
        self.enter("start")

    def enter(self, *stage: object) -> tuple[object, ...]:
        """Start the random streams anew, at a point that a resumed run also passes."""
        self._stage = (self._settings.seed, self.number, *stage)
        self._rngs: dict[str, Random] = {}
        return self._stage

    @property
    def parameters(self) -> Mapping[str, nn.Parameter]:
        named = self._tracker.backbone.named_parameters()
        return {name: parameter for name, parameter in named if parameter.requires_grad}

    def rng(self, name: str) -> Random:
        if name not in self._rngs:
            self._rngs[name] = derived_rng(*self._stage, name)
        return self._rngs[name]

    def examples(self, dialogues: Sequence[Dialogue]) -> list[Example]:
        return [
            example
            for dialogue in dialogues
            for example in self._examples_of(dialogue, dialogue.domains)
        ]

    def origin(self, examples: Sequence[Example], replayed: frozenset[Example]) -> Origin:
        tasks = tuple(self._tasks[example] for example in examples)
        old = tuple(example in replayed for example in examples)
        return Origin(tasks, old, self._old_slots, self.ids(examples))

    def ids(self, examples: Sequence[Example]) -> tuple[str, ...]:
        return tuple(self._ids[example] for example in examples)

    @torch.no_grad()
    def taps(self, examples: Sequence[Example], names: frozenset[str]) -> list[Taps]:
        backbone, found = self._tracker.backbone, list[Taps]()
        for batch in in_batches(
            examples, self._settings.micro_batch_size or _EXAMPLES_READ_AT_ONCE
        ):
            with dropout_off(backbone), self.compute.autocast():
                taps = backbone(backbone.collate(batch), names).taps
            found += by_example(taps, names, len(batch))
        return found

    def truncated_turns(self) -> int:
        """How many of the turns that were encoded in this step a length limit cut."""
        return sum(example.truncated for example in self._tasks)

    def gradient(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        backbone, parameters = self._tracker.backbone, self.parameters

        def losses_of(part: Sequence[Example]) -> Losses:
            with self.compute.autocast():
                losses: Losses = backbone(backbone.collate(part)).losses
            return losses

        held = {name: each.grad for name, each in parameters.items()}
        at_once = self._settings.micro_batch_size
        with dropout_off(backbone), torch.enable_grad():
            forward_backward(
                examples,
                losses_of,
                backbone.count_rows,
                [*parameters.values()],
                self.ranks,
                at_once,
            )
        gradients = {}
        for name, each in parameters.items():
            gradients[name] = torch.zeros_like(each) if each.grad is None else each.grad
            each.grad = held[name]
        return gradients

    def vectors(self, dialogues: Sequence[Dialogue], tap: str) -> Tensor:
        return self._means([self.examples([dialogue]) for dialogue in dialogues], tap)[:, 0]

    def preview_memory(self) -> tuple[Dialogue, ...]:
        return self.next_memory().get(self.task.name, ())

    def next_memory(self) -> Memory:
        if self._policy is None:
            return self.memory
        dialogues = (*self.memory.get(self.task.name, ()), *self.task.train)
        slots = self.task.slots

        def slot_vectors(tap: str) -> Tensor:
            examples = [self._examples_of(dialogue, domains_of(slots)) for dialogue in dialogues]
            return self._means(examples, tap, slots)

        candidates = Candidates(
            dialogues=dialogues,
            rng=derived_rng(self._settings.seed, self.number, "memory", self._policy.name),
            vectors=lambda tap: self.vectors(dialogues, tap),
            slot_vectors=slot_vectors,
        )
        budget = self._settings.memory_size
        memory = remember(self.memory, self.task.name, candidates, self._policy, budget)
        # Rank 0's choice holds, in case a policy's arithmetic differs between machines.
        places = {id(dialogue): place for place, dialogue in enumerate(dialogues)}
        chosen = self.ranks.all_gather([places[id(each)] for each in memory[self.task.name]])[0]
        return {**memory, self.task.name: tuple(dialogues[place] for place in chosen)}

    def _examples_of(self, dialogue: Dialogue, domains: Sequence[str]) -> list[Example]:
        scope = self._tracker.scope_of(domains)
        if dialogue.unlabelled:
            slots = tuple(slot for slot in scope.slots if slot not in dialogue.unlabelled)
            scope = Scope(slots, scope.domains)
        # The cache holds the dialogue too, so that its id() cannot pass to another.
        key = (id(dialogue), scope)
        if key not in self._encoded:
            examples = self._tracker.backbone.examples(
                self._tracker.protocol.for_training(dialogue), scope
            )
            self._encoded[key] = (dialogue, examples)
            self._tasks |= dict.fromkeys(examples, dialogue.task)
            # Hashed, so that a component's stored state holds no id of an erased dialogue.
            name = f"{dialogue.task}\n{dialogue.id}\n{text_digest(dialogue)}"
            digest = hashlib.sha256(name.encode()).hexdigest()[:16]
            self._ids |= {example: f"{digest}/{n}" for n, example in enumerate(examples)}
        return self._encoded[key][1]

    @torch.no_grad()
    def _means(
        self, groups: Sequence[Sequence[Example]], tap: str, slots: Sequence[str] | None = None
    ) -> Tensor:
        """[groups, slots or 1, width]: the mean of each group's rows, for each slot or in all."""
        backbone = self._tracker.backbone
        owners = {example: place for place, group in enumerate(groups) for example in group}
        columns = 1 if slots is None else len(slots)
        sums, counts = None, torch.zeros(len(groups), columns)
        by_length = sorted(owners, key=lambda example: example.length)
        at_once = self._settings.micro_batch_size or _EXAMPLES_READ_AT_ONCE
        for batch in self.ranks.shard(in_batches(by_length, at_once)):
            with dropout_off(backbone), self.compute.autocast():
                rows: Tap = backbone(backbone.collate(batch), frozenset({tap})).taps[tap]
            owner = torch.tensor([owners[example] for example in batch])[rows.example.cpu()]
            column = torch.zeros_like(owner) if slots is None else rows.slot_places(slots).cpu()
            kept = column >= 0
            cell = (owner[kept], column[kept])
            if sums is None:
                sums = torch.zeros(len(groups), columns, rows.values.shape[1])
            sums.index_put_(cell, rows.values.float().cpu()[kept], accumulate=True)
            counts.index_put_(cell, torch.tensor(1.0), accumulate=True)
        width = max(self.ranks.all_gather(0 if sums is None else sums.shape[2]))
        sums = torch.zeros(len(groups), columns, width) if sums is None else sums
        self.ranks.all_reduce([sums, counts])
        return sums / counts.clamp_min(1)[..., None]

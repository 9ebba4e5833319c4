"""The trainer. Read it from the top: `learn`, `train_phase`, `train_epoch`, `train_step`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from attrs import define, field
from torch.optim import Optimizer

from dst_cl.config.recipe import Recipe
from dst_cl.config.settings import Settings
from dst_cl.data.dialogues import Dialogue
from dst_cl.data.streams import Task
from dst_cl.errors import PluginError
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.distiller import Distiller
from dst_cl.hooks.observer import Observer
from dst_cl.hooks.regularizer import Regularizer
from dst_cl.hooks.signals import Losses
from dst_cl.hooks.step import Example, Interlude, Phase
from dst_cl.model.growth import backbone_names, grow
from dst_cl.model.seeds import seed_torch
from dst_cl.model.storage.tensors import host_copy
from dst_cl.model.tracker import Tracker
from dst_cl.training import retention
from dst_cl.training.batches import draw, epoch_batches, replay_count
from dst_cl.training.checkpoint import Checkpointer, PhaseState, TrainingStats
from dst_cl.training.evaluator import Evaluator
from dst_cl.training.gradients import forward_backward
from dst_cl.training.loss_log import UPDATES_READ_AT_ONCE, LossLog
from dst_cl.training.processes import SINGLE_PROCESS, ProcessGroup
from dst_cl.training.step import TrackerStep
from dst_cl.training.teacher import Teacher


@define
class Trainer:
    """Teaches `tracker` one task at a time, with the components of `recipe`."""

    tracker: Tracker
    recipe: Recipe
    settings: Settings
    observer: Observer
    ranks: ProcessGroup = SINGLE_PROCESS

    # The rest belongs to the task that is being learned.
    step: TrackerStep = field(init=False)
    teacher: Teacher | None = field(init=False)
    stats: TrainingStats = field(init=False)
    losses: LossLog = field(init=False)
    evaluator: Evaluator = field(init=False)

    def learn(
        self, task: Task, earlier: Sequence[Task] = (), checkpoint: Path | None = None
    ) -> TrainingStats:
        """Grow the tracker, train it, select an epoch on dev, and update the memory.

        A task whose dialogues label no slot is learned by growing alone. The `earlier` tasks' data
        is used only if the method or the protocol asks for it. `checkpoint` is written
        between epochs, and continued from if it exists. All that comes before the first epoch is
        then done again, from the same tracker and seed.
        """
        tracker, recipe, settings = self.tracker, self.recipe, self.settings
        if tracker.names.shown:  # A slot has been renamed or removed.
            with backbone_names(tracker, [task, *earlier]) as (task, *earlier):
                return self.learn(task, earlier, checkpoint)
        self.stats = TrainingStats()
        with self.stats.timed():
            if task.partial_labels:
                retention.update_stored_labels(tracker, task)
            grow(tracker, task, settings.seed)
            self.ranks.broadcast_weights(tracker.backbone)
        retention.record_settings(tracker, recipe, settings)
        if not task.teaches_slots:
            retention.update_checks(tracker, task, settings.check_size)
            return self.stats

        with self.stats.timed():
            old = [each for t in earlier for each in t.train if recipe.method.needs_old_data]
            self.step = TrackerStep(tracker, task, settings, recipe.policy, old, self.ranks)
            self.teacher = self._new_teacher()
            self.losses = LossLog(task.name, self.observer)
            self.evaluator = Evaluator(self.step.compute, self.ranks)
            retention.restore_states(tracker, recipe)
            for regularizer in recipe.regularizers:
                regularizer.before_task(self.step)
            memory = tracker.memory if recipe.policy else {}
            stored = [dialogue for dialogues in memory.values() for dialogue in dialogues]
            phases = self._phases(stored)

        dev = self._dev_set(task, earlier, stored)
        checkpointer = Checkpointer(
            checkpoint, tracker, recipe, self.ranks, self.stats, settings.checkpoint_seconds
        )
        state = checkpointer.load() or PhaseState()
        for number, phase in enumerate(phases):
            if number >= state.phase:
                with _training_only(tracker.backbone, phase):
                    self.train_phase(phase, state, dev if phase.select else (), checkpointer)
                state = PhaseState(number + 1)

        with self.stats.timed():
            seed_torch(*self.step.enter("end"))
            tracker.backbone.after_step(self.step)
            self.ranks.broadcast_weights(tracker.backbone)
            retention.consolidate(tracker, recipe, settings, self.step)
            retention.update_checks(tracker, task, settings.check_size)
        self.evaluator.calibrate(tracker, task)
        self.stats.truncated_turns = self.step.truncated_turns()
        del self.step, self.teacher  # They hold a copy of the model and every encoded example.
        return self.stats

    def train_phase(
        self, phase: Phase, state: PhaseState, dev: Sequence[Dialogue], checkpointer: Checkpointer
    ) -> None:
        """Train with a new optimiser until the epochs or the patience run out.

        With `dev` dialogues, the weights end as those of the epoch that scored best on them.
        """
        settings, backbone, schedule = self.settings, self.tracker.backbone, state.schedule
        optimizer = self._new_optimizer()
        state.restore_optimizer(optimizer)
        with self.stats.timed():
            new, stored = self.step.examples(phase.dialogues), self.step.examples(phase.replay)
            extra = self.step.examples(phase.interlude.dialogues) if phase.interlude else []
        sizes = (len(new) + replay_count(len(new), len(stored), phase.replay_share), len(extra))
        per_epoch = sum(math.ceil(size / settings.batch_size) for size in sizes)
        least = settings.min_updates * phase.min_updates_factor
        epochs = max(phase.epochs, math.ceil(least / per_epoch) if per_epoch else 0)
        planned = epochs * per_epoch
        self.observer.phase_started(phase.name, epochs, schedule.updates, planned)
        if self.teacher:
            # Each process would cache every example, where an epoch gives it only its share.
            self.teacher.expect([*new, *stored] if epochs > self.ranks.size else ())

        while not schedule.is_over(epochs, settings.patience):
            with self.stats.timed(), _flushing_denormals():
                self.train_epoch(phase, state, optimizer, planned, new, stored, extra)
            jga = self.evaluator.score(self.tracker, dev).jga if dev else None
            if schedule.end_epoch(jga):
                state.best = host_copy(backbone.state_dict())
            checkpointer.save(state, optimizer)
            self.observer.epoch_ended(schedule.epoch, jga)
        if state.best:
            backbone.load_state_dict(state.best)
            self.stats.selected_epochs.append(schedule.best_epoch)

    def train_epoch(
        self,
        phase: Phase,
        state: PhaseState,
        optimizer: Optimizer,
        planned_updates: int,
        new: Sequence[Example],
        stored: Sequence[Example],
        extra: Sequence[Example],
    ) -> None:
        """One pass over the `new` examples and the replayed ones, and then the interlude's."""
        step, settings, schedule = self.step, self.settings, state.schedule
        stage = step.enter(state.phase, schedule.epoch)
        seed_torch(*stage)
        for part in (phase, phase.interlude):
            if part and part.before_epoch:
                part.before_epoch()
        if not self.ranks.is_rank_zero:
            seed_torch(*stage, self.ranks.rank)  # Each process gets dropout of its own.
        rng, replayed = step.rng("batches"), frozenset(stored)
        replays = draw(stored, replay_count(len(new), len(stored), phase.replay_share), rng)

        self.tracker.backbone.train()
        for examples, old, interlude in ((new, replays, None), (extra, [], phase.interlude)):
            for batch in epoch_batches(examples, old, settings, rng):
                rate = phase.lr_factor * schedule.learning_rate(settings, planned_updates)
                for group in optimizer.param_groups:
                    group["lr"] = group["factor"] * rate
                self.train_step(optimizer, batch, replayed, interlude)
                schedule.updates += 1
                self.stats.turns += sum(example.turns for example in batch)
        self.losses.flush()
        optimizer.zero_grad()
        for regularizer in self.recipe.regularizers:
            regularizer.after_epoch(step)
        self.ranks.broadcast_weights(self.tracker.backbone)

    def train_step(
        self,
        optimizer: Optimizer,
        examples: Sequence[Example],
        replayed: frozenset[Example],
        interlude: Interlude | None = None,
    ) -> None:
        """Update the weights on one batch."""
        step, regularizers, clip = self.step, self.recipe.regularizers, self.settings.clip
        parameters = [each for group in optimizer.param_groups for each in group["params"]]
        losses_of = partial(self.compute_losses, replayed=replayed, interlude=interlude)
        size = self.settings.micro_batch_size
        count_rows = partial(self._count_rows, replayed=replayed, interlude=interlude)
        terms = forward_backward(examples, losses_of, count_rows, parameters, self.ranks, size)
        penalties = [(each.name, each.penalty(step)) for each in regularizers]
        penalties += [(t.name, t.penalty(self.tracker.backbone)) for t in self.tracker.transforms]
        for name, penalty in penalties:
            if penalty is not None:
                terms[name] = penalty.detach()
                if penalty.requires_grad:
                    penalty.backward()
        if rewriters := _overriding("rewrite_gradients", regularizers):
            # No rewrite has to cope with NaN.
            self.losses.check([*terms], [each.item() for each in terms.values()])
        for regularizer in rewriters:
            regularizer.rewrite_gradients(step)
        gradients = [each.grad for each in parameters if each.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients).to(parameters[0].device)
        # As under a GradScaler, the fused optimiser skips a step that is not finite by itself.
        vars(optimizer)["found_inf"] = (~self.losses.add(terms, norm)).float()
        on_gpu = step.compute.on_gpu
        if clip and (on_gpu or norm.item() > clip):  # A GPU scales by 1 sooner than it compares.
            torch.nn.utils.clip_grads_with_norm_(parameters, clip, norm)
        with _reporting_changes(regularizers, step):
            optimizer.step()
        if not on_gpu or len(self.losses.pending) >= UPDATES_READ_AT_ONCE:
            self.losses.flush()

    def compute_losses(
        self, examples: Sequence[Example], replayed: frozenset[Example], interlude: Interlude | None
    ) -> Losses:
        """The forward pass: the backbone's loss terms, and each distiller's."""
        backbone, teacher = self.tracker.backbone, self.teacher
        batch, origin = backbone.collate(examples), self.step.origin(examples, replayed)
        if interlude is not None:
            with self.step.compute.autocast():
                output = backbone(batch, interlude.taps)
            return interlude.losses(output.taps, origin)
        with self.step.compute.autocast():
            student = backbone(batch, _taps_read_by(self._distillers, backbone))
            targets = teacher.taps_for(examples, batch, student) if teacher else {}
        losses = dict(student.losses)
        for distiller in self._distillers:
            terms = distiller.losses(student.taps, targets, origin)
            losses |= {f"{distiller.name}/{name}": term for name, term in terms.items()}
        return losses

    @property
    def _distillers(self) -> Sequence[Distiller]:
        """On the first task there is nothing to distil."""
        return self.recipe.distillers if self.step.number > 0 else ()

    def _count_rows(
        self, examples: Sequence[Example], replayed: frozenset[Example], interlude: Interlude | None
    ) -> Mapping[str, int] | None:
        """The count of each term of `compute_losses`, if every component can tell it."""
        backbone = self.tracker.backbone
        if interlude is not None or (rows := backbone.count_rows(examples)) is None:
            return None
        counts = dict(rows)
        for distiller in self._distillers:
            own = rows
            if distiller.counts_rows_of == "new":
                own = backbone.count_rows([e for e in examples if e not in replayed]) or {}
            known = _taps_read_by([distiller], backbone) <= own.keys()
            if not known or (terms := distiller.count_rows(own)) is None:
                return None
            counts |= {f"{distiller.name}/{name}": count for name, count in terms.items()}
        return counts

    def _phases(self, stored: Sequence[Dialogue]) -> Sequence[Phase]:
        usual = Phase(
            dialogues=self.step.task.train,
            epochs=self.settings.epochs,
            replay=stored if self.settings.replay else (),
            replay_share=self.settings.replay_share,
        )
        return self.recipe.method.phases(self.step, self.tracker.backbone.phases(self.step, usual))

    def _dev_set(
        self, task: Task, earlier: Sequence[Task], stored: Sequence[Dialogue]
    ) -> list[Dialogue]:
        selection = self.tracker.protocol.selection
        if selection == "seen" and earlier:
            return [dialogue for seen in (*earlier, task) for dialogue in seen.dev]
        return [*task.dev, *stored] if task.dev and selection != "none" else []

    def _new_teacher(self) -> Teacher | None:
        distillers = [each for each in self._distillers if each.needs_teacher]
        if not distillers:
            return None
        backbone = self.tracker.backbone
        return Teacher(backbone, _taps_read_by(distillers, backbone), self.settings)

    def _new_optimizer(self) -> Optimizer:
        parameters = self.step.parameters
        pretrained = self.tracker.backbone.pretrained_parameters()
        groups = [
            {
                "params": [parameters[name] for name in parameters if (name in pretrained) == old],
                "factor": 1.0 if old else self.settings.fresh_lr_factor,
            }
            for old in (True, False)
        ]
        return torch.optim.AdamW(groups, weight_decay=self.settings.weight_decay, fused=True)


def _taps_read_by(distillers: Sequence[Distiller], backbone: Backbone) -> frozenset[str]:
    wanted = {tap for each in distillers for tap in each.requires | each.optional}
    return frozenset(backbone.provides & wanted)


def _overriding(hook: str, regularizers: Sequence[Regularizer]) -> list[Regularizer]:
    base = getattr(Regularizer, hook)
    return [r for r in regularizers if getattr(getattr(r, hook), "__func__", None) is not base]


@contextmanager
def _reporting_changes(regularizers: Sequence[Regularizer], step: TrackerStep) -> Iterator[None]:
    """Measuring an update costs a copy of the weights, so it is done only if someone listens."""
    listeners = _overriding("after_update", regularizers)
    parameters = step.parameters if listeners else {}
    before = {name: each.detach().clone() for name, each in parameters.items()}
    yield
    changes = {name: parameters[name].detach() - old for name, old in before.items()}
    for regularizer in listeners:
        regularizer.after_update(step, changes)


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """A model that fits its data has vanishing gradients, which a CPU is many times slower at."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def _training_only(backbone: Backbone, phase: Phase) -> Iterator[None]:
    """Freeze every parameter that the phase does not train."""
    trainable = {name: each for name, each in backbone.named_parameters() if each.requires_grad}
    names = trainable.keys() if phase.trains is None else phase.trains
    if missing := names - trainable.keys():
        raise PluginError(f"The phase '{phase.name}' names no trainable parameter: {min(missing)}.")
    if not names:
        raise PluginError(f"The phase '{phase.name}' has no parameter to train.")
    for name, parameter in trainable.items():
        parameter.requires_grad_(name in names)
    try:
        yield
    finally:
        for parameter in trainable.values():
            parameter.requires_grad_(True)

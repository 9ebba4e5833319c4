"""The contract of a backbone."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor

from dst_cl.config.recipe import Recipe, Unnamed
from dst_cl.data.dialogues import Dialogue, Turn
from dst_cl.data.schema import Schema, SlotSchema
from dst_cl.data.streams import Scope, Task
from dst_cl.errors import InputError
from dst_cl.hooks.backbone import Backbone, Exchange
from dst_cl.hooks.component import plain_options
from dst_cl.hooks.signals import Output, Tap
from dst_cl.hooks.step import Example
from dst_cl.model.growth import grow, zero_shot_copy
from dst_cl.model.tracker import Tracker
from dst_cl.testing.contract import Contract, require
from dst_cl.testing.learning import TASKS, learn, reloaded, start
from dst_cl.training.gradients import total
from dst_cl.training.teacher import teacher_from

_SLOT_TAPS = frozenset({"slot_features", "gate_logits"})
_ODD = Dialogue("odd", [Turn(user=""), Turn(system="[SEP] 🙂", user="東京 \x00 " + "very " * 600)])
_DIALOGUES = (*TASKS[0].test[:2], *TASKS[1].test[:3])


def _rows(tap: Tap, first_example: int = 0) -> dict[tuple[int, str | None, int], Tensor]:
    places = zip(tap.example.tolist(), tap.slot.tolist(), tap.position.tolist(), strict=True)
    return {
        (first_example + example, tap.slot_names[slot] if slot >= 0 else None, position): row
        for (example, slot, position), row in zip(places, tap.values, strict=True)
    }


def _examples(tracker: Tracker, dialogues: Sequence[Dialogue] = _DIALOGUES) -> list[Example]:
    scope = Scope(tracker.slots)
    return [example for each in dialogues for example in tracker.backbone.examples(each, scope)]


@torch.no_grad()
def _forward(backbone: Backbone, examples: Sequence[Example]) -> Output:
    output: Output = backbone.eval()(backbone.collate(examples), backbone.provides)
    return output


class BackboneContract(Contract):
    """Checks the `Backbone` that a subclass sets as `component`."""

    component: Backbone
    lr: float = 3e-3
    """A learning rate at which a few epochs lower the loss."""
    _trained: ClassVar[Tracker]

    def untrained(self) -> Tracker:
        return start(self.component, self.registry())

    def trained(self) -> Tracker:
        """After two tasks. It is shared between the tests, which do not change it."""
        if "_trained" not in vars(type(self)):
            tracker = self.untrained()
            for task in range(2):
                learn(tracker, Recipe(Unnamed()), task, epochs=4, lr=self.lr)
            type(self)._trained = tracker
        return self._trained

    def test_training_lowers_the_loss(self) -> None:
        before = self.untrained()
        for task in TASKS[:2]:
            grow(before, task, seed=0)
        first, last = (
            total(_forward(each.backbone, _examples(each, TASKS[1].train)).losses)
            for each in (before, self.trained())
        )
        require(last < first, f"Training took the loss from {first:.3f} to {last:.3f}. Check `lr`.")

    def test_growth_only_adds_parameters(self) -> None:
        tracker = self.untrained()
        for task in (*TASKS, TASKS[0]):
            old = {name: each.clone() for name, each in tracker.backbone.named_parameters()}
            grow(tracker, task, seed=0)
            new = dict(tracker.backbone.named_parameters())
            for name, value in old.items():
                require(
                    name in new and new[name].equal(value),
                    f"grow() changed or resized '{name}'. Put new rows in a new parameter.",
                )

    def test_losses_are_sums_and_counts_that_padding_leaves_alone(self) -> None:
        backbone, examples = self.trained().backbone, _examples(self.trained())
        singles = [_forward(backbone, [example]).losses for example in examples]
        for name, term in _forward(backbone, examples).losses.items():
            parts = [single[name] for single in singles if name in single]
            require(
                term.count == sum(part.count for part in parts)
                and term.total.allclose(torch.stack([p.total for p in parts]).sum(), 1e-3, 1e-3),
                f"The loss '{name}' of a batch is not the sum of its examples'. Mask the padding, "
                "and return Loss.of(rows) in place of a mean.",
            )

    def test_taps_are_labelled_rows_without_padding(self) -> None:
        backbone, examples = self.trained().backbone, _examples(self.trained())
        together = _forward(backbone, examples).taps
        singles = [_forward(backbone, [example]).taps for example in examples]
        for name in sorted(backbone.provides):
            require(name in together, f"`provides` lists '{name}', but forward() does not give it.")
            rows = _rows(together[name])
            require(
                together[name].values.dim() == 2 and len(rows) == len(together[name].values),
                f"The tap '{name}' must be [rows, width], and no two rows may share their "
                "example, slot and position.",
            )
            alone = {
                k: v for i, taps in enumerate(singles) for k, v in _rows(taps[name], i).items()
            }
            require(
                rows.keys() == alone.keys()
                # Columns for words that can only be copied come last, and depend on the batch.
                and all(rows[k][: len(row)].allclose(row, 1e-2, 1e-3) for k, row in alone.items()),
                f"The rows of the tap '{name}' depend on the rest of the batch. Leave padding out.",
            )
            require(
                name not in _SLOT_TAPS or {slot for _, slot, _ in rows} <= {*self.trained().slots},
                f"Each row of the tap '{name}' must name its slot.",
            )

    def test_a_teacher_gives_the_students_rows(self) -> None:
        student = teacher_from(self.trained().backbone).train()
        batch = student.collate(_examples(self.trained()))
        output = student(batch, student.provides)
        fed = batch if output.teacher_batch is None else output.teacher_batch
        teacher = teacher_from(student)
        first, second = (teacher(fed, student.provides).taps for _ in range(2))
        for name in student.provides & output.taps.keys():
            require(
                [*_rows(first[name])] == [*_rows(output.taps[name])],
                f"The tap '{name}' has other rows in training than in eval mode.",
            )
            require(
                first[name].values.equal(second[name].values),
                "forward() is random in eval mode. Use dropout only when self.training is set.",
            )

    def test_odd_input_gives_a_finite_loss_and_a_state(self) -> None:
        backbone = self.trained().backbone
        for scope in (Scope(self.trained().slots), Scope((), ("unknown",))):
            losses = _forward(backbone, backbone.examples(_ODD, scope)).losses
            require(
                total(losses).isfinite(),
                "An empty or long turn, no value, or no slot in scope gave a loss that is not "
                "finite. Return Loss.of(rows), which allows for no rows.",
            )
        require(len([*self.trained().predict([_ODD])]) == len(_ODD.turns), "Track every turn.")

    @torch.no_grad()
    def test_tracking_stays_in_scope_and_changes_nothing(self) -> None:
        backbone = self.trained().backbone.eval()
        for slots in (self.trained().slots, TASKS[0].slots, ()):
            carried = backbone.start(Scope(slots, tuple(task.name for task in TASKS)))
            for turn in (turn for dialogue in TASKS[1].train[:3] for turn in dialogue.turns):
                exchange = Exchange(system=turn.system, user=turn.user)
                (answer,) = backbone.track([carried], [exchange])
                backbone.track([carried], [Exchange(user=TASKS[0].train[0].turns[0].user)])
                (again,) = backbone.track([carried], [exchange])
                require(
                    (answer.state, answer.confidence) == (again.state, again.confidence),
                    "The same turn gave another answer. track() must not change `carried`.",
                )
                require(answer.state.keys() <= {*slots}, "Track only the slots of the scope.")
                require(
                    all(0 <= answer.confidence.get(slot, -1) <= 1 for slot in answer.state),
                    "Give a confidence from 0 to 1 for each slot of the state.",
                )
                carried = answer.carried

    def test_conversations_do_not_affect_each_other(self) -> None:
        tracker = self.trained()
        alone = [each for dialogue in _DIALOGUES for each in tracker.predict([dialogue])]
        require(
            [*tracker.predict(_DIALOGUES)] == alone,
            "A conversation's state depends on what shares its batch. Mask the padding.",
        )

    def test_it_grows_from_slot_names_alone(self) -> None:
        twin = zero_shot_copy(self.trained(), TASKS[2], seed=0)
        require(twin.evaluate(TASKS[2].test).turns, "It must track slots that it never trained on.")

    def test_it_learns_a_task_from_its_schema_alone(self) -> None:
        task, tracker = TASKS[2], reloaded(self.trained(), self.registry())
        slots = [SlotSchema(description="When", type="time"), SlotSchema(allowed=("1", "2", "3"))]
        schema = Schema(dict(zip(task.slots, slots, strict=True)), {task.name: "Take a bus"})
        grow(tracker, Task(task.name, task.slots, schema=schema), seed=0)
        require(
            [*reloaded(tracker, self.registry()).predict(task.test)]
            == [*tracker.predict(task.test)],
            "A model that grew from a schema predicts otherwise once it is loaded. Write what it "
            "keeps of `task.schema` in save().",
        )

    def test_declared_counts_are_those_of_a_forward_pass(self) -> None:
        backbone, examples = self.trained().backbone, _examples(self.trained())
        if (declared := backbone.count_rows(examples)) is not None:
            output = _forward(backbone, examples)
            found = {name: len(tap.values) for name, tap in output.taps.items() if name in declared}
            found |= {name: term.count for name, term in output.losses.items()}
            require(
                all(declared.get(name) == count for name, count in found.items()),
                f"count_rows() gave {dict(declared)}, but forward() gave {found}.",
            )

    def test_its_options_for_a_benchmark_are_valid(self) -> None:
        kind, options = type(self.component), plain_options(self.component.options)
        adjusted = kind.options_for_benchmark(options, frozenset({"unseen"}), frozenset(options))
        require(
            kind(**adjusted).options == self.component.options,
            "options_for_benchmark() must leave the `explicit` options alone, or raise InputError.",
        )

    def test_a_saved_model_is_whole(self) -> None:
        tracker = self.trained()
        try:
            loaded = reloaded(tracker, self.registry())
        except InputError as error:
            raise AssertionError(f"load() must rebuild what save() wrote. {error}") from error
        before, after = (
            total(_forward(e.backbone, _examples(e)).losses) for e in (tracker, loaded)
        )
        require(
            before.allclose(after)
            and [*tracker.predict(_DIALOGUES)] == [*loaded.predict(_DIALOGUES)],
            "A loaded model behaves differently. Keep learned tensors in state_dict(), and write "
            "all else in save().",
        )

    def test_what_it_names_exists(self) -> None:
        backbone = self.trained().backbone
        require(
            backbone.pretrained_parameters() <= dict(backbone.named_parameters()).keys(),
            "pretrained_parameters() must give names from named_parameters().",
        )
        require(
            backbone.adapter_sites().keys() <= dict(backbone.named_modules()).keys(),
            "adapter_sites() must give names from named_modules().",
        )

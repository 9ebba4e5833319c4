"""The contract of a distiller."""

from collections.abc import Mapping, Sequence

import pytest
import torch
from torch import Tensor

from dst_cl.config.recipe import Recipe, Unnamed
from dst_cl.hooks.distiller import Distiller
from dst_cl.hooks.signals import Loss, Losses, Origin, Tap
from dst_cl.model.tracker import Tracker
from dst_cl.testing.contract import Contract, require
from dst_cl.testing.learning import TASKS, FirstDialogues, learn, reloaded, same_weights, start
from dst_cl.testing.toy import ToyBackbone

_EXAMPLES, _WIDTH = 4, 6
_SLOTS = ("old-a", "new-b", "old-c")


def _features(seed: int) -> Tensor:
    """[examples, slots, width]"""
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(_EXAMPLES, len(_SLOTS), _WIDTH, generator=generator).requires_grad_()


def _tap(name: str, features: Tensor, examples: Sequence[int], empty: bool) -> Tap:
    rows = features[[*examples]]
    if name == "summary":
        return Tap(rows.mean(dim=1), torch.arange(len(rows)))
    # Examples have unlike numbers of rows, so that a mean of means differs from the mean.
    kept = torch.arange(len(_SLOTS)) <= torch.tensor(examples)[:, None]
    example, slot = (kept & (not empty)).nonzero(as_tuple=True)
    values = rows[example, slot]
    values = values.log_softmax(dim=1) if name.endswith("log_probs") else values
    return Tap(values, example, slot, slot_names=_SLOTS)


class DistillerContract(Contract):
    """Checks the `Distiller` that a subclass sets as `component`."""

    component: Distiller

    def losses(
        self,
        student: Tensor,
        teacher: Tensor,
        examples: Sequence[int] = range(_EXAMPLES),
        *,
        empty: bool = False,
        optional: bool = True,
    ) -> Losses:
        distiller = self.fresh()
        if not distiller.needs_teacher:
            pytest.skip("It takes its targets from its own state.")
        names = distiller.requires | (distiller.optional if optional else frozenset())
        taps = (
            {name: _tap(name, features, examples, empty) for name in names}
            for features in (student, teacher.detach())
        )
        replayed = tuple(example % 2 == 1 for example in examples)
        tasks = tuple("old" if old else "new" for old in replayed)
        origin = Origin(tasks, replayed, frozenset({"old-a", "old-c"}), tuple(map(str, examples)))
        try:
            losses = distiller.losses(*taps, origin)
        except KeyError as error:
            raise AssertionError(
                f"losses() reads the tap {error}. Add it to `requires`."
            ) from error
        require(
            isinstance(losses, Mapping) and all(isinstance(each, Loss) for each in losses.values()),
            "losses() must return a mapping of names to Loss, such as {'name': Loss.of(rows)}.",
        )
        return dict(losses)

    def gradient(self, student: Tensor, teacher: Tensor) -> Tensor:
        terms = [term.value for term in self.losses(student, teacher).values()]
        loss = sum(terms, torch.zeros(()))
        require(loss.requires_grad, "No gradient reaches the student. Do not detach its taps.")
        return torch.autograd.grad(loss, student)[0]

    def test_the_required_taps_are_enough(self) -> None:
        require(
            self.losses(_features(0), _features(1), optional=False), "Return at least one term."
        )

    def test_it_moves_a_student_that_differs(self) -> None:
        gradient = self.gradient(_features(0), _features(1))
        require(gradient.isfinite().all(), "The gradient is not finite.")
        require(gradient.any(), "The gradient is zero, so this would equal no distillation.")

    def test_it_leaves_a_student_that_is_the_teacher(self) -> None:
        require(
            self.gradient(_features(0), _features(0)).abs().max() < 1e-5,
            "A student that equals its teacher must have a gradient of zero.",
        )

    def test_taps_without_rows_give_a_finite_loss(self) -> None:
        losses = self.losses(_features(0), _features(1), empty=True)
        require(
            all(term.value.isfinite() for term in losses.values()),
            "A tap with no rows gave NaN. Return Loss.of(rows), and take no mean yourself.",
        )

    def test_terms_are_sums_and_counts(self) -> None:
        student, teacher = _features(0), _features(1)
        whole, *parts = (
            self.losses(student, teacher, each) for each in ([0, 1, 2, 3], [0], [1, 2, 3])
        )
        for name, term in whole.items():
            terms = [part[name] for part in parts if name in part]
            require(
                term.count == sum(each.count for each in terms)
                and term.total.allclose(
                    sum((each.total for each in terms), torch.zeros(())), atol=1e-5
                ),
                f"The term '{name}' changes when a batch is split. Give a sum and a count, as "
                "Loss.of(rows) does, and let the core divide.",
            )

    def test_declared_counts_are_those_of_its_terms(self) -> None:
        names = self.component.requires | self.component.optional
        # Every second example is replayed.
        counted = range(0, _EXAMPLES, 2 if self.component.counts_rows_of == "new" else 1)
        rows = {name: len(_tap(name, _features(0), counted, False).values) for name in names}
        if (declared := self.component.count_rows(rows)) is not None:
            found = {name: t.count for name, t in self.losses(_features(0), _features(1)).items()}
            require(declared == found, f"count_rows() gave {declared}, but losses() gave {found}.")

    def learned(self, *, distilled: bool = True, reloading: bool = False) -> Tracker:
        """A toy tracker after three tasks, with a replayed memory."""
        if not self.component.requires <= ToyBackbone.provides:
            pytest.skip("The toy backbone lacks a tap that it requires.")
        registry = self.registry(ToyBackbone)
        tracker, distiller = start(ToyBackbone(), registry), self.fresh()
        for task in range(len(TASKS)):
            recipe = Recipe(Unnamed(), FirstDialogues(), (distiller,) if distilled else ())
            learn(tracker, recipe, task, epochs=1, lr=0.05)
            if reloading:
                tracker, distiller = reloaded(tracker, registry), self.fresh()
        return tracker

    def test_it_changes_training_and_its_state_is_all_that_it_remembers(self) -> None:
        tracker = self.learned()
        require(
            not same_weights(tracker, self.learned(distilled=False)),
            "Three tasks gave the very weights of replay alone, so the distiller did nothing.",
        )
        require(
            same_weights(tracker, self.learned(reloading=True)),
            "A run differs once it is saved and loaded. Keep all that must last in self.state, "
            "and name examples by `origin.ids`.",
        )

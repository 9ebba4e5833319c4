"""The contract of a regularizer."""

from dst_cl.config.recipe import Recipe, Unnamed
from dst_cl.errors import PluginError, TrainingError
from dst_cl.hooks.regularizer import Regularizer
from dst_cl.model.tracker import Tracker
from dst_cl.testing.contract import Contract, require
from dst_cl.testing.learning import TASKS, FirstDialogues, learn, reloaded, same_weights, start
from dst_cl.testing.toy import ToyBackbone


class RegularizerContract(Contract):
    """Checks the `Regularizer` that a subclass sets as `component`."""

    component: Regularizer

    def learned(self, *, regularized: bool = True, reloading: bool = False) -> Tracker:
        """A toy tracker after three tasks, each of which added parameters."""
        registry = self.registry(ToyBackbone)
        tracker, regularizer = start(ToyBackbone(), registry), self.fresh()
        policy = FirstDialogues() if regularizer.uses_memory else None
        for task in range(len(TASKS)):
            recipe = Recipe(Unnamed(), policy, (), (regularizer,) if regularized else ())
            try:
                learn(tracker, recipe, task, epochs=2, lr=0.05)
                if reloading:
                    tracker = reloaded(tracker, registry)
                    regularizer = self.fresh()
            except KeyError as error:
                raise AssertionError(
                    f"KeyError: {error}. State may be empty, and each task may add parameters: "
                    "skip those that the state does not know."
                ) from error
            except (PluginError, TrainingError) as error:
                raise AssertionError(str(error)) from error
        return tracker

    def test_it_changes_training(self) -> None:
        require(
            not same_weights(self.learned(), self.learned(regularized=False)),
            "Three tasks gave the very weights of fine-tuning, so the regularizer did nothing. "
            "If it reads step.memory, set `uses_memory = True`.",
        )

    def test_the_same_seed_gives_the_same_weights(self) -> None:
        require(
            same_weights(self.learned(), self.learned()),
            "Two equal runs differ. Take all randomness from step.rng(self.name).",
        )

    def test_its_state_is_all_that_it_remembers(self) -> None:
        require(
            same_weights(self.learned(), self.learned(reloading=True)),
            "A run differs once it is saved and loaded. Keep all that must last in self.state.",
        )

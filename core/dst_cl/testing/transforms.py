"""The contract of a transform."""

from dst_cl.config.recipe import Recipe, Unnamed
from dst_cl.errors import InputError
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.transform import Transform
from dst_cl.model.growth import add_transform, grow
from dst_cl.model.tracker import Tracker
from dst_cl.testing.contract import Contract, require
from dst_cl.testing.learning import TASKS, learn, reloaded, same_weights, start
from dst_cl.testing.toy import ToyBackbone


class TransformContract(Contract):
    """Checks the `Transform` that a subclass sets as `component`."""

    component: Transform
    backbone: Backbone = ToyBackbone()
    """A backbone that the transform can change, with options that keep it quick."""

    def after_one_task(self) -> Tracker:
        tracker = start(self.backbone, self.registry(type(self.backbone)))
        learn(tracker, Recipe(Unnamed()), 0, epochs=3, lr=0.05)
        return tracker

    def test_joining_a_trained_model_changes_no_prediction(self) -> None:
        tracker = self.after_one_task()
        before = [each.state for each in tracker.predict(TASKS[0].test)]
        add_transform(tracker, self.fresh(), seed=0)
        require(
            [each.state for each in tracker.predict(TASKS[0].test)] == before,
            "apply() changed what the model predicts. Start new modules as the identity.",
        )

    def test_growth_only_adds_parameters(self) -> None:
        tracker = self.after_one_task()
        add_transform(tracker, self.fresh(), seed=0)
        for task in TASKS[1:]:
            old = {name: each.clone() for name, each in tracker.backbone.named_parameters()}
            grow(tracker, task, seed=0)
            new = dict(tracker.backbone.named_parameters())
            require(
                all(name in new and new[name].equal(value) for name, value in old.items()),
                "grow() changed a parameter. Add new ones, under new names.",
            )

    def test_a_saved_model_learns_on_as_the_unsaved_one_does(self) -> None:
        tracker = self.after_one_task()
        add_transform(tracker, self.fresh(), seed=0)
        learn(tracker, Recipe(Unnamed()), 1, epochs=1, lr=0.05)
        advice = "Touch only modules that initialize() builds, and keep state in state_dict()."
        try:
            loaded = reloaded(tracker, self.registry(type(self.backbone)))
        except InputError as error:
            raise AssertionError(f"{advice} {error}") from error
        for each in (tracker, loaded):
            learn(each, Recipe(Unnamed()), 2, epochs=1, lr=0.05)
        require(same_weights(tracker, loaded), f"A loaded model learns differently. {advice}")

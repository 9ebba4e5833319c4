"""The hooks, each through a small component such as a third party would write."""

import json
from importlib.metadata import entry_points
from types import SimpleNamespace
from typing import ClassVar

import pytest
import torch
from attrs import evolve, frozen
from torch import nn

import dst_cl
from dst_cl import Command, Exchange, InputError, Loss, Tracker
from dst_cl.registry import installed_commands
from dst_cl.testing import (
    CommandContract,
    DistillerContract,
    RegularizerContract,
    ToyBackbone,
    TransformContract,
)
from dst_cl.testing.learning import TASKS
from support import DATA, DIALOGUES, MODEL, benchmark_of, same_weights, weights


@pytest.fixture
def knowing(registry):
    def with_components(*components):
        known = dst_cl.Registry(registry.entries())
        for component in components:
            known.add(component)
        return known

    return with_components


class Shifts(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner, self.shifts = inner, nn.ParameterList()

    def forward(self, inputs):
        return sum(self.shifts, self.inner(inputs))


class ShiftFeatures(dst_cl.Transform):
    """Adds a bias to the encoder for each task."""

    name = "shift"

    def apply(self, backbone):
        backbone.encoder = Shifts(backbone.encoder)

    def grow(self, backbone):
        backbone.encoder.shifts.append(torch.zeros(backbone.gate.in_features))


class FreezeGate(dst_cl.Transform):
    """Stops training the gate."""

    name = "freeze"

    def apply(self, backbone):
        backbone.gate.requires_grad_(False)


class TestShiftFeatures(TransformContract):
    component = ShiftFeatures()

    def test_transforms_join_a_saved_model_stack_and_stay(self, run, knowing):
        known = {"registry": knowing(ShiftFeatures, FreezeGate), "epochs": 1}
        plain = run(tasks="taxi", **known)
        one = run(tasks="taxi,hotel", from_model=plain.folder, transform="shift", **known)
        with pytest.raises(InputError, match="Begin --transform with shift"):
            run(from_model=one.folder, transform="freeze", **known)
        both = run(from_model=one.folder, transform="shift,freeze", **known)
        kept = run(from_model=one.folder, **known)
        assert weights(both)["gate.weight"].equal(weights(one)["gate.weight"])
        assert not weights(kept)["gate.weight"].equal(weights(one)["gate.weight"])
        shifts = Tracker.load(kept.folder, registry=known["registry"]).backbone.encoder.shifts
        assert [bool(each.any()) for each in shifts] == [True, True]

    def test_the_kit_catches_one_that_changes_predictions(self):
        class Scrambling(ShiftFeatures):
            def apply(self, backbone):
                backbone.gate.weight.data.neg_()

        checks = type("Checks", (TransformContract,), {"component": Scrambling()})()
        with pytest.raises(AssertionError, match="as the identity"):
            checks.test_joining_a_trained_model_changes_no_prediction()


def test_a_wrap_that_works_in_place_is_applied_once_and_saved(run, knowing):
    class Marking(dst_cl.Method):
        name = "marking"

        def wrap(self, backbone):
            backbone.marks = [*getattr(backbone, "marks", []), "wrapped"]
            return backbone

    folder = run(method=Marking(), tasks="taxi", epochs=1).folder
    assert Tracker.load(folder, registry=knowing(Marking)).backbone.marks == ["wrapped"]


class StoredLogits(dst_cl.Distiller):
    """Holds stored examples to the logits that they had when they were stored."""

    name = "stored-logits"
    requires = frozenset({"gate_logits"})
    needs_teacher = False

    def after_step(self, step):
        examples = step.examples(step.memory[step.task.name])
        for name, taps in zip(step.ids(examples), step.taps(examples, self.requires), strict=True):
            self.state[name] = taps["gate_logits"].values[0]

    def losses(self, student, teacher, origin):
        assert not teacher
        assert [name in self.state for name in origin.ids] == [*origin.replayed]
        rows = student["gate_logits"]
        errors = [
            (rows.values[rows.example == place][0] - self.state[name]).square()
            for place, name in enumerate(origin.ids)
            if name in self.state
        ]
        return {"logits": Loss.of(torch.cat([rows.values[:0, 0], *errors]))}


class TestStoredLogits(DistillerContract):
    component = StoredLogits()


class PathIntegral(dst_cl.Regularizer):
    """Holds each weight by how far it has moved."""

    name = "path"

    def before_task(self, step):
        self.state["start"] = {
            name: each.detach().clone() for name, each in step.parameters.items()
        }
        self.state["weights"], self.state["moved"] = self.state.get("moved", {}), {}

    def after_update(self, step, changes):
        for name, change in changes.items():
            self.state["moved"][name] = self.state["moved"].get(name, 0) + change

    def after_epoch(self, step):
        for name, each in step.parameters.items():
            torch.testing.assert_close(self.state["start"][name] + self.state["moved"][name], each)

    def penalty(self, step):
        start, held = self.state["start"], self.state["weights"]
        terms = [
            (w.abs() * (step.parameters[n] - start[n]).square()).sum() for n, w in held.items()
        ]
        return sum(terms) if terms else None


class TestPathIntegral(RegularizerContract):
    component = PathIntegral()


class TestMicroBatches:
    @pytest.mark.parametrize(
        ("backbone", "method"),
        [("somdst", "kpn"), ("trade", "kpn"), ("t5", "kpn"), ("trade", "lwf")],
    )
    def test_each_part_takes_one_forward_pass(self, run, registry, monkeypatch, backbone, method):
        kind, passes = registry.get("backbone", backbone), []
        forward = kind.forward

        def counted(self, batch, taps=frozenset()):
            passes.append(self.training)
            return forward(self, batch, taps)

        monkeypatch.setattr(kind, "forward", counted)
        tasks = tuple(evolve(t, train=t.train[:2], dev=(), test=t.test[:1]) for t in TASKS[:2])
        few = benchmark_of(dst_cl.Stream(tasks))
        chosen = {"benchmark": few, "method": method, "memory": "random", "epochs": 1}
        results = run(backbone, {"micro_batch_size": 1}, **chosen)
        assert sum(passes) == sum(step.train_turns for step in results.steps)

    def test_wrong_counts_still_give_the_whole_batchs_update(self, run):
        class Extra(ToyBackbone):
            name = "extra"

            def forward(self, batch, taps=frozenset()):
                self.eval()  # Dropout would differ between a whole batch and its parts.
                output = super().forward(batch, taps)
                extra = Loss.of(output.taps["summary"].values.square())
                return evolve(output, losses={**output.losses, "extra": extra})

        whole, parts = (
            weights(run(Extra(), {"micro_batch_size": size}, tasks="taxi", epochs=1))
            for size in (0, 1)
        )
        torch.testing.assert_close(parts, whole, atol=1e-4, rtol=1e-3)


@frozen
class DesignOptions:
    starter: str = "general"


class OldDesign(ToyBackbone):
    name = "toy-v1"
    Options = DesignOptions
    former_defaults: ClassVar = {"starter": "none"}


class NewDesign(ToyBackbone):
    """The toy backbone of a later release."""

    Options = DesignOptions
    defaults: ClassVar = {**ToyBackbone.defaults, "lr": 0.01}

    @classmethod
    def upgraded(cls, record):
        return dict(record) if "starter" in record else {**record, "name": "toy-v1"}

    @classmethod
    def options_for_benchmark(cls, options, domains, explicit):
        saw = "bus" in domains and "starter" not in explicit
        return {**options, "starter": "none"} if saw else options


class TestALaterRelease:
    @pytest.fixture
    def later(self, registry):
        known = dst_cl.Registry(
            each for each in registry.entries() if each.component is not ToyBackbone
        )
        known.add(NewDesign)
        known.add(OldDesign)
        return known

    def test_a_stored_model_has_the_former_defaults(self, run, later):
        old = run(tasks="taxi", epochs=1)
        assert type(Tracker.load(old.folder, registry=later).backbone) is OldDesign
        config = run(from_model=old.folder, registry=later, epochs=1).config
        assert (config["backbone"], config["lr"]) == ({"name": "toy-v1", "starter": "none"}, 0.05)

    def test_a_stored_run_has_them_with_the_same_command(self, run, later):
        old = run(tasks="taxi", epochs=1, out="old")
        again = {"tasks": "taxi", "epochs": 1, "out": "old", "resume": True, "registry": later}
        assert run(**again).steps == old.steps
        assert dst_cl.run(out="old", resume=True, registry=later).steps == old.steps
        with pytest.raises(InputError, match="starter was 'none' and is now 'mine'"):
            run(**again, starter="mine")
        assert same_weights(old, run("toy-v1", tasks="taxi", epochs=1, registry=later))

    @pytest.mark.parametrize(
        ("tasks", "asked", "recorded"),
        [("taxi", None, "general"), ("bus", None, "none"), ("bus", "mine", "mine")],
    )
    def test_a_run_records_the_options_for_its_benchmark(self, run, later, tasks, asked, recorded):
        results = run(tasks=tasks, starter=asked, epochs=1, registry=later)
        assert results.config["backbone"]["starter"] == recorded


class Counting(dst_cl.Inspector):
    name = "counting"

    def label_warnings(self, dialogues, source):
        yield f"{len(dialogues)} dialogues in {source.path.name}"

    def task_warnings(self, tracker, task):
        yield f"learned {task.name} with {len(tracker.slots)} slots"

    def analyse(self, tracker, predictions, tasks, split):
        return {"counted": len(predictions)}


class TestInspectors:
    def test_a_plugins_inspector_adds_to_the_analysis(self, run, registry):
        known = dst_cl.Registry(registry.entries())
        known.add(Counting)
        results = run(tasks="taxi", epochs=1, registry=known)
        analysis = json.loads((results.folder / "analysis.json").read_text())
        assert analysis["counted"] == results.scores.turns
        assert analysis.keys() > {"format", "mistakes", "slot_similarity", "counted"}

    def test_learn_passes_on_its_warnings(self, registry, write_lines, caplog):
        known = dst_cl.Registry(registry.entries())
        known.add(Counting)
        turns = [{"user": "To the zoo", "state": {"taxi-destination": "zoo"}}]
        data = write_lines("one.jsonl", [{"id": "a", "turns": turns}])
        dst_cl.learn(data, out="model", backbone="toy", epochs=1, progress=False, registry=known)
        assert {"1 dialogues in one.jsonl", "learned taxi with 1 slots"} <= {*caplog.messages}

    def test_a_run_without_any_trains_the_same_model(self, run, registry):
        bare = dst_cl.Registry(each for each in registry.entries() if each.kind != "inspector")
        without = run(tasks="taxi", epochs=1, registry=bare)
        assert same_weights(without, run(tasks="taxi", epochs=1))
        assert not (without.folder / "analysis.json").exists()


def test_many_conversations_take_a_turn_together():
    tracker = Tracker.load(MODEL)
    turns = [each.turns[0] for each in DIALOGUES]
    exchanges = [Exchange(system=turn.system, user=turn.user) for turn in turns]
    conversations = [tracker.conversation() for _ in turns]
    alone = [tracker.conversation().feed(turn.user, system=turn.system) for turn in turns]
    assert any(alone)
    assert tracker.feed_many(conversations, exchanges) == alone
    assert [each.state for each in conversations] == alone
    with pytest.raises(InputError, match="each conversation once"):
        tracker.feed_many(conversations[:1] * 2, exchanges[:2])


@pytest.mark.parametrize(
    "command",
    installed_commands().values(),
    ids=lambda command: command.name,
)
def test_the_bundled_commands_keep_the_contract(command):
    checks = type("Checks", (CommandContract,), {"command": command})()
    checks.test_its_target_is_a_click_command_with_help()
    checks.test_its_name_and_summary_fit_the_list_of_commands()


def test_a_plugins_command_is_imported_only_when_called(cli, monkeypatch, caplog):
    @dst_cl.hookimpl
    def commands():
        return [Command("lost", "no_such_module:main", "Is lost."), Command("run", "a:b", "Taken.")]

    plugin = type("Plugin", (), {"dst_cl_commands": staticmethod(commands)})()
    points = [SimpleNamespace(name="a-rival", dist=None, load=lambda: plugin)]
    points += entry_points(group="dst_cl.commands")
    monkeypatch.setattr("dst_cl.registry.entry_points", lambda group: points)
    listed = cli("--help").stdout
    assert "Is lost." in listed
    assert "Taken." not in listed
    assert "'run' of a-rival is left out" in caplog.text
    result = cli("lost")
    assert (result.exit_code, "no_such_module" in result.stderr) == (2, True)


def test_a_command_exports_functions_but_takes_no_bundled_name(monkeypatch):
    @dst_cl.hookimpl
    def commands():
        exports = ("textwrap:shorten", "operator:score")
        return [dst_cl.Command("short", "no_such_module:main", "Shortens.", exports)]

    plugin = type("Plugin", (), {"dst_cl_commands": staticmethod(commands)})()
    points = [SimpleNamespace(name="a-rival", dist=None, load=lambda: plugin)]
    points += entry_points(group="dst_cl.commands")
    monkeypatch.setattr("dst_cl.registry.entry_points", lambda group: points)
    monkeypatch.delitem(vars(dst_cl), "score", raising=False)
    assert {"shorten", "compare", "run"} <= {*dst_cl.__all__}
    assert dst_cl.shorten("one two three", 10) == "one [...]"
    assert dst_cl.score.__module__ == "dst_cl_tools.score"
    del dst_cl.shorten
    assert not hasattr(dst_cl, "lengthen")


def test_a_backbone_adapts_to_a_benchmarks_traits(knowing):
    class Adapting(ToyBackbone):
        name = "adapting"
        defaults_by_trait: ClassVar = {"small": {"epochs": 3}, "noisy": {"lr": 0.5}}

    def settings(**flags):
        flags |= {"backbone": "adapting", "data": DATA}
        return dst_cl.make_plan({}, flags, knowing(Adapting)).settings

    assert (settings().epochs, settings().lr) == (3, ToyBackbone.defaults["lr"])
    assert settings(epochs=2).epochs == 2

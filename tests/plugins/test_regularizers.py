import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from dst_cl import Registry, Tracker
from dst_cl.config.settings import Settings
from dst_cl.model.growth import grow
from dst_cl.testing import RegularizerContract, ToyBackbone
from dst_cl.testing.learning import TASKS, start
from dst_cl.training.gradients import total
from dst_cl.training.step import TrackerStep
from dst_cl_plugins.backbones.somdst.backbone import SomDst
from dst_cl_plugins.backbones.trade.backbone import Trade
from dst_cl_plugins.regularizers.ewc import Ewc
from dst_cl_plugins.regularizers.gem import AveragedGem, Gem, project
from support import same_weights

REGULARIZERS = [entry.component() for entry in Registry.installed().entries("regularizer")]


class TestEveryRegisteredRegularizer(RegularizerContract):
    @pytest.fixture(autouse=True, params=[*REGULARIZERS, Ewc(per_task=True)], ids=lambda r: r.name)
    def _regularizer(self, request):
        self.component = request.param


def step_of(tracker, task):
    grow(tracker, task, seed=0)
    return TrackerStep(tracker, task, Settings(precision="fp32"))


class TestEwc:
    @pytest.fixture(params=["somdst", "trade"])
    def tracker(self, request, registry, encoder):
        backbones = {"somdst": SomDst(encoder=encoder), "trade": Trade(width=8, word_pieces="")}
        return start(backbones[request.param], registry)

    def test_the_fisher_equals_a_brute_force_one(self, tracker):
        step, ewc, backbone = step_of(tracker, TASKS[0]), Ewc(samples=0), tracker.backbone.train()
        before = {name: each.clone() for name, each in backbone.named_parameters()}
        ewc.after_step(step)
        examples = step.examples(TASKS[0].train)
        expected = {name: torch.zeros_like(each) for name, each in before.items()}
        for example in examples:
            backbone.eval().zero_grad()
            total(backbone(backbone.collate([example])).losses).backward()
            for name, each in backbone.named_parameters():
                if each.grad is not None:
                    expected[name] += each.grad.to_dense() ** 2 / len(examples)
        (anchor,) = ewc.state["anchors"]
        torch.testing.assert_close(anchor["fisher"], expected)
        torch.testing.assert_close(anchor["weights"], before, atol=0, rtol=0)

    def test_recurrent_layers_are_in_train_mode_and_dropout_is_off(self, tracker):
        """cuDNN refuses a backward pass through a recurrent layer in eval mode."""
        step, modes = step_of(tracker, TASKS[0]), set()
        for module in tracker.backbone.eval().modules():
            if isinstance(module, torch.nn.GRU | torch.nn.Dropout):
                module.register_forward_hook(
                    lambda m, *_: modes.add((type(m).__name__, m.training))
                )
        Ewc(samples=2).after_step(step)
        assert modes == {("GRU", True), ("Dropout", False)}
        assert not any(module.training for module in tracker.backbone.modules())

    def test_the_penalty_is_for_moved_old_weights_alone(self, registry):
        tracker, ewc = start(ToyBackbone(), registry), Ewc(strength=10)
        ewc.after_step(step_of(tracker, TASKS[0]))
        step = step_of(tracker, TASKS[1])
        tracker.backbone.readers[-1].bias.data += 5
        assert ewc.penalty(step) == 0
        tracker.backbone.gate.bias.data += 3
        fisher = ewc.state["anchors"][0]["fisher"]["gate.bias"].sum().item()
        assert fisher > 0
        assert ewc.penalty(step).item() == pytest.approx(10 / 2 * fisher * 3**2)

    def test_the_running_fisher_is_a_decayed_sum(self, registry):
        step = step_of(start(ToyBackbone(), registry), TASKS[0])
        once, twice = Ewc(samples=0), Ewc(samples=0, decay=0.5)
        for ewc in (once, twice, twice):
            ewc.after_step(step)
        first, second = (each.state["anchors"][0]["fisher"]["gate.bias"] for each in (once, twice))
        torch.testing.assert_close(second, 1.5 * first)

    @pytest.mark.parametrize(("per_task", "anchors"), [(False, 1), (True, 3)])
    def test_its_state_grows_only_when_asked(self, run, registry, per_task, anchors):
        results = run(regularizer=[Ewc(per_task=per_task)], epochs=1)
        states = Tracker.load(results.folder, registry=registry).regularizer_states
        assert len(states["ewc"]["anchors"]) == anchors

    def test_strength_zero_equals_fine_tuning(self, run):
        assert same_weights(
            run(regularizer=[Ewc(strength=0)], epochs=2), run(method="finetune", epochs=2)
        )


class TestGem:
    @pytest.mark.parametrize("seed", range(25))
    def test_it_equals_a_general_solver(self, seed):
        rng = np.random.default_rng(seed)
        tasks, size = rng.integers(1, 7), rng.integers(2, 12)
        gradient, rows = rng.normal(size=size), rng.normal(size=(tasks, size))
        solved = minimize(
            lambda x: ((x - gradient) ** 2).sum(),
            np.zeros(size),
            method="SLSQP",
            constraints={"type": "ineq", "fun": lambda x: rows @ x},
            options={"ftol": 1e-14},
        )
        # A constraint's length does not matter, however far the lengths are apart.
        scaled = rows * 10.0 ** rng.integers(-4, 4, size=(tasks, 1))
        projected = project(torch.tensor(gradient).float(), torch.tensor(scaled).float()).numpy()
        assert (rows @ projected > -1e-4).all()
        np.testing.assert_allclose(projected, solved.x, atol=1e-4)

    def test_it_is_untouched_when_nothing_is_violated(self):
        gradient = torch.tensor([1.0, 2.0])
        assert project(gradient, torch.tensor([[1.0, 0.0], [2.0, -1.0]]), margin=0.5) is gradient

    @pytest.mark.parametrize(
        ("gradient", "rows", "expected"),
        [
            ([-1, 2], [[0, 0], [1, 0]], [0, 2]),
            ([-1, 2], [[1, 0], [1, 0], [3, 0]], [0, 2]),
            ([-1, 2], [[1, 0], [-1, 0]], [0, 2]),
            ([-1, 2], [[1, -2]], [0, 0]),
            ([0, 0], [[1, 0]], [0, 0]),
            ([-1, 2], [[0, 0]], [-1, 2]),
        ],
    )
    def test_zero_duplicate_and_opposite_gradients(self, gradient, rows, expected):
        projected = project(torch.tensor(gradient).float(), torch.tensor(rows).float())
        assert projected.tolist() == pytest.approx(expected, abs=1e-6)

    def test_a_margin_is_the_least_weight(self):
        assert project(
            torch.tensor([-0.1, 2.0]), torch.tensor([[1.0, 0.0]]), 0.5
        ).tolist() == pytest.approx([0.4, 2])

    @pytest.mark.parametrize("regularizer", [Gem(samples=0), AveragedGem(samples=0)])
    def test_the_rewritten_gradient_opposes_no_memory(self, registry, regularizer):
        tracker = start(ToyBackbone(), registry)
        tracker.memory = {task.name: task.train[:3] for task in TASKS[:2]}
        step = [step_of(tracker, task) for task in TASKS][-1]
        groups = [*tracker.memory.values()]
        groups = groups if regularizer.name == "gem" else [groups[0] + groups[1]]
        memories = [step.gradient(step.examples(group)) for group in groups]
        for name, parameter in step.parameters.items():
            parameter.grad = (
                None if name == "gate.bias" else 0.01 - sum(each[name] for each in memories)
            )

        def agreements():
            grads = {
                name: each.grad for name, each in step.parameters.items() if each.grad is not None
            }
            return [sum((grads[name] * each[name]).sum() for name in grads) for each in memories]

        assert max(agreements()) < -0.01
        regularizer.rewrite_gradients(step)
        assert min(agreements()) > -1e-5

    @pytest.mark.parametrize("method", ["gem", "agem"])
    def test_the_memory_is_not_replayed(self, run, method):
        ours, plain = (run(method=name, epochs=1) for name in (method, "finetune"))
        assert [step.train_turns for step in ours.steps] == [
            step.train_turns for step in plain.steps
        ]

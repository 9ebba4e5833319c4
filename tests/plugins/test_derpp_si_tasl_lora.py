"""DER++, Synaptic Intelligence, TaSL, LoRA and O-LoRA."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from attrs import evolve
from safetensors.torch import load_file
from torch import nn

import dst_cl
from dst_cl import InputError, Origin, Tap, Tracker
from dst_cl.testing import TransformContract
from dst_cl.testing.learning import TASKS
from dst_cl_plugins.backbones.somdst.backbone import SomDst
from dst_cl_plugins.methods.derpp import DarkExperience, record
from dst_cl_plugins.regularizers.si import SynapticIntelligence
from dst_cl_plugins.regularizers.tasl import Tasl
from dst_cl_plugins.transforms.lora import Lora, lora_layers
from dst_cl_plugins.transforms.olora import OrthogonalLora
from support import assert_same_run, benchmark_of, grown, same_weights, weights

FEW = [evolve(t, train=t.train[:3], dev=t.dev[:1], test=t.test[:1]) for t in TASKS[:2]]
BRIEF = {"benchmark": benchmark_of(dst_cl.Stream(tuple(FEW))), "epochs": 2, "batch_size": 4}


def tap(values, examples, slots, names):
    return Tap(torch.tensor(values), torch.tensor(examples), torch.tensor(slots), slot_names=names)


def step_with(**values):
    parameters = {name: nn.Parameter(torch.tensor(each)) for name, each in values.items()}
    return SimpleNamespace(parameters=parameters)


class TestDer:
    def loss(self, stored, student, replayed=(False, True)):
        der = DarkExperience(weight=0.5)
        der.state = {"kept": {"gate_logits": stored}}
        origin = Origin(("t", "s"), replayed, frozenset(), ("other", "kept"))
        return der.losses({"gate_logits": student}, {}, origin)["gate_logits"].value.item()

    def test_rows_meet_by_slot_name_in_replayed_examples_alone(self):
        stored = record(tap([[1.0, 2.0], [3.0, 4.0], [7.0, 7.0]], [0] * 3, [0, 1, 2], (*"abc",)))
        rows = [[9.0, 9.0], [9.0, 9.0], [3.0, 6.0], [0.0, 2.0]]
        student = tap(rows, [0, 1, 1, 1], [2, 0, 1, 2], ("new", "b", "a"))
        assert self.loss(stored, student) == pytest.approx(0.5 * (0 + 4 + 1 + 0) / 4)
        assert self.loss(stored, student, (False, False)) == 0

    def test_only_the_top_logits_count_and_no_masked_one(self):
        stored = record(tap([[1.0, 5.0, 3.0], [2.0, -1e4, -1e9]], [0, 0], [0, 1], ("a", "b")), 2)
        student = tap([[9.0, 4.0, 0.0, 9.0], [0.0, 9.0, 9.0, 9.0]], [1, 1], [0, 1], ("a", "b"))
        assert self.loss(stored, student) == pytest.approx(0.5 * (1 + 9 + 4) / 3)

    def test_logits_leave_with_their_dialogues_and_are_never_refreshed(self, run, registry):
        first = run(method="derpp", tasks="taxi", epochs=1, memory_size=4)
        both = run(from_model=first.folder, method="derpp", tasks="bus", epochs=1, memory_size=4)
        before, after = (
            Tracker.load(each.folder, registry=registry).regularizer_states["distiller/der"]
            for each in (first, both)
        )
        kept = before.keys() & after.keys()
        assert (len(before), len(after), len(kept)) == (4, 4, 2)
        for name in kept:
            assert after[name]["gate_logits"]["values"].equal(before[name]["gate_logits"]["values"])


def test_si_weighs_each_weight_by_the_loss_that_its_moves_removed():
    si, step = SynapticIntelligence(strength=3, damping=1), step_with(w=[0.0, 0.0])
    weight = step.parameters["w"]

    def learn(*updates):
        si.before_task(step)
        for gradient, change in updates:
            weight.grad = torch.tensor(gradient)
            si.penalty(step)
            weight.grad.zero_()  # Whatever later changes the gradient does not count.
            weight.data += torch.tensor(change)
            si.after_update(step, {"w": torch.tensor(change)})
        si.after_step(step)

    # The first weight has ω = 4 + 6 and Δ = 3, so Ω = 10 / (9 + 1). The second raised the loss.
    learn(([-4.0, 1.0], [1.0, 1.0]), ([-3.0, 1.0], [2.0, 1.0]))
    learn(([2.0, 0.0], [-1.0, 0.0]))  # This adds 2 / (1 + 1).
    assert si.penalty(step) == 0
    weight.data += 5
    assert si.penalty(step).item() == pytest.approx(3 * (1 + 1) * 5**2)


class TestTasl:
    def learn(self, tasl, step, *updates):
        tasl.before_task(step)
        for gradients in updates:
            for weight, gradient in zip(step.parameters.values(), gradients, strict=True):
                weight.grad = torch.tensor([float(gradient)])
            tasl.penalty(step)

    def test_sensitivity_and_uncertainty_are_moving_averages(self):
        tasl = Tasl(smoothing=0.75)
        self.learn(tasl, step_with(w=[-2.0]), [4], [5])
        # |w·g| is 8 and then 10. Its average is 2 and then 4, so it is 6 away both times.
        assert [each.item() for each in tasl.state["averages"]["w"]] == [4, 0.75 * 1.5 + 1.5]

    def test_each_tensor_is_merged_by_the_tasks_that_it_matters_to(self):
        tasl, step = Tasl(quantile=0.5), step_with(both=[1.0], past=[1.0], now=[1.0], never=[1.0])
        self.learn(tasl, step, [1, 1, 0, 0])
        tasl.after_step(step)
        step.parameters["grown"] = nn.Parameter(torch.ones(1))
        self.learn(tasl, step, [2, 0, 1, 0, 0])
        for weight in step.parameters.values():
            weight.data.fill_(11)
        tasl.after_step(step)
        assert [each.item() for each in step.parameters.values()] == pytest.approx(
            [4, 1, 11, 6, 11]
        )
        # A score is quadratic in the gradient.
        assert [*tasl.state["scores"].values()] == pytest.approx([1, 0.7, 0.3 / 4, 0, 0])


@pytest.mark.parametrize("method", ["si", "tasl"])
def test_a_task_that_was_learned_without_it_is_named(run, caplog, method):
    base = run(tasks="taxi", **BRIEF)
    run(from_model=base.folder, method=method, **BRIEF)
    assert f"{method} did not see 'taxi' learned" in caplog.text


class TestLoraContract(TransformContract):
    @pytest.fixture(autouse=True, params=[Lora, OrthogonalLora])
    def _transform(self, request, encoder, monkeypatch):
        self.component, self.backbone = request.param(), SomDst(encoder=encoder)
        few = [evolve(task, train=task.train[:2]) for task in TASKS]
        monkeypatch.setattr("dst_cl.testing.learning.TASKS", few)


class TestLora:
    @pytest.mark.parametrize(
        ("method", "transform"), [("kpn", "lora"), ("adaptercl", "lora"), ("adaptercl", "olora")]
    )
    def test_the_pairs_train_and_no_pretrained_weight(self, run, encoder, method, transform):
        trained = weights(run("somdst", method=method, transform=transform, **BRIEF))
        plain = {n.replace(".base_layer", "").removeprefix("inner."): w for n, w in trained.items()}
        pretrained = load_file(f"{encoder}/model.safetensors")
        assert all(plain[f"encoder.{name}"].equal(value) for name, value in pretrained.items())
        moved = [bool(each.any()) for name, each in trained.items() if "lora_B" in name]
        assert moved == [True] * (2 if transform == "lora" else 4)

    @pytest.mark.parametrize("backbone", ["trade", "pointer"])
    def test_a_backbone_that_trains_no_transformer_is_refused(self, run, backbone):
        with pytest.raises(InputError, match="adapts a pretrained transformer"):
            run(backbone, method="olora", **BRIEF)

    def test_unknown_targets_and_a_missing_peft_are_named(self, encoder, monkeypatch):
        backbone = grown(SomDst(encoder=encoder), [])
        with pytest.raises(InputError, match=r"transform\.lora\.targets.*nowhere"):
            Lora(targets="nowhere").apply(backbone)
        monkeypatch.setattr("dst_cl_plugins.transforms.lora.find_spec", lambda _: None)
        with pytest.raises(InputError, match=r"dst-cl\[lora\]"):
            Lora().apply(backbone)

    def test_a_pair_adds_its_product_times_alpha_over_rank(self, encoder):
        backbone = grown(SomDst(encoder=encoder), [])
        Lora(rank=2, alpha=3, targets="query").apply(backbone)
        (layer,) = lora_layers(backbone)
        inputs = torch.eye(32)[:1]
        assert layer.eval()(inputs).equal(layer.base_layer(inputs))
        down, up = (each.weight for each in layer.modules() if _is_trained_linear(each))
        down.data[:, 0] = torch.tensor([1.0, 2.0])
        up.data[:] = torch.tensor([4.0, -1.0])
        torch.testing.assert_close(layer(inputs), layer.base_layer(inputs) + 3 / 2 * (4 - 2))

    def test_olora_keeps_old_pairs_active_and_penalises_overlap_with_each(self, encoder):
        backbone = grown(SomDst(encoder=encoder), [])
        olora = OrthogonalLora(rank=1, alpha=1, targets="query")
        olora.apply(backbone)
        for start in ([1.0, 0.0], [1.0, -3.0], [2.0, 1.0]):
            olora.grow(backbone)
            (layer,) = lora_layers(backbone)
            down, up = (each.weight for each in layer.modules() if _is_trained_linear(each))
            down.data.zero_()[0, :2] = torch.tensor(start)
            up.data.fill_(1)
        assert olora.penalty(backbone).item() == pytest.approx(0.5 * (2 + 1))
        inputs = torch.eye(32)[:1]
        torch.testing.assert_close(layer.eval()(inputs), layer.base_layer(inputs) + 1 + 1 + 2)

    def test_olora_penalty_reaches_training(self, run):
        free = run("somdst", {"transform.olora.weight": 0}, method="olora", **BRIEF)
        assert not same_weights(free, run("somdst", method="olora", **BRIEF))


def _is_trained_linear(module):
    return isinstance(module, nn.Linear) and module.weight.requires_grad


class Interrupting(dst_cl.Observer):
    """Stops a run after the first epoch of its second task."""

    def task_started(self, name, number, count):
        self.armed = number == 2

    def epoch_ended(self, epoch, jga):
        if self.armed:
            raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("backbone", "method"),
    [
        ("pointer", "derpp"),
        ("trade", "derpp"),
        ("somdst", "si"),
        ("pointer", "tasl"),
        ("t5", "olora"),
    ],
)
def test_a_run_resumes_exactly(run, backbone, method):
    each_epoch = {"checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt):
        run(backbone, each_epoch, method=method, observer=Interrupting(), out="broken", **BRIEF)
    assert [*Path("broken/checkpoint").glob("epoch-1*")]
    resumed = run(backbone, method=method, out="broken", resume=True, **BRIEF)
    assert_same_run(resumed, run(backbone, method=method, **BRIEF))

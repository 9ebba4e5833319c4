from math import exp, log

import pytest
import torch
from safetensors.torch import load_file

import dst_cl
from dst_cl import InputError, Origin, Tap, Tracker
from dst_cl_plugins.methods.emar import Reconsolidation
from support import LATER_METHODS, METHODS, same_weights, weights


def test_these_are_all_the_methods(registry):
    bundled = {e.name for e in registry.entries("method") if e.source == "dst-cl"}
    assert bundled == {*METHODS, *LATER_METHODS}


@pytest.mark.parametrize("backbone", ["somdst", "trade", "pointer", "t5"])
def test_every_method_runs_and_none_equals_another(run, backbone):
    arguments = {
        "tasks": "taxi,hotel,bus",
        "epochs": 2,
        "batch_size": 8,
        "memory_size": 6,
        "lr": 0.005,
    }
    settings = {"regularizer.ewc.samples": 4}
    trained = {}
    methods = [each for each in METHODS if (backbone, each) != ("pointer", "kpn")]
    for method in methods:
        results = run(backbone, settings if method == "ewc" else {}, method=method, **arguments)
        trained[method] = sum(
            each.double().abs().sum().item() for each in weights(results).values()
        )
    assert len({*trained.values()}) == len(methods), str(trained)


def test_replay_beats_fine_tuning(run):
    arguments = {
        "benchmark": "demo",
        "tasks": "restaurant,taxi",
        "epochs": 8,
        "batch_size": 8,
        "lr": 0.02,
    }
    replay, plain = (
        run("trade", {"benchmark.dialogues": 32}, method=method, **arguments)
        for method in ("emr", "finetune")
    )
    assert replay.whole_jga > plain.whole_jga + 15
    assert replay.forgetting < plain.forgetting - 15


def test_components_combine(run):
    results = run(
        "trade", {"regularizer.ewc.samples": 2}, method="kpn", regularizer="ewc,gem", epochs=1
    )
    assert results.config["distill"]["names"] == ["efd", "cpd", "dfd", "gpd"]
    assert results.config["replay"]
    assert not same_weights(results, run("trade", method="kpn", epochs=1))


def test_a_missing_tap_is_named_before_training(run, tmp_path):
    with pytest.raises(InputError, match=r"'dfd' needs the tap decoder_features.*'toy'"):
        run(method="kpn", out="refused")
    assert not (tmp_path / "refused").exists()


def turns(dialogues):
    return sum(len(dialogue.turns) for dialogue in dialogues)


def test_the_upper_bound_trains_on_all_data_so_far(run, registry):
    sizes = [turns(task.train) for task in dst_cl.load_benchmark("toy", registry=registry).tasks]
    steps = run(method="upperbound", epochs=2).steps
    assert [step.train_turns for step in steps] == [2 * sum(sizes[:n]) for n in (1, 2, 3)]


class TestEmar:
    def test_the_loss_is_cross_entropy_on_cosine_similarity(self):
        pull = Reconsolidation(None, {"a": (), "b": ()}, scale=2)
        pull.prototypes = torch.tensor([[5.0, 0.0], [0.0, 1.0]])
        taps = {"summary": Tap(torch.tensor([[3.0, 4.0]]), torch.tensor([0]))}
        (loss,) = pull.losses(taps, Origin(("b",), (False,), frozenset())).values()
        assert loss.value.item() == pytest.approx(-log(exp(1.6) / (exp(1.2) + exp(1.6))))

    def test_each_epoch_is_followed_by_one_pass_over_the_memory(self, run, registry):
        emar, replay = (
            run(**choice, epochs=2, memory_size=99)
            for choice in ({"method": "emar"}, {"memory": "icarl"})
        )
        stored = [
            each
            for held in Tracker.load(emar.folder, registry=registry).memory.values()
            for each in held
        ]
        assert emar.steps[0].train_turns == replay.steps[0].train_turns
        assert emar.steps[2].train_turns == replay.steps[2].train_turns + 2 * turns(stored)


@pytest.mark.parametrize("backbone", ["somdst", "trade", "toy"])
class TestAdapterCl:
    def test_the_backbone_and_old_adapters_stay_bit_for_bit(self, run, backbone):
        first = run(backbone, method="adaptercl", tasks="taxi", epochs=1)
        both = run(backbone, from_model=first.folder, tasks="hotel", epochs=1)
        before, after = weights(first), weights(both)
        assert all(after[name].equal(value) for name, value in before.items())
        assert before["experts.0.adapters.0.up.weight"].any()
        assert after["experts.1.adapters.0.up.weight"].any()

    def test_under_scope_given_the_domains_pick_the_adapters(self, run, registry, backbone):
        results = run(backbone, {"protocol.scope": "given"}, method="adaptercl", epochs=1)
        tracker = Tracker.load(results.folder, registry=registry)
        carried = [tracker.backbone.start(tracker.scope_of([task.name])) for task in tracker.tasks]
        with torch.no_grad():
            answers = tracker.backbone.track(carried, [dst_cl.Exchange(user="A bus , noon")] * 3)
        assert [answer.carried.expert for answer in answers] == [0, 1, 2]


def test_adaptercl_never_trains_pretrained_weights(run, encoder):
    trained = weights(run("somdst", method="adaptercl", tasks="taxi", epochs=1))
    pretrained = load_file(f"{encoder}/model.safetensors")
    assert all(trained[f"inner.encoder.{name}"].equal(value) for name, value in pretrained.items())


def test_adaptercl_finds_the_task_without_a_hint(run):
    assert run(method="adaptercl", lr=0.02).whole_jga > run(method="finetune").whole_jga + 25


def test_a_wrapping_method_cannot_join_or_leave_midway(run):
    for first, second in (("adaptercl", "emr"), ("emr", "adaptercl")):
        base = run(method=first, tasks="taxi", epochs=1)
        with pytest.raises(InputError, match="every task or on none"):
            run(method=second, from_model=base.folder)

import json
import socket
import tomllib
from shutil import copytree, rmtree

import pytest
import torch
from attrs import evolve

import dst_cl
from dst_cl import InputError, Phase, Regularizer, Results, Tracker, TrainingError
from dst_cl.config.settings import Settings
from dst_cl.testing import ToyBackbone, ToyBenchmark
from dst_cl.training.batches import replay_count
from dst_cl.training.evaluator import Evaluator
from dst_cl.training.schedule import Schedule
from support import same_weights, weights


def test_the_folder_holds_what_the_manual_says(run):
    results = run(method="emr", epochs=2)
    folder = results.folder
    names = {path.name for path in folder.iterdir()} - {".lock"}
    assert names == {"analysis.json", "config.toml", "model", "predictions.jsonl", "results.json"}
    assert {path.suffix for path in (folder / "model").rglob("*.*")} == {".json", ".safetensors"}

    document = json.loads((folder / "results.json").read_text())
    assert Results.load(folder) == results
    assert document["config"] == tomllib.loads((folder / "config.toml").read_text())
    assert document["protocol"] == {
        "scope": "all",
        "matching": "any",
        "state": "accumulated",
        "selection": "current",
    }
    assert document["synthetic"]
    assert document["average_jga"] == pytest.approx(sum(s["jga"] for s in document["steps"]) / 3)
    assert document["whole_jga"] == document["steps"][-1]["jga"]
    assert document["mean_task_jga"] == pytest.approx(
        sum(document["steps"][-1]["per_task"].values()) / 3
    )
    line = json.loads((folder / "predictions.jsonl").read_text().splitlines()[0])
    assert ([*line], line["id"], line["task"], line["turn"]) == (
        ["id", "task", "turn", "state"],
        "taxi/test/0",
        "taxi",
        0,
    )


def test_the_seed_decides_the_result(run):
    first, again, other = (run(method="emr", epochs=1, seed=seed) for seed in (1, 1, 2))
    assert same_weights(first, again)
    assert not same_weights(first, other)


def test_a_runs_config_gives_the_run_again(run, registry):
    first = run(method="kpn-encoder", regularizer="agem", epochs=1, tasks="bus,taxi")
    again = dst_cl.run(config=first.folder / "config.toml", registry=registry, progress=False)
    assert again.config == first.config
    assert again.folder.parent.name == "runs"
    assert same_weights(first, again)


def test_measuring_forward_transfer_changes_no_training(run):
    measured, plain = (
        run("trade", method="emr", epochs=1, forward_transfer=on) for on in (True, False)
    )
    assert same_weights(measured, plain)
    first, *later = (step.jga_before for step in measured.steps)
    assert (first, plain.forward_transfer) == (None, None)
    assert measured.forward_transfer == pytest.approx(sum(later) / 2)


def changed_benchmark(change):
    class Changed(ToyBenchmark):
        name = "changed"

        def load(self, source):
            stream = super().load(source)
            return evolve(stream, tasks=tuple(map(change, stream.tasks)))

    return Changed()


def test_tuning_reads_no_test_data(run):
    tuned = run(eval_split="dev", epochs=1)
    without = run(
        benchmark=changed_benchmark(lambda task: evolve(task, test=())), eval_split="dev", epochs=1
    )
    assert (tuned.fingerprint, tuned.scores) == (without.fingerprint, without.scores)


def test_test_data_changes_no_weight(run):
    swapped = changed_benchmark(lambda task: evolve(task, test=task.test[:1]))
    assert same_weights(run("trade", epochs=1), run("trade", benchmark=swapped, epochs=1))


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("current", {("hotel", "dev"), ("taxi", "train")}),
        ("seen", {("hotel", "dev"), ("taxi", "dev")}),
    ],
)
def test_what_an_epoch_is_selected_on(run, monkeypatch, selection, expected):
    seen, evaluate = [], Evaluator.score
    monkeypatch.setattr(Evaluator, "score", lambda *each: seen.append(each[2]) or evaluate(*each))
    run(settings={"protocol.selection": selection}, method="emr", tasks="taxi,hotel", epochs=1)
    assert {(dialogue.task, dialogue.split) for dialogue in seen[-1]} == expected


def test_the_best_epoch_is_kept_and_patience_ends_the_rest(run, monkeypatch):
    snapshots, scores, evaluate = [], iter([10, 50, 20, 30, 99]), Evaluator.score

    def scripted(evaluator, tracker, dev):
        snapshots.append(tracker.backbone.gate.weight.clone())
        return evolve(evaluate(evaluator, tracker, dev), jga=next(scores))

    monkeypatch.setattr(Evaluator, "score", scripted)
    results = run(settings={"patience": 2}, tasks="taxi", epochs=5)
    assert len(snapshots) == 4
    assert weights(results)["gate.weight"].equal(snapshots[1])


def test_learning_rate_schedules():
    def rates(schedule):
        settings = Settings(lr=1.0, warmup=0.2, schedule=schedule)
        return [Schedule(updates=n).learning_rate(settings, 10) for n in (0, 1, 2, 6, 9)]

    assert rates("linear") == [0.5, 1, 1, 0.5, 0.125]
    assert rates("constant") == [0.5, 1, 1, 1, 1]
    course, halved = Schedule(), []
    for jga in [50, *[40] * 8]:
        course.end_epoch(jga)
        halved.append(course.learning_rate(Settings(lr=1.0, schedule="plateau"), 10))
    assert halved == [1, 1, 0.5, 0.5, 0.25, 0.25, 0.125, 0.125, 0.1]


def test_the_share_of_replay():
    assert [replay_count(70, 5, share) for share in (0, 0.3, 0.001)] == [5, 30, 1]
    assert replay_count(70, 0, 0.3) == 0


def test_phases_train_their_own_parameters_on_their_own_data(run):
    class Phased(ToyBackbone):
        name = "phased"

        def phases(self, step, phase):
            only = frozenset({"gate.bias"})
            return [
                Phase(dialogues=phase.dialogues[:1], epochs=phase.epochs, trains=only, select=False)
            ]

    short, long = (run(Phased(), tasks="taxi", epochs=epochs) for epochs in (1, 3))
    assert long.steps[0].train_turns == 3 * len(ToyBenchmark().load(None).tasks[0].train[0].turns)
    assert [
        name for name, each in weights(short).items() if not each.equal(weights(long)[name])
    ] == ["gate.bias"]


@pytest.mark.parametrize(
    ("penalty", "message"),
    [
        (lambda bias: bias.sum() * torch.nan, r"The loss \(poison\)"),
        (lambda bias: (bias - bias).sqrt().sum(), "The gradient"),
    ],
)
@pytest.mark.parametrize("gpu", [False, True])
def test_a_non_finite_number_stops_the_run_without_the_update(run, request, penalty, message, gpu):
    if gpu:
        request.getfixturevalue("as_on_a_gpu")
    watched = []

    class Poison(dst_cl.Regularizer):
        name = "poison"

        def penalty(self, step):
            bias = step.parameters["gate.bias"]
            watched.append((bias, bias.clone()))
            return penalty(bias) if len(watched) == 6 else None

    with pytest.raises(TrainingError, match=f"{message} is not finite"):
        run(regularizer=[Poison()])
    # A GPU goes on to the epoch's end before it reads the numbers.
    assert len(watched) == (8 if gpu else 6)
    assert watched[5][1].equal(watched[6][1] if gpu else watched[5][0])
    assert watched[-1][0].isfinite().all()


@pytest.mark.parametrize("backbone", ["somdst", "trade", "pointer", "t5"])
def test_mixed_precision_reaches_every_weight_that_fp32_does(run, backbone):
    class Reached(Regularizer):
        name = "reached"

        def rewrite_gradients(self, step):
            reached[-1] |= {name for name, each in step.parameters.items() if each.grad is not None}

    reached = []
    settings = {"backbone.teacher_forcing": 0.5} if backbone in ("somdst", "trade") else {}
    arguments = {"method": "kpn-encoder", "tasks": "taxi,bus", "epochs": 2, "batch_size": 32}
    for precision in ("fp32", "bf16"):
        reached.append(set())
        settings["precision"] = precision
        results = run(backbone, settings, regularizer=[Reached(), "agem"], **arguments)
    assert results.compute == "cpu in bf16"
    assert reached[0] == reached[1] != set()
    assert all(each.dtype == torch.float32 for each in weights(results).values())


def test_under_scope_given_a_dialogue_without_domains_is_tracked_in_full(run, registry):
    results = run(settings={"protocol.scope": "given"}, tasks="bus")
    dialogue = dst_cl.Dialogue("d", [dst_cl.Turn(user="A bus , noon")])
    (prediction,) = Tracker.load(results.folder, registry=registry).predict([dialogue])
    assert prediction.state == {"bus-time": "noon"}


class TestSavedModels:
    @pytest.mark.parametrize("backbone", ["somdst", "trade"])
    def test_it_predicts_as_it_did_with_no_network_and_no_labels(
        self, run, encoder, monkeypatch, tmp_path, backbone
    ):
        copytree(encoder, tmp_path / "encoder")
        source = {"somdst": "backbone.encoder", "trade": "backbone.word_pieces"}[backbone]
        lr = {"somdst": 0.005, "trade": 0.03}[backbone]
        settings = {source: "encoder", "fresh_lr_factor": 4.0 if backbone == "somdst" else 1.0}
        results = run(backbone, settings, method="emr", epochs=4, lr=lr, batch_size=4)
        rmtree(tmp_path / "encoder")
        monkeypatch.setattr(socket, "socket", None)

        tracker = Tracker.load(results.folder / "model", device="cpu")
        test = [each for task in ToyBenchmark().load(None).tasks for each in task.test]
        unlabelled = [
            evolve(each, turns=[evolve(turn, state={}) for turn in each.turns]) for each in test
        ]
        saved = [
            json.loads(line)["state"]
            for line in (results.folder / "predictions.jsonl").open(encoding="utf-8")
        ]
        assert any(saved)
        for dialogues in (test, unlabelled):
            assert [prediction.state for prediction in tracker.predict(dialogues)] == saved

    @pytest.mark.parametrize(
        ("file", "change", "message"),
        [
            ("model.json", lambda b: b.replace(b'"format": 3', b'"format": 99'), "Upgrade dst-cl"),
            ("model.json", lambda b: b[:40], "not valid JSON"),
            ("weights.safetensors", lambda b: b[:-9], "damaged"),
            (
                "dialogues.json",
                lambda b: b.replace(b'"user"', b'"usr"'),
                "dialogues.json has changed",
            ),
        ],
    )
    def test_damage_is_named(self, run, registry, file, change, message):
        path = run(method="emr", tasks="taxi", epochs=1).folder / "model" / file
        path.write_bytes(change(path.read_bytes()))
        with pytest.raises(InputError, match=message):
            Tracker.load(path.parent, registry=registry)


class TestStartingFromAModel:
    @pytest.mark.parametrize(
        "choice", [{"method": "kpn-encoder", "regularizer": "ewc"}, {"method": "upperbound"}]
    )
    def test_it_equals_one_run_over_all_tasks(self, run, choice):
        base = run(tasks="taxi,hotel", epochs=2, **choice)
        continued, whole = run(from_model=base.folder, epochs=2, **choice), run(epochs=2, **choice)
        assert same_weights(continued, whole)
        assert continued.start == base.steps[-1].per_task
        assert [step.task for step in continued.steps] == ["bus"]

    @pytest.mark.parametrize("method", ["gem", "ewc"])
    def test_a_plain_base_model_serves_every_method(self, run, method):
        base = run(method="finetune", tasks="taxi", epochs=2)
        assert same_weights(
            run(from_model=base.folder, method=method, epochs=2), run(method=method, epochs=2)
        )

    def test_a_new_domain_is_learned_from_its_own_data_and_the_old_one_stays(self, run, registry):
        base = run(method="emr", tasks="taxi")
        before = weights(base)
        added = run(from_model=base.folder / "model", method="emr", tasks="hotel")
        old_test = ToyBenchmark().load(None).tasks[0].test
        kept = Tracker.load(added.folder, registry=registry).evaluate(old_test).jga
        assert kept >= base.whole_jga - 10 > 50
        assert added.whole_jga >= 60
        assert all(weights(base)[name].equal(value) for name, value in before.items())

    def test_another_policy_or_budget_chooses_the_memory_again(self, run):
        base = run(memory="icarl", tasks="taxi", epochs=1).folder
        choice = {"method": "emr", "memory_size": 4, "epochs": 1}
        assert same_weights(run(from_model=base, **choice), run(**choice))
        plain, cut = (
            run(from_model=base, tasks="bus", method=method, memory_size=0, epochs=1)
            for method in ("finetune", "emr")
        )
        assert cut.steps[0].train_turns == plain.steps[0].train_turns

    def test_new_data_under_a_learned_name_is_not_dropped_in_silence(self, run):
        base = run(tasks="taxi", epochs=1).folder
        other = changed_benchmark(lambda task: evolve(task, train=task.train[1:]))
        with pytest.raises(InputError, match="learned 'taxi' from other training dialogues"):
            run(from_model=base, benchmark=other)

    def test_a_preset_changes_what_it_can_and_the_vectors_may_move(self, run, caplog, tmp_path):
        (tmp_path / "v.txt").write_text("taxi 1 2")
        base = run(
            "trade", {"backbone.vectors": "v.txt"}, method="finetune", tasks="taxi", epochs=1
        )
        assert base.config["backbone"]["vectors"] == str(tmp_path / "v.txt")
        moved = {"backbone.vectors": (tmp_path / "v.txt").rename("w.txt")}
        later = run("trade", moved, from_model=base.folder, preset="paper", tasks="bus", epochs=1)
        assert Tracker.load(later.folder).backbone.options.teacher_forcing == 0.5
        assert "keeps backbone.width = 32" in caplog.text

    def test_what_cannot_work_is_refused_or_reported(self, run, caplog):
        base = run("trade", method="finetune", tasks="taxi", epochs=1).folder
        for arguments, message in (
            ({"tasks": "taxi"}, "already learned every task"),
            ({"tasks": "bus", "method": "upperbound"}, "needs the data of every task"),
            ({"settings": {"backbone.width": 8}}, "backbone.width = 32, which cannot be changed"),
            ({"backbone": "toy"}, "backbone.name = 'trade'"),
        ):
            with pytest.raises(InputError, match=message):
                run(**{"backbone": "trade", **arguments}, from_model=base)
        run(
            "trade",
            {"regularizer.ewc.samples": 1},
            from_model=base,
            method="ewc",
            tasks="bus",
            epochs=1,
        )
        assert "'taxi' was learned without the regularizer 'ewc'" in caplog.text

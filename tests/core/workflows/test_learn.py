"""Adding users' own dialogues to a model, and the gate that guards the old tasks."""

import json
from itertools import count, product
from pathlib import Path

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

import dst_cl
from dst_cl import InputError, RegressionError, Tracker
from dst_cl.data.dialogues import text_digest
from dst_cl.data.records import to_record
from dst_cl.workflows import TaskComparison
from dst_cl.workflows.learn.gate import chance_of_loss
from support import MODEL, contents, said

DEMO = {task.name: task for task in dst_cl.load_benchmark("demo").tasks}


def unmarked(name, start=0, stop=40):
    return [evolve(each, task="", split="") for each in DEMO[name].train[start:stop]]


def only(dialogues, keep):
    return [
        dst_cl.Dialogue(
            each.id,
            [evolve(t, state={s: v for s, v in t.state.items() if keep(s)}) for t in each.turns],
        )
        for each in dialogues
    ]


@pytest.fixture
def learn(write_lines, small):
    numbers = count()

    def learn_small(dialogues, from_model=None, **arguments):
        number = next(numbers)
        return dst_cl.learn(
            write_lines(f"data-{number}.jsonl", map(to_record, dialogues)),
            from_model=from_model,
            **{"out": f"model-{number}", "epochs": 1, "progress": False, **arguments}
            | {"settings": small["pointer"] | arguments.get("settings", {})},
        )

    return learn_small


def test_a_domain_is_added_from_its_own_data_and_the_old_model_is_untouched(learn):
    first = learn(unmarked("taxi"), epochs=15)
    before = contents(first.folder)
    second = learn(unmarked("hotel"), first.folder, epochs=15, max_forgetting=2)
    (taxi,), (old, new) = first.comparisons, second.comparisons
    assert (old.task, old.old, old.dialogues, old.before) == ("taxi", True, 6, taxi.after)
    assert (new.task, new.old, new.before) == ("hotel", False, None)
    assert old.after == old.before > 60
    assert new.after > 60
    assert contents(first.folder) == before


def test_a_check_set_is_never_trained_on_whatever_comes_later(learn):
    dialogues = unmarked("taxi")
    first = learn(dialogues)
    checks = Tracker.load(first.folder).checks["taxi"]
    again = [evolve(each, id=f"other {each.id}", split="train") for each in dialogues]
    dev = [evolve(each, split="dev") for each in (*unmarked("taxi", 40, 43), *dialogues[:9])]
    tracker = Tracker.load(learn(again + dev, first.folder).folder)
    held = {*map(text_digest, tracker.checks["taxi"])}
    assert held == {*map(text_digest, (*checks, *dev[:3]))}
    assert held.isdisjoint(digest for task in tracker.tasks for digest in task.digests)
    stored = [*map(text_digest, tracker.memory["taxi"])]
    assert len(stored) == len({*stored})
    assert held.isdisjoint(stored)


def test_the_dev_share_depends_on_neither_ids_nor_order_and_test_is_not_used(learn):
    dialogues = unmarked("taxi")
    test = [evolve(each, split="test") for each in unmarked("taxi", 40, 50)]
    other = [evolve(each, id=str(n)) for n, each in enumerate(dialogues[::-1] + test)]
    one, two = (Tracker.load(learn(each).folder) for each in (dialogues, other))
    assert one.tasks[0].digests == two.tasks[0].digests
    assert [each.turns for each in one.checks["taxi"]] == [d.turns for d in two.checks["taxi"]]


def test_a_new_slot_is_learned_and_the_stored_dialogues_do_not_deny_it(learn):
    added = "taxi-destination"
    first = learn(only(unmarked("taxi"), lambda slot: slot != added), epochs=12)
    second = learn(unmarked("taxi", 40, 100), first.folder, epochs=12, max_forgetting=2)
    old, new = second.comparisons
    assert old.after >= old.before > 60
    assert new.after > 60 > new.before
    tracker = Tracker.load(second.folder)
    assert {each.unlabelled for each in tracker.checks["taxi"]} == {(), (added,)}
    assert [task.name for task in tracker.tasks] == ["taxi", "taxi"]


def test_a_slot_that_the_new_data_never_fills_is_not_unlearned(learn, caplog):
    first = learn(unmarked("taxi"), epochs=12)
    partial = only(unmarked("taxi", 40, 80), lambda slot: slot != "taxi-destination")
    old, _ = learn(partial, first.folder, epochs=12, memory_size=0).comparisons
    assert old.after > old.before - 10 > 50
    assert "never fills taxi-destination" in caplog.text


@pytest.mark.parametrize(
    ("spell", "tasks"),
    [
        (str.upper, ["taxi"]),
        # These names hold no domain, so the task is named after its file.
        (lambda slot: slot.replace("-", " ").title(), ["taxi", "data-1"]),
    ],
)
def test_a_known_slot_may_be_spelled_another_way(learn, spell, tasks):
    first = learn(unmarked("taxi"))
    respelled = [
        dst_cl.Dialogue(
            each.id,
            [evolve(t, state={spell(s): v for s, v in t.state.items()}) for t in each.turns],
        )
        for each in unmarked("taxi", 40, 60)
    ]
    later = Tracker.load(learn(respelled, first.folder).folder)
    assert later.slots == Tracker.load(first.folder).slots
    assert [*later.memory] == tasks


def test_a_model_keeps_its_method_and_its_sizes(learn):
    first = learn(unmarked("taxi"), method="emar", memory_size=4, check_size=0)
    tracker = Tracker.load(learn(unmarked("hotel"), first.folder).folder)
    assert tracker.training_settings["method"]["name"] == "emar"
    assert ([*map(len, tracker.memory.values())], tracker.checks) == ([2, 2], {})


def test_task_names_a_file_or_picks_from_it(learn):
    both = [*DEMO["taxi"].train[:9], *DEMO["hotel"].train[:9]]

    def names(dialogues, **arguments):
        return [each.task for each in learn(dialogues, **arguments).comparisons]

    assert names(both) == ["taxi", "hotel"]
    assert names(both, task="hotel") == ["hotel"]
    assert names(both[:1], task="cabs") == ["cabs"]
    with pytest.raises(InputError, match="Did you mean 'hotel'"):
        learn(both, task="hotels")


def test_learn_and_run_start_from_each_other(learn, run):
    base = run("pointer", {"check_size": 7}, benchmark="demo", tasks="taxi", epochs=1)
    second = learn(unmarked("taxi", 0, 9), base.folder, max_forgetting=100)
    assert second.comparisons[0].dialogues == 7
    third = run("pointer", benchmark="demo", tasks="taxi,hotel", from_model=second.folder, epochs=1)
    assert ([*third.start], [step.task for step in third.steps]) == (["taxi"], ["hotel"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"out": "."}, "never written over"),
        ({"out": "model-0"}, "never changes"),
        ({"out": "model-0/inside"}, "lies in the --from model"),
        ({"out": "data-0.jsonl/below"}, "Cannot write"),
        ({"max_forgetting": float("nan")}, "0 or more"),
        ({"strict": True}, "needs --max-forgetting"),
        ({"max_forgetting": 2}, "needs a check set"),
        ({"method": "upperbound"}, "needs all the old data"),
        ({"backbone": "somdst", "settings": {}}, "somdst"),
        ({"settings": {"protocol.scope": "given"}}, "not of `learn`"),
    ],
)
def test_bad_usage_is_refused_before_training(learn, monkeypatch, arguments, message):
    base = learn(unmarked("taxi", 0, 4), check_size=0, memory_size=0).folder
    monkeypatch.delattr("dst_cl.training.trainer.Trainer.learn")
    with pytest.raises(InputError, match=message):
        learn(unmarked("hotel", 0, 4), base, **arguments)


def test_a_stop_while_saving_leaves_no_model(learn, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("dst_cl.model.storage.models.write_stored", stop)
    with pytest.raises(KeyboardInterrupt):
        learn(unmarked("taxi", 0, 4), out="models/v1")
    assert [*Path("models").iterdir()] == []


class TestCorrections:
    @pytest.fixture
    def learn(self, write_lines, registry):
        numbers = count()

        def learn_toy(dialogues, from_model=None, **arguments):
            data = write_lines("data.jsonl", map(to_record, dialogues))
            arguments |= {
                "backbone": "toy",
                "method": "emr",
                "registry": registry,
                "progress": False,
            }
            return dst_cl.learn(data, from_model=from_model, out=f"v{next(numbers)}", **arguments)

        return learn_toy

    def test_all_are_learned_from_and_replace_their_stored_copies(self, learn, registry):
        base = learn(unmarked("taxi"), task="cabs")
        old = Tracker.load(base.folder, registry=registry)
        offered = [*unmarked("taxi", 40, 48), old.checks["cabs"][0], old.memory["cabs"][0]]
        fixes = [evolve(each, id=f"fix {each.id}", task="", split="") for each in offered]
        learned = learn(fixes, base.folder, max_forgetting=100, strict=True)
        new = Tracker.load(learned.folder, registry=registry)
        assert {*new.tasks[-1].digests} == {*map(text_digest, fixes)}
        assert new.checks == {"cabs": old.checks["cabs"][1:]}
        assert old.memory["cabs"][0] not in new.memory["cabs"]
        assert [(each.dialogues, each.verdict) for each in learned.comparisons] == [
            (len(old.checks["cabs"]) - 1, "passed"),
            (0, None),
        ]

    def test_they_teach_that_a_value_was_invented(self, learn, registry):
        base = learn(unmarked("taxi")).folder
        fix = [dst_cl.Dialogue("fix", [said("Not to the zoo, for 2", taxi_people="2")])]
        fixed = learn(fix, base).folder
        before, after = (
            next(Tracker.load(each, registry=registry).predict(fix)).state for each in (base, fixed)
        )
        assert "taxi-destination" in before
        assert after == {"taxi-people": "2"}

    def test_a_small_file_that_comes_again_keeps_its_check_set(self, learn, registry):
        base = learn(unmarked("taxi", 0, 20)).folder
        again = learn(unmarked("taxi", 0, 20), base).folder
        assert len(Tracker.load(again, registry=registry).checks["taxi"]) == 5


class TestGate:
    def test_a_fall_that_may_be_chance_is_reported_and_strict_fails_it(
        self, cli, write_lines, monkeypatch
    ):
        fall = TaskComparison(task="t", old=True, dialogues=9, before=73, after=64, p_value=0.2)
        monkeypatch.setattr("dst_cl.workflows.learn.learn._learn_tasks", lambda *_: [fall])
        data = write_lines("hotel.jsonl", map(to_record, unmarked("hotel")))
        command = ["learn", data, "--from", MODEL, "--out"]
        kept = cli(*command, "v2", "--max-forgetting", 2)
        refused = cli(*command, "v3", "--max-forgetting", 2, "--strict")
        assert (kept.exit_code, refused.exit_code, Path("v3").exists()) == (0, 3, False)
        for result in (kept, refused):
            assert "'t' fell from 73.0 to 64.0" in result.stderr
            assert "inconclusive" in result.stdout
        assert "passed" in cli(*command, "v4", "--max-forgetting", 9, "--strict").stdout

    @pytest.mark.parametrize("seed", range(3))
    def test_it_fails_forgetting_and_passes_a_harmless_update(self, learn, seed):
        choice = {"epochs": 10, "seed": seed}
        base = learn(unmarked("taxi", 0, 60), method="finetune", **choice).folder
        with pytest.raises(RegressionError, match="'taxi' fell from"):
            learn(unmarked("hotel"), base, max_forgetting=2, out="v2", **choice)
        assert not Path("v2").exists()
        assert learn(unmarked("taxi", 60, 100), base, max_forgetting=2, **choice).folder.exists()

    def test_the_command_exits_3_and_shows_the_scores(self, learn, cli, write_lines):
        base = learn(unmarked("taxi", 0, 60), method="finetune", epochs=10).folder
        data = write_lines("hotel.jsonl", map(to_record, unmarked("hotel")))
        flags = ["--from", base, "--out", "v2", "--epochs", 10, "--json"]
        result = cli("learn", data, *flags, "--max-forgetting", 2)
        assert (result.exit_code, Path("v2").exists()) == (3, False)
        assert "'taxi' fell" in result.stderr
        assert json.loads(result.stdout)["comparisons"][0]["p_value"] < 0.05

    @pytest.mark.parametrize(
        ("after", "p_value", "fails"),
        [(87.0, 0.01, True), (88.0, 0.01, False), (50.0, 0.06, False)],
    )
    def test_a_drop_must_be_both_large_and_sure(self, after, p_value, fails):
        drop = TaskComparison(
            task="t", old=True, dialogues=9, before=90.0, after=after, p_value=p_value
        )
        assert drop.is_regression(2) == fails

    @given(st.lists(st.integers(-4, 4), max_size=8))
    def test_the_p_value_equals_a_count_of_all_sign_flips(self, losses):
        sums = [*map(sum, product(*((loss, -loss) for loss in losses)))]
        expected = sum(each >= sum(losses) for each in sums) / len(sums)
        assert chance_of_loss(losses) == pytest.approx(expected)

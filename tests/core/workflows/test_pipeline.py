"""`run`, `learn` and `evaluate` are one pipeline, under one protocol."""

import json
import shlex
from pathlib import Path

import pytest
from attrs import evolve
from safetensors.torch import load_file

import dst_cl
from dst_cl import Dialogue, Prediction, Protocol, Schema, SlotSchema, Stream, Task, Tracker
from dst_cl.data import SPLITS
from dst_cl.data.dialogues import text_digest
from dst_cl.data.records import to_record
from dst_cl.evaluation.scorer import correct_turns, score_predictions
from dst_cl.testing import ToyBackbone
from dst_cl.testing.learning import TASKS
from support import benchmark_of, said, weights

TAXI, HOTEL, BUS = TASKS
SWITCHING = Dialogue(
    "d",
    [
        evolve(said("A taxi , Monday", taxi_day="Monday"), active=("taxi",)),
        evolve(said("A hotel , north", taxi_day="Monday", hotel_area="north"), active=("hotel",)),
    ],
)


def watching():
    """A toy backbone, the tasks that it grows for, and the dialogues that it encodes."""
    grown, encoded = [], []

    class Watched(ToyBackbone):
        name = "watched"

        def grow(self, task):
            grown.append(task)
            super().grow(task)

        def examples(self, dialogue, scope):
            encoded.append(dialogue)
            return super().examples(dialogue, scope)

    return Watched(), grown, encoded


@pytest.fixture
def file_of(write_lines):
    def write(*tasks, splits=("train", "dev", "test")):
        marked = [evolve(d, split=split) for t in tasks for split in splits for d in t.split(split)]
        return write_lines("-".join(task.name for task in tasks) + ".jsonl", map(to_record, marked))

    return write


@pytest.fixture
def learn(registry):
    def learn_toy(data, **arguments):
        usual = {"backbone": "toy", "settings": {"precision": "fp32"}, "device": "cpu"}
        return dst_cl.learn(data, progress=False, registry=registry, **usual | arguments)

    return learn_toy


class TestFramed:
    @pytest.mark.parametrize(
        ("state", "carrying", "dropping"),
        [("accumulated", 2, 1), ("framed", 1, 2), ("active", 2, 2)],
    )
    def test_the_tracker_must_drop_a_service_itself(self, state, carrying, dropping):
        protocol, (first, second) = Protocol(state=state), SWITCHING.turns
        for last, correct in ((second.values, carrying), ({"hotel-area": "north"}, dropping)):
            made = [Prediction("d", 0, first.values), Prediction("d", 1, last)]
            assert score_predictions(made, [SWITCHING], protocol, ()).jga == 50 * correct
            assert correct_turns(made, [SWITCHING], protocol) == [correct]

    @pytest.mark.parametrize(
        ("state", "slots"), [("framed", {"hotel-area"}), ("active", {"hotel-area", "taxi-day"})]
    )
    def test_training_states(self, run, state, slots):
        task = Task("both", SWITCHING.slots, [SWITCHING], (), [SWITCHING])
        backbone, grown, encoded = watching()
        results = run(backbone, benchmark=benchmark_of(Stream((task,), Protocol(state=state))))
        assert {frozenset(d.turns[1].state) for d in (*grown[0].train, *encoded)} == {
            frozenset(slots)
        }
        assert (results.whole_jga, results.protocol.state) == (100, state)


class TestAModelKeepsItsProtocol:
    @pytest.fixture
    def given(self, run, file_of):
        return run(settings={"protocol.scope": "given"}, data=file_of(TAXI, HOTEL))

    def test_evaluate_gives_the_runs_score(self, given, registry):
        evaluation = dst_cl.evaluate(given.folder, "taxi-hotel.jsonl", registry=registry)
        assert evaluation.scores == given.scores
        unhinted = evolve(Tracker.load(given.folder, registry=registry), protocol=Protocol())
        assert unhinted.evaluate([*TAXI.test, *HOTEL.test]).jga < given.whole_jga

    def test_predict_uses_domains_or_says_that_it_has_none(
        self, given, registry, write_lines, caplog
    ):
        turns = [{"user": "A taxi , Monday"}]
        told = write_lines("told.jsonl", [{"id": 1, "domains": ["taxi"], "turns": turns}])
        (made,) = dst_cl.predict(given.folder, told, registry=registry)
        assert (made.state, "scope 'given'" in caplog.text) == ({"taxi-day": "Monday"}, False)
        untold = write_lines("untold.jsonl", [{"id": 1, "turns": turns}])
        assert [*dst_cl.predict(given.folder, untold, registry=registry)]
        assert "scope 'given'" in caplog.text

    def test_learning_more_keeps_it(self, given, learn, file_of, registry):
        learn(file_of(BUS), from_model=given.folder, out="next", epochs=1)
        assert Tracker.load("next", registry=registry).protocol.scope == "given"


class TestOneSplitter:
    def test_repeated_dialogues_stay_on_one_side(self, write_lines):
        originals = dst_cl.load_benchmark("demo").tasks[0].train[:40]
        copies = [evolve(d, id=f"{d.id}/{n}", split="") for d in originals for n in range(5)]
        (task,) = dst_cl.load_benchmark(data=write_lines("d.jsonl", map(to_record, copies))).tasks
        train, dev, test = ({*map(text_digest, task.split(name))} for name in SPLITS)
        assert all((train, dev, test))
        assert len(train | dev | test) == len(train) + len(dev) + len(test)

    def test_one_file_gives_one_model_under_run_and_learn(self, run, learn, file_of, registry):
        def only(slot, dialogue, task):
            turns = [
                evolve(t, state={s: v for s, v in t.state.items() if s == slot})
                for t in dialogue.turns
            ]
            return evolve(dialogue, id=f"{task}/{dialogue.id}", task=task, turns=turns)

        halves = (("days", "taxi-day", TAXI.train[:9]), ("goals", "taxi-goal", TAXI.train[9:]))
        tasks = [
            Task(
                name, (), [only(slot, d, name) for d in train], (), [only(slot, TAXI.test[0], name)]
            )
            for name, slot, train in halves
        ]
        results = run(data=file_of(*tasks), method="emr")
        learn("days-goals.jsonl", out="model", method="emr", check_size=0)
        learned = load_file("model/weights.safetensors")
        assert all(learned[name].equal(value) for name, value in weights(results).items())
        stored = Tracker.load(results.folder, registry=registry).memory["days"]
        assert {each.unlabelled for each in stored if each.slots} == {("taxi-goal",)}


class TestSchemas:
    SCHEMA = Schema({"bus-seats": SlotSchema(allowed=("1", "2", "3"))}, {"bus": "Coach tickets"})

    def test_a_task_of_a_schema_alone_is_learned_by_growing(self, run, registry):
        taxi = evolve(TAXI, schema=Schema({"taxi-day": SlotSchema(type="date")}))
        bus = Task("bus", BUS.slots, test=BUS.test, schema=self.SCHEMA)
        backbone, grown, _ = watching()
        stream = Stream((taxi, bus, HOTEL))
        results = run(
            backbone, benchmark=benchmark_of(stream), method="emr", regularizer="ewc", epochs=1
        )
        assert [task.schema for task in grown] == [taxi.schema, self.SCHEMA, Schema()]
        assert [step.train_turns > 0 for step in results.steps] == [True, False, True]
        known = dst_cl.Registry(registry.entries())
        known.add(type(backbone))
        assert Tracker.load(results.folder, registry=known).schema == taxi.schema.merged(
            self.SCHEMA
        )

    def test_only_a_held_out_task_with_new_slots_grows_a_copy(self, run):
        held_out = (
            Task("again", TAXI.slots, test=TAXI.test),
            Task("bus", BUS.slots, test=BUS.test),
        )
        backbone, grown, _ = watching()
        results = run(
            backbone, benchmark=benchmark_of(Stream((TAXI,), held_out=held_out)), epochs=1
        )
        assert [task.name for task in grown] == ["taxi", "bus"]
        assert results.held_out["again"].jga == results.whole_jga


def test_independent_tasks_score_what_each_would_alone_also_when_resumed(run):
    class Stop(dst_cl.Observer):
        def task_ended(self, step):
            raise KeyboardInterrupt

    arguments = {"method": "emr", "regularizer": "ewc", "epochs": 2}
    alone = {
        task.name: run(benchmark=benchmark_of(Stream((evolve(task, dev=()),))), **arguments).scores
        for task in TASKS
    }
    arguments |= {"benchmark": benchmark_of(Stream(TASKS, independent=True)), "out": "out"}
    with pytest.raises(KeyboardInterrupt):
        run(**arguments, observer=Stop())
    results = run(**arguments, resume=True)
    assert results.task_scores == alone
    assert results.mean_task_jga == pytest.approx(sum(each.jga for each in alone.values()) / 3)
    assert results.forgetting is None


def test_the_printed_flags_reproduce_a_recommendation(cli, encoder):
    flags = [
        "--encoder",
        encoder,
        "--tasks",
        "taxi",
        "--epochs",
        1,
        "--set",
        "benchmark.dialogues=4",
    ]
    printed = cli("run", *flags, "--out", "default").stderr
    named = printed.partition("To name this recommendation: ")[2].splitlines()[0]
    assert "--method" in named
    cli("run", *flags, *shlex.split(named), "--out", "named")
    assert Path("named/config.toml").read_text() == Path("default/config.toml").read_text()


def test_results_say_whether_an_epoch_was_selected(run):
    class Unselective(ToyBackbone):
        name = "unselective"

        def phases(self, step, phase):
            return [evolve(phase, select=False)]

    for backbone, selection, epochs in (("toy", "current", [1]), (Unselective(), "none", [])):
        folder = run(backbone, tasks="taxi", epochs=1).folder
        written = json.loads((folder / "results.json").read_text())
        assert written["protocol"]["selection"] == selection
        assert written["steps"][0]["selected_epochs"] == epochs

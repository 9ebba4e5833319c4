import json

import pytest
from attrs import evolve

from dst_cl import Dialogue, InputError, Prediction, Protocol, score
from dst_cl.evaluation.scorer import score_predictions
from dst_cl.workflows.run import stream_metrics
from support import said

SLOTS = ("a-x", "a-y", "b-x")


def scored(turns, states, **protocol):
    predictions = [Prediction("d", number, state) for number, state in enumerate(states)]
    return score_predictions(predictions, [Dialogue("d", turns)], Protocol(**protocol), SLOTS)


@pytest.mark.parametrize(
    ("gold", "predicted", "jga"),
    [
        ({"a_x": "dontcare"}, {}, 0),
        ({"a_x": "dontcare"}, {"a-x": "dontcare"}, 100),
        ({}, {"a-x": "1"}, 0),
        ({}, {"never-heard": "1"}, 0),
        ({"a_x": "none"}, {}, 100),
        ({}, {"a-x": "None", "a-y": " "}, 100),
        ({"a_x": "King's Cross"}, {"a-x": " king's CROSS "}, 100),
        ({"a_x": "2"}, {"a-x": "02"}, 0),
    ],
)
def test_a_turn_is_right_when_the_states_are_equal(gold, predicted, jga):
    assert scored([said("", **gold)], [predicted]).jga == jga


def test_matching_decides_which_spellings_count():
    turns, states = [said("", a_x=["LA", "Los Angeles"])], [{"a-x": "los angeles"}]
    first = scored(turns, states, matching="first")
    assert (first.jga, first.jga_any, scored(turns, states, matching="any").jga) == (0, 100, 100)


def test_state_active_scores_the_annotated_domains_alone():
    turns = [evolve(said("", a_x="1", b_x="2"), active=("b",))]
    states = [{"a-x": "wrong", "b-x": "2"}]
    assert (scored(turns, states, state="active").jga, scored(turns, states).jga) == (100, 0)


def test_slot_metrics_and_errors_equal_those_worked_out_by_hand():
    turns = [said("", a_x="1"), said("", a_x="1", a_y="2"), said("", a_x="1", a_y="2")]
    scores = scored(turns, [{"a-x": "1"}, {"a-x": "9", "b-x": "3"}, {"a-x": "1", "a-y": "2"}])
    assert scores.jga == pytest.approx(200 / 3)
    assert scores.errors == {"missed": 1, "invented": 1, "wrong_value": 1}
    assert scores.slot_accuracy == pytest.approx(100 * 6 / 9)
    assert scores.slot_f1 == pytest.approx(60)  # Precision and recall are both 3/5.
    assert {slot: each.correct for slot, each in scores.slots.items()} == {
        "a-x": 2,
        "a-y": 1,
        "b-x": 0,
    }
    assert scores.slots["a-y"].error_rate == pytest.approx(100 / 3)


def test_slot_accuracy_counts_the_slots_in_scope():
    assert scored([said("", a_x="1")], [{}], scope="given").slot_accuracy == 50


@pytest.mark.parametrize(
    ("rows", "forgetting", "transfer"),
    [
        ([{"a": 80}], None, None),
        ([{"a": 80}, {"a": 50, "b": 90}], 30, -30),
        ([{"a": 80}, {"a": 90, "b": 90}], -10, 10),
        ([{"a": 60}, {"a": 80, "b": 70}, {"a": 50, "b": 40, "c": 99}], 30, -20),
    ],
)
def test_forgetting_and_backward_transfer(rows, forgetting, transfer):
    assert (stream_metrics.forgetting(rows), stream_metrics.backward_transfer(rows)) == (
        forgetting,
        transfer,
    )


def test_forward_transfer():
    assert stream_metrics.forward_transfer([None]) is None
    assert stream_metrics.forward_transfer([None, 10.0, 30.0]) == 20


class TestFiles:
    @pytest.fixture
    def gold(self, write_lines):
        turns = [{"user": "", "state": {"a-x": ["2", "two"]}}, {"user": "", "state": {}}]
        return write_lines("gold.jsonl", [{"id": "d", "turns": turns}])

    def test_the_command_prints_json(self, cli, gold, write_lines):
        lines = [
            {"id": "d", "turn": 1.0, "state": {}},
            {"id": "d", "turn": 0, "state": {"a-x": "two"}},
        ]
        file = write_lines("p.jsonl", lines)
        printed = json.loads(cli("score", file, gold, "--json").stdout)
        assert (printed["jga"], printed["slot_f1"], printed["turns"]) == (100, 100, 2)
        assert "50.00" in cli("score", file, gold, "--matching", "first").stdout

    @pytest.mark.parametrize(
        ("turns", "message"),
        [
            ([0], "1 of 2 turns have no prediction"),
            ([0, 1, 1], "predicted twice"),
            ([0, 1, 2], "no turn 2"),
            ([0, -1], "line 2.*whole number"),
            ([], "holds no predictions"),
        ],
    )
    def test_each_turn_needs_exactly_one_prediction(self, gold, write_lines, turns, message):
        file = write_lines("p.jsonl", [{"id": "d", "turn": n, "state": {}} for n in turns])
        with pytest.raises(InputError, match=message):
            score(file, gold)

    @pytest.mark.parametrize("split", ["test", "dev"])
    def test_it_agrees_with_the_run(self, run, registry, split):
        results = run(method="finetune", tasks="bus,taxi", eval_split=split)
        file = results.folder / "predictions.jsonl"
        assert score(file, benchmark="toy", registry=registry) == results.scores

    def test_it_agrees_with_a_run_that_set_its_own_test_dialogues_aside(self, run, write_lines):
        states = [{"a-x": "1"}] * 18 + [{}, {"a-x": "1", "b-x": "2"}]
        lines = [{"id": n, "turns": [{"user": "hi", "state": s}]} for n, s in enumerate(states)]
        results = run(data=(data := write_lines("d.jsonl", lines)), epochs=1)
        assert score(results.folder / "predictions.jsonl", data) == results.scores

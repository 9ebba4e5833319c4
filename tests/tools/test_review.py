"""Calls on the command line: `evaluate`, `predict`, `track` and `review`."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import dst_cl
from dst_cl import InputError
from dst_cl.cli import main
from scripted import Chooser, Literal, registry_with, tracker_of

READY = "@book_Repair part=bell day=friday"
STATE = {"book_Repair-part": "bell", "book_Repair-day": "friday"}
REGISTRY = registry_with(Chooser)


@pytest.fixture
def model(monkeypatch):
    tracker_of(Chooser).save("model")
    monkeypatch.setattr(dst_cl.Registry, "installed", lambda: REGISTRY)
    return "model"


def dialogues(*turns):
    return [{"id": n, "turns": each} for n, each in enumerate(turns)]


def test_evaluate_scores_functions_calls_and_thresholds(write_lines):
    turns = [
        {"user": "part=bell day=friday", "state": STATE},
        {"user": "part=bell day=monday", "state": STATE},
        {"user": "part=bell", "state": {"book_Repair-part": "bell"}},
        {"user": "are you open", "state": {}, "function": "opening-hours"},
        {"user": "nice day", "state": {}, "function": None},
        {"user": "my part=ing words", "state": {}, "function": None},
    ]
    data = write_lines("data.jsonl", dialogues(*([turn] for turn in turns)))
    scores = dst_cl.evaluate(tracker_of(Literal), data).calls
    assert (scores.function, scores.call, scores.declined) == (75, 50, 50)
    rows = {
        each.confidence: (each.answered, each.answered_right, each.called, each.called_right)
        for each in scores.thresholds
    }
    assert rows[0.8] == pytest.approx((400 / 6, 50, 200 / 6, 50))
    assert rows[0.9] == (0, None, 0, None)  # It cannot know that it has missed no value.


def test_evaluate_counts_calls_that_come_before_the_logs_own(write_lines, caplog):
    def log(*answers):
        said = ({"role": "user", "content": text} for text in (READY, "Ann"))
        pairs = zip(said, answers, strict=False)
        return {"messages": [m for user, a in pairs for m in (user, {"role": "assistant", **a})]}

    def calling(name):
        return {"function_call": {"name": name, "arguments": '{"part": "bell", "day": "friday"}'}}

    logs = [log({"content": "Your name?"}, calling("book-Repair")), log(calling("sell"))]
    logs.append(log(calling("book-Repair") | {"weight": 0}, {"content": "Thanks."}))
    scores = dst_cl.evaluate(tracker_of(Literal), write_lines("logs.jsonl", logs)).calls
    counts = {each.confidence: each.unscored_calls for each in scores.thresholds}
    assert (counts[0.5], counts[0.9]) == (2, 0)
    assert "Calls of sell are not read" in caplog.text


def test_evaluate_and_predict_print_calls(cli, model, write_lines):
    data = write_lines("data.jsonl", [{"text": READY, "function": "book-Repair"}])
    printed = json.loads(cli("evaluate", model, data, "--json").stdout)
    assert (printed["function"], printed["call"], printed["declined"]) == (100, None, None)
    assert "% of turns answered" in cli("evaluate", model, data).stdout
    line = json.loads(cli("predict", model, data, "--now", "2027-03-01T12:00").stdout)
    assert (line["function"], line["calls"][0]["arguments"]["day"]) == ("book-Repair", "2027-03-05")
    assert line["turn_confidence"] == pytest.approx(0.324)


def test_track_shows_the_call_and_finishes_it(model):
    typed = f"{READY}\n/finish rant\n/finish\n@book_Repair\nthanks\n"
    result = CliRunner().invoke(main, ["track", model, "--now", "2027-03-01T12:00"], input=typed)
    assert [line for line in result.stdout.splitlines() if line[0] in "*b"] == [
        '* book-Repair (32%): {"part": "bell", "day": "2027-03-05"} is ready (32%)',
        "book-Repair is done.",
        "* book-Repair (40%): {} is open (40%), and lacks part, day",
        "* no function (80%)",
    ]
    assert "Did you mean 'rent'" in result.stderr


def test_review_writes_the_least_sure_dialogues_as_training_data(cli, model, write_lines):
    said = (["thanks"], ["@rent", "@rent+", "@rent-"], [READY], [READY], ["@opening_hours"])
    data = write_lines("log.jsonl", dialogues(*([{"user": u} for u in each] for each in said)))
    assert "Wrote 3" in cli("review", model, data, "--out", "look.jsonl", "--most", 3).stdout
    first, second, third = dst_cl.read_dialogues("look.jsonl")
    assert [each.id for each in (first, second, third)] == ["2", "1", "4"]
    assert (first.turns[0].values, first.turns[0].function) == (STATE, "book_Repair")
    assert [turn.request for turn in second.turns] == ["", "new", "drop"]

    written = Path("look.jsonl").read_bytes()
    with pytest.raises(InputError, match="may hold corrections"):
        dst_cl.review(model, data, out="look.jsonl")
    assert Path("look.jsonl").read_bytes() == written
    dst_cl.learn("look.jsonl", from_model=model, out="next", epochs=1, progress=False)
    assert dst_cl.review("next", data, out="rest.jsonl") == 1

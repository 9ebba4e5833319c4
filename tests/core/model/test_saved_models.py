"""Saved models in use. They are stored ones, so these also hold later releases to them."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path
from shutil import copytree

import pytest
from attrs import evolve
from click.testing import CliRunner

import dst_cl
from dst_cl import InputError, Tracker
from dst_cl.cli import main
from dst_cl.data.records import to_record
from dst_cl_tools.serve.models import ModelFolder
from support import DATA, DIALOGUES, FIXTURES, MODEL, contents

HOSTILE = "[red]x[/red] \x1b[2J \x9b"


def lines(text):
    return [*map(json.loads, text.splitlines())]


def without_confidence(printed):
    """Confidences vary with the processor, so the fixtures record none."""
    if isinstance(printed, dict):
        return {
            key: without_confidence(each)
            for key, each in printed.items()
            if "confidence" not in key
        }
    return [*map(without_confidence, printed)] if isinstance(printed, list) else printed


@pytest.fixture(scope="module")
def tracker():
    return Tracker.load(MODEL)


@pytest.fixture
def copy(tmp_path):
    return copytree(MODEL, tmp_path / "copy")


@pytest.mark.parametrize("backbone", ["pointer", "somdst", "trade", "t5"])
def test_a_released_model_opens_predicts_as_it_did_and_learns_on(cli, monkeypatch, backbone):
    monkeypatch.setattr(socket, "socket", None)
    expected = lines((FIXTURES / f"{backbone}.jsonl").read_text())
    assert any(line["state"] for line in expected)
    printed = lines(cli("predict", FIXTURES / backbone, DATA).stdout)
    assert [{key: line[key] for key in expected[0]} for line in printed] == expected
    assert {each.use for each in dst_cl.list_memory(FIXTURES / backbone)} == {"memory", "check"}
    flags = ["--from", FIXTURES / backbone, "--out", "next", "--epochs", 1]
    assert cli("learn", DATA, *flags).exit_code == 0


def test_a_model_and_a_run_of_format_2_open_whole(cli):
    folder = FIXTURES.parent / "format-2"
    expected = lines((folder / "pointer.jsonl").read_text())
    printed = lines(cli("predict", folder / "pointer", DATA, "--now", "2027-03-01T12:00:00").stdout)
    assert [{key: line[key] for key in expected[0]} for line in printed] == expected
    assert Tracker.load(folder / "pointer").schema.slot("taxi-seats").type == "integer"
    flags = ["--from", folder / "pointer", "--out", "next", "--epochs", 1]
    assert cli("learn", DATA, *flags).exit_code == 0
    assert "85.71" in cli("report", folder / "run", "--out", "report.html").stdout


class TestFormat3:
    folder, now = FIXTURES.parent / "format-3", "2027-03-01T12:00:00+00:00"

    def test_a_model_opens_whole_and_predicts_as_it_did(self, cli):
        expected = lines((self.folder / "pointer.jsonl").read_text())
        printed = lines(cli("predict", self.folder / "pointer", DATA, "--now", self.now).stdout)
        assert [
            {key: line[key] for key in expected[0]} for line in without_confidence(printed)
        ] == expected
        tracker = Tracker.load(self.folder / "pointer")
        assert tracker.schema.slot("hotel-day").type == "date"
        assert tracker.backbone.chooser is not None
        assert tracker.backbone.encoder.tuning
        assert any(head.borrows for head in tracker.backbone.heads)
        uses = {each.use for each in dst_cl.list_memory(self.folder / "pointer")}
        assert uses == {"memory", "check"}

    def check_the_snapshot(self, model):
        saved = json.loads((self.folder / "snapshot.json").read_text())
        conversation = Tracker.load(model).resume(saved)
        calls = without_confidence([call.to_dict() for call in conversation.calls])
        assert calls == lines((self.folder / "calls.jsonl").read_text())
        assert conversation.snapshot() == saved

    def test_a_snapshot_keeps_its_times_and_its_calls(self):
        self.check_the_snapshot(self.folder / "pointer")

    def test_a_model_learns_on_and_keeps_its_functions(self, cli):
        flags = ["--from", self.folder / "pointer", "--out", "next", "--epochs", 1]
        assert cli("learn", DATA, *flags, "--set", "min_updates=0").exit_code == 0
        self.check_the_snapshot("next")

    def test_a_run_is_reported(self, cli):
        assert "100.00" in cli("report", self.folder / "run", "--out", "report.html").stdout


class TestConversations:
    def states(self, tracker, dialogue):
        conversation = tracker.conversation()
        return [conversation.feed(turn.user, system=turn.system) for turn in dialogue.turns]

    def test_on_threads_they_give_what_predict_gives(self, tracker):
        with ThreadPoolExecutor(4) as pool:
            states = pool.map(lambda dialogue: self.states(tracker, dialogue), DIALOGUES)
        assert [state for each in states for state in each] == [
            each.state for each in dst_cl.predict(MODEL, DATA)
        ]

    def test_each_value_has_a_confidence_and_the_caller_gets_copies(self, tracker):
        conversation = tracker.conversation()
        assert conversation.state == conversation.confidence == {}
        for turn in DIALOGUES[0].turns:
            conversation.feed(turn.user, system=turn.system).clear()
        assert conversation.state
        assert conversation.confidence.keys() == conversation.state.keys()
        assert all(0 < chance <= 1 for chance in conversation.confidence.values())

    def test_domains_narrow_it(self, tracker):
        conversation = tracker.conversation("hotel")
        for turn in DIALOGUES[0].turns:
            assert not any(slot.startswith("taxi") for slot in conversation.feed(turn.user))
        with pytest.raises(InputError, match="Did you mean 'hotel'"):
            tracker.conversation(["hotels"])

    def test_broken_text_is_refused_and_the_conversation_goes_on(self, tracker):
        conversation, first = tracker.conversation(), DIALOGUES[0].turns[0]
        with pytest.raises(InputError, match="must be text"):
            conversation.feed(["Hi"])
        assert conversation.feed(first.user) == self.states(tracker, DIALOGUES[0])[0]

    def test_half_an_emoji_costs_only_itself(self, tracker):
        said = DIALOGUES[0].turns[0].user
        cut, whole = (tracker.conversation().feed(f"{said} {end}") for end in "\ud83d\ufffd")
        assert cut == whole != {}

    def test_the_track_command(self, tracker):
        typed = "".join(f"System: {t.system}\r\n{t.user}\r\n" for t in DIALOGUES[0].turns)
        result = CliRunner().invoke(main, ["track", str(MODEL)], input=f"{typed}/reset\n{typed}")
        once, again = result.stdout.split("New dialogue.\n")
        assert once == again
        for slot, value in self.states(tracker, DIALOGUES[0])[-1].items():
            assert f"+ {slot} = " in once
            assert f"{slot} = {value} (" in once

    def test_the_track_command_keeps_to_its_domains(self, cli):
        typed = "".join(f"{turn.user}\n" for each in DIALOGUES for turn in each.turns)

        def filled(*flags):
            result = CliRunner().invoke(main, ["track", str(MODEL), *flags], f"/reset\n{typed}")
            return {line[2:].split("-")[0] for line in result.stdout.splitlines() if "=" in line}

        assert filled("--domains", "taxi") == {"taxi"} < filled()
        assert "Did you mean 'hotel'" in cli("track", MODEL, "--domains", "taxi,hotels").stderr

    @pytest.mark.parametrize("scope", ["given", "all"])
    def test_a_model_that_needs_its_domains_says_so(self, tracker, scope, cli, caplog):
        evolve(tracker, protocol=dst_cl.Protocol(scope=scope)).save("model")
        assert ("--domains" in cli("track", "model").stderr) == (scope == "given")
        assert "given" not in cli("track", "model", "--domains", "taxi").stderr
        ModelFolder(Path("model")).load(cache_turns=1)
        assert ('without "domains"' in caplog.text) == (scope == "given")


class TestPredict:
    def test_it_needs_no_labels_and_reads_none(self, write_lines):
        bare = [
            {"id": each.id, "turns": [{"system": t.system, "user": t.user} for t in each.turns]}
            for each in DIALOGUES
        ]
        assert [each.state for each in dst_cl.predict(MODEL, write_lines("d.jsonl", bare))] == [
            each.state for each in dst_cl.predict(MODEL, DATA)
        ]

    def test_it_streams_and_keeps_nothing(self, tracker):
        endless = (evolve(DIALOGUES[0], id=str(number)) for number in count())
        assert len([*islice(tracker.predict(endless), 300)]) == 300
        assert tracker.backbone.encoder.for_tracking.held.currsize == 0

    def test_two_hundred_turns(self, tracker):
        turns = [*DIALOGUES[0].turns, *[DIALOGUES[0].turns[-1]] * 200][:200]
        predictions = [*tracker.predict([evolve(DIALOGUES[0], turns=turns)])]
        assert [each.turn for each in predictions] == [*range(200)]


class TestEvaluate:
    def test_it_equals_predict_and_score(self, cli):
        Path("p.jsonl").write_text(cli("predict", MODEL, DATA).stdout)
        scored = json.loads(cli("score", "p.jsonl", DATA, "--json").stdout)
        evaluated = json.loads(cli("evaluate", MODEL, DATA, "--json").stdout)
        assert all(evaluated[key] == scored[key] for key in ("jga", "slot_f1", "turns"))

    def test_an_error_is_shown_once_where_it_begins_and_as_text(self, cli, write_lines, caplog):
        turns = [{"user": HOSTILE, "state": state} for state in ({}, *[{HOSTILE: "a"}] * 2)]
        data = write_lines("d.jsonl", [{"id": HOSTILE, "turns": turns}])
        result = dst_cl.evaluate(MODEL, data)
        slot = HOSTILE.strip()
        assert [(m.turn, m.gold, m.predicted) for m in result.mistakes if m.slot == slot] == [
            (1, "a", None)
        ]
        assert slot in result.worst_slots
        assert "does not know" in caplog.text
        for printed in (cli("evaluate", MODEL, data).output, cli("data", "check", data).output):
            assert "[red]x[/red]" in printed
            assert not {*"\x1b\x9b"} & {*printed}

    def test_a_marked_test_split_is_the_default(self, write_lines):
        marked = [evolve(DIALOGUES[0], split="test"), *DIALOGUES[1:]]
        data = write_lines("d.jsonl", map(to_record, marked))
        assert dst_cl.evaluate(MODEL, data).dialogues == 1
        assert dst_cl.evaluate(MODEL, data, eval_split="all").dialogues == len(DIALOGUES)
        with pytest.raises(InputError, match="holds no dev"):
            dst_cl.evaluate(MODEL, data, eval_split="dev")

    def test_training_dialogues_are_pointed_out(self, tracker, write_lines, caplog):
        dst_cl.evaluate(tracker, write_lines("d.jsonl", map(to_record, tracker.memory["taxi"])))
        assert "was trained on" in caplog.text


class TestErasing:
    def test_all_is_listed(self, cli, tracker):
        held = [d for part in (tracker.memory, tracker.checks) for ds in part.values() for d in ds]
        listed = json.loads(cli("memory", "list", MODEL, "--json").stdout)
        assert [each["id"] for each in listed] == [each.id for each in held]
        printed = cli("memory", "list", MODEL).stdout
        assert all(turn.user in printed for each in held for turn in each.turns)

    def test_no_file_keeps_an_erased_dialogue_and_the_model_learns_on(self, cli, copy):
        stored = [each.dialogue for each in dst_cl.list_memory(copy)]
        assert cli("memory", "remove", copy, stored[0].id, stored[-1].id).exit_code == 0
        assert [each.dialogue for each in dst_cl.list_memory(copy)] == stored[1:-1]
        dst_cl.remove_from_memory(copy, [each.id for each in stored[1:-1]])
        everything = b"".join(contents(copy).values())
        for text in (text for each in stored for text in (each.id, each.turns[0].user)):
            assert text.encode() not in everything
        assert cli("learn", DATA, "--from", copy, "--out", "v2", "--epochs", 1).exit_code == 0

    def test_an_unknown_id_erases_nothing(self, copy):
        stored = dst_cl.list_memory(copy)
        with pytest.raises(InputError, match="no dialogue 'absent'"):
            dst_cl.remove_from_memory(copy, [stored[0].dialogue.id, "absent"])
        with pytest.raises(InputError, match="in the task 'hotel'"):
            dst_cl.remove_from_memory(copy, stored[0].dialogue.id, task="hotel")
        assert dst_cl.list_memory(copy) == stored


@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "flipped"])
def test_damage_to_any_file_gets_exit_2(cli, copy, damage):
    for file, whole in contents(copy).items():
        if damage == "missing":
            file.unlink()
        else:
            flipped = whole[:-2] + bytes([whole[-2] ^ 1]) + whole[-1:]
            file.write_bytes({"empty": b"", "cut": whole[:-9], "flipped": flipped}[damage])
        result = cli("predict", copy, DATA)
        assert (result.exit_code, result.stdout) == (2, ""), file
        assert file.name in result.stderr
        file.write_bytes(whole)

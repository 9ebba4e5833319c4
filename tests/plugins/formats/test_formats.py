import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dst_cl import Dialogue, InputError, Source, Turn, load_benchmark, read_dialogues
from dst_cl.data.records import from_record, to_record
from dst_cl_plugins.formats.multiwoz import OriginalLayout, TradeLayout, canonical_slot
from dst_cl_plugins.formats.sgd import read_shard

LINE = '{"id": "d1", "turns": [{"user": "Zoë", "state": {"a-x": "Zoë"}}]}'
CLEAN = Dialogue("d1", [Turn(user="Zoë", state={"a-x": "Zoë"})])


def read(content):
    Path("d.jsonl").write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_dialogues("d.jsonl"))


class TestJsonLines:
    @pytest.mark.parametrize(
        "content",
        [LINE, f"\ufeff{LINE}\r\n", f"\n \n{LINE}\n\n", f"{LINE}\r", json.dumps(json.loads(LINE))],
    )
    def test_files_as_they_are_really_saved(self, content):
        assert read(content) == [CLEAN]

    def test_values_stay_as_written(self):
        state = '{"a": 4.50, "b": true, "c": null, "d": "", "e": ["02", 2], "f": "none", "g": NaN}'
        (dialogue,) = read(
            f'{{"id": 7, "split": "Valid", "turns": [{{"user": "a\u2028b", "state": {state}}}]}}'
        )
        assert (dialogue.id, dialogue.split, dialogue.turns[0].user) == ("7", "dev", "a\u2028b")
        assert dialogue.turns[0].state == {"a": ("4.50",), "b": ("true",), "e": ("02", "2")}

    def test_nan_is_no_value_and_infinity_is_one_in_a_call_too(self):
        numbers = '{"a": NaN, "b": Infinity}'
        call = {"role": "assistant", "function_call": {"name": "f", "arguments": numbers}}
        log = json.dumps({"messages": [{"role": "user", "content": "Any"}, call]})
        own, logged = read(LINE.replace('{"a-x": "Zoë"}', numbers) + f"\n{log}")
        assert own.turns[0].values == {"b": "Infinity"}
        assert logged.turns[0].values == {"f-b": "Infinity"}

    @pytest.mark.parametrize(
        ("words", "message"),
        [
            ({"texts": [{"text": "Hi"}]}, "has no 'content'"),
            ({"content": {"text": "Hi"}}, "must be text"),
            ({"content": [{"type": "text", "value": "Hi"}]}, "'text' is missing"),
            ({"content": [{"type": "text", "text": {"value": "Hi"}}]}, "must be text"),
        ],
    )
    def test_a_chat_logs_words_are_never_dropped_in_silence(self, words, message):
        with pytest.raises(InputError, match=f"line 1: not a chat log: .*{message}"):
            read(json.dumps({"messages": [{"role": "user", **words}]}))

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            (f"{LINE}\n{LINE[:30]}", "line 2: not one whole JSON object"),
            (LINE.replace('"user"', '"utterance"'), "line 1.*'user' is missing"),
            (LINE.replace('"state"', '"State"'), "'state' is missing"),
            (LINE.replace('"a-x": "Zoë"', '"a": {"x": "Zoë"}'), "value of 'a' must be text"),
            (LINE.replace('"a-x": "Zoë"', '"a-x": "1", "a-x": "2"'), "'a-x' stands twice"),
            (LINE.replace('"id"', '"split": "tst", "id"'), "train, dev or test"),
            ('{"id": "d", "turns": []}', "one turn or more"),
            (f"[[{LINE}]]", "must be a JSON object"),
            ("[" * 100_000, "nested too deeply"),
            (LINE.encode("cp1252"), "--encoding"),
            (LINE.encode("utf-16"), "--encoding"),
        ],
        ids=range(11),
    )
    def test_faults_are_named(self, content, message):
        with pytest.raises(InputError, match=message):
            read(content)

    def test_half_an_emoji_costs_only_itself(self):
        assert read(LINE.replace("Zoë", "Zoë\\ud83d")) == read(LINE.replace("Zoë", "Zoë\ufffd"))

    @given(
        st.lists(
            st.builds(
                Turn, user=st.text(), state=st.dictionaries(st.sampled_from("ab"), st.text())
            ),
            min_size=1,
        )
    )
    @settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=50)
    def test_records_round_trip(self, turns):
        dialogue = Dialogue("d", turns, task="t", split="dev", domains=("z",))
        assert from_record(json.loads(json.dumps(to_record(dialogue)))) == dialogue


class TestUsersStreams:
    def lines(self, count, **marks):
        turns = [{"user": "", "state": {"a-x": "1"}}]
        return [{"id": f"{marks}{n}", "turns": turns, **marks} for n in range(count)]

    def test_missing_splits_are_set_aside_whatever_the_order_of_lines(self, write_lines):
        (task,) = load_benchmark(data=write_lines("d.JSONL", self.lines(20))).tasks
        (same,) = load_benchmark(data=write_lines("e.jsonl", self.lines(20)[::-1])).tasks
        assert (task.name, len(task.train), len(task.dev), len(task.test)) == ("a", 14, 2, 4)
        assert (task.dev, task.test) == (same.dev, same.test)
        assert len({each.id for each in (*task.train, *task.dev, *task.test)}) == 20

    def test_a_slot_seen_only_in_test_is_not_known(self, write_lines):
        test = {
            "id": "t",
            "task": "a",
            "split": "test",
            "turns": [{"user": "", "state": {"a-y": "1"}}],
        }
        (task,) = load_benchmark(data=write_lines("d.jsonl", [*self.lines(5), test])).tasks
        assert (task.slots, len(task.test)) == (("a-x",), 1)

    def test_an_empty_file_and_a_repeated_id_are_refused(self, write_lines):
        for lines, message in (
            ([], "holds no dialogues"),
            (self.lines(1) * 2, "two dialogues have the id"),
        ):
            with pytest.raises(InputError, match=message):
                load_benchmark(data=write_lines("d.jsonl", lines))


def test_an_sgd_service_keeps_its_state_while_another_is_discussed(tmp_path):
    def user(service, **values):
        return {
            "speaker": "USER",
            "utterance": "u",
            "frames": [{"service": service, "state": {"slot_values": values}}],
        }

    system = {"speaker": "SYSTEM", "utterance": "s", "frames": []}
    turns = [
        user("B_1", x=["1", "one"], y=["2"]),
        system,
        user("A_1", z=["3"]),
        system,
        user("B_1", x=["1"]),
    ]
    (tmp_path / "dev").mkdir()
    (tmp_path / "dev" / "d.json").write_text(json.dumps([{"dialogue_id": "1_0", "turns": turns}]))
    (dialogue,) = read_shard(tmp_path / "dev" / "d.json")
    assert (dialogue.id, dialogue.task) == ("dev/1_0", "a_1-b_1")
    assert [(turn.system, turn.active, turn.state) for turn in dialogue.turns] == [
        ("", ("b_1",), {"b_1-x": ("1", "one"), "b_1-y": ("2",)}),
        ("s", ("a_1",), {"b_1-x": ("1", "one"), "b_1-y": ("2",), "a_1-z": ("3",)}),
        ("s", ("b_1",), {"a_1-z": ("3",), "b_1-x": ("1",)}),
    ]


@pytest.mark.parametrize(
    ("spellings", "slot"),
    [
        (["hotel-price range", "hotel-pricerange", "hotel-semi-pricerange"], "hotel-pricerange"),
        (["hotel-book day", "hotel-bookday", "hotel-book-day"], "hotel-book day"),
        (["train-leaveAt", "train-leave at", "train-semi-leaveAt"], "train-leaveat"),
        (["hospital-department", "hotel-book-booked"], None),
    ],
)
def test_multiwoz_spellings_are_one_slot(spellings, slot):
    assert {*map(canonical_slot, spellings)} == {slot}


@pytest.mark.parametrize("suffix", ["txt", "json"])
def test_both_multiwoz_layouts_give_one_dialogue(tmp_path, caplog, suffix):
    hotel = {
        "book": {"booked": [], "day": "Monday"},
        "semi": {"area": "dont care", "name": "not mentioned"},
    }
    log = [{"text": "hi ", "metadata": {}}, {"text": "yes", "metadata": {"hotel": hotel}}] * 2
    (tmp_path / "data.json").write_text(json.dumps({"A.json": {"log": log}}))
    (tmp_path / f"valListFile.{suffix}").write_text("A.json\r\nGONE.json\r\n")
    (tmp_path / f"testListFile.{suffix}").write_text("")
    pairs = [["hotel-book day", "monday"], ["hotel-area", "dontcare"], ["hotel-name", "none"]]
    belief = [{"slots": [pair]} for pair in pairs]
    turns = [
        {"system_transcript": said, "transcript": "hi", "belief_state": belief}
        for said in ("", "yes")
    ]
    (tmp_path / "dev_dials.json").write_text(
        json.dumps([{"dialogue_idx": "A.json", "dialogue": turns}])
    )

    (original,), (prepared,) = (
        each().read(Source(tmp_path)) for each in (OriginalLayout, TradeLayout)
    )
    assert original == prepared
    assert (original.task, original.split) == ("hotel", "dev")
    assert original.turns[1].values == {"hotel-book day": "monday", "hotel-area": "dontcare"}
    assert "GONE.json" in caplog.text
    assert f"testListFile.{suffix} is empty" in caplog.text

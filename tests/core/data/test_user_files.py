"""Files as users really save them: the same result as a clean one, or a message with the cause."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import dst_cl
from dst_cl import Dialogue, InputError, Turn
from dst_cl.config.layers import read_layer
from dst_cl.data.records import to_record
from support import said

TABLE = "dialogue_id,system,user,a-x,a-y\nd1,,Zoë at 02,02,\nd1,Sure?,yes,02,Zoë\nd2,,hi,,\n"
CLEAN = [
    Dialogue("d1", [said("Zoë at 02", a_x="02"), said("yes", "Sure?", a_x="02", a_y="Zoë")]),
    Dialogue("d2", [said("hi")]),
]
RECORDS = [*map(to_record, CLEAN)]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
HEADER, *ROWS = TABLE.splitlines(keepends=True)
quick = settings(suppress_health_check=[*HealthCheck], max_examples=60)


@pytest.fixture
def read(registry):
    def read_saved(name, content, **arguments):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [*dst_cl.read_dialogues(name, registry=registry, **arguments)]

    return read_saved


ORDINARY = {
    "clean.csv": TABLE,
    "BOM.CSV": f"\ufeff{TABLE}",
    "crlf.csv": TABLE.replace("\n", "\r\n"),
    "cr.csv": TABLE.replace("\n", "\r"),
    "no-last-newline.csv": TABLE.rstrip(),
    "blank-rows.csv": f"\n{HEADER},,,,\n{ROWS[0]}\n{ROWS[1]}{ROWS[2]} \n",
    "semicolons.csv": TABLE.replace(",", ";"),
    "tabs.csv": TABLE.replace(",", "\t"),
    "tabs.tsv": TABLE.replace(",", "\t"),
    "title.csv": f'"Our taxis, 2nd export",,,,\n\n{TABLE}',
    "header.csv": TABLE.replace(HEADER, "Dialogue ID, SYSTEM , User,A - X,a-Y\n"),
    "quoted.csv": "".join(f'"{row}"\n'.replace(",", '","') for row in TABLE.splitlines()),
    "row-numbers.csv": f",{HEADER}0,{ROWS[0]}1,{ROWS[1]}2,{ROWS[2]}",
    "sorted.csv": f"turn,{HEADER}1,{ROWS[1]}0,{ROWS[0]}0,{ROWS[2]}",
    "null.csv": TABLE.replace("hi,,", "hi,null,None"),
    "two-files-joined.csv": f"{HEADER}{ROWS[0]}{ROWS[1]}\ufeff{HEADER}{ROWS[2]}",
    "clean.jsonl": LINES,
    "BOM.JSONL": f"\ufeff{LINES}".replace("\n", "\r\n\r\n"),
    "array.json": json.dumps(RECORDS, indent=2),
    "array.jsonl": f"\ufeff\n{json.dumps(RECORDS)}\n",
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_equals_a_clean_one(read, name):
    assert read(name, ORDINARY[name]) == CLEAN


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["clean.csv", "clean.jsonl"])
def test_another_encoding_needs_the_flag_that_the_message_names(read, name, encoding):
    content = ORDINARY[name].encode(encoding)
    with pytest.raises(InputError, match=rf"{name}: not utf-8.*--encoding"):
        read(name, content)
    assert read(name, content, encoding=encoding) == CLEAN
    with pytest.raises(InputError, match="no text encoding"):
        read(name, content, encoding="klingon")


FAULTY = {
    "empty.csv": ("", "holds no dialogues"),
    "header.csv": (HEADER, "holds no dialogues"),
    "cut.csv": (TABLE[:-5], "line 4.*cut off"),
    "open-quote.csv": (TABLE.replace("yes", '"yes'), "line 3: not a whole row"),
    "no-user.csv": (TABLE.replace("user", "text"), "line 1.*lacks the column user"),
    "no-slots.csv": ("dialogue_id,user\nd,hi\n", "line 1.*no column for a slot"),
    "twice.csv": (TABLE.replace("a-y", "A-x"), "line 1.*stands twice"),
    "comma.csv": (TABLE.replace("yes", "yes, please"), "line 3.*needs quotes"),
    "no-id.csv": (TABLE.replace("d2", ""), "line 4: dialogue_id is empty"),
    "repeated.csv": (TABLE + ROWS[0], "line 5: two dialogues have the id 'd1'"),
    "empty.jsonl": ("\n", "holds no dialogues"),
    "cut.jsonl": (LINES[:-5], "line 2: not one whole JSON object"),
    "cut.json": (json.dumps(RECORDS)[:-1], "not one whole JSON array.*line 1"),
    "repeated.jsonl": (LINES * 2, "line 3: two dialogues have the id 'd1'"),
    "deep.jsonl": (LINES + '{"id":' * 100_000, "line 3: nested too deeply"),
    "long.jsonl": (LINES.replace('"hi"', f'"{"a" * 100_001}"'), "line 2.*limit is 100,000"),
    "many-turns.csv": (HEADER + ROWS[2] * 1001, "line 2.*limit is 1,000"),
    "endless-line.jsonl": ("a" * (2**24 + 1), "line 1.*past the limit"),
    "sheet.xlsx": ("PK", "not a whole .xlsx workbook"),
    "sheet.ods": ("PK", "no known format"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_gets_exit_2_with_the_file_and_line_and_no_model(cli, name):
    content, message = FAULTY[name]
    Path(name).write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        dst_cl.check_data(name)
    assert (cli("learn", name, "--out", "m").exit_code, Path("m").exists()) == (2, False)


class TestToml:
    CONFIG = 'epochs = 2\n[backbone]\nencoder = "Zoë"\n'

    def read(self, content):
        Path("c.TOML").write_bytes(content)
        return read_layer(Path("c.TOML"))

    @pytest.mark.parametrize("text", [f"\ufeff{CONFIG}", CONFIG.replace("\n", "\r\n\r\n")])
    def test_an_ordinary_file(self, text):
        assert self.read(text.encode()) == {"epochs": 2, "backbone.encoder": "Zoë"}

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            (CONFIG.encode("cp1252"), "not UTF-8"),
            (CONFIG.encode()[:-2], "not valid TOML"),
            (b"a = 1\na = 2\n", "line 2"),
            (b"a = " + b"[" * 100_000, "nested too deeply"),
        ],
        ids=range(4),
    )
    def test_a_fault(self, content, message):
        with pytest.raises(InputError, match=message):
            self.read(content)

    @given(st.binary(max_size=30))
    @quick
    def test_any_bytes(self, content):
        try:
            layer = self.read(content)
        except InputError:
            return
        assert all(isinstance(key, str) for key in layer)


words = st.text(st.characters(codec="utf-8", exclude_characters="\ufeff"), max_size=8)
values = words.filter(lambda value: value.strip().lower() != "null")
turns = st.builds(
    Turn, system=values, user=words, state=st.dictionaries(st.sampled_from(["a-x", "b-y"]), values)
)
dialogues = st.lists(st.lists(turns, min_size=1, max_size=3), min_size=1, max_size=3).map(
    lambda drawn: [Dialogue(f"0{n}", each) for n, each in enumerate(drawn)]
)


@given(dialogues, st.sampled_from(",;\t"))
@quick
def test_a_table_round_trips_through_json_lines(registry, drawn, delimiter):
    with Path("d.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL)
        writer.writerow(["dialogue_id", "system", "user", "a-x", "b-y"])
        for each in drawn:
            for t in each.turns:
                writer.writerow([each.id, t.system, t.user, *map(t.values.get, ["a-x", "b-y"])])
    Path("d.jsonl").unlink(missing_ok=True)
    options = {"registry": registry, "slot_columns": ["a-x", "b-y"]}
    assert dst_cl.convert_data("d.csv", "d.jsonl", **options) == len(drawn)
    assert [*dst_cl.read_dialogues("d.jsonl", registry=registry)] == drawn


@pytest.mark.parametrize("name", ["clean.csv", "clean.jsonl", "array.json", "data.zip"])
@given(data=st.data())
@quick
def test_any_bytes_give_dialogues_or_an_input_error(read, name, data):
    whole = ORDINARY.get(name, "PK\x05\x06").encode()
    start, end = sorted(data.draw(st.integers(0, len(whole))) for _ in range(2))
    try:
        found = read(name, whole[:start] + data.draw(st.binary(max_size=20)) + whole[end:])
    except InputError:
        return
    assert found
    assert all(each.id and each.turns for each in found)


def test_convlab_reads_the_same_zipped_or_not(tmp_path):
    said_turns = [
        {"speaker": "system", "utterance": "Hello"},
        {"speaker": "user", "utterance": "Thai", "state": {"a": {"food": "thai|Thai", "x": ""}}},
    ]
    record = {"dialogue_id": "w", "data_split": "validation", "domains": ["a"], "turns": said_turns}
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "dialogues.json").write_text(json.dumps([record]))
    (tmp_path / "data" / "ontology.json").write_text("{}")
    archive = shutil.make_archive("woz", "zip", tmp_path, "data")
    expected = Dialogue(
        "w", [said("Thai", "Hello", a_food=["thai", "Thai"])], task="a", split="dev"
    )
    assert [*dst_cl.read_dialogues("data")] == [*dst_cl.read_dialogues(archive)] == [expected]


def test_multiwoz_22(tmp_path):
    frames = [{"service": "hotel", "state": {"slot_values": {"hotel-bookday": ["monday"]}}}]
    said_turns = [{"speaker": "USER", "utterance": "Monday", "frames": frames}]
    (tmp_path / "dev").mkdir()
    record = {"dialogue_id": "A.json", "services": ["hotel"], "turns": said_turns}
    (tmp_path / "dev" / "dialogues_001.json").write_text(json.dumps([record]))
    (tmp_path / "schema.json").write_text("[]")
    (dialogue,) = dst_cl.read_dialogues(tmp_path)
    assert (dialogue.split, dialogue.turns[0].values) == ("dev", {"hotel-book day": "monday"})


@pytest.mark.parametrize("schema", ["schema.json", "dev/schema.json"], ids=["multiwoz", "sgd"])
def test_a_speaker_has_any_case_and_is_never_guessed(tmp_path, schema):
    def read(speaker, utterance):
        turn = {"speaker": speaker, "utterance": utterance, "frames": []}
        shard = json.dumps([{"dialogue_id": "a", "turns": [turn]}])
        (tmp_path / "dev" / "dialogues_001.json").write_text(shard)
        return [turn.user for each in dst_cl.read_dialogues(tmp_path) for turn in each.turns]

    (tmp_path / "dev").mkdir()
    (tmp_path / schema).write_text("[]")
    assert (read("User ", "Hi"), read("USER", None)) == (["Hi"], [""])
    with pytest.raises(InputError, match="USER or SYSTEM, not 'guest'"):
        read("guest", "Hi")


def test_convert_overwrites_nothing_and_writes_no_part(cli):
    Path("d.csv").write_text(TABLE, encoding="utf-8")
    assert [*map(json.loads, cli("data", "convert", "d.csv").stdout.splitlines())] == RECORDS
    assert "exists" in cli("data", "convert", "d.csv", "--out", "d.csv").stderr
    Path("d.csv").write_text(TABLE + ROWS[0], encoding="utf-8")
    assert cli("data", "convert", "d.csv", "--out", "d.jsonl").exit_code == 2
    assert not Path("d.jsonl").exists()


class TestDataCheck:
    @pytest.fixture
    def kinds(self, write_lines):
        def found(*checked):
            audit = dst_cl.check_data(write_lines("d.jsonl", map(to_record, checked)))
            return [finding.kind for finding in audit.findings]

        return found

    def test_clean_data_is_counted_and_raises_no_alarm(self, cli):
        Path("d.csv").write_text(TABLE, encoding="utf-8")
        audit = json.loads(cli("data", "check", "d.csv", "--json").stdout)
        assert (audit["dialogues"], audit["turns"], audit["findings"]) == (2, 3, [])
        assert audit["slots"]["a-x"] == {"dialogues": 1, "values": 1, "unspelled": []}

    def test_unspelled_values(self, kinds):
        assert kinds(Dialogue("d", [said("two", a_x="2")])) == ["unspelled_values"]
        assert kinds(Dialogue("d", [said("two", a_x=["2", "Two"], a_y="dontcare")])) == []

    @pytest.mark.parametrize(
        ("one", "other", "alike"),
        [
            ("hotel-price range", "hotel-PriceRange", True),
            ("taxi-destination", "taxi-desination", True),
            ("hotel-area", "hotels-area", True),
            ("hotels_1-area", "hotels_2-area", False),
            ("restaurant-book day", "restaurant-book time", False),
        ],
    )
    def test_similar_slots(self, kinds, one, other, alike):
        turn = Turn(user="a", state={one: "a", other: "a"})
        assert kinds(Dialogue("d", [turn])) == ["similar_slots"] * alike

    def test_repeats_across_splits(self, kinds):
        twin = Dialogue("e", [said("HI ", a_x="hi")], split="test")
        assert kinds(Dialogue("d", [said("hi")]), twin) == ["repeated_dialogues"]

    def test_changes_in_place_of_states(self, kinds):
        changes = [said("a", a_x="a"), said("b", a_y="b"), said("bye")]
        assert kinds(Dialogue("d", changes)) == ["partial_states"]

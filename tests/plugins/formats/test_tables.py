"""Tables as logs and spreadsheets hold them."""

import csv
import gzip
import json
import random
from datetime import date, datetime, time
from pathlib import Path

import openpyxl
import pytest

import dst_cl
from dst_cl import Dialogue, InputError, Source
from dst_cl_plugins.formats.tables import Table
from support import said

HEADER = ["dialogue_id", "system", "user", "taxi-to", "taxi-people"]
ROWS = [
    ["d1", "", "To the zoo", "zoo", ""],
    ["d1", "How many?", "Just 2", "zoo", "2"],
    ["d2", "", "The pub", "pub", ""],
]
CLEAN = [
    Dialogue(
        "d1",
        [
            said("To the zoo", taxi_to="zoo"),
            said("Just 2", "How many?", taxi_to="zoo", taxi_people="2"),
        ],
    ),
    Dialogue("d2", [said("The pub", taxi_to="pub")]),
]


def table(rows, name="t.csv"):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t" if name.endswith("tsv") else ",").writerows(rows)
    return name


def read(name, **options):
    return [*dst_cl.read_dialogues(name, **options)]


def slots(dialogues):
    return {slot for dialogue in dialogues for slot in dialogue.slots}


def log(column, cell, count=40, wish=lambda n: ""):
    """Taxi dialogues of three turns, with `cell(dialogue, turn)` in one more column."""
    rng, rows = random.Random(0), [[*HEADER, column]]
    for n in range(count):
        to, people = rng.choice(["zoo", "pub", "mall", "park"]), rng.choice("2345")
        rows += [
            [f"d{n}", "", f"A cab to the {to} {wish(n)}", to, "", cell(n, 0)],
            [f"d{n}", "How many?", f"We are {people}", to, people, cell(n, 1)],
            [f"d{n}", "Anything else?", "No, thanks", to, people, cell(n, 2)],
        ]
    return table(rows)


METADATA = {
    "when": lambda n, turn: f"2026-01-01T10:{n:02}:{turn:02}",
    "opened-at": lambda n, _: f"2026-01-01 10:{n:02}",
    "contact": lambda n, turn: f"c{n}@example.com" * (turn > 0 and n % 2),
    "Kunde": lambda n, _: f"K{7000 + n}",
    "took": lambda n, turn: 100 + 7 * n + turn,
    "shop": lambda n, _: ["north", "south", "east"][n % 3],
    "is_test": lambda n, _: n % 2 == 0,
    "stage": lambda *_: "production",
    "intent": lambda _, turn: ["book", "inform", "bye"][turn],
    "review": lambda n, turn: "The agent was slow to answer here" * (turn == 2 and n < 3),
}


@pytest.mark.parametrize("column", METADATA)
def test_a_logs_own_column_is_refused_until_it_is_ignored_or_vouched_for(column):
    name = log(column, METADATA[column])
    with pytest.raises(InputError, match=f"line 1.*with --ignore-column {column}, or"):
        read(name)
    assert slots(read(name, ignore_columns=[column.upper()])) == {"taxi-to", "taxi-people"}
    assert column.lower() in slots(read(name, slot_columns=[column]))
    assert len(read(name, labelled=False)) == 40


@pytest.mark.parametrize("column", ["userId", "user-agent"])
def test_a_few_dialogues_are_judged_as_many_are(column):
    with pytest.raises(InputError, match=f"--ignore-column {column}"):
        read(log(column, lambda n, _: f"u{n}", count=2))


def test_a_name_of_several_words_may_hide_a_domain():
    name = table([[*HEADER[:3], "Taxi To", "Taxi People"], *ROWS])
    with pytest.raises(InputError, match="are slots: Taxi To, Taxi People"):
        read(name)
    assert slots(read(table([[*HEADER[:3], "To", "People"], *ROWS]))) == {"to", "people"}


WISHES = ["in something fancy", "as cheaply as you can", "in a posh car", "on a budget"]
UNSPELLED_SLOTS = {
    "taxi-arrives": lambda n, turn: ["", "", str(n % 2 == 0)][turn],
    "taxi-has a default": lambda n, turn: str(turn == 2 and n % 3 == 0),
    "taxi-opens": lambda n, _: ["premium", "economy"][n % 2],
    "taxi-sometimes_opens": lambda n, _: ["true", ""][n % 2],
    "taxi-channel": lambda n, _: ["premium", "economy"][n % 2],
    "taxi-leave_at": lambda n, turn: f"2027-03-01T{n % 24:02}:00" * (turn > 0),
}


@pytest.mark.parametrize("count", [8, 40])
@pytest.mark.parametrize("column", UNSPELLED_SLOTS)
def test_a_slot_need_not_be_spelled(column, count):
    name = log(column, UNSPELLED_SLOTS[column], count, lambda n: WISHES[n % 4])
    assert column in slots(read(name))


def test_an_address_that_the_user_gives_is_a_slot():
    name = log("email", lambda n, _: f"c{n}@example.com", wish=lambda n: f"for c{n}@example.com")
    assert "email" in slots(read(name))


def test_a_schema_says_which_columns_are_slots(caplog):
    rows = [["dialogue_id", "system", "user", "to", "Taxi People", "at"]]
    rows += [[*row, "2026-01-01 10:00"] for row in ROWS]
    source = Source(Path(table(rows)), formats=(Table(),), slots=("taxi-to", "taxi-people"))
    assert source.dialogues() == CLEAN
    assert "not in the schema, so not read: at." in caplog.text
    with pytest.raises(InputError, match="could be taxi-to or bus-to"):
        Source(source.path, formats=(Table(),), slots=("taxi-to", "bus-to")).dialogues()


def test_other_names_of_the_columns_of_text():
    names = ["Conversation ID", "bot_message", "user_text", *HEADER[3:]]
    assert read(table([names, *ROWS])) == CLEAN


@pytest.mark.parametrize("names", [["bot_response", "user"], ["user", "system_utterance"]])
@pytest.mark.parametrize("labelled", [True, False])
def test_what_may_be_the_answer_to_a_turn_is_not_guessed(names, labelled):
    with pytest.raises(InputError, match="name that column 'system'"):
        read(table([["dialogue_id", *names, *HEADER[3:]], *ROWS]), labelled=labelled)


def test_the_rows_of_a_dialogue_may_stand_apart(caplog):
    numbered = [[*HEADER, "turn"], [*ROWS[1], 2], [*ROWS[2], 1], [*ROWS[0], 1]]
    assert (read(table(numbered)), caplog.text) == (CLEAN, "")
    assert read(table([HEADER, ROWS[0], ROWS[2], ROWS[1]])) == CLEAN
    assert "line 4: the id 'd1' comes back" in caplog.text
    with pytest.raises(InputError, match="line 5: two dialogues have the id 'd1'"):
        read(table([HEADER, ROWS[0], ROWS[2], HEADER, ROWS[1]]))


def test_too_many_rows_are_refused_before_the_rest_is_read():
    Path("t.csv").write_bytes(b"dialogue_id,user,x\n" + b"d,hi,\n" * 1001 + b'"never closed')
    with pytest.raises(InputError, match=r"line 2.*limit is 1,000"):
        read("t.csv")


@pytest.mark.parametrize("spelling", ["NA", "n/a", "NaN", "\\N", "#N/A", "-"])
def test_a_placeholder_is_neither_a_value_nor_empty_until_the_user_says(spelling):
    name = table([HEADER, *([*row[:4], row[4] or spelling] for row in ROWS)])
    with pytest.raises(InputError, match=r"line 2: 'taxi-people' holds.*--no-value"):
        read(name)
    assert read(name, no_value=[spelling]) == CLEAN
    assert read(name, no_value=["none"])[0].turns[0].values["taxi-people"] == spelling


def test_a_placeholder_that_is_said_is_a_value():
    (dialogue,) = read(table([HEADER, ["d", "", "Take me to Nan", "Nan", ""]]))
    assert dialogue.turns[0].values == {"taxi-to": "Nan"}


def test_what_data_frames_and_spreadsheets_add():
    rows = [HEADER, ROWS[0], [*ROWS[1][:4], "2.0"], ROWS[2], ["Total", "", "", "", "2"]]
    assert read(table(rows)) == CLEAN
    with pytest.raises(InputError, match=r"line 2: 'user' holds the spreadsheet error #NAME\?"):
        read(table([HEADER, ["d", "", "#NAME?", "", ""]]))


@pytest.mark.parametrize("delimiter", ",;")
def test_stray_quotes_do_not_join_rows(delimiter):
    text = 'dialogue_id|user|to\nd1|"to the zoo|zoo\nd2|6 foot 2"|pub\n'
    Path("t.txt").write_text(text.replace("|", delimiter))
    with pytest.raises(InputError, match="line 2: a quote opens here and closes on line 3"):
        read("t.txt")


@pytest.mark.parametrize("words", [['"Zoo" please', "hi"], ['"to the zoo', '6 foot 2"'], ['"', ""]])
def test_a_quote_in_a_tsv_file_is_read_whether_its_writer_quoted_cells_or_not(words):
    rows = [["dialogue_id", "user", "a-to"], *(["d", each, ""] for each in words)]
    Path("plain.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    for name in ("plain.tsv", table(rows, "quoted.tsv")):
        assert [turn.user for turn in read(name)[0].turns] == words


@pytest.mark.parametrize("error", ["#CALC!", "#NV", "Err:502", "#¡VALOR!", "#NOM?", "#N/D", "####"])
def test_a_spreadsheets_error_is_no_label(error):
    with pytest.raises(InputError, match="line 3: 'taxi-people' holds the spreadsheet error"):
        read(table([HEADER, ROWS[0], [*ROWS[1][:4], error]]))


def test_a_value_that_looks_like_an_error_may_be_said():
    (dialogue,) = read(table([HEADER, ["d", "", "To the #WOW! bar", "#WOW!", ""]]))
    assert dialogue.turns[0].values == {"taxi-to": "#WOW!"}


def test_a_cell_may_hold_several_lines():
    words = "Hi, there, you\nthe zoo, please, now"
    (dialogue,) = read(table([["dialogue_id", "user", "to"], ["d", words, "zoo"]]))
    assert dialogue.turns[0].user == words


def test_gzip():
    dst_cl.convert_data(table([HEADER, *ROWS]), "t.jsonl")
    for name in ("t.csv", "t.jsonl"):
        whole = gzip.compress(Path(name).read_bytes())
        Path(f"{name}.GZ").write_bytes(whole)
        assert read(f"{name}.GZ") == CLEAN
        for broken in (whole[:-9], whole[:20] + bytes(20) + whole[40:], Path(name).read_bytes()):
            Path(f"{name}.GZ").write_bytes(broken)
            with pytest.raises(InputError, match=name):
                read(f"{name}.GZ")


def test_a_lone_file_of_another_format_is_known_by_its_records():
    turn = {"speaker": "user", "utterance": "The pub", "state": {"taxi": {"to": "pub"}}}
    Path("t.json").write_text(json.dumps([{"dialogue_id": "d2", "turns": [turn]}]))
    assert read("t.json") == CLEAN[1:]
    Path("t.json").write_text(json.dumps([{"dialogue_id": "1", "services": [], "turns": [turn]}]))
    with pytest.raises(InputError, match=r"part of SGD.*whole folder"):
        read("t.json")


class TestWorkbook:
    @pytest.fixture
    def book(self):
        book = openpyxl.Workbook()
        book.active.append(["Read me first"])
        sheet = book.create_sheet("taxis")
        for row in [["Our taxis"], [], HEADER, *ROWS]:
            sheet.append([cell or None for cell in row])
        return book

    def read(self, book):
        book.save("t.xlsx")
        return read("t.xlsx")

    def test_it_equals_a_clean_table(self, book):
        assert self.read(book) == CLEAN
        book["taxis"].merge_cells("A4:A5")
        book["taxis"].merge_cells("D4:D5")
        assert self.read(book) == CLEAN

    @pytest.mark.parametrize(
        ("value", "style", "text"),
        [
            (2, "General", "2"),
            (0.1 + 0.2, "General", "0.3"),
            (4.5, '"$"#,##0.00', "$4.50"),
            (1200, "#,##0", "1,200"),
            (2139, "00000", "02139"),
            (0.15, "0%", "15%"),
            (15, '0"%"', "15%"),
            (15, r"0\%", "15%"),
            (12345678, r"000\-00\-0000", "012-34-5678"),
            (5551234567, r"\(###\)\ ###\-####", "(555) 123-4567"),
            (4.5, '"R$" #,##0.00', "R$ 4.50"),
            (-4.5, r"#,##0.00\ [$€-407];[Red]\-#,##0.00", "-4.50 €"),
            (4.5, '_("$"* #,##0.00_);_("$"* (#,##0.00);_("$"* "-"??_)', "$4.50"),
            (2.25, '0 "kg; net"', "2.25 kg; net"),
            (0.5, "@", "0.5"),
            (True, "General", "TRUE"),
            (time(8, 15), "h:mm", "8:15"),
            (time(8, 15), "hh:mm:ss", "08:15"),
            (time(19, 30), "h:mm AM/PM", "7:30 PM"),
            (date(2027, 3, 5), "dd/mm/yyyy", "2027-03-05"),
            (datetime(2027, 3, 5, 19, 30), "m/d/yy h:mm", "2027-03-05 19:30"),
        ],
    )
    def test_a_cell_reads_as_it_shows(self, book, value, style, text):
        book["taxis"]["E5"], book["taxis"]["E5"].number_format = value, style
        assert self.read(book)[0].turns[1].values["taxi-people"] == text

    @pytest.mark.parametrize("style", ["0.00E+00", "# ?/?", '#,##0,"k"', "[<100]0;000-0"])
    def test_a_format_that_is_not_understood_is_refused_where_it_is_read(self, book, style):
        book["taxis"]["E5"], book["taxis"]["E5"].number_format = 2000, style
        with pytest.raises(InputError, match="row 5: 'taxi-people' has the number format"):
            self.read(book)
        assert slots(read("t.xlsx", ignore_columns=["taxi-people"])) == {"taxi-to"}

    def test_a_formula_without_a_result_is_not_taken_for_empty(self, book):
        book["taxis"]["D5"] = "=D4"
        with pytest.raises(InputError, match="cell D5: a formula that was never calculated"):
            self.read(book)

    def test_a_second_sheet_of_dialogues_is_not_dropped(self, book):
        copy = book.copy_worksheet(book["taxis"])
        with pytest.raises(InputError, match="several sheets hold dialogues: taxis, taxis Copy"):
            self.read(book)
        copy.sheet_state = "hidden"
        assert self.read(book) == CLEAN

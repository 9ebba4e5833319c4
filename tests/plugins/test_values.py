from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dst_cl import Dialogue, Schema, SlotSchema, Turn, ValueParser
from dst_cl.hooks.schemas import parse_with
from dst_cl_plugins.values.parser import Parser

MONDAY = datetime(2027, 3, 1, 12)
parse = parse_with([Parser()], MONDAY)

MEANINGS = {
    "date": {
        "2027-03-01": "today|later today|tonight|this evening|March 1st|the 1st|this Monday",
        "2027-03-02": "tomorrow|Tomorrow.|tomorrow at 7pm|morgen|demain|mañana|domani|amanhã",
        "2027-03-03": "day after tomorrow|the day after tomorrow|the 3rd|the third|3rd of March"
        "|3rd of this month|March third|übermorgen|in two days|3/3",
        "2027-03-05": "next Friday|Friday|on Friday|this Friday|this coming Friday|Friday this week"
        "|Friday the 5th|Friday, March 5|2027-03-05|5. März|am Freitag|el 5 de marzo|le 5 mars",
        "2027-03-08": "next Monday|a week from today|in a week|Monday next week",
        "2027-03-12": "Friday next week|next week Friday|the 12th|12th",
        "2027-03-21": "the twenty-first|3/21|21/3/2027|21.03.2027",
        "2027-04-03": "3rd of next month",
        "2028-02-10": "February 10th",
        "2027-02-26": "last Friday",
        "1990-04-05": "April 5, 1990",
        None: "dontcare|March|3|2027|next week|3 nights|3 days|03/04/2027|5.3.2027|February 30"
        "|the 32nd|Thursday March 5|Friday or Saturday|not Friday|7 pm|in 2 hours|so|Sino|1 5"
        "|the one"
        "|in 9999999999 days|the weekend|after Friday|until March 5|3 days after Friday"
        "|2 days after tomorrow|first Monday of April|5th-7th March|a week from Friday",
    },
    "time": {
        "19:30:00": "7:30 pm|7:30PM|7.30 p.m.|19:30|19:30:00|half past 7 in the evening|19h30"
        "|evening 7:30|seven thirty pm|half past seven pm|at 7:30 tonight|19:30 Uhr|7:30 pm Friday",
        "19:00:00": "7 pm|seven pm|7 in the evening|evening 7|7 o'clock at night|19 Uhr|19h"
        '|7 o"clock in the evening',
        "11:45:00": "quarter to 12 in the morning|11:45|quarter to noon",
        "12:45:00": "quarter to 1 in the afternoon|a quarter to one pm",
        "16:10:00": "ten past four in the afternoon",
        "07:05:00": "07:05|seven oh five am|morning 7:05",
        "12:00:00": "noon|12 pm|12 noon|afternoon 12|now",
        "00:00:00": "midnight|12 am|12 at night",
        "01:00:00": "1 at night",
        "12:30:00": "in half an hour|in thirty minutes",
        "14:00:00": "in 2 hours",
        None: "dontcare|7|7:30|half past 7|seven o'clock|evening|tonight|25:00|7:75 pm|13 am"
        "|6 to 8 pm|6-8 pm|after 7 pm|before 7 pm|7 pm, 8:30 pm|3 nights|Friday|2 in the evening",
    },
    "integer": {
        8: "8|eight|Eight.|8 people|for eight|a party of 8|eight of us|acht Personen|huit|ocho|8.0",
        0: "zero|0",
        -5: "-5|minus five",
        100: "a hundred|one hundred",
        1580: "1,580|one thousand five hundred and eighty dollars",
        None: "dontcare|2.5|a few|two dozen|2-3|2 or 3|two more|at least 3|not 3|once|ein paar|7 pm"
        "|the 3rd|me and two friends|2 adults and a child|1.500|5k|2 million|two and a half",
    },
    "number": {
        40: "$40|40 dollars|€40|40 €|USD 40|40kg",
        80: "eighty bucks",
        2.5: "2.5|two point five|2,5",
        8238.58: "$8,238.58|8.238,58 €",
        None: "dontcare|1.2.3|50 cents|5 grand|nan|inf|1e999|under $40",
    },
    "boolean": {True: "True|yes|Yes, please|ja", False: "false|no|Nein", None: "dontcare|maybe"},
}


@pytest.mark.parametrize("kind", MEANINGS)
def test_a_text_gives_its_one_meaning_or_none(kind):
    expected = {text: value for value, texts in MEANINGS[kind].items() for text in texts.split("|")}
    wrong = {
        text: got for text in expected if repr(got := parse(text, kind)) != repr(expected[text])
    }
    assert not wrong


def test_a_day_of_the_month_is_the_next_such_day():
    late = parse_with([Parser()], datetime(2027, 1, 31, 23, 59, tzinfo=UTC))
    days = [late(text, "date") for text in ("the 31st", "the 30th", "tomorrow")]
    assert days == ["2027-01-31", "2027-03-30", "2027-02-01"]


WORDS = "the of next week in to past half pm May Friday 0 7 31 99 2027 : / . - $ one ² ٣ é"


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([" ", " ", *WORDS.split()]), max_size=8).map("".join))
def test_any_text_gives_a_value_of_the_type_or_none(text):
    for kind, types in {"date": str, "time": str, "integer": int, "number": int | float}.items():
        assert isinstance(parse(text, kind), types | None)


def test_values_keep_to_the_schema():
    schema = Schema(
        {
            "people": SlotSchema(type="integer", minimum=1, maximum=8),
            "stars": SlotSchema(type="integer", allowed=("3", "4")),
            "trip": SlotSchema(allowed=("one_way", "round_trip")),
            "extras": SlotSchema(array=True),
            "ages": SlotSchema(type="integer", array=True),
            "outside": SlotSchema(type="boolean"),
        }
    )
    fitting = {
        "people": "eight",
        "stars": "four",
        "trip": "One way",
        "extras": "ham, mac and cheese",
    }
    assert schema.typed({**fitting, "ages": "4, ten", "outside": "no", "other": "8"}, parse) == {
        **{"people": 8, "stars": 4, "trip": "one_way", "extras": ["ham", "mac and cheese"]},
        **{"ages": [4, 10], "outside": False, "other": "8"},
    }
    for people in ("0", "nine"):
        unfit = {"people": people, "stars": "5", "trip": "open", "extras": "dontcare"}
        assert schema.typed({**unfit, "ages": "4, a baby"}, parse) == {}


def test_another_parser_is_asked_first():
    class Dozens(ValueParser):
        def parse(self, text, kind, now):
            return 12 if text in ("a dozen", "one") else None

    both = parse_with([Parser(), Dozens()])
    assert [both(text, "integer") for text in ("a dozen", "one", "two")] == [12, 12, 2]


def first_spellings(said, **labels):
    kinds = {"day": "date", "until": "date", "at": "time", "people": "integer", "cost": "number"}
    schema = Schema({slot: SlotSchema(type=kind) for slot, kind in kinds.items()})
    turn = Turn(system="How can I help you today?", user=said, state=labels)
    (spelled,) = Parser().spell(Dialogue("d", [turn]), schema).turns
    assert all(labels[slot] in spelled.state[slot] for slot in labels)
    return [*spelled.values.values()]


@pytest.mark.parametrize(
    ("said", "labels", "spelled"),
    [
        ("On May 20th, in the morning.", {"day": "2024-05-20"}, ["May 20th"]),
        ("May 19 to May 21, 2024", {"day": "2024-05-21"}, ["May 21, 2024"]),
        ("I may fly on the 3rd of June", {"day": "2024-06-03"}, ["3rd of June"]),
        ("Not Thursday, next Friday", {"day": "2024-05-24"}, ["next Friday"]),
        (
            "From tomorrow to the day after tomorrow",
            {"day": "2024-05-20", "until": "2024-05-21"},
            ["tomorrow", "day after tomorrow"],
        ),
        ("Four of us at half past 7", {"people": "4", "at": "19:30"}, ["Four", "half past 7"]),
        ("At 7 pm, for 7", {"at": "19:00:00"}, ["7 pm"]),
        ("Send $1,200.50 now", {"cost": "1200.5"}, ["$1,200.50"]),
        ("Twenty one guests", {"people": "1"}, ["1"]),
        ("On May 21st", {"day": "2024-05-20"}, ["2024-05-20"]),
        ("First, the one for 2 today", {"day": "2024-05-01"}, ["today"]),
        ("The first option, on the 1st", {"day": "2024-05-01"}, ["the 1st"]),
        ("I'll take the 6 am one", {"at": "06:00"}, ["6 am"]),
        ("Whenever", {"day": "2024-02-31"}, ["2024-02-31"]),
    ],
)
def test_a_normalised_label_takes_the_spelling_of_the_text(said, labels, spelled):
    assert first_spellings(said, **labels) == spelled

import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from dst_cl import Schema, SlotSchema, ValueParser
from dst_cl.hooks.schemas import parse_with
from dst_cl_plugins.values.parser import Parser

MONDAY = datetime(2027, 3, 1, 12)
WEDNESDAY = datetime(2027, 3, 10, 12, tzinfo=ZoneInfo("Europe/Berlin"))
parse = parse_with([Parser()], MONDAY)

MEANINGS = {
    "date": {
        "2027-03-01": "today|later today|in 2 hours|tonight|this evening|March 1st"
        "|the 1st|this Monday",
        "2027-03-02": "tomorrow|Tomorrow.|tomorrow at 7pm|morgen|demain|mañana|domani|amanhã",
        "2027-03-03": "day after tomorrow|the day after tomorrow|the 3rd|the third|3rd of March"
        "|3rd of this month|March third|übermorgen|in two days|3/3",
        "2027-03-05": "next Friday|Friday|on Friday|this Friday|this coming Friday|Friday this week"
        "|Friday the 5th|Friday, March 5|2027-03-05|5. März|am Freitag|el 5 de marzo|le 5 mars",
        "2027-03-08": "next Monday|a week from today|in a week|3 days after Friday"
        "|Monday next week",
        "2027-03-12": "Friday next week|next week Friday|the 12th|12th|a week from Friday",
        "2027-03-21": "the twenty-first|3/21|21/3/2027|21.03.2027",
        "2027-04-03": "3rd of next month",
        "2027-03-04": "2 days after tomorrow",
        "2027-04-05": "first Monday of April",
        "2028-02-10": "February 10th",
        "2027-02-26": "last Friday",
        "1990-04-05": "April 5, 1990",
        None: "dontcare|March|3|2027|next week|3 nights|3 days|03/04/2027|5.3.2027|February 30"
        "|the 32nd|Thursday March 5|Friday or Saturday|not Friday|7 pm|so|Sino|1 5"
        "|the one"
        "|in 9999999999 days|the weekend|after Friday|until March 5"
        "|5th-7th March",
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
        24: "two dozen",
        5000: "5k|5 grand",
        2000000: "2 million",
        0: "zero|0",
        -5: "-5|minus five",
        100: "a hundred|one hundred",
        1580: "1,580|one thousand five hundred and eighty dollars",
        None: "dontcare|2.5|a few|2-3|2 or 3|two more|at least 3|not 3|once|ein paar|7 pm"
        "|the 3rd|me and two friends|2 adults and a child|1.500|two and a half",
    },
    "number": {
        40: "$40|40 dollars|€40|40 €|USD 40|40kg",
        80: "eighty bucks",
        2.5: "2.5|two point five|2,5",
        8238.58: "$8,238.58|8.238,58 €",
        None: "dontcare|1.2.3|50 cents|nan|inf|1e999|under $40",
    },
    "boolean": {True: "True|yes|Yes, please|ja", False: "false|no|Nein", None: "dontcare|maybe"},
}


ON_WEDNESDAY = {
    "date": {
        "2027-02-28": "2/28/27|28.02.27|28-Feb-27|February 28 '27",
        "1988-03-23": "March 23, '88|23/3/88|March twenty-third nineteen eighty eight",
        "2027-03-10": "heute morgen|esta mañana|vanavond|aujourd'hui|this weds",
        "2027-03-11": "2moro|tomorrow🙏|demain matin|morgen früh|mañana por la mañana"
        "|7 tmrw evening|first thing tomorrow|tomorrow, March 11"
        "|quinta-feira, 11 de março|the day before Friday",
        "2027-03-12": "day after tmrw|Friday 12|by Friday|Freitagabend|vendredi prochain|sexta"
        "|Fr., 12. März 2027|el viernes que viene|in a couple of days|dopodomani",
        "2027-03-13": "in 3 days time|in drei Tagen|tra tre giorni|over 3 dagen",
        "2027-03-07": "3 days ago|vor 3 Tagen|il y a 3 jours|3 giorni fa",
        "2027-03-17": "weds|in a week's time|daqui a uma semana",
        "2027-03-19": "a week on Friday|Friday week|Friday after next|volgende week vrijdag",
        "2027-03-24": "two weeks today|in a fortnight|dans deux semaines|heute in zwei Wochen",
        "2027-04-05": "am 5.4.|5 April|20270405|Monday 5/4",
        "2027-12-24": "Christmas Eve|24 dez 2027",
        "2028-02-29": "Feb 29|last day of February",
        None: "July 15\u201317|July 27 and 28|July 15, 17|15/16 July|10-15|Mon-Fri|3 to 9 March"
        "|3. bis 5. Mai|12 et 13 juin|del 5 al 7 de mayo|today and tomorrow|in 2-3 days|5.30"
        "|Friday 13|Thursday March 12|tomorrow March 12|Feb 29 2027|31 April|11/25/54|due March"
        "|every Friday|Good Friday|in 3 working days|end of the month|por la mañana|March 2028",
    },
    "time": {
        "22:30:00": "this evening at 10:30|10:30 tonight|half ten at night|2230|1030pm",
        "10:30:00": "1030|10:30 in the morning|halb elf morgens",
        "19:50:00": "ten of eight pm|ten to eight pm|10 minutes to 8 pm"
        "|ocho menos diez de la noche",
        "19:00:00": "7ish pm|sevenish tonight|around 7pm|by 7pm|dinner at 7|nineteen hundred hours",
        "19:30:00": "seven-thirty pm|sept heures et demie du soir|half acht 's avonds|19 Uhr 30"
        "|alle sette e mezza di sera|sete e meia da noite",
        "13:30:00": "in an hour and a half|90 minutes from now",
        "19:00:00-05:00": "7pm ET|7pm EST|7pm New York time|7pm UTC-5|19:00:00-05:00",
        "19:00:00-04:00": "July 5 at 7pm ET|7pm EDT",
        "19:00:00+00:00": "19:00:00Z|7pm GMT",
        None: "7\u20138 pm|10 to 2 pm|9 to 11 am|10:00-11:00|7 and 10 pm|7, 10 pm"
        "|ten-eleven am|7ish"
        "|730|half four|quarter to|7pm IST|7pm CST|July 5 at 7pm EST|7pm your time"
        "|1 night|in 99999999999999 hours"
        "|March 14 2:30 am ET|7 am in the evening|19:00 in the morning|de 7 a 8 de la tarde",
    },
    "date-time": {
        "2027-03-11T19:00:00+01:00": "tomorrow at 7pm|7 tomorrow evening|morgen um 19 Uhr",
        "2027-03-11T01:00:00+01:00": "tonight at 1|in 13 hours",
        "2027-03-11T00:00:00+01:00": "midnight tonight",
        "2027-07-05T09:00:00+02:00": "July 5 at 9am|2027-07-05 09:00",
        "2027-07-05T09:00:00-04:00": "9am ET on July 5|2027-07-05T09:00-04:00",
        None: "7pm|tomorrow|tomorrow at 7|Friday at midnight|March 28 at 2:30 am|Oct 31 02:30",
    },
    "duration": {
        "PT1H30M": "90 minutes|an hour and a half|1h30|1.5 hrs|PT90M|anderthalb Stunden",
        "PT30M": "half an hour|une demi-heure|mezz'ora|30m",
        "PT45M": "three quarters of an hour",
        "PT1H0M30S": "1 hour 30 seconds",
        "P2W": "two weeks|a fortnight",
        "P3D": "for 3 days|3 nights",
        "P1Y6M": "a year and a half",
        None: "90|1:30|2-3 hours|a few hours|half a month|in 3 days|3 days a week|2 kg|PT",
    },
    "number": {
        120: "cento e vinte|ten dozen|one two oh",
        6000: "six mille|6 tausend|$6k|6 thousand dollars|6 000|6,000",
        -5: "5 below zero|-$5|\u22125|minus 5 degrees|5 bajo cero",
        2.5: "2 ½ hours|2½|two-and-a-half|2 1/2|zweieinhalb|dos y medio",
        12: "a dozen|une douzaine|12 large pizzas|$12 a month|12 years old",
        2: "a couple|a pair|due persone",
        0.75: "three quarters|3/4|$.75",
        5.5: "5 dollars and 50 cents|five pounds fifty|5€50",
        500000: "half a million|five hundred grand",
        1250.5: "1 250,50 euros|1'250.50",
        None: "30-35|twenty thirty|two three hundred|one fifty|2.499 euro|$2 mil|2m|dozens|4/5|10²"
        "|a million and a half|1 hour 15 minutes|5 kg bags|50+|50 max|$5 off|$5 euros|5 March"
        "|4 adults and 4 kids|un montón|un par|due|one another|2 billones|2 05",
    },
}
FOR_SLOTS = [
    (
        "integer",
        "minutes: How long the court is booked for, in minutes",
        {
            120: "2 hours|zwei Stunden|120|120 mins",
            75: "1 hour 15 minutes|1h15|an hour and a quarter",
            30: "half an hour",
            None: "2 sessions|5 kg|30 seconds|1:30",
        },
    ),
    ("number", "weightKg: ", {0.5: "500 g|half a kilo", None: "5 metres"}),
    ("number", "size: Height (cm)", {177.8: "5'10\"|5 foot 10", 180: "1.8m|1 m 80"}),
    ("integer", "stay: Number of nights", {7: "a week|7 nights", None: "3 hours"}),
    ("integer", "age: ", {2: "24 months|2 years old", None: "6 months"}),
    ("number", "rent: Most per month, in USD", {900: "$900|900 a month", None: "€900|$900 a week"}),
    ("integer", "seats: How many people travel", {4: "4 adults", None: "2 hours|$5"}),
    ("duration", "length: Length in minutes", {"PT1H30M": "90|1.5 hours"}),
    (
        "date",
        "dob: ",
        {
            "1962-08-17": "17 August 62|8/17/62",
            "2004-06-28": "28/06/04|June 28, 04",
            "1927-12-13": "13/12/27",
            None: "17 August|3/15/2030|tomorrow",
        },
    ),
    (
        "date",
        "day: When the card was lost",
        {"2027-03-08": "Monday|March 8|the 8th", "2026-12-25": "Dec 25", None: "Wednesday"},
    ),
]


def misread(meanings, read):
    expected = {text: value for value, texts in meanings.items() for text in texts.split("|")}
    return {text: got for text in expected if (got := read(text)) != expected[text]}


@pytest.mark.parametrize("kind", MEANINGS)
def test_a_text_gives_its_one_meaning_or_none(kind):
    typed = {repr(value): texts for value, texts in MEANINGS[kind].items()}
    assert not misread(typed, lambda text: repr(parse(text, kind)))


@pytest.mark.parametrize("kind", ON_WEDNESDAY)
def test_a_value_accounts_for_the_whole_text(kind):
    assert not misread(ON_WEDNESDAY[kind], lambda text: Parser().parse(text, kind, WEDNESDAY))


@pytest.mark.parametrize(("kind", "about", "meanings"), FOR_SLOTS)
def test_a_slot_gives_the_unit_and_the_direction_in_time(kind, about, meanings):
    name, description = about.split(": ")
    schema = Schema({f"a-{name}": SlotSchema(type=kind, description=description)})
    read = parse_with([Parser()], WEDNESDAY)
    assert not misread(
        meanings, lambda text: schema.typed({f"a-{name}": text}, read).get(f"a-{name}")
    )


def test_a_day_of_the_month_is_the_next_such_day():
    late = parse_with([Parser()], datetime(2027, 1, 31, 23, 59, tzinfo=UTC))
    days = [late(text, "date") for text in ("the 31st", "the 30th", "tomorrow")]
    assert days == ["2027-01-31", "2027-03-30", "2027-02-01"]


def test_a_zone_has_the_offset_of_the_season():
    july = parse_with([Parser()], datetime(2027, 7, 7, 12))
    assert [july(text, "time") for text in ("7pm ET", "7pm EST")] == ["19:00:00-04:00", None]


def test_hours_pass_evenly_when_the_clocks_change():
    night = parse_with([Parser()], WEDNESDAY.replace(day=28, hour=1))
    assert night("in 2 hours", "date-time") == "2027-03-28T04:00:00+02:00"


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="The zone cannot be set here.")
def test_the_machines_zone_only_fills_in_a_missing_offset(monkeypatch):
    asked = {"March 5": "date", "demain": "date", "in 2 hours": "time", "today 7pm": "date-time"}
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        got = [parse(text, kind) for text, kind in asked.items()]
    time.tzset()
    assert got == ["2027-03-05", "2027-03-02", "14:00:00", "2027-03-01T19:00:00+09:00"]


def test_a_long_text_is_no_value():
    assert parse("1" * 100, "integer") == int("1" * 100)
    assert parse("1" * 101, "integer") is None
    assert parse("Friday " * 1500, "date") is None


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

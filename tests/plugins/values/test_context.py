"""A text that needs its context gets the right value or none. The day is Monday 2027-03-01."""

import pytest

from scripted import Literal, tracker_of

TRACKER = tracker_of(Literal)


def typed(slot, first, system, user, text):
    conversation = TRACKER.conversation(now="2027-03-01T12:00:00+00:00")
    conversation.feed(f"{slot}={first.replace(' ', '_')}")
    conversation.feed(f"{user} {slot}={text.replace(' ', '_')}", system=system)
    return next(iter(conversation.values.values()), None)


@pytest.mark.parametrize(
    ("first", "system", "user", "text", "value"),
    [
        ("2 pm", "That is gone. Something later this afternoon?", "", "4", "16:00:00"),
        ("9 am", "Anything else?", "Actually", "ten", "10:00:00"),
        ("11 am", "", "", "half past one", "13:30:00"),
        ("9 am", "Could you come later?", "", "5", "17:00:00"),
        ("9 am", "That is gone.", "", "5", None),
        ("8 am", "That is gone.", "", "5", None),
        ("7 pm", "We have room in the morning.", "", "9", None),
        ("7 pm", "We have nothing earlier.", "", "9", None),
        ("9 pm", "", "", "10:30", "22:30:00"),
        ("6 pm", "", "", "10:30", None),
        ("9 am", "", "", "10:30", "10:30:00"),
        ("3 pm", "", "", "5 am", "05:00:00"),
        ("3 pm ET", "", "", "4", "16:00:00-05:00"),
        ("", "There is 7:15 pm or 9:45 p.m.", "", "9:45", "21:45:00"),
        ("", "There is 9 pm or 11:30 pm.", "", "11:30", "23:30:00"),
        ("", "There is 7 am or 7 pm.", "", "7", None),
        ("", "What time?", "", "7", None),
    ],
)
def test_a_bare_hour(first, system, user, text, value):
    assert typed("time", first, system, user, text) == value


@pytest.mark.parametrize(
    ("first", "system", "user", "text", "value"),
    [
        ("August 3", "August 3 is full.", "", "the 21st", "2027-08-21"),
        ("August 12", "May I offer another day?", "", "the tenth", "2027-08-10"),
        ("August 3 2029", "", "", "Thursday the 9th", "2029-08-09"),
        ("August 3", "", "", "am 9.", "2027-08-09"),
        ("August 28", "That is full.", "", "the 2nd", None),
        ("August 12", "We are free later.", "", "the 2nd", None),
        ("August 3", "How about September?", "", "the 9th", "2027-09-09"),
        ("August 3", "August is full. September or October?", "", "the 9th", None),
        ("August 3", "", "The following month, then.", "the 9th", None),
        ("September 3", "", "", "the 31st", None),
        ("August 3", "That is full.", "", "Saturday", None),
        ("August 3", "That is full.", "", "this Saturday", "2027-03-06"),
        ("Friday", "That is full.", "", "Saturday", "2027-03-06"),
        ("", "We have 28 May or 2 June.", "", "the 2nd", "2027-06-02"),
        ("", "We have July 5, 12 or 19.", "", "the 12th", "2027-07-12"),
        ("", "", "From July 5 to the 9th", "the 9th", "2027-07-09"),
        ("", "You leave on July 28. When do you return?", "", "the 2nd", None),
        ("", "What day?", "", "the 9th", "2027-03-09"),
    ],
)
def test_a_day_with_no_month(first, system, user, text, value):
    assert typed("day", first, system, user, text) == value


def test_a_day_with_a_time():
    value = typed("start", "August 3 at 2 pm", "That is full.", "", "the 9th at 4 pm")
    assert value == "2027-08-09T16:00:00+00:00"

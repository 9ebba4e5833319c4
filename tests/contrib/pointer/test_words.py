"""How a turn becomes words and windows of tokens, whatever its length and its signs."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dst_cl_contrib.pointer.english.extents import whole
from dst_cl_contrib.pointer.english.marks import marks_of
from dst_cl_contrib.pointer.network.cache import Cache
from dst_cl_contrib.pointer.network.encoder import FrozenEncoder
from dst_cl_contrib.pointer.windows import Window
from dst_cl_contrib.pointer.words import WordSplitter


@pytest.fixture(scope="module")
def frozen(encoder):
    return FrozenEncoder(encoder, (), 32, 0)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=60), st.integers(16, 40))
def test_windows_keep_their_limit_and_give_each_word_its_own_tokens(sizes, longest):
    ends = torch.tensor([1, *sizes]).cumsum(0).tolist()
    pairs = [*zip([0, *ends], ends, strict=False)]
    turn = Window((*range(ends[-1] + 1),), 5, tuple(each for pair in pairs for each in pair))
    windows = [*turn.split(longest)]
    assert all(len(each.ids) <= longest for each in windows)
    found = [
        each.ids[first:after]
        for each in windows
        for first, after in zip(each.ranges[::2], each.ranges[1::2], strict=True)
    ]
    assert found == [tuple(range(*pair)) for pair in pairs]


def test_every_word_of_a_long_turn_is_read(frozen):
    turn = frozen.words("where to? " * 40, "thanks " * 200 + "to Rome at 10:30")
    (states,) = frozen.states([turn], Cache(0), torch.device("cpu"))
    assert turn.user.folded.endswith(" to rome at 10 : 30 ")
    assert len(states) == len(turn.system) + len(turn.user) == 121 + 207


@pytest.mark.parametrize(
    "text", ["to Rome😊", "to👍🏽Rome", "to ❤️Rome", "to\u200bRome", "🇮🇹to Rome"]
)
def test_a_sign_that_touches_a_word_leaves_it_whole(frozen, text):
    turn = frozen.words("", text)
    ((first, last),) = turn.user.mentions("Rome")
    assert turn.user.spelling(first, last) == "Rome"
    assert {*frozen.words("", "to Rome").window.ids} <= {*turn.window.ids}


@pytest.mark.parametrize(
    "value",
    ["Monday, the 3rd of May 2027", "quarter past six", "+44 (0)113 496 0000", "£2.50", "a@b.org"],
)
def test_a_value_is_marked_as_one_thing(value):
    first, *rest = marks_of(f"so {value} then")[3:-5, 0].tolist()
    assert first % 2 == 1
    assert {*rest} == {first + 1}


def test_an_earlier_message_is_marked_as_such():
    quoted = marks_of("Friday\n> Monday\nThanks")[:, 1] & 2 > 0
    assert quoted.nonzero()[0].tolist() == [*range(7, 15)]


@pytest.mark.parametrize(
    ("text", "value", "kind", "others", "expected"),
    [
        ("get 4 dozen eggs", "4", "number", [], "4 dozen"),
        ("for 2 hours 30 minutes please", "2", "number", [], "2 hours 30 minutes"),
        ("12 or 14 of us", "14", "number", [], "12 or 14"),
        ("12 to 14 of us", "12", "number", [], "12 to 14"),
        ("12 and 14 kids", "12", "number", ["14"], "12"),
        ("change it from 4 to 6", "6", "number", [], "6"),
        ("born May 2, '91", "May 2", "date", [], "May 2, '91"),
        ("on May 2, 15 guests", "May 2", "date", [], "May 2"),
        ("some time 3-5 June", "5 June", "date", [], "3-5 June"),
        ("Monday to Friday", "Monday", "date", ["Friday"], "Monday"),
        ("at 9 pm", "9", "time", [], "9 pm"),
        ("Rome or Paris", "Rome", "string", [], "Rome"),
    ],
)
def test_a_value_reaches_as_far_as_its_words_do(text, value, kind, others, expected):
    assert whole(text, value, kind, others) == expected


@pytest.mark.parametrize(
    ("user", "values", "spelled"),
    [
        ("on thrusday pls", ("Tuesday", "Thursday"), [False, True]),
        ("weds or sat", ("Wednesday", "Friday", "Saturday"), [True, False, True]),
        ("a hot work permit", ("hot_work", "cold_work"), [True, False]),
        ("I need Next Day delivery", ("sameDay", "nextDay"), [False, True]),
        ("the five kg one", ("5kg", "15kg"), [True, False]),
        ("written in C#", ("C++", "C#"), [False, True]),
        ("a bag", ("big", "+"), [False, False]),
    ],
)
def test_only_a_tuned_starter_takes_a_slip_for_a_listed_value(frozen, user, values, spelled):
    strict, forgiving = (
        WordSplitter(frozen.words.tokenizer, marked)("", user).user for marked in (False, True)
    )
    assert [each > 0 for each in forgiving.spells(values, is_enum=True)] == spelled
    assert strict.spells(values, is_enum=True) == [value in user for value in values]

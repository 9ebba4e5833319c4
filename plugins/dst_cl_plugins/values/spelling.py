"""Finding how a dialogue spells a normalised label, such as "May 20th" for 2024-05-20."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache

from attrs import evolve, frozen

from dst_cl import Dialogue, Scalar, Schema, SlotType
from dst_cl_plugins.values.readings import readings
from dst_cl_plugins.values.words import in_digits

_WORD = re.compile(r"[$€£]?\w+(?:[.,:/'’\"-]\w+)*")  # noqa: RUF001
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
_MOST_WORDS = 8
_NORMALISED = {
    "date": re.compile(r"\d{4}-\d\d-\d\d"),
    "time": re.compile(r"\d\d:\d\d(:\d\d)?"),
    "integer": re.compile(r"\d+(\.0+)?"),
    "number": re.compile(r"\d+(\.\d+)?"),
}
# A mention is made of these words alone, which keeps the parsers off the rest of the text.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_VOCABULARY = {
    "date": re.compile(
        rf"\d[\d./-]*(?:st|nd|rd|th)?|{_MONTH}|{_WEEKDAY}|today|tonight|tomorrow|yesterday"
        r"|the|of|this|next|last|in|days?|weeks?|month|after|before"
    ),
    "time": re.compile(
        r"\d[\d:.h]*(?:[ap]\.?m)?|[ap]\.?m|noon|midday|midnight|morning|afternoon|evening|night"
        r"|o.?clock|half|quarter|past|to|in|the"
    ),
    "number": re.compile(r"[$€£]?\d[\d.,]*|and|point"),
}
_DAY_WORD = rf"(?:today|tonight|tomorrow|{_WEEKDAY})\b"
_STRAY = re.compile(rf"^\d\S* {_DAY_WORD}|(?:{_DAY_WORD}|[ap]m),? \d+$|^in (?!\d+ (?:day|week))")
_NO_END = ("the", "of", "in", "this", "next", "last", "and", "to", "point")
_DAYS_AHEAD = 14
_ANY_TIME = datetime(2001, 1, 1)


@frozen
class _Mention:
    turn: int
    by_user: bool
    text: str


def with_spellings(dialogue: Dialogue, schema: Schema) -> Dialogue:
    """Put the text's own spellings of each normalised label before the label itself."""
    firsts: dict[tuple[str, tuple[str, ...]], int] = {}
    for number, turn in enumerate(dialogue.turns):
        for slot, ways in turn.state.items():
            described = schema.slot(slot)
            pattern = _NORMALISED.get(described.type)
            if (
                pattern
                and pattern.fullmatch(ways[0])
                and not (described.allowed or described.array)
            ):
                firsts.setdefault((slot, ways), number)
    kinds = {label: schema.slot(label[0]).type for label in firsts}
    days = {(ways[0], firsts[slot, ways]) for slot, ways in firsts if kinds[slot, ways] == "date"}
    today = _likeliest_today(dialogue, days)
    spelled = {
        (slot, ways): _spellings(dialogue, ways, kinds[slot, ways], number, today)
        for (slot, ways), number in firsts.items()
    }
    turns = [
        evolve(turn, state={s: spelled.get((s, ways), ways) for s, ways in turn.state.items()})
        for turn in dialogue.turns
    ]
    return evolve(dialogue, turns=turns)


def _spellings(
    dialogue: Dialogue, ways: tuple[str, ...], kind: SlotType, turn: int, today: datetime | None
) -> tuple[str, ...]:

    def read(text: str) -> set[Scalar]:
        if kind != "date":
            return readings(text, kind, _ANY_TIME)
        # Read on the day itself, a date with no year is found however far ahead it lies.
        now = _day(ways[0]) if _names_its_day(text) else today
        return readings(text, kind, now) if now else set()

    meant = readings(ways[0], kind, _ANY_TIME)
    found = [each for each in _mentions(dialogue, kind, turn) if meant & read(each.text)]
    # Where the turn before is labelled and lacks the value, this turn is the one that brought it.
    dense = turn and dialogue.turns[turn - 1].labelled is None
    found.sort(key=lambda each: (-each.turn if dense else 0, not each.by_user, each.turn))
    return tuple(dict.fromkeys((*(each.text for each in found), *ways)))


def _likeliest_today(dialogue: Dialogue, labels: set[tuple[str, int]]) -> datetime | None:
    """Logs do not say when they were made. Take the day on which the user's words, such as
    "tomorrow", explain the most labels."""
    votes: dict[datetime, int] = {}
    for label, turn in sorted(labels):
        day = _day(label)
        # The system's "today" is often a courtesy, unless a turn's own state takes it up.
        offered = turn if turn and dialogue.turns[turn - 1].labelled is None else None
        said = [m for m in _mentions(dialogue, "date", turn) if m.by_user or m.turn == offered]
        if day is None or any(
            _names_its_day(each.text) and label in readings(each.text, "date", day) for each in said
        ):
            continue
        for now in (day - timedelta(days) for days in range(-1, _DAYS_AHEAD)):
            turns = [each.turn for each in said if label in readings(each.text, "date", now)]
            # A later mention breaks a tie, since an early "today" is often only a greeting.
            votes[now] = votes.get(now, 0) + (len(dialogue.turns) ** 2 + max(turns) if turns else 0)
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _day(label: str) -> datetime | None:
    try:
        day = date.fromisoformat(label)
    except ValueError:
        return None
    return datetime(day.year, day.month, day.day) if 1 < day.year < 9999 else None


def _names_its_day(text: str) -> bool:
    """Whether a date names its day of the month, and so does not depend on today."""
    return bool(re.search(r"\d(?!\d* (?:day|week))", in_digits(text.lower())))


def _mentions(dialogue: Dialogue, kind: SlotType, last: int) -> Iterator[_Mention]:
    for number, turn in enumerate(dialogue.turns[: last + 1]):
        for by_user, utterance in ((False, turn.system), (True, turn.user)):
            for text in _phrases(utterance, "number" if kind == "integer" else kind):
                yield _Mention(number, by_user, text)


@lru_cache(1024)
def _phrases(utterance: str, kind: SlotType) -> Sequence[str]:
    """The longest phrases of that type, so that "tomorrow" is not cut from "day after tomorrow"."""
    words = [*_WORD.finditer(utterance)]
    fits = [bool(_VOCABULARY[kind].fullmatch(_word_in_digits(word[0]))) for word in words]
    phrases, start = [], 0
    while start < len(words):
        end = start
        while end < min(len(words), start + _MOST_WORDS) and fits[end]:
            end += 1
        while end > start:
            text = utterance[words[start].start() : words[end - 1].end()]
            if _is_mention(text) and readings(text, kind, _ANY_TIME):
                # Labels leave out the article of "the 3rd of May", and keep that of "the 3rd".
                if end - start > 2 and words[start][0].lower() == "the":
                    phrases.append(utterance[words[start + 1].start() : words[end - 1].end()])
                phrases.append(text)
                break
            end -= 1
        start = max(end, start + 1)
    return phrases


@lru_cache(16384)
def _word_in_digits(word: str) -> str:
    return in_digits(word.lower())


def _is_mention(text: str) -> bool:
    """A phrase's last word may start the next one, and "the first" is seldom a date."""
    words = text.lower().split()
    if words[0] == "of" or words[-1] in _NO_END or re.search("[()]", text):
        return False
    digits = in_digits(text.lower())
    if re.fullmatch(r"(the )?\d+(st|nd|rd|th)", digits):
        return digits == text.lower()
    return not _STRAY.search(digits)

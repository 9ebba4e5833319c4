"""Telling a log's own columns, such as a timestamp or a customer's address, from slots.

A slot's value follows from the dialogue: it is said, or some words foretell it, or at least it
arrives in the course of the dialogue and then stays. Booleans and enums pass by the last two.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean

from attrs import frozen

from dst_cl import DONTCARE, Dialogue

SAMPLE = 2000
"""The number of dialogues, from the top of a table, by which its columns are judged."""

_FEW = 5
_ENOUGH_TO_FORETELL = 20
_SENTENCE = 6
_CUES = (1 / 3, 0.6, 0.8, 0.95)
"""Margins that may make a word a cue. A margin is a word's votes for a value, less those
against, as a share of its uses plus one."""
_BOOLEANS = {"true", "false", "yes", "no", "y", "n", "0", "1"}
_LOG_WORDS = {
    *("id", "uuid", "guid", "timestamp", "ts", "created", "updated", "modified", "logged"),
    *("email", "ip", "url", "session", "username", "agent", "annotator", "latency", "ms"),
    *("channel", "platform", "browser", "locale", "version", "confidence", "sentiment"),
    *("note", "notes", "comment", "comments", "remark", "remarks"),
}
_IDENTIFIER = re.compile(r"\S+@\S+\.\w+|https?://\S+|[0-9a-f-]{24,}|\d{1,3}(\.\d{1,3}){3}")
_TIMESTAMP = re.compile(r"\d+[-/.]\d+[-/.]\d+[ t]\d+:\d+.*|1\d{9}(\d{3})?(\.\d+)?")
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


@frozen
class _Arrival:
    """A value in a dialogue, at the first turn that holds it."""

    value: str
    said: bool


def metadata_columns(dialogues: Sequence[Dialogue], columns: Sequence[str]) -> dict[str, str]:
    """The columns that look like no slots, each with the reason."""
    return {name: reason for name in columns if (reason := _reason(name, dialogues))}


def _reason(column: str, dialogues: Sequence[Dialogue]) -> str | None:
    holders = [each for each in dialogues if any(column in turn.state for turn in each.turns)]
    arrivals = [arrival for each in holders for arrival in _arrivals(column, each)]
    if not arrivals or fmean(arrival.said for arrival in arrivals) >= 0.5:
        return None
    values = [arrival.value for arrival in arrivals]
    if fmean(bool(_IDENTIFIER.fullmatch(value)) for value in values) > 0.8:
        return "holds addresses or ids"
    if fmean(len(value.split()) for value in values) >= _SENTENCE:
        return "holds sentences"

    histories = [_history(column, each) for each in holders]
    changes = [a != b for history in histories for a, b in pairwise(history) if a and b]
    if len(changes) >= _FEW and fmean(changes) > 0.5:
        return "changes at most turns"
    if fmean(bool(history[0]) for history in histories) < 0.9:
        return None

    # What is left is there from the first turn on, as is a slot that users always open with.
    if fmean(bool(_TIMESTAMP.fullmatch(value)) for value in values) > 0.8:
        return "holds timestamps"
    kinds = {*values}
    named = _is_log_name(column) and not kinds <= _BOOLEANS
    # With few dialogues, a value that recurs may be an enum whose cues have not shown yet.
    enough = _ENOUGH_TO_FORETELL if len(kinds) < 0.8 * len(holders) else _FEW
    lasting = len(holders) == len(dialogues) or sum(len(each) > 1 for each in histories) >= _FEW
    # A slot with a default, such as a boolean that starts as false, changes when it is mentioned.
    steady = lasting and len(holders) >= enough and sum(changes) <= len(holders) / 20
    if (named or steady) and not _foretold(column, dialogues):
        return "is set from the first turn, whatever is said"
    return None


def _history(column: str, dialogue: Dialogue) -> list[str]:
    return [turn.state.get(column, ("",))[0].lower() for turn in dialogue.turns]


def _arrivals(column: str, dialogue: Dialogue) -> Iterator[_Arrival]:
    text, seen = "", {"", DONTCARE}
    for turn, value in zip(dialogue.turns, _history(column, dialogue), strict=True):
        text += f" {turn.system} {turn.user}".lower()
        if value not in seen:
            seen.add(value)
            yield _Arrival(value, _is_said(value, text))


def _is_said(value: str, text: str) -> bool:
    """A date or a time also counts if a part of it is said, as `2027-05-20` is in "May 20th"."""
    if re.fullmatch(r"\d{1,4}([-/:.]\d{1,4}){1,2}", value):
        parts = {part.lstrip("0") for part in re.findall(r"\d+", value)} - {""}
        return value in text or bool(parts & {n.lstrip("0") for n in re.findall(r"\d+", text)})
    if len(value) > 3 or not value.isascii():
        return value in text
    return value in text and bool(re.search(rf"(?<![a-z0-9]){re.escape(value)}(?![a-z0-9])", text))


def _is_log_name(column: str) -> bool:
    """Column names are in lower case by now, so `userId` is known by its ending."""
    words = _WORD.findall(column)
    joined = re.fullmatch(r"(user|customer|session|message)id|(created|updated)at", "".join(words))
    return bool(joined or _LOG_WORDS.intersection(words))


def _foretold(column: str, dialogues: Sequence[Dialogue]) -> bool:
    """Whether the first turn's words tell its value better than the commonest value does.

    Each dialogue is guessed from the others, by its word that is most tied to one value. Those
    with no such word get the value that is commonest among them.
    """
    openings = [
        ({*_WORD.findall(each.turns[0].user.lower())}, _history(column, each)[0])
        for each in dialogues
    ]
    by_word: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for words, value in openings:
        for word in words:
            by_word[word][value] += 1
    leaders = {word: (counts.total(), counts.most_common(2)) for word, counts in by_word.items()}
    guessed = []
    for words, value in openings:
        guesses = [
            ((2 * (count - (guess == value)) - (total - 1)) / (total + 1), guess)
            for total, counts in map(leaders.__getitem__, words)
            for guess, count in counts
        ]
        guessed.append((*max(guesses, default=(0.0, "")), value))

    def right(cue: float) -> int:
        uncued = Counter(value for margin, _, value in guessed if margin < cue)
        cued = sum(guess == value for margin, guess, value in guessed if margin >= cue)
        return cued + max(uncued.values(), default=0)

    commonest = max(Counter(value for _, value in openings).values())
    return max(map(right, _CUES)) > (commonest + len(openings)) / 2

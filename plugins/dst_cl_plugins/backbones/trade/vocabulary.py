"""TRADE's words: a vocabulary that grows task by task, and histories as its ids."""

from collections.abc import Iterable, Mapping, Sequence

from attrs import field, frozen

from dst_cl import DONTCARE
from dst_cl_plugins.toolkit import Text, word_text, words_of

SPECIAL_WORDS = ("<unknown>", "<end>", ";", "none", DONTCARE)
UNKNOWN, END, SEPARATOR, NONE = range(4)


@frozen
class History:
    """The utterances so far. Each word outside the vocabulary has an id past its end."""

    utterances: tuple[Text, ...] = ()
    strangers: Mapping[str, int] = field(factory=dict)


@frozen
class Window:
    """The part of a history that the encoder reads: `system ; user ;` for each turn."""

    ids: list[int]
    texts: list[tuple[int, Text]]
    """Where each utterance starts."""
    truncated: bool


class Vocabulary:
    def __init__(self, words: Iterable[str] = ()) -> None:
        self.words = list(words)
        self._ids = {word: place for place, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def add(self, words: Iterable[str]) -> list[str]:
        """Append the words that are new, and return them."""
        new = [word for word in dict.fromkeys(words) if word not in self._ids]
        self._ids |= {word: len(self.words) + place for place, word in enumerate(new)}
        self.words += new
        return new

    def id_of(self, word: str) -> int:
        return self._ids[word]

    def ids(self, string: str, strangers: Mapping[str, int]) -> tuple[int, ...]:
        return tuple(self._ids.get(word, strangers.get(word, UNKNOWN)) for word in words_of(string))

    def heard(self, history: History, *utterances: str) -> History:
        strangers = dict(history.strangers)

        def id_of(word: str) -> int:
            if word in self._ids:
                return self._ids[word]
            return strangers.setdefault(word, len(self) + len(strangers))

        texts = [word_text(utterance, id_of) for utterance in utterances]
        return History((*history.utterances, *texts), strangers)

    def spell(self, tokens: Sequence[int], history: History) -> str:
        copied = {token: word for word, token in history.strangers.items()}
        real = (token for token in tokens if token not in (UNKNOWN, END))
        return " ".join(copied.get(token) or self.words[token] for token in real)


def window(history: History, turns: int, max_words: int) -> Window:
    """The last `turns` turns, or all with 0, cut from the front to `max_words`."""
    wanted = history.utterances[-2 * turns :]
    kept: list[Text] = []
    room = max_words
    for utterance in reversed(wanted):
        if room > 0:
            kept.append(utterance.tail(room - 1))
            room -= len(kept[-1]) + 1
    ids: list[int] = []
    texts = []
    for utterance in reversed(kept):
        texts.append((len(ids), utterance))
        ids += [*utterance.ids, SEPARATOR]
    return Window(ids, texts, sum(map(len, kept)) < sum(map(len, wanted)))

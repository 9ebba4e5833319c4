"""SpanPtr's spelling rules, such as "moderately" for `moderate`, found in the training data."""

from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches

from dst_cl import DONTCARE, Dialogue
from dst_cl_plugins.toolkit import words_of

_LEAST_LIKENESS = 0.75
_LEAST_DIALOGUES = 2


def key_of(text: str) -> str:
    return " ".join(words_of(text))


def spelling_rules(slot: str, dialogues: Sequence[Dialogue]) -> dict[str, str]:
    """From `key_of` a phrase to the value that it stands for, in turns that lack the value."""
    found, values = Counter[tuple[str, str]](), set()
    for dialogue in dialogues:
        given = {DONTCARE}
        for turn in dialogue.turns:
            spellings = turn.state.get(slot, (DONTCARE,))
            if (key := key_of(spellings[0])) in given:
                continue
            given.add(key)
            values |= {*map(key_of, spellings)}
            if not any(map(turn.spells, spellings)):
                words, size = words_of(f"{turn.system} {turn.user}"), len(key.split())
                sizes = range(max(size - 1, 1), size + 2)
                phrases = {" ".join(words[at : at + n]) for n in sizes for at in range(len(words))}
                close = get_close_matches(key, phrases, 1, _LEAST_LIKENESS)
                found.update((phrase, spellings[0]) for phrase in close)
    rules: dict[str, str] = {}
    for (phrase, value), times in found.most_common():
        if times >= _LEAST_DIALOGUES and phrase not in values:
            rules.setdefault(phrase, value)
    return rules

"""Whole words, for backbones that have no pretrained tokenizer."""

import re
from collections.abc import Callable

from dst_cl_plugins.toolkit.text import Text

# Times and prices are one word. So is each character of the scripts written without spaces.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\d+(?:[:.,]\d+)+|[^\W{_UNSPACED}]+|\S")


def words_of(string: str) -> list[str]:
    """Return the words of `string`, in lower case."""
    return [word.lower() for word in _WORD.findall(string)]


def word_text(string: str, id_of: Callable[[str], int]) -> Text:
    """Return the words of `words_of` as tokens."""
    matches = list(_WORD.finditer(string))
    ids = tuple(id_of(match[0].lower()) for match in matches)
    return Text(string, ids, tuple(match.span() for match in matches))

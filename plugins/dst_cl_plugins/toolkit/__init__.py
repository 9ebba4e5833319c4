"""What backbones share. Contributed backbones and third parties may import these names too."""

from dst_cl_plugins.toolkit.loading import loading_pretrained
from dst_cl_plugins.toolkit.pretrained import Pretrained
from dst_cl_plugins.toolkit.tensors import GRU, padded
from dst_cl_plugins.toolkit.text import Text, copied_spelling, spelling_in, tokenize, tokens_in
from dst_cl_plugins.toolkit.vectors import VECTOR_SCALE, initial_vectors
from dst_cl_plugins.toolkit.words import word_text, words_of

__all__ = [
    "GRU",
    "VECTOR_SCALE",
    "Pretrained",
    "Text",
    "copied_spelling",
    "initial_vectors",
    "loading_pretrained",
    "padded",
    "spelling_in",
    "tokenize",
    "tokens_in",
    "word_text",
    "words_of",
]

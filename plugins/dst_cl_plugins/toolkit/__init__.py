"""What backbones share. Contributed backbones and third parties may import these names too."""

from dst_cl_plugins.toolkit.pretrained import Pretrained
from dst_cl_plugins.toolkit.tensors import GRU, padded
from dst_cl_plugins.toolkit.text import Text, copied_spelling, spelling_in, tokenize, tokens_in

__all__ = [
    "GRU",
    "Pretrained",
    "Text",
    "copied_spelling",
    "padded",
    "spelling_in",
    "tokenize",
    "tokens_in",
]

"""Where new words' vectors start: pretrained word vectors, and then character vectors."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from dst_cl import InputError, reading
from dst_cl_plugins.toolkit.loading import loading_pretrained
from dst_cl_plugins.toolkit.pretrained import located

VECTOR_SCALE = 0.2
_WORD_SHARE = 0.75
_NGRAM_SIZES = (2, 3, 4)


def initial_vectors(
    words: Sequence[str], width: int, file: str, word_pieces: str, setting: str = "width"
) -> Tensor:
    """Return [words, width], at random for unknown words. Errors call `width` `setting`."""
    word_width = int(width * _WORD_SHARE)
    known: dict[str, Tensor] = {}
    if file:
        word_width = file_width(Path(file).expanduser(), width, setting)
        known = read_vectors(Path(file).expanduser(), set(words), word_width)
    elif word_pieces:
        word_width, known = _from_word_pieces(word_pieces, words, word_width)
    vectors = VECTOR_SCALE * torch.randn(len(words), word_width)
    for place, word in enumerate(words):
        if word in known:
            vectors[place] = known[word]
    return torch.cat([vectors, character_vectors(words, width - word_width)], dim=1)


def character_vectors(words: Sequence[str], width: int) -> Tensor:
    """Each n-gram has a fixed random vector, so words that are spelled alike start close."""

    @cache
    def of_ngram(ngram: str) -> Tensor:
        seed = int.from_bytes(hashlib.sha256(ngram.encode()).digest()[:4])
        return torch.randn(width, generator=torch.Generator().manual_seed(seed))

    def of_word(marked: str) -> Tensor:
        ngrams = [marked[at : at + n] for n in _NGRAM_SIZES for at in range(len(marked) - n + 1)]
        vector: Tensor = torch.stack([*map(of_ngram, ngrams)]).sum(dim=0) / len(ngrams) ** 0.5
        return VECTOR_SCALE * vector

    return torch.stack([of_word(f"<{word}>") for word in words])


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with reading(path, "a file of word vectors"), path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            # word2vec and fastText start with a line of two counts.
            is_header = number == 1 and [*map(str.isdecimal, line.split())] == [True, True]
            if line.strip() and not is_header:
                yield number, line.rstrip()


def file_width(path: Path, model_width: int, setting: str) -> int:
    _, first = next(_lines(path), (0, ""))
    width = len(first.split()) - 1
    if width < 1:
        raise InputError(f"{path}: not a file of word vectors, with a word and its numbers a line.")
    if width > model_width:
        raise InputError(
            f"{path} has vectors {width} wide. Set backbone.{setting} to {width} or more."
        )
    return width


def read_vectors(path: Path, words: Collection[str], width: int) -> dict[str, Tensor]:
    """The vectors of lower-case `words` in a GloVe file. An entry in another case may stand in."""
    found: dict[str, Tensor] = {}
    for number, line in _lines(path):
        start = line.split(maxsplit=1)[0]
        if start in words or (start.lower() in words and start.lower() not in found):
            with reading(f"{path}, line {number}", f"a word and {width} numbers"):
                word, *numbers = line.rsplit(maxsplit=width)
                if re.search(r"\s-?\d+\.\d+$", word):
                    raise ValueError("it has more")
                vector = torch.tensor([float(each) for each in numbers])
                if len(vector) != width or not vector.isfinite().all():
                    raise ValueError(f"it has {int(vector.isfinite().sum())}")
            if word.strip() == start:  # A few of GloVe's own words hold a space.
                found[start.lower()] = vector
    return found


def _from_word_pieces(name: str, words: Sequence[str], most: int) -> tuple[int, dict[str, Tensor]]:
    """The mean of each word's pieces, along the table's principal axes."""
    from transformers import AutoModel, AutoTokenizer

    with loading_pretrained(name), torch.random.fork_rng(devices=[]):
        place = located(name)
        tokenizer = AutoTokenizer.from_pretrained(**place)
        table = AutoModel.from_pretrained(**place).get_input_embeddings().weight.detach().double()
    table -= table.mean(dim=0)
    axes = torch.linalg.eigh(table.T @ table).eigenvectors.flip(1)[:, :most]
    # An axis's sign is arbitrary, and must be the same when a later task adds words.
    table = (table @ (axes * axes.sum(dim=0).sign())).float()
    table *= VECTOR_SCALE / table.std()
    pieces = tokenizer(list(words), add_special_tokens=False)["input_ids"]
    known = {
        word: table[ids].mean(dim=0)
        for word, ids in zip(words, pieces, strict=True)
        if ids and tokenizer.unk_token_id not in ids
    }
    return table.shape[1], known

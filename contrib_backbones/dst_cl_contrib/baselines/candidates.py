"""Baselines that pick each value from a list, and read frozen word vectors."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import torch
from attrs import field, frozen
from attrs.validators import ge, lt
from torch import Tensor

from dst_cl import DONTCARE, InputError, Task, Turn, read_json
from dst_cl_contrib.baselines.backbone import Baseline
from dst_cl_contrib.baselines.lexicon import MARKS, spoken
from dst_cl_plugins.toolkit import initial_vectors

logger = logging.getLogger(__name__)

IMPOSSIBLE = -30.0
"""A logit that is finite, so that distillers can subtract it."""


def _absolute(path: str) -> str:
    """Later tasks read the file again, perhaps from another working folder."""
    return str(Path(path).expanduser().absolute()) if path else ""


@frozen(kw_only=True)
class CandidateOptions:
    word_width: int = field(default=200, validator=ge(4))
    vectors: str = field(default="", converter=_absolute)
    """A file of word vectors in GloVe's format."""
    word_pieces: str = "sentence-transformers/all-MiniLM-L6-v2"
    """Without `vectors`, the model whose embeddings give word vectors. Empty for random."""
    ontology: str = field(default="", converter=_absolute)
    """A JSON file of further candidates for each slot, which may well hold test values."""
    dropout: float = field(default=0.2, validator=[ge(0), lt(1)])
    max_length: int = field(default=128, validator=ge(1))
    """In words, for each utterance."""


def read_ontology(path: str) -> Mapping[str, list[str]]:
    ontology = read_json(Path(path))
    if not isinstance(ontology, dict):
        raise InputError(f"{path}: an ontology is an object with a list of values for each slot.")
    for slot, values in ontology.items():
        if not (isinstance(values, list) and all(isinstance(each, str) for each in values)):
            raise InputError(f"{path}: the values of '{slot}' must be a list of strings.")
    return ontology


def gates_of(logits: Tensor) -> Tensor:
    """[..., candidates] to `gate_logits`. Having no value has the logit 0."""
    zero = torch.zeros_like(logits[..., :1])
    others = torch.cat([zero + IMPOSSIBLE, logits[..., 1:]], dim=-1).amax(dim=-1, keepdim=True)
    return torch.cat([zero, logits[..., :1], others], dim=-1)


class CandidateBaseline(Baseline):
    """A slot's first candidate is `dontcare`. Later tasks add theirs at the end."""

    adjustable = frozenset({"vectors", "word_pieces", "ontology", "dropout", "max_length"})
    options: CandidateOptions
    values: dict[str, dict[str, str]]
    """For each slot, its candidates' spellings by their lower-case forms."""

    def initialize(self) -> None:
        self.word_vectors(MARKS)  # A bad source is refused before a run begins.
        if self.options.ontology:
            read_ontology(self.options.ontology)
        super().initialize()

    def word_vectors(self, words: Sequence[str]) -> Tensor:
        options = self.options
        sources = (options.vectors, options.word_pieces)
        return initial_vectors(words, options.word_width, *sources, setting="word_width")

    def learn_values(self, task: Task) -> Iterable[str]:
        listed = self._listed(task)
        states = [turn.values for dialogue in task.train for turn in dialogue.turns]
        texts = ["="]
        for slot in task.slots:
            schema, known = task.schema.slot(slot), self.values.setdefault(slot, {})
            seen = (state[slot] for state in states if slot in state)
            for value in (
                DONTCARE,
                *schema.allowed,
                *seen,
                *schema.examples,
                *listed.get(slot, ()),
            ):
                if (key := value.strip().lower()) not in ("", "none"):
                    known.setdefault(key, value.strip())
            texts += [spoken(slot), *known]
        return texts

    def candidate_of(self, slot: str, turn: Turn) -> int | None:
        """The place of the turn's value among the slot's candidates, if it has both."""
        known = self.values[slot]
        keys = (spelling.lower() for spelling in turn.state.get(slot, ()))
        return next(([*known].index(key) for key in keys if key in known), None)

    def spelling_of(self, slot: str, candidate: int) -> str:
        return [*self.values[slot].values()][candidate]

    def _listed(self, task: Task) -> Mapping[str, list[str]]:
        if not (path := self.options.ontology):
            return {}
        listed = read_ontology(path)
        if missing := [slot for slot in task.slots if slot not in listed]:
            logger.warning("%s lists no values for %s.", path, ", ".join(missing))
        return listed

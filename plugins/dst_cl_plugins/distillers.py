"""KPN's four distillation losses, and Learning without Forgetting."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import torch
from attrs import field, frozen
from attrs.validators import ge, gt
from torch import Tensor

from dst_cl import Distiller, Loss, Origin, Tap, to_device


def cosine_distance(student: Tensor, teacher: Tensor) -> Tensor:
    """Two [rows, width] to [rows]."""
    return 1 - torch.cosine_similarity(student.float(), teacher.float(), dim=1)


def soft_cross_entropy(student: Tensor, teacher: Tensor, temperature: float) -> Tensor:
    """Two [rows, classes] of logits to [rows]. There is no T² factor."""
    targets = (teacher.float() / temperature).softmax(dim=1)
    return -_expectation(targets, (student.float() / temperature).log_softmax(dim=1))


def kl_divergence(student: Tensor, teacher: Tensor) -> Tensor:
    """Two [rows, classes] of log-probabilities to KL(teacher ‖ student), [rows]."""
    rows: Tensor = _Divergence.apply(student.float(), teacher.float())  # type: ignore[no-untyped-call]
    return rows


class _Divergence(torch.autograd.Function):
    """Rows are as wide as a vocabulary, and autograd would pass over them twice as often."""

    @staticmethod
    def forward(ctx: Any, student: Tensor, teacher: Tensor) -> Tensor:
        probabilities = teacher.softmax(dim=1)
        ctx.save_for_backward(probabilities)
        # A class that the teacher rules out gives zero times infinity, and counts for nothing.
        return (teacher - student).mul_(probabilities).nansum(dim=1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.saved_tensors[0] * -gradient[:, None], None


def _expectation(probabilities: Tensor, values: Tensor) -> Tensor:
    """A class that the teacher rules out counts for nothing, even if its value is infinite."""
    return (probabilities * values.where(probabilities > 0, 0.0)).sum(dim=1)


@frozen
class _FeatureOptions:
    weight: float = field(default=0.2, validator=ge(0))
    new_slots: bool = True
    """Whether slots that are new in this step are distilled too, as in KPN."""


@frozen
class _PredictionOptions:
    weight: float = field(default=0.1, validator=ge(0))
    new_slots: bool = True


class _RowDistiller(Distiller):
    """The weighted mean of a distance between the rows of one tap."""

    @abstractmethod
    def distance(self, student: Tensor, teacher: Tensor) -> Tensor: ...

    def losses(
        self, student: Mapping[str, Tap], teacher: Mapping[str, Tap], origin: Origin
    ) -> Mapping[str, Loss]:
        (tap,) = self.requires
        distances = self.distance(student[tap].values, teacher[tap].values)
        if not self.options.new_slots:
            distances = distances[student[tap].of_slots(origin.old_slots)]
        return {tap: Loss.of(distances, self.options.weight)}

    def count_rows(self, taps: Mapping[str, int]) -> Mapping[str, int] | None:
        return {tap: taps[tap] for tap in self.requires} if self.options.new_slots else None


class EncoderFeatures(_RowDistiller):
    """Keep the direction of each slot's features (KPN, equation 4)."""

    name = "efd"
    requires = frozenset({"slot_features"})
    Options = _FeatureOptions

    def distance(self, student: Tensor, teacher: Tensor) -> Tensor:
        return cosine_distance(student, teacher)


class ClassifierPredictions(_RowDistiller):
    """Keep each slot's distribution over operations (KPN, equation 5)."""

    name = "cpd"
    requires = frozenset({"gate_logits"})

    @frozen
    class Options(_PredictionOptions):
        temperature: float = field(default=2.0, validator=gt(0))

    def distance(self, student: Tensor, teacher: Tensor) -> Tensor:
        return soft_cross_entropy(student, teacher, self.options.temperature)


class DecoderFeatures(EncoderFeatures):
    """Keep the direction of the decoder's states (KPN, equation 6)."""

    name = "dfd"
    requires = frozenset({"decoder_features"})


class GenerationPredictions(_RowDistiller):
    """Keep the decoder's distribution over tokens (KPN, equation 7)."""

    name = "gpd"
    requires = frozenset({"token_log_probs"})
    Options = _PredictionOptions

    def distance(self, student: Tensor, teacher: Tensor) -> Tensor:
        return kl_divergence(student, teacher)


class WithoutForgetting(Distiller):
    """Keep the old model's softened operation and token distributions, on new data alone."""

    name = "lwf"
    requires = frozenset({"gate_logits"})
    optional = frozenset({"token_log_probs"})
    counts_rows_of = "new"

    @frozen
    class Options:
        weight: float = field(default=1.0, validator=ge(0))
        temperature: float = field(default=2.0, validator=gt(0))
        new_slots: bool = True

    def losses(
        self, student: Mapping[str, Tap], teacher: Mapping[str, Tap], origin: Origin
    ) -> Mapping[str, Loss]:
        terms = {}
        for tap in sorted((self.requires | self.optional) & student.keys()):
            rows, options = student[tap], self.options
            distances = soft_cross_entropy(rows.values, teacher[tap].values, options.temperature)
            if any(origin.replayed) or not options.new_slots:  # A mask waits for a GPU.
                kept = ~to_device(torch.tensor(origin.replayed), distances.device)[rows.example]
                if not options.new_slots:
                    kept &= rows.of_slots(origin.old_slots)
                distances = distances[kept]
            terms[tap] = Loss.of(distances, options.weight)
        return terms

    def count_rows(self, taps: Mapping[str, int]) -> Mapping[str, int] | None:
        read = (self.requires | self.optional) & taps.keys()
        return {tap: taps[tap] for tap in read} if self.options.new_slots else None

"""Platt scaling of confidences, and the expected calibration error (ECE) that measures them."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

Outcome = tuple[float, bool]
"""The confidence of a predicted value, and whether the value was right."""
Bin = tuple[int, float, int]
"""The values in one tenth of the range: their number, total confidence, and number right."""
Scaling = tuple[float, float]
"""The scale and the shift of a confidence's logit."""

_BINS = 10
_SUREST = 1 - 1e-6


def _logit(confidence: float) -> float:
    clipped = min(max(confidence, 1 - _SUREST), _SUREST)
    return math.log(clipped / (1 - clipped))


def scaled(confidence: float, scaling: Scaling | None) -> float:
    if scaling is None:
        return confidence
    return (1 + math.tanh((scaling[0] * _logit(confidence) + scaling[1]) / 2)) / 2


def fit_scaling(outcomes: Sequence[Outcome], independent: int) -> Scaling:
    """The likeliest scaling under a prior that favours no change.

    A value stands in every later turn too, so the outcomes weigh as `independent` ones would.
    """
    logits = torch.tensor([_logit(each) for each, _ in outcomes], dtype=torch.float64)
    right = torch.tensor([each for _, each in outcomes], dtype=torch.float64)
    fitted = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([fitted], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        log_scale, shift = fitted  # A positive scale keeps the order of confidences.
        misfit = binary_cross_entropy_with_logits(log_scale.exp() * logits + shift, right)
        total: torch.Tensor = independent * misfit + log_scale**2 + shift**2 / 2
        total.backward()
        return total

    optimizer.step(loss)
    log_scale, shift = fitted.tolist()
    return round(math.exp(log_scale), 4), round(shift, 4)


def binned(outcomes: Iterable[Outcome]) -> list[Bin]:
    bins: list[Bin] = [(0, 0.0, 0)] * _BINS
    for confidence, right in outcomes:
        place = min(int(confidence * _BINS), _BINS - 1)
        count, total, correct = bins[place]
        bins[place] = (count + 1, total + confidence, correct + right)
    return bins


def calibration_error(*histograms: Sequence[Bin]) -> float | None:
    """Return the mean gap between confidence and accuracy, over the values of all `histograms`."""
    pooled = [[*map(sum, zip(*bins, strict=True))] for bins in zip(*histograms, strict=True)]
    values = sum(count for count, _, _ in pooled)
    return sum(abs(total - correct) for _, total, correct in pooled) / values if values else None

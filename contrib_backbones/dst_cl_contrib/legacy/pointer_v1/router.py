"""Which heads a conversation concerns, when no domain is given.

It is a ridge regression on fixed features. It keeps only sums over the data, so after any stream
it is what training on all tasks at once would give, and it cannot forget.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

_RIDGE = 50.0


class Router(nn.Module):
    directions: Tensor
    gram: Tensor
    moments: Tensor
    weights: Tensor

    def __init__(self, layer_width: int, features: int, heads: int) -> None:
        super().__init__()
        directions = torch.randn(layer_width, features - 1) / layer_width**0.5
        self.register_buffer("directions", directions)
        self.register_buffer("gram", torch.zeros(features, features))
        self.register_buffer("moments", torch.zeros(features, heads))
        self.register_buffer("weights", torch.zeros(features, heads))

    def cues(self, states: Tensor) -> Tensor:
        """[features]: how far a turn's tokens reach in random directions, and a constant.

        A conversation's features are the maximum over its turns, so one word can open a domain.
        """
        last_layer = states[:, -len(self.directions) :].to(self.directions)
        return pad((last_layer @ self.directions).amax(dim=0), (0, 1), value=1.0)

    def learn(self, heads: int, dialogues: Iterable[tuple[Sequence[Tensor], Tensor]]) -> None:
        """Each dialogue is its turns' states, and [turns, heads]: whether it concerns each yet."""
        gram = self.gram.cpu().double()
        moments = pad(self.moments.cpu().double(), (0, heads - self.moments.shape[1]))
        for states, concerned in dialogues:
            features = torch.stack([*map(self.cues, states)]).cummax(dim=0).values.cpu().double()
            gram.addmm_(features.T, features)
            moments.addmm_(features.T, concerned.double())
        weights = torch.linalg.solve(gram + _RIDGE * torch.eye(len(gram)), moments)
        self.gram, self.moments, self.weights = (
            each.to(self.directions) for each in (gram, moments, weights)
        )

    def ranked(self, features: Tensor, veto: float) -> list[int]:
        """The heads that score at least `veto` times the best, which comes last."""
        scores = (features @ self.weights).tolist()
        floor = min(veto * max(scores), max(scores))
        heads = sorted(range(len(scores)), key=scores.__getitem__)
        return [head for head in heads if scores[head] >= floor or not veto]

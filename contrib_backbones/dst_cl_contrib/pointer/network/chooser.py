"""Which function a turn is about, or none, and how far to trust what is read from it.

Its small networks weigh evidence that is the same for all functions. They learn from functions
that the encoder and the matcher never saw, so that their chances hold for users' functions too.
"""

from collections.abc import Callable

import numpy as np
import torch
from attrs import frozen
from scipy.special import expit
from torch import Tensor, nn

from dst_cl_contrib.pointer.network.matcher import ACTS, Matcher
from dst_cl_contrib.pointer.network.menu import FACTS, SCORES, Floats
from dst_cl_contrib.pointer.slots import KINDS

STANDING = 13
"""The numbers that say where a function stands in a conversation."""
EFFECTS = 7
"""Those that say what a turn does to a function's values."""
READINGS = 6
"""Those that say what a function's head reads in a turn, whatever came before it."""
CANDIDATE = 2 * SCORES + FACTS + STANDING + len(ACTS)
FIRST, ALSO, NEW, MEANT = range(4)
"""The ranker's logits: the main function, a second one, a second request for a function, and the
function that the last turns meant, though another was chosen."""
ABOUT, DROP = range(2)
"""The judge's logits: the turn is about a function at all, and it gives the request up."""


class Weigher(nn.Module):
    """A linear model of standardised features, and a hidden layer for what that misses."""

    middle: Tensor
    spread: Tensor

    def __init__(self, features: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("middle", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.direct = nn.Linear(features, outputs)
        self.indirect = nn.Sequential(
            nn.Linear(features, hidden), nn.SiLU(), nn.Linear(hidden, outputs)
        )
        # A decision of which the data has no case, such as dropping a request, is then never taken.
        for each in (self.direct.weight, *self.indirect[-1].parameters()):
            nn.init.zeros_(each)
        nn.init.constant_(self.direct.bias, -0.5)

    def forward(self, features: Tensor) -> Tensor:
        standard = ((features - self.middle) / self.spread).clamp(-4, 4)
        return self.direct(standard) + self.indirect(standard)  # type: ignore[no-any-return]

    def fixed(self) -> Callable[[Floats], Floats]:
        """Return the same function in NumPy, whose calls cost a fraction of PyTorch's."""
        middle, spread, direct, offset, widen, shift, narrow, bias = (
            each.numpy(force=True).T.copy() for each in (*self.buffers(), *self.parameters())
        )

        def weigh(features: Floats) -> Floats:
            standard = np.minimum(np.maximum((features - middle) / spread, -4), 4)
            hidden = standard @ widen + shift
            logits: Floats = standard @ direct + offset + (hidden * expit(hidden)) @ narrow + bias
            return logits

        return weigh


@frozen(eq=False)
class Judges:
    """A chooser's weighers as they were when this was made."""

    ranker: Callable[[Floats], Floats]
    referee: Callable[[Floats], Floats]
    judge: Callable[[Floats], Floats]
    rightness: Callable[[Floats], Floats]
    completeness: Callable[[Floats], Floats]


class Chooser(nn.Module):
    def __init__(self, layer_width: int) -> None:
        super().__init__()
        self.matcher = Matcher(layer_width)
        self.ranker = Weigher(CANDIDATE, 64, 4)
        self.referee = Weigher(CANDIDATE - 2 * SCORES + 1 + 2 * READINGS, 16, 1)
        """What is added to the log-odds of each of two close candidates."""
        self.judge = Weigher(CANDIDATE + 1 + EFFECTS, 64, 2)
        self.rightness = Weigher(4 + len(KINDS), 8, 1)
        """Whether a value that a head has just taken is right."""
        self.completeness = Weigher(4, 8, 1)
        """Whether the slots that a head has left alone are right."""

    def judges(self) -> Judges:
        weighers = (self.ranker, self.referee, self.judge, self.rightness, self.completeness)
        return Judges(*map(Weigher.fixed, weighers))

"""The functions that a turn may be about, and how well it fits each.

A function is known by its definition and by sums over its own examples. Sums do not depend on the
order of learning, so a later function changes nothing that is known of an earlier one.
Shapes: F functions, K candidates.
"""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import torch
from attrs import frozen
from numpy.typing import NDArray
from scipy.special import expit, softmax
from torch import Tensor
from torch.nn.functional import normalize, pad

from dst_cl_contrib.pointer.network.matcher import ACTS, MATCH_WIDTH, Described, Matcher, Uttered

Floats = NDArray[np.float32]

OPENS = ACTS.index("opens")
OPENING, FOLLOWING = range(2)
"""The rows of a function's sums: the turns that open a request for it, and its other turns."""
SCORES, FACTS = 20, 6
_NEAREST = 5
_HARDLY = -4.0
"""In log-odds."""
_NAMING, _RECENCY = 15.0, 1.5
"""The log-odds of a cosine of 1 with a function, and those of the latest request."""
_PRIOR_EXAMPLES = 4
"""With so many examples, what they show of a function counts for half."""


@frozen(eq=False)
class Said:
    """One turn, as the chooser hears it."""

    meanings: Callable[[], Tensor]
    """Gives [1 + clauses, layer width], which takes a pass of the pretrained encoder."""
    uttered: Uttered

    @property
    def acts(self) -> Floats:
        """The logit of each of `ACTS`."""
        return self.uttered.acts.numpy(force=True)[0]  # type: ignore[no-any-return]

    @property
    def opens_nothing(self) -> bool:
        """Whether it plainly opens no request."""
        return bool(self.acts[OPENS] < _HARDLY)

    def is_plain(self, going: Sequence[int]) -> bool:
        """Return whether it plainly goes on with a request, and so is not worth another pass."""
        return bool(going) and self.opens_nothing

    def summand(self) -> Tensor:
        """Return what it adds to a row of a function's sums. The last number counts."""
        return pad(torch.cat([self.meanings()[0], self.uttered.requests[0]]), (0, 1), value=1.0)


def no_examples(layer_width: int) -> Tensor:
    return torch.zeros(2, layer_width + MATCH_WIDTH + 1)


@frozen(eq=False)
class Menu:
    described: Described
    probes: Tensor
    """[F, 6, layer width]: unit vectors for a function's purpose, its name, its whole definition,
    its opening turns, its other turns, and its purpose and opening turns together."""
    requests: Tensor
    """[F, 3, match width]: unit vectors for its purpose, its opening turns and its others."""
    typical: Floats
    """[F]: the cosine between one of its opening turns and the others."""
    weights: Floats
    """[F]: from 0 to 1, how much its examples count."""
    facts: Floats
    """[F, facts]: how much is known of each."""

    @classmethod
    def of(cls, described: Described, texts: Tensor, sums: Tensor) -> Self:
        """`texts` is [F, 3, layer width], and `sums` has each function's."""
        meanings, requests, counts = sums.split([texts.shape[2], MATCH_WIDTH, 1], dim=2)
        opening, count = meanings[:, OPENING], counts[:, OPENING, 0]
        together = normalize(opening + 2 * texts[:, 0])
        # The length of a sum of unit vectors gives the mean cosine of their pairs.
        others = (count - 1).clamp_min(0)
        paired = (opening.square().sum(dim=1) - count) / (count * others).clamp_min(1)
        typical = paired * (others / (1 + (others - 1) * paired).clamp_min(0.1)).sqrt()
        weights = others / (others + _PRIOR_EXAMPLES)
        slots = (described.absent == 0).sum(dim=1).log1p()
        facts = torch.stack([*counts[..., 0].log1p().T, count > 0, typical * weights, slots], dim=1)
        probes = torch.cat([texts, normalize(meanings, dim=2), together[:, None]], dim=1)
        usual = (typical * weights).sum() / weights.sum().clamp_min(0.1)
        return cls(
            described,
            probes,
            torch.cat([described.purposes[:, None], normalize(requests, dim=2)], dim=1),
            usual.lerp(typical, weights / 2).clamp_min(0.2).numpy(force=True),
            weights.numpy(force=True),
            facts.numpy(force=True),
        )

    def named(self, said: Said, going: Sequence[int]) -> tuple[int, float]:
        """Return which request a turn names, or else the first, and the chance of that."""
        cosines = (self.probes[[*going], :3] @ said.meanings()[0]).mean(dim=1).numpy(force=True)
        shares = softmax(_NAMING * cosines + _RECENCY * (np.arange(len(going)) == 0))
        return going[shares.argmax()], float(shares.max())

    def likeness(self, said: Said) -> Floats:
        """Return [F]: a turn's cosine with each function's purpose and opening turns."""
        return (self.probes[:, -1] @ said.meanings()[0]).numpy(force=True)

    def candidates(
        self,
        said: Said,
        matcher: Matcher,
        offered: NDArray[np.int64],
        going: Sequence[int],
        favoured: Sequence[int],
    ) -> tuple[list[int], Floats]:
        """Return the functions worth a closer look, and [K, 2 * scores + facts] about them.

        They are the nearest of the `offered`, those that are `going` in the conversation, and the
        `favoured`.
        """
        is_plain = said.is_plain(going)
        cosines = np.zeros((*self.probes.shape[:2], 1), np.float32)
        if not is_plain:
            cosines = (self.probes @ said.meanings().T).numpy(force=True)
        # The rest is in NumPy, whose calls cost a fraction of PyTorch's.
        requests = (self.requests @ said.uttered.requests[0]).numpy(force=True)
        wholes, clauses = cosines[..., 0], cosines.max(axis=2)
        nearness = wholes[:, -1] + clauses[:, -1] + requests[:, 0]
        nearest = offered[(-nearness[offered]).argsort(kind="stable")[:_NEAREST]].tolist()
        chosen = [*dict.fromkeys([*nearest, *going, *favoured])]
        rows = np.array(chosen)
        matches = matcher(said.uttered, self.described.of(rows))
        fit, words, given = (each.numpy(force=True)[0] for each in matches)
        given = expit(given)
        weights, known = self.weights[rows] * (not is_plain), wholes[rows, -1]
        singles = [fit, words, given.max(axis=1), np.log1p(given.sum(axis=1)), known * weights]
        singles += [(known / self.typical[rows] - 1) * weights]
        parts = [wholes[rows], clauses[rows], requests[rows, 1:], np.array(singles).T]
        scores = np.concatenate(parts, axis=1)
        # A lone function has no rival, so it leads one that fits not at all.
        second, best = np.sort(np.concatenate([scores, 0 * scores[:1]]), axis=0)[-2:]
        rivals = np.where(scores == best, second, best)
        plain = np.full((len(rows), 1), is_plain, np.float32)
        return chosen, np.concatenate([scores, scores - rivals, self.facts[rows], plain], axis=1)

"""The functions that a turn may be about, and how well it fits each.

A function is known by its definition and by sums over its own examples. Sums do not depend on the
order of learning, so a later function changes nothing that is known of an earlier one.
Shapes: F functions, K candidates.
"""

from collections.abc import Callable, Sequence
from typing import Self

import torch
from attrs import frozen
from torch import Tensor
from torch.nn.functional import normalize, one_hot, pad

from dst_cl_contrib.pointer.network.matcher import ACTS, MATCH_WIDTH, Described, Matcher, Uttered

OPENING, FOLLOWING = range(2)
"""The rows of a function's sums: the turns that open a request for it, and its other turns."""
SCORES, FACTS = 20, 6
_NEAREST = 5
_HARDLY = -4.0
"""In log-odds."""
_PRIOR_EXAMPLES = 4
"""With so many examples, what they show of a function counts for half."""


@frozen(eq=False)
class Said:
    """One turn, as the chooser hears it."""

    meanings: Callable[[], Tensor]
    """Gives [1 + clauses, layer width], which takes a pass of the pretrained encoder."""
    uttered: Uttered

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
    """[F, 2, match width]: unit vectors for its opening turns and for its others."""
    typical: Tensor
    """[F]: the cosine between one of its opening turns and the others."""
    weights: Tensor
    """[F]: from 0 to 1, how much its examples count."""
    facts: Tensor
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
            normalize(requests, dim=2),
            usual.lerp(typical, weights / 2),
            weights,
            facts,
        )

    def candidates(
        self, said: Said, matcher: Matcher, offered: Tensor, going: Sequence[int]
    ) -> tuple[list[int], Tensor]:
        """Return the functions worth a closer look, and [K, 2 * scores + facts] about them.

        They are those that are `going` in the conversation, and the nearest of the `offered`.
        """
        request = said.uttered.requests[0]
        # A turn that plainly goes on with the only request is not worth another pass.
        is_plain = len(going) == 1 and said.uttered.acts[0, ACTS.index("opens")] < _HARDLY
        meanings = self.probes.new_zeros(1, self.probes.shape[2]) if is_plain else said.meanings()
        cosines = self.probes @ meanings.T
        wholes, clauses = cosines[..., 0], cosines.amax(dim=2)
        nearness = wholes[:, -1] + clauses[:, -1] + self.described.purposes @ request
        nearest = offered[nearness[offered].topk(min(_NEAREST, len(offered))).indices].tolist()
        chosen = [*dict.fromkeys([*nearest, *going])]
        rows = offered.new_tensor(chosen)
        fit, words, given = (each[0] for each in matcher(said.uttered, self.described.of(rows)))
        given = given.sigmoid()
        weights, known = self.weights[rows] * (not is_plain), wholes[rows, -1]
        singles = [fit, words, given.amax(dim=1), given.sum(dim=1).log1p(), known * weights]
        singles += [(known / self.typical[rows].clamp_min(0.2) - 1) * weights]
        parts = [
            wholes[rows],
            clauses[rows],
            self.requests[rows] @ request,
            torch.stack(singles, 1),
        ]
        scores = torch.cat(parts, dim=1)
        # A lone function has no rival, so it leads one that fits not at all.
        best, places = pad(scores, (0, 0, 0, 1)).topk(2, dim=0)
        rivals = best[0].where(one_hot(places[0], len(chosen) + 1).T[:-1] == 0, best[1])
        facts = pad(self.facts[rows], (0, 1), value=float(is_plain))
        return chosen, torch.cat([scores, scores - rivals, facts], dim=1)

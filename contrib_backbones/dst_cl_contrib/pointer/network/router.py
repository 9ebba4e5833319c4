"""Which domain each turn is about.

A ridge regression on fixed features says which domain an utterance sounds like. It keeps only sums
over the data, so it cannot forget. The Viterbi algorithm then finds the likeliest domain of each
turn so far, which stays the same until the user opens another request or clearly speaks of one.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate

import torch
from attrs import frozen
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from dst_cl_contrib.pointer.english.lexicon import COMPARISON, JOINTS
from dst_cl_contrib.pointer.words import Words

DOMAIN_WEIGHT = 400.0
"""Each domain counts as this many utterances, however many it has."""
REVISED_TURNS = 4
"""How far back later words may correct a turn's domain."""
_RIDGE = 2.0
_NEUTRAL = 0.2
"""Up to this score, an utterance says nothing of a domain, like "yes, please"."""
_SHARPNESS = 16.0
"""Turns the rest of a score into log-odds."""
_LEAST_SWITCH, _MOST_SWITCH = 0.005, 0.8
_USUAL_SWITCH = 0.15
_DOUBT = 4.0
"""In log-odds behind the best path, how far another may be and still correct it later."""
_NAMED_LEAD = 0.4
_CLEAR_LEAD = 0.3
"""Of a clause's domain over any other, for a turn to be about two domains."""
_SHORTEST_CLAUSE = 4
_SWITCH_WIDTH = 48


@frozen(eq=False)
class Sample:
    """An utterance to learn from."""

    states: Tensor
    heads: Collection[int]
    weight: float = 1.0


@frozen
class Route:
    paths: Mapping[int, tuple[float, tuple[int, ...]]]
    """For each head, the log-odds and the last turns' heads of the best path that ends in it."""
    clauses: Mapping[int, tuple[int, int]]
    """Where the turn is about two domains, the user's first and last word about each."""

    @property
    def path(self) -> tuple[int, ...]:
        return max(self.paths.values(), key=lambda each: each[0])[1]


class SwitchDetector(nn.Module):
    """Whether the user opens a new request. That is the same in all domains, so a starter knows."""

    def __init__(self, layer_width: int) -> None:
        super().__init__()
        self.words = nn.Linear(layer_width, _SWITCH_WIDTH)
        self.decide = nn.Sequential(
            nn.Linear(2 * _SWITCH_WIDTH, _SWITCH_WIDTH), nn.ReLU(), nn.Linear(_SWITCH_WIDTH, 1)
        )
        last = self.decide[-1]
        assert isinstance(last, nn.Linear)
        nn.init.zeros_(last.weight)
        nn.init.constant_(last.bias, math.log(_USUAL_SWITCH / (1 - _USUAL_SWITCH)))

    def forward(self, words: Tensor, lengths: list[int]) -> Tensor:
        """[turns] of logits. `lengths` are those of the system's and the user's utterances."""
        peaks = torch.stack([each.amax(dim=0) for each in self.words(words).split(lengths)])
        logits: Tensor = self.decide(peaks.relu().view(-1, 2 * _SWITCH_WIDTH))
        return logits[:, 0]


class Router(nn.Module):
    directions: Tensor
    gram: Tensor
    moments: Tensor
    weights: Tensor
    counts: Tensor
    """Of each head's utterances so far."""

    def __init__(self, layer_width: int, features: int, heads: int) -> None:
        """Half of the `features` are random directions, and the rest the words' mean state."""
        super().__init__()
        directions = normalize(torch.randn(layer_width, features // 2), dim=0)
        size = features // 2 + layer_width + 1
        self.register_buffer("directions", directions)
        self.register_buffer("gram", torch.zeros(size, size))
        self.register_buffer("moments", torch.zeros(size, heads))
        self.register_buffer("weights", torch.zeros(size, heads))
        self.register_buffer("counts", torch.zeros(heads))
        self.switches = SwitchDetector(layer_width).requires_grad_(False)

    def start_from(self, weights: Mapping[str, Tensor]) -> None:
        """Take what is general from another router's weights, and nothing about its heads."""
        fits = weights["directions"].shape == self.directions.shape
        general = ("switches.", "directions", "gram") if fits else ("switches.",)
        self.load_state_dict({k: v for k, v in weights.items() if k.startswith(general)}, False)

    def last_layer(self, states: Tensor) -> Tensor:
        return states[:, -len(self.directions) :].to(self.directions)

    def features(self, words: Tensor, parts: Sequence[slice]) -> Tensor:
        """[parts, features]: the mean of the words, and how far any reaches in fixed directions."""
        reaches = words @ self.directions
        means = torch.stack([words[part].sum(dim=0) for part in parts])
        peaks = torch.stack([reaches[part].amax(dim=0) for part in parts])
        peaks = peaks - peaks.mean(dim=1, keepdim=True)
        return pad(torch.cat([normalize(means), normalize(peaks)], dim=1), (0, 1), value=1.0)

    def learn(self, heads: int, groups: Iterable[Sequence[Sample]]) -> None:
        gram = self.gram.cpu().clone()
        moments = pad(self.moments.cpu(), (0, heads - self.moments.shape[1]))
        for samples in filter(None, groups):
            ends = [*accumulate(len(each.states) for each in samples)]
            words = self.last_layer(torch.cat([each.states for each in samples]))
            features = self.features(words, [*map(slice, [0, *ends], ends)]).cpu()
            weighted = features * torch.tensor([[each.weight] for each in samples])
            labels = [[float(n in each.heads) for n in range(heads)] for each in samples]
            gram.addmm_(weighted.T, features)
            moments.addmm_(weighted.T, torch.tensor(labels))
        ridge = _RIDGE * torch.eye(len(gram))
        weights = torch.linalg.solve(gram.double() + ridge, moments.double()).contiguous()
        self.gram, self.moments, self.weights = (
            each.to(self.directions) for each in (gram, moments, weights)
        )

    def weigh(self, utterances: Sequence[int]) -> list[float]:
        """The weight of a new utterance of each head, given how many there are."""
        counts = pad(self.counts, (0, len(utterances) - len(self.counts)))
        self.counts = counts + counts.new_tensor(utterances)
        return [DOMAIN_WEIGHT / max(count, 1) for count in self.counts.tolist()]

    def scores(self, turn: Words, states: Tensor) -> Tensor:
        """Return [2, heads]: how much the system's and the user's words sound like each domain."""
        split = len(turn.system)
        features = self.features(self.last_layer(states), [slice(split), slice(split, None)])
        return features @ self.weights * features.new_tensor([[split > 1], [1]])

    def route(self, turn: Words, states: Tensor, heads: Sequence[int], last: Route | None) -> Route:
        words, split, length = self.last_layer(states), len(turn.system), len(turn.user)
        # "The same day as the dinner" names a domain that the turn is not about.
        compared = COMPARISON.search(turn.user.folded)
        end = split + (turn.user.folded.count(" ", 0, compared.end()) if compared else length)
        cuts = [
            place
            for place, word in enumerate(turn.user.folded.split(), 1)
            if word in JOINTS and _SHORTEST_CLAUSE < place < end - split - _SHORTEST_CLAUSE
        ][:4]
        halves = [(slice(split, split + cut), slice(split + cut, end)) for cut in cuts]
        parts = [slice(split), slice(split, end), *(part for pair in halves for part in pair)]
        rows = (self.features(words, parts) @ self.weights).tolist()
        system, user, *clauses = [{head: row[head] for head in heads} for row in rows]

        paths = {head: (0.0, tuple[int, ...]()) for head in heads}
        if last is not None:
            # The system answers the last turn, so its words are evidence about that one.
            paths = _with_evidence(last.paths, system if split > 1 else {})
            switch = float(self.switches(words, [split, length]).sigmoid())
            # A user who comes back to a domain opens no request, but names it clearly.
            least = _USUAL_SWITCH if _leader(user)[1] > _NAMED_LEAD else _LEAST_SWITCH
            switch = min(max(switch, least), _MOST_SWITCH)
            moves, stays = math.log(switch / (len(heads) - 1)), math.log(1 - switch)
            best, path = max(paths.values(), key=lambda each: each[0])
            paths = {
                head: (odds - best + stays, own) if odds - best + stays >= moves else (moves, path)
                for head, (odds, own) in paths.items()
            }
        paths = {h: (odds, (*own[-REVISED_TURNS:], h)) for h, (odds, own) in paths.items()}
        paths = _with_evidence(paths, user if length > 1 else {})
        # What was clear stays decided, so that no later turn takes back a confirmed value.
        best, path = max(paths.values(), key=lambda each: each[0])
        paths = {
            h: (odds, own if odds > best - _DOUBT else path) for h, (odds, own) in paths.items()
        }
        return Route(paths, _two(cuts, clauses, length))


def _with_evidence(
    paths: Mapping[int, tuple[float, tuple[int, ...]]], scores: Mapping[int, float]
) -> dict[int, tuple[float, tuple[int, ...]]]:
    def evidence(score: float) -> float:
        return _SHARPNESS * max(score - _NEUTRAL, 0) + score  # The last term breaks ties.

    return {h: (odds + evidence(scores.get(h, 0)), path) for h, (odds, path) in paths.items()}


def _leader(scores: Mapping[int, float]) -> tuple[int, float]:
    first, second = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
    return first, scores[first] - max(scores[second], _NEUTRAL / 2)


def _two(
    cuts: Sequence[int], scores: Sequence[Mapping[int, float]], length: int
) -> dict[int, tuple[int, int]]:
    """The cut, if any, whose two sides are clearly about different domains."""

    best, clauses = _CLEAR_LEAD, {}
    for cut, left, right in zip(cuts, scores[::2], scores[1::2], strict=True):
        (first, first_lead), (second, second_lead) = _leader(left), _leader(right)
        if first != second and min(first_lead, second_lead) > best:
            best = min(first_lead, second_lead)
            clauses = {first: (1, cut - 1), second: (cut + 1, length - 1)}
    return clauses


def samples_of(
    turns: Sequence[Words],
    states: Sequence[Tensor],
    about: Sequence[Collection[int]],
    weights: Sequence[float],
) -> list[Sample]:
    """A dialogue's utterances. `about` and `weights` are those of its turns."""
    samples = []
    for number, (turn, held) in enumerate(zip(turns, states, strict=True)):
        split = len(turn.system)
        if number and split > 1:
            samples.append(Sample(held[:split], about[number - 1], weights[number - 1]))
        if len(turn.user) > 1:
            samples.append(Sample(held[split:], about[number], weights[number]))
    return samples

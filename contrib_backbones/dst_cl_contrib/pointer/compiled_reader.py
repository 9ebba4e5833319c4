"""The reader as one graph in ONNX Runtime, for tracking on a CPU.

On one turn, PyTorch spends most of its time between its 300 small operations. This graph follows
`Reader.forward` step by step, and a test holds the two equal.
Shapes: N places of a turn, L places of its longer utterance, S slots, V values of a slot.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dst_cl_contrib.pointer.batches import GAP
from dst_cl_contrib.pointer.graph import Graph, Node
from dst_cl_contrib.pointer.head import Head, Network
from dst_cl_contrib.pointer.reader import (
    NEVER,
    PRIOR,
    QUERIES,
    Convolution,
    Findings,
    Queries,
    alphabet_places,
)
from dst_cl_contrib.pointer.turn_reader import OFFERS, Read, TurnReader
from dst_cl_contrib.pointer.words import INITIALS, Words


def can_compile(network: Network) -> bool:
    """The graph would miss what adapters add to a network, as modules or as hooks."""
    own = ("torch.nn.", f"{__package__}.")
    return network.follower.distance.is_cpu and all(
        type(each).__module__.startswith(own) and not each._forward_hooks
        for each in (*network.reader.modules(), network.follower.borrower.words)
    )


class CompiledReader(TurnReader):
    def __init__(self, head: Head, queries: Queries) -> None:
        super().__init__(head, queries)
        graph = Graph()
        self._run = graph.compile(*_Turn(graph, head.network, queries).outputs())

    def __call__(self, turns: Sequence[Words], states: Sequence[Tensor]) -> Read:
        outputs = [self._run(self._inputs(*each)) for each in zip(turns, states, strict=True)]
        *parts, chances, picks = map(np.concatenate, zip(*outputs, strict=True))
        vectors, evidence, likeness, gist = map(torch.from_numpy, parts)
        findings = Findings(vectors=vectors, evidence=evidence, likeness=likeness)
        return Read(findings, gist, chances.tolist(), picks.tolist())

    def _inputs(self, turn: Words, states: Tensor) -> dict[str, NDArray[Any]]:
        lengths = np.array([[len(turn.system)], [len(turn.user)]])
        steps = np.arange(lengths.max())
        inside = steps < lengths
        return {
            "states": states.numpy(),
            "features": turn.features.numpy().T.astype(np.int64),
            "places": np.arange(len(states))[:, None],
            # Padding repeats the marker, so that it changes no maximum.
            "rows": steps * inside + [[0], [len(turn.system)]],
            "inside": inside,
            "is_word": inside & (steps > 0),
            "backwards": (steps[:, None] < steps) * np.float32(3 * NEVER),
            "spelled": self.queries.question.spelled(turn.utterances).numpy(),
        }


class _Turn:
    """Writes the graph."""

    def __init__(self, graph: Graph, network: Network, queries: Queries) -> None:
        self.reader, self.borrower = network.reader, network.follower.borrower
        self.queries, self.question = queries, queries.question
        self.slots, self.values = self.question.listed.shape
        self.width, self.constant = self.reader.shape.width, graph.constant
        self.siblings = graph.constant(self.question.siblings)
        states = graph.input("states", np.float16, "N", self.reader.shape.encoder_width)
        self.states = states.cast(np.float32)
        features = graph.input("features", np.int64, 3, "N")
        self.initials, self.shapes, self.roles = (features("Gather", n) for n in range(3))
        self.speakers = self.roles("Mod", 2)
        self.places = graph.input("places", np.int64, "N", 1)
        self.rows = graph.input("rows", np.int64, 2, "L")
        self.inside = graph.input("inside", np.bool_, 2, "L")
        self.is_word = graph.input("is_word", np.bool_, 2, "L")
        self.backwards = graph.input("backwards", np.float32, "L", "L")
        self.spelled = graph.input("spelled", np.float32, 2, self.slots, self.values)

    def outputs(self) -> list[Node]:
        reader, slots = self.reader, self.slots
        words = self._words()
        rows = words("Gather", self.rows)
        likeness, of_values = self._likeness()
        matches = (words @ self.queries.matchers.T).view(0, slots, QUERIES)

        attention = (matches.cut(2, 0, 2) + likeness.linear(reader.attend)).view(0, 2 * slots)
        attention = words.linear(reader.summarize).joined(1, attention)("Gather", self.rows)
        weights = self.inside.unsqueeze(1)("Where", attention.permute(0, 2, 1), NEVER)("Softmax")
        general, particular = (weights @ rows).split(1, 1, 2 * slots)
        summary = general + rows.amax(1, keep=True).normed(reader.peak_norm)
        peaks = self._peaks(likeness)
        vectors = particular.view(2, slots, -1).joined(2, peaks).linear(reader.pooled)
        vectors = vectors + summary.linear(reader.general) + self.queries.slots
        vectors = vectors.normed(reader.mention_norm).silu()
        beside = vectors.joined(2, vectors("Gather", [1, 0]), self.siblings @ vectors)
        vectors = vectors + beside.linear(reader.exchange).silu()

        table, by_start = self._spans(words, matches, likeness, vectors)
        own_weights = weights("Gather", [*range(1, 2 * slots, 2)], axis=1)
        listed = self._listed(vectors, own_weights, of_values)
        both = by_start.logsumexp(2).joined(2, listed.logsumexp(2))
        evidence = both.logsumexp(2)
        shares = (by_start - evidence("Softplus"))("Max", -30.0)("Exp")
        alphabets = self.constant(alphabet_places(torch.arange(INITIALS)))
        letters = alphabets("Gather", self.initials("Gather", self.rows))
        found = (shares @ rows).joined(2, shares @ letters, (both * 0.25)("Tanh"))
        vectors = vectors + found.linear(reader.found)
        vectors = vectors + (self.siblings @ vectors).linear(reader.others)
        gist = self._peaks(self.states.linear(self.borrower.words))("Relu")
        offers = self._offers(table, listed, evidence)
        return [vectors, evidence.view(2, slots), peaks, gist, *offers]

    def _peaks(self, each: Node) -> Node:
        return each("Gather", self.rows).amax(1)

    def _neighbours(self, each: Node, *reaches: int) -> Node:
        """[N, ...] as [N, 1 + 2 * reaches, ...]."""
        shifts = [GAP + shift for shift in (0, *reaches, *(-reach for reach in reaches))]
        return each("Pad", [GAP, GAP], 0.0, [0])("Gather", self.places + shifts)

    def _convolved(self, words: Node, layer: Convolution) -> Node:
        window = self._neighbours(words.normed(layer.norm), layer.reach).view(0, 3 * self.width)
        return words + window.linear(layer.mix).silu()

    def _words(self) -> Node:
        reader, words = self.reader, self.states.linear(self.reader.project)
        for table, rows in (
            (reader.initials, self.initials),
            (reader.roles, self.roles),
            (reader.shapes, self.shapes * 2 + self.speakers),
        ):
            words = words + self.constant(table.weight)("Gather", rows)
        words = self._convolved(words, reader.near)
        norm, mix = reader.context
        assert isinstance(norm, nn.LayerNorm)
        assert isinstance(mix, nn.Linear)
        context = self._peaks(words).view(1, -1).normed(norm).linear(mix).view(2, self.width)
        words = words + context("Gather", self.speakers)
        return self._convolved(words, reader.far).normed(reader.word_norm)

    def _likeness(self) -> tuple[Node, Node]:
        question = self.question
        words = self.states.cut(1, 0, self.reader.shape.layer_width)
        words = words("Div", (words * words)("ReduceSum", [1])("Sqrt")("Max", 1e-3))
        sizes = [question.words.shape[1], self.values, 2]
        cosines = words @ question.probes[: self.slots * sum(sizes)].T
        of_words, of_values, of_wholes = cosines.view(0, self.slots, sum(sizes)).split(2, *sizes)
        best = (of_words.unsqueeze(2) * self.queries.importance).amax(3)
        of_known = (of_values * question.known.float()).amax(2, keep=True)
        own = best.joined(2, of_known, of_wholes) * 4.0
        contrasts = own - self.constant(question.siblings.T) @ own
        return (own - 1.0).joined(2, contrasts * 2.0), of_values

    def _spans(
        self, words: Node, matches: Node, likeness: Node, vectors: Node
    ) -> tuple[Node, Node]:
        """[2, S, last, first] of each span's score, and [2, S, first] of their log-sum-exp."""
        reader = self.reader
        local = self._neighbours(matches.cut(2, 2).joined(2, likeness), 1, 2).permute(0, 2, 1, 3)
        stream = local.view(0, 0, reader.local.in_features).linear(reader.local)
        stream = stream + words.linear(reader.local_word).unsqueeze(1)
        stream = stream + vectors.linear(reader.local_mention)("Gather", self.speakers)
        scores = stream.silu().linear(reader.boundaries) + matches.cut(2, 2, 5)
        scores = scores("Gather", self.rows).permute(3, 0, 2, 1)
        start, end, inside = (scores("Gather", number) for number in range(3))
        total = inside("CumSum", 2)
        possible = self.is_word.unsqueeze(1)("And", self.question.spans[:, None])
        starts = possible("Where", start + inside - total + PRIOR, NEVER)
        table = possible("Where", end + total, NEVER).unsqueeze(3) + self.backwards
        by_start = starts + table.logsumexp(2).view(2, self.slots, -1)
        clipped = by_start("Clip", -30.0, 50.0)
        rivals = self.constant((self.question.siblings > 0).float()) @ clipped("Exp")
        contest = (clipped - rivals("Log")) * reader.rivalry
        return table + (starts + contest).unsqueeze(2), by_start + contest

    def _listed(self, vectors: Node, weights: Node, likeness: Node) -> Node:
        parts = vectors.linear(self.reader.listing).split(2, self.width, 1, 1, 1, 1, 1)
        wanted, base, of_attended, of_any, of_spelled, indifferent = parts
        learned = (wanted.unsqueeze(2) @ self.queries.values.mT).view(2, self.slots, -1)
        by_utterance = likeness("Gather", self.rows)
        attended = (weights.unsqueeze(2) @ by_utterance.permute(0, 2, 1, 3)).view(2, self.slots, -1)
        scores = base + (of_attended + 6.0) * attended + (of_spelled + 2.0) * self.spelled
        scores = scores + (of_any + 6.0) * (by_utterance.amax(1) - 0.5)
        scores = indifferent.joined(2, scores.cut(2, 1)) + learned + PRIOR
        return self.constant(self.question.listed)("Where", scores, NEVER)

    def _offers(self, table: Node, listed: Node, evidence: Node) -> tuple[Node, Node]:
        everything = listed.joined(2, table.amax(3))
        scores, picks = table.graph.add("TopK", [everything, [OFFERS]], 2)
        last = picks - self.values
        is_listed = last("Less", 0)
        firsts = table("ArgMax", axis=3, keepdims=0)
        first = is_listed("Where", -1, firsts("GatherElements", last("Max", 0), axis=2))
        chances = scores("Greater", NEVER / 2)("Where", (scores - evidence)("Exp"), 0.0)
        return chances, first.unsqueeze(3).joined(3, is_listed("Where", picks, last).unsqueeze(3))

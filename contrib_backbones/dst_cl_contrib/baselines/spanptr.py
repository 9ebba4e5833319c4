"""SpanPtr, a pointer network over the history, as reconstructed from its paper."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import torch
from attrs import field, frozen
from attrs.validators import ge, lt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from dst_cl import DONTCARE, Dialogue, Example, Exchange, Scope, Task, Tracked, Turn, to_device
from dst_cl_contrib.baselines.backbone import (
    GATES,
    NONE,
    OPEN,
    VALUE,
    Baseline,
    Judged,
    Sample,
    Slots,
)
from dst_cl_contrib.baselines.layers import TextDropout, mean_state, pooled
from dst_cl_contrib.baselines.lexicon import END, UNKNOWN, Ids, Lexicon, Texts
from dst_cl_contrib.baselines.recurrence import BiLstm, last_states, run_together
from dst_cl_contrib.baselines.spellings import key_of, spelling_rules
from dst_cl_plugins.toolkit import Text, words_of

_BREAK = Text("\n", (END,), ((0, 1),))
_NOWHERE = -1
_SPEAKER_WIDTH = 16
# Where tanh is nearly linear, the softmax cancels the query, and all slots point at the same word.
_ATTENTION_GAIN = 4.0


@frozen
class _Heard:
    ids: Ids
    """`system <end> user <end>` for each turn."""
    labels: Sequence[tuple[int, int, int]] = ()
    """For each slot: the gate, and the first and last word of the value or `_NOWHERE`."""


@frozen(eq=False)
class _Inputs:
    texts: Texts
    labels: Tensor
    """[turns, slots, 3]"""


@frozen(eq=False, kw_only=True)
class _Reading:
    """All that comes before a start is chosen. Each tensor begins [turns, ...]."""

    words: Tensor
    keys: Tensor
    decoder: tuple[Tensor, Tensor]
    starts: Tensor
    features: Tensor
    gates: Tensor


def _utterances_to_come(ids: Tensor) -> Tensor:
    """At each word, how many utterances are yet to end. It is odd where the user speaks."""
    return (ids == END).flip(1).cumsum(dim=1).flip(1)


class SpanPtr(Baseline):
    """SpanPtr (Xu and Hu, 2018), reconstructed: a BiLSTM, a slot gate and a span pointer."""

    name = "spanptr"
    defaults: ClassVar[Mapping[str, Any]] = {
        **Baseline.defaults,
        "epochs": 10,
        "batch_size": 32,
        "lr": 5e-3,
    }
    adjustable = frozenset({"dropout", "value_dropout", "max_length", "max_value_tokens"})

    @frozen(kw_only=True)
    class Options:
        word_width: int = field(default=100, validator=ge(1))
        width: int = field(default=100, validator=ge(1))
        """Of the decoder, and of each direction of the encoder."""
        dropout: float = field(default=0.3, validator=[ge(0), lt(1)])
        value_dropout: float = field(default=0.1, validator=[ge(0), lt(1)])
        """How often a value's words are hidden in training, so that unknown ones are found too."""
        max_length: int = field(default=540, validator=ge(8))
        max_value_tokens: int = field(default=10, validator=ge(1))

    options: Options
    values: dict[str, dict[str, str]]
    """Each slot's spelling rules."""

    def build(self) -> None:
        word_width, width = self.options.word_width, self.options.width
        self.feature_width = 4 * width
        self.lexicon = Lexicon(word_width, trainable=True)
        self.dropout = TextDropout(self.options.dropout)
        self.speakers = nn.Embedding(2, _SPEAKER_WIDTH)
        self.encoder = BiLstm(word_width + _SPEAKER_WIDTH, width)
        self.site = nn.Identity()
        self.decoder = nn.LSTMCell(word_width, width)
        self.key = nn.Linear(2 * width, width, bias=False)
        self.query = nn.Linear(width, width)
        self.score = nn.Linear(width, 1, bias=False)
        for layer in (self.key, self.query, self.score):
            nn.init.normal_(layer.weight, std=_ATTENTION_GAIN * layer.in_features**-0.5)
        self.slot_inputs = nn.ParameterList()
        self.gate_queries = nn.ParameterList()
        self.slot_gates = nn.ModuleList()

    def add_slot(self) -> None:
        self.slot_inputs.append(nn.Parameter(torch.randn(self.options.word_width)))
        self.gate_queries.append(nn.Parameter(torch.zeros(2 * self.options.width)))
        self.slot_gates.append(nn.Linear(self.feature_width, len(GATES)))

    def word_vectors(self, words: Sequence[str]) -> Tensor:
        return 0.3 * torch.randn(len(words), self.options.word_width)

    def learn_values(self, task: Task) -> Iterable[str]:
        for slot in task.slots:
            self.values[slot] = spelling_rules(slot, task.train) | self.values.get(slot, {})
        return ()

    def slot_vectors(self) -> Mapping[str, Tensor]:
        return {s: v.detach().cpu() for s, v in zip(self.values, self.slot_inputs, strict=True)}

    def adapter_sites(self) -> Mapping[str, int]:
        return {"site": 2 * self.options.width}

    def examples(self, dialogue: Dialogue, scope: Scope) -> list[Example]:
        examples, history = [], Text("")
        for turn in dialogue.turns:
            history = self._with_turn(history, turn)
            read = history.tail(self.options.max_length)
            words = [read.string[first:last].lower() for first, last in read.offsets]
            by_user = (_utterances_to_come(torch.tensor([read.ids]))[0] % 2).tolist()
            labels = [self._label(slot, turn, words, by_user) for slot in scope.slots]
            content = Sample(scope.slots, [_Heard(read.ids, labels)])
            examples.append(Example(content, len(read), truncated=int(len(read) < len(history))))
        return examples

    def inputs(self, slots: Slots, samples: Sequence[Sample]) -> _Inputs:
        turns = [sample.turns[0] for sample in samples]
        labels = torch.tensor([turn.labels for turn in turns], dtype=torch.long)
        return _Inputs(Texts.of([turn.ids for turn in turns]), labels)

    def judge(self, slots: Slots, inputs: _Inputs) -> Judged:
        texts, (gates, first, last) = inputs.texts, inputs.labels.unbind(2)
        ids = texts.ids
        if self.training and self.options.value_dropout:
            places = torch.arange(ids.shape[1], device=ids.device)
            hidden = torch.rand(first.shape, device=ids.device) < self.options.value_dropout
            spans = hidden[..., None] & (first[..., None] <= places) & (places <= last[..., None])
            ids = ids.masked_fill(spans.any(dim=1), UNKNOWN)
        reading = self._read(slots, ids, texts)
        turn, slot = pointed = (first != _NOWHERE).nonzero(as_tuple=True)
        ends = self._ends(reading, turn, slot, first[pointed])
        ends = ends.masked_fill(~texts.mask[turn], -torch.inf)
        errors = {
            "gates": cross_entropy(reading.gates.flatten(0, 1), gates.flatten(), reduction="none"),
            "values": cross_entropy(reading.starts[pointed], first[pointed], reduction="none")
            + cross_entropy(ends, last[pointed], reduction="none"),
        }
        return Judged(errors, reading.features, reading.gates)

    def summarize(self, inputs: _Inputs) -> Tensor:
        return mean_state(self._encode(inputs.texts.ids, inputs.texts)[1], inputs.texts.mask)

    def follow(
        self, slots: Slots, memories: Sequence[Any], exchanges: Sequence[Exchange]
    ) -> list[Tracked]:
        pairs = zip(memories, exchanges, strict=True)
        histories = [self._with_turn(memory or Text(""), exchange) for memory, exchange in pairs]
        reads = [history.tail(self.options.max_length) for history in histories]
        texts = to_device(Texts.of([read.ids for read in reads]), self.device)
        reading = self._read(slots, texts.ids, texts)
        sure, gates = reading.gates.softmax(dim=2).max(dim=2)
        states: list[dict[str, str]] = [{} for _ in reads]
        chances: list[dict[str, float]] = [{} for _ in reads]

        is_word = texts.mask & (texts.ids != END)
        wanted = (gates == OPEN) | ((gates == VALUE) & is_word.any(dim=1, keepdim=True))
        turn, slot = wanted.nonzero(as_tuple=True)
        first, last, span_chance = self._best_spans(reading, texts.ids, is_word, turn, slot)
        is_open = gates[turn, slot] == OPEN
        chance = sure[turn, slot] * span_chance.where(~is_open, 1.0)
        found = (each.tolist() for each in (turn, slot, is_open, first, last, chance))
        for at, place, left_open, start, end, confidence in zip(*found, strict=True):
            name, said = slots[place], reads[at].spelling(start, end)
            states[at][name] = DONTCARE if left_open else self.values[name].get(key_of(said), said)
            chances[at][name] = confidence
        return [
            Tracked(history, state, confidence, len(read) < len(history))
            for history, read, state, confidence in zip(
                histories, reads, states, chances, strict=True
            )
        ]

    def _with_turn(self, history: Text, turn: Turn | Exchange) -> Text:
        for utterance in (turn.system, turn.user):
            history = history.followed_by(self.lexicon.text(utterance)).followed_by(_BREAK)
        return history

    def _label(
        self, slot: str, turn: Turn, words: list[str], by_user: list[int]
    ) -> tuple[int, int, int]:
        """The target is the value's last occurrence in the user's words, or else the system's."""
        spellings = [*map(key_of, turn.state.get(slot, ()))]
        if not spellings or spellings[0] == DONTCARE:
            return OPEN if spellings else NONE, _NOWHERE, _NOWHERE
        spellings += [
            said for said, value in self.values[slot].items() if key_of(value) in spellings
        ]
        spans = [
            (by_user[at], at + len(wanted) - 1, -at)
            for wanted in map(words_of, spellings)
            for at, word in enumerate(words)
            if word == wanted[0] and words[at : at + len(wanted)] == wanted
        ]
        _, last, before = max(spans, default=(0, _NOWHERE, -_NOWHERE))
        return VALUE, -before, last

    def _encode(self, ids: Tensor, texts: Texts) -> tuple[Tensor, Tensor]:
        words = self.dropout(self.lexicon(ids))
        speakers = self.speakers(_utterances_to_come(ids) % 2)
        states = run_together([self.encoder], torch.cat([words, speakers], dim=2), texts)
        return words, self.site(self.dropout(states[0]))

    def _attend(self, keys: Tensor, state: Tensor) -> Tensor:
        """[..., length, width] and [..., width] to [..., length]."""
        scores: Tensor = self.score((keys + self.query(state).unsqueeze(-2)).tanh())
        return scores.squeeze(-1).float()

    def _read(self, slots: Slots, ids: Tensor, texts: Texts) -> _Reading:
        (words, states), places = self._encode(ids, texts), self.places_of(slots)
        ahead = last_states(states[None], texts)[0][0].repeat_interleave(len(slots), dim=0).float()
        asked = torch.stack([self.slot_inputs[at] for at in places]).repeat(len(ids), 1)
        decoded = self.decoder(asked, (ahead, torch.zeros_like(ahead)))
        state, cell = (each.unflatten(0, (len(ids), len(slots))) for each in decoded)
        keys = self.key(states)
        starts = self._attend(keys[:, None], state).masked_fill(~texts.mask[:, None], -torch.inf)
        # The pointer never learns where `dontcare` is said, so the gate also looks for itself.
        sought = _ATTENTION_GAIN * torch.stack([self.gate_queries[at] for at in places])
        looks = (starts, (states @ sought.T).transpose(1, 2))
        features = torch.cat([pooled(states, each, texts.mask) for each in looks], dim=2)
        by_slot = zip(places, features.unbind(1), strict=True)
        gates = torch.stack([self.slot_gates[at](each) for at, each in by_slot], dim=1).float()
        return _Reading(
            words=words,
            keys=keys,
            decoder=(state, cell),
            starts=starts,
            features=features,
            gates=gates,
        )

    def _ends(self, reading: _Reading, turn: Tensor, slot: Tensor, first: Tensor) -> Tensor:
        """[spans, length]: the logits of each span's end, once its start is given."""
        before = tuple(each[turn, slot] for each in reading.decoder)
        state, _ = self.decoder(reading.words[turn, first], before)
        return self._attend(reading.keys.index_select(0, turn), state)

    def _best_spans(
        self, reading: _Reading, ids: Tensor, is_word: Tensor, turn: Tensor, slot: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The first word, the last one and the probability. A span stays in one utterance."""
        is_word, utterance = is_word[turn], _utterances_to_come(ids)[turn]
        starts = reading.starts[turn, slot].softmax(dim=1)
        start_chance, first = starts.where(is_word, -1.0).max(dim=1, keepdim=True)
        extent = torch.arange(ids.shape[1], device=ids.device) - first
        fits = is_word & (utterance == utterance.gather(1, first))
        fits &= (extent >= 0) & (extent < self.options.max_value_tokens)
        ends = self._ends(reading, turn, slot, first[:, 0]).masked_fill(~fits, -torch.inf)
        end_chance, last = ends.softmax(dim=1).max(dim=1)
        return first[:, 0], last, start_chance[:, 0] * end_chance

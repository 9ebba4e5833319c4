"""What GLAD and GCE share: they score each candidate against one turn, and differ in encoders."""

import copy
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import torch
from attrs import field, frozen
from attrs.validators import ge
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, pad

from dst_cl import Dialogue, Example, Exchange, Scope, Tracked, Turn, to_device
from dst_cl_contrib.baselines.backbone import Judged, Sample, Slots
from dst_cl_contrib.baselines.candidates import CandidateBaseline, CandidateOptions, gates_of
from dst_cl_contrib.baselines.layers import TextDropout, attention
from dst_cl_contrib.baselines.lexicon import END, START, Ids, Lexicon, Texts, short_name, spoken

_SENTINEL = (START, END)
_NO_LABEL = -1
_FIRST_BIAS = -3.0


class SlotEncoder(nn.Module):
    """Reads texts once for each slot. A slot is given by its place and its name's vector."""

    slots: nn.ModuleList

    def new_slot(self) -> nn.Module | None:
        """What one more slot adds to `slots`, if anything."""
        return None

    @abstractmethod
    def forward(
        self, words: Tensor, texts: Texts, places: Sequence[int], names: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The states [slots, rows, length, width], and each text's vector [slots, rows, width]."""

    @abstractmethod
    def summarize(self, words: Tensor, texts: Texts) -> Tensor:
        """[rows, width], which no slot affects."""


@frozen
class _Heard:
    system: Ids
    user: Ids
    truncated: bool
    labels: Sequence[int] = ()


@frozen(eq=False, kw_only=True)
class _Inputs:
    users: Texts
    acts: Texts
    act_places: Tensor
    """The sentinel's place among `acts`, and then each turn's."""
    names: Tensor
    candidates: list[Texts]
    labels: Tensor
    """[turns, slots]"""


class TurnScorer(CandidateBaseline):
    defaults: ClassVar[Mapping[str, Any]] = {
        **CandidateBaseline.defaults,
        "epochs": 10,
        "batch_size": 32,
        "lr": 5e-3,
    }

    @frozen(kw_only=True)
    class Options(CandidateOptions):
        width: int = field(default=100, validator=ge(1))
        """Of each direction of an LSTM."""
        loss: Literal["softmax", "binary"] = "softmax"
        """The papers have `binary`, which needs many more epochs."""

    options: Options

    @abstractmethod
    def new_encoder(self) -> SlotEncoder: ...

    def build(self) -> None:
        self.feature_width = 2 * self.options.width
        self.lexicon = Lexicon(self.options.word_width, trainable=False)
        self.dropout = TextDropout(self.options.dropout)
        self.user_encoder = self.new_encoder()
        # Encoders that start alike match a candidate's words in a text from the first update.
        self.act_encoder = copy.deepcopy(self.user_encoder)
        self.value_encoder = copy.deepcopy(self.user_encoder)
        self.user_score = nn.Linear(self.feature_width, 1)
        nn.init.constant_(self.user_score.bias, _FIRST_BIAS)  # Nearly every candidate is wrong.
        self.act_weight = nn.Parameter(torch.tensor(0.5))
        self._candidates: dict[tuple[str, int], Texts] = {}

    def add_slot(self) -> None:
        if (own := self.user_encoder.new_slot()) is not None:
            for encoder in (self.user_encoder, self.act_encoder, self.value_encoder):
                encoder.slots.append(copy.deepcopy(own))

    def adapter_sites(self) -> Mapping[str, int]:
        return {f"{name}_encoder.site": self.feature_width for name in ("user", "act", "value")}

    def examples(self, dialogue: Dialogue, scope: Scope) -> list[Example]:
        examples = []
        for before, turn in zip((Turn(user=""), *dialogue.turns), dialogue.turns, strict=False):
            heard = self._heard(turn, [self._label(slot, before, turn) for slot in scope.slots])
            content = Sample(scope.slots, [heard])
            examples.append(Example(content, len(heard.user), truncated=int(heard.truncated)))
        return examples

    def inputs(self, slots: Slots, samples: Sequence[Sample]) -> _Inputs:
        turns = [sample.turns[0] for sample in samples]
        acts, act_places = Texts.distinct([_SENTINEL, *(turn.system for turn in turns)])
        return _Inputs(
            users=Texts.of([turn.user for turn in turns]),
            acts=acts,
            act_places=act_places,
            names=self.lexicon.terms([*map(spoken, slots)]),
            candidates=[*map(self._candidates_of, slots)],
            labels=torch.tensor([turn.labels for turn in turns], dtype=torch.long),
        )

    def judge(self, slots: Slots, inputs: _Inputs) -> Judged:
        logits, features = self._scores(slots, inputs)
        errors = [*map(self._errors, logits, inputs.labels.T)]
        gates = torch.stack([*map(gates_of, logits)], dim=1)
        return Judged({"values": torch.stack(errors)}, features.transpose(0, 1), gates)

    def summarize(self, inputs: _Inputs) -> Tensor:
        return self.user_encoder.summarize(self._words(inputs.users), inputs.users)

    def follow(
        self, slots: Slots, memories: Sequence[Any], exchanges: Sequence[Exchange]
    ) -> list[Tracked]:
        turns = [*map(self._heard, exchanges)]
        inputs = self.inputs(slots, [Sample(slots, [turn]) for turn in turns])
        logits, _ = self._scores(slots, to_device(inputs, self.device))
        best = [each.max(dim=1) for each in logits]
        chances = torch.stack([each.values for each in best], dim=1).sigmoid().tolist()
        choices = torch.stack([each.indices for each in best], dim=1).tolist()
        answers = []
        for place, (memory, turn) in enumerate(zip(memories, turns, strict=True)):
            state, confidence = map(dict, memory or ({}, {}))
            for slot, chance, choice in zip(slots, chances[place], choices[place], strict=True):
                if chance > 0.5:
                    state[slot], confidence[slot] = self.spelling_of(slot, choice), chance
            answers.append(Tracked((state, confidence), state, confidence, turn.truncated))
        return answers

    def _errors(self, logits: Tensor, labels: Tensor) -> Tensor:
        if self.options.loss == "softmax":
            # `_NO_LABEL` becomes the first class, whose logit is 0, so both losses decode alike.
            return cross_entropy(pad(logits, (1, 0)), labels + 1, reduction="none")
        wanted = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)
        return binary_cross_entropy_with_logits(logits, wanted.float(), reduction="none").mean(
            dim=1
        )

    def _heard(self, turn: Turn | Exchange, labels: Sequence[int] = ()) -> _Heard:
        system, system_cut = self.lexicon.marked(turn.system, self.options.max_length)
        user, user_cut = self.lexicon.marked(turn.user, self.options.max_length)
        return _Heard(system, user, system_cut or user_cut, labels)

    def _label(self, slot: str, before: Turn, turn: Turn) -> int:
        """The data holds states, so a turn informs of what it changes and of what it repeats."""
        if (candidate := self.candidate_of(slot, turn)) is None:
            return _NO_LABEL
        spellings = turn.state[slot]
        changed = {*map(str.lower, spellings)}.isdisjoint(
            map(str.lower, before.state.get(slot, ()))
        )
        repeated = any(map(Turn(user=turn.user).spells, spellings))
        return candidate if changed or repeated else _NO_LABEL

    def _candidates_of(self, slot: str) -> Texts:
        """A slot's candidates only ever grow, so their number tells whether they have changed."""
        key = (slot, len(self.values[slot]))
        if key not in self._candidates:
            name = self.lexicon.text(f"{short_name(slot)} =").ids
            values = (self.lexicon.text(value).ids for value in self.values[slot])
            limit = self.options.max_length
            self._candidates[key] = Texts.of([(*name, *ids[:limit], END) for ids in values])
        return self._candidates[key]

    def _words(self, texts: Texts) -> Tensor:
        words: Tensor = self.dropout(self.lexicon(texts.ids))
        return words

    def _scores(self, slots: Slots, inputs: _Inputs) -> tuple[list[Tensor], Tensor]:
        """Each slot's logits [turns, candidates], and the user's vectors [slots, turns, width]."""
        places, names, users = self.places_of(slots), self.lexicon.bags(inputs.names), inputs.users
        states, user = self.user_encoder(self._words(users), users, places, names)
        acts = self.act_encoder(self._words(inputs.acts), inputs.acts, places, names)[1]
        sentinel, act = acts[:, inputs.act_places].split([1, len(users.ids)], dim=1)
        # A softmax over two acts is the sigmoid of their difference.
        share = ((act - sentinel) * user).sum(dim=2, keepdim=True).sigmoid()
        contexts = sentinel + share * (act - sentinel)
        # The score is linear, so it can come before the attention's sum.
        word_scores = self.user_score(states).float().transpose(2, 3)

        logits = []
        by_slot = zip(places, names, inputs.candidates, states, word_scores, contexts, strict=True)
        for place, name, texts, own_states, own_scores, context in by_slot:
            values = self.value_encoder(self._words(texts), texts, [place], name[None])[1][0]
            weights = attention((own_states @ values.T).transpose(1, 2), users.mask[:, None])
            by_act = self.act_weight * (context @ values.T).float()
            logits.append((weights * own_scores).sum(dim=2) + by_act)
        return logits, user

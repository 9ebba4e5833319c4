"""MDBT: similarities between a turn and the ontology's terms, gathered by a small recurrence."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import torch
from attrs import field, frozen
from attrs.validators import ge
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, normalize, pad
from torch.nn.utils.rnn import pad_sequence

from dst_cl import Dialogue, Example, Exchange, Scope, Tracked, Turn, domain_of, to_device
from dst_cl_contrib.baselines.backbone import Judged, Sample, Slots
from dst_cl_contrib.baselines.candidates import (
    IMPOSSIBLE,
    CandidateBaseline,
    CandidateOptions,
    gates_of,
)
from dst_cl_contrib.baselines.lexicon import Ids, Lexicon, Texts, short_name, spoken
from dst_cl_contrib.baselines.mdbt_layers import Belief, Memory, Similarities

_NONE, _NO_LABEL = 0, -1


@frozen
class _Heard:
    system: Ids
    user: Ids
    truncated: bool
    labels: Sequence[int] = ()
    """For each slot: `_NONE`, one more than a candidate's place, or `_NO_LABEL`."""
    active: Sequence[bool] = ()
    """For each domain, whether any of its slots has a value."""


@frozen(eq=False, kw_only=True)
class _Terms:
    domains: Tensor
    slots: Tensor
    values: Tensor
    """The distinct candidates of all slots."""
    value_places: Tensor
    """[slots, most candidates]: places in `values`."""
    mask: Tensor
    """[slots, 1 + most candidates]: false at padding. The first column is `none`."""
    domain_places: Tensor
    """[slots]: places in `domains`."""


@frozen(eq=False, kw_only=True)
class _Inputs:
    systems: Texts
    users: Texts
    terms: _Terms | None
    lengths: list[int]
    """Each dialogue's number of turns."""
    labels: Tensor
    active: Tensor


def _domains(slots: Slots) -> list[str]:
    return [*dict.fromkeys(map(domain_of, slots))]


class Mdbt(CandidateBaseline):
    """MDBT (Ramadan et al., 2018): similarities to ontology terms, with no per-slot weights."""

    name = "mdbt"
    defaults: ClassVar[Mapping[str, Any]] = {
        **CandidateBaseline.defaults,
        "epochs": 20,
        "batch_size": 8,
        "lr": 5e-3,
    }

    @frozen(kw_only=True)
    class Options(CandidateOptions):
        width: int = field(default=100, validator=ge(10))
        network: Literal["cnn", "lstm"] = "cnn"

    options: Options

    def build(self) -> None:
        options = self.options
        self.lexicon = Lexicon(options.word_width, trainable=False)
        self.similarities = Similarities(
            options.network, options.word_width, options.width, options.dropout
        )
        self.feature_width = self.similarities.feature_width
        self.value_belief = Belief(exclusive=True)
        self.domain_belief = Belief(exclusive=False)
        self._terms: dict[tuple[Slots, int], _Terms] = {}

    def word_vectors(self, words: Sequence[str]) -> Tensor:
        """All are equally long. At the paper's length of 1 it takes hundreds of epochs."""
        return (
            normalize(super().word_vectors(words), dim=1) * math.sqrt(self.options.word_width) / 2
        )

    def adapter_sites(self) -> Mapping[str, int]:
        return {f"similarities.{name}.site": self.similarities.width for name in ("user", "system")}

    def examples(self, dialogue: Dialogue, scope: Scope) -> list[Example]:
        turns, domains = [], _domains(scope.slots)
        for turn in dialogue.turns:
            labels = [self._label(slot, turn) for slot in scope.slots]
            filled = {*map(domain_of, turn.state)}
            turns.append(self._heard(turn, labels, [domain in filled for domain in domains]))
        cut = sum(turn.truncated for turn in turns)
        return [Example(Sample(scope.slots, turns), len(turns), len(turns), cut)] if turns else []

    def inputs(self, slots: Slots, samples: Sequence[Sample]) -> _Inputs:
        turns = [turn for sample in samples for turn in sample.turns]
        return _Inputs(
            systems=Texts.of([turn.system for turn in turns]),
            users=Texts.of([turn.user for turn in turns]),
            terms=self._terms_of(slots) if slots else None,
            lengths=[len(sample.turns) for sample in samples],
            labels=torch.tensor([turn.labels for turn in turns], dtype=torch.long),
            active=torch.tensor([turn.active for turn in turns], dtype=torch.bool),
        )

    def judge(self, slots: Slots, inputs: _Inputs) -> Judged:
        terms, (values, domains, features) = _known(inputs), self._evidence(inputs)
        values = _over_turns(self.value_belief, values, terms.mask, inputs.lengths)
        domains = _over_turns(self.domain_belief, domains, None, inputs.lengths)
        # The gold gate leaves nothing to learn about the slots of an inactive domain.
        asked = inputs.active[:, terms.domain_places] & (inputs.labels != _NO_LABEL)
        errors = {
            "values": cross_entropy(values[asked], inputs.labels[asked], reduction="none"),
            "domains": binary_cross_entropy_with_logits(
                domains, inputs.active.float(), reduction="none"
            ),
        }
        gates = gates_of((values[..., 1:] - values[..., :1]).clamp_min(IMPOSSIBLE))
        return Judged(errors, features, gates)

    def summarize(self, inputs: _Inputs) -> Tensor:
        return self.similarities.summarize(self.lexicon(inputs.users.ids), inputs.users)

    def follow(
        self, slots: Slots, memories: Sequence[Any], exchanges: Sequence[Exchange]
    ) -> list[Tracked]:
        turns = [*map(self._heard, exchanges)]
        inputs = to_device(self.inputs(slots, [Sample(slots, turns)]), self.device)
        terms, (values, domains, _) = _known(inputs), self._evidence(inputs)
        first = (self.value_belief.start(values[0]), self.domain_belief.start(domains[0]))
        of_values, of_domains = map(torch.stack, zip(*(m or first for m in memories), strict=True))
        values, of_values = self.value_belief(values, of_values, terms.mask)
        domains, of_domains = self.domain_belief(domains, of_domains, None)
        best = values.softmax(dim=2).max(dim=2)
        gated = best.indices.where(domains[:, terms.domain_places] > 0, _NONE)
        chances, answers = best.values.tolist(), []
        for place, (choices, turn) in enumerate(zip(gated.tolist(), turns, strict=True)):
            state, confidence = {}, {}
            for slot, choice, chance in zip(slots, choices, chances[place], strict=True):
                if choice != _NONE:
                    state[slot], confidence[slot] = self.spelling_of(slot, choice - 1), chance
            # Copies, or an open conversation would keep its whole batch alive.
            memory = (of_values[place].clone(), of_domains[place].clone())
            answers.append(Tracked(memory, state, confidence, turn.truncated))
        return answers

    def _heard(
        self, turn: Turn | Exchange, labels: Sequence[int] = (), active: Sequence[bool] = ()
    ) -> _Heard:
        system, system_cut = self.lexicon.marked(turn.system, self.options.max_length)
        user, user_cut = self.lexicon.marked(turn.user, self.options.max_length)
        return _Heard(system, user, system_cut or user_cut, labels, active)

    def _label(self, slot: str, turn: Turn) -> int:
        if slot not in turn.state:
            return _NONE
        candidate = self.candidate_of(slot, turn)
        return _NO_LABEL if candidate is None else 1 + candidate

    def _terms_of(self, slots: Slots) -> _Terms:
        """Candidates only ever grow, so their number tells whether they have changed."""
        counts = torch.tensor([len(self.values[slot]) for slot in slots])
        if (key := (slots, int(counts.sum()))) not in self._terms:
            places: dict[str, int] = {}
            rows = [[places.setdefault(v, len(places)) for v in self.values[s]] for s in slots]
            domains = _domains(slots)
            self._terms[key] = _Terms(
                domains=self.lexicon.terms([*map(spoken, domains)]),
                slots=self.lexicon.terms([*map(short_name, slots)]),
                values=self.lexicon.terms([*places]),
                value_places=pad_sequence([*map(torch.tensor, rows)], batch_first=True),
                mask=torch.arange(1 + int(counts.max())) <= counts[:, None],
                domain_places=torch.tensor([domains.index(domain_of(slot)) for slot in slots]),
            )
        return self._terms[key]

    def _evidence(self, inputs: _Inputs) -> tuple[Tensor, Tensor, Tensor]:
        """Each turn's logits [turns, slots, 1 + candidates] and [turns, domains], and features."""
        terms = _known(inputs)
        said = [(self.lexicon(texts.ids), texts) for texts in (inputs.users, inputs.systems)]
        bags = map(self.lexicon.bags, (terms.domains, terms.slots, terms.values))
        domains, slots, values, features = self.similarities(*said, *bags)
        return pad(slots[..., None] + values[:, terms.value_places], (1, 0)), domains, features


def _known(inputs: _Inputs) -> _Terms:
    assert inputs.terms is not None, "Only `summarize` gets a group without slots."
    return inputs.terms


def _over_turns(
    belief: Belief, evidence: Tensor, mask: Tensor | None, lengths: list[int]
) -> Tensor:
    """The logits after each turn, for evidence whose rows are several dialogues' turns."""
    steps = pad_sequence([*evidence.split(lengths)])
    memory: Memory = belief.start(evidence[0]).expand(len(lengths), -1, *evidence.shape[1:])
    logits = []
    for step in steps:
        now, memory = belief(step, memory, mask)
        logits.append(now)
    by_dialogue = torch.stack(logits, dim=1)
    return torch.cat([each[:turns] for each, turns in zip(by_dialogue, lengths, strict=True)])

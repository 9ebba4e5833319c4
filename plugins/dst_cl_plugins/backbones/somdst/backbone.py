"""SOM-DST as a backbone: choose an operation for each slot, and spell out the updated ones."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, ClassVar

import torch
from attrs import evolve, field, frozen
from attrs.validators import ge, le, lt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from dst_cl import (
    DONTCARE,
    Backbone,
    Dialogue,
    Example,
    Exchange,
    InputError,
    Loss,
    Output,
    Scope,
    Tap,
    Task,
    Tracked,
    read_json,
)
from dst_cl_plugins.backbones.pointer_generator import Mixture, copied_span
from dst_cl_plugins.backbones.pretrained import loading
from dst_cl_plugins.backbones.somdst.batches import Batch, Layout, TurnExample, collate, stack
from dst_cl_plugins.backbones.somdst.decoder import Decoder, Sources
from dst_cl_plugins.backbones.somdst.inputs import (
    EXTRA_TOKENS,
    EncoderInput,
    Inputs,
    Text,
    Utterances,
)


class Operation(IntEnum):
    CARRY = 0
    UPDATE = 1
    DELETE = 2
    DONTCARE = 3


def operation_between(old: str | None, new: str | None) -> Operation:
    if new is None:
        return Operation.CARRY if old is None else Operation.DELETE
    if old is not None and old.lower() == new.lower():
        return Operation.CARRY
    return Operation.DONTCARE if new.lower() == DONTCARE else Operation.UPDATE


@frozen
class _Conversation:
    slots: tuple[str, ...]
    history: tuple[Utterances, ...] = ()
    values: Mapping[str, Text] = field(factory=dict)
    confidence: Mapping[str, float] = field(factory=dict)


@frozen(eq=False)
class _Encoded:
    states: Tensor
    """[inputs, length, width]"""
    pooled: Tensor
    """[inputs, width]"""
    slots: Tensor
    """[slots, width]"""


class SomDst(Backbone):
    """SOM-DST (Kim et al., 2020) on any Hugging Face encoder of the BERT family."""

    name = "somdst"
    provides = frozenset(
        {"summary", "slot_features", "gate_logits", "decoder_features", "token_log_probs"}
    )
    defaults: ClassVar[Mapping[str, Any]] = {"epochs": 15, "batch_size": 16, "lr": 2e-4}
    recommended: ClassVar[Mapping[str, Any]] = {"method": "kpn"}

    @frozen
    class Options:
        encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
        dropout: float = field(default=0.1, validator=[ge(0), lt(1)])
        teacher_forcing: float = field(default=1.0, validator=[ge(0), le(1)])
        max_length: int = field(default=256, validator=ge(64))
        max_value_tokens: int = field(default=12, validator=ge(1))

    options: Options

    def initialize(self) -> None:
        from transformers import AutoModel, AutoTokenizer

        name = self.options.encoder
        with loading(name):
            tokenizer = AutoTokenizer.from_pretrained(name)
            encoder = AutoModel.from_pretrained(name, dtype=torch.float32)
            if None in (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id):
                raise ValueError(
                    "somdst needs an encoder of the BERT family, with [CLS] and [SEP]."
                )
            if encoder.config.is_encoder_decoder or not tokenizer.is_fast:
                raise ValueError("somdst needs an encoder alone, with a tokenizer.json.")
            encoder.resize_token_embeddings(len(tokenizer) + EXTRA_TOKENS, mean_resizing=False)
        limit = min(tokenizer.model_max_length, encoder.config.max_position_embeddings)
        if self.options.max_length > limit:
            raise InputError(f"'{name}' reads {limit} tokens at most. Lower backbone.max_length.")
        self._assemble(tokenizer, encoder, {})

    def save(self, folder: Path) -> None:
        self.inputs.tokenizer.save_pretrained(folder)
        self.encoder.config.save_pretrained(folder)
        spellings = [[value, tokens] for tokens, value in self.spellings.items()]
        (folder / "spellings.json").write_text(json.dumps(spellings), encoding="utf-8")

    def load(self, folder: Path) -> None:
        from transformers import AutoConfig, AutoModel, AutoTokenizer

        with loading(folder):
            tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True)
            config = AutoConfig.from_pretrained(folder, local_files_only=True)
            encoder = AutoModel.from_config(config, dtype=torch.float32)
            if len(tokenizer) + EXTRA_TOKENS != config.vocab_size:
                raise ValueError("its tokenizer does not fit its embeddings.")
        spellings = {tuple(tokens): value for value, tokens in read_json(folder / "spellings.json")}
        self._assemble(tokenizer, encoder, spellings)

    def _assemble(
        self, tokenizer: Any, encoder: Any, spellings: dict[tuple[int, ...], str]
    ) -> None:
        options, width = self.options, encoder.config.hidden_size
        self.inputs = Inputs(tokenizer, options.max_length, options.max_value_tokens)
        self.spellings = spellings
        self.encoder: Any = encoder
        self.dropout = nn.Dropout()
        self.operations = nn.Linear(width, len(Operation))
        self.decoder = Decoder(width, encoder.get_input_embeddings().embedding_dim)
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = options.dropout

    def grow(self, task: Task) -> None:
        """Slots are read by name, so only the spellings of values that no text holds are new."""
        values = Counter(
            value
            for dialogue in task.train
            for turn in dialogue.turns
            for value in turn.values.values()
        )
        for value, _ in values.most_common():
            self.spellings.setdefault(self.inputs.text(value).ids, value)

    def pretrained_parameters(self) -> frozenset[str]:
        return frozenset(name for name, _ in self.encoder.named_parameters("encoder"))

    def adapter_sites(self) -> Mapping[str, int]:
        """Each transformer layer, or else the embeddings, and the decoder's two ends."""
        config = self.encoder.config
        layers = [
            f"{name}.{place}"
            for name, module in self.encoder.named_modules(prefix="encoder")
            if isinstance(module, nn.ModuleList) and len(module) == config.num_hidden_layers
            for place in range(len(module))
        ]
        return dict.fromkeys([*layers, "decoder.gru"], config.hidden_size)

    def examples(self, dialogue: Dialogue, scope: Scope) -> list[Example]:
        examples, limit = [], self.options.max_value_tokens
        previous: Utterances | None = None
        before: Mapping[str, str] = {}
        shown: dict[str, Text] = {}
        for turn in dialogue.turns:
            current = (self.inputs.text(turn.system), self.inputs.text(turn.user))
            inputs, truncated = self.inputs.lay_out(previous, current, scope.slots, shown)
            after, operations, targets = turn.values, [], []
            for slot in scope.slots:
                operations.append(operation_between(before.get(slot), after.get(slot)))
                if operations[-1] == Operation.DELETE:
                    del shown[slot]
                elif operations[-1] != Operation.CARRY:
                    shown[slot] = self.inputs.text(after[slot])
                if operations[-1] == Operation.UPDATE:
                    # As the turns spell it, so that a cased encoder can copy "Thai" for "thai".
                    found = (
                        text.tokens_of(after[slot]) for text in (*(previous or ()), *current)[::-1]
                    )
                    tokens = next(filter(None, found), shown[slot].ids)
                    targets.append([*tokens[:limit], self.inputs.end_id])
                    truncated |= len(tokens) > limit
            content = TurnExample(inputs, operations, targets)
            examples.append(Example(content, len(inputs[0].ids), truncated=int(truncated)))
            previous, before = current, after
        return examples

    def collate(self, examples: Sequence[Example]) -> Batch:
        turns = [example.content for example in examples]
        return collate(turns, Operation.UPDATE, self.inputs.pad_id, self.operations.weight.device)

    def forward(self, batch: Batch, taps: frozenset[str] = frozenset()) -> Output:
        layout = batch.layout
        encoded = self._encode(layout)
        logits = self.operations(self.dropout(encoded.slots))
        sources, first, hidden = self._decoder_start(layout, encoded, batch.updated)
        if self.training and self.options.teacher_forcing < 1:
            batch = evolve(batch, fed=self._partly_forced(batch.targets, sources, first, hidden))
        inputs = torch.cat([first[:, None], self._embed(batch.fed[:, :-1])], dim=1)
        states, mixture = self.decoder(inputs, hidden, sources, self._table, batch.kept)
        losses = {
            "operations": Loss.of(
                cross_entropy(logits.float(), batch.operations, reduction="none")
            ),
            "values": Loss.of(-mixture.log_probs_of(batch.targets[batch.kept])),
        }

        def by_slot(values: Tensor) -> Tap:
            return Tap(values, layout.slot_turn, layout.slot, slot_names=layout.slot_names)

        def by_token(values: Tensor) -> Tap:
            value, position = batch.kept.nonzero(as_tuple=True)
            row = batch.updated[value]
            return Tap(values, layout.slot_turn[row], layout.slot[row], position, layout.slot_names)

        def summary() -> Tap:
            turns = torch.arange(batch.turns, device=logits.device)
            shares = (turns[:, None] == layout.input_turn).float()
            return Tap(shares / shares.sum(dim=1, keepdim=True) @ encoded.states[:, 0], turns)

        makers = {
            "summary": summary,
            "slot_features": lambda: by_slot(encoded.slots),
            "gate_logits": lambda: by_slot(logits),
            "decoder_features": lambda: by_token(states),
            "token_log_probs": lambda: by_token(mixture.log_probs()),
        }
        return Output(losses, {name: makers[name]() for name in sorted(taps)}, batch)

    def start(self, scope: Scope) -> _Conversation:
        return _Conversation(scope.slots)

    def track(
        self, carried: Sequence[_Conversation], exchanges: Sequence[Exchange]
    ) -> list[Tracked]:
        heard, laid_out = [], []
        for each, exchange in zip(carried, exchanges, strict=True):
            current = (self.inputs.text(exchange.system), self.inputs.text(exchange.user))
            previous = each.history[-1] if each.history else None
            laid_out.append(self.inputs.lay_out(previous, current, each.slots, each.values))
            heard.append((*each.history, current))
        inputs = [each for turn, _ in laid_out for each in turn]
        device = self.operations.weight.device
        layout = stack([turn for turn, _ in laid_out], self.inputs.pad_id, device)
        encoded = self._encode(layout)
        confidence, operations = self.operations(encoded.slots).softmax(dim=1).max(dim=1)
        updated = (operations == Operation.UPDATE).nonzero().squeeze(1)
        decoded = iter(self._decode(*self._decoder_start(layout, encoded, updated)))

        answers = []
        rows = zip(
            operations.tolist(), confidence.tolist(), layout.slot_input.tolist(), strict=True
        )
        for each, history, (_, truncated) in zip(carried, heard, laid_out, strict=True):
            values, sureness = {}, {}
            for slot in each.slots:
                operation, sure, place = next(rows)
                if operation == Operation.CARRY and slot in each.values:
                    values[slot], sureness[slot] = each.values[slot], sure * each.confidence[slot]
                elif operation == Operation.DONTCARE:
                    values[slot], sureness[slot] = self.inputs.text(DONTCARE), sure
                elif operation == Operation.UPDATE:
                    tokens, probability, attention = next(decoded)
                    if value := self._spell(tokens, attention, inputs[place], history):
                        values[slot], sureness[slot] = self.inputs.text(value), sure * probability
            state = {slot: value.string.strip() for slot, value in values.items()}
            after = _Conversation(each.slots, history, values, sureness)
            answers.append(Tracked(after, state, sureness, truncated))
        return answers

    @property
    def _table(self) -> Tensor:
        table: Tensor = self.encoder.get_input_embeddings().weight
        return table

    def _embed(self, tokens: Tensor) -> Tensor:
        vectors: Tensor = self.decoder.widen(self.encoder.get_input_embeddings()(tokens))
        return vectors

    def _encode(self, layout: Layout) -> _Encoded:
        has_segments = getattr(self.encoder.config, "type_vocab_size", 0) > 1
        segments = {"token_type_ids": layout.segments} if has_segments else {}
        output = self.encoder(input_ids=layout.ids, attention_mask=~layout.padding, **segments)
        states, pooled = output.last_hidden_state, getattr(output, "pooler_output", None)
        return _Encoded(
            states,
            states[:, 0].tanh() if pooled is None else pooled,
            states[layout.slot_input, layout.slot_position],
        )

    def _decoder_start(
        self, layout: Layout, encoded: _Encoded, updated: Tensor
    ) -> tuple[Sources, Tensor, Tensor]:
        """What each updated slot attends to, its first input, and its first hidden state."""
        place = layout.slot_input[updated]
        states = encoded.states.index_select(0, place)
        sources = Sources(states, layout.ids[place], layout.padding[place])
        return sources, encoded.slots[updated], encoded.pooled.index_select(0, place)

    def _next(self, inputs: Tensor, hidden: Tensor, sources: Sources) -> tuple[Tensor, Mixture]:
        every = torch.ones(len(inputs), 1, dtype=torch.bool, device=inputs.device)
        answer: tuple[Tensor, Mixture] = self.decoder(
            inputs[:, None], hidden, sources, self._table, every
        )
        return answer

    @torch.no_grad()
    def _partly_forced(
        self, targets: Tensor, sources: Sources, first: Tensor, hidden: Tensor
    ) -> Tensor:
        """The tokens to feed back: at each step, the gold one or the decoder's own best."""
        fed, inputs = targets.clone(), first
        forced = torch.rand(targets.shape, device=targets.device) < self.options.teacher_forcing
        for step in range(targets.shape[1] - 1):
            hidden, mixture = self._next(inputs, hidden, sources)
            fed[:, step] = targets[:, step].where(forced[:, step], mixture.probs().argmax(dim=1))
            inputs = self._embed(fed[:, step])
        return fed

    def _decode(
        self, sources: Sources, first: Tensor, hidden: Tensor
    ) -> list[tuple[tuple[int, ...], float, Tensor]]:
        """Greedily. For each value: its tokens, their probability, and its attention by step."""
        inputs, tokens, attention = first, [], []
        ended = torch.zeros(len(first), dtype=torch.bool, device=first.device)
        probability = torch.ones(len(first), device=first.device)
        while len(tokens) < self.options.max_value_tokens and not ended.all():
            hidden, mixture = self._next(inputs, hidden, sources)
            chance, token = mixture.probs().max(dim=1)
            probability *= chance.clamp_max(1).masked_fill(ended, 1)
            ended |= token == self.inputs.end_id
            tokens.append(token.masked_fill(ended, -1))
            attention.append(mixture.log_attention)
            inputs = self._embed(token)
        if not tokens:
            return []
        spelled = [tuple(t for t in row if t >= 0) for row in torch.stack(tokens, dim=1).tolist()]
        return list(
            zip(spelled, probability.tolist(), torch.stack(attention, dim=1).cpu(), strict=True)
        )

    def _spell(
        self,
        tokens: tuple[int, ...],
        attention: Tensor,
        source: EncoderInput,
        history: Sequence[Utterances],
    ) -> str:
        """As the input spells the tokens; else an earlier turn; else a value seen in training."""
        if not tokens:
            return ""
        span = copied_span(tokens, source.ids, attention)
        earlier = (text.spelling_of(tokens) for turn in history[::-1] for text in turn[::-1])
        return (
            (source.spelling(*span) if span else None)
            or next(filter(None, earlier), None)
            or self.spellings.get(tokens)
            or self.inputs.decode(tokens)
        )

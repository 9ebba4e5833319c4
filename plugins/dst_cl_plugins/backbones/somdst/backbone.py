"""SOM-DST as a backbone: choose an operation for each slot, and spell out the updated ones."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from attrs import evolve, field, frozen
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from dst_cl import (
    DONTCARE,
    Backbone,
    Dialogue,
    Example,
    Exchange,
    Loss,
    Output,
    Phase,
    Scope,
    Step,
    Tap,
    Task,
    Tracked,
    read_json,
    to_device,
)
from dst_cl_plugins.backbones.decoder import Decoded, Decoder, Prompt
from dst_cl_plugins.backbones.somdst import encoding, fast_cpu
from dst_cl_plugins.backbones.somdst.aids import CopyEvidence, RoleMarks
from dst_cl_plugins.backbones.somdst.batches import Batch, Layout, TurnExample, collate, stack
from dst_cl_plugins.backbones.somdst.codes import with_codes
from dst_cl_plugins.backbones.somdst.embeddings import Embeddings, TaskWords
from dst_cl_plugins.backbones.somdst.inputs import (
    EXTRA_TOKENS,
    EncoderInput,
    Inputs,
    Operation,
    Utterances,
    operation_between,
)
from dst_cl_plugins.backbones.somdst.options import SomDstOptions
from dst_cl_plugins.backbones.somdst.vocabulary import Vocabulary
from dst_cl_plugins.toolkit import Pretrained, Text, copied_spelling, spelling_in, tokens_in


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
    embeddings: Embeddings


class SomDst(Backbone):
    """SOM-DST (Kim et al., 2020) on any Hugging Face encoder of the BERT family."""

    name = "somdst"
    provides = frozenset(
        {"summary", "slot_features", "gate_logits", "decoder_features", "token_log_probs"}
    )
    defaults: ClassVar[Mapping[str, Any]] = {
        "epochs": 2,
        "min_updates": 300,
        "batch_size": 8,
        "lr": 2e-4,
        "fresh_lr_factor": 10.0,
        "teacher_cache_mb": 3000,
    }
    defaults_by_trait: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "small": {"epochs": 8, "min_updates": 400, "backbone": {"dropout": 0.1}}
    }
    recommended: ClassVar[Mapping[str, Any]] = {"method": "kpn"}
    adjustable = frozenset(
        {"dropout", "teacher_forcing", "max_value_tokens"}
        | {"fast_cpu", "frozen_words", "frozen_layers", "operation_weight", "epochs_to_select"}
    )
    former_defaults: ClassVar[Mapping[str, Any]] = {
        "fast_cpu": False,
        "continuation_bias": 0.0,
        "slot_codes": False,
        "spelled_slot_names": True,
        "frozen_words": False,
        "layers": 0,
        "epochs_to_select": 1,
        "task_vocabulary": False,
        "role_marks": False,
        "copy_evidence": False,
        "operation_weight": 1.0,
    }
    Options = SomDstOptions
    options: SomDstOptions

    def initialize(self) -> None:
        pretrained = Pretrained.encoder(self.options.encoder, self.name)
        pretrained.check_length(self.options.max_length)
        if self.options.layers:
            pretrained = pretrained.first_layers(self.options.layers)
        self._assemble(pretrained.tokenizer, pretrained.load_model(), {})

    def save(self, folder: Path) -> None:
        self.inputs.tokenizer.save_pretrained(folder)
        self.encoder.config.save_pretrained(folder)
        spellings = [[value, tokens] for tokens, value in self.spellings.items()]
        (folder / "spellings.json").write_text(json.dumps(spellings), encoding="utf-8")
        if self.options.task_vocabulary:
            tokens = json.dumps(self.vocabulary.blocks)
            (folder / "vocabulary.json").write_text(tokens, encoding="utf-8")

    def load(self, folder: Path) -> None:
        pretrained = Pretrained.encoder(folder, self.name)
        spellings = {tuple(tokens): value for value, tokens in read_json(folder / "spellings.json")}
        self._assemble(pretrained.tokenizer, pretrained.build_model(), spellings)
        if self.options.task_vocabulary:
            for block in read_json(folder / "vocabulary.json"):
                self._add_task_words(block)

    def _assemble(
        self, tokenizer: Any, encoder: Any, spellings: dict[tuple[int, ...], str]
    ) -> None:
        options, width = self.options, encoder.config.hidden_size
        table = encoder.get_input_embeddings().weight
        self.inputs = Inputs(
            tokenizer,
            len(table),
            options.max_length,
            options.max_value_tokens,
            options.spelled_slot_names,
        )
        self.spellings = spellings
        self.encoder: Any = encoder
        self.dropout = nn.Dropout()
        self.operations = nn.Linear(width, len(Operation))
        self.decoder = Decoder(width, table.shape[1])
        # Apart from the table, so that they still train when the pretrained weights do not.
        self.extra_tokens = nn.Parameter(0.02 * torch.randn(EXTRA_TOKENS, table.shape[1]))
        size = len(table) + EXTRA_TOKENS
        self.vocabulary = Vocabulary(size, () if options.task_vocabulary else range(size))
        # In the encoder, so that whatever freezes that freezes these too.
        encoder.task_words = TaskWords(len(table), EXTRA_TOKENS)
        if options.task_vocabulary:
            self._add_task_words(self.inputs.markup(()))
        self.role_marks = RoleMarks(table.shape[1]) if options.role_marks else None
        self.copy_evidence = CopyEvidence(width) if options.copy_evidence else None
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = options.dropout
        if options.fast_cpu:
            fast_cpu.replace_layers(encoder)
            if encoding.is_bert(encoder):
                fast_cpu.allow_packing(encoder)
        self._pretrained = {*encoder.parameters()}  # A transform may add others to the encoder.
        table.requires_grad_(not (options.frozen_words or options.task_vocabulary))
        encoder.task_words.requires_grad_(not (options.frozen_words or options.frozen_layers))
        if options.frozen_layers:
            encoding.freeze_lowest(encoder, options.frozen_layers)

    def grow(self, task: Task) -> None:
        """Slots are read by name, so only task words add any weights."""
        turns = [turn for dialogue in task.train for turn in dialogue.turns]
        values = Counter(value for turn in turns for value in turn.values.values())
        for value, _ in values.most_common():
            self.spellings.setdefault(self.inputs.text(value).ids, value)
        if self.options.task_vocabulary:
            texts = [*values, *(text for turn in turns for text in (turn.system, turn.user))]
            said = (token for text in texts for token in self.inputs.text(text).ids)
            self._add_task_words([*self.inputs.markup(task.slots), *said])

    def phases(self, step: Step, phase: Phase) -> Sequence[Phase]:
        return [evolve(phase, select=phase.epochs >= self.options.epochs_to_select)]

    def pretrained_parameters(self) -> frozenset[str]:
        pretrained = {*self._pretrained, *self.encoder.task_words.parameters()}
        return frozenset(name for name, each in self.named_parameters() if each in pretrained)

    def adapter_sites(self) -> Mapping[str, int]:
        """Each transformer layer, and the decoder's states."""
        layers = [f"encoder.{name}" for name in encoding.layer_names(self.encoder)]
        return dict.fromkeys([*layers, "decoder.adapter_site"], self.encoder.config.hidden_size)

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
                    tokens = tokens_in(after[slot], (*current[::-1], *(previous or ())))
                    tokens = tokens or shown[slot].ids
                    targets.append([*tokens[:limit], self.inputs.end_id])
                    truncated |= len(tokens) > limit
            content = TurnExample(inputs, operations, targets)
            examples.append(Example(content, len(inputs[0].ids), truncated=int(truncated)))
            previous, before = current, after
        return examples

    def collate(self, examples: Sequence[Example]) -> Batch:
        turns = [example.content for example in examples]
        batch = collate(turns, self.inputs.pad_id, self.vocabulary)
        return to_device(batch, self.operations.weight.device)

    def count_rows(self, examples: Sequence[Example]) -> Mapping[str, int]:
        slots = sum(len(each.content.operations) for each in examples)
        tokens = sum(len(target) for each in examples for target in each.content.targets)
        return {
            "summary": len(examples),
            **dict.fromkeys(("operations", "slot_features", "gate_logits"), slots),
            **dict.fromkeys(("values", "decoder_features", "token_log_probs"), tokens),
        }

    def forward(self, batch: Batch, taps: frozenset[str] = frozenset()) -> Output:
        layout = batch.layout
        encoded = self._encode(layout)
        logits = self._operation_logits(layout, encoded)
        prompt = self._prompt(layout, encoded, batch.updated)
        if self.training and (forcing := self.options.teacher_forcing) < 1:
            batch = evolve(batch, fed=self.decoder.partly_forced(prompt, batch.targets, forcing))
        steps = self.decoder.forced(prompt, batch.fed, batch.kept)
        errors = cross_entropy(logits.float(), batch.operations, reduction="none")
        losses = {
            "operations": Loss.of(errors, self.options.operation_weight),
            "values": Loss.of(-steps.mixture.log_probs_of(batch.targets[batch.kept])),
        }

        def by_slot(values: Tensor) -> Tap:
            return Tap(values, layout.slot_turn, layout.slot, slot_names=layout.slot_names)

        def by_token(values: Tensor) -> Tap:
            value, position = batch.kept
            row = batch.updated[value]
            return Tap(values, layout.slot_turn[row], layout.slot[row], position, layout.slot_names)

        def summary() -> Tap:
            turns = torch.arange(batch.turns, device=logits.device)
            shares = (turns[:, None] == layout.input_turn).float()
            return Tap(shares / shares.sum(dim=1, keepdim=True) @ encoded.states[:, 0], turns)

        makers: dict[str, Callable[[], Tap]] = {
            "summary": summary,
            "slot_features": lambda: by_slot(encoded.slots),
            "gate_logits": lambda: by_slot(logits),
            "decoder_features": lambda: by_token(steps.states),
            "token_log_probs": lambda: by_token(steps.mixture.log_probs()),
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
        layout = stack([turn for turn, _ in laid_out], self.inputs.pad_id, self.vocabulary)
        layout = to_device(layout, device)
        encoded = self._encode(layout)
        confidence, operations = self._operation_logits(layout, encoded).softmax(dim=1).max(dim=1)
        updated = (operations == Operation.UPDATE).nonzero().squeeze(1)
        prompt = self._prompt(layout, encoded, updated)
        limit, every = self.options.max_value_tokens, torch.ones_like(updated, dtype=torch.bool)
        end = int(self.vocabulary.places[self.inputs.end_id])
        decoded = iter(self.decoder.greedy(prompt, end, limit, every))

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
                    spelled = next(decoded)
                    if value := self._spell(spelled, inputs[place], history):
                        values[slot] = self.inputs.text(value)
                        sureness[slot] = sure * spelled.probability
            state = {slot: value.string.strip() for slot, value in values.items()}
            after = _Conversation(each.slots, history, values, sureness)
            answers.append(Tracked(after, state, sureness, truncated))
        return answers

    def _add_task_words(self, tokens: Iterable[int]) -> None:
        table = self.encoder.get_input_embeddings().weight
        new = [token for token in self.vocabulary.add(tokens) if token < len(table)]
        self.encoder.task_words.add(new, table)

    def _embeddings(self) -> Embeddings:
        extras: Tensor = self.extra_tokens
        if self.options.frozen_layers:
            # Below frozen layers, only the decoder's softmax would move [SLOT] and [NULL].
            extras = torch.cat([extras[:-1].detach(), extras[-1:]])
        return Embeddings(
            table=self.encoder.get_input_embeddings().weight,
            own=torch.cat([extras, *self.encoder.task_words.blocks]),
            rows=self.encoder.task_words.rows,
            tokens=self.vocabulary.tokens,
            generates_own=self.options.task_vocabulary,
        )

    def _encode(self, layout: Layout) -> _Encoded:
        embeddings = self._embeddings()
        embedded = embeddings.embed(layout.ids)
        places = (layout.slot_input, layout.slot_position)
        if self.options.named_slot_tokens:
            real = (layout.slot_words >= 0)[..., None]
            names = (embeddings.embed(layout.slot_words.clamp_min(0)) * real).sum(dim=1)
            names = names / real.sum(dim=1).clamp_min(1).sqrt()
            embedded = embedded.index_put(places, names, accumulate=True)
        if self.options.slot_codes:
            marked = with_codes(embedded[places], layout.slot_names, layout.slot)
            embedded = embedded.index_put(places, marked)
        if self.options.frozen_layers:
            embedded = embedded.detach()  # So the backward pass ends above them.
        if self.role_marks:
            embedded = embedded + self.role_marks(layout)
        states, pooled = encoding.encode(self.encoder, embedded, layout, self.options.fast_cpu)
        return _Encoded(states, pooled, states[places], embeddings)

    def _first_inputs(self, layout: Layout, encoded: _Encoded, rows: Tensor | slice) -> Tensor:
        if not self.options.slot_codes:
            return encoded.slots[rows]
        return with_codes(encoded.slots[rows], layout.slot_names, layout.slot[rows])

    def _operation_logits(self, layout: Layout, encoded: _Encoded) -> Tensor:
        logits: Tensor = self.operations(self.dropout(encoded.slots))
        if self.copy_evidence:
            first = self._first_inputs(layout, encoded, slice(None))
            evidence = self.copy_evidence(
                self.decoder, first, encoded.pooled, encoded.states, layout
            )
            logits = logits + evidence
        return logits

    def _prompt(self, layout: Layout, encoded: _Encoded, updated: Tensor) -> Prompt:
        """Each updated slot is decoded from the input that it stands in."""
        place = layout.slot_input[updated]
        return Prompt(
            first_input=self._first_inputs(layout, encoded, updated),
            hidden=encoded.pooled.index_select(0, place),
            states=encoded.states.index_select(0, place),
            ids=layout.source[place],
            padding=layout.padding[place],
            embed=encoded.embeddings.embed_for_decoder,
            unembed=encoded.embeddings.unembed,
            copy_only_words=layout.copy_only_words,
            continuation_bias=self.options.continuation_bias,
            few_values=self.options.fast_cpu,
        )

    def _spell(self, decoded: Decoded, source: EncoderInput, history: Sequence[Utterances]) -> str:
        """As the input spells the tokens; else an earlier turn; else a value seen in training."""
        tokens = tuple(self.vocabulary.tokens[[*decoded.tokens]].tolist())
        return (
            copied_spelling(tokens, source.texts, decoded.log_attention)
            or spelling_in(tokens, (text for turn in history[::-1] for text in turn[::-1]))
            or self.spellings.get(tokens)
            or self.inputs.decode(tokens)
        )

"""A pretrained sequence-to-sequence model that fills in a blank for each slot."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from attrs import field, frozen
from attrs.validators import ge, lt
from torch import Tensor, nn

from dst_cl import (
    Backbone,
    Dialogue,
    Example,
    Exchange,
    Loss,
    Output,
    Scope,
    Tap,
    Task,
    Tracked,
    read_json,
    to_device,
)
from dst_cl_contrib.t5.decoding import fill_in
from dst_cl_contrib.t5.prompts import BLANKS, LONGEST_QUERY, History, Prompt, Prompter
from dst_cl_plugins.toolkit import Pretrained, padded

_DROPOUT_RATES = ("dropout_rate", "dropout")
_HINTS_FILE = "hints.json"


@frozen(eq=False, kw_only=True)
class _Batch:
    """P prompts, and N answer tokens."""

    ids: Tensor
    """[P, length], as is `mask`."""
    mask: Tensor
    fed: Tensor
    """[P, answer length]: the decoder's input."""
    tokens: Tensor
    """[7, N]: the prompt, place in `fed`, gold token, closing blank, example, slot and step."""
    firsts: Tensor
    """The tokens that begin an answer."""
    slot_names: tuple[str, ...]
    histories: Tensor
    """[2, examples]: each one's first prompt, and how many of its tokens are the history."""


@frozen
class _Conversation:
    slots: tuple[str, ...]
    history: History = field(factory=History)


class T5(Backbone):
    """Generates the whole state from the whole history, on any sequence-to-sequence model."""

    name = "t5"
    provides = frozenset(
        {"summary", "slot_features", "gate_logits", "decoder_features", "token_log_probs"}
    )
    defaults: ClassVar[Mapping[str, Any]] = {"epochs": 5, "batch_size": 8, "lr": 5e-4}
    recommended: ClassVar[Mapping[str, Any]] = {"method": "emr"}
    adjustable = frozenset({"dropout", "max_length", "max_value_tokens"})

    @frozen
    class Options:
        encoder: str = "google-t5/t5-small"
        dropout: float = field(default=0.1, validator=[ge(0), lt(1)])
        max_length: int = field(default=512, validator=ge(16))
        """Tokens of the history. The slots come on top."""
        max_value_tokens: int = field(default=16, validator=ge(1))
        read_schema: bool = True
        """Whether the prompt holds each slot's description, and its allowed values or examples."""

    options: Options

    def initialize(self) -> None:
        pretrained = self._open(self.options.encoder)
        pretrained.tokenizer.add_tokens([*BLANKS], special_tokens=True)
        self._assemble(pretrained.tokenizer, pretrained.load_model())
        self._reads_schema = self.options.read_schema

    def save(self, folder: Path) -> None:
        self.prompter.tokenizer.save_pretrained(folder)
        self.model.config.save_pretrained(folder)
        if self._reads_schema:
            (folder / _HINTS_FILE).write_text(json.dumps(self.prompter.hints), encoding="utf-8")

    def load(self, folder: Path) -> None:
        pretrained = self._open(folder)
        self._assemble(pretrained.tokenizer, pretrained.build_model())
        # A model of format 1 has no such file. It learned slots by name, and keeps doing so.
        self._reads_schema = (folder / _HINTS_FILE).exists()
        if self._reads_schema:
            self.prompter.hints = read_json(folder / _HINTS_FILE)

    def _open(self, source: str | Path) -> Pretrained:
        pretrained = Pretrained.seq2seq(source, self.name)
        pretrained.check_length(self.options.max_length, reserved=LONGEST_QUERY)
        config = pretrained.config
        config.update({key: self.options.dropout for key in _DROPOUT_RATES if hasattr(config, key)})
        return pretrained

    def _assemble(self, tokenizer: Any, model: Any) -> None:
        from transformers import GenerationConfig

        options = self.options
        self.prompter = Prompter(tokenizer, options.max_length, options.max_value_tokens)
        # A summarising model's own settings would forbid repeats and ask for beams.
        model.generation_config = GenerationConfig()
        self.model: Any = model
        self._pretrained = {*model.parameters()}  # A transform may add others.
        self.register_state_dict_post_hook(_drop_aliases)  # type: ignore[no-untyped-call]
        self.register_load_state_dict_pre_hook(_restore_aliases)  # type: ignore[no-untyped-call]

    def grow(self, task: Task) -> None:
        """A slot is only its words in the prompt, so a new one adds no weights."""
        if self._reads_schema:
            for slot in task.slots:
                self.prompter.describe(slot, task.schema.slot(slot))

    def pretrained_parameters(self) -> frozenset[str]:
        return frozenset(name for name, each in self.named_parameters() if each in self._pretrained)

    def adapter_sites(self) -> Mapping[str, int]:
        """Each layer of the encoder and of the decoder."""
        stacks = [
            child
            for part in (self.model.get_encoder(), self.model.get_decoder())
            for child in part.children()
            if isinstance(child, nn.ModuleList)
        ]
        layers = {layer for stack in stacks for layer in stack}
        width = self.model.config.hidden_size
        return {name: width for name, module in self.named_modules() if module in layers}

    def examples(self, dialogue: Dialogue, scope: Scope) -> list[Example]:
        examples, history = [], History()
        for turn in dialogue.turns:
            history = self.prompter.extended(history, turn.system, turn.user)
            prompts = self.prompter.prompts(history, scope.slots)
            answers, cut = zip(
                *(self.prompter.answers(p, turn.values) for p in prompts), strict=True
            )
            content = [*zip(prompts, answers, strict=True)]
            truncated = history.truncated or any(cut)
            examples.append(Example(content, len(prompts[0].ids), truncated=int(truncated)))
        return examples

    def collate(self, examples: Sequence[Example]) -> _Batch:
        prompts: list[Prompt] = []
        slots: dict[str, int] = {}
        fed, tokens, histories = [], [], []
        for place, example in enumerate(examples):
            histories.append((len(prompts), len(example.content[0][0].history.text)))
            for prompt, answers in example.content:
                row = [self.model.config.decoder_start_token_id, self.prompter.blanks[0]]
                for slot, answer in zip(prompt.slots, answers, strict=True):
                    about = (answer[-1], place, slots.setdefault(slot, len(slots)))
                    for step, token in enumerate(answer):
                        tokens.append((len(prompts), len(row) - 1, token, *about, step))
                        row.append(token)
                fed.append(row[:-1])
                prompts.append(prompt)
        ids = padded([prompt.ids for prompt in prompts], -1)
        table = torch.tensor(tokens, dtype=torch.long).view(-1, 7).T
        batch = _Batch(
            ids=ids.clamp_min(0),
            mask=ids >= 0,
            fed=padded(fed, 0),
            tokens=table,
            firsts=(table[-1] == 0).nonzero().squeeze(1),
            slot_names=tuple(slots),
            histories=torch.tensor(histories).T,
        )
        return to_device(batch, self.model.device)

    def count_rows(self, examples: Sequence[Example]) -> Mapping[str, int]:
        answers = [answer for each in examples for _, listed in each.content for answer in listed]
        slots, tokens = len(answers), sum(map(len, answers))
        return {
            "summary": len(examples),
            **dict.fromkeys(("slot_features", "gate_logits"), slots),
            **dict.fromkeys(("values", "decoder_features", "token_log_probs"), tokens),
        }

    def forward(self, batch: _Batch, taps: frozenset[str] = frozenset()) -> Output:
        prompt, place, gold, closing, example, slot, step = batch.tokens
        # Only real tokens reach the output layer, so padding is never as wide as the vocabulary.
        with self.model.get_output_embeddings().register_forward_pre_hook(
            lambda _, inputs: inputs[0][prompt, place]
        ):
            output = self.model(
                input_ids=batch.ids,
                attention_mask=batch.mask,
                decoder_input_ids=batch.fed,
                use_cache=False,
                output_hidden_states=bool(taps),
            )
        scores = output.logits.float().log_softmax(dim=1)
        losses = {"values": Loss.of(-scores.gather(1, gold[:, None]))}
        if not taps:
            return Output(losses)

        states, first = output.decoder_hidden_states[-1][prompt, place], batch.firsts
        empty = scores[first].gather(1, closing[first, None])
        filled = scores[first].scatter(1, closing[first, None], -torch.inf).logsumexp(1, True)
        by_token = (example, slot, step, batch.slot_names)
        by_slot = (example[first], slot[first], step[first], batch.slot_names)
        opening, lengths = batch.histories
        said = torch.arange(batch.ids.shape[1], device=lengths.device) < lengths[:, None]
        summary = (output.encoder_last_hidden_state[opening] * said[..., None]).sum(dim=1)
        return Output(
            losses,
            {
                "summary": Tap(
                    summary / lengths[:, None], torch.arange(len(said), device=said.device)
                ),
                "slot_features": Tap(states[first], *by_slot),
                "gate_logits": Tap(torch.cat([empty, filled], dim=1), *by_slot),
                "decoder_features": Tap(states, *by_token),
                "token_log_probs": Tap(scores, *by_token),
            },
        )

    def start(self, scope: Scope) -> _Conversation:
        return _Conversation(scope.slots)

    def track(
        self, carried: Sequence[_Conversation], exchanges: Sequence[Exchange]
    ) -> list[Tracked]:
        prompter = self.prompter
        conversations = [
            _Conversation(each.slots, prompter.extended(each.history, turn.system, turn.user))
            for each, turn in zip(carried, exchanges, strict=True)
        ]
        asked = [prompter.prompts(each.history, each.slots) for each in conversations]
        prompts = [prompt for group in asked for prompt in group]
        filled = iter(fill_in(self.model, prompter, prompts, self.options.max_value_tokens))
        answers = []
        for conversation, group in zip(conversations, asked, strict=True):
            history, state, confidence = conversation.history, {}, {}
            for prompt in group:
                for slot, filling in zip(prompt.slots, next(filled), strict=True):
                    if filling.ids and (value := prompter.spelling(history, filling.ids)):
                        state[slot], confidence[slot] = value, filling.chance
            answers.append(Tracked(conversation, state, confidence, history.truncated))
        return answers


def _aliases(module: nn.Module) -> dict[str, str]:
    """Each further name of a tied parameter, with its first."""
    first = {parameter: name for name, parameter in module.named_parameters()}
    every = module.named_parameters(remove_duplicate=False)
    return {name: first[parameter] for name, parameter in every if name != first[parameter]}


def _drop_aliases(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Or the embedding table, a quarter of the model, would be saved four times."""
    for alias in _aliases(module):
        del state[prefix + alias]


def _restore_aliases(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for alias, name in _aliases(module).items():
        if prefix + name in state:
            state[prefix + alias] = state[prefix + name]

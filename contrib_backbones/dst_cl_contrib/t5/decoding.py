"""Greedy decoding that can only give one value for each blank, in order."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from attrs import define, field
from torch import Tensor

from dst_cl import to_device
from dst_cl_contrib.t5.prompts import SLOTS_PER_PROMPT, Prompt, Prompter
from dst_cl_plugins.toolkit import padded


@define
class Filling:
    ids: list[int] = field(factory=list)
    log_chance: float = 0.0

    @property
    def chance(self) -> float:
        return min(math.exp(self.log_chance), 1.0)


class _Chooser:
    """A logits processor that makes each choice itself, and records it."""

    def __init__(self, prompter: Prompter, prompts: Sequence[Prompt], longest: int) -> None:
        self.rows = [[Filling()] for _ in prompts]
        """The last filling of a row is still open."""
        self._prompter, self._prompts, self._longest = prompter, prompts, longest

    def __call__(self, _: Tensor, logits: Tensor) -> Tensor:
        prompter, scores = self._prompter, logits.log_softmax(dim=1)
        everyone = range(len(self.rows))
        ends = [prompter.blanks[min(len(row), SLOTS_PER_PROMPT)] for row in self.rows]
        end_scores = scores[everyone, ends].tolist()
        scores[:, [*prompter.reserved]] = -torch.inf
        words = scores[:, : len(prompter.tokenizer)].max(dim=1)
        word_scores, tokens = words.values.tolist(), words.indices.tolist()
        for n, (prompt, row) in enumerate(zip(self._prompts, self.rows, strict=True)):
            if len(row) > len(prompt.slots):
                tokens[n] = prompter.tokenizer.eos_token_id
            elif end_scores[n] >= word_scores[n] or len(row[-1].ids) == self._longest:
                row[-1].log_chance += end_scores[n]
                row.append(Filling())
                tokens[n] = ends[n]
            else:
                row[-1].log_chance += word_scores[n]
                row[-1].ids.append(tokens[n])
        scores.fill_(-torch.inf)[everyone, tokens] = 0.0
        return scores


def fill_in(
    model: Any, prompter: Prompter, prompts: Sequence[Prompt], max_value_tokens: int
) -> list[list[Filling]]:
    """The tokens of each prompt's slots."""
    ids = to_device(padded([prompt.ids for prompt in prompts], -1), model.device)
    start = model.config.decoder_start_token_id
    chooser = _Chooser(prompter, prompts, max_value_tokens)
    model.generate(
        input_ids=ids.clamp_min(0),
        attention_mask=(ids >= 0).long(),
        decoder_input_ids=ids.new_tensor([[start, prompter.blanks[0]]] * len(prompts)),
        logits_processor=[chooser],
        max_new_tokens=max(len(each.slots) for each in prompts) * (max_value_tokens + 1) + 1,
        decoder_start_token_id=start,
        eos_token_id=prompter.tokenizer.eos_token_id,
        pad_token_id=prompter.tokenizer.pad_token_id,
    )
    return [row[:-1] for row in chooser.rows]

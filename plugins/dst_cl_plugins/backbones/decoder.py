"""The GRU decoder with a copy mechanism that spells out values in both SOM-DST and TRADE."""

from collections.abc import Callable
from contextlib import nullcontext

import torch
from attrs import frozen
from torch import Tensor, nn
from torch.nn.functional import pad

from dst_cl_plugins.backbones.pointer_generator import IMPOSSIBLE, Cells, Mixture
from dst_cl_plugins.toolkit import GRU


@frozen(eq=False, kw_only=True)
class Prompt:
    """What the values of a batch are decoded from. Each source serves equally many, in a row."""

    first_input: Tensor
    """[values, width], as is `hidden`."""
    hidden: Tensor
    states: Tensor
    """[sources, length, width]"""
    ids: Tensor
    """[sources, length], as is `padding`."""
    padding: Tensor
    embed: Callable[[Tensor], Tensor]
    unembed: Callable[[Tensor], Tensor]
    """[rows, embedding width] to logits [rows, vocabulary], by the table that `embed` reads."""
    copy_only_words: int = 0
    continuation_bias: float = 0.0
    """Added to the attention score of each source token that follows the token just fed."""
    few_values: bool = False
    """Whether a CPU should keep all but the vocabulary's product in fp32. In bf16 it compiles a
    kernel for each new shape, which takes longer than a small product does."""


@frozen(eq=False)
class Steps:
    """One row for each step that was asked for, except in the last two."""

    states: Tensor
    mixture: Mixture
    first_context: Tensor
    """[values, width]"""
    hidden: Tensor
    """[values, width]: the GRU's state after the last step."""


@frozen(eq=False)
class Decoded:
    tokens: tuple[int, ...]
    probability: float
    log_attention: Tensor
    """[steps, length]"""


def run_gru(gru: nn.GRU, inputs: Tensor, hidden: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """In fp32 on CUDA, where autocast would take fp16 for bf16, and lose small gradients."""
    with torch.autocast("cuda", enabled=False):
        inputs = inputs.float() if inputs.is_cuda else inputs
        states, last = gru(inputs, None if hidden is None else hidden.to(inputs.dtype).contiguous())
    return states, last


class Decoder(nn.Module):
    def __init__(self, width: int, embedding_width: int) -> None:
        super().__init__()
        self.gru = GRU(width, width, batch_first=True)
        self.adapter_site = nn.Identity()
        self.gate = nn.Linear(3 * width, 1)
        # ALBERT and ELECTRA have embeddings narrower than their states.
        same = width == embedding_width
        self.widen = nn.Identity() if same else nn.Linear(embedding_width, width, bias=False)
        self.narrow = nn.Identity() if same else nn.Linear(width, embedding_width, bias=False)

    def forced(self, prompt: Prompt, fed: Tensor, kept: Cells) -> Steps:
        """All steps at once. `fed` [values, steps] follows each, and `kept` are those wanted."""
        later = self.widen(prompt.embed(fed[:, :-1]))
        inputs = torch.cat([prompt.first_input[:, None], later], dim=1)
        tokens = pad(fed[:, :-1], (1, 0), value=-1)
        return self._steps(prompt, inputs, prompt.hidden, kept, tokens)

    @torch.no_grad()
    def partly_forced(self, prompt: Prompt, targets: Tensor, forcing: float) -> Tensor:
        """The tokens to feed: the gold one with probability `forcing`, else the decoder's own."""
        fed, inputs, hidden = targets.clone(), prompt.first_input, prompt.hidden
        forced = torch.rand(targets.shape, device=targets.device) < forcing
        every = torch.arange(len(targets), device=targets.device)
        cells = (every, torch.zeros_like(every))
        for step in range(targets.shape[1] - 1):
            token = fed[:, step - 1] if step else None
            last = self._steps(prompt, inputs[:, None], hidden, cells, token)
            own = last.mixture.probs().argmax(dim=1)
            fed[:, step] = targets[:, step].where(forced[:, step], own)
            inputs, hidden = self.widen(prompt.embed(fed[:, step])), last.hidden
        torch.clear_autocast_cache()  # A weight that was cast here must not stay without a graph.
        return fed

    def greedy(self, prompt: Prompt, end_id: int, limit: int, wanted: Tensor) -> list[Decoded]:
        """Decode the values that `wanted` [values] marks. The others come back empty."""
        inputs, hidden = prompt.first_input, prompt.hidden
        tokens: list[Tensor] = []
        attention: list[Tensor] = []
        ended = ~wanted
        probability = torch.ones(len(inputs), device=inputs.device)
        while len(tokens) < limit and not ended.all():
            cells = (~ended[:, None]).nonzero(as_tuple=True)
            last = self._steps(
                prompt, inputs[:, None], hidden, cells, tokens[-1] if tokens else None
            )
            chance, best = last.mixture.probs().max(dim=1)
            token = torch.full_like(ended, end_id, dtype=torch.long).masked_scatter(~ended, best)
            probability[~ended] *= chance.clamp_max(1)
            attention.append(probability.new_zeros(len(ended), prompt.ids.shape[1]))
            attention[-1][~ended] = last.mixture.log_attention
            ended = token == end_id
            tokens.append(token.masked_fill(ended, -1))
            inputs, hidden = self.widen(prompt.embed(token)), last.hidden
        if not tokens:
            return [Decoded((), 1.0, torch.empty(0, 0))] * len(wanted)
        rows = torch.stack(tokens, dim=1).tolist()
        spelled = (tuple(token for token in row if token >= 0) for row in rows)
        return list(map(Decoded, spelled, probability.tolist(), torch.stack(attention, 1).cpu()))

    def first_context(self, prompt: Prompt) -> Tensor:
        """[values, width], without the cost of any distribution."""
        inputs = prompt.first_input[:, None]
        none = torch.zeros(0, dtype=torch.long, device=inputs.device)
        return self._steps(prompt, inputs, prompt.hidden, (none, none)).first_context

    def first_states(self, first_inputs: Tensor, hidden: Tensor) -> Tensor:
        """[values, width]: what the first step attends with."""
        if not len(first_inputs):  # cuDNN refuses an empty batch.
            return first_inputs
        states, _ = run_gru(self.gru, first_inputs[:, None], hidden[None])
        adapted: Tensor = self.adapter_site(states)
        return adapted[:, 0]

    def _steps(
        self,
        prompt: Prompt,
        inputs: Tensor,
        hidden: Tensor,
        kept: Cells,
        tokens: Tensor | None = None,
    ) -> Steps:
        """`tokens` holds the token that each of `inputs` embeds, or -1 if it embeds none."""
        values, steps, width = inputs.shape
        sources, length = prompt.ids.shape
        share, source = values // max(sources, 1), prompt.states
        fp32 = prompt.few_values and inputs.is_cpu
        if fp32:
            inputs, source = inputs.float(), source.float()
        with torch.autocast("cpu", enabled=False) if fp32 else nullcontext():
            states = inputs
            if values:  # cuDNN refuses an empty batch.
                states, last = run_gru(self.gru, inputs, hidden[None])
                hidden = last[0]
            states = self.adapter_site(states)
            scores = (states.reshape(sources, share * steps, width) @ source.mT).float()
            if prompt.continuation_bias and tokens is not None:
                follows = tokens.reshape(sources, share * steps, 1) == prompt.ids[:, None, :-1]
                scores = scores + pad(follows * prompt.continuation_bias, (1, 0))
            log_attention = scores.masked_fill(prompt.padding[:, None], IMPOSSIBLE).log_softmax(2)
            context = (log_attention.exp() @ source).view(values, steps, width)
            gate = self.gate(torch.cat([inputs, states, context], dim=2)[kept]).squeeze(1)

        # Only now do rows become as wide as the vocabulary, so padding never does.
        mixture = Mixture(
            prompt.unembed(self.narrow(states[kept])),
            log_attention.view(values, steps, length)[kept],
            prompt.ids[kept[0] // max(share, 1)],
            gate,
            prompt.copy_only_words,
        )
        return Steps(states[kept], mixture, context[:, 0], hidden)

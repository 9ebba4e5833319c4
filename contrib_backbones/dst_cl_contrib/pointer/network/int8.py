"""BERT's forward pass in ONNX Runtime with 8-bit matrix products, on a CPU.

Each token has a scale of its own and each turn runs alone, so a turn's states never depend on its
batch. ONNX Runtime's quantiser has one scale for a whole turn. On MiniLM that is a fifth faster,
and the states' relative error is 10.3% in place of 4.7%. All that comes from the feed-forward
layers, so a `quick` encoder uses it for attention's. Models of format 2 round as they always did.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dst_cl_contrib.pointer.network.runtime import Session
from dst_cl_contrib.pointer.windows import Window

_OPSETS = 'opset_import: ["" : 20, "com.microsoft" : 1, "local" : 1]'
_LINEAR = f"""<domain: "local", {_OPSETS}>
Linear (rows, integers, columns, bias, zero) => (result) {{
    one = Constant <value = float {{1}}> ()
    middle = Constant <value = uint8 {{128}}> ()
    step = Constant <value = float {{{1 / 127}}}> ()
    tiny = Constant <value = float {{1e-10}}> ()
    across = Constant <value = int64[1] {{1}}> ()
    sizes = Abs(rows)
    largest = ReduceMax(sizes, across)
    steps = Mul(largest, step)
    scales = Add(steps, tiny)
    scaled = Div(rows, scales)
    bytes = QuantizeLinear(scaled, one, middle)
    product = com.microsoft.MatMulIntegerToFloat(bytes, integers, one, columns, middle, zero)
    restored = Mul(product, scales)
    result = Add(restored, bias)
}}"""
_QUICK = f"""<domain: "local", {_OPSETS}>
Quick (rows, integers, columns, bias, zero) => (result) {{
    result = com.microsoft.DynamicQuantizeMatMul(rows, integers, columns, zero, bias)
}}"""
_LAYER = """
    projected# = local.{kind}(hidden#, project#_integers, project#_columns, project#_bias, zero)
    split# = Reshape(projected#, by_head)
    parts# = Transpose <perm = [1, 2, 0, 3]> (split#)
    queries# = Gather(parts#, first)
    keys# = Gather(parts#, second)
    values# = Gather(parts#, third)
    scores# = com.microsoft.FusedMatMul <transB = 1, alpha = {alpha}> (queries#, keys#)
    shares# = Softmax(scores#)
    attended# = MatMul(shares#, values#)
    by_token# = Transpose <perm = [1, 0, 2]> (attended#)
    joined# = Flatten(by_token#)
    merged# = local.{kind}(joined#, merge#_integers, merge#_columns, merge#_bias, zero)
    summed# = Add(merged#, hidden#)
    middle# = LayerNormalization <epsilon = {epsilon}> (summed#, inner#_weight, inner#_bias)
    wide# = local.Linear(middle#, widen#_integers, widen#_columns, widen#_bias, zero)
    active# = com.microsoft.Gelu(wide#)
    narrow# = local.Linear(active#, narrow#_integers, narrow#_columns, narrow#_bias, zero)
    total# = Add(narrow#, middle#)
    hidden{next} = LayerNormalization <epsilon = {epsilon}> (total#, outer#_weight, outer#_bias)
"""
_MODEL = """<ir_version: 9, {opsets}>
bert (float[tokens, {width}] embedded, float[places, tokens] shares) => (float16[?, ?] states) {{
    hidden0 = LayerNormalization <epsilon = {epsilon}> (embedded, start_weight, start_bias)
    {layers}
    chosen = Concat <axis = 1> ({chosen})
    means = MatMul(shares, chosen)
    states = Cast <to = 10> (means)
}}"""


def is_supported(model: Any) -> bool:
    config = model.config
    return config.model_type == "bert" and config.hidden_act == "gelu" and not config.is_decoder


def _zero() -> Tensor:
    """Signed weights are faster, but without VNNI their sums saturate. Both give equal sums."""
    signed = torch.cpu._is_vnni_supported()
    return torch.tensor(0, dtype=torch.int8) if signed else torch.tensor(128, dtype=torch.uint8)


def _quantized(name: str, *parts: nn.Linear) -> Iterator[tuple[str, Tensor]]:
    weight = torch.cat([part.weight for part in parts])
    columns = weight.abs().amax(dim=1).clamp_min(1e-8) / 127
    yield f"{name}_integers", ((weight.T / columns).round() + _zero()).to(_zero()).contiguous()
    yield f"{name}_columns", columns
    yield f"{name}_bias", torch.cat([part.bias for part in parts])


def _constants(model: Any) -> Iterator[tuple[str, Tensor]]:
    norms = {"start": model.embeddings.LayerNorm}
    for n, layer in enumerate(model.encoder.layer):
        attention = layer.attention.self
        yield from _quantized(f"project{n}", attention.query, attention.key, attention.value)
        yield from _quantized(f"merge{n}", layer.attention.output.dense)
        yield from _quantized(f"widen{n}", layer.intermediate.dense)
        yield from _quantized(f"narrow{n}", layer.output.dense)
        norms[f"inner{n}"] = layer.attention.output.LayerNorm
        norms[f"outer{n}"] = layer.output.LayerNorm
    for name, norm in norms.items():
        yield from ((f"{name}_{part}", each) for part, each in norm.named_parameters())
    yield from zip(("first", "second", "third"), torch.arange(3), strict=True)
    yield "zero", _zero()
    heads = model.config.num_attention_heads
    yield "by_head", torch.tensor([0, 3, heads, model.config.hidden_size // heads])


def _session(model: Any, layers: Sequence[int], quick: bool) -> Session:
    from onnx import numpy_helper, parser

    config, epsilon = model.config, model.config.layer_norm_eps
    alpha = (config.hidden_size // config.num_attention_heads) ** -0.5
    layer = partial(
        _LAYER.format, alpha=alpha, epsilon=epsilon, kind="Quick" if quick else "Linear"
    )
    text = _MODEL.format(
        opsets=_OPSETS,
        width=config.hidden_size,
        epsilon=epsilon,
        layers="".join(
            layer(next=n + 1).replace("#", str(n)) for n in range(len(model.encoder.layer))
        ),
        chosen=", ".join(f"hidden{layer}" for layer in layers),
    )
    built = parser.parse_model(text + _LINEAR + _QUICK)
    built.graph.initializer.extend(
        numpy_helper.from_array(each.detach().numpy(), name) for name, each in _constants(model)
    )
    return Session(built.SerializeToString())


class Int8Bert:
    def __init__(self, model: Any, layers: Sequence[int], quick: bool = False) -> None:
        tables = model.embeddings
        self._tokens, self._places, self._segments = (
            each.weight.detach().numpy()
            for each in (
                tables.word_embeddings,
                tables.position_embeddings,
                tables.token_type_embeddings,
            )
        )
        self._run = _session(model, layers, quick)

    def __call__(self, window: Window, added: NDArray[np.float32] | None) -> Tensor:
        """Return [ranges, width] in fp16: the chosen layers, as a mean over each range's tokens.

        `added` is [tokens, layer width], which joins their embeddings.
        """
        steps = np.arange(len(window.ids))
        segments = np.minimum(steps >= window.first_segment, len(self._segments) - 1)
        embedded = self._tokens[[*window.ids]] + self._places[steps] + self._segments[segments]
        if added is not None:
            embedded += added
        (states,) = self._run({"embedded": embedded, "shares": window.shares()})
        return torch.from_numpy(states.copy())  # The session's own memory is not fit for a cache.

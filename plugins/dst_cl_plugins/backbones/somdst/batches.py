"""SOM-DST's inputs and labels as tensors."""

from collections.abc import Sequence

import torch
from attrs import frozen
from torch import Tensor

from dst_cl_plugins.backbones.pointer_generator import Cells
from dst_cl_plugins.backbones.somdst.inputs import EncoderInput
from dst_cl_plugins.toolkit import padded


@frozen
class TurnExample:
    inputs: Sequence[EncoderInput]
    operations: Sequence[int]
    """One for each slot, in the order of the inputs."""
    targets: Sequence[Sequence[int]]
    """The tokens of each updated slot's value, with the end token."""


@frozen(eq=False, kw_only=True)
class Layout:
    """The inputs of several turns, and where each slot stands in them."""

    ids: Tensor
    """[inputs, length], as are `segments` and `padding`."""
    segments: Tensor
    padding: Tensor
    input_turn: Tensor
    """[inputs]"""
    slot: Tensor
    """[slots], as are the rest: each one's place in `slot_names`."""
    slot_turn: Tensor
    slot_input: Tensor
    slot_position: Tensor
    slot_words: Tensor
    """[slots, longest name]: the tokens of each one's name, and -1 at padding."""
    slot_names: tuple[str, ...]


@frozen(eq=False, kw_only=True)
class Batch:
    turns: int
    layout: Layout
    operations: Tensor
    """[slots]"""
    updated: Tensor
    """[values]: the slots whose gold operation is an update."""
    targets: Tensor
    """[values, steps], as is `fed`."""
    fed: Tensor
    """The token that the decoder is given after each step."""
    kept: Cells
    """The steps that are not padding."""


def stack(turns: Sequence[Sequence[EncoderInput]], pad_id: int) -> Layout:
    def indices(values: Sequence[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.long)

    inputs = [each for turn in turns for each in turn]
    names = {slot: None for each in inputs for slot in each.slots}
    places = {slot: place for place, slot in enumerate(names)}
    ids = padded([each.ids for each in inputs], pad_id)
    positions = torch.arange(ids.shape[1])
    input_turn = indices([place for place, turn in enumerate(turns) for _ in turn])
    slot_input = indices([place for place, each in enumerate(inputs) for _ in each.slots])
    return Layout(
        ids=ids,
        segments=(positions >= indices([each.previous_length for each in inputs])[:, None]).long(),
        padding=positions >= indices([len(each.ids) for each in inputs])[:, None],
        input_turn=input_turn,
        slot=indices([places[slot] for each in inputs for slot in each.slots]),
        slot_turn=input_turn[slot_input],
        slot_input=slot_input,
        slot_position=indices([position for each in inputs for position in each.slot_positions]),
        slot_words=padded([words for each in inputs for words in each.slot_words], -1),
        slot_names=tuple(names),
    )


def collate(turns: Sequence[TurnExample], update: int, pad_id: int) -> Batch:
    operations = [operation for turn in turns for operation in turn.operations]
    updated = [place for place, operation in enumerate(operations) if operation == update]
    targets = padded([target for turn in turns for target in turn.targets], -1)
    tokens = targets.masked_fill(targets < 0, pad_id)
    return Batch(
        turns=len(turns),
        layout=stack([turn.inputs for turn in turns], pad_id),
        operations=torch.tensor(operations, dtype=torch.long),
        updated=torch.tensor(updated, dtype=torch.long),
        targets=tokens,
        fed=tokens,
        kept=(targets >= 0).nonzero(as_tuple=True),
    )

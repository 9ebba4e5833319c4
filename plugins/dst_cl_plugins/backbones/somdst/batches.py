"""SOM-DST's inputs and labels as tensors."""

from collections.abc import Sequence

import torch
from attrs import frozen
from torch import Tensor

from dst_cl_plugins.backbones.pointer_generator import Cells
from dst_cl_plugins.backbones.somdst.inputs import EncoderInput, Operation
from dst_cl_plugins.backbones.somdst.vocabulary import Vocabulary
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
    """[inputs, length], as are the next four."""
    segments: Tensor
    padding: Tensor
    roles: Tensor
    source: Tensor
    """The `ids` in the decoder's numbering."""
    copy_only_words: int
    input_turn: Tensor
    """[inputs]"""
    slot: Tensor
    """[slots], as are the rest: each one's place in `slot_names`."""
    slot_turn: Tensor
    slot_input: Tensor
    slot_rank: Tensor
    """How many slots stand before it in its input."""
    slot_position: Tensor
    slot_words: Tensor
    """[slots, longest name]: the tokens of each one's name, and -1 at padding."""
    slot_names: tuple[str, ...]
    most_slots: int


@frozen(eq=False, kw_only=True)
class Batch:
    turns: int
    layout: Layout
    operations: Tensor
    """[slots]"""
    updated: Tensor
    """[values]: the slots whose gold operation is an update."""
    targets: Tensor
    """[values, steps], in the decoder's numbering, as is `fed`."""
    fed: Tensor
    """The token that the decoder is given after each step."""
    kept: Cells
    """The steps that are not padding."""


def stack(turns: Sequence[Sequence[EncoderInput]], pad_id: int, vocabulary: Vocabulary) -> Layout:
    def indices(values: Sequence[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.long)

    inputs = [each for turn in turns for each in turn]
    names = {slot: None for each in inputs for slot in each.slots}
    places = {slot: place for place, slot in enumerate(names)}
    ids = padded([each.ids for each in inputs], pad_id)
    positions = torch.arange(ids.shape[1])
    input_turn = indices([place for place, turn in enumerate(turns) for _ in turn])
    slot_input = indices([place for place, each in enumerate(inputs) for _ in each.slots])
    source = vocabulary.places[ids]
    return Layout(
        ids=ids,
        segments=(positions >= indices([each.previous_length for each in inputs])[:, None]).long(),
        padding=positions >= indices([len(each.ids) for each in inputs])[:, None],
        roles=padded([each.roles() for each in inputs], 0),
        source=source,
        copy_only_words=max(0, int(source.max()) + 1 - len(vocabulary.generated)),
        input_turn=input_turn,
        slot=indices([places[slot] for each in inputs for slot in each.slots]),
        slot_turn=input_turn[slot_input],
        slot_input=slot_input,
        slot_rank=indices([rank for each in inputs for rank in range(len(each.slots))]),
        slot_position=indices([position for each in inputs for position in each.slot_positions]),
        slot_words=padded([words for each in inputs for words in each.slot_words], -1),
        slot_names=tuple(names),
        most_slots=max(len(each.slots) for each in inputs),
    )


def collate(turns: Sequence[TurnExample], pad_id: int, vocabulary: Vocabulary) -> Batch:
    operations = [operation for turn in turns for operation in turn.operations]
    updated = [place for place, each in enumerate(operations) if each == Operation.UPDATE]
    targets = padded([target for turn in turns for target in turn.targets], -1)
    tokens = vocabulary.places[targets.masked_fill(targets < 0, pad_id)]
    return Batch(
        turns=len(turns),
        layout=stack([turn.inputs for turn in turns], pad_id, vocabulary),
        operations=torch.tensor(operations, dtype=torch.long),
        updated=torch.tensor(updated, dtype=torch.long),
        targets=tokens,
        fed=tokens,
        kept=(targets >= 0).nonzero(as_tuple=True),
    )

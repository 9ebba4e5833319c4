"""Labels as tensors. A target is one value of one slot in one dialogue, and 0 is "no value"."""

from collections.abc import Iterable, Sequence

import torch
from attrs import frozen
from torch import Tensor

from dst_cl import DONTCARE, domain_of
from dst_cl_contrib.pointer.slots import Slot
from dst_cl_contrib.pointer.training.labels import Labelled, Value

Row = tuple[int, ...]


@frozen(eq=False, kw_only=True)
class Targets:
    count: int
    wanted: Tensor
    """[B, S, 1 + T]: the target before the first turn and after each, and -1 at padding."""
    cells: tuple[Tensor, ...]
    """The dialogue, slot and turn of each turn that is not padding."""
    held: tuple[Tensor, ...]
    """The cells whose value a head could hold. An open slot cannot give what nobody said."""
    reached: tuple[Tensor, ...]
    """The cells whose value it could reach from the last turn's."""
    spans: Tensor
    """[6, spans]: the target, utterance in its dialogue and in the batch, slot, first and last."""
    listed: Tensor
    """[4, values]: the target, dialogue, slot and column of each target that is on a list."""
    edits: Tensor
    """[4, changes]: the dialogue, slot and turn of each change to an array, and its kind."""
    hidden: Tensor
    """[B, S, T]: whether a framed state leaves a slot's domain out."""
    filled: tuple[Tensor, ...]
    """The cells that hold a value."""
    own: Tensor | None
    """[B, S, 2T]: whether an utterance is about a slot's domain."""
    hinted_spans: Tensor
    """[4, spans]: the utterance, slot, first and last place of what may be read as a value."""
    hinted_values: Tensor
    """[3, values]: the utterance, slot and column."""
    nothing: Tensor
    """[U, S]: whether an utterance may say nothing of a slot."""
    judged: tuple[Tensor, ...]
    """Cells of [U, S]. An offer that was turned down is in no state, so its silence is unknown."""


def own_utterances(turns: Sequence[bool], before: bool) -> list[bool]:
    """The system answers the user's last turn, so its utterance shares that turn's domain."""
    return [each for pair in zip([before, *turns], turns, strict=False) for each in pair]


def _table(rows: Iterable[Row], width: int) -> Tensor:
    return torch.tensor(sorted(rows), dtype=torch.long).view(-1, width).T


def _column(value: Value, slot: Slot) -> int | None:
    # A number that the text gives must be copied, or the list would learn to stand in for it.
    if value.spelled and value.due >= 0 and slot.spans and value.text.isdecimal():
        return None
    columns = {each.lower(): column for column, each in enumerate((DONTCARE, *slot.listed))}
    return next((columns[key] for key in map(str.lower, value.spellings) if key in columns), None)


def targets_of(
    dialogues: Sequence[Labelled], names: Sequence[str], slots: Sequence[Slot]
) -> Targets:
    longest = max(len(each.turns) for each in dialogues)
    wanted, owns, users, hidden = [], [], [], []
    spans: list[Row] = []
    listed: list[Row] = []
    edits: list[Row] = []
    hinted: set[Row] = set()
    sure: set[Row] = set()
    unsure: set[Row] = set()
    unreachable, inherited = [], []
    count, first = 1, 0
    for place, dialogue in enumerate(dialogues):
        turns = len(dialogue.turns)
        for row, (name, slot) in enumerate(zip(names, slots, strict=True)):
            about = [domain_of(name) in each for each in dialogue.about or ()] or [True] * turns
            own = own_utterances(about, about[0])
            owns.append(own + [True] * 2 * (longest - turns))
            users += [(first + 2 * turn + 1, row) for turn in range(turns) if about[turn]]
            out = dialogue.hidden.get(domain_of(name), ())
            hidden.append([*out] + [False] * (longest - len(out)))
            numbers: dict[Value | None, int] = {None: 0}
            for value in dialogue.values(name):
                numbers[value], column, due = count, _column(value, slot), value.due
                if slot.spans:
                    spans += [(count, at, first + at, row, *ends) for at, *ends in value.spans]
                if column is not None:
                    listed.append((count, place, row, column))
                    hinted |= {(first + at, row, column) for at, _, _ in value.spans}
                    if due >= 0:
                        hinted.add((first + 2 * due + 1, row, column))
                if due < 0:
                    inherited.append(count)
                elif column is None and not (slot.spans and value.spelled):
                    unreachable.append(count)
                    unsure.add((first + 2 * due + 1, row))
                elif slot.array:
                    edits.append((place, row, due, value.edit))
                # A number or a listed word also turns up by chance.
                common = column is not None or value.text.isdecimal()
                if slot.spans or column is not None:
                    said = (at for at, _, _ in value.spans if not common or at // 2 == due)
                    sure |= {(first + at, row) for at in said}
                count += 1
            history = dialogue.history.get(name, [None] * (turns + 1))
            wanted.append([numbers[value] for value in history] + [-1] * (longest - turns))
        first += 2 * turns

    table = torch.tensor(wanted).view(len(dialogues), len(slots), longest + 1)
    now, mask = table[..., 1:], torch.tensor(owns).view(len(dialogues), len(slots), 2 * longest)
    lost = torch.isin(now, torch.tensor(unreachable))
    # The gold may change a slot in a turn that its domain does not hear.
    heard = (mask[..., ::2] | mask[..., 1::2]) | (now == table[..., :-1])
    nothing = torch.ones(first, len(slots), dtype=torch.bool)
    nothing[(*_table(sure, 2),)] = False
    judged = ~nothing
    judged[(*_table({*users} - unsure, 2),)] = True
    return Targets(
        count=count,
        wanted=table,
        cells=(now >= 0).nonzero(as_tuple=True),
        held=((now >= 0) & ~lost & ~torch.isin(now, torch.tensor(inherited))).nonzero(
            as_tuple=True
        ),
        reached=((now >= 0) & heard & (~lost | (now == table[..., :-1]))).nonzero(as_tuple=True),
        spans=_table(spans, 6),
        listed=_table(listed, 4),
        edits=_table(edits, 4),
        hidden=torch.tensor(hidden).view(now.shape),
        filled=(now > 0).nonzero(as_tuple=True),
        own=None if mask.all() else mask,
        hinted_spans=_table({span[2:] for span in spans}, 4),
        hinted_values=_table(hinted, 3),
        nothing=nothing,
        judged=judged.nonzero(as_tuple=True),
    )

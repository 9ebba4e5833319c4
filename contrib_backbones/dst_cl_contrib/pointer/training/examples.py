"""Teaching the chooser a task: each turn joins the sums of its function, or else the refusals."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from dst_cl import Dialogue
from dst_cl_contrib.pointer.network.chooser import Chooser
from dst_cl_contrib.pointer.network.menu import FOLLOWING, OPENING, Said
from dst_cl_contrib.pointer.network.refusals import Refusals
from dst_cl_contrib.pointer.tracking.readers import Readers
from dst_cl_contrib.pointer.training.labels import intents


def examples_of(dialogue: Dialogue, said: Sequence[Said]) -> Iterator[tuple[str, int, Said]]:
    """Yield the domain and the row of its sums for each turn that is about one function."""
    for intent, turn in zip(intents(dialogue), said, strict=True):
        if len(intent.functions) == 1:
            yield intent.functions[0], OPENING if intent.opens else FOLLOWING, turn


def teach(
    chooser: Chooser,
    readers: Readers,
    dialogues: Sequence[Dialogue],
    task: str,
    refusals: Refusals | None,
) -> Refusals | None:
    """Return the model's refusals, if it now has any.

    Slots whose names hold no domain belong to the head that is named after the `task`.
    """
    encoder, sums = readers.encoder, {head.name: head.examples for head in readers.heads}
    refused, served = list[Tensor](), list[Tensor]()
    for dialogue in dialogues:
        turns = [readers.words(t.system, t.user, n > 0) for n, t in enumerate(dialogue.turns)]
        states = encoder.states(turns, encoder.for_training, readers.device)
        said = [readers.said(chooser, *each) for each in zip(turns, states, strict=True)]
        pairs = zip(dialogue.turns, said, strict=True)
        refused += [each.meanings()[0] for turn, each in pairs if turn.function is None]
        for domain, row, turn in examples_of(dialogue, said):
            if (own := sums.get(domain or task)) is not None:
                own[row] += turn.summand()
                served.append(turn.meanings()[0])
    if refused and readers.heads:
        refusals = refusals or Refusals(0, encoder.layer_width).to(readers.device)
    if refusals is not None:
        refusals.learn(refused, served, readers.menu(chooser).probes[:, -1])
    return refusals

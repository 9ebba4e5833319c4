"""Which function a labelled turn is for."""

from collections import Counter
from collections.abc import Iterator, Sequence

from dst_cl.data.dialogues import Dialogue, domain_of
from dst_cl.data.streams import LearnedTask


def right_functions(
    dialogue: Dialogue, tasks: Sequence[LearnedTask]
) -> Iterator[tuple[str | None, ...]]:
    """Yield the domains that count as right for each turn, the main one first.

    None stands for no function, and an unlabelled turn has nothing. Where a turn names none, they
    follow from the state's changes. A slot with no domain is of each of `tasks` that has it.
    """

    def owners(slot: str) -> list[str]:
        return [domain_of(slot)] if domain_of(slot) else [t.name for t in tasks if slot in t.slots]

    before: dict[str, str] = {}
    for turn in dialogue.turns:
        after = turn.values
        if turn.function != "":
            yield (turn.function,)
        elif turn.labelled == ():
            yield ()
        else:
            filled = [slot for slot in after if before.get(slot) not in turn.state[slot]]
            changed = filled or [slot for slot in before if slot not in after]
            counts = Counter(owner for slot in changed for owner in owners(slot))
            yield tuple(function for function, _ in counts.most_common()) or (None,)
        before = after

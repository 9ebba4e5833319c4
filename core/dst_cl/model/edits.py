"""A value that a backend has set, and when the user has changed it.

No backbone is told of an edit, so this goes by what any backbone predicts.
"""

import re
from collections.abc import Callable, Mapping, Sequence

from attrs import evolve, frozen

from dst_cl.data.dialogues import normalized
from dst_cl.hooks.backbone import Exchange


@frozen
class Edit:
    slot: str
    value: str | None
    turns_before: int
    overruled: str
    """The tracker's own value when the edit was made."""

    def is_changed(
        self,
        turns: Sequence[Exchange],
        before: Mapping[str, str],
        after: Mapping[str, str],
        read_alone: Callable[[str, Exchange], str],
    ) -> bool:
        """Whether the last of `turns` changed it, going by the tracker's states around that turn.

        `read_alone` gives a slot's value after one turn that has no history.
        """
        slot, turn = self.slot, turns[-1]
        if slot not in after:  # A slot that goes along with others is only a change of subject.
            return slot in before and {**after, slot: before[slot]} == before
        found = normalized(after[slot])
        if found == normalized(self.value or ""):
            return False
        earlier, since = turns[: self.turns_before], turns[self.turns_before :]
        is_old = found == normalized(self.overruled) or spell(earlier, found)
        if found != normalized(before.get(slot, "")) and (spell(since, found) or not is_old):
            return True
        # The tracker may only be remembering. It is not if the user's words alone give the value.
        return (
            normalized(read_alone(slot, turn)) == found
            and normalized(read_alone(slot, evolve(turn, user=""))) != found
        )


def spell(turns: Sequence[Exchange], value: str) -> bool:
    """Return whether either speaker says `value`, which is in lower case, in any of `turns`."""
    # Only ASCII marks a longer word, since some scripts put no spaces between words.
    pattern = re.compile(rf"(?<!\w){re.escape(value)}(?!\w)", re.ASCII)
    return any(pattern.search(f"{turn.system}\n{turn.user}".lower()) for turn in turns)

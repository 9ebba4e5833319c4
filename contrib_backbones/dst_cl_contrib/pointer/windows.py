"""The tokens that an encoder reads in one pass."""

from collections.abc import Hashable, Iterator

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

_CONTEXT_SHARE = 8
"""Of a window, one part in so many at each end only gives context to the rest."""


@frozen(eq=False)
class Window:
    ids: tuple[int, ...]
    """With the tokens that open and close a text."""
    first_segment: int
    """How many of `ids` come before the second speaker's."""
    ranges: tuple[int, ...]
    """For each state that is wanted, its first token, and then the one after its last."""
    marks: NDArray[np.uint8] | None = None
    """[tokens, kinds]: what a tuned encoder is told of each token besides its id."""

    @property
    def key(self) -> Hashable:
        """Equal for windows that the encoder cannot tell apart."""
        return self.ids, self.ranges, None if self.marks is None else self.marks.tobytes()

    def __len__(self) -> int:
        return len(self.ranges) // 2

    def shares(self) -> NDArray[np.float32]:
        """Return [states, tokens], which takes the mean of each range."""
        steps = np.arange(len(self.ids))
        first, after = np.array(self.ranges).reshape(-1, 2, 1).swapaxes(0, 1)
        inside = (first <= steps) & (steps < after)
        return (inside / (after - first)).astype(np.float32)  # type: ignore[no-any-return]

    def apart(self) -> Iterator["Window"]:
        """Yield the tokens of each range as a text of their own, whose whole mean is wanted."""
        for first, after in zip(self.ranges[::2], self.ranges[1::2], strict=True):
            ids = (self.ids[0], *self.ids[1:-1][max(first - 1, 0) : after - 1], self.ids[-1])
            yield Window(ids, len(ids), (0, len(ids)))

    def split(self, longest: int) -> Iterator["Window"]:
        """Yield overlapping windows of at most `longest` tokens, which share out the ranges."""
        if len(self.ids) <= longest:
            yield self
            return
        pairs = [*zip(self.ranges[::2], self.ranges[1::2], strict=True)]
        context, last, done = longest // _CONTEXT_SHARE, len(self.ids) - 1, 0
        while done < len(pairs):
            start = max(pairs[done][0] - context, 1)
            end, taken = min(start + longest - 2, last), done + 1
            limit = end if end == last else end - context
            while taken < len(pairs) and pairs[taken][1] <= limit:
                taken += 1
            kept = [0, *range(start, end), last]
            yield Window(
                tuple(self.ids[each] for each in kept),
                max(self.first_segment - start + 1, 1),
                tuple(min(each, end) - start + 1 for pair in pairs[done:taken] for each in pair),
                None if self.marks is None else self.marks[kept],
            )
            done = taken

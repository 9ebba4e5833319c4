"""Reading states off a head, turn by turn."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from attrs import astuple, frozen

from dst_cl_contrib.legacy.pointer_v1.follower import Past
from dst_cl_contrib.legacy.pointer_v1.head import Head, Menu
from dst_cl_contrib.legacy.pointer_v1.reader import NEVER, Mentions, Reading
from dst_cl_contrib.legacy.pointer_v1.tokens import Tokens, Utterance

_OFFERS = 2
_NEGLIGIBLE = 0.01


@frozen(eq=False)
class _Offers:
    """What one utterance would most likely give each slot."""

    utterance: Utterance
    chances: Sequence[Sequence[float]]
    picks: Sequence[Sequence[int]]
    """Columns of the menu, and after those, spans."""


@frozen(eq=False)
class Thread:
    """One head's view of one conversation."""

    past: Past | None = None
    offers: tuple[_Offers, ...] = ()
    values: Mapping[str, tuple[str, float]] = {}
    """Each filled slot's value, and its chance."""

    @property
    def turns(self) -> int:
        return len(self.offers) // 2


def advance(
    head: Head,
    menu: Menu,
    threads: Sequence[Thread],
    unheard: Sequence[Sequence[Tokens]],
    reading: Reading,
) -> list[Thread]:
    """Take threads of one length through the same number of further turns."""
    mentions = head.read(reading, menu)
    pasts = [astuple(each.past, recurse=False) for each in threads if each.past]
    past = Past(*map(torch.cat, zip(*pasts, strict=True))) if pasts else None
    after = head.follower(mentions, reading.grid, past).past

    utterances = [part for turns in unheard for turn in turns for part in turn.utterances]
    offers = [*map(_Offers, utterances, *_likeliest(mentions, reading))]
    count, longest, listed = reading.grid.shape[1], reading.spans.shape[1], [*menu.values]
    advanced = []
    for place, (thread, belief) in enumerate(zip(threads, after.belief.tolist(), strict=True)):
        heard = (*thread.offers, *offers[place * count : (place + 1) * count])
        values = {}
        for column, (slot, (empty, *sources)) in enumerate(zip(menu.slots, belief, strict=True)):
            if empty >= 0.5:
                continue
            totals: defaultdict[str, float] = defaultdict(float)
            spellings: dict[str, str] = {}
            for weight, offer in sorted(zip(sources, heard, strict=True), key=lambda x: -x[0]):
                for chance, pick in zip(offer.chances[column], offer.picks[column], strict=True):
                    if weight * chance < _NEGLIGIBLE:
                        break
                    if pick < len(listed):
                        value = head.lists[slot][listed[pick]]
                    else:
                        first, extra = divmod(pick - len(listed), longest)
                        value = offer.utterance.spelling(first, extra + 1)
                    totals[spellings.setdefault(value.lower(), value)] += weight * chance
            best = max(totals, key=totals.__getitem__, default="")
            if best and totals[best] > empty:
                values[slot] = (best, min(totals[best], 1.0))
        own = Past(*(part[place : place + 1] for part in astuple(after, recurse=False)))
        advanced.append(Thread(own, heard, values))
    return advanced


def _likeliest(
    mentions: Mentions, reading: Reading
) -> tuple[list[list[list[float]]], list[list[list[int]]]]:
    """Two [U, S, offers]: chances, and what has them."""
    best, extra = mentions.spans.max(dim=1)
    rows = reading.rows
    spans = best[rows].masked_fill(rows[..., None] < 0, NEVER).transpose(1, 2)
    scores, picks = torch.cat([mentions.listed, spans], dim=2).topk(_OFFERS, dim=2)
    values, longest = mentions.listed.shape[2], reading.spans.shape[1]
    first = (picks - values).clamp_min(0)
    span = values + first * longest + extra[rows].transpose(1, 2).gather(2, first)
    chances = (scores - mentions.evidence[..., None]).exp() * (scores > NEVER / 2)
    return chances.tolist(), picks.where(picks < values, span).tolist()

"""Fitting the chooser on functions that the starter's encoder, reader and matcher never saw."""

from collections.abc import Callable, Mapping, Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dst_cl_contrib.pointer.network.chooser import ALSO, FIRST, Chooser, Weigher
from dst_cl_contrib.pointer.network.menu import Floats
from dst_cl_contrib.pointer.network.reader import NEVER
from dst_cl_contrib.pointer.tracking.ranking import Ranking, evidence
from dst_cl_contrib.pointer.tracking.referee import contest
from dst_cl_contrib.pointer.tracking.requests import Change, is_empty
from dst_cl_contrib.pointer.tracking.threads import likeliest
from dst_cl_contrib.pointer.training.losses import UNKNOWN, misses
from dst_cl_contrib.pointer.training.plays import Case, Stage, cases_of
from dst_cl_contrib.pointer.words import folded


def _fit(weigher: Weigher, features: Tensor, loss: Callable[[Tensor, Tensor], Tensor]) -> None:
    """`loss` takes the logits of some rows of `features`, and their places."""
    flat = features.flatten(0, -2)
    flat = flat[flat.any(dim=1)]
    weigher.middle, weigher.spread = flat.mean(dim=0), flat.std(dim=0, correction=0).clamp_min(0.02)
    optimizer = torch.optim.AdamW(
        weigher.requires_grad_().parameters(), weight_decay=0.1, fused=True
    )
    updates = min(2000, len(features) // 8 + 1)
    with torch.enable_grad():
        for update in range(updates):
            rows = torch.randint(len(features), (256,))
            noise = 0.1 * weigher.spread * torch.randn_like(features[rows])
            loss(weigher(features[rows] + noise), rows).backward()
            optimizer.param_groups[0]["lr"] = 5e-3 * (1 - update / updates)
            optimizer.step()
            optimizer.zero_grad()


def _mean_miss(logits: Tensor, wanted: Tensor) -> Tensor:
    return misses(logits, wanted).sum() / len(logits)


def _fit_chances(
    weigher: Weigher, rows: Sequence[tuple[Sequence[float] | Floats, Sequence[float]]]
) -> None:
    if rows:
        features = torch.stack([torch.as_tensor(each, dtype=torch.float) for each, _ in rows])
        wanted = torch.tensor([each for _, each in rows], dtype=torch.float)
        _fit(weigher, features, lambda logits, places: _mean_miss(logits, wanted[places]))


def _fit_ranker(ranker: Weigher, cases: Sequence[Case]) -> None:
    def wanted(case: Case) -> Tensor:
        moment, talk, several = case.moment, case.talk, sum(case.served) > 1
        new = moment.intent.request == "new"
        rows = [
            (
                hit,
                # The first candidate is never asked whether it is a second one.
                hit if several or not hit else UNKNOWN,
                new if hit and talk.is_open(number) else UNKNOWN,
                [number] == moment.talk.going[:1] if hit and talk.may_revise(number) else UNKNOWN,
            )
            for number, hit in zip(case.numbers, case.served, strict=True)
        ]
        return torch.tensor(rows, dtype=torch.float)

    cases = [case for case in cases if any(case.served)]
    features = pad_sequence([torch.from_numpy(case.features) for case in cases], batch_first=True)
    targets = pad_sequence([*map(wanted, cases)], batch_first=True, padding_value=UNKNOWN)

    def loss(logits: Tensor, rows: Tensor) -> Tensor:
        first = targets[rows, :, FIRST]
        shares = logits[..., FIRST].masked_fill(first == UNKNOWN, NEVER).log_softmax(dim=1)
        others = _mean_miss(logits[..., ALSO:], targets[rows, :, ALSO:])
        return others - shares[first == 1].mean()

    _fit(ranker, features, loss)


def _fit_referee(chooser: Chooser, cases: Sequence[Case]) -> list[Ranking]:
    """Return each case's ranking, as the fitted referee leaves it."""
    ranker = chooser.ranker.fixed()
    rankings = [Ranking.of(ranker, case.numbers, case.features) for case in cases]
    contests = [
        None if case.bare else contest(case.moment.readers, case.talk, case.moment.turn, ranking)
        for case, ranking in zip(cases, rankings, strict=True)
    ]
    rows = [
        (torch.from_numpy(each), ranking.shares[:2], hits)
        for case, ranking, each in zip(cases, rankings, contests, strict=True)
        if each is not None
        if sum(hits := [n in case.moment.functions for n in ranking.numbers[:2]]) == 1
    ]
    if rows:
        features, shares, wanted = zip(*rows, strict=True)
        priors, right = torch.tensor(shares).clamp_min(1e-6).log(), torch.tensor(wanted)

        def loss(logits: Tensor, places: Tensor) -> Tensor:
            return -(priors[places] + logits[..., 0]).log_softmax(dim=1)[right[places]].mean()

        _fit(chooser.referee, torch.stack(features), loss)
    referee = chooser.referee.fixed()
    return [
        ranking if each is None else ranking.corrected(referee(each))
        for ranking, each in zip(rankings, contests, strict=True)
    ]


def _is_right(value: str, ways: Sequence[str]) -> bool:
    def key(text: str) -> list[str]:
        return sorted(folded(text).split())

    return key(value) in map(key, ways or [""])


def fit(chooser: Chooser, stages: Mapping[Stage, float], count: int, rng: Random) -> None:
    """Fit the ranker and the referee, the judge on their choices, and then the values' chances.

    The ranker plays on from its own choices, so that it learns to correct them.
    """
    _fit_ranker(chooser.ranker, cases_of(stages, count // 6, rng, None))
    _fit_ranker(chooser.ranker, cases_of(stages, count // 4, rng, chooser.ranker.fixed()))
    cases = cases_of(stages, count, rng, chooser.ranker.fixed())
    _fit_ranker(chooser.ranker, cases)
    _fit_judgements(chooser, cases, _fit_referee(chooser, cases))


def _fit_judgements(chooser: Chooser, cases: Sequence[Case], rankings: Sequence[Ranking]) -> None:
    chosen, verdicts = [], []
    for case, ranking in zip(cases, rankings, strict=True):
        moment = case.moment
        number, intent = ranking.numbers[0], moment.intent
        change = Change((), ()) if case.bare else moment.change(number)
        about = any(case.served) if intent.is_known else UNKNOWN
        may_drop = case.talk.is_open(number) and number in moment.functions
        if change.after and number in moment.functions and intent.request != "drop":
            chosen.append((moment, number))
        verdicts.append(
            (evidence(ranking, change), (about, intent.request == "drop" if may_drop else UNKNOWN))
        )
    _fit_chances(chooser.judge, verdicts)

    taken, left = [], []
    for moment, number in dict.fromkeys(chosen):
        slots, change = moment.readers.heads[number].slots, moment.change(number)
        gold = [moment.gold.get(slot, ()) for slot in slots]
        right = [*map(_is_right, map(likeliest, change.after), gold)]
        rows = dict(change.taken([*slots.values()]))
        taken += [(features, [right[row]]) for row, features in rows.items()]
        # A value that was wrong before this turn has been doubted then.
        missed = any(
            not (right[row] or row in rows) and (is_empty(old) or slot in moment.intent.changed)
            for row, (slot, old) in enumerate(zip(slots, change.before, strict=True))
        )
        left.append((change.left(moment.turn.words), [not missed]))
    _fit_chances(chooser.rightness, taken)
    _fit_chances(chooser.completeness, left)

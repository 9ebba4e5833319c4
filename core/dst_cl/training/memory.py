"""The bounded memory. Policies only rank, so its invariants hold for all of them."""

from collections.abc import Sequence
from operator import index

from dst_cl.data.dialogues import ByTask
from dst_cl.errors import PluginError
from dst_cl.hooks.memory import Candidates, MemoryPolicy

Memory = ByTask


def quotas(available: Sequence[int], budget: int) -> list[int]:
    """Deal out the budget one dialogue at a time, oldest task first, passing over full tasks."""
    shares = [0] * len(available)
    while budget and (unfilled := [i for i, size in enumerate(available) if shares[i] < size]):
        for task in unfilled[:budget]:
            shares[task] += 1
        budget -= len(unfilled[:budget])
    return shares


def remember(
    memory: Memory, task: str, candidates: Candidates, policy: MemoryPolicy, budget: int
) -> Memory:
    """The memory with `task` added. Old tasks make room by dropping their worst dialogues."""
    available = {**memory, task: tuple(candidates.dialogues)}
    shares = dict(zip(available, quotas([*map(len, available.values())], budget), strict=True))
    if shares[task]:
        ranking = _checked_ranking(policy, candidates, shares[task])
        available[task] = tuple(candidates.dialogues[place] for place in ranking)
    return {name: dialogues[: shares[name]] for name, dialogues in available.items()}


def shrunk(memory: Memory, budget: int) -> Memory:
    """The memory within `budget`, without each task's worst dialogues."""
    shares = quotas([*map(len, memory.values())], budget)
    return {task: held[:share] for (task, held), share in zip(memory.items(), shares, strict=True)}


def _checked_ranking(policy: MemoryPolicy, candidates: Candidates, quota: int) -> list[int]:
    who = f"The memory policy '{policy.name}'"
    answer = policy.rank(candidates, quota)
    try:
        ranking = [index(place) for place in answer]
    except TypeError as error:
        raise PluginError(f"{who} must return a list of places in candidates.dialogues.") from error
    if len(ranking) < quota:
        raise PluginError(
            f"{who} ranked {len(ranking)} dialogues. Rank at least {quota}, the quota."
        )
    if len(set(ranking)) < len(ranking):
        raise PluginError(f"{who} ranked a dialogue twice. Return each place once.")
    if not all(0 <= place < len(candidates.dialogues) for place in ranking):
        raise PluginError(f"{who} gave a place outside candidates.dialogues.")
    return ranking

"""The contract of a memory policy, as properties over random streams and budgets."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from random import Random

import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import Tensor

from dst_cl.data.dialogues import Dialogue, Turn
from dst_cl.errors import PluginError
from dst_cl.hooks.memory import Candidates, MemoryPolicy
from dst_cl.testing.contract import Contract, require
from dst_cl.training.memory import Memory, quotas, remember

_SLOTS, _WIDTH = 3, 4


def _for_all_streams(check: Callable[[list[int], int, int], None]) -> None:
    """`check` gets each task's size, the budget and a seed."""

    @settings(
        max_examples=40, derandomize=True, deadline=None, database=None, report_multiple_bugs=False
    )
    @given(
        st.lists(st.integers(0, 12), min_size=1, max_size=6), st.integers(0, 20), st.integers(0, 99)
    )
    def holds(sizes: list[int], budget: int, seed: int) -> None:
        check(sizes, budget, seed)

    holds()


def _candidates(policy: MemoryPolicy, task: int, size: int, seed: int) -> Candidates:
    rng = Random(f"{seed}/{task}")
    dialogues = tuple(
        Dialogue(
            f"{task}/{number}",
            [Turn(user="word " * rng.randint(0, 3), state={"a-b": "c"})] * rng.randint(1, 4),
            task=str(task),
        )
        for number in range(size)
    )
    # Few distinct values, so that ties and identical dialogues are common.
    generator = torch.Generator().manual_seed(seed)
    features = torch.randint(seed % 3 + 1, (size, _SLOTS, _WIDTH), generator=generator).float()

    def slot_vectors(tap: str) -> Tensor:
        require(tap in policy.requires, f"rank() reads the tap '{tap}'. Add it to `requires`.")
        return features.clone()

    return Candidates(
        dialogues=dialogues,
        rng=rng,
        vectors=lambda tap: slot_vectors(tap).mean(dim=1),
        slot_vectors=slot_vectors,
    )


class MemoryPolicyContract(Contract):
    """Checks the `MemoryPolicy` that a subclass sets as `component`."""

    component: MemoryPolicy

    def memories(self, sizes: Sequence[int], budget: int, seed: int) -> list[Memory]:
        """The memory after each task."""
        policy, history = self.fresh(), []
        memory: Memory = {}
        for task, size in enumerate(sizes):
            try:
                memory = remember(
                    memory, str(task), _candidates(policy, task, size, seed), policy, budget
                )
            except PluginError as error:
                raise AssertionError(str(error)) from error
            history.append(memory)
        return history

    def test_the_budget_is_used_and_shared_evenly(self) -> None:
        def check(sizes: list[int], budget: int, seed: int) -> None:
            for memory in self.memories(sizes, budget, seed):
                held = [len(dialogues) for dialogues in memory.values()]
                require(sum(held) <= budget, f"{held} is above the budget of {budget}.")
                require(sum(held) == min(budget, sum(sizes[: len(held)])), f"{held} leaves room.")
                for count, size in zip(held, sizes, strict=False):
                    require(count == size or count >= max(held) - 1, f"{held} is uneven.")

        _for_all_streams(check)

    def test_it_holds_each_training_dialogue_at_most_once(self) -> None:
        def check(sizes: list[int], budget: int, seed: int) -> None:
            for task, held in enumerate(self.memories(sizes, budget, seed)[-1].values()):
                offered = _candidates(self.component, task, sizes[task], seed).dialogues
                require(all(each in offered for each in held), "rank() must not change dialogues.")
                require(len({each.id for each in held}) == len(held), "Rank each dialogue once.")

        _for_all_streams(check)

    def test_shrinking_keeps_a_prefix_of_the_ranking(self) -> None:
        def check(sizes: list[int], budget: int, seed: int) -> None:
            history = self.memories(sizes, budget, seed)
            for task, memory in enumerate(history):
                if quota := quotas(sizes[: task + 1], budget)[-1]:
                    candidates = _candidates(self.component, task, sizes[task], seed)
                    ranking = [*self.fresh().rank(candidates, quota)][:quota]
                    require(
                        memory[str(task)] == tuple(candidates.dialogues[i] for i in ranking),
                        "A ranking must depend on the candidates alone, not on earlier calls.",
                    )
            for before, after in pairwise(history):
                for name, held in before.items():
                    require(
                        after[name] == held[: len(after[name])], "A dropped dialogue came back."
                    )

        _for_all_streams(check)

    def test_the_same_seed_gives_the_same_memory(self) -> None:
        def check(sizes: list[int], budget: int, seed: int) -> None:
            require(
                self.memories(sizes, budget, seed) == self.memories(sizes, budget, seed),
                "Two equal runs gave different memories. Take all randomness from candidates.rng.",
            )

        _for_all_streams(check)

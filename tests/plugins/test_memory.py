from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dst_cl import Candidates, Dialogue, Registry, Tracker
from dst_cl.testing import MemoryPolicyContract, ToyBenchmark
from dst_cl.training.memory import quotas
from dst_cl_plugins.memory import ICaRL, KMeansMemory, MultiPrototype

POLICIES = [entry.component() for entry in Registry.installed().entries("memory")]


class TestEveryRegisteredPolicy(MemoryPolicyContract):
    @pytest.fixture(autouse=True, params=[*POLICIES, ICaRL(herding=False)], ids=lambda p: p.name)
    def _policy(self, request):
        self.component = request.param


@pytest.mark.parametrize(
    ("available", "budget", "expected"),
    [
        ([99, 99, 99], 50, [17, 17, 16]),
        ([2, 99, 99], 50, [2, 24, 24]),
        ([1, 2], 50, [1, 2]),
        ([9, 9, 9], 2, [1, 1, 0]),
        ([9], 0, [0]),
    ],
)
def test_quotas(available, budget, expected):
    assert quotas(available, budget) == expected


@given(st.lists(st.integers(0, 30), min_size=2, max_size=12), st.integers(0, 60))
def test_a_new_task_never_raises_an_old_quota(sizes, budget):
    before, after = quotas(sizes[:-1], budget), quotas(sizes, budget)
    assert all(new <= old for old, new in zip(before, after, strict=False))


def ranked(policy, vectors, quota):
    vectors = torch.tensor(vectors, dtype=torch.float)
    candidates = Candidates(
        dialogues=[Dialogue(str(n), []) for n in range(len(vectors))],
        rng=Random(0),
        vectors=lambda tap: vectors,
        slot_vectors=lambda tap: vectors[..., None],
    )
    return list(policy.rank(candidates, quota))[:quota]


def test_herding_balances_what_it_has_chosen():
    points = [[1], [2], [-3], [5], [-5]]
    assert ranked(ICaRL(herding=False), points, 3) == [0, 1, 2]
    assert ranked(ICaRL(), points, 3) == [0, 2, 1]


def test_kmeans_takes_each_centre_and_the_largest_cluster_first():
    assert ranked(KMeansMemory(), [[100], [101], [102], [0], [1], [2], [3], [4]], 2) == [5, 1]


def test_multiproto_averages_the_distances_to_each_slots_prototype():
    # Both prototypes are 0. As one vector, (3, 3) would be nearer than (5, 0).
    assert ranked(MultiPrototype(), [[3, 3], [5, 0], [-8, -3]], 3) == [1, 0, 2]


@pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: policy.name)
def test_a_run_stores_training_dialogues_within_its_budget(run, registry, policy):
    results = run(memory=policy, memory_size=7, epochs=1)
    assert [[*step.memory.values()] for step in results.steps] == [[7], [4, 3], [3, 2, 2]]
    memory = Tracker.load(results.folder, registry=registry).memory
    for task in ToyBenchmark().load(None).tasks:
        assert {each.id for each in memory[task.name]} <= {each.id for each in task.train}


def test_more_tasks_than_the_budget(run):
    assert run(method="emr", memory_size=2, epochs=1).steps[-1].memory == {
        "taxi": 1,
        "hotel": 1,
        "bus": 0,
    }

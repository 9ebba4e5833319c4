"""The order of a stream's tasks, and of an epoch's examples."""

from itertools import permutations
from random import Random

import pytest

from dst_cl import InputError, load_benchmark
from dst_cl.config.settings import Settings
from dst_cl.training.batches import epoch_batches


def names(stream):
    return tuple(task.name for task in stream.tasks)


def test_each_number_is_another_order_of_a_users_tasks(write_lines):
    records = [
        {"id": f"{task}{n}", "task": task, "turns": [{"user": f"{task} {n}", "state": {task: "x"}}]}
        for task in "bca"
        for n in range(5)
    ]
    data = write_lines("d.jsonl", records)
    orders = [names(load_benchmark(data=data, order=order)) for order in range(1, 7)]
    assert orders[0] == ("b", "c", "a")
    assert sorted(orders) == [*permutations("abc")]
    with pytest.raises(InputError, match="no order 7: these tasks have only 6"):
        load_benchmark(data=data, order=7)
    with pytest.raises(InputError, match="must be from 1 to"):
        load_benchmark(data=data, order=0)


def test_a_run_records_its_order(run):
    listed, other = (run(order=order, epochs=1) for order in (1, 2))
    again = run(config=other.folder / "config.toml")
    assert listed.fingerprint != other.fingerprint == again.fingerprint
    assert listed.unordered_fingerprint == other.unordered_fingerprint


def test_the_memory_may_end_an_epoch_as_a_block():
    settings = Settings(batch_size=3, replay_order="last")
    batches = epoch_batches(range(20), ["oldest", "old", "newest"], settings, Random(0))
    *new, first, second, third = (example for batch in batches for example in batch)
    assert (first, second, third) == ("oldest", "old", "newest")
    assert new != sorted(new) == [*range(20)]

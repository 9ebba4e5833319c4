"""Many runs at once."""

from multiprocessing import active_children
from pathlib import Path

import pytest

import dst_cl
from dst_cl import InputError
from dst_cl.testing import ToyBackbone, ToyBenchmark
from support import ROOT, Fatal, assert_same_run, contents

TOY = {"backbone": ToyBackbone(), "benchmark": ToyBenchmark(), "epochs": 2, "device": "cpu"}


def grid(folder):
    return [{**TOY, "method": name, "out": folder / name} for name in ("emr", "gem")]


def troubled(folder):
    fatal = {**TOY, "regularizer": [Fatal()], "out": folder / "killed"}
    return [fatal, {**TOY, "method": "kpm", "out": folder / "mistyped"}, *grid(folder)]


@pytest.fixture(scope="module")
def one_by_one(tmp_path_factory):
    return dst_cl.run_many(grid(tmp_path_factory.mktemp("grid")), jobs=1)


def assert_only_the_troubled_failed(outcomes, one_by_one):
    killed, mistyped, *rest = outcomes
    assert "killed" in killed.error
    assert "Did you mean 'kpn'" in mistyped.error
    for ours, theirs in zip(rest, one_by_one, strict=True):
        assert ours.error is None
        assert_same_run(ours.results, theirs.results)


def test_two_jobs_give_what_one_gives_and_failures_stop_no_other(one_by_one, caplog):
    ended = []
    outcomes = dst_cl.run_many(troubled(Path()), jobs=2, on_end=ended.append)
    assert_only_the_troubled_failed(outcomes, one_by_one)
    assert sorted(each.folder for each in ended) == sorted(each.folder for each in outcomes)
    assert "The run mistyped failed" in caplog.text
    assert "After bus" in Path("emr/log.txt").read_text()


def test_a_ray_cluster_gives_the_same(one_by_one, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps it on the loopback.
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=":")
    from ray.cluster_utils import Cluster

    head = {"num_cpus": 2, "num_gpus": 0, "object_store_memory": 80 << 20}
    cluster = Cluster(initialize_head=True, head_node_args={**head, "include_dashboard": False})
    try:
        outcomes = dst_cl.run_many(troubled(Path()), ray=cluster.address)
    finally:
        cluster.shutdown()
    assert_only_the_troubled_failed(outcomes, one_by_one)


def test_an_error_in_the_caller_ends_the_runs_that_still_work():
    class Local(ToyBackbone):
        name = "local"

    def complain(outcome):
        raise RuntimeError(outcome.error)

    runs = [{**TOY, "epochs": 10**6, "out": "endless"}, {**TOY, "backbone": Local(), "out": "b"}]
    with pytest.raises(RuntimeError, match="local object"):
        dst_cl.run_many(runs, jobs=2, on_end=complain)
    assert not [each for each in active_children() if each.is_alive()]


def test_finished_runs_are_skipped_unless_their_settings_changed(one_by_one):
    folder = one_by_one[0].folder.parent
    before, (same, other) = contents(folder), grid(folder)
    skipped, refused = dst_cl.run_many([{**same, "device": "cuda:63"}, {**other, "seed": 1}])
    assert skipped.skipped
    assert skipped.results == one_by_one[0].results
    assert "seed was 0 and is now 1" in refused.error
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("runs", "arguments", "message"),
    [
        ([{"out": "a"}, {"seed": 1}], {}, "Run 2 has no `out`"),
        ([{"out": "a"}, {"out": "b/../a"}], {}, "Two runs have the folder"),
        ([{"out": "a"}], {"jobs": 0}, "1 or more"),
        ([{"out": "a"}], {"jobs": 2, "ray": "auto"}, "either jobs or ray"),
    ],
)
def test_bad_usage_starts_nothing(runs, arguments, message):
    with pytest.raises(InputError, match=message):
        dst_cl.run_many(runs, **arguments)
    assert not Path("a").exists()

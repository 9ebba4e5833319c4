"""One run on two processes, and one batch in several parts."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import dst_cl
import together
from dst_cl import InputError, Results, TrainingError
from dst_cl.testing import ToyBackbone
from support import DATA, assert_same_run

CASES = {
    "kpn": {"backbone": "somdst", "method": "kpn", "epochs": 3},
    "ewc": {"backbone": "trade", "regularizer": ["ewc"]},
    "gem": {
        "backbone": "trade",
        "memory": "random",
        "regularizer": ["gem"],
        "lr": 0.01,
        "epochs": 3,
    },
    "emar": {"backbone": "pointer", "method": "emar", "batch_size": 3},
    "an-empty-share": {"backbone": "pointer", "method": "kpn-encoder", "batch_size": 1},
}
LONG = {
    "backbone": "trade",
    "method": "kpn",
    "epochs": 3,
    "tasks": "restaurant,taxi",
    "device": "cpu",
    "settings": {"backbone.width": 16, "benchmark.dialogues": 8, "checkpoint_seconds": 0},
}


@pytest.fixture(scope="module")
def cases(small):
    def whole(name, case):
        settings = {"precision": "fp32", "backbone.dropout": 0, **small[case["backbone"]]}
        settings |= {"backbone.word_dropout": 0} if case["backbone"] == "trade" else {}
        settings |= {"regularizer.ewc.samples": 3} if name == "ewc" else {}
        usual = {"tasks": "taxi,hotel", "epochs": 1, "batch_size": 7, "memory_size": 4, "lr": 1e-4}
        return {**usual, **case, "settings": settings}

    return {name: whole(name, case) for name, case in CASES.items()}


def torchrun(folder, *arguments):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    return subprocess.run(
        [sys.executable, *launcher, "--nproc-per-node", "2", *arguments],
        cwd=folder,
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=240,
    )


@pytest.fixture(scope="module")
def launched(tmp_path_factory, cases):
    """The folder of one launch that does all the runs, since starting takes longer than they do."""
    folder = tmp_path_factory.mktemp("launched")
    (folder / "orders.json").write_text(json.dumps({"cases": cases, "long": LONG}))
    ended = torchrun(folder, together.__file__, "orders.json")
    assert "SIGKILL" in ended.stderr, ended.stderr
    assert ended.returncode != 0
    return folder


def assert_close(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, gradient in ours.items():
        assert (gradient - theirs[name]).norm() <= 1e-3 * gradient.norm(), name


@pytest.mark.parametrize("name", CASES)
def test_shares_and_parts_give_the_gradients_of_the_whole_batch(launched, cases, name):
    whole = together.gradients(cases[name], "whole")
    first, second = (load_file(launched / f"{name}-{rank}.safetensors") for rank in (0, 1))
    assert_close(whole, first)
    assert all(first[key].equal(second[key]) for key in first)
    steps = [*whole.values()]
    assert any(not a.equal(b) for a, b in zip(steps[::2], steps[1::2], strict=True)) == (
        name == "gem"
    )
    for file in ("predictions.jsonl", "model/dialogues.json"):
        assert (launched / name / file).read_text() == Path("whole", file).read_text()
    assert Results.load(launched / name).processes == 2

    if cases[name]["batch_size"] > 2:
        settings = {**cases[name]["settings"], "micro_batch_size": 2}
        assert_close(whole, together.gradients({**cases[name], "settings": settings}, "parts"))


def test_a_run_that_lost_a_process_resumes_to_the_same_result(launched):
    assert not (launched / "broken" / "results.json").exists()
    resumed = torchrun(launched, "-m", "dst_cl", "run", "--out", "broken", "--resume")
    assert resumed.returncode == 0, resumed.stderr
    assert resumed.stderr.count("Resuming broken on cpu in fp32, in 2 processes.") == 1
    assert resumed.stdout.count("Whole JGA") == 1
    assert_same_run(Results.load(launched / "broken"), Results.load(launched / "unbroken"))


def test_learn_refuses_torchrun(monkeypatch):
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(InputError, match="torchrun"):
        dst_cl.learn(DATA, out="model")


class Hungry(ToyBackbone):
    name = "hungry"

    def collate(self, examples):
        if len(examples) > 2 and len(self.values) > 2:
            raise torch.OutOfMemoryError
        return super().collate(examples)


def test_the_advice_on_running_out_of_memory_works(run):
    arguments = {"method": "kpn-encoder", "epochs": 2, "out": "out"}
    with pytest.raises(TrainingError, match="--set micro_batch_size"):
        run(Hungry(), **arguments)
    assert len(run(Hungry(), {"micro_batch_size": 2}, **arguments, resume=True).steps) == 3

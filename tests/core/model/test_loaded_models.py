"""A loaded model outlives its files, and works in a forked process."""

import multiprocessing
import os
import sys
from shutil import copytree

import pytest
import torch

from dst_cl import Tracker
from dst_cl.model.storage.tensors import load_weights
from support import DIALOGUES, FIXTURES

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="No fork")


def holds_in_a_child(condition):
    """A crash or a hang then fails one test."""
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(not condition()))
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode == 0


@pytest.mark.parametrize("backbone", ["pointer", "somdst", "t5", "trade"])
def test_its_files_may_be_overwritten(tmp_path, backbone):
    folder = copytree(FIXTURES / backbone, tmp_path / "model")
    expected = [*Tracker.load(FIXTURES / backbone, device="cpu").predict(DIALOGUES[:1])]
    tracker = Tracker.load(folder, device="cpu")
    weights = load_weights(folder / "weights.safetensors")
    for file in folder.rglob("*.safetensors"):
        file.write_bytes(b"")  # This is how `cp` begins.
    assert holds_in_a_child(
        lambda: (
            [*tracker.predict(DIALOGUES[:1])] == expected
            and all(each.clone().equal(each) for each in weights.values())
        )
    )


def test_a_worker_may_be_forked_after_threads_have_run():
    def first_turn():
        torch.ones(10**6).sum()  # The fixture's own tensors are too small for a second thread.
        return tracker.conversation().feed("Book a taxi to the zoo.")

    torch.set_num_threads(2)
    try:
        tracker = Tracker.load(FIXTURES / "pointer", device="cpu")
        assert first_turn() == {"taxi-destination": "zoo"}
        assert holds_in_a_child(lambda: first_turn() == {"taxi-destination": "zoo"})
    finally:
        torch.set_num_threads(1)

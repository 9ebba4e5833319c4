import pytest
import torch

from dst_cl import Tracker
from dst_cl.testing.learning import TASKS
from support import LATER_METHODS, METHODS

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no CUDA device"),
]
PAIRS = [
    (backbone, method)
    for backbone in ("somdst", "trade", "pointer", "t5")
    for method in (None, *METHODS, *LATER_METHODS)
    if (backbone, method) not in {("pointer", "kpn"), ("pointer", "olora"), ("trade", "olora")}
]
PAIRS += [
    (backbone, method)
    for backbone in ("mdbt", "glad", "gce", "spanptr")
    for method in (None, "kpn-encoder")
]


@pytest.mark.parametrize(("backbone", "method"), PAIRS)
def test_a_model_trains_on_a_gpu_and_opens_on_a_cpu(run, registry, backbone, method):
    settings = {"precision": "auto", "micro_batch_size": 4}
    settings |= {"regularizer.ewc.samples": 2} if method == "ewc" else {}
    arguments = {"tasks": "taxi,bus", "epochs": 2, "batch_size": 8, "memory_size": 4}
    results = run(backbone, settings, method=method, device="cuda", **arguments)
    assert results.compute.startswith("cuda")
    tracker = Tracker.load(results.folder, device="cpu", registry=registry)
    # One of the task's turns may fall the other way, since the devices round differently.
    expected = pytest.approx(results.steps[-1].per_task["taxi"], abs=10)
    assert tracker.evaluate(TASKS[0].test).jga == expected

"""What makes training fast must not change what it computes."""

import sys

import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from dst_cl import Scope, to_device
from dst_cl.config.settings import Settings
from dst_cl.testing.learning import TASKS
from dst_cl.training.teacher import Teacher, teacher_from
from dst_cl.training.trainer import Trainer
from dst_cl_plugins.backbones.trade.recurrence import run_together
from support import grown

BACKBONES = ["somdst", "trade", "pointer", "t5"]


@pytest.mark.parametrize(("bf16", "error"), [(False, 1e-5), (True, 3e-2)])
def test_the_recurrence_is_pytorchs_gru(bf16, error):
    torch.manual_seed(0)
    grus = nn.ModuleList(nn.GRU(5, 5, batch_first=True) for _ in range(2))
    inputs, weights = torch.randn(2, 3, 7, 5, requires_grad=True), torch.randn(2, 3, 7, 5)

    def with_gradients(states):
        states = torch.stack(states)
        return states, *torch.autograd.grad((states * weights).sum(), [inputs, *grus.parameters()])

    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        states = run_together(grus, inputs.unbind())
    expected = with_gradients([gru(each)[0] for gru, each in zip(grus, inputs, strict=True)])
    for ours, theirs in zip(with_gradients(states), expected, strict=True):
        assert (ours - theirs).norm() <= error * theirs.norm()


@pytest.fixture
def student(request, registry, small):
    """A backbone, and examples of two tasks whose slots differ."""
    options = {key.removeprefix("backbone."): v for key, v in small[request.param].items()}
    tasks = (TASKS[0], TASKS[2])
    slots = [slot for task in tasks for slot in task.slots]
    train = [each for task in tasks for each in task.train]
    backbone = grown(registry.get("backbone", request.param)(**options), slots, train)
    examples = [
        example
        for task in tasks
        for dialogue in task.train[:3]
        for example in backbone.examples(dialogue, Scope(task.slots))
    ]
    return backbone, examples


@pytest.mark.parametrize("student", BACKBONES, indirect=True)
@pytest.mark.parametrize("cache_mb", [0, 100])
def test_a_teacher_recalls_what_it_would_compute(student, cache_mb):
    backbone, examples = student
    teacher = Teacher(
        backbone, backbone.provides, Settings(batch_size=4, teacher_cache_mb=cache_mb)
    )
    teacher.expect(examples)
    passes = []
    for chosen in (examples[:2], [examples[-1], examples[1], examples[-2], examples[1]]):
        batch = backbone.collate(chosen)
        expected = teacher_from(backbone)(batch, backbone.provides).taps
        recalled = teacher.taps_for(chosen, batch, backbone(batch, backbone.provides))
        for name in backbone.provides:
            ours, theirs = (each[name].values.clamp_min(-100) for each in (recalled, expected))
            torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
        if not passes:
            passes.append(teacher._model.register_forward_hook(lambda *_: passes.append("live")))
    assert ("live" in passes) == (cache_mb == 0)


@pytest.mark.parametrize("student", ["somdst"], indirect=True)
def test_a_teacher_keeps_nothing_that_exceeds_its_limit(student):
    backbone, examples = student
    teacher = Teacher(backbone, backbone.provides, Settings(teacher_cache_mb=1))
    teacher.expect(examples * 1000)
    batch = backbone.collate(examples)
    assert teacher.taps_for(examples, batch, backbone(batch, backbone.provides))
    assert not teacher._cache


class Waits(TorchFunctionMode):
    """Notes the project's own calls that would make the host wait for a GPU."""

    READS = (
        "item",
        "tolist",
        "nonzero",
        "cpu",
        "masked_select",
        "__bool__",
        "__int__",
        "__float__",
    )

    def __init__(self):
        super().__init__()
        self.places = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, caller = getattr(function, "__name__", ""), sys._getframe(1)
        indices = args[1] if name in ("__getitem__", "__setitem__") else ()
        indices = indices if isinstance(indices, tuple) else (indices,)
        masks = any(getattr(each, "dtype", None) == torch.bool for each in indices)
        copies = name == "tensor" and "device" in (kwargs or {})
        stack, frame = [], caller
        while frame:
            stack.append(frame.f_code.co_name)
            frame = frame.f_back
        on_the_host = {"collate", "_read"} & {*stack}
        ours = caller.f_globals["__name__"].startswith("dst_cl")
        if ours and (copies or ((masks or name in self.READS) and not on_the_host)):
            self.places.append(caller.f_code.co_name)
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("backbone", BACKBONES)
def test_an_update_waits_only_to_check_that_it_is_finite(run, monkeypatch, backbone):
    waits, update, updates = Waits(), Trainer.train_step, []

    def watched(*arguments):
        with waits:
            updates.append(update(*arguments))
        return updates[-1]

    monkeypatch.setattr(Trainer, "train_step", watched)
    method = "kpn-encoder" if backbone == "pointer" else "kpn"
    run(backbone, method=method, tasks="taxi,bus", epochs=2, batch_size=32)
    assert waits.places == ["_finite"] * len(updates)


@pytest.mark.parametrize("student", ["trade"], indirect=True)
def test_a_whole_batch_moves_to_the_device(student):
    backbone, examples = student
    batch = backbone.collate(examples)
    (moved,) = to_device({"batches": [batch]}, torch.device("meta"))["batches"]
    assert all(each.is_meta for each in (moved.targets, moved.layout.ids, *moved.kept))
    assert moved.layout.slot_names == batch.layout.slot_names

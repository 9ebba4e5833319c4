"""What makes training fast must not change what it computes."""

import sys
from types import SimpleNamespace

import pytest
import torch
from torch.overrides import TorchFunctionMode

from dst_cl import Observer, Scope, Tracker, to_device
from dst_cl.config.settings import Settings
from dst_cl.model.devices import conversations_at_once
from dst_cl.testing.learning import TASKS
from dst_cl.training.loss_log import LossLog
from dst_cl.training.teacher import Teacher, teacher_from
from dst_cl.training.trainer import Trainer
from support import grown, same_weights

BACKBONES = ["somdst", "trade", "pointer", "t5"]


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


@pytest.mark.usefixtures("as_on_a_gpu")
@pytest.mark.parametrize("backbone", BACKBONES)
def test_on_a_gpu_no_update_waits_and_a_run_predicts_in_bf16(run, registry, monkeypatch, backbone):
    waits, update, track, autocast = Waits(), Trainer.train_step, Tracker.advance, []

    def watched(*arguments):
        with waits:
            update(*arguments)

    def tracked(*arguments):
        autocast.append(torch.is_autocast_enabled("cpu"))
        return track(*arguments)

    monkeypatch.setattr(Trainer, "train_step", watched)
    monkeypatch.setattr(Tracker, "advance", tracked)
    method = "kpn-encoder" if backbone == "pointer" else "kpn"
    arguments = {"method": method, "tasks": "taxi,bus", "epochs": 2, "batch_size": 32}
    unpacked = {"backbone.fast_cpu": False} if backbone == "somdst" else {}  # As on a real GPU.
    results = run(backbone, {"precision": "bf16", **unpacked}, **arguments)
    assert (waits.places, {*autocast}) == ([], {True})
    Tracker.load(results.folder, registry=registry).conversation().feed("A taxi")
    assert not autocast[-1]


def test_on_a_gpu_losses_come_late_but_all_and_in_order(run, request, monkeypatch):
    class Diary(Observer):
        def run_started(self, *_):
            self.losses, self.epochs = [], []

        def updated(self, loss):
            self.losses.append(loss)

        def epoch_ended(self, *_):
            self.epochs.append(len(self.losses))

    prompt, late, read, flush = Diary(), Diary(), [], LossLog.flush
    arguments = {"tasks": "taxi", "epochs": 2, "batch_size": 2, "settings": {"clip": 0.5}}
    expected = run(**arguments, observer=prompt)
    request.getfixturevalue("as_on_a_gpu")
    monkeypatch.setattr("dst_cl.training.trainer.UPDATES_READ_AT_ONCE", 3)
    monkeypatch.setattr(LossLog, "flush", lambda log: (read.append(len(log.pending)), flush(log)))
    assert same_weights(run(**arguments, observer=late), expected)
    assert (late.losses, late.epochs, read) == (prompt.losses, [8, 16], [3, 3, 2] * 2)


@pytest.mark.parametrize(("gibibytes", "expected"), [(4, 32), (24, 96), (80, 256)])
def test_a_larger_gpu_predicts_more_dialogues_at_once(monkeypatch, gibibytes, expected):
    card = SimpleNamespace(total_memory=gibibytes << 30)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    assert conversations_at_once(torch.device("cuda")) == expected
    assert conversations_at_once(torch.device("cpu")) == 32


@pytest.mark.parametrize("student", ["trade"], indirect=True)
def test_a_whole_batch_moves_to_the_device(student):
    backbone, examples = student
    batch = backbone.collate(examples)
    (moved,) = to_device({"batches": [batch]}, torch.device("meta"))["batches"]
    assert all(each.is_meta for each in (moved.targets, moved.layout.ids, *moved.kept))
    assert moved.layout.slot_names == batch.layout.slot_names

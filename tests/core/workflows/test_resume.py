import os
import signal
import subprocess
import sys
import time
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from attrs import evolve

import dst_cl
from dst_cl import InputError, Results
from dst_cl.model.storage.tensors import load_tree
from dst_cl.testing import ToyBackbone
from dst_cl.training.schedule import Schedule
from dst_cl.workflows.run.folder import RunFolder
from support import assert_same_run


@pytest.fixture
def run(run):
    """With a checkpoint after each epoch."""

    def checkpointed(backbone="toy", settings=None, **arguments):
        return run(backbone, {"checkpoint_seconds": 0, **(settings or {})}, **arguments)

    return checkpointed


@pytest.fixture
def interrupt_at(monkeypatch):
    """Interrupts the nth rename from now on. Every write ends in one."""

    def arm(number):
        monkeypatch.setattr(Path, "replace", tripping(Path.replace, calls := count(1), number))
        monkeypatch.setattr(Path, "rename", tripping(Path.rename, calls, number))

    def tripping(real, calls, number):
        def call(*arguments):
            if next(calls) == number:
                raise KeyboardInterrupt
            return real(*arguments)

        return call

    return arm


class TwoPhases(ToyBackbone):
    name = "two-phases"

    def phases(self, step, phase):
        return [evolve(phase, trains=frozenset({"gate.bias"}), epochs=1, select=False), phase]


class Counting(dst_cl.Regularizer):
    """Its penalty depends on state that changes in the middle of a step."""

    name = "counting"

    def after_epoch(self, step):
        self.state["epochs"] = self.state.get("epochs", 0) + 1

    def after_step(self, step):
        self.state["epochs"] += torch.rand(()).item()

    def penalty(self, step):
        return self.state.get("epochs", 0) * step.parameters["gate.bias"].square().sum()


def test_an_interruption_at_any_write_resumes_to_the_same_run(run, interrupt_at):
    arguments = {
        "backbone": TwoPhases(),
        "method": "emar",
        "distill": "efd",
        "regularizer": ["agem", Counting()],
        "tasks": "taxi,bus",
        "epochs": 2,
        "batch_size": 16,
    }
    unbroken = run(**arguments)
    for number in count(1):
        interrupt_at(number)
        try:
            run(**arguments, out=f"broken-{number}")
        except KeyboardInterrupt:
            assert_same_run(run(**arguments, out=f"broken-{number}", resume=True), unbroken)
        else:
            break
    assert number > 20


@pytest.mark.parametrize(
    ("backbone", "method"), [("trade", "ewc"), ("trade", "adaptercl"), ("somdst", "gem")]
)
def test_a_run_from_a_model_resumes_too(run, interrupt_at, backbone, method):
    settings = {"regularizer.ewc.samples": 2} if method == "ewc" else {}
    base = run(backbone, settings, method=method, tasks="taxi", epochs=1)
    arguments = {"from_model": base.folder, "method": method, "tasks": "bus,taxi", "epochs": 2}
    interrupt_at(4)  # The checkpoint of the second epoch.
    with pytest.raises(KeyboardInterrupt):
        run(backbone, settings, **arguments, out="broken")
    resumed = run(backbone, settings, **arguments, out="broken", resume=True)
    assert_same_run(resumed, run(backbone, settings, **arguments))


class Frozen(ToyBackbone):
    """Its encoder does not train, though the bias moves by itself, as a moving average would."""

    name = "frozen"
    offset = 0.0

    def initialize(self):
        super().initialize()
        self.encoder.requires_grad_(False)
        self.encoder[0].weight.data += self.offset

    def collate(self, examples):
        self.encoder[0].bias.data += 0.01
        return super().collate(examples)


class StopAfter(dst_cl.Observer):
    def __init__(self, epoch=None):
        super().__init__()
        self.last, self.epochs = epoch, []

    def epoch_ended(self, epoch, dev_jga):
        self.epochs.append(epoch)
        if epoch == self.last:
            raise KeyboardInterrupt


class TestCheckpoints:
    @pytest.fixture
    def train(self, run):
        return partial(run, Frozen(), tasks="taxi", epochs=4, out="broken")

    def stopped(self, train, epoch, **arguments):
        with pytest.raises(KeyboardInterrupt):
            train(observer=StopAfter(epoch), **arguments)
        return load_tree(RunFolder(Path("broken")).epoch_of(0))

    @pytest.mark.parametrize("best", [1, 2])
    def test_only_what_has_changed_is_written(self, train, monkeypatch, best):
        end_epoch = Schedule.end_epoch
        monkeypatch.setattr(
            Schedule, "end_epoch", lambda self, _: end_epoch(self, float(self.epoch + 1 == best))
        )
        saved = self.stopped(train, 2)
        assert {"gate.bias", "encoder.0.bias"} <= saved["weights"].keys()
        assert "encoder.0.weight" not in saved["weights"]
        assert [*saved["best"]] == ([*saved["weights"]] if best == 1 else [])
        assert_same_run(train(resume=True, observer=(left := StopAfter())), train(out="whole"))
        assert left.epochs == [3, 4]

    def test_other_frozen_weights_begin_the_task_again(self, train, monkeypatch, caplog):
        self.stopped(train, 2)
        monkeypatch.setattr(Frozen, "offset", 0.1)
        assert_same_run(train(resume=True), train(out="whole"))
        assert "begins again" in caplog.text

    def test_they_go_by_elapsed_time(self, train, monkeypatch):
        minutes = []
        clock = SimpleNamespace(perf_counter=time.perf_counter)
        clock.monotonic = lambda: time.monotonic() + 60 * len(minutes)
        monkeypatch.setattr("dst_cl.training.checkpoint.time", clock)
        monkeypatch.setattr(StopAfter, "updated", lambda _, loss: minutes.append(loss))
        saved = self.stopped(train, 3, settings={"checkpoint_seconds": 8 * 60})  # Of two epochs.
        assert saved["schedule"]["epoch"] == 2
        assert_same_run(train(resume=True), train(out="whole"))


def test_ctrl_c_and_sigkill_in_real_processes(encoder, tmp_path, cli):
    flags = [
        "--backbone",
        "somdst",
        "--method",
        "kpn",
        "--encoder",
        encoder,
        "--epochs",
        "12",
        "--device",
        "cpu",
    ]
    flags += ["--set", "benchmark.dialogues=8", "--set", "backbone.dropout=0.1"]
    flags += ["--set", "backbone.teacher_forcing=0.5", "--set", "checkpoint_seconds=0"]

    def stopped(arguments, step, how):
        process = subprocess.Popen(
            [sys.executable, "-m", "dst_cl", "run", "--out", "broken", *arguments],
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "OMP_NUM_THREADS": "1"},
            # A shell starts background jobs with SIGINT ignored, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while not RunFolder(tmp_path / "broken").epoch_of(step).exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.send_signal(how)
        return process.communicate()[1], process.returncode

    message, status = stopped(flags, 0, signal.SIGINT)
    assert status == 130
    assert message.endswith("Interrupted. To continue: dst-cl run --out broken --resume\n")
    assert stopped(["--resume", "--device", "cpu"], 1, signal.SIGKILL)[1] == -signal.SIGKILL
    assert not (tmp_path / "broken" / "results.json").exists()

    assert cli("run", *flags, "--out", "broken", "--resume").exit_code == 0
    assert cli("run", *flags, "--out", "whole").exit_code == 0
    assert_same_run(Results.load("broken"), Results.load("whole"))


class TestTheFolderIsGuarded:
    def contents(self, folder):
        return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}

    def test_a_finished_run_is_never_overwritten(self, run):
        first = run(out="out", epochs=1)
        before = self.contents("out")
        with pytest.raises(InputError, match="finished run"):
            run(out="out", epochs=1)
        with pytest.raises(InputError, match="epochs was 1 and is now 2"):
            run(out="out", epochs=2, resume=True)
        assert run(out="out", epochs=1, resume=True) == first
        assert self.contents("out") == before

    def test_an_unfinished_run_resumes_only_with_its_settings_and_data(
        self, run, interrupt_at, write_lines
    ):
        def data(value):
            turns = [{"user": "hi", "state": {"a-x": value}}]
            return write_lines("d.jsonl", [{"id": n, "turns": turns} for n in range(9)])

        interrupt_at(4)
        with pytest.raises(KeyboardInterrupt):
            run(out="out", data=data("one"))
        before = self.contents("out")
        with pytest.raises(InputError, match="Add --resume"):
            run(out="out", data=data("one"))
        with pytest.raises(InputError, match="seed was 0 and is now 1"):
            run(out="out", data=data("one"), seed=1, resume=True)
        with pytest.raises(InputError, match=r"regularizer\.names was"):
            run(out="out", data=data("one"), regularizer="ewc", resume=True)
        with pytest.raises(InputError, match=r"data has changed since it began\.$"):
            run(out="out", data=data("two"), resume=True)
        assert self.contents("out") == before
        assert run(out="out", data=data("one").rename("moved.jsonl"), resume=True).whole_jga == 100

    def test_an_option_that_was_unset_is_a_setting_too(self, run):
        run(out="out", method="gem", epochs=1, tasks="taxi")
        with pytest.raises(InputError, match="samples was 'unset'"):
            run(
                settings={"regularizer.gem.samples": 1},
                out="out",
                method="gem",
                epochs=1,
                tasks="taxi",
                resume=True,
            )

    def test_two_runs_cannot_share_a_folder(self, run):
        with RunFolder(Path("out")).locked(), pytest.raises(InputError, match="Another run"):
            run(out="out", resume=True)

    @pytest.mark.parametrize("name", ["config.toml", "model/notes", "checkpoint/mine.pt"])
    @pytest.mark.parametrize("resume", [False, True])
    def test_the_users_own_files_are_left_alone(self, run, name, resume):
        Path("out", name).parent.mkdir(parents=True)
        Path("out", name).write_text("mine")
        with pytest.raises(InputError, match="would overwrite"):
            run(out="out", resume=resume)
        assert self.contents("out") == {Path("out", name): b"mine"}

    def test_resume_starts_a_run_that_has_no_checkpoint(self, run):
        Path("out").mkdir()
        Path("out/log.txt").write_text("mine")
        assert len(run(out="out", resume=True, epochs=1).steps) == 3
        assert Path("out/log.txt").read_text() == "mine"

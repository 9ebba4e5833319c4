from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dst_cl import InputError, Observer
from support import assert_same_run


class Diary(Observer):
    def __init__(self, stop_at=None):
        self.heard, self.stop_at = [], stop_at

    def run_started(self, folder, config):
        self.heard.append(config["seed"])

    def task_started(self, task, number, tasks):
        if task == self.stop_at:
            raise KeyboardInterrupt

    def task_ended(self, step):
        self.heard.append((step["task"], step["jga"]))

    def run_ended(self, results):
        self.heard.append(results["whole_jga"])

    def close(self):
        self.heard.append("closed")


def test_observers_hear_a_run_and_change_nothing(run):
    first, second = Diary(stop_at="hotel"), Diary()
    with pytest.raises(KeyboardInterrupt):
        run(seed=3, out="r", observer=[first, "tensorboard"])
    results = run(seed=3, out="r", resume=True, observer=second)
    taxi, hotel, bus = ((step.task, step.jga) for step in results.steps)
    assert first.heard == [3, taxi, "closed"]
    assert second.heard == [3, hotel, bus, results.whole_jga, "closed"]
    assert_same_run(results, run(seed=3))


def test_tensorboard_logs_whole_curves_across_a_resume(run):
    with pytest.raises(KeyboardInterrupt):
        run(epochs=2, out="r", observer=["tensorboard", Diary(stop_at="bus")])
    results = run(epochs=2, out="r", resume=True, observer="tensorboard")
    log = EventAccumulator("r/tensorboard").Reload()

    def curve(tag):
        return {event.step: event.value for event in log.Scalars(tag)}

    assert curve("steps/jga") == pytest.approx({n: s.jga for n, s in enumerate(results.steps, 1)})
    assert [*curve("task_jga/hotel")] == [2, 3]
    assert [*curve("dev_jga/03 bus/train")] == [1, 2]
    assert [*curve("loss/01 taxi/train")] == [*range(1, 9)]  # 16 dialogues, twice, in fours.
    assert curve("results/forgetting") == pytest.approx({3: results.forgetting})


def test_a_missing_extra_is_named_before_training(run, monkeypatch):
    monkeypatch.setattr("dst_cl_plugins.observers.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"dst-cl\[tensorboard\]"):
        run(out="r", observer="tensorboard")
    assert not Path("r").exists()

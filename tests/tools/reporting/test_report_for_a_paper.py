"""What a reader needs before quoting a report: its origin, its gaps, and what was forgotten."""

import re
import shlex
from pathlib import Path
from shutil import copytree, rmtree
from statistics import fmean
from xml.etree import ElementTree

import pytest
from attrs import evolve

import dst_cl
from dst_cl import Protocol, Results
from dst_cl.model.storage.atomic import write_json
from dst_cl.testing import ToyBackbone, ToyBenchmark
from dst_cl_tools.reporting.comparison_plots import plots_of
from dst_cl_tools.reporting.glossary import METRICS
from dst_cl_tools.reporting.histories import Decline, History
from dst_cl_tools.reporting.metrics import every_key
from dst_cl_tools.reporting.run_plots import matrices_of
from fakes import RUN, fake, fakes
from support import FIXTURES

TOY = {"backbone": ToyBackbone(), "benchmark": ToyBenchmark(), "device": "cpu", "progress": False}


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def history(**jga):
    by_step = {
        task: {n: x for n, x in enumerate(row) if x is not None} for task, row in jga.items()
    }
    return History(order=None, runs=1, steps=[*jga], jga=by_step)


def test_each_task_order_has_its_own_matrix_and_worst_task(in_this_process):
    dst_cl.compare(**TOY, methods="finetune", orders=[1, 3], seeds=[0, 1], epochs=3, out="out")
    summary = dst_cl.report("out", plots="plots")
    page, orders = summary.report.read_text(), set()
    for order in (1, 3):
        runs = [Results.load(f"out/finetune/order-{order}-seed-{seed}") for seed in (0, 1)]
        tasks = [step.task for step in runs[0].steps]
        jga = {
            task: [fmean(run.steps[n].per_task[task] for run in runs) for n in range(first, 3)]
            for first, task in enumerate(tasks)
        }
        cells = [f"{each:.2f}" for scores in jga.values() for each in scores]
        drawn = texts(Path(f"plots/1-1-matrix-order-{order}.svg").read_text())
        assert drawn == [*tasks, "After learning", *tasks, "Scored on", *cells]
        worst = max(jga, key=lambda task: max(jga[task]) - jga[task][-1])
        assert f"| finetune, order {order} | {worst} | " in summary.markdown()
        assert re.search(f"finetune, order {order}: .* mean of 2 seeds. {worst} lost most", page)
        orders.add((*tasks,))
    assert len(orders) == 2


def test_the_worst_decline_is_from_a_tasks_best():
    """`a` has the largest single fall, but recovers."""
    scores = history(
        a=[90, 10, 50, 85], b=[None, 60, 70, 40], c=[None, None, 9, 9], d=[None] * 3 + [1]
    )
    assert scores.worst_decline() == Decline(task="b", best=70, last=40, step=3, fall=30)
    assert history(a=[50, 60], b=[None, 1]).worst_decline() is None


def test_a_matrix_shows_no_perfect_score_that_was_not_reached(unplotted):
    (row,) = fakes(a=[1]).tables[0].rows
    (plot,) = matrices_of(evolve(row, histories=[history(x=[99.59, 99.96], y=[None, 100])]), 1)
    assert texts(plot.svg)[-3:] == ["99.59", "99.96", "100.00"]


@pytest.mark.usefixtures("in_this_process", "unplotted")
class TestOrigin:
    def test_each_command_that_asked_for_a_run_is_shown(self, cli):
        shared = ["--backbone", "trade", "--tasks", "taxi", "--epochs", "1", "--out", "my runs"]
        shared += ["--set", "benchmark.dialogues=10", "--set", "backbone.width=8"]
        lines = [["compare", "--seeds", seed, "--method", "finetune", *shared] for seed in "01"]
        for line in lines:
            assert cli(*line).exit_code == 0
        summary = dst_cl.report("my runs")
        assert [shlex.split(each)[1:] for each in summary.tables[0].commands] == lines
        assert "--out &#39;my runs&#39; --set" in summary.report.read_text()

    def test_a_recorded_call_repeats_the_comparison(self):
        first = dst_cl.compare(**TOY, methods=["emr"], settings={"epochs": 1}, out=Path("out"))
        (call,) = first.tables[0].commands
        rmtree("out")
        again = eval(call)
        assert again.tables[0].rows[0].runs[0].config == first.tables[0].rows[0].runs[0].config

    def test_an_older_comparison_says_that_it_has_none(self):
        page = dst_cl.report(FIXTURES / "comparison", out="r.html").report.read_text()
        assert "These runs recorded no command" in page

    def test_the_page_explains_its_own_protocol_and_metrics(self):
        fake("runs/a", protocol=Protocol(scope="given", state="framed"))
        page = dst_cl.report("runs", metrics="slot_f1,task_jga").report.read_text()
        terms = {*re.findall("<dt>(.*?)</dt>", page)}
        assert {"scope given", "state framed", "JGA", "Slot F1", "Forgetting"} < terms
        assert not {"scope all", "Average JGA"} & terms
        assert {*METRICS} == {key.partition(":")[0] for key in every_key(Results.load(RUN))}

    def test_chosen_columns_leave_a_comparisons_page_alone(self, cli):
        copytree(FIXTURES / "comparison", "out")
        page = dst_cl.report("out").report.read_text()
        result = cli("report", "out", "--metrics", "slot_f1", "--format", "latex")
        assert result.stderr == f"Report: {Path('out/report-custom.html')}\n"
        assert Path("out/report.html").read_text() == page


@pytest.mark.usefixtures("unplotted")
class TestGaps:
    def test_unfinished_and_repeated_runs_are_listed(self):
        copytree(FIXTURES / "comparison", "runs/compared")
        rmtree("runs/compared/finetune")
        fake("runs/plain")
        copytree("runs/plain", "runs/twin")
        write_json(Path("runs/begun/checkpoint/journal.json"), {})
        Path("runs/begun/config.toml").touch()
        text = dst_cl.report("runs").markdown()
        assert "| runs/begun | It has not finished. |" in text
        assert "| finetune/seed-0 | It has not finished. |" in text
        assert "| runs/twin | It has the settings, data and seed of runs/" in text

    def test_with_unequal_seeds_a_difference_has_the_means_that_give_it(self):
        text = fakes(a=[40, 44, 90], b=[98, 100]).markdown()
        assert "The rows differ in their seeds" in text
        assert re.search(r"\| b \| a \| 2 \| \+57\.00.* \| 99\.00 \| 42\.00 \|", text)

    def test_so_has_one_over_dialogues(self):
        for method, seed, right in (("a", 0, 10), ("a", 1, 20), ("b", 0, 40)):
            fake(f"runs/{method}{seed}", 2 * right, method, seed)
            tallies = {f"d{n}": [int(n < right), 1] for n in range(50)}
            analysis = {"format": 2, "dialogues": {"taxi": tallies}}
            write_json(Path(f"runs/{method}{seed}/analysis.json"), analysis)
        text = dst_cl.report("runs", metrics="whole_jga").markdown()
        assert re.search(r"\| b \| a \| 80\.00 \[.* \| \+60\.00.* \| 80\.00 \| 20\.00 \|", text)

    @pytest.mark.parametrize(("size", "warnings"), [(500, 2), (10, 0)])
    def test_unequal_memories_are_named_under_means_and_differences(self, size, warnings):
        fake("runs/a", method="a", config={"memory_size": 10})
        fake("runs/b", method="b", config={"memory_size": size})
        fake("runs/c", method="c", config={"memory": {"name": "none"}})
        text = dst_cl.report("runs").markdown()
        assert text.count(f"In dialogues: 10 for a; {size} for b.") == warnings


def test_a_random_memory_is_not_called_the_best(run):
    page = dst_cl.report(run(method="emr", tasks="taxi", epochs=1).folder).report.read_text()
    assert "the first 5, in the order that the policy random gave them" in page


def test_the_best_is_marked_and_least_forgetting_is_best():
    fake("runs/a", 10, "a", forgetting=1.0)
    fake("runs/b", 20, "b", forgetting=2.0)
    summary = dst_cl.report("runs", metrics="whole_jga,forgetting,slot_f1")
    assert "| a | 1 | 10.00 | **1.00** |" in summary.markdown()
    assert r"b & $1$ & {\boldmath$20.00$} & $2.00$" in summary.latex()
    assert "Best in Whole JGA: b." in summary.markdown()
    assert re.findall('best">(.*?)<', summary.report.read_text()) == ["1.00", "20.00"]


def test_many_long_names_keep_their_own_colours_and_words(unplotted):
    names = [f"{'long ' * 5}v{n:02}{' name' * 5}" for n in range(12)]
    (table,) = fakes(**{name: [1] for name in names}).tables
    bars = plots_of(table)[-1].svg
    assert all(name in " ".join(texts(bars)) for name in names)
    assert len({*re.findall(r'clip-path="[^"]*" style="fill: (#\w+)', bars)}) == 12


def test_held_out_tasks_have_a_pooled_column(unplotted):
    scores = Results.load(RUN).scores
    held_out = {"x": evolve(scores, jga=10, turns=1), "y": evolve(scores, jga=50, turns=3)}
    fake("runs/a", held_out=held_out, held_out_jga=40.0)
    for metrics in (None, "held_out_jga"):
        (table,) = dst_cl.report("runs", metrics=metrics).tables
        assert table.columns["held_out_jga"] == "Held-out JGA"
        assert table.rows[0].figures["held_out_jga"].mean == 40

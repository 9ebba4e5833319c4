"""Planning and doing a comparison."""

import csv
from pathlib import Path
from shutil import rmtree

import pytest
from attrs import frozen

import dst_cl
from dst_cl import InputError, Regularizer, TrainingError
from dst_cl.testing import ToyBackbone, ToyBenchmark
from dst_cl_tools.comparing.cells import cells_of
from dst_cl_tools.comparing.grid import read_grid
from support import ROOT, assert_same_run, contents

EXAMPLES = ROOT / "examples"
TOY = {"backbone": ToyBackbone(), "benchmark": ToyBenchmark(), "epochs": 1, "device": "cpu"}


@pytest.fixture
def compare(in_this_process):
    def compare_toys(toml=None, **arguments):
        if toml is not None:
            Path("c.toml").write_text(toml)
            arguments["config"] = "c.toml"
        return dst_cl.compare(**{**TOY, "out": "out", "progress": False, **arguments})

    return compare_toys


def runs(folder="out"):
    return sorted(
        p.parent.relative_to(folder).as_posix() for p in Path(folder).rglob("results.json")
    )


def names(table):
    return [row.name for row in table.rows]


def test_the_command_leaves_runs_and_a_report_and_trains_once(cli, encoder, monkeypatch):
    command = ["compare", "--methods", "finetune,emr", "--seeds", "0,1", "--backbone", "pointer"]
    command += ["--epochs", 2, "--out", "out", "--encoder", encoder, "--jobs", 2]
    command += ["--set", "benchmark.dialogues=10", "--set", "backbone.width=16"]
    first = cli(*command)
    assert first.exit_code == 0
    assert runs() == ["emr/seed-0", "emr/seed-1", "finetune/seed-0", "finetune/seed-1"]
    assert "JGA after each step" in Path("out/report.html").read_text()
    assert all(each in first.stdout for each in ("±", "synthetic"))
    assert "| emr | finetune | 2 |" in Path("out/tables.md").read_text()

    before = contents(Path("out"))
    monkeypatch.setattr("dst_cl_tools.comparing.compare.run_many", None)
    again = cli(*command)
    assert again.stdout == first.stdout
    assert (
        again.stderr == "Planning 1/4: reading the data for finetune.\n4 of 4 runs are finished.\n"
    )
    assert cli("report", "out").stdout == first.stdout
    for style, suffix in (("markdown", "md"), ("csv", "csv"), ("latex", "tex")):
        assert (
            cli("report", "out", "--format", style).stdout
            == Path(f"out/tables.{suffix}").read_text()
        )
    assert contents(Path("out")) == before


def test_a_compared_run_is_the_plain_run_and_more_seeds_add_to_it(compare, run):
    compare(methods="emr", seeds=[3])
    before = contents(Path("out/emr"))
    (row,) = compare(methods="emr", seeds=range(3, 5)).tables[0].rows
    assert before.items() <= contents(Path("out/emr")).items()
    alone = run(method="emr", seed=4, epochs=1, settings={"precision": "auto"})
    assert_same_run(row.runs[1], alone)


def test_a_method_with_no_memory_runs_once_and_equal_sizes_are_paired(compare):
    (table,) = compare(methods="emr,gem,finetune", memory_sizes=[6, 3]).tables
    assert {row.name: row.against for row in table.rows} == {
        "emr, memory 6": None,
        "emr, memory 3": "emr, memory 6",
        "gem, memory 6": "emr, memory 6",
        "gem, memory 3": "emr, memory 3",
        "finetune": "emr, memory 6",
    }
    assert [sum(row.runs[0].steps[-1].memory.values()) for row in table.rows] == [6, 3, 6, 3, 0]


class Ordered(ToyBenchmark):
    name = "ordered"

    @frozen
    class Options:
        order: int = 1

    def load(self, source):
        stream = super().load(source)
        return dst_cl.Stream(stream.tasks[:: -1 if self.options.order == 2 else 1])


def test_orders_of_the_same_tasks_share_a_table_and_are_paired(compare, unplotted):
    (table,) = compare(benchmark=Ordered(), methods="finetune,emr", orders=[1, 2]).tables
    assert runs()[:2] == ["emr/order-1-seed-0", "emr/order-2-seed-0"]
    assert "in 2 task orders" in table.caption
    finetune, emr = ([each.whole_jga for each in row.runs] for row in table.rows)
    assert table.rows[1].differences["whole_jga"].values == (
        emr[0] - finetune[0],
        emr[1] - finetune[1],
    )


def test_orders_of_a_users_file_are_paired_by_dialogue(compare, write_lines, capsys, unplotted):
    def record(task, n):
        city = ("rome", "paris", "oslo")[n % 3]
        turn = {"user": f"{task} {n} to {city}", "state": {f"{task}-to": city}}
        return {"id": f"{task}{n}", "task": task, "turns": [turn] * (1 + n % 2)}

    data = write_lines("d.jsonl", [record(task, n) for task in "bca" for n in range(40)])
    arguments = {"benchmark": None, "data": data, "methods": "finetune,emr", "progress": True}
    (table,) = compare(**arguments, orders=[1, 2]).tables
    assert "Planning 3/4: reading the data for finetune, order 2." in capsys.readouterr().err
    for row in table.rows:
        listed, other = ([step.task for step in run.steps] for run in row.runs)
        assert listed == [*"bca"] != other
        assert row.over_dialogues.dialogues == 24
        assert row.over_dialogues.mean == pytest.approx(row.figures["whole_jga"].mean)
    assert row.difference_over_dialogues.mean == pytest.approx(row.differences["whole_jga"].mean)
    for metric in ("mean_task_jga", "task_jga"):
        (table,) = dst_cl.report("out", metrics=metric).tables
        row = table.rows[1]
        assert row.over_dialogues.mean == pytest.approx(row.figures[table.resampled].mean)


VARIANTS = """
lr = 0.01
method = "kpn-encoder"
[compare]
seeds = [0, 1]
baseline = "No EFD"
metrics = ["slot_f1"]
[streams]
two = { tasks = ["taxi", "bus"] }
one = { tasks = ["bus"] }
[variants]
full = { batch_size = 2 }
"No EFD" = { distill = ["cpd"], lr = 0.02 }
"""


def test_a_file_names_variants_and_streams_and_flags_win(compare):
    two, one = compare(VARIANTS, batch_size=8, seed=5).tables
    assert runs() == [f"{a}/{b}/seed-5" for a in ("one", "two") for b in ("full", "no-efd")]
    assert (two.title, one.title, [*two.columns]) == (
        "toy, two: taxi, bus",
        "toy, one: bus",
        ["slot_f1"],
    )
    assert [(row.name, row.against) for row in two.rows] == [("full", "No EFD"), ("No EFD", None)]
    settings = [row.runs[0].config for row in two.rows]
    assert [(each["lr"], each["batch_size"], each["distill"]["names"]) for each in settings] == [
        (0.01, 8, ["efd", "cpd"]),
        (0.02, 8, ["cpd"]),
    ]


def test_another_method_keeps_each_variants_own_parts(compare):
    full, ablated = compare(VARIANTS, method="emr", only="one", seed=0).tables[0].rows
    assert [row.runs[0].config["distill"]["names"] for row in (full, ablated)] == [[], ["cpd"]]


def test_methods_replace_those_of_the_file_and_may_be_objects(compare):
    class Mine(dst_cl.Method):
        name = "mine"

    toml = "compare = { methods = ['gem', 'emr'], baseline = 'emr' }"
    assert names(compare(toml, methods=["gem", Mine()]).tables[0]) == ["gem", "mine"]


def test_a_part_of_a_comparison_leaves_the_whole_as_it_was(compare):
    whole = compare(VARIANTS, only="one", seed=0)
    compare(VARIANTS, only="one,full", seed=0)
    assert dst_cl.report("out").csv() == whole.csv()


def test_only_picks_streams_and_variants(compare):
    compare(VARIANTS, only="one,full")
    assert runs() == ["one/full/seed-0", "one/full/seed-1"]


EXPANSION = """
[variants]
base = { tasks = ["taxi"] }
naive = { from_variant = "base", tasks = ["taxi", "bus"], method = "finetune" }
other = { from_variant = "base", tasks = ["taxi", "bus"], method = "emr" }
"""


def test_each_seed_starts_from_its_own_base(compare):
    base, expanded = compare(EXPANSION, seeds=[0, 1], only="naive").tables
    (row,) = expanded.rows
    assert [each.start for each in row.runs] == [
        each.steps[0].per_task for each in base.rows[0].runs
    ]
    assert [Path(each.config["from_model"]).name for each in row.runs] == ["seed-0", "seed-1"]
    assert {"task_jga:taxi", "task_jga:bus"} < {*expanded.columns}
    assert names(compare(EXPANSION, seeds=[0, 1]).tables[1]) == ["naive", "other"]


def test_a_base_may_move_but_not_change(compare):
    compare(EXPANSION, only="naive", out="old")
    Path("old").rename("out")
    assert not compare(EXPANSION, only="naive").failures
    rmtree("out/base")
    (stale,) = compare(EXPANSION.replace("base = {", "base = { lr = 0.5,"), only="naive").failures
    assert stale.error == "Cannot resume out/naive/seed-0: it began from another model."


def test_runs_from_one_model_share_a_row(compare, run):
    base = run(tasks="taxi", out="base/seed-1", epochs=1).folder
    (row,) = compare(from_model=base, seeds=[0, 1], memory="random").tables[0].rows
    assert (row.name, len(row.runs)) == ("random", 2)


def test_an_option_may_serve_only_some_methods(compare):
    (table,) = compare(methods="finetune,ewc", settings={"regularizer.ewc.strength": 7}).tables
    assert table.rows[1].runs[0].config["regularizer"]["ewc"]["strength"] == 7


class Failing(Regularizer):
    name = "failing"
    error = TrainingError

    def after_epoch(self, step):
        if self.error and step.task.name == "hotel":
            raise self.error("on purpose")


def test_a_failed_run_stops_no_other_and_resumes(compare, monkeypatch):
    config = {"variants": {"bad": {"regularizer": [Failing()]}, "good": {}}}
    child = {"variants": {**config["variants"], "child": {"from_variant": "bad"}}}
    summary = compare(config=child)
    assert [(each.folder, each.error) for each in summary.failures] == [
        (Path("out/bad/seed-0"), "on purpose"),
        (Path("out/child/seed-0"), "It starts from out/bad/seed-0, which failed."),
    ]
    assert names(summary.tables[0]) == ["good"]
    assert "| bad | bad/seed-0 | on purpose |" in Path("out/tables.md").read_text()
    assert "child & child/seed-0 & It starts from" in Path("out/tables.tex").read_text()
    assert "<td>on purpose</td>" in Path("out/report.html").read_text()
    assert dst_cl.report("out").markdown() == summary.markdown()
    with pytest.raises(TrainingError, match=r"No run finished.*on purpose"):
        compare(config=config, only="bad")
    monkeypatch.setattr(Failing, "error", None)
    (table,) = compare(config=config).tables
    assert (names(table), table.failures) == (["bad", "good"], ())
    assert [each.name for each in dst_cl.report("out").tables[0].failures] == ["child/seed-0"]


def test_a_failed_run_is_named_in_the_table_of_its_stream(compare, unplotted):
    streams = {"one": {"tasks": ["taxi"]}, "two": {"tasks": ["taxi", "hotel"]}}
    variants = {"bad": {"regularizer": [Failing()]}, "good": {}}
    one, two = compare(config={"streams": streams, "variants": variants}).tables
    assert (one.failures, [each.name for each in two.failures]) == ((), ["two/bad/seed-0"])


def test_the_command_exits_with_1_if_a_run_fails(cli, in_this_process, encoder):
    Path("c.toml").write_text(
        f"variants.bad.encoder = './missing'\nvariants.good.encoder = '{encoder}'"
    )
    flags = ["--tasks", "taxi", "--epochs", 1, "--set", "benchmark.dialogues=10", "--resume"]
    result = cli("compare", "--config", "c.toml", "--out", "out", *flags, "--format", "csv")
    assert result.exit_code == 1
    assert "lack the runs that failed: out/bad/seed-0" in result.stderr
    lines = csv.DictReader(result.stdout.splitlines())
    assert {(line["variant"], line["runs"], line["failed"]) for line in lines} == {
        ("good", "1", ""),
        ("bad", "0", "bad/seed-0"),
    }


def test_changed_settings_are_refused_before_anything_trains(compare):
    compare(methods="emr")
    before = contents(Path("out"))
    with pytest.raises(InputError, match="epochs was 1 and is now 2"):
        compare(methods="finetune,emr", epochs=2)
    assert contents(Path("out")) == before


@pytest.mark.parametrize(
    ("toml", "arguments", "message"),
    [
        (None, {"methods": "emr,kpm"}, "kpm: Unknown method 'kpm'. Did you mean 'kpn'"),
        (None, {"methods": "emr,kpn"}, "kpn: The distiller 'dfd' needs the tap"),
        (None, {"methods": "emr,emr"}, "'emr' is listed twice in methods"),
        (None, {"methods": ""}, "'methods' is empty"),
        (None, {"seeds": [1, 1]}, "listed twice in seeds"),
        (None, {"seeds": 3}, "'seeds' must be a list"),
        (None, {"seeds": [1], "seed": 2}, "either --seeds or --seed"),
        (None, {"memory_sizes": [1], "memory_size": 2}, "--memory-sizes or --memory-size"),
        (None, {"methods": "finetune", "memory_sizes": [5, 9]}, "no run .* keeps a memory"),
        (None, {"methods": "emr", "memory_sizes": [-1]}, "'memory_size' must be >= 0"),
        (None, {"benchmark": Ordered(), "orders": [1, 2], "tasks": "bus,taxi"}, "the same run"),
        (None, {"methods": "emr", "baseline": "gem"}, "Unknown baseline 'gem'"),
        (None, {"metrics": "whole"}, "Did you mean 'whole_jga'"),
        (None, {"observer": "tensorbord"}, "Did you mean 'tensorboard'"),
        (None, {"device": "cuda:63"}, "no device 'cuda:63'"),
        (None, {"jobs": 0}, "1 or more"),
        (None, {"epoch": 2}, "Did you mean 'epochs'"),
        (None, {"settings": {"regularizer.ewc.strength": 7}}, "no run of this comparison uses"),
        (VARIANTS, {"methods": "emr"}, "either methods or variants"),
        (VARIANTS, {"only": "ful"}, "Did you mean 'full'"),
        ("variants = {a.lr = 1, b.lr = 2}", {"lr": 0.5}, "would be the same run"),
        ("variants = {a.memory_size = 1, b = {}}", {"method": "finetune"}, "the same run"),
        ("variants = {a.lr = 1, A.lr = 2}", {}, "would share a folder"),
        ("variants = {'..'.lr = 1}", {}, "needs a letter or a digit"),
        ("variants = {a.epoch = 1}", {}, "a: Unknown setting 'epoch'"),
        ("variants = {a.from_variant = 'b', b = {}}", {}, "no variant above it"),
        ("variants = ['emr']", {}, "'variants' must be a table"),
        ("variants.a = 'emr'", {}, "'variants.a' must be a table"),
        ("compare.seed = [1]", {}, "Did you mean 'seeds'"),
    ],
)
def test_bad_usage_writes_nothing(compare, toml, arguments, message):
    with pytest.raises(InputError, match=message):
        compare(toml, **arguments)
    assert not Path("out").exists()


def test_run_points_a_comparisons_file_to_compare(cli):
    result = cli("run", "--config", EXAMPLES / "kpn-table-2.toml")
    assert (result.exit_code, "dst-cl compare" in result.stderr) == (2, True)


PAPERS = {
    **{"kpn-table-2": 16, "kpn-table-3": 8, "kpn-table-4": 18, "kpn-table-5": 10},
    **{"trade-table-2": 10, "trade-table-3": 25, "trade-table-4": 10},
}


@pytest.mark.parametrize("name", PAPERS)
def test_each_table_of_the_papers_has_a_file_that_loads(name, registry, toy_data):
    path = EXAMPLES / f"{name}.toml"
    cells = cells_of(read_grid(path, {}, {}, registry), Path("out"), registry)
    assert len(cells) == PAPERS[name]
    presets = {cell.settings["backbone.name"]: cell.settings.get("preset") for cell in cells}
    assert {presets[each] for each in presets.keys() & {"somdst", "trade"}} == {"paper"}
    assert f"dst-cl compare --config examples/{name}.toml" in path.read_text()

"""Statistics, tables and exports of finished runs."""

import csv
import json
from math import sqrt
from pathlib import Path
from shutil import copytree, rmtree

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

import dst_cl
from dst_cl import Estimate, InputError, Protocol
from dst_cl.model.storage.atomic import write_json
from fakes import RUN, fake, fakes
from support import FIXTURES


class TestEstimate:
    def test_three_values_by_hand(self):
        three = Estimate((2.0, 4.0, 9.0))  # Squared deviations: 9 + 1 + 16.
        half = 4.302653 * sqrt(13 / 3)  # Student's table, at two degrees of freedom.
        assert (three.mean, three.spread) == (5, pytest.approx(sqrt(13)))
        assert three.interval == pytest.approx((5 - half, 5 + half))

    def test_two_values_by_hand(self):
        assert Estimate((-21.0, -19.0)).interval == pytest.approx((-32.7062, -7.2938), abs=1e-4)

    def test_one_value_has_no_spread(self):
        one = Estimate((7.0,))
        assert (one.mean, one.spread, one.interval) == (7, None, None)

    def test_a_tie_proves_nothing(self):
        tie = Estimate((0.1 + 0.2, 0.3))
        assert tie.interval is None

    @given(st.lists(st.integers(-100, 100), min_size=2, max_size=9, unique=True))
    def test_it_is_the_paired_t_interval(self, values):
        expected = ttest_rel(values, [0] * len(values))
        assert Estimate((*values,)).interval == pytest.approx((*expected.confidence_interval(),))
        assert Estimate((*values,)).p_value == pytest.approx(expected.pvalue)


@pytest.mark.usefixtures("unplotted")
class TestTables:
    def test_pairing_finds_what_the_spread_hides(self):
        summary = fakes(a=[10, 30, 50], b=[12, 33, 54])
        assert summary.markdown().split("\n\n")[1::2] == [
            "| Variant | Runs | Whole JGA |\n| --- | ---: | ---: |\n"
            "| a | 3 | 30.00 ± 20.00 |\n| b | 3 | **33.00 ± 21.00** |",
            "| Variant | Minus | Pairs | Whole JGA |\n| --- | --- | ---: | ---: |\n"
            "| b | a | 3 | +3.00\\* [0.52, 5.48] |",
        ]
        assert "Brackets hold a 95% confidence interval" in summary.markdown()
        assert r"b & a & $3$ & $+3.00^*\;[0.52, 5.48]$ \\" in summary.latex()
        assert r"a & $3$ & $30.00 \pm 20.00$ \\" in summary.latex()
        a, b = csv.DictReader(summary.csv().splitlines())
        assert (a["mean"], a["spread"], a["against"], a["high"]) == ("30.0", "20.0", "", "")
        assert (b["against"], b["pairs"], b["difference"]) == ("a", "3", "3.0")
        assert float(b["low"]) == pytest.approx(3 - 4.302653 / sqrt(3))

    def test_a_star_must_survive_holms_correction(self):
        """Alone, b has t = 3√3 at two degrees of freedom, so p = 1 - √(27/29) = 0.035."""
        summary = fakes(a=[10, 30, 50], b=[12, 33, 54], c=[11, 29, 51])
        assert "| b | a | 3 | +3.00 [0.52, 5.48] |" in summary.markdown()
        _, b, _ = csv.DictReader(summary.csv().splitlines())
        alone = 1 - sqrt(27 / 29)
        assert (float(b["p"]), float(b["holm_p"])) == pytest.approx((alone, 2 * alone))

    def test_one_seed_gives_an_interval_over_dialogues(self):
        """b is right in half of 100 dialogues, a in six fewer, and c recorded none."""
        for method, right in (("a", 44), ("b", 50), ("d", 44)):
            fake(f"runs/{method}", right, method)
            tallies = {f"d{n}": [2 * (n < right), 2] for n in range(100)}
            analysis = {"format": 2, "dialogues": {"taxi": tallies}}
            write_json(Path(f"runs/{method}/analysis.json"), analysis)
        fake("runs/c", 10, "c")
        summary = dst_cl.report("runs", metrics="slot_f1,whole_jga")
        lines = summary.markdown().split("\n\n")[-2].splitlines()
        assert lines[0] == "| Variant | Minus | Whole JGA | Difference | p |"
        assert lines[3].startswith("| b | a | 50.00 [40.00, 60.00] | +6.00 [2.00, 11.00] | 0.06")
        assert lines[4] == "| c | a | - | - | - |"
        b = [*csv.DictReader(summary.csv().splitlines())][3]
        assert (b["dialogues"], b["dialogues_mean_low"], b["dialogues_high"]) == (
            *("100", "40.0", "11.0"),
        )
        assert float(b["dialogues_p"]) == pytest.approx(2 / 2**6, abs=0.005)

    def test_sizes_count_what_the_model_holds(self, run):
        """The pointer keeps its encoder outside its modules."""
        small = {"backbone": "pointer", "tasks": "taxi,bus", "epochs": 1, "memory_size": 2}
        results = run(**small, method="emr", out="runs/emr", settings={"backbone.augment": 0})
        backbone = dst_cl.Tracker.load(results.folder).backbone
        weights = (*backbone.parameters(), *backbone.encoder.model.parameters())
        summary = dst_cl.report("runs")
        figures = summary.tables[0].rows[0].figures
        assert figures["parameters"].mean == (count := sum(each.numel() for each in weights))
        assert f"| {count:,} |" in summary.markdown()
        assert f"${count:,}$".replace(",", "{,}") in summary.latex()
        stored = json.loads((results.folder / "model/dialogues.json").read_text())["memory"]
        records = [json.dumps(d, separators=(",", ":")) for held in stored.values() for d in held]
        assert figures["stored_bytes"].mean == len("".join(records)) > 0
        assert figures["model_bytes"].mean > 4 * count

    def test_a_regularizers_state_is_stored_too(self, run):
        for method in ("ewc", "finetune"):
            run(method=method, epochs=1, out=f"runs/{method}")
        ewc, finetune = (row.figures for row in dst_cl.report("runs").tables[0].rows)
        assert finetune["stored_bytes"].mean == 0
        # A weight and an importance for each parameter, in four bytes each.
        assert ewc["stored_bytes"].mean > 8 * ewc["parameters"].mean > 0

    def test_a_name_in_csv_is_neither_a_formula_nor_an_escape_code(self):
        summary = fakes(a=[12], b=[10])
        (table,) = summary.tables
        rows = [evolve(row, name="=1+1\x1b[2J", against="@a") for row in table.rows]
        _, b = csv.DictReader(evolve(summary, tables=[evolve(table, rows=rows)]).csv().splitlines())
        assert (b["variant"], b["against"], b["difference"]) == ("'=1+1\\x1b[2J", "'@a", "-2.0")

    def test_a_single_seed_shows_no_spread(self):
        summary = fakes(a=[10], b=[12])
        assert "| b | a | 1 | +2.00 |" in summary.markdown()
        assert not {*"±["} & {*summary.markdown()}
        assert r"\pm" not in summary.latex()
        lines = csv.DictReader(summary.csv().splitlines())
        assert {line[key] for line in lines for key in ("spread", "low", "high")} == {""}

    def test_only_shared_seeds_are_paired(self):
        summary = fakes(a=[10, 20, None], b=[None, 25, 90], c=[None, None, 5])
        assert summary.tables[0].rows[1].differences["whole_jga"].values == (5,)
        assert "| c | a | 0 | - |" in summary.markdown()

    def test_the_baseline_can_be_chosen(self):
        fakes(a=[10], b=[12])
        a, b = dst_cl.report("runs", baseline="b").tables[0].rows
        assert (a.differences["whole_jga"].mean, b.against, b.differences) == (-2, None, {})

    @pytest.mark.parametrize(
        "changes",
        [
            {"unordered_fingerprint": "other"},
            {"protocol": Protocol(scope="given")},
            {"protocol": Protocol(selection="seen")},
            {"config": {"eval_split": "dev"}},
            {"start": {"restaurant": 1.0}},
        ],
    )
    def test_other_data_or_protocols_are_never_pooled(self, changes):
        fake("runs/a")
        fake("runs/b", seed=1, **changes)
        one, other = dst_cl.report("runs").tables
        assert [len(row.runs) for row in (*one.rows, *other.rows)] == [1, 1]
        assert one.caption.replace("Seed 0", "Seed 1") != other.caption

    def test_other_settings_are_other_rows_and_a_device_is_none(self):
        fake("runs/a", config={"lr": 0.1})
        fake("runs/b", seed=1, config={"lr": 0.1, "device": "cuda", "data": "elsewhere"})
        fake("runs/c", seed=2, config={"lr": 0.2})
        rows = dst_cl.report("runs").tables[0].rows
        assert {row.name: len(row.runs) for row in rows} == {"emr (lr=0.1)": 2, "emr (lr=0.2)": 1}

    def test_runs_from_other_models_are_other_rows(self):
        fake("runs/a", from_fingerprint="aa")
        fake("runs/b", seed=1, from_fingerprint="bb")
        rows = dst_cl.report("runs").tables[0].rows
        assert [row.name for row in rows] == ["emr (from=aa)", "emr (from=bb)"]

    def test_a_row_is_set_against_the_baseline_with_its_own_settings(self):
        for method in "ab":
            for lr in (1, 2):
                fake(f"runs/{method}{lr}", method=method, config={"lr": lr})
        (table,) = dst_cl.report("runs", baseline="b").tables
        assert [row.against for row in table.rows] == ["b (lr=1)", "b (lr=2)", None, "b (lr=1)"]
        assert "The rows differ in lr." in table.caption

    def test_links_are_followed_and_a_missing_metric_is_named(self, caplog):
        fake("elsewhere/a")
        Path("runs").mkdir()
        Path("runs/a").symlink_to(Path("elsewhere/a").absolute())
        assert len(dst_cl.report("runs", metrics="forward_transfer").tables) == 1
        assert caplog.messages == ["These runs have no forward_transfer."]

    def test_a_copy_is_no_second_seed(self, caplog):
        fake("runs/a")
        copytree("runs", "copy")
        summary = dst_cl.report("runs", "runs/a", "copy")
        assert (len(summary.tables[0].rows[0].runs), summary.report) == (1, Path("report.html"))
        assert caplog.messages == ["copy/a repeats runs/a, and is left out."]

    def test_names_are_escaped(self):
        fake("runs/a", method="[a_b] | 5% <i>")
        summary = dst_cl.report("runs")
        assert r"| [a_b] \| 5% \<i> |" in summary.markdown()
        assert r"{[}a\_b{]} \textbar{} 5\% \textless{}i\textgreater{} &" in summary.latex()


def test_a_stored_comparison_opens_whole():
    summary = dst_cl.report(FIXTURES / "comparison", out="r.html")
    then = [*csv.reader((FIXTURES / "comparison" / "tables.csv").read_text().splitlines())]
    now = [line[: len(then[0])] for line in csv.reader(summary.csv().splitlines())]
    assert now[:-1] == then
    assert now[-1][2:4] == ["emr", "stored_bytes"]
    # Format 1 recorded neither parameters nor dialogues, and finetune has lost its model.
    assert "| 0.08 | - |\n" in summary.markdown()
    assert not any(each in summary.markdown() for each in ("Parameters", "resampling"))
    assert all(each in Path("r.html").read_text() for each in ('class="wrong"', "Cosine"))


def test_a_report_says_what_is_missing(caplog):
    copytree(RUN, "runs/done")
    Path("runs/done/analysis.json").unlink()
    rmtree("runs/done/model", ignore_errors=True)
    write_json(Path("runs/begun/checkpoint/journal.json"), {})
    Path("runs/begun/config.toml").touch()
    page = dst_cl.report("runs").report.read_text()
    assert all(f"{name} is missing" in page for name in ("analysis.json", "model"))
    assert "runs/begun is unfinished" in caplog.text


@pytest.mark.parametrize(
    ("folders", "arguments", "message"),
    [
        (["missing"], {}, "missing: not a folder"),
        ([""], {}, "Name the folder"),
        (["empty"], {}, "holds no finished run"),
        (["foreign"], {}, r"results\.json: not a file of dst-cl"),
        (["newer"], {}, "Upgrade dst-cl"),
        (["runs"], {"baseline": "emt"}, "Did you mean 'emr'"),
        (["runs"], {"metrics": "jga"}, "Unknown metric"),
        (["runs"], {"out": "runs/a/results.json"}, r"must end in \.html"),
        (["runs"], {"out": "runs/a/results.json/r.html"}, r"results\.json"),
    ],
)
def test_bad_usage_names_its_cause(folders, arguments, message, unplotted):
    fake("runs/a")
    fake("newer/a", format=99)
    Path("empty").mkdir()
    write_json(Path("foreign/results.json"), {"accuracy": 1})
    with pytest.raises(InputError, match=message):
        dst_cl.report(*folders, **arguments)
    assert json.loads(Path("runs/a/results.json").read_text())["format"] == 1

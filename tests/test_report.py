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
from dst_cl import Estimate, InputError, Protocol, Results
from dst_cl.model.storage.atomic import write_json
from dst_cl_tools.reporting.page import Section
from support import FIXTURES

RUN = FIXTURES / "comparison" / "emr" / "seed-0"


@pytest.fixture
def unplotted(monkeypatch):
    """Plots take a second, and test_page.py looks at them."""
    monkeypatch.setattr(
        "dst_cl_tools.reporting.report.section_of",
        lambda table: Section(table=table, sheets=[], plots=[], details=[]),
    )


def fake(folder, jga=50.0, method="emr", seed=0, config=None, **changes):
    """A real run's results, with chosen figures."""
    real = Results.load(RUN)
    settings = {**real.config, "seed": seed, "method": {"name": method}, **(config or {})}
    results = evolve(real, config=settings, whole_jga=jga, **changes)
    write_json(Path(folder) / "results.json", results.to_dict())


def fakes(**by_method):
    for method, figures in by_method.items():
        for seed, jga in enumerate(figures):
            if jga is not None:
                fake(f"runs/{method}{seed}", jga, method, seed)
    return dst_cl.report("runs", metrics="whole_jga")


class TestEstimate:
    def test_three_values_by_hand(self):
        three = Estimate((2.0, 4.0, 9.0))  # Squared deviations: 9 + 1 + 16.
        half = 4.302653 * sqrt(13 / 3)  # Student's table, at two degrees of freedom.
        assert (three.mean, three.spread) == (5, pytest.approx(sqrt(13)))
        assert three.interval == pytest.approx((5 - half, 5 + half))
        assert not three.excludes_zero

    def test_two_values_by_hand(self):
        assert Estimate((-21.0, -19.0)).interval == pytest.approx((-32.7062, -7.2938), abs=1e-4)
        assert Estimate((-21.0, -19.0)).excludes_zero

    def test_one_value_has_no_spread(self):
        one = Estimate((7.0,))
        assert (one.mean, one.spread, one.interval, one.excludes_zero) == (7, None, None, False)

    def test_a_tie_proves_nothing(self):
        tie = Estimate((0.1 + 0.2, 0.3))
        assert (tie.interval, tie.excludes_zero) == (None, False)

    @given(st.lists(st.integers(-100, 100), min_size=2, max_size=9, unique=True))
    def test_it_is_the_paired_t_interval(self, values):
        expected = ttest_rel(values, [0] * len(values)).confidence_interval()
        assert Estimate((*values,)).interval == pytest.approx((*expected,))


@pytest.mark.usefixtures("unplotted")
class TestTables:
    def test_pairing_finds_what_the_spread_hides(self):
        summary = fakes(a=[10, 30, 50], b=[12, 33, 54])
        assert summary.markdown().split("\n\n")[1::2] == [
            "| Variant | Runs | Whole JGA |\n| --- | ---: | ---: |\n"
            "| a | 3 | 30.00 ± 20.00 |\n| b | 3 | 33.00 ± 21.00 |",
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
    assert summary.csv() == (FIXTURES / "comparison" / "tables.csv").read_text()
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

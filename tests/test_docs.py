import ast
import re
import runpy
import shlex
from pathlib import Path
from pkgutil import resolve_name
from shutil import copytree

import pytest
from attrs import fields_dict
from click.testing import CliRunner

import api_reference
from dst_cl import read_dialogues
from dst_cl.cli import main
from dst_cl.config.layers import read_layer
from dst_cl.config.plan import make_plan
from dst_cl.config.settings import Settings
from reference import PAGE, reference
from support import MODEL

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(path):
    return (ROOT / path).read_text(encoding="utf-8")


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)
    assert found
    return found


def test_the_tutorial_builds_the_example_package():
    files = (
        "dst_cl_example.py",
        "dst_cl_example_commands.py",
        "tests/test_contracts.py",
        "pyproject.toml",
    )
    package = "".join(text(f"examples/dst-cl-example/{name}") for name in files)
    for block in blocks("docs/plugins.md", "python")[:-2] + blocks("docs/plugins.md", "toml"):
        assert block in package


def test_the_example_script_runs(capsys):
    runpy.run_path(str(ROOT / "examples" / "compose_a_run.py"))
    assert "'taxi-destination': 'zoo'" in capsys.readouterr().out


def test_the_sample_files_are_valid(registry):
    Path("c.toml").write_text(blocks("docs/running.md", "toml")[0])
    assert (
        make_plan(read_layer(Path("c.toml")), {}, registry).config()["distill"]["cpd"][
            "temperature"
        ]
        == 4
    )
    Path("d.jsonl").write_text(blocks("docs/files.md", "json")[0])
    assert next(read_dialogues("d.jsonl")).slots == ("taxi-destination",)
    Path("d.csv").write_text(blocks("docs/files.md", "csv")[0])
    assert next(read_dialogues("d.csv")).turns[1].values["taxi-people"] == "2"


def test_the_conversation_example_runs(capsys):
    copytree(MODEL, "v2")
    exec(blocks("docs/domains.md", "python")[0])
    assert "taxi-destination museum" in capsys.readouterr().out


def test_every_setting_and_option_is_documented(registry):
    manual = "".join(text(page) for page in PAGES if page != api_reference.PAGE)
    bundled = [entry for entry in registry.entries() if entry.source == "dst-cl"]
    for options in (Settings, *(entry.component.Options for entry in bundled)):
        for name in fields_dict(options):
            assert re.search(rf"[`.]{name}[`=]", manual), name


def test_the_command_reference_is_what_help_prints():
    assert text(PAGE).split() == reference().split(), "Run: python tests/reference.py"


def test_the_api_reference_is_what_the_docstrings_say():
    current = api_reference.reference()
    assert text(api_reference.PAGE) == current, "Run: python tests/api_reference.py"


@pytest.mark.parametrize("module", api_reference.MODULES)
def test_every_public_function_and_class_has_a_docstring(module):
    names = api_reference.public_names(module)
    assert names
    for name, home in names.items():
        node, docstring = api_reference.definition(name, home)
        assert docstring or not isinstance(node, ast.FunctionDef | ast.ClassDef), name


def commands(page):
    """The arguments of each `dst-cl` command in the page's shell blocks."""
    shell = "".join(re.findall(r"```sh\n(.*?)```", text(page), re.DOTALL)).replace("\\\n", " ")
    found = re.findall(r"(?:^|bin/|-m )dst[-_]cl (.*)", shell, re.MULTILINE)
    return [shlex.split(each, comments=True) for each in found]


@pytest.fixture
def clone(encoder, toy_data, in_this_process, monkeypatch):
    """A working folder like a user's, in which data sets, encoders and runs are tiny."""
    copytree(ROOT / "examples", "examples")
    copytree(ROOT / "benchmarks", "benchmarks")
    copytree(encoder, "sentence-transformers/all-MiniLM-L6-v2")  # A folder wins over a download.
    Path("ablation.toml").write_text(blocks("docs/comparing.md", "toml")[0])
    monkeypatch.setattr(
        "dst_cl.training.schedule.Schedule.is_over", lambda self, *_: self.epoch > 0
    )
    monkeypatch.setattr("dst_cl.download", lambda benchmark, out, **_: out)


class Planned(BaseException):
    pass


def plan_only(*_, **__):
    raise Planned


@pytest.mark.usefixtures("clone")
class TestExamples:
    @pytest.mark.parametrize(
        "page", ["README.md", *(f"docs/{n}.md" for n in ("domains", "schemas", "calls", "running"))]
    )
    def test_commands_run(self, page):
        assert commands(page)
        for arguments in commands(page):
            result = CliRunner().invoke(main, arguments, "A taxi\n", catch_exceptions=False)
            assert result.exit_code == 0, (arguments, result.stderr)

    def test_the_example_of_calls_runs(self, capsys):
        exec(blocks("docs/calls.md", "python")[0], {})
        assert re.match(r"(repair|None) \d\.\d+", capsys.readouterr().out)

    def test_comparisons_run(self, cli, capsys):
        for arguments in commands("docs/comparing.md")[:-1]:  # The last is a whole table of KPN.
            assert cli(*arguments).exit_code == 0
        exec(blocks("docs/comparing.md", "python")[0], {"__name__": "__main__"})
        assert "| emr | finetune | 2 |" in capsys.readouterr().out

    @pytest.mark.parametrize("page", ["docs/results.md", "docs/scaling.md"])
    def test_long_commands_get_as_far_as_training(self, page, cli, monkeypatch):
        monkeypatch.setattr("dst_cl.workflows.run.run.run_stream", plan_only)
        monkeypatch.setattr("dst_cl_tools.comparing.compare.run_many", plan_only)
        training = [each for each in commands(page) if each[0] in ("run", "compare")]
        assert training
        for arguments in training:
            with pytest.raises(Planned):
                pytest.fail(cli(*arguments).stderr)

    @pytest.mark.parametrize(
        ("page", "place"),
        [
            ("README.md", -1),
            ("docs/scaling.md", -1),
            ("docs/plugins.md", -2),
            ("docs/plugins.md", -1),
        ],
    )
    def test_python_prints_a_figure(self, page, place, capsys):
        exec(blocks(page, "python")[place], {"__name__": "__main__"})
        assert re.search(r" \d+\.\d+\n$", capsys.readouterr().out)


class TestTranscripts:
    """With the real encoder and the shipped starter."""

    def test_the_readme_opens_with_a_call(self, capsys):
        exec(blocks("README.md", "python")[0], {})
        assert capsys.readouterr().out == blocks("README.md", "text")[0]

    def test_the_readmes_model_says_what_it_shows(self):
        copytree(ROOT / "examples", "examples")
        shown = blocks("README.md", "text")[1].splitlines()
        typed = "".join(f"{line[2:]}\n" for line in shown if line.startswith(">"))
        for arguments in commands("README.md"):
            if arguments[0] in ("learn", "track"):
                result = CliRunner().invoke(main, arguments, typed, catch_exceptions=False)

        def changes(lines):
            """Confidences move a little from one processor to another."""
            return [re.sub(r" \(\d+%\)", "", line) for line in lines if line[:1] in ("+", "~", "-")]

        assert changes(result.stdout.splitlines()) == changes(shown)

    def test_the_tutorial_leaves_the_repair_on_friday(self, capsys):
        copytree(ROOT / "examples", "examples")
        exec(blocks("docs/tutorial.md", "python")[0], {})
        first, second = (line.split(" ", 2) for line in capsys.readouterr().out.splitlines())
        assert (first[0], second[0]) == ("repair", "None")
        assert first[2] == second[2] == "{'part': 'chain', 'day': '2027-03-05'}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", text(page)):
        path = page.parent / target if target else page
        assert path.exists()
        assert not anchor or anchor in anchors(path)


def test_ci_runs_the_readmes_test_command():
    assert blocks("README.md", "sh")[1].strip() in text(".ci/run").replace(" --quiet", "")


def test_the_functions_that_a_batch_passes_exist():
    rows = re.findall(
        r"^\| \d+ \| `([\w.]+)` \| `([\w/]+)\.py`", text("docs/architecture.md"), re.M
    )
    assert len(rows) > 10
    for function, module in rows:
        assert callable(resolve_name(f"{module.replace('/', '.')}:{function}"))

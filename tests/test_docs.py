import re
import runpy
from pathlib import Path
from shutil import copytree

import pytest
from attrs import fields_dict

from dst_cl import read_dialogues
from dst_cl.config.layers import read_layer
from dst_cl.config.plan import make_plan
from dst_cl.config.settings import Settings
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
    files = ("dst_cl_example.py", "tests/test_contracts.py", "pyproject.toml")
    package = "".join(text(f"examples/dst-cl-example/{name}") for name in files)
    for block in blocks("docs/plugins.md", "python") + blocks("docs/plugins.md", "toml"):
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
    manual = "".join(map(text, PAGES))
    bundled = [entry for entry in registry.entries() if entry.source == "dst-cl"]
    for options in (Settings, *(entry.component.Options for entry in bundled)):
        for name in fields_dict(options):
            assert re.search(rf"[`.]{name}[`=]", manual), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#]+)", text(page)):
        assert (page.parent / target).exists()


def test_ci_runs_the_readmes_test_command():
    assert blocks("README.md", "sh")[1].strip() in text(".ci/run").replace(" --quiet", "")

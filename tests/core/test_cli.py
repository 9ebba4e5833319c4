import json
import subprocess
import sys
from pathlib import Path

import pytest

import dst_cl

TINY = [
    "--backbone",
    "trade",
    "--set",
    "backbone.width=8",
    "--set",
    "benchmark.dialogues=4",
    "--epochs",
    1,
]


def test_help_imports_no_torch():
    code = "import sys; from dst_cl.cli import main\n" + (
        "for a in (['--help'], ['--version'], ['run', '--help']): main(a, standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_every_public_name_exists():
    assert all(getattr(dst_cl, name) for name in dst_cl.__all__)


def test_results_go_to_standard_output_and_progress_to_standard_error(cli):
    result = cli("run", *TINY, "--out", "out")
    assert f"{dst_cl.Results.load('out').whole_jga:.2f}" in result.stdout
    assert "synthetic" in result.stdout
    assert "method kpn (recommended)" in result.stderr
    assert "left" in result.stderr
    assert "epoch" not in result.stdout


def test_a_terminal_gets_bars_with_the_time_left(cli, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    shown = cli("run", *TINY, "--tasks", "taxi").stderr
    assert "all tasks" in shown
    assert "━" in shown


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "--backbone", "somdts"], "Did you mean 'somdst'"),
        (["run", "--data", "absent.jsonl"], "absent.jsonl: no such file"),
        (["run", "--data", "bad.toml"], "no known format"),
        (["run", "--benchmark", "sgd", "--data", "."], "train/schema.json"),
        (["run", "--benchmark", "multiwoz", "--data", "."], "train_dials.json"),
        (["run", "--config", "bad.toml"], "bad.toml: not valid TOML"),
        (["run", "--device", "gpu"], "Unknown device"),
        (["run", "--device", "cuda:99"], "no device 'cuda:99'"),
        (["run", "--from", "."], "not a saved model"),
        (["run", "--encoder", "."], "Could not load the pretrained model"),
        (["run", "--resume"], "--out"),
        (["run", "--from", ""], "is empty"),
        (["data", "stats", "--set", "tasks=5"], "must be a list"),
        (["run", *TINY, "--out", "bad.toml"], "bad.toml"),
        (["run", *TINY, "--set", "backbone.vectors=absent.txt"], "absent.txt"),
        (["score", "absent.jsonl", "gold.jsonl"], "absent.jsonl"),
        (["data", "download", "demo"], "nothing to download"),
        (["data", "stats", "--tasks", "\x1b[31m"], "'\\x1b[31m'"),
    ],
)
def test_bad_input_gets_exit_2_and_one_message_and_leaves_no_run(cli, arguments, cause):
    Path("bad.toml").write_text("lr = ")
    result = cli(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.count("Error:") == 1
    assert cause in result.stderr.splitlines()[-1]
    assert [path.name for path in Path().rglob("*.*") if path.name != ".lock"] == ["bad.toml"]


def test_users_text_stays_text_in_tables(cli, write_lines):
    line = {"id": "d", "task": "[red]x\x1b[2J", "turns": [{"user": "", "state": {}}]}
    assert "[red]x\\x1b[2J" in cli("data", "stats", "--data", write_lines("d.jsonl", [line])).stdout


class TestPlugins:
    @pytest.fixture
    def install(self, tmp_path, monkeypatch):
        def install_plugin(name, code):
            info = tmp_path / f"{name}-1.0.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
            (info / "entry_points.txt").write_text(f"[dst_cl]\n{name} = {name}\n")
            (tmp_path / f"{name}.py").write_text(code)
            monkeypatch.syspath_prepend(tmp_path)

        return install_plugin

    def method(self, name):
        return (
            f"import dst_cl\nclass Mine(dst_cl.Method):\n    name = {name!r}\n"
            "@dst_cl.hookimpl\ndef dst_cl_components():\n    return [Mine]\n"
        )

    def test_a_broken_plugin_is_named_and_the_others_work(self, cli, install):
        install("works", self.method("mine"))
        install("crashes", "import no_such_module")
        install("unmarked", "def dst_cl_components(): return []")
        result = cli("plugins", "--json")
        sources = {each["name"]: each["source"] for each in json.loads(result.stdout)}
        assert (sources["mine"], sources["kpn"]) == ("works", "dst-cl")
        assert "'crashes'" in result.stderr
        assert "no_such_module" in result.stderr
        assert "@dst_cl.hookimpl" in result.stderr

    def test_a_duplicate_name_is_an_error(self, cli, install):
        install("rival", self.method("kpn"))
        result = cli("plugins")
        assert result.exit_code == 2
        assert "both dst-cl and rival" in result.stderr

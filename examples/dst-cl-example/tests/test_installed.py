import json
import subprocess
import sys

from dst_cl import Tracker, load_benchmark


def dst_cl(*arguments):
    command = [sys.executable, "-m", "dst_cl", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_program_names_the_source():
    sources = {each["name"]: each["source"] for each in json.loads(dst_cl("plugins", "--json"))}
    assert sources["longest"] == sources["logits"] == "dst-cl-example"


def test_a_run_keeps_the_longest_dialogues(tmp_path):
    small = ["--backbone", "trade", "--epochs", 1, "--set", "benchmark.dialogues=8"]
    ours = ["--memory", "longest", "--distill", "logits", "--memory-size", 3]
    dst_cl("run", *small, *ours, "--out", tmp_path)
    memory = Tracker.load(tmp_path).memory
    for task in load_benchmark("demo", settings={"benchmark.dialogues": 8}).tasks:
        (kept,) = memory[task.name]
        assert len(kept.turns) == max(len(dialogue.turns) for dialogue in task.train)


def test_the_command_is_listed_and_runs(tmp_path):
    turn = {"user": "Hello", "state": {}}
    records = [{"id": f"d{size}", "turns": [turn] * size} for size in (1, 3, 2)]
    (tmp_path / "d.json").write_text(json.dumps(records))
    assert "Find the longest dialogue" in dst_cl("--help")
    assert dst_cl("longest", tmp_path / "d.json") == "d3\n"

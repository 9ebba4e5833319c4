"""Writing on users' disks: no training is lost, no rights widen, and damage is noticed."""

import errno
import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

import dst_cl
from dst_cl import InputError, TrainingError
from dst_cl.cli import main
from dst_cl.model.devices import memory_advice
from dst_cl.model.storage.atomic import claimed, staged
from support import MODEL_OF_FORMAT_1

posix = pytest.mark.skipif(os.name != "posix", reason="It needs POSIX rights and limits.")

ROWS = [
    f"d{n},to the {place} {n},{place},2026-01-01 10:{n:02},NA,x\n"
    for n, place in enumerate(["zoo", "pub"] * 4)
]
TABLE = "dialogue_id,user,taxi-to,timestamp,taxi-people,extra\n" + "".join(ROWS)
READING = {"ignore_columns": ["timestamp", "extra"], "no_value": "NA"}


@pytest.fixture
def learn(registry):
    Path("t.csv").write_text(TABLE)

    def learn_toy(out="m", **arguments):
        quick = {"backbone": "toy", "epochs": 1, "progress": False, "registry": registry}
        if "from_model" not in arguments:
            quick |= {"method": "emr", **READING}
        return dst_cl.learn("t.csv", out=out, **quick | arguments).folder

    return learn_toy


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr("dst_cl.training.trainer.Trainer.learn", lambda *_: pytest.fail("Trained"))


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def drafts():
    return [*Path().rglob(".partial-*")]


def test_a_model_reads_a_table_as_it_did_when_it_learned(learn, registry):
    learn()
    assert dst_cl.evaluate("m", "t.csv", registry=registry).dialogues == 8
    assert dst_cl.Tracker.load(learn("m2", from_model="m"), registry=registry).slots == ("taxi-to",)


@pytest.mark.parametrize(
    "command",
    ["data check t.csv", "data convert t.csv", "data stats --data t.csv", "score p t.csv"],
)
def test_commands_take_the_options_for_tables(cli, command):
    Path("t.csv").write_text(TABLE)
    lines = (json.dumps({"id": f"d{n}", "turn": 0, "state": {}}) for n in range(8))
    Path("p").write_text("\n".join(lines))
    assert "--no-value NA" in cli(*command.split()).stderr
    assert "--ignore-column timestamp" in cli(*command.split(), "--no-value", "NA").stderr
    flags = "--no-value NA --ignore-column timestamp --slot-column extra"
    assert cli(*command.split(), *flags.split()).exit_code == 0


def test_a_run_records_the_options_for_tables(run):
    Path("t.csv").write_text(TABLE)
    results = run(data="t.csv", epochs=1, **READING)
    assert (results.config["no_value"], [*results.scores.slots]) == (["NA"], ["taxi-to"])
    with pytest.raises(TypeError, match="ignore_column"):
        run(data="t.csv", ignore_column="timestamp")


def test_data_without_a_slot_is_a_finding(write_lines):
    data = write_lines("d.jsonl", [{"id": "d", "turns": [{"user": "Hi", "state": {}}]}])
    assert [finding.kind for finding in dst_cl.check_data(data).findings] == ["no_slots"]


@posix
@pytest.mark.parametrize("out", ["volume", "link", "."])
def test_an_empty_folder_is_filled_and_not_replaced(learn, registry, monkeypatch, out):
    """A mount point cannot be replaced, and nor can a folder on Windows."""
    volume = Path("volume").resolve()
    (volume / "lost+found").mkdir(parents=True)
    volume.chmod(0o700)
    Path("link").symlink_to("volume")
    inode = volume.stat().st_ino
    if out == ".":
        tracker = dst_cl.Tracker.load(learn(), registry=registry)
        monkeypatch.chdir(volume)
        tracker.save(out)
    else:
        learn(out)
    assert (volume.stat().st_ino, mode(volume), drafts()) == (inode, 0o700, [])
    assert dst_cl.Tracker.load(volume, registry=registry).slots == ("taxi-to",)


@pytest.mark.parametrize("exists", [False, True])
def test_a_second_writer_stops_before_training(learn, no_training, exists):
    if exists:
        Path("m").mkdir()
    with claimed(Path("m")):
        with pytest.raises(InputError, match="Another process is writing m"):
            learn()
        with claimed(Path("beside")), pytest.raises(InputError, match="Another process"):
            learn()
    assert (drafts(), Path("m").exists()) == ([], exists)


@posix
@pytest.mark.parametrize("backbone", ["toy", "pointer"])
def test_a_full_disk_is_named_before_training(learn, small, no_training, backbone):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100 if backbone == "toy" else 40_000, limits[1]))
    try:
        with pytest.raises(OSError, match="Could not write m: File too large") as raised:
            learn(backbone=backbone, settings=small[backbone])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (raised.value.errno, drafts(), Path("m").exists()) == (errno.EFBIG, [], False)


def test_running_out_of_memory_on_a_cpu(cli, monkeypatch):
    def allocate(*_, **__):
        torch.empty(2**60, dtype=torch.uint8)

    with pytest.raises(TrainingError, match="micro_batch_size"), memory_advice():
        allocate()
    monkeypatch.setattr(dst_cl.Tracker, "load", allocate)
    result = cli("track", "m")
    assert (result.exit_code, result.stderr) == (1, "Error: The machine ran out of memory.\n")


@posix
@pytest.mark.parametrize("umask", [0o022, 0o077])
def test_new_files_follow_the_umask_and_old_ones_keep_their_rights(learn, umask):
    before = os.umask(umask)
    try:
        folder = learn()
        for path in (folder, *folder.rglob("*")):
            assert mode(path) == (0o777 if path.is_dir() else 0o666) & ~umask
        (folder / "dialogues.json").chmod(0o600)
        dst_cl.remove_from_memory(folder, dst_cl.list_memory(folder)[0].dialogue.id)
    finally:
        os.umask(before)
    assert mode(folder / "dialogues.json") == 0o600


KILLED = """
import os, pathlib
from dst_cl.model.storage.atomic import staged
with staged(pathlib.Path("killed")) as draft:
    draft.write_text("Users' words")
    os._exit(9)
"""


def test_the_next_write_removes_what_a_killed_one_left(learn):
    assert subprocess.call([sys.executable, "-c", KILLED]) == 9
    Path(".partial-release", "m").mkdir(parents=True)
    Path(".partial-of-another-program").mkdir()
    assert len(drafts()) == 3
    with staged(Path("alive")) as draft:
        draft.write_text("Kept")
        learn()
    assert (Path("alive").read_text(), drafts()) == ("Kept", [Path(".partial-of-another-program")])


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("model.json", "taxi-to", "taxi-ta"),
        ("model.json", '"format": 3', '"format": 1'),
        ("model.json", '"checksum"', '"chacksum"'),
        ("dialogues.json", "to the", "to tha"),
        ("dialogues.json", '"checksum"', '"chacksum"'),
    ],
)
def test_one_changed_letter_is_refused(learn, registry, name, old, new):
    file = learn() / name
    text = file.read_text()
    file.write_bytes(text.replace("\n", "\r\n").encode())  # As git may check it out.
    assert dst_cl.Tracker.load("m", registry=registry).slots == ("taxi-to",)
    file.write_text(text.replace(old, new, 1))
    with pytest.raises(InputError, match=f"damaged: {name} has changed"):
        dst_cl.Tracker.load("m", registry=registry)


def test_erasing_from_a_model_of_format_1_leaves_it_whole():
    shutil.copytree(MODEL_OF_FORMAT_1, "m")
    first, *rest = dst_cl.list_memory("m")
    dst_cl.remove_from_memory("m", first.dialogue.id, task=first.dialogue.task)
    assert dst_cl.list_memory("m") == rest


def test_track_and_predict_say_which_turn_was_cut(cli, write_lines):
    turns = [{"user": "hello"}, {"user": "very long " * 2000}]
    result = cli(
        "predict", MODEL_OF_FORMAT_1, write_lines("d.jsonl", [{"id": "d", "turns": turns}])
    )
    lines = map(json.loads, result.stdout.splitlines())
    assert [line.get("truncated", False) for line in lines] == [False, True]
    assert "first turn 1 of 'd'" in result.stderr
    typed = "".join(f"{turn['user']}\n" for turn in turns)
    assert (
        CliRunner()
        .invoke(main, ["track", str(MODEL_OF_FORMAT_1)], typed)
        .stderr.count("cut this turn")
        == 1
    )


def test_a_report_refuses_stored_dialogues_that_have_lost_their_checksum(run):
    folder = run(tasks="taxi", epochs=1, method="emr").folder
    stored = folder / "model" / "dialogues.json"
    document = json.loads(stored.read_text())
    del document["checksum"]
    stored.write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"dialogues\.json has changed"):
        dst_cl.report(folder)

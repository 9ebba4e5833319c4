"""The corpus, its checker, and the way from its text to a starter."""

import runpy
import sys
from pathlib import Path

import pytest

import dst_cl
from dst_cl import Tracker
from dst_cl_contrib.pointer.starter import Starter
from support import ROOT

CORPUS = ROOT / "starter" / "corpus"
TOOLS = """function wash: Order a wash
  bags integer required: How many bags
  speed enum(slow|fast): How fast
  extras list:
chat
"""


@pytest.fixture(autouse=True)
def _scripts(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(ROOT / "starter"), *sys.path])


def read(path):
    return runpy.run_path(ROOT / "starter" / "written.py")["read_business"](path)


def written(lines):
    Path("b.txt").write_text(TOOLS + lines, encoding="utf-8")
    return read(Path("b.txt"))


def test_the_corpus_has_no_fault_and_no_business_twice():
    from written import read_business

    businesses = [*map(read_business, CORPUS.glob("*/*.txt"))]
    turns = [turn for each in businesses for chat in each.chats for turn in chat]
    assert [fault for each in businesses for fault in each.faults] == []
    assert len({each.name for each in businesses}) == len(businesses)
    assert sum(turn.is_hard for turn in turns) > len(turns) / 3 > 5000


def test_marks_become_states():
    (chat,) = written(
        "U(wash): [bags:two] with [extras:starch] and [extras:soap]\n"
        "A: Fast?\n"
        "U(wash, accept): yes, no starch {speed=fast} {extras-:starch}\n"
        "A(done wash): Done.\n"
        "U(wash, new): and [bags:1] more\n"
        "U(wash, drop): or not\n"
    ).chats
    assert chat[0].user == "two with starch and soap"
    assert [turn.state.get("wash") for turn in chat] == [
        {"bags": ["two"], "extras": ["starch", "soap"]},
        {"bags": ["two"], "extras": ["soap"], "speed": ["fast"]},
        {"bags": ["1"]},
        None,
    ]


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("U(dry): hello", "unknown function"),
        ("U(wash): [sacks:2]", "no parameter 'sacks'"),
        ("U(wash): [speed=asap:now]", "takes one of"),
        ("U(wash): that many {bags:9}", "no earlier turn says '9'"),
        ("U(none): [bags:2]", "for no function"),
        ("U(wash): [bags:2 please", "broken"),
    ],
)
def test_a_bad_line_is_named(line, fault):
    (found,) = written(line).faults
    assert found.startswith("b.txt:6: ")
    assert fault in found


@pytest.mark.parametrize("flags", [[], ["--frozen"]])
def test_the_command_trains_a_starter_that_a_model_keeps(cli, encoder, flags):
    from convert import businesses

    for part, split in (("train", "train"), ("calibration", "dev")):
        catalogue = next(businesses(CORPUS / part, split))
        catalogue.dialogues = catalogue.dialogues[:8]
        catalogue.write(Path("data"))
    arguments = ["starter", "data", "--updates", 2, "--encoder", encoder, *flags, "--out", "s"]
    assert cli(*arguments).exit_code == 0
    starter, tuned = Starter.load("s"), not flags
    assert [*map(bool, (starter.tuning, starter.chooser, starter.router))] == [
        tuned,
        tuned,
        not tuned,
    ]

    tools = Path("data", f"{catalogue.name}.tools.json")
    dst_cl.learn(schema=tools, encoder=encoder, starter="s", out="m", progress=False)
    kept = Starter.load("m")
    for ours, theirs in ((starter.network, kept.network), (starter.tuning, kept.tuning)):
        assert ours.keys() == theirs.keys()
        assert all(ours[name].equal(theirs[name]) for name in ours)
    tracker = Tracker.load("m")
    (answer,) = tracker.backbone.track(
        [tracker.begin(tracker.given([]))], [dst_cl.Exchange(user="hi")]
    )
    assert (answer.choice is not None) == tuned

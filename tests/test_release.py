"""What the first release promised: its names, its flags, and its unfinished runs."""

import json
import shutil

import pytest

import dst_cl
import interface
from support import FIXTURES, MODEL

RELEASED = json.loads((FIXTURES / "interface.json").read_text())
UNFINISHED = json.loads((FIXTURES / "unfinished" / "runs.json").read_text())


def still_callable(old, new):
    """Old parameters keep their kinds, places and defaults, and new ones are optional."""
    old, new = ([each.split() for each in listed] for listed in (old, new))
    before, now = ({name: rest for name, *rest in listed} for listed in (old, new))
    places = [[name for name, kind, *_ in each if "POSITIONAL" in kind] for each in (old, new)]
    return (
        all(now.get(name, [])[: len(rest)] == rest for name, rest in before.items())
        and places[1][: len(places[0])] == places[0]
        and all(now[n][1:] or now[n][0].startswith("VAR") for n in now.keys() - before.keys())
    )


def test_released_names_take_the_arguments_that_they_took():
    now = interface.names()
    broken = [
        name
        for name, old in RELEASED["names"].items()
        # Tracker's constructor is documented as not public.
        if name not in now or not (name == "Tracker" or still_callable(old, now[name]))
    ]
    assert not broken


def test_released_commands_keep_their_flags():
    now = interface.commands()
    lost = {name: {*old} - {*now.get(name, ())} for name, old in RELEASED["commands"].items()}
    assert now.keys() >= lost.keys()
    assert not {name: flags for name, flags in lost.items() if flags}


class Losses(dst_cl.Observer):
    def __init__(self):
        super().__init__()
        self.seen = []

    def updated(self, loss):
        self.seen.append(loss)


@pytest.mark.parametrize(
    ("name", "repeated"), [*((name, True) for name in UNFINISHED), ("pointer", False)]
)
def test_an_unfinished_run_of_the_release_trains_on_as_it_did(tmp_path, name, repeated):
    shutil.copytree(FIXTURES / "unfinished", tmp_path, dirs_exist_ok=True)
    shutil.copytree(MODEL / "backbone" / "encoder", "encoder")
    arguments, losses = UNFINISHED[name]["arguments"] if repeated else {}, Losses()
    results = dst_cl.run(**arguments, out=name, resume=True, observer=losses, progress=False)
    assert losses.seen == pytest.approx(UNFINISHED[name]["losses"], rel=2e-3)
    assert dst_cl.run(**arguments, out=name, resume=True, progress=False) == results

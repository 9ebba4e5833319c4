"""Runs that the first release left unfinished."""

import json
import shutil

import pytest

import dst_cl
from support import FIXTURES, MODEL_OF_FORMAT_1, contents

UNFINISHED = json.loads((FIXTURES / "unfinished" / "runs.json").read_text())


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
    shutil.copytree(MODEL_OF_FORMAT_1 / "backbone" / "encoder", "encoder")
    arguments, losses = UNFINISHED[name]["arguments"] if repeated else {}, Losses()
    results = dst_cl.run(**arguments, out=name, resume=True, observer=losses, progress=False)
    assert losses.seen == pytest.approx(UNFINISHED[name]["losses"], rel=2e-3)
    assert dst_cl.run(**arguments, out=name, resume=True, progress=False) == results


def test_data_that_now_reads_otherwise_is_refused_with_the_cause_and_nothing_is_lost(tmp_path):
    shutil.copytree(FIXTURES / "unfinished", tmp_path, dirs_exist_ok=True)
    data, before = tmp_path / "unsplit.jsonl", contents(tmp_path / "files")
    data.write_text(data.read_text().replace('"user": "', '"user": "So, ', 1))
    with pytest.raises(dst_cl.InputError, match=r"this release reads more.*another --out"):
        dst_cl.run(out="files", resume=True, progress=False)
    assert before.items() <= contents(tmp_path / "files").items()

import hashlib
import json
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from zipfile import ZipFile

import pytest

from dst_cl import load_benchmark
from dst_cl_plugins.benchmarks.sgd import SHARDS, TASKS, Sgd


@pytest.fixture
def serve(tmp_path_factory, monkeypatch):
    """Zips files onto a local server, and gives the address and the checksum."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    root = tmp_path_factory.mktemp("served")
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)
    )
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(files):
        with ZipFile(root / "data.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        checksum = hashlib.sha256((root / "data.zip").read_bytes()).hexdigest()
        return f"http://127.0.0.1:{server.server_port}/data.zip", checksum

    yield publish
    server.shutdown()
    server.server_close()


def multiwoz(count=10438):
    log = [{"text": "hi"}, {"text": "yes", "metadata": {"hotel": {"semi": {"area": "east"}}}}]
    names = [f"{number}.json" for number in range(count)]
    return {
        "MultiWOZ_2.1/data.json": json.dumps({name: {"log": log} for name in names}),
        "MultiWOZ_2.1/valListFile.txt": "\n".join(names[:1000]),
        "MultiWOZ_2.1/testListFile.txt": "\n".join(names[1000:2000]),
    }


def test_a_download_is_ready_to_use_and_never_overwritten(cli, serve):
    url, checksum = serve(multiwoz())
    result = cli("data", "download", "multiwoz", "--url", url, "--sha256", checksum)
    assert Path(result.stdout.strip()) == Path("data/multiwoz")
    assert load_benchmark("multiwoz", "data/multiwoz").stats()["dialogues"]["dev"] == 1000
    assert [*Path("data").iterdir()] == [Path("data/multiwoz")]
    assert "exists" in cli("data", "download", "multiwoz", "--url", url).stderr


@pytest.mark.parametrize("out", [".", "../link"])
def test_an_empty_folder_is_filled_in_place(cli, serve, monkeypatch, out):
    url, _ = serve(multiwoz(3))
    monkeypatch.setattr("dst_cl_plugins.benchmarks.multiwoz.MultiWoz.verify", lambda *_: None)
    Path("volume").mkdir()
    Path("link").symlink_to("volume")
    monkeypatch.chdir("volume")
    assert cli("data", "download", "multiwoz", "--out", out, "--url", url).exit_code == 0
    assert {each.name for each in Path().iterdir()} == {Path(name).name for name in multiwoz(3)}


def test_a_bad_download_leaves_nothing(cli, serve):
    url, _ = serve(multiwoz(2001))
    for flags, message in (
        ([url], "does not hold the expected data"),
        ([url, "--sha256", "0" * 64], "does not match"),
        ([url + ".gone"], "404"),
        ([url.removesuffix("data.zip")], "not a zip file"),
    ):
        result = cli("data", "download", "multiwoz", "--out", "here", "--url", *flags)
        assert (result.exit_code, [*Path().iterdir()]) == (2, [])
        assert message in result.stderr


def test_sgd_is_checked_by_its_dialogue_ids(cli, serve):
    services = [{"service_name": name, "intents": []} for task in TASKS for name in task.split("-")]
    files = {f"{part}/dialogues_{n:03}.json": "[]" for part in SHARDS for n in SHARDS[part]}
    files["train/schema.json"] = json.dumps(services)
    url, _ = serve({f"{Sgd.archive.folder}/{name}": content for name, content in files.items()})
    assert "checksum of its dialogue ids" in cli("data", "download", "sgd", "--url", url).stderr

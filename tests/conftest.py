import json
import os
import re
import shutil
import string
from itertools import count
from pathlib import Path

import pytest
import torch
from attrs import evolve
from click.testing import CliRunner
from hypothesis import settings

import dst_cl
from dst_cl.cli import main
from dst_cl.testing import ToyBackbone, ToyBenchmark

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # The models here are too small to gain from a second thread.


@pytest.fixture(autouse=True)
def _own_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a one-layer BERT with random weights, which knows the demo's words."""
    from transformers import BertConfig, BertModel, BertTokenizer

    turns = [t for task in dst_cl.load_benchmark("demo").tasks for d in task.train for t in d.turns]
    text = " ".join(f"{turn.system} {turn.user}" for turn in turns) + " Rome Paris Kitchen Wi Fi"
    words = sorted({*re.findall("[a-z]+", text.lower())})
    letters = string.ascii_lowercase + string.digits
    pieces = [*words, *letters, *string.punctuation, *(f"##{letter}" for letter in letters)]
    tokens = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces])
    folder = tmp_path_factory.mktemp("encoder")
    BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(folder)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
    )
    torch.manual_seed(0)
    BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def seq2seq(tmp_path_factory, encoder):
    """The folder of a one-layer T5 with random weights, which knows the same words."""
    from transformers import AutoTokenizer, T5Config, T5ForConditionalGeneration, T5Tokenizer

    words = sorted(AutoTokenizer.from_pretrained(encoder).vocab)
    pieces = ["<pad>", "</s>", "<unk>", "▁", *string.printable.strip()]
    pieces += [f"▁{word}" for word in words if word.isalpha()]
    tokenizer = T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0)
    folder = tmp_path_factory.mktemp("seq2seq")
    tokenizer.save_pretrained(folder)
    sizes = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 1, "num_heads": 2}
    torch.manual_seed(0)
    config = T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes)
    T5ForConditionalGeneration(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def small(encoder, seq2seq):
    """Settings that make each bundled backbone tiny."""
    return {
        "somdst": {"backbone.encoder": encoder},
        "trade": {"backbone.width": 32, "backbone.word_pieces": ""},
        "pointer": {"backbone.encoder": encoder, "backbone.width": 32, "backbone.augment": 8},
        "t5": {"backbone.encoder": seq2seq, "backbone.max_value_tokens": 2},
        "toy": {},
    }


@pytest.fixture(scope="session")
def registry():
    installed = dst_cl.Registry.installed()
    installed.add(ToyBackbone)
    installed.add(ToyBenchmark)
    return installed


@pytest.fixture
def run(registry, small, tmp_path):
    """`dst_cl.run`, by default with the toy backbone on the toy stream, in a new folder."""
    numbers = count()

    def run_small(backbone="toy", settings=None, **arguments):
        if "data" not in arguments:
            arguments.setdefault("benchmark", "toy")
        arguments.setdefault("out", tmp_path / f"run-{next(numbers)}")
        name = backbone if isinstance(backbone, str) else backbone.name
        return dst_cl.run(
            backbone=backbone,
            settings={"precision": "fp32", **small.get(name, {}), **(settings or {})},
            **{"progress": False, "registry": registry, "device": "cpu", **arguments},
        )

    return run_small


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """Training and evaluation take the paths that they take on CUDA, but on the CPU."""
    monkeypatch.setattr("dst_cl.model.devices.Compute.on_gpu", True)


@pytest.fixture
def in_this_process(monkeypatch):
    """A comparison's runs start no process, each of which takes seconds to import PyTorch."""
    monkeypatch.setattr(
        "dst_cl_tools.many.run_many.locally", lambda jobs, _: (job.work() for job in jobs)
    )


@pytest.fixture
def unplotted(monkeypatch):
    """Plots take a second, and test_report_page.py looks at them."""
    from dst_cl_tools.reporting.page import Section

    monkeypatch.setattr(
        "dst_cl_tools.reporting.report.section_of",
        lambda table: Section(table=table, sheets=[], plots=[], details=[]),
    )


@pytest.fixture
def toy_data(monkeypatch):
    """Every benchmark gives the toy stream, with a fingerprint of its own."""
    toy = dst_cl.load_benchmark(ToyBenchmark())

    def load(benchmark, *_):
        first, *rest = toy.tasks
        mark = evolve(first.train[0], id=f"{benchmark.name} {benchmark.options}")
        return evolve(toy, tasks=(evolve(first, train=(mark, *first.train[1:])), *rest))

    for module in ("dst_cl.config.plan", "dst_cl_tools.data.loading"):
        monkeypatch.setattr(f"{module}.load_stream", load)


@pytest.fixture
def cli():
    def invoke(*arguments):
        return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)

    return invoke


@pytest.fixture
def write_lines(tmp_path):
    def write(name, records):
        lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        (tmp_path / name).write_text(lines, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def real_data():
    if "DST_CL_TEST_DATA" not in os.environ:
        pytest.skip("DST_CL_TEST_DATA does not name a folder of real data")
    return Path(os.environ["DST_CL_TEST_DATA"])


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    offline = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("DST_CL_NEEDS_BROWSER") else pytest.skip)("No Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=offline)


@pytest.fixture(scope="session")
def clinic_model(tmp_path_factory):
    from clinic import save_model

    return save_model(tmp_path_factory.mktemp("clinic") / "model")

"""The toolkit for backbones, and the kinds of Hugging Face model that it opens or refuses."""

import copy
import json
import math
import shutil
from pathlib import Path

import pytest
import torch
import transformers

from dst_cl import Exchange, InputError, Scope
from dst_cl.config import plain_options
from dst_cl.training.gradients import total
from dst_cl_contrib.t5.backbone import T5
from dst_cl_plugins.backbones.somdst.backbone import SomDst
from dst_cl_plugins.backbones.trade.backbone import Trade
from dst_cl_plugins.toolkit import Pretrained, padded, tokenize
from support import batch_of, grown, said

BERT_SIZES = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 16}
BART_SIZES = {
    f"{side}_{key}": size
    for side in ("encoder", "decoder")
    for key, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 16}.items()
} | {"d_model": 16}


@pytest.fixture
def tiny(tmp_path):
    """Saves a model of any kind with random weights, beside the tokenizer of another."""

    def save(kind, tokenizer, missing_rows=0, **options):
        tokenizer, folder = transformers.AutoTokenizer.from_pretrained(tokenizer), tmp_path / kind
        tokenizer.save_pretrained(folder)
        options = {"vocab_size": len(tokenizer) - missing_rows, "pad_token_id": 0, **options}
        config = transformers.AutoConfig.for_model(kind, **options)
        seq2seq = config.is_encoder_decoder
        auto = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModel
        auto.from_config(config).save_pretrained(folder)
        return str(folder)

    return save


def trains_tracks_and_reopens(backbone, folder):
    grown(backbone, ["a-x"])
    turns = [said("in Rome", a_x="Rome"), said("no I want Paris now", a_x="Paris")]
    with torch.autocast("cpu", torch.bfloat16):
        losses = backbone(batch_of(backbone, ["a-x"], *turns), backbone.provides).losses
    loss = sum(each.total for each in losses.values())
    loss.backward()
    assert math.isfinite(loss.item())

    folder.mkdir()
    backbone.save(folder)
    # As a model is opened: with its recorded options, and without the encoder that it began from.
    shutil.rmtree(backbone.options.encoder)
    reopened = type(backbone)(**plain_options(backbone.options))
    reopened.load(folder)
    reopened.load_state_dict(backbone.state_dict())
    with torch.no_grad():
        first, second = (
            each.eval().track([each.start(Scope(("a-x",)))], [Exchange(user="in Rome")])[0]
            for each in (backbone, reopened)
        )
    assert (first.state, first.confidence) == (second.state, second.confidence)
    # Random weights may track nothing, and then any two models agree.
    first, second = (
        total(each(batch_of(each, ["a-x"], *turns)).losses) for each in (backbone, reopened)
    )
    assert first.item() == pytest.approx(second.item())


def test_padding():
    assert padded([[1, 2], [3]], -1).tolist() == [[1, 2], [3, -1]]
    assert padded([[], []], 0).tolist() == [[0], [0]]


def test_offsets_leave_out_the_space_before_a_word():
    from tokenizers import Tokenizer, models, pre_tokenizers

    backend = Tokenizer(models.WordLevel({"?": 0, "▁in": 1, "▁San": 2, "▁Remo": 3}, "?"))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    assert backend.encode("in San Remo").offsets[1] == (2, 6)
    text = tokenize(transformers.PreTrainedTokenizerFast(tokenizer_object=backend), "in San Remo")
    assert text.offsets == ((0, 2), (3, 6), (7, 11))
    assert [*text.spans_of("san remo")] == [(1, 2)]
    assert text.spelling(1, 2) == "San Remo"


@pytest.mark.parametrize(
    ("kind", "options"), [("modernbert", {}), ("longformer", {"attention_window": [4, 8, 4]})]
)
def test_a_cut_encoder_is_saved_and_reopened(tiny, encoder, tmp_path, kind, options):
    whole = Pretrained.encoder(
        tiny(kind, encoder, num_hidden_layers=3, **BERT_SIZES, **options), ""
    )
    model, ids = whole.first_layers(2).load_model(), torch.tensor([[5, 6, 7, 8]])
    model.save_pretrained(tmp_path / "cut")
    whole.tokenizer.save_pretrained(tmp_path / "cut")
    reopened = Pretrained.encoder(tmp_path / "cut", "").load_model()
    assert (whole.config.num_hidden_layers, reopened.config.num_hidden_layers) == (3, 2)
    assert torch.equal(reopened(ids).last_hidden_state, model(ids).last_hidden_state)


@pytest.mark.parametrize("kind", ["deberta", "deberta-v2", "modernbert"])
def test_somdst_on_other_encoders(tiny, encoder, tmp_path, kind):
    relative = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]} if "deb" in kind else {}
    folder = tiny(kind, encoder, num_hidden_layers=1, **BERT_SIZES, **relative)
    trains_tracks_and_reopens(SomDst(encoder=folder, max_value_tokens=2), tmp_path / "saved")


def test_t5_on_a_summariser_whose_last_token_has_no_embedding(tiny, seq2seq, tmp_path):
    """As bart-large-cnn, whose configuration also asks for beams and long texts."""
    folder = tiny("bart", seq2seq, missing_rows=1, **BART_SIZES)
    file = Path(folder, "config.json")
    asked = {"num_beams": 4, "min_length": 56, "no_repeat_ngram_size": 3, "forced_bos_token_id": 0}
    file.write_text(json.dumps(json.loads(file.read_text()) | asked))
    trains_tracks_and_reopens(T5(encoder=folder, max_value_tokens=2), tmp_path / "saved")


def test_t5_on_mbart_which_names_no_start_token(tiny, seq2seq, tmp_path):
    folder = tiny("mbart", seq2seq, **BART_SIZES)
    trains_tracks_and_reopens(T5(encoder=folder, max_value_tokens=2), tmp_path / "saved")


def test_byt5_is_refused_with_the_reason(seq2seq, tmp_path):
    transformers.ByT5Tokenizer().save_pretrained(tmp_path)
    shutil.copy(Path(seq2seq, "config.json"), tmp_path)
    with pytest.raises(InputError, match=r"where each token stands.*ByT5Tokenizer does not"):
        T5(encoder=str(tmp_path)).initialize()


def test_a_copy_of_a_model_flattens_its_recurrent_weights(monkeypatch):
    model, flattened = grown(Trade(width=8), ["a-x"]), []
    monkeypatch.setattr(torch.nn.GRU, "flatten_parameters", lambda gru: flattened.append(gru))
    twin = copy.deepcopy(model)
    assert {*flattened} == {twin.encoder.forwards, twin.encoder.backwards, twin.decoder.gru}


def test_a_hub_models_revision_is_chosen_and_recorded(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    default, old, new = (
        SomDst().options.encoder,
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        "f" * 40,
    )
    for name in ("some/model", default):
        cached = tmp_path / f"models--{name.replace('/', '--')}"
        (cached / "refs").mkdir(parents=True)
        for shift, (branch, commit) in enumerate({"v1": old, "main": new}.items()):
            (cached / "refs" / branch).write_text(commit)
            model = transformers.AutoModel.from_pretrained(encoder)
            model.pooler.dense.bias.data.fill_(shift)
            model.save_pretrained(shutil.copytree(encoder, cached / "snapshots" / commit))

    cases = {"some/model": new, "some/model@v1": old, f"some/model@{old}": old}
    for source, commit in (cases | {default: old, f"{default}@main": new}).items():
        model = Pretrained.encoder(source, "any").load_model()
        assert model.pooler.dense.bias[0] == (commit == new)
        model.save_pretrained("saved")
        recorded = json.loads(Path("saved/config.json").read_text())["hub_source"]
        assert recorded == f"{source.partition('@')[0]}@{commit}"
    with pytest.raises(InputError, match="some/model@v2"):
        Pretrained.encoder("some/model@v2", "any")
    shutil.copytree(encoder, "folder@v1")
    assert not hasattr(Pretrained.encoder("folder@v1", "any").config, "hub_source")

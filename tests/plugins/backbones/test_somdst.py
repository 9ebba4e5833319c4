from math import log

import pytest
import torch
import transformers

from dst_cl import Dialogue, Exchange, InputError, Scope, Task
from dst_cl.training.gradients import total
from dst_cl_plugins.backbones.decoder import Decoder, Prompt
from dst_cl_plugins.backbones.somdst.backbone import SomDst
from dst_cl_plugins.backbones.somdst.codes import with_codes
from dst_cl_plugins.backbones.somdst.fast_cpu import Linear, dropped
from dst_cl_plugins.backbones.somdst.inputs import Inputs, Role
from dst_cl_plugins.methods.adaptercl import AdapterCl
from dst_cl_plugins.toolkit import copied_spelling, tokens_in
from support import AS_TYPED, batch_of, grown, overfit, said


@pytest.fixture(scope="module")
def inputs(encoder):
    return grown(SomDst(encoder=encoder, max_length=64), []).inputs


def words(inputs, ids):
    extra = {inputs.slot_id: "[SLOT]", inputs.null_id: "[NULL]"}
    return " ".join(extra.get(i) or inputs.tokenizer.convert_ids_to_tokens(i) for i in ids)


def test_the_layout_is_som_dsts(inputs):
    previous = (inputs.text(""), inputs.text("a hotel"))
    current = (inputs.text("which city"), inputs.text("Rome"))
    values = {"hotel-city": inputs.text("Paris")}
    (laid,), truncated = inputs.lay_out(previous, current, ["hotel-city", "taxi-day"], values)
    assert words(inputs, laid.ids) == (
        "[CLS] ; a hotel [SEP] which city ; rome [SEP] "
        "[SLOT] hotel city - paris [SLOT] taxi day - [NULL]"
    )
    assert (laid.previous_length, laid.slot_positions, truncated) == (5, [10, 15], False)


def test_without_spelled_names_an_empty_slot_is_one_token(encoder):
    short = grown(SomDst(encoder=encoder, spelled_slot_names=False), []).inputs
    current, slots = (short.text(""), short.text("Rome")), ["taxi-day", "hotel-city", "hotel-day"]
    (laid,), _ = short.lay_out(None, current, slots, {"hotel-city": short.text("Paris")})
    assert words(short, laid.ids) == "[CLS] [SEP] ; rome [SEP] [NULL] [SLOT] paris [NULL]"
    assert laid.slot_positions == [5, 6, 8]


def test_each_token_has_its_speaker_whatever_the_texts_hold(inputs):
    previous, current = (
        (inputs.text("city"), inputs.text("a")),
        (inputs.text(";"), inputs.text("no")),
    )
    values, none = {"a-x": inputs.text("Paris")}, Role.MARKUP
    (later,), _ = inputs.lay_out(previous, current, ["a-x"], values)
    assert later.roles()[:9] == [
        *(none, Role.PREVIOUS_SYSTEM, none, Role.PREVIOUS_USER),
        *(none, Role.SYSTEM, none, Role.USER, none),
    ]
    assert later.roles()[-2:] == [none, Role.VALUE]
    (first,), _ = inputs.lay_out(None, current, ["a-x"], {})
    assert [role for role in first.roles() if role] == [Role.SYSTEM, Role.USER]


def test_a_slots_code_is_the_same_in_every_release():
    # SHAKE-256 of "abc" begins 48 33 66 60, and a stored model depends on these signs.
    vectors = torch.tensor([[2.0, 2, 2, 2], [3, -3, 3, -3]])
    marked = with_codes(vectors, ["other", "abc"], torch.tensor([1, 1]))
    assert marked.tolist() == [[0, 4, 0, 0], [0, 0, 0, -6]]


def test_codes_tell_apart_slots_whose_names_have_the_same_words(encoder):
    def gap(**options):
        backbone = grown(SomDst(encoder=encoder, **options), []).eval()
        first, second = (
            backbone(batch_of(backbone, [slot], said("Rome")), frozenset({"slot_features"}))
            .taps["slot_features"]
            .values
            for slot in ("a-x_y", "a-x-y")
        )
        return (first - second).abs().max().item()

    assert gap(slot_codes=False) == 0
    assert gap() > 0.1


def test_slots_never_crowd_out_the_users_words(inputs):
    user, slots = inputs.text("rome " * 30), [f"hotel-day{n}" for n in range(200)]
    laid, truncated = inputs.lay_out(None, (inputs.text("which city"), user), slots, {})
    assert not truncated
    assert [slot for each in laid for slot in each.slots] == slots
    assert all(len(each.ids) <= 64 and each.ids.count(user.ids[0]) == 30 for each in laid)


def test_the_users_words_are_cut_last(inputs):
    other, user = inputs.text("city " * 99), inputs.text("rome " * 20)
    long_slot = {"a-" + "x " * 99: other}
    (laid,), truncated = inputs.lay_out((other, other), (other, user), [*long_slot], long_slot)
    assert truncated
    assert len(laid.ids) <= 64
    assert laid.ids.count(user.ids[0]) == 20


def test_special_tokens_in_users_text_stay_text(inputs):
    ids = inputs.text("[SEP] [SLOT] [PAD]").ids
    assert not {inputs.tokenizer.sep_token_id, inputs.slot_id, inputs.pad_id} & {*ids}


def test_attention_tells_equal_tokens_apart(inputs):
    text = inputs.text("서울 or 부산")  # Both are [UNK] here.
    for place, expected in ((0, "서울"), (len(text) - 1, "부산")):
        attention = torch.eye(len(text))[[place]]
        assert copied_spelling(text.ids[:1], [(0, text)], attention) == expected


@pytest.mark.parametrize(
    "name",
    ["google/bert_uncased_L-2_H-128_A-2", "google-bert/bert-base-cased", "FacebookAI/roberta-base"],
)
def test_real_tokenizers_give_values_back_as_typed(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    real = Inputs(tokenizer, len(tokenizer), 256, 12)
    for value in AS_TYPED:
        text = real.text(f"Yes, {value}, please.")
        tokens = tokens_in(value.lower(), [text])
        assert copied_spelling(tokens, [(0, text)], torch.zeros(len(tokens), len(text))) == value


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("distilbert", {"hidden_dim": 16}),
        ("roberta", {"intermediate_size": 16, "type_vocab_size": 1, "pad_token_id": 0}),
        ("electra", {"intermediate_size": 16, "embedding_size": 8}),
        ("albert", {"intermediate_size": 16, "embedding_size": 8}),
        ("mpnet", {"intermediate_size": 16}),
    ],
)
def test_other_encoders_of_the_family(inputs, tmp_path, kind, options):
    size = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(inputs.tokenizer) + 5, **size, **options
    )
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    inputs.tokenizer.save_pretrained(tmp_path)
    backbone = grown(AdapterCl().wrap(SomDst(encoder=str(tmp_path))), ["a-x"])
    total(backbone(batch_of(backbone, ["a-x"], said("in Rome", a_x="Rome"))).losses).backward()
    assert all(adapter.up.weight.grad.any() for adapter in backbone.experts[0].adapters)
    (answer,) = backbone.track([backbone.start(Scope(("a-x",)))], [Exchange(user="in Rome")])
    assert answer.state.keys() <= {"a-x"}


def test_an_encoder_that_cannot_be_used_is_named(encoder, tmp_path):
    with pytest.raises(InputError, match="Could not load the pretrained model"):
        SomDst(encoder=str(tmp_path)).initialize()
    with pytest.raises(InputError, match="512 tokens at most"):
        SomDst(encoder=encoder, max_length=600).initialize()


SLOTS = ["a-x", "a-y"]
UNEVEN = (said("in Rome", a_x="Rome"), said("no , a hotel in Paris", "which city", a_x="Paris"))


def gradients(backbone):
    total(backbone(batch_of(backbone, SLOTS, *UNEVEN)).losses).backward()
    named = backbone.named_parameters()
    return {name: each.grad.to_dense() for name, each in named if each.grad is not None}


class TestFastCpu:
    def test_packed_tokens_give_the_gradients_of_padded_ones(self, encoder):
        fast, plain = (grown(SomDst(encoder=encoder, fast_cpu=on), SLOTS) for on in (True, False))
        torch.testing.assert_close(gradients(fast), gradients(plain))

    @pytest.mark.parametrize("rate", [0.0, 0.1, 0.5])
    def test_dropout_drops_its_share_of_every_column_and_keeps_the_mean(self, rate):
        torch.manual_seed(0)
        values = dropped(torch.ones(20001, 7), rate)
        assert (values == 0).float().mean(dim=0).tolist() == pytest.approx([rate] * 7, abs=0.015)
        assert values.max().item() == pytest.approx(1 / (1 - rate), rel=1e-4)

    @pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="PyTorch lacks oneDNN")
    def test_a_linear_layer_tracks_as_it_trains(self):
        layer, inputs = Linear(8, 4), torch.randn(3, 2, 8).transpose(0, 1)
        expected = layer(inputs)
        with torch.no_grad():
            torch.testing.assert_close(layer(inputs), expected)


class TestTaskVocabulary:
    @staticmethod
    def learned(encoder, *values):
        dialogues = [Dialogue("d", [said(f"in {value}", a_x=value)]) for value in values]
        return grown(SomDst(encoder=encoder, task_vocabulary=True), SLOTS, dialogues), dialogues

    def test_a_later_task_adds_tokens_and_moves_none(self, encoder):
        backbone, _ = self.learned(encoder, "Rome")
        before, paris = backbone.vocabulary.generated, backbone.inputs.text("Paris").ids
        backbone.grow(Task("later", SLOTS, [Dialogue("d", [said("in Paris", a_x="Paris")])]))
        assert backbone.vocabulary.generated == [*before, *paris]

    def test_task_words_begin_as_the_tables_rows_and_train_in_its_place(self, encoder):
        backbone, (dialogue,) = self.learned(encoder, "Rome")
        table = backbone.encoder.get_input_embeddings().weight
        ids = torch.arange(len(table))
        assert torch.equal(backbone._embeddings().embed(ids), table)
        overfit(backbone, SLOTS, [dialogue], steps=2, lr=5e-3)
        moved = (backbone._embeddings().embed(ids) != table).any(dim=1)
        assert moved[backbone.inputs.text("Rome").ids[0]]
        assert not moved[backbone.inputs.text("Paris").ids[0]]
        assert not table.requires_grad

    def test_a_later_tasks_words_are_frozen_with_the_encoder(self, encoder):
        backbone, _ = self.learned(encoder, "Rome")
        backbone.encoder.requires_grad_(False)
        backbone.grow(Task("later", SLOTS, [Dialogue("d", [said("in Paris", a_x="Paris")])]))
        trains = {name for name, each in backbone.named_parameters() if each.requires_grad}
        assert trains
        assert not trains & backbone.pretrained_parameters()

    def test_a_token_that_training_never_held_is_copied(self, encoder):
        backbone, dialogues = self.learned(encoder, "Rome", "hotel", "city", "taxi")
        overfit(backbone, SLOTS, dialogues, steps=60, lr=5e-3)
        assert backbone.inputs.text("Paris").ids[0] not in backbone.vocabulary.generated
        backbone.decoder.gate.bias.data.fill_(-99)
        backbone.inputs.end_id = backbone.inputs.tokenizer.sep_token_id  # It cannot generate now.
        with torch.no_grad():
            (answer,) = backbone.track([backbone.start(Scope(SLOTS))], [Exchange(user="in Paris")])
        assert answer.state["a-x"].startswith("Paris")


def test_the_lowest_layers_can_be_kept_alone():
    backbone = grown(SomDst(encoder="google/bert_uncased_L-2_H-128_A-2", layers=1), [])
    assert len(backbone.encoder.encoder.layer) == 1
    with pytest.raises(InputError, match="has 2 layers"):
        SomDst(encoder="google/bert_uncased_L-2_H-128_A-2", layers=3).initialize()


@pytest.mark.parametrize(("epochs", "selected"), [(2, 0), (3, 1)])
def test_dev_chooses_only_among_three_epochs_or_more(run, epochs, selected):
    results = run("somdst", epochs=epochs, method="finetune")
    assert len(results.steps[0].selected_epochs) == selected


class TestFreezing:
    def test_frozen_words_leave_the_rest_to_train(self, encoder):
        free, held = (
            grown(SomDst(encoder=encoder, frozen_words=on), SLOTS) for on in (False, True)
        )
        expected = gradients(free)
        del expected["encoder.embeddings.word_embeddings.weight"]
        torch.testing.assert_close(gradients(held), expected)

    def test_nothing_below_a_frozen_layer_moves(self, encoder):
        found = gradients(grown(SomDst(encoder=encoder, frozen_layers=1), SLOTS))
        assert {name.split(".")[1] for name in found if name.startswith("encoder.")} == {"pooler"}
        assert found["extra_tokens"].any(dim=1).tolist() == [False, False, True]

    def test_too_many_layers_are_refused(self, encoder):
        with pytest.raises(InputError, match=r"Lower backbone\.frozen_layers"):
            SomDst(encoder=encoder, frozen_layers=2).initialize()


@torch.no_grad()
def test_the_copier_favours_the_token_after_the_one_it_wrote():
    decoder, ids = Decoder(2, 2), torch.tensor([[5, 3, 5, 4, 3]])
    prompt = Prompt(
        **dict.fromkeys(("first_input", "hidden"), torch.zeros(1, 2)),
        states=torch.zeros(1, 5, 2),  # So the bias alone tells the tokens apart.
        ids=ids,
        padding=torch.zeros(1, 5, dtype=torch.bool),
        embed=lambda tokens: torch.zeros(*tokens.shape, 2),
        unembed=lambda states: torch.zeros(len(states), 6),
        continuation_bias=log(6),
    )
    decoder.gate.weight.zero_()
    decoder.gate.bias.fill_(-20)
    # With equal attention, 3 and 5 tie, and the lower wins. Then 5 follows it, and then 3 or 4.
    (decoded,) = decoder.greedy(prompt, 0, 3, torch.tensor([True]))
    expected = torch.tensor([[0.2] * 5, [0.1, 0.1, 0.6, 0.1, 0.1], [1, 6, 1, 6, 1]])
    expected[2] /= 15
    assert decoded.tokens == (3, 5, 3)
    torch.testing.assert_close(decoded.log_attention.exp(), expected)
    fed = torch.tensor([decoded.tokens])
    steps = decoder.forced(prompt, fed, fed.nonzero(as_tuple=True))
    torch.testing.assert_close(steps.mixture.log_attention.exp(), expected)
    assert decoder.partly_forced(prompt, fed * 0, forcing=0).tolist() == [[3, 5, 0]]

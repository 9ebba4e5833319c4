"""What every bundled backbone must do."""

import pytest
import torch

from dst_cl import Dialogue, Exchange, Scope
from dst_cl.testing import BackboneContract, ToyBackbone
from dst_cl.training.gradients import total
from dst_cl_contrib.pointer.backbone import Pointer
from dst_cl_contrib.t5.backbone import T5
from dst_cl_plugins.backbones.somdst.backbone import SomDst
from dst_cl_plugins.backbones.trade.backbone import Trade
from support import AS_TYPED, batch_of, grown, overfit, said

SMALL = dict.fromkeys(("task_vocabulary", "role_marks", "copy_evidence"), True)
SMALL["spelled_slot_names"] = False


class TestToy(BackboneContract):
    component = ToyBackbone()


class TestTrade(BackboneContract):
    component = Trade(width=32, word_pieces="", teacher_forcing=0.5, max_length=64)
    lr = 2e-2


class TestSomDst(BackboneContract):
    @pytest.fixture(autouse=True)
    def _backbone(self, encoder):
        self.component = SomDst(encoder=encoder, teacher_forcing=0.5, max_length=64)


class TestSmallSomDst(BackboneContract):
    @pytest.fixture(autouse=True)
    def _backbone(self, encoder):
        self.component = SomDst(encoder=encoder, teacher_forcing=0.5, max_length=64, **SMALL)


class TestTradeWithoutNone(BackboneContract):
    component = Trade(width=32, word_pieces="", max_length=64, generate_none=False)
    lr = 2e-2


class TestSharedPointer(BackboneContract):
    form = "shared"

    @pytest.fixture(autouse=True)
    def _backbone(self, encoder):
        self.component = Pointer(encoder=encoder, form=self.form, width=32)


class TestPerDomainPointer(TestSharedPointer):
    form = "per-domain"


class TestT5(BackboneContract):
    @pytest.fixture(autouse=True)
    def _backbone(self, seq2seq):
        self.component = T5(encoder=seq2seq, max_length=64, max_value_tokens=3)


@pytest.fixture(params=["somdst", "small somdst", "trade", "pointer", "t5"])
def backbone(request, encoder, seq2seq):
    return {
        "somdst": SomDst(encoder=encoder, dropout=0),
        "small somdst": SomDst(encoder=encoder, **SMALL),
        "trade": Trade(width=32, word_pieces="", dropout=0, word_dropout=0),
        "pointer": Pointer(encoder=encoder, width=32, dropout=0),
        "t5": T5(encoder=seq2seq, dropout=0),
    }[request.param]


@torch.no_grad()
def tracked(backbone, slots, *utterances):
    carried = backbone.start(Scope(tuple(slots)))
    for utterance in utterances:
        (answer,) = backbone.track([carried], [Exchange(user=utterance)])
        carried = answer.carried
    return answer


def test_values_come_back_as_typed(backbone):
    """Neither the vocabulary nor the learned spellings hold these: they are copied."""
    dialogues = [Dialogue("d", [said(f"I want {value} now", a_x=value)]) for value in AS_TYPED]
    overfit(grown(backbone, ["a-x"]), ["a-x"], dialogues, steps=300, lr=5e-3)
    answers = [tracked(backbone, ["a-x"], f"I want {value} now").state for value in AS_TYPED]
    assert answers == [{"a-x": value} for value in AS_TYPED]


@pytest.mark.parametrize(("value", "times"), [("Wi-Fi", 2), ("Wi-Fi 5G", 1)])
def test_a_value_that_no_text_holds_is_spelled_as_in_training(backbone, value, times, request):
    if backbone.name == "pointer" and times == 1:
        reason = "The pointer lists no value that has a digit or that only one dialogue has."
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    dialogues = [Dialogue("d", [said("yes please", a_x=value)])] * times
    overfit(grown(backbone, ["a-x"], dialogues), ["a-x"], dialogues, steps=120, lr=1e-2)
    assert tracked(backbone, ["a-x"], "yes please").state == {"a-x": value}


def test_a_value_is_carried_corrected_dropped_and_left_open(backbone):
    turns = [
        said("in Rome", a_x="Rome"),
        said("thanks", a_x="Rome"),
        said("no Paris", a_x="Paris"),
        said("any is fine", a_x="dontcare"),
        said("sorry"),
    ]
    dialogues = [Dialogue("d", turns)]
    overfit(grown(backbone, ["a-x"], dialogues), ["a-x"], dialogues, steps=100, lr=1e-2)
    for end, turn in enumerate(turns, 1):
        assert tracked(backbone, ["a-x"], *(each.user for each in turns[:end])).state == turn.values


@pytest.mark.parametrize("turn", [said(""), said("", a_x="Rome"), said("nothing to update")])
def test_the_loss_and_its_gradient_are_finite(backbone, turn):
    loss = total(grown(backbone, ["a-x"])(batch_of(backbone, ["a-x"], turn)).losses)
    loss.backward()
    assert loss.isfinite()
    assert all(p.grad is None or p.grad.to_dense().isfinite().all() for p in backbone.parameters())


def test_two_hundred_slots(backbone):
    slots = [f"d{n // 10}-slot{n % 10}" for n in range(200)]
    grown(backbone, slots)
    taps = backbone(batch_of(backbone, slots, said("in Rome")), backbone.provides).taps
    assert [taps["gate_logits"].slot_names[n] for n in taps["gate_logits"].slot] == slots
    assert len(taps["summary"].values) == 1
    assert not tracked(backbone, slots, "in Rome").truncated


@pytest.mark.parametrize("name", ["somdst", "trade", "t5"])
def test_truncation_is_counted_and_reported(run, write_lines, caplog, name):
    def dialogue(split, words):
        turns = [{"user": "to " * words, "state": {"a-x": "to"}}]
        return {"id": f"{split}{words}", "task": "t", "split": split, "turns": turns}

    lines = [dialogue(split, words) for split in ("train", "dev", "test") for words in (3, 99)]
    data = write_lines("d.jsonl", lines)
    results = run(name, {"backbone.max_length": 64}, data=data, epochs=1)
    assert results.steps[0].truncated_turns == {"train": 1, "eval": 1}
    assert "cut 1 training turns and 1 test turns" in caplog.text

"""MDBT, GLAD, GCE and SpanPtr."""

import pytest
import torch
from torch import nn
from torch.func import functional_call
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from dst_cl import Dialogue, Exchange, InputError, Schema, Scope, SlotSchema, Task, Tracker
from dst_cl.testing import BackboneContract
from dst_cl_contrib.baselines.gce import Gce
from dst_cl_contrib.baselines.glad import Glad
from dst_cl_contrib.baselines.lexicon import Texts
from dst_cl_contrib.baselines.mdbt import Mdbt
from dst_cl_contrib.baselines.recurrence import BiLstm, run_together
from dst_cl_contrib.baselines.spanptr import SpanPtr
from support import batch_of, grown, overfit, said

TINY = {"word_width": 16, "width": 10, "max_length": 32}
LISTED = {**TINY, "word_pieces": ""}


class TestGlad(BackboneContract):
    component = Glad(**LISTED)


class TestGce(BackboneContract):
    component = Gce(**LISTED)


class TestMdbt(BackboneContract):
    component = Mdbt(**LISTED)


class TestSpanPtr(BackboneContract):
    component = SpanPtr(**TINY)


@pytest.fixture(params=["glad", "gce", "mdbt", "spanptr"])
def name(request):
    return request.param


def tiny(name, **options):
    kind = {"glad": Glad, "gce": Gce, "mdbt": Mdbt, "spanptr": SpanPtr}[name]
    return kind(**{**(TINY if kind is SpanPtr else LISTED), "dropout": 0, **options})


@torch.no_grad()
def states(backbone, turns):
    carried, found = backbone.start(Scope(("a-x",))), []
    for turn in turns:
        (answer,) = backbone.track([carried], [Exchange(system=turn.system, user=turn.user)])
        carried = answer.carried
        found.append(answer.state)
    return found


def fitted(backbone, *dialogues):
    dialogues = [Dialogue("d", turns) for turns in dialogues]
    return overfit(grown(backbone, ["a-x"], dialogues), ["a-x"], dialogues, steps=60, lr=3e-2)


def test_the_lstms_give_the_states_and_gradients_of_pytorchs():
    torch.manual_seed(0)
    ours, theirs = BiLstm(3, 4), nn.LSTM(3, 4, batch_first=True, bidirectional=True)
    order = torch.arange(16).view(4, 4)[[0, 1, 3, 2]].flatten()  # Its output gate is last.
    weights = {}
    for layer, recurrent, way in zip(ours.inputs, ours.recurrent, ("", "_reverse"), strict=True):
        own = {"weight_ih": layer.weight, "bias_ih": layer.bias, "weight_hh": recurrent.T}
        weights |= {f"{key}_l0{way}": value[order] for key, value in own.items()}
        weights[f"bias_hh_l0{way}"] = torch.zeros(16)
    lengths, words = [2, 5, 1, 5], torch.randn(4, 5, 3, requires_grad=True)
    packed = pack_padded_sequence(words, lengths, batch_first=True, enforce_sorted=False)
    expected = pad_packed_sequence(functional_call(theirs, weights, (packed,))[0], True)[0]
    found = run_together([BiLstm(3, 4), ours], words, Texts.of([(1,) * n for n in lengths]))[1]
    torch.testing.assert_close(found, expected)
    push, inputs = torch.randn_like(found), [words, *ours.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(e, inputs, push) for e in (found, expected)))


@pytest.mark.parametrize(
    "backbone",
    [*map(tiny, ("glad", "mdbt", "spanptr")), tiny("gce", loss="binary")],
    ids=lambda each: each.name,
)
def test_a_value_is_carried_corrected_and_left_open(backbone):
    turns = [
        said("in Rome", a_x="Rome"),
        said("thanks", a_x="Rome"),
        said("yes", "New York ?", a_x="New York"),
        said("any", a_x="dontcare"),
    ]
    assert states(fitted(backbone, turns), turns) == [turn.values for turn in turns]


@pytest.mark.parametrize("method", ["kpn-encoder", "emar", "adaptercl"])
def test_a_method_learns_a_stream_of_several_scopes_in_bf16(run, name, method):
    backbone = tiny(name, network="lstm") if (name, method) == ("mdbt", "emar") else tiny(name)
    settings = {"precision": "bf16", "protocol.scope": "given"}
    results = run(backbone, settings, method=method, tasks="taxi,bus", epochs=1, batch_size=32)
    assert [step.task for step in results.steps] == ["taxi", "bus"]


class TestCandidates:
    def test_they_grow_from_the_schema_and_the_training_data(self):
        backbone = grown(tiny("glad"), ["a-x"], [Dialogue("d", [said("", a_x="Rome")])])
        before = batch_of(backbone, ["a-x"], said(""))
        schema = Schema({"a-x": SlotSchema(allowed=("rome", "Oslo"), examples=("Bern",))})
        backbone.grow(Task("later", ("a-x",), schema=schema))
        assert [*backbone.values["a-x"].values()] == ["dontcare", "Rome", "Oslo", "Bern"]
        batches = (before, batch_of(backbone, ["a-x"], said("")))
        assert [len(batch[0].inputs.candidates[0].ids) for batch in batches] == [2, 4]

    @pytest.mark.parametrize("listed", [False, True])
    def test_a_test_value_is_one_only_by_a_recorded_ontology(self, run, write_lines, listed):
        lines = [
            {"id": split, "split": split, "turns": [{"user": split, "state": {"a-x": split}}]}
            for split in ("train", "dev", "test")
        ]
        path = write_lines("o.json", [{"a-x": ["test", "none"], "b-y": ["future"]}])
        backbone = tiny("gce", ontology="o.json" if listed else "")
        results = run(backbone, data=write_lines("d.jsonl", lines), epochs=1)
        assert results.config["backbone"]["ontology"] == (str(path) if listed else "")
        path.unlink()
        (known,) = Tracker.load(results.folder).backbone.values.values()
        assert [*known] == ["dontcare", "train", *["test"] * listed]

    @pytest.mark.parametrize("content", [["Rome"], {"a-x": "Rome"}, {"a-x": [None]}])
    def test_a_bad_ontology_is_refused_before_training(self, write_lines, content):
        with pytest.raises(InputError, match=r"o\.json: .*list of"):
            tiny("mdbt", ontology=str(write_lines("o.json", [content]))).initialize()


def test_a_turn_informs_of_what_it_changes_or_repeats():
    turns = [said(user, "Rome?", a_x="Rome") for user in ("yes", "thanks", "still rome")]
    backbone = grown(tiny("gce"), ["a-x"], [Dialogue("d", turns)])
    (group,) = batch_of(backbone, ["a-x"], said("hello"), *turns)
    assert group.inputs.labels.tolist() == [[-1], [1], [-1], [1]]


class TestSpans:
    def test_the_target_is_the_users_last_mention_or_else_the_systems(self):
        turns = [said(user, "New York?", a_x="new york") for user in ("yes", "New York", "so")]
        (group,) = batch_of(grown(tiny("spanptr"), ["a-x"]), ["a-x"], *turns, said("", a_x="Oslo"))
        assert group.inputs.labels[:, 0, 1:].tolist() == [[0, 1], [10, 11], [10, 11], [-1, -1]]

    def test_unknown_words_are_copied_as_typed(self):
        dialogues = [[said(f"to {city} now", a_x=city)] for city in ("Rome", "Oslo", "Bern") * 3]
        backbone = fitted(tiny("spanptr", value_dropout=0.5), *dialogues)
        assert states(backbone, [said("to São now")]) == [{"a-x": "São"}]

    def test_a_spelling_rule_needs_two_dialogues_and_is_no_value_itself(self):
        twice = [[said("moderately priced", a_x="moderate")], [said("17:45", a_x="17:15")]] * 2
        once = [[said("the center", a_x="centre")], [said("17:45", a_x="17:45")]]
        backbone = fitted(tiny("spanptr"), *twice, *once)
        assert backbone.values == {"a-x": {"moderately": "moderate"}}
        assert states(backbone, twice[0]) == [{"a-x": "moderate"}]

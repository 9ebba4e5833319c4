"""What the pointer promises beyond the contract of a backbone."""

import json
from collections import namedtuple
from random import Random

import pytest
import torch
from attrs import astuple, evolve
from hypothesis import given, settings
from hypothesis import strategies as st

import dst_cl
from dst_cl import DONTCARE, Dialogue, Exchange, Phase, Schema, Scope, SlotSchema, Task
from dst_cl.data.records import to_record
from dst_cl_contrib.pointer.backbone import Pointer
from dst_cl_contrib.pointer.english.lexicon import IN_WORDS
from dst_cl_contrib.pointer.network.cache import Cache
from dst_cl_contrib.pointer.network.encoder import FrozenEncoder
from dst_cl_contrib.pointer.network.follower import LONGEST_PIECE, beginning
from dst_cl_contrib.pointer.network.head import Head, Network
from dst_cl_contrib.pointer.options import PointerOptions
from dst_cl_contrib.pointer.slots import described
from dst_cl_contrib.pointer.tracking.exported import SHAPE, ExportedReader
from dst_cl_contrib.pointer.tracking.turn_reader import TurnReader
from dst_cl_contrib.pointer.training.augmentation import Augmenter
from dst_cl_contrib.pointer.training.derivation import with_derived
from dst_cl_contrib.pointer.training.everyday import EverydayEditor
from dst_cl_contrib.pointer.training.phases import inertia_of
from dst_cl_contrib.pointer.words import WordSplitter
from support import grown, overfit, said, weights

CPU = torch.device("cpu")


@pytest.fixture
def pointer(encoder):
    return Pointer(encoder=encoder, width=32, dropout=0)


@torch.no_grad()
def states(backbone, slots, *utterances, domains=None):
    carried, found = backbone.start(Scope(tuple(slots), domains)), []
    for utterance in utterances:
        (answer,) = backbone.track([carried], [Exchange(user=utterance)])
        carried = answer.carried
        found.append(answer.state)
    return found


def dialogues_of(*pairs):
    return [Dialogue("d", [said(user, a_x=value)]) for user, value in pairs]


def taught(backbone, dialogues, steps=80):
    return overfit(grown(backbone, ["a-x"], dialogues), ["a-x"], dialogues, steps, lr=5e-3)


def test_training_sees_no_later_turn_and_no_other_dialogue(encoder):
    backbone = grown(Pointer(encoder=encoder, width=32), ["a-x", "a-y"])

    def gates(*dialogues):
        scope = Scope(("a-x", "a-y"))
        examples = [backbone.examples(Dialogue("d", turns), scope)[0] for turns in dialogues]
        tap = backbone(backbone.collate(examples), frozenset({"gate_logits"})).taps["gate_logits"]
        return tap.values[(tap.example == 0) & (tap.position == 0)]

    first, later = said("in Rome", a_x="Rome"), said("no Paris thanks", "sorry", a_x="Paris")
    torch.testing.assert_close(gates([first]), gates([first, later], [later]), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("pairs", "listed"),
    [
        ([("cheap please", "low")] * 2 + [("high please", "high")] * 2, ["low"]),
        ([("with a view", "True")], ["True", "False"]),
        ([("just me", "1"), ("the whole team", "11"), ("we are 4", "4")] * 2, ["1"]),
        ([(f"as before {name}", f"Mrs {name}son") for name in "abcd"], []),
        ([("my usual address", "12 Elm Road")] * 9, []),
        ([("my usual mail", "ann@example.org")] * 9, []),
    ],
)
def test_only_a_closed_set_is_listed_or_saved(pointer, tmp_path, pairs, listed):
    grown(pointer, ["a-x"], dialogues_of(*pairs)).save(tmp_path)
    saved = (tmp_path / "pointer.json").read_text()
    assert json.loads(saved)["heads"][0]["slots"][0][1]["listed"] == listed
    assert [value for _, value in pairs if f'"{value}"' in saved and value not in listed] == []


def test_an_open_slots_value_is_whole_words_of_that_conversation(pointer):
    backbone = taught(pointer, dialogues_of(("to Rome", "Rome"), ("Paris", "Paris")), steps=30)
    words = st.sampled_from(["to", "Rome", "Tartu", "8", "x1-y2", "São", "please"]) | st.text(
        max_size=6
    )
    filled = []

    @settings(max_examples=40)
    @given(st.lists(st.lists(words, max_size=5).map(" ".join), min_size=1, max_size=3))
    def holds(utterances):
        for end, state in enumerate(states(backbone, ["a-x"], *utterances), 1):
            for value in {*state.values()} - {DONTCARE}:
                filled.append(value)
                turns = [backbone.encoder.words("", each).user for each in utterances[:end]]
                assert any(value in turn.text and [*turn.mentions(value)] for turn in turns)

    holds()
    assert len(filled) > 5


def test_a_span_has_no_limit_to_its_length(pointer):
    values = [" ".join(f"{n}{letter}" for n in range(25)) for letter in "abc"]
    backbone = taught(pointer, dialogues_of(*((f"to {each} please", each) for each in values[:2])))
    assert states(backbone, ["a-x"], f"to {values[2]} please") == [{"a-x": values[2]}]


def test_a_number_is_copied_and_written_as_the_labels_write_it(pointer):
    pairs = [("for two people", "2"), ("for 3 people", "3"), ("for four people", "4")]
    backbone = taught(pointer, dialogues_of(*pairs))
    found = [states(backbone, ["a-x"], f"for {each} people")[0] for each in ("8", "nine")]
    assert found == [{"a-x": "8"}, {"a-x": "9"}]


def test_a_label_is_found_where_the_user_left_out_the_space_before_its_unit(pointer):
    (dialogue,) = dialogues_of(("at 7pm please", "7 pm"))
    (example,) = grown(pointer, ["a-x"], [dialogue]).examples(dialogue, Scope(("a-x",)))
    assert example.content.values("a-x")[0].spans == [(1, 2, 2)]
    assert dialogue.turns[0].spells("7 pm")


def test_an_inflected_value_is_its_stem_or_the_word_as_typed(pointer):
    pairs = [("ein rotes Hemd", "rot"), ("ein blaues Hemd", "blau")] * 2
    backbone = taught(pointer, dialogues_of(*pairs))
    found = [states(backbone, ["a-x"], f"ein {each} Hemd")[0] for each in ("rotes", "braunes")]
    assert found == [{"a-x": "rot"}, {"a-x": "braunes"}]


def test_an_array_gains_loses_and_replaces_items(pointer):
    turns = [
        said("ham and egg", a_x="ham, egg"),
        said("also tuna", a_x="ham, egg, tuna"),
        said("no egg", a_x="ham, tuna"),
        said("only corn", a_x="corn"),
    ]
    dialogues = [Dialogue("d", turns)]
    torch.manual_seed(0)
    pointer.initialize()
    pointer.grow(Task("a", ("a-x",), dialogues, schema=Schema({"a-x": SlotSchema(array=True)})))
    overfit(pointer, ["a-x"], dialogues, steps=100, lr=5e-3)
    assert states(pointer, ["a-x"], *(t.user for t in turns)) == [t.values for t in turns]


def test_a_framed_domain_is_left_out_only_for_another_and_has_its_values_on_return(pointer):
    def framed(city):
        turns = [said(f"to {city}", a_x=city), said("hotel please"), said("taxi again", a_x=city)]
        return [evolve(turn, active=(domain,)) for turn, domain in zip(turns, "aba", strict=True)]

    backbone = taught(pointer, [Dialogue("d", framed(city)) for city in ("Rome", "Paris")])
    turns = framed("Paris")
    assert backbone.heads[0].framing is not None
    heard = [turn.user for turn in turns]
    for domains in (None, ("a", "b")):
        assert states(backbone, ["a-x"], *heard, domains=domains) == [t.values for t in turns]
    assert states(backbone, ["a-x"], *heard, domains=("a",)) == [{"a-x": "Paris"}] * 3


@pytest.mark.parametrize(("state", "kept"), [({"a_x": "Rome"}, 0.5), ({"a_y": "Rome"}, 1.0)])
def test_inertia_holds_a_head_back_unless_a_slot_is_filled_for_the_first_time(encoder, state, kept):
    backbone = Pointer(encoder=encoder, width=32, form="per-domain")
    grown(backbone, ["a-x", "a-y"], dialogues_of(("to Rome", "Rome"))).after_step(None)
    backbone.grow(Task("more", ("a-x", "a-y"), [Dialogue("e", [said("Rome", **state)])]))
    moved = backbone.heads[0].network.follower.distance
    moved.data += 1
    backbone.after_step(None)
    assert moved.unique().tolist() == [kept]


def test_a_long_dialogue_trains_in_pieces_and_a_value_outlasts_the_window(pointer):
    turns = [said("to Rome", a_x="Rome"), *[said("thanks", a_x="Rome")] * 70]
    backbone = taught(pointer, [Dialogue("d", turns)], steps=40)
    pieces = backbone.examples(Dialogue("d", turns), Scope(("a-x",)))
    assert [each.turns for each in pieces] == [LONGEST_PIECE, LONGEST_PIECE, 7]
    assert states(backbone, ["a-x"], *(each.user for each in turns))[-1] == {"a-x": "Rome"}


@pytest.mark.parametrize(
    ("pieces", "text", "value"),
    [
        (["▁to", "▁San", "▁Re", "mo"], "to San Remo", "San Remo"),
        (["▁", "在北京"], "在北京", "北京"),
    ],
)
def test_a_token_that_holds_a_space_or_a_neighbour_does_not_hide_a_value(pieces, text, value):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    vocabulary = [(each, -1.0) for each in ("<unk>", "<s>", "</s>", *pieces, "在", "北", "京")]
    backend = Tokenizer(models.Unigram(vocabulary, 0))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    fast = PreTrainedTokenizerFast(tokenizer_object=backend, cls_token="<s>", sep_token="</s>")
    words = WordSplitter(fast)("", text)
    ((first, last),) = words.user.mentions(value)
    assert words.user.spelling(first, last) == value
    assert len({*words.window.ranges[::2]}) == len(words.features)  # No two words share a token.


def test_an_encoder_that_does_not_know_the_script_gets_a_warning(pointer, encoder, caplog):
    grown(pointer, ["a-x"], dialogues_of(("to Rome", "Rome")))
    assert not caplog.text
    grown(Pointer(encoder=encoder), ["a-x"], dialogues_of(("我想去北京", "北京")))
    assert "paraphrase-multilingual-MiniLM" in caplog.text


def test_int8_is_close_to_fp32_and_does_not_depend_on_the_batch(encoder):
    fast, exact = (FrozenEncoder(encoder, (), 64, 0, quantize) for quantize in (True, False))
    turns = [fast.words("where to?", each) for each in ("to Rome please", "no", "")]
    together = fast.states(turns, Cache(0), CPU)
    assert all(
        fast.states([t], Cache(0), CPU)[0].equal(s) for t, s in zip(turns, together, strict=True)
    )
    error = torch.cat(together) - torch.cat(exact.states(turns, Cache(0), CPU))
    assert 0 < error.abs().max() < 0.05


def test_int8_gives_the_same_states_with_and_without_vnni(encoder, monkeypatch):
    def states():
        frozen = FrozenEncoder(encoder, (), 64, 0)
        return frozen.states([frozen.words("where to?", "to Rome please")], Cache(0), CPU)[0]

    usual = states()
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: False)
    assert states().equal(usual)


@pytest.mark.parametrize("count", [1, 3])
@torch.no_grad()
def test_the_exported_reader_equals_pytorchs(count):
    schema = Schema(
        {
            "a-x": SlotSchema(description="Where to go", examples=("Rome", "Paris")),
            "a-y": SlotSchema(allowed=("cheap", "very expensive")),
            "a-z": SlotSchema(type="integer"),
        }
    )
    backbone, slots = Pointer(form="per-domain", starter="none"), (*schema.slots,)[-count:]
    torch.manual_seed(0)
    backbone.initialize()
    backbone.grow(Task("a", slots, schema=schema))
    head = backbone.eval().heads[0]
    for weight in head.parameters():  # No term may hide behind a weight that starts at 0 or 1.
        weight += 0.1 * torch.randn_like(weight)
    texts = [("", ""), ("where to?", "Rome"), ("", "a cheap hotel for 2, not in Paris " * 4)]
    turns, encoded = zip(*(backbone._readers.encode(*each) for each in texts), strict=True)
    exported = backbone._readers.reader(0, slots)
    assert isinstance(exported, ExportedReader)
    fast, exact = exported(turns, encoded), TurnReader(head, exported.queries)(turns, encoded)

    def parts(read):
        found, chances = read.findings, torch.tensor(read.chances)
        picks = torch.tensor(read.picks)[chances > 1e-6]
        return found.vectors, found.evidence, found.likeness, read.gist, chances, picks

    torch.testing.assert_close(parts(fast), parts(exact), atol=2e-4, rtol=1e-4)
    past, grid = beginning(1, count, 128, 0, fast.gist), torch.arange(2)[None]
    for turn, own in enumerate([None, None, (True, False), (False, True), (True, True)]):
        read = exported([turns[turn % 3]], [encoded[turn % 3]])
        step = (read, grid, own and torch.tensor(own).expand(1, count, 2), past)
        ours, theirs = exported.follow(*step), TurnReader.follow(exported, *step)
        torch.testing.assert_close(astuple(ours), astuple(theirs), atol=2e-4, rtol=1e-4)
        past = ours.past
    assert backbone._readers.reader(0, slots) is exported
    head.network.reader.rivalry += 1
    head.network.reader.word_norm.register_forward_hook(lambda *_: None)
    assert type(backbone._readers.reader(0, slots)) is TurnReader


@pytest.mark.parametrize(
    ("dialogues", "turns", "share"),
    [(1, 1, 0.65), (11, 2, 0.5), (10, 9, 0.3), (31, 1, 0.15), (501, 1, 0)],
)
def test_a_head_goes_back_by_its_own_turns_and_not_by_its_tasks(dialogues, turns, share):
    head = Head("a", SHAPE, Network(SHAPE))
    head.grow({"a-x": described("a-x", Schema())})
    own = [Dialogue("d", [said("Rome", a_x="Rome")] * turns)] * dialogues
    others = [Dialogue("e", [said("Paris", b_x="Paris")])] * 99
    options = PointerOptions(form="per-domain")
    assert inertia_of(head, options, [*own, *others], False, routed=True) == share


def test_augmented_labels_are_still_in_the_text():
    tasks = dst_cl.load_benchmark("demo").tasks
    real, rng = tasks[0].train[:20], Random(0)
    slots = {name: described(name, Schema()) for name in tasks[0].slots}

    def unsaid(dialogue):
        text = " ".join(f"{turn.system} {turn.user}" for turn in dialogue.turns).lower()
        return {v for turn in dialogue.turns for v in turn.values.values() if v.lower() not in text}

    augment, edit = Augmenter(slots, real, rng), EverydayEditor(slots, rng)
    pairs = [(each, edit(augment(each))) for each in real * 10]
    assert sum(old != new for old, new in pairs) > 150
    assert all(unsaid(new) <= unsaid(old) for old, new in pairs)


def test_derived_dialogues_vary_the_stored_ones_and_fill_what_the_data_never_does():
    schema = Schema({"a-number_of_tickets": SlotSchema(type="integer")})
    slots = {name: described(name, schema) for name in ("a-x", "a-number_of_tickets", "a-code")}
    new, stored = (dialogues_of((f"I need to go to {city}", city)) for city in ("Rome", "Paris"))
    stored = [evolve(stored[0], id="old")]
    phase = with_derived(
        Phase(dialogues=new, epochs=101, replay=stored), slots, 100, stored, Random(0)
    )
    assert (len(phase.dialogues), len(phase.replay), phase.epochs) == (66, 36, 1)
    assert {each.id for each in phase.replay} == {"old"}
    # Nothing tells what a code looks like, so none is made up.
    assert {s for each in phase.dialogues for s in each.slots} == {"a-x", "a-number_of_tickets"}
    for dialogue in phase.dialogues:
        if turn := next((t for t in dialogue.turns if "a-number_of_tickets" in t.state), None):
            number = turn.values["a-number_of_tickets"]
            assert number in turn.user or IN_WORDS[number] in turn.user


@pytest.mark.parametrize(
    ("choice", "form"),
    [
        ({}, "per-domain"),
        ({"method": "emr"}, "shared"),
        ({"distill": "efd"}, "shared"),
        ({"method": "emr", "settings": {"backbone.form": "per-domain"}}, "per-domain"),
    ],
)
def test_naming_a_method_selects_the_shared_form(run, choice, form):
    assert run("pointer", tasks="taxi", epochs=1, **choice).config["backbone"]["form"] == form


def test_a_new_domain_leaves_old_heads_bit_for_bit(run):
    first = run("pointer", tasks="taxi", epochs=1)
    settings = {"backbone.form": "per-domain"}
    after = weights(run("pointer", settings, from_model=first.folder, tasks="hotel", epochs=1))
    old = {name: value for name, value in weights(first).items() if name.startswith("heads.")}
    assert old
    assert all(after[name].equal(value) for name, value in old.items())


def test_a_dialogue_of_two_domains_is_tracked_with_no_hint(run, write_lines):
    tasks = dst_cl.load_benchmark("demo", tasks="taxi,hotel").tasks

    def joined(one, two):
        later = [evolve(turn, state={**one.turns[-1].state, **turn.state}) for turn in two.turns]
        return Dialogue(f"{one.id}+", [*one.turns, *later], task="both", split=one.split)

    single = [each for task in tasks for each in (*task.train[:30], *task.dev[:2], *task.dev[-9:])]
    single = [evolve(each, split="test") if each.split == "dev" else each for each in single]
    both = [*map(joined, *(task.train[30:60] for task in tasks))]
    both += [evolve(each, split="test") for each in map(joined, *(t.dev[9:20] for t in tasks))]
    results = run("pointer", data=write_lines("d.jsonl", map(to_record, single + both)), epochs=10)
    assert min(results.steps[-1].per_task.values()) > 50


def test_the_cache_keeps_its_limit_and_drops_what_was_used_longest_ago():
    cache, turn = Cache(limit=8), namedtuple("Turn", "key")
    for key in "abac":
        cache.states([turn(key)], lambda missing: [(each, torch.zeros(1)) for each in missing])
    (large,) = cache.states([turn("d")], lambda missing: [(missing[0], torch.ones(3))])
    assert (sorted(cache.held), cache.held.currsize, large.tolist()) == (["a", "c"], 8, [1, 1, 1])

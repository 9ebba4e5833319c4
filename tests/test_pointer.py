"""What the pointer promises beyond the contract of a backbone."""

import json

import pytest
import torch
from attrs import evolve

import dst_cl
from dst_cl import Dialogue, Scope, Tracker
from dst_cl.data.records import to_record
from dst_cl_contrib.pointer.backbone import Pointer
from dst_cl_contrib.pointer.encoder import Cache, FrozenEncoder
from support import DIALOGUES, MODEL, grown, said, weights


@pytest.fixture(scope="module")
def tracker():
    return Tracker.load(MODEL)


def states(tracker, dialogues):
    return [each.state for each in tracker.predict(dialogues)]


def test_no_later_turn_and_no_gold_state_changes_a_prediction(tracker):
    for dialogue, other in zip(DIALOGUES, DIALOGUES[::-1], strict=True):
        expected = states(tracker, [dialogue])
        relabelled = [evolve(turn, state=other.turns[-1].state) for turn in dialogue.turns]
        for end in range(1, len(relabelled) + 1):
            changed = Dialogue("d", [*relabelled[:end], *other.turns])
            assert states(tracker, [changed])[:end] == expected[:end]


def test_training_sees_no_later_turn_and_no_other_dialogue(encoder):
    backbone = grown(Pointer(encoder=encoder, width=32), ["a-x", "a-y"])

    def gates(*dialogues):
        scope = Scope(("a-x", "a-y"))
        examples = [backbone.examples(Dialogue("d", turns), scope)[0] for turns in dialogues]
        tap = backbone(backbone.collate(examples), frozenset({"gate_logits"})).taps["gate_logits"]
        return tap.values[(tap.example == 0) & (tap.position == 0)]

    first, later = said("in Rome", a_x="Rome"), said("no Paris thanks", "sorry", a_x="Paris")
    torch.testing.assert_close(gates([first]), gates([first, later], [later]), atol=1e-3, rtol=0)


def test_a_turn_is_encoded_once(tracker, monkeypatch):
    encoded, read = [], FrozenEncoder._read_batch
    monkeypatch.setattr(
        FrozenEncoder,
        "_read_batch",
        lambda self, turns, device: encoded.extend(turns) or read(self, turns, device),
    )
    conversation, turns = tracker.conversation(), (*DIALOGUES[0].turns, *DIALOGUES[-1].turns)
    for turn in turns:
        conversation.feed(turn.user, system=turn.system)
    assert [each.key for each in encoded] == [(turn.system, turn.user) for turn in turns]


def test_only_training_values_that_no_text_spells_are_listed(run, write_lines):
    lines = [
        to_record(Dialogue(split, [said("to Rome", a_x=f"only {split}", a_y="Rome")], split=split))
        for split in dst_cl.SPLITS
    ]
    folder = run("pointer", data=write_lines("d.jsonl", lines), epochs=1).folder
    (head,) = json.loads((folder / "model" / "backbone" / "heads.json").read_text())["heads"]
    assert head["lists"] == {"a-x": ["only train"], "a-y": []}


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
    cache = Cache(limit=8)
    for key in "abac":
        if cache.get(key) is None:
            cache.put(key, torch.zeros(1))
    assert ([cache.get(key) is not None for key in "abc"], cache.bytes) == ([True, False, True], 8)


def test_two_hundred_slots_are_learned_saved_and_tracked(small, write_lines):
    lines = [
        {
            "id": n,
            "turns": [{"user": f"{n} Rome", "state": {f"a-s{s}": "Rome" for s in range(200)}}],
        }
        for n in range(4)
    ]
    data, settings = write_lines("d.jsonl", lines), small["pointer"]
    dst_cl.learn(data, out="m", epochs=30, settings=settings, progress=False)
    assert Tracker.load("m").conversation().feed("9 Rome") == lines[0]["turns"][0]["state"]

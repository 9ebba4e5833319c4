"""The pointer's first design, which models of format 1 have."""

from attrs import evolve

import dst_cl
from dst_cl import Dialogue, Tracker
from dst_cl.data.records import to_record
from dst_cl_contrib.legacy.pointer_v1.backbone import PointerV1
from dst_cl_contrib.pointer.backbone import Pointer
from support import DIALOGUES, MODEL_OF_FORMAT_1, said


def test_a_stored_pointer_opens_as_the_design_that_it_had():
    old, later = {"name": "pointer", "width": 8}, {"starter": "none", "max_value_tokens": 9}
    first = {"name": "pointer-v1", "width": 8}
    assert Pointer.upgraded(old) == first
    assert Pointer.upgraded(old | later | {"design": 1}) == first | {"max_value_tokens": 9}
    assert Pointer.upgraded(old | later | {"design": 2}) == old | {"starter": "none"}
    general = old | {"starter": "general"}
    assert Pointer.upgraded(general | {"design": 2}) == old | {"starter": "frozen"}
    assert Pointer.upgraded(general) == general


def test_no_later_turn_and_no_gold_state_changes_a_prediction():
    tracker = Tracker.load(MODEL_OF_FORMAT_1)
    for dialogue, other in zip(DIALOGUES, DIALOGUES[::-1], strict=True):
        expected = [each.state for each in tracker.predict([dialogue])]
        relabelled = [evolve(turn, state=other.turns[-1].state) for turn in dialogue.turns]
        for end in range(1, len(relabelled) + 1):
            changed = Dialogue("d", [*relabelled[:end], *other.turns])
            assert [each.state for each in tracker.predict([changed])][:end] == expected[:end]


def test_a_model_of_format_1_learns_further_in_its_own_design(write_lines):
    dialogues = [Dialogue(city, [said(f"to {city}", a_x=city)]) for city in ("Rome", "Paris")]
    data = write_lines("d.jsonl", map(to_record, dialogues))
    dst_cl.learn(data, from_model=MODEL_OF_FORMAT_1, out="m", epochs=30, progress=False)
    tracker = Tracker.load("m")
    assert isinstance(tracker.backbone, PointerV1)
    assert tracker.conversation("a").feed("to Paris") == {"a-x": "Paris"}

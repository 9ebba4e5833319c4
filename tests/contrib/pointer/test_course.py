"""Conversations among functions that have many examples, and taking a wrong choice back."""

import json

import numpy as np
import pytest

import dst_cl
from dst_cl import Tracker
from dst_cl_contrib.pointer.tracking.course import Clues, Course
from dst_cl_contrib.pointer.tracking.listening import Listener
from dst_cl_contrib.pointer.tracking.threads import likeliest
from support import ROOT

FIX = "Can you fix the brakes on three bikes next Friday?"


def course_of(*turns, waiting=()):
    """Each turn is the user's scores for two heads, and the chance that it opens a request."""
    course, none = Course((0, 1)), np.zeros(2, np.float32)
    for number, (scores, opens) in enumerate(turns):
        clues = Clues(system=none, user=np.float32(scores), cosines=none, shares={}, opens=opens)
        course = course.after(clues, number, waiting)
    return course.leaders[0], course.starts[course.leaders[0]]


@pytest.mark.parametrize(
    ("turns", "head", "since"),
    [
        ([((1, 0), 1), ((0.3, 0.7), 0)], 0, 0),
        ([((1, 0), 1), ((0.3, 0.7), 0.9)], 1, 1),
        ([((0.5, 0.4), 1), ((0.2, 0.8), 0)], 1, 0),
        ([((1, 0), 1), ((1, 0), 0), ((0.5, 0.4), 0.4), ((0, 1), 0)], 1, 2),
        ([((0.9, 0.1), 1), ((0, 1), 0)], 1, 1),
    ],
    ids=["stays", "opens", "meant all along", "missed the switch", "a clear turn stands"],
)
def test_the_subject_and_its_first_turn(turns, head, since):
    assert course_of(*turns) == (head, since)


def test_less_evidence_leads_back_to_an_open_request():
    turns = [((1, 0), 1), ((1, 0), 0), ((0.1, 0.8), 0)]
    assert (course_of(*turns)[0], course_of(*turns, waiting=[1])[0]) == (0, 1)


def test_like_functions_with_many_examples_are_told_apart_by_the_router(write_lines):
    def dialogue(function, place, number):
        turns = [
            {"user": f"I want to watch a film {place}", "state": {}, "function": function},
            {"system": "Which one?", "user": f"part {number}", "state": {}, "function": function},
        ]
        return {"id": f"{function}{number}", "turns": turns}

    places = {"film_a": "at home", "film_b": "in town"}
    data = write_lines(
        "d.jsonl", (dialogue(*each, n) for each in places.items() for n in range(99))
    )
    schema = write_lines("tools.json", [[{"name": name} for name in places]])
    tracker = Tracker.load(dst_cl.learn(data, schema=schema, out="m", progress=False).folder)
    assert tracker.begin(tracker.given([])).course.heads == (0, 1)
    for function, place in places.items():
        conversation = tracker.conversation()
        conversation.feed(f"I'd like to watch a film {place}")
        assert conversation.function == function


@pytest.fixture(scope="module")
def tracker():
    files = (ROOT / "examples" / f"{name}.schema.json" for name in ("repair", "flowers"))
    ringing = {"name": "call_me_back", "description": "Have a member of staff phone the customer"}
    return Tracker.from_tools([*(json.loads(each.read_text())[0] for each in files), ringing])


class TestTakingTurnsBack:
    REPAIR, FLOWERS, CALL_BACK = range(3)

    def revised(self, tracker, turns, since, finish=None):
        """Return each head's values once the turns from `since` on are the flowers'."""
        conversation, backbone = tracker.conversation(), tracker.backbone
        for turn in turns:
            conversation.feed(turn)
        if finish:
            conversation.finish(finish)
        listener = Listener(backbone._readers, backbone.chooser.judges())
        talk = listener.revised(conversation._progress.tracked.carried, self.FLOWERS, since, 1.0)
        assert talk.count == len(turns)
        return {
            number: {*map(likeliest, request.beliefs)} - {""}
            for number, request in talk.requests.items()
        }

    def test_an_earlier_request_keeps_what_came_before(self, tracker):
        values = self.revised(tracker, [FIX, "Make that Monday"], since=1)
        assert values[self.REPAIR] == {"brakes", "three", "next Friday"}
        assert "Monday" in values[self.FLOWERS]

    def test_a_request_that_those_turns_opened_is_gone(self, tracker):
        assert [*self.revised(tracker, [FIX, "Make that Monday"], since=0)] == [self.FLOWERS]

    def test_another_request_of_those_turns_stays(self, tracker):
        turns = ["Could someone phone me back?", FIX]
        assert [*self.revised(tracker, turns, since=0)] == [self.CALL_BACK, self.FLOWERS]

    def test_an_aside_still_gives_no_value(self, tracker):
        values = self.revised(tracker, [FIX, "Are you open on Sunday?"], since=0)
        assert "Sunday" not in values[self.FLOWERS]

    def test_a_finished_call_stands(self, tracker):
        values = self.revised(tracker, [FIX], since=0, finish="repair")
        assert values == {self.REPAIR: {"brakes", "three", "next Friday"}}

"""MultiWOZ's labels: as users' files have them, and as the benchmarks score them."""

import json

import pytest

from dst_cl import InputError, load_benchmark, read_dialogues
from dst_cl_plugins.benchmarks.multiwoz_labels import normalized_label
from dst_cl_plugins.benchmarks.multiwoz_schema import SCHEMA
from dst_cl_plugins.formats.multiwoz import SLOTS


@pytest.fixture
def original(tmp_path):
    """Writes the original layout, with one dialogue of this state in each split."""

    def write(metadata):
        log = [{"text": "hi", "metadata": {}}, {"text": "yes", "metadata": metadata}]
        (tmp_path / "data.json").write_text(json.dumps({name: {"log": log} for name in "ABC"}))
        (tmp_path / "valListFile.txt").write_text("B")
        (tmp_path / "testListFile.txt").write_text("C")
        return tmp_path

    return write


def first_state(dialogues):
    return next(iter(dialogues)).turns[0].state


def test_lists_and_bars_are_spellings(original):
    semi = {"name": ["Acorn", "the acorn"], "area": "east|west", "type": [], "stars": 4}
    assert first_state(read_dialogues(original({"hotel": {"semi": semi}}))) == {
        "hotel-name": ("acorn", "the acorn"),
        "hotel-area": ("east", "west"),
        "hotel-stars": ("4",),
    }


def test_a_nested_value_is_refused(original):
    with pytest.raises(InputError, match="the value of hotel-name is neither"):
        [*read_dialogues(original({"hotel": {"semi": {"name": {"is": "Acorn"}}}}))]


def test_other_domains_and_slots_are_read(original):
    ferry = {"book": {"booked": [{"ref": "1"}], "人数": "2"}, "semi": {"目的地": "杭州"}}
    folder = original({"渡轮": ferry, "hotel": {"semi": {"area区": "东"}}})
    assert first_state(read_dialogues(folder)) == {
        "渡轮-book 人数": ("2",),
        "渡轮-目的地": ("杭州",),
        "hotel-area区": ("东",),
    }


@pytest.mark.parametrize(
    ("slot", "label", "expected"),
    [
        ("hotel-type", "guesthouse", "guest house"),
        ("hotel-type", "bed and breakfast", "none"),
        ("hotel-name", "alpha-milton b&b", "alpha milton bed and breakfast"),
        ("hotel-parking", "free parking", "yes"),
        ("hotel-area", "no", "north"),
        ("hotel-internet", "no", "no"),
        ("hotel-pricerange", "moderate -ly", "moderate"),
        ("restaurant-name", "restaurant one seven", "restaurant 17"),
        ("restaurant-name", "restaurant two two", "restaurant 2 two"),
        ("attraction-name", "king's college", "king s college"),
        ("train-leaveat", "5:45pm", "17:45"),
        ("train-leaveat", "12 a.m.", "00:00"),
        ("taxi-arriveby", "24:30", "00:30"),
        ("restaurant-book time", "9:15", "09:15"),
        ("restaurant-book time", "9", "9"),
    ],
)
def test_labels_are_normalized_once_and_for_all(slot, label, expected):
    assert normalized_label(slot, label) == normalized_label(slot, expected) == expected


def test_the_benchmarks_score_normalized_labels_of_the_thirty_slots(original):
    folder = original(
        {
            "hotel": {"semi": {"type": "guesthouse", "area": "east|west"}},
            "attraction": {"semi": {"type": "gallery"}},
            "hospital": {"semi": {"department": "neurology"}},
        }
    )
    (task,) = load_benchmark("multiwoz", folder, tasks="hotel").tasks
    expected = {"hotel-type": ("guest house",), "hotel-area": ("east|west",)}
    assert first_state(task.test) == expected
    assert (task.schema.slots.keys(), [*task.schema.domains]) == ({*task.slots}, ["hotel"])

    raw = {"benchmark.labels": "raw"}
    (task,) = load_benchmark("multiwoz", folder, tasks="attraction-hotel", settings=raw).tasks
    assert first_state(task.test) == {
        "hotel-type": ("guesthouse",),
        "hotel-area": ("east|west",),
        "attraction-type": ("gallery",),
    }


def test_every_slot_is_described_in_normalized_words():
    assert SCHEMA.slots.keys() == {slot for slots in SLOTS.values() for slot in slots}
    for name, slot in SCHEMA.slots.items():
        assert all(normalized_label(name, each) == each for each in slot.allowed + slot.examples)


def test_a_domain_is_scored_from_its_schema_alone(run, original):
    folder = original({"hotel": {"semi": {"area": "east"}}})
    settings = {"benchmark.domain": "hotel", "benchmark.subset": 0}
    results = run(benchmark="multiwoz-single", data=folder, settings=settings)
    assert (results.steps[0].train_turns, results.scores.turns) == (0, 1)


@pytest.mark.parametrize(
    ("benchmark", "added", "former"), [("multiwoz", "labels", "raw"), ("files", "split_by", "id")]
)
def test_a_run_of_format_1_keeps_its_labels(run, original, benchmark, added, former):
    folder = original({"hotel": {"semi": {"type": "guesthouse|hotel"}}})
    arguments = {"benchmark": benchmark, "data": folder, "tasks": "hotel"}
    settings = {f"benchmark.{added}": former}
    (task,) = load_benchmark(**arguments, settings=settings).tasks
    assert first_state(task.test) == {"hotel-type": ("guesthouse|hotel",)}

    old = run(**arguments, settings=settings, epochs=1)
    stored = old.to_dict() | {"format": 1, "first_format": 1}
    del stored["config"]["benchmark"][added]
    (old.folder / "results.json").write_text(json.dumps(stored))
    assert run(**arguments, epochs=1, out=old.folder, resume=True).fingerprint == old.fingerprint


def test_a_turn_without_text_is_refused(original):
    file = original({}) / "data.json"
    file.write_text(file.read_text().replace('"hi"', "null"))
    with pytest.raises(InputError, match="the 'text' of a turn is not a string"):
        [*read_dialogues(file)]

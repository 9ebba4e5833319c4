"""SGD's schemas, and the benchmarks that draw a few dialogues from it."""

import json

import pytest

from dst_cl import InputError, SlotSchema, load_benchmark, report
from dst_cl.data import SPLITS
from dst_cl_plugins.formats.sgd import read_slot_schema

SLOTS = {
    "city": (False, ["Rome"]),
    "wifi": (True, ["False", "True"]),
    "seats": (True, ["1", "2"]),
    "price": (True, ["cheap", "2"]),
    "phone": (False, []),
}
# How many dialogues each set of services has, in each folder.
FOLDERS = {
    "train": {"A_1": 150, "B_1": 60, "A_1 B_1": 45, "A_1 C_1": 3, "C_1": 5},
    "dev": {"A_1": 5, "D_1": 42, "E_1": 40},
    "test": {"A_1": 45, "E_1": 41, "F_1": 39, "A_1 E_1": 2},
}


def write_schema(folder, services, suffix=""):
    slots = [
        {
            "name": name + suffix,
            "description": f"The {name}{suffix}",
            "is_categorical": categorical,
            "possible_values": values,
        }
        for name, (categorical, values) in SLOTS.items()
    ]
    optional = {name + suffix: "" for name in ("wifi", "seats", "price")}
    intents = [{"required_slots": ["city" + suffix], "optional_slots": optional}]
    described = {"description": f"A service{suffix}", "slots": slots, "intents": intents}
    folder.mkdir(parents=True)
    records = [{"service_name": name + suffix, **described} for name in services]
    (folder / "schema.json").write_text(json.dumps(records))


@pytest.fixture(scope="module")
def sgd(tmp_path_factory):
    root = tmp_path_factory.mktemp("sgd")
    for folder, sizes in FOLDERS.items():
        services = [name for name in sizes if " " not in name]
        write_schema(root / folder, services)
        write_schema(root / "sgd_x" / "data" / "v2" / folder, services, "2")
        state = {"slot_values": {"city": ["Rome"]}}
        records = [
            {
                "dialogue_id": f"{names} {number}",
                "turns": [
                    {
                        "speaker": "USER",
                        "utterance": f"Rome {number}",
                        "frames": [{"service": name, "state": state}],
                    }
                    for name in names.split()
                ],
            }
            for names, size in sizes.items()
            for number in range(size)
        ]
        (root / folder / "dialogues_001.json").write_text(json.dumps(records))
    return root


def load(name, root, **options):
    return load_benchmark(name, root, settings={"benchmark": options})


def sizes(tasks):
    return {task.name: [len(task.split(name)) for name in SPLITS] for task in tasks}


def test_the_schema_has_the_tracked_slots_with_their_types(sgd):
    schema = read_slot_schema(sgd / "dev" / "schema.json")
    assert schema.domains["d_1"] == "A service"
    assert {name: slot for name, slot in schema.slots.items() if name.startswith("d_1")} == {
        "d_1-city": SlotSchema(description="The city", examples=("Rome",)),
        "d_1-wifi": SlotSchema(description="The wifi", type="boolean", allowed=("True", "False")),
        "d_1-seats": SlotSchema(description="The seats", type="integer", allowed=("1", "2")),
        "d_1-price": SlotSchema(description="The price", allowed=("cheap", "2")),
    }


class TestSwitch:
    def test_services_are_learned_apart_and_held_out_together(self, sgd):
        stream = load("sgd-switch", sgd, services="B_1,a_1,e_1")
        assert sizes(stream.tasks) == {"b_1": [18, 2, 40], "a_1": [90, 10, 40], "e_1": [37, 4, 40]}
        assert sizes(stream.held_out) == {"a_1-b_1": [0, 5, 40], "a_1-e_1": [0, 0, 2]}
        tasks = (*stream.tasks, *stream.held_out)
        ids = [each.id for task in tasks for name in SPLITS for each in task.split(name)]
        assert len(ids) == len({*ids})
        assert all(task.schema.slots.keys() == {*task.slots} for task in tasks)

    def test_the_mixed_figure_is_pooled_over_turns(self, run, sgd):
        settings = {"benchmark.services": "b_1,a_1,e_1"}
        results = run(benchmark="sgd-switch", data=sgd, settings=settings, epochs=1)
        large, small = results.held_out.values()
        stored = json.loads((results.folder / "results.json").read_text())
        assert stored["held_out_jga"] == pytest.approx((80 * large.jga + 4 * small.jga) / 84)

    @pytest.mark.parametrize(
        ("services", "cause"),
        [("z_1", "no service 'z_1'"), ("a_1,A_1", "listed twice"), ("c_1", "too few to learn")],
    )
    def test_unusable_services_are_refused(self, sgd, services, cause):
        with pytest.raises(InputError, match=cause):
            load("sgd-switch", sgd, services=services)


class TestFewShot:
    def test_unseen_services_with_enough_dialogues(self, sgd):
        stream = load("sgd-few-shot", sgd, shots=5)
        assert (sizes(stream.tasks), stream.independent) == ({"e_1": [5, 0, 36]}, True)
        assert load("sgd-few-shot", sgd, shots=10).tasks[0].train[:5] == stream.tasks[0].train
        assert sizes(load("sgd-few-shot", sgd, shots=0, folder="dev").tasks) == {"d_1": [0, 0, 42]}

    def test_tuning_scores_the_services_that_only_dev_has(self, run, sgd):
        settings = {"benchmark.shots": 0}
        results = run(benchmark="sgd-few-shot", data=sgd, settings=settings, eval_split="dev")
        assert {name: each.turns for name, each in results.task_scores.items()} == {"d_1": 42}

    def test_a_variant_renames_slots_in_the_schema_and_the_labels(self, sgd):
        (task,) = load("sgd-few-shot", sgd, variant="v2").tasks
        assert task.test[0].turns[0].values == {"e_1-city2": "Rome"}
        assert task.schema.slots.keys() == {*task.slots}
        assert task.schema.slot("e_1-city2").description == "The city2"
        assert task.schema.domains == {"e_1": "A service2"}
        assert load("sgd-few-shot", sgd, variant=sgd / "sgd_x/data/v2").tasks == (task,)

    @pytest.mark.parametrize(
        ("options", "cause"),
        [
            ({"variant": "v3"}, "v1 to v5 where"),
            ({"shots": 41}, "leaves none to score"),
            ({"services": "f_1", "folder": "dev"}, "not for tuning"),
        ],
    )
    def test_refusals(self, sgd, options, cause):
        with pytest.raises(InputError, match=cause):
            load("sgd-few-shot", sgd, **options)


def test_runs_under_framed_and_active_are_reported_apart(run, sgd, tmp_path):
    for seed, state in enumerate(("framed", "active")):
        settings = {"benchmark.services": "b_1", "protocol.state": state}
        run(benchmark="sgd-switch", data=sgd, settings=settings, epochs=1, seed=seed)
    captions = sorted(table.caption for table in report(tmp_path).tables)
    assert ["state active" in each for each in captions] == [True, False]

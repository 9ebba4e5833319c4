import json

import pytest

from dst_cl import DONTCARE, InputError, domain_of, load_benchmark
from dst_cl.data import SPLITS
from dst_cl_plugins.benchmarks.sgd import Sgd, ids_checksum


def values(dialogues):
    return {value for each in dialogues for turn in each.turns for value in turn.values.values()}


def test_the_demo_is_seeded_and_has_what_makes_tracking_hard():
    stream = load_benchmark("demo")
    assert (
        stream == load_benchmark("demo") != load_benchmark("demo", settings={"benchmark.seed": 1})
    )
    names = [slot.partition("-")[2] for task in stream.tasks for slot in task.slots]
    assert stream.synthetic
    assert len({*names}) < len(names)
    for task in stream.tasks:
        assert DONTCARE in values(task.train)
        assert values(task.test) - values(task.train) - values(task.dev)
        corrected = [d for d in task.train if len(values([d])) > len(d.turns[-1].state)]
        assert len(corrected) > len(task.train) / 5


@pytest.fixture
def multiwoz(tmp_path):
    """In each split, 100 dialogues each about hotel, taxi, and restaurant then hotel."""
    kinds = {"H": ["hotel-area"], "T": ["taxi-leaveat"], "RH": ["restaurant-food", "hotel-area"]}

    def record(name, slots):
        beliefs = [[{"slots": [[slot, "x"]]} for slot in slots[: n + 1]] for n in range(len(slots))]
        turns = [{"system_transcript": "", "transcript": "x", "belief_state": b} for b in beliefs]
        return {"dialogue_idx": name, "dialogue": turns}

    for split in SPLITS:
        records = [record(f"{kind}-{split}{n}", kinds[kind]) for kind in kinds for n in range(100)]
        (tmp_path / f"{split}_dials.json").write_text(json.dumps(records))
    return tmp_path


def kinds(dialogues):
    return {each.id.partition("/")[2].partition("-")[0] for each in dialogues}


def labelled(dialogues):
    return {domain_of(slot) for each in dialogues for slot in each.slots}


HOTEL = {"benchmark.domain": "hotel"}


class TestTradesExperiments:
    def test_joint(self, multiwoz):
        stream = load_benchmark("multiwoz-joint", multiwoz)
        (task,), (restaurant,) = stream.tasks, stream.held_out
        assert (len(task.slots), len(task.train)) == (30, 300)
        assert stream.protocol.scope_of(task.test[0].domains, task.slots).slots == task.slots
        assert (kinds(restaurant.test), labelled(restaurant.test)) == ({"RH"}, {"restaurant"})

    def test_a_single_domain_keeps_the_turns_where_it_is_empty(self, multiwoz):
        (task,) = load_benchmark("multiwoz-single", multiwoz, settings=HOTEL).tasks
        assert (kinds(task.train), labelled(task.train), len(task.slots)) == (
            {"H", "RH"},
            {"hotel"},
            10,
        )
        assert [turn.values for turn in task.test[-1].turns] == [{}, {"hotel-area": "x"}]

    def test_zero_shot_trains_on_no_label_of_the_domain(self, multiwoz):
        stream = load_benchmark("multiwoz-zero-shot", multiwoz, settings=HOTEL)
        (task,), (unseen,) = stream.tasks, stream.held_out
        for split in (task.train, task.dev):
            assert (kinds(split), labelled(split)) == ({"T", "RH"}, {"taxi", "restaurant"})
        assert (len(task.slots), unseen.train) == (20, ())
        assert (kinds(unseen.test), labelled(unseen.test)) == ({"H", "RH"}, {"hotel"})

    def test_expansion_draws_its_share_before_the_domain_filter(self, multiwoz):
        def drawn(domain):
            settings = {"benchmark.domain": domain, "benchmark.share": 0.1}
            return load_benchmark("multiwoz-expansion", multiwoz, settings=settings).tasks

        base, hotel = drawn("hotel")
        assert base == load_benchmark("multiwoz-zero-shot", multiwoz, settings=HOTEL).tasks[0]
        assert len(hotel.train) + len(drawn("taxi")[1].train) == 30
        assert len(hotel.test) == 200
        alone = {**HOTEL, "benchmark.share": 0.1, "benchmark.scratch": True}
        assert load_benchmark("multiwoz-expansion", multiwoz, settings=alone).tasks == (hotel,)

    def test_expansions_start_from_the_zero_shot_model(self, run, multiwoz):
        settings = {**HOTEL, "benchmark.subset": 0.1}
        arguments = {"data": multiwoz, "epochs": 1}
        base = run("trade", settings, benchmark="multiwoz-zero-shot", **arguments)
        assert (base.config["method"]["name"], [*base.held_out]) == ("finetune", ["hotel"])
        arguments["benchmark"] = "multiwoz-expansion"
        gem = run("trade", settings, from_model=base.folder, method="gem", **arguments)
        assert gem.start == base.steps[0].per_task
        assert [*gem.steps[0].per_task] == ["except-hotel", "hotel"]
        assert (gem.config["batch_size"], gem.steps[0].memory["except-hotel"]) == (8, 1)
        assert [*run("trade", settings, tasks="hotel", **arguments).steps[0].per_task] == ["hotel"]


def test_tuning_opens_no_test_file(run, multiwoz):
    (multiwoz / "test_dials.json").write_text("damaged")
    assert run(benchmark="multiwoz", data=multiwoz, tasks="hotel", eval_split="dev", epochs=1).steps
    with pytest.raises(InputError, match=r"test_dials\.json: not valid JSON"):
        load_benchmark("multiwoz", multiwoz)


def test_tuning_on_users_files_trains_on_the_same_dialogues(run, multiwoz):
    tuned, tested = (
        run(data=multiwoz, tasks="taxi", eval_split=split, epochs=1) for split in ("dev", "test")
    )
    assert tuned.steps[0].train_turns == tested.steps[0].train_turns == 100


def test_a_task_without_data_is_refused(run, multiwoz):
    with pytest.raises(InputError, match="'restaurant' has no train dialogues"):
        run(benchmark="multiwoz", data=multiwoz)


class TestRealData:
    def test_sgd_is_kpns(self, real_data):
        stream = load_benchmark("sgd", real_data / "sgd")
        assert stream.stats()["dialogues"] == {"train": 3217, "dev": 1073, "test": 1080}
        assert stream.stats()["turns"] == {"train": 27914, "dev": 8579, "test": 9003}
        assert stream.protocol.state == "framed"
        assert ids_checksum(stream) == Sgd.ids_sha256
        assert all({*each.slots} <= {*task.slots} for task in stream.tasks for each in task.train)

    def test_multiwoz(self, real_data, cli):
        printed = cli(
            "data", "stats", "--benchmark", "multiwoz", "--data", real_data / "multiwoz21", "--json"
        )
        assert json.loads(printed.stdout)["dialogues"] == {"train": 6450, "dev": 793, "test": 804}

    def test_the_original_layout(self, real_data, caplog):
        stream = load_benchmark("multiwoz", real_data / "formats" / "multiwoz-original")
        assert stream.stats()["dialogues"]["test"] == 788  # The paper has 787.
        assert "PMUL4707" in caplog.text

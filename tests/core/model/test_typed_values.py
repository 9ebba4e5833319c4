"""Schemas, chat logs and confidences, from a user's files to a model's answers."""

import json
import random
from pathlib import Path

import pytest
from attrs import evolve

import dst_cl
from dst_cl import InputError, Prediction, Protocol, SlotSchema, Tracker, Turn
from dst_cl.config.benchmarks import source_of, with_schemas
from dst_cl.evaluation.calibration import binned, calibration_error, fit_scaling, scaled
from dst_cl.evaluation.scorer import score_predictions
from support import MODEL, MODEL_OF_FORMAT_1, ROOT

EXAMPLES = ROOT / "examples"
TOOLS = [
    {
        "name": "book-ferry",
        "parameters": {
            "properties": {
                "port": {"type": "string"},
                "day": {"type": "string", "format": "date"},
                "seats": {"type": "integer"},
                "fare": {"enum": ["one_way", "return"]},
                "pets": {"type": "array", "items": {"type": "string"}},
            }
        },
    },
    {"name": "weather", "parameters": {"properties": {"town": {"type": "string"}}}},
]


@pytest.fixture
def tools():
    Path("tools.json").write_text(json.dumps(TOOLS))
    return "tools.json"


@pytest.fixture
def learn(registry):
    def learn(*data, out="model", **arguments):
        if "from_model" not in arguments:
            arguments["backbone"] = "toy"
        dst_cl.learn(*data, out=out, epochs=1, progress=False, registry=registry, **arguments)
        return Tracker.load(out, registry=registry)

    return learn


@pytest.fixture
def read(registry, tools, write_lines):
    def read(*records, schema=tools):
        source = source_of(write_lines("data.jsonl", records), registry)
        return with_schemas(source, schema, registry).dialogues()

    return read


def dialogue(number, user, **labels):
    state = {f"book_ferry-{slot}": value for slot, value in labels.items()}
    return {"id": number, "turns": [{"user": user, "state": state}]}


def call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "content": None, "tool_calls": [{"function": function}]}


def test_a_schema_alone_gives_a_domain_for_each_function(learn, tools):
    tracker = learn(schema=tools)
    assert [task.name for task in tracker.tasks] == ["book_ferry", "weather"]
    assert tracker.schema == dst_cl.load_schema(tools)
    with pytest.raises(InputError, match="has this schema already"):
        learn(schema=tools, from_model="model", out="again")
    with pytest.raises(InputError, match="nothing to learn"):
        learn(out="nothing")


def test_a_handful_of_dialogues_is_all_trained_on(learn, tools, write_lines):
    data = write_lines(
        "few.jsonl", [dialogue(n, f"To Oban{n}", port=f"Oban{n}") for n in range(10)]
    )
    ferry, weather = learn(data, schema=tools).tasks
    assert (len(ferry.digests), len(ferry.slots), weather.slots) == (10, 5, ("weather-town",))


def test_later_data_is_read_under_the_models_schema(learn, tools, write_lines):
    learn(schema=tools)
    data = write_lines("d.jsonl", [dialogue(1, "A cat and a dog", pets=["cat", "dog"])])
    (stored,) = learn(data, from_model="model", out="later", method="emr").memory["book_ferry"]
    assert stored.turns[0].values == {"book_ferry-pets": "cat, dog"}
    assert stored.arrays == ("book_ferry-pets",)
    assert "book_ferry-port" in stored.unlabelled


def test_a_run_takes_a_schema(run, registry, tools, write_lines):
    data = write_lines("d.jsonl", [dialogue(n, f"To Oban{n}", port=f"Oban{n}") for n in range(5)])
    tracker = Tracker.load(run(data=data, schema=tools, epochs=1).folder, registry=registry)
    assert tracker.schema.slot("book_ferry-day").type == "date"


def test_an_unusable_schema_exits_2(cli):
    Path("s.json").write_text(json.dumps(TOOLS[:1]).replace('"integer"', '"int"'))
    result = cli("learn", "--schema", "s.json", "--out", "model")
    assert (result.exit_code, "'seats'" in result.stderr) == (2, True)


def test_predict_and_track_give_typed_values(cli, monkeypatch):
    slots = {"taxi-people": SlotSchema(type="integer"), "taxi-time": SlotSchema(type="date")}
    evolve(Tracker.load(MODEL), schema=dst_cl.Schema(slots)).save("model")
    state = {"taxi-people": "eight", "taxi-time": "next Friday", "taxi-destination": "zoo"}
    answer = dst_cl.Tracked(None, state, dict.fromkeys(state, 0.5))
    monkeypatch.setattr(Tracker, "advance", lambda _, carried, __: [answer] * len(carried))
    Path("d.jsonl").write_text(json.dumps(dialogue(1, "Hello")))

    line = json.loads(cli("predict", "model", "d.jsonl", "--now", "2027-03-01T12:00").stdout)
    assert line["values"] == {**state, "taxi-people": 8, "taxi-time": "2027-03-05"}
    assert (line["state"], line["confidence"]) == (state, answer.confidence)
    assert cli("predict", "model", "d.jsonl", "--now", "Monday").exit_code == 2
    lines = iter(["Hello", "/quit"])
    monkeypatch.setattr("builtins.input", lambda _: next(lines))
    assert (
        'next Friday (50%) -> "2027-03-05"' in cli("track", "model", "--now", "2027-03-01").stdout
    )


@pytest.mark.parametrize(
    ("predicted", "jga"), [("Dog, cat", 100), ("cat", 0), ("cat, dog, hen", 0)]
)
def test_an_array_is_scored_as_a_set(read, predicted, jga):
    gold = read(dialogue(1, "A cat and a dog", pets=["cat", "dog"]))
    made = [Prediction("1", 0, {"book_ferry-pets": predicted})]
    assert score_predictions(made, gold, Protocol(), gold[0].slots).jga == jga


def test_a_list_of_items_gets_a_warning_and_one_of_spellings_none(learn, write_lines, caplog):
    record = dialogue(
        1, "A cat and a dog, to Fort William", pets=["cat", "dog"], port=["Fort William", "FW"]
    )
    learn(write_lines("d.jsonl", [record]))
    assert "lists in book_ferry-pets" in caplog.text
    assert "lists in book_ferry-port" not in caplog.text


LOG = [
    {"role": "system", "content": "You book ferries."},
    {"role": "user", "content": "A one-way trip to Oban."},
    {"role": "assistant", "content": "When?"},
    {"role": "user", "content": [{"type": "text", "text": "May 20th, for two."}]},
    call("think", thought="I should ask."),
    {"role": "assistant", "content": "Shall I book it?"},
    {"role": "user", "content": "Yes."},
    call("book-ferry", port="Oban", day="2024-05-20", seats=2, fare="one_way", payer={"id": 1}),
    {"role": "tool", "content": "Booked."},
    {"role": "assistant", "content": "Done."},
    {"role": "user", "content": "Thanks."},
]


def test_a_call_labels_its_turn_and_a_value_holds_from_the_turn_that_brings_it(read):
    (log,) = read({"messages": LOG})
    first = {"book_ferry-port": "Oban", "book_ferry-fare": "one_way"}
    whole = {**first, "book_ferry-day": "May 20th", "book_ferry-seats": "two"}
    assert [turn.values for turn in log.turns] == [first, whole, whole, whole]
    assert [turn.labelled for turn in log.turns] == [(), (), ("book_ferry",), ()]
    assert [turn.system for turn in log.turns] == ["", "When?", "Shall I book it?", "Done."]

    states = [{}, {}, {**whole, "weather-town": "Oban"}, {}]
    made = [Prediction("1", number, state) for number, state in enumerate(states)]
    scores = score_predictions(made, [log], Protocol(), log.slots)
    assert (scores.turns, scores.jga) == (1, 100)


@pytest.mark.parametrize(
    "calling",
    [
        {"role": "assistant", "function_call": {"name": "f", "arguments": '{"n": 4.50}'}},
        {"type": "function_call", "name": "f", "arguments": '{"n": 4.50}'},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "name": "f", "input": {"n": "4.50"}}],
        },
    ],
)
def test_every_way_of_writing_a_call_means_the_same(read, calling):
    result = {"role": "user", "content": [{"type": "tool_result", "content": "Paid."}]}
    (log,) = read({"messages": [{"role": "user", "content": "4.50"}, calling, result]}, schema=None)
    assert log.turns == (Turn(user="4.50", state={"f-n": "4.50"}, labelled=("f",), function="f"),)


def test_a_broken_log_gets_its_cause(read):
    with pytest.raises(InputError, match="the role 'customer'"):
        read({"messages": [{"role": "customer", "content": "Hello"}]})


def test_learning_from_logs_counts_the_labels_that_the_text_lacks(
    learn, tools, write_lines, caplog
):
    coded = [LOG[1], call("book-ferry", port="GB-OBA")]
    logs = write_lines("logs.jsonl", [{"messages": each} for each in (LOG, coded, LOG[:3])])
    assert len(learn(logs, schema=tools).tasks[0].digests) == 2
    assert (
        "1 of 4 labels of open slots were not found in the text: 1 of book_ferry-port"
        in caplog.text
    )


def test_a_later_log_defines_the_new_functions_that_it_calls(learn, tools, write_lines):
    day = {"type": "string", "format": "date"}
    offered = [
        {"name": name, "parameters": {"properties": {"day": day}}} for name in ("sail", "row")
    ]
    offered.append({"name": "weather", "parameters": {"properties": {"town": day}}})
    said = [{"role": "user", "content": "Sail on May 20th"}, call("sail", day="2027-05-20")]
    said += [{"role": "user", "content": "And in Oban?"}, call("weather", town="Oban")]
    learn(schema=tools)
    logs = write_lines("logs.jsonl", [{"messages": said, "tools": offered}])
    schema = learn(logs, from_model="model", out="later", max_forgetting=100).schema
    assert (schema.slot("sail-day").type, schema.slot("weather-town").type) == ("date", "string")
    assert "row" not in schema.functions


def test_a_faulty_definition_in_a_log_costs_only_its_types(learn, tools, write_lines, caplog):
    said = [{"role": "user", "content": "Sail to Oban"}, call("sail", to="Oban")]
    faulty = {"name": "sail", "parameters": {"properties": {"to": {"type": "harbour"}}}}
    learn(schema=tools)
    logs = write_lines("logs.jsonl", [{"messages": said, "tools": [faulty]}])
    assert "sail-to" in learn(logs, from_model="model", out="later", max_forgetting=100).slots
    assert "It is skipped" in caplog.text


def test_a_label_in_its_slots_layout_is_found_in_the_text(read):
    day = {"type": "string", "description": "As DD/MM/YYYY"}
    Path("day.json").write_text(
        json.dumps([{"name": "f", "parameters": {"properties": {"day": day}}}])
    )
    said = [{"role": "user", "content": "On May 4th"}, call("f", day="04/05/2027")]
    (log,) = read({"messages": said}, schema="day.json")
    assert log.turns[0].state["f-day"] == ("May 4th", "2027-05-04", "04/05/2027")


def test_two_spellings_of_a_number_are_not_taken_for_a_list(learn, tools, write_lines, caplog):
    def warns(slot, user, label):
        caplog.clear()
        turn = {"user": user, "state": {f"book_ferry-{slot}": label}}
        data = write_lines("d.jsonl", [{"id": "1", "turns": [turn]}])
        learn(data, schema=tools, out=slot)
        return "look like several items" in caplog.text

    assert not warns("seats", "Two seats, so just the 2 of us", "2")
    assert warns("port", "To Oban or Mull", ["Oban", "Mull"])


def test_the_calibration_error_is_the_mean_gap_of_its_bins():
    sure, unsure = [(1.0, True), (0.9, False)], [(0.25, True), (0.25, False)]
    assert calibration_error(binned(sure + unsure)) == pytest.approx((0.9 + 0.5) / 4)
    assert calibration_error(binned(sure), binned(unsure)) == pytest.approx(0.35)
    assert calibration_error(binned([])) is None


def test_scaling_corrects_overconfidence_as_far_as_the_data_shows_it():
    rng = random.Random(0)
    chances = [rng.uniform(0.3, 0.99) for _ in range(2000)]
    outcomes = [(scaled(chance, (3, 1)), rng.random() < chance) for chance in chances]
    fitted = fit_scaling(outcomes[:1000], 1000)
    rescaled = [(scaled(confidence, fitted), right) for confidence, right in outcomes[1000:]]
    assert calibration_error(binned(rescaled)) < 0.05 < 0.15 < calibration_error(binned(outcomes))
    assert fitted[0] < fit_scaling(outcomes[:1000], 2)[0] < 1


def test_a_model_keeps_its_calibration_and_tracks_with_it(run, registry):
    results = run(epochs=3)
    tracker = Tracker.load(results.folder, registry=registry)
    test = dst_cl.load_benchmark("toy", registry=registry).tasks[0].test
    assert {*tracker.calibration} == {*map(dst_cl.domain_of, tracker.slots)}
    raw = [each.confidence for each in evolve(tracker, calibration={}).predict(test)]
    made = [each.confidence for each in tracker.predict(test)]
    assert made == [*map(tracker.calibrated, raw)] != raw
    assert 0 < dst_cl.Results.load(results.folder).scores.ece == results.scores.ece < 1


def test_a_model_of_format_1_keeps_its_confidences_and_claims_no_new_values():
    tracker = Tracker.load(MODEL_OF_FORMAT_1)
    assert tracker.calibrated({"taxi-time": 0.7}) == {"taxi-time": 0.7}
    assert dst_cl.evaluate(tracker, EXAMPLES / "taxis.csv").new_value_accuracy is None


def test_new_values_are_told_by_their_digests(learn, write_lines, registry, caplog):
    ports = ["Oban", "Mull"] * 10
    data = [dialogue(n, f"To {port}, {n}", port=port) for n, port in enumerate(ports)]
    tracker = learn(write_lines("d.jsonl", data))
    assert "Only 0 of the 5 dev values" in caplog.text
    assert "oban" not in Path("model/model.json").read_text().lower()
    test = [dialogue(1, "To oban", port="oban"), dialogue(2, "To Skye", port="Skye")]
    result = dst_cl.evaluate(tracker, write_lines("t.jsonl", test), registry=registry)
    assert (result.new_values, result.new_value_accuracy) == (1, 0)


def test_a_label_may_lack_its_domain(read):
    record = {"id": 1, "turns": [{"user": "Oban", "state": {"Port": "Oban", "fare": "One-way"}}]}
    (named,) = read(record)
    assert named.turns[0].values == {"book_ferry-port": "Oban", "book_ferry-fare": "one_way"}
    assert named.domains == ("book_ferry",)


def test_a_tables_other_columns_are_no_slots(learn, tools):
    Path("d.csv").write_text("dialogue_id,user,port,created-at\n1,To Oban,Oban,2027-01-01\n")
    assert {*learn("d.csv", schema=tools).slots} == {*dst_cl.load_schema(tools).slots}


def test_checking_holds_labels_against_the_schema(registry, tools, write_lines):
    good = dialogue(1, "Two, Oban, Friday", seats="2", port="Oban", day="Friday", fare="Return")
    bad = dialogue(2, "A few, open, aft", seats="A few", fare="open", deck="aft")
    audit = dst_cl.check_data(write_lines("d.jsonl", [good, bad]), schema=tools, registry=registry)
    assert [each.message for each in audit.findings] == [
        "Some labels are not in their enum: 1 of book_ferry-fare.",
        "The schema lacks book_ferry-deck.",
        "book_ferry-fare holds values that do not fit its schema: open.",
        "book_ferry-seats holds values that do not fit its schema: A few.",
        "No dialogue fills book_ferry-pets, weather-town.",
    ]


def test_a_drafted_schema_has_the_types_of_the_values(cli, write_lines):
    def record(n):
        labels = {"port": f"Port {n}", "day": f"May {n}", "at": f"{n} pm", "seats": str(n)}
        labels |= {"fare": ["single", "return"][n % 2], "code": f"0{n}", "pets": [f"cat{n}", "hen"]}
        return dialogue(n, f"cat{n} and a hen", car=["yes", "no"][n % 2], **labels)

    Path("s.json").write_text(
        cli("data", "schema", write_lines("d.jsonl", map(record, range(1, 9)))).stdout
    )
    assert {
        each.path[0]: evolve(each, path=()) for each in dst_cl.load_schema("s.json").slots.values()
    } == {
        "at": SlotSchema(type="time"),
        "car": SlotSchema(type="boolean"),
        "code": SlotSchema(),
        "day": SlotSchema(type="date"),
        "fare": SlotSchema(allowed=("return", "single")),
        "pets": SlotSchema(array=True),
        "port": SlotSchema(),
        "seats": SlotSchema(type="integer"),
    }


@pytest.mark.parametrize("name", ["repair", "flowers"])
def test_the_examples_fit_their_schemas(name, registry):
    data, schema = EXAMPLES / f"{name}.jsonl", EXAMPLES / f"{name}.schema.json"
    assert not dst_cl.check_data(data, schema=schema, registry=registry).findings

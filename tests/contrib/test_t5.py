"""How t5 reads a schema."""

import pytest

from dst_cl import Schema, Scope, SlotSchema, Task
from dst_cl_contrib.t5.backbone import T5
from dst_cl_contrib.t5.prompts import LONGEST_QUERY
from support import FIXTURES, batch_of, said

SCHEMA = Schema(
    {
        "a-x": SlotSchema(description="the day", allowed=("rome", "paris")),
        "a-y": SlotSchema(examples=("rome",)),
    }
)
TASK = Task("a", ("a-x", "a-y", "a-z"), schema=SCHEMA)


def prompt(backbone):
    (ids,) = batch_of(backbone, TASK.slots, said("hi")).ids
    return backbone.prompter.tokenizer.decode(ids, skip_special_tokens=True).partition("hi ")[2]


def reopened(backbone, folder):
    backbone.save(folder)
    twin = T5()
    twin.load(folder)
    return twin


@pytest.mark.parametrize(
    ("read_schema", "expected"),
    [
        (True, "(the day; one of rome, paris) a x: (such as rome) a y: a z:"),
        (False, "a x: a y: a z:"),
    ],
)
def test_the_prompt_holds_the_schema_also_when_reopened(seq2seq, tmp_path, read_schema, expected):
    backbone = T5(encoder=seq2seq, read_schema=read_schema)
    backbone.initialize()
    backbone.grow(TASK)
    backbone.grow(Task("again without a schema", TASK.slots))
    assert prompt(backbone) == prompt(reopened(backbone, tmp_path)) == expected


def test_a_model_of_format_1_keeps_to_names(tmp_path):
    backbone = T5()
    backbone.load(FIXTURES / "t5" / "backbone")
    before = prompt(backbone)
    backbone = reopened(backbone, tmp_path)
    backbone.grow(TASK)
    assert prompt(backbone) == before != ""


def test_long_schemas_are_cut_and_spread_over_prompts(seq2seq):
    long = SlotSchema(description="the day " * 500, allowed=tuple(map(str, range(500))))
    slots = tuple(f"a-x{number}" for number in range(20))
    backbone = T5(encoder=seq2seq)
    backbone.initialize()
    backbone.grow(Task("a", slots, schema=Schema(dict.fromkeys(slots, long))))
    prompts = backbone.prompter.prompts(backbone.start(Scope(slots)).history, slots)
    assert tuple(slot for each in prompts for slot in each.slots) == slots
    assert max(len(each.ids) for each in prompts) <= LONGEST_QUERY

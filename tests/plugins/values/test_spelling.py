import pytest

from dst_cl import Dialogue, Schema, SlotSchema, Turn
from dst_cl_plugins.values.parser import Parser


def first_spellings(said, **labels):
    kinds = {"day": "date", "until": "date", "at": "time", "people": "integer", "cost": "number"}
    schema = Schema({slot: SlotSchema(type=kind) for slot, kind in kinds.items()})
    turn = Turn(system="How can I help you today?", user=said, state=labels)
    (spelled,) = Parser().spell(Dialogue("d", [turn]), schema).turns
    assert all(labels[slot] in spelled.state[slot] for slot in labels)
    return [*spelled.values.values()]


@pytest.mark.parametrize(
    ("said", "labels", "spelled"),
    [
        ("On May 20th, in the morning.", {"day": "2024-05-20"}, ["May 20th"]),
        ("May 19 to May 21, 2024", {"day": "2024-05-21"}, ["May 21, 2024"]),
        ("I may fly on the 3rd of June", {"day": "2024-06-03"}, ["3rd of June"]),
        ("Not Thursday, next Friday", {"day": "2024-05-24"}, ["next Friday"]),
        (
            "From tomorrow to the day after tomorrow",
            {"day": "2024-05-20", "until": "2024-05-21"},
            ["tomorrow", "day after tomorrow"],
        ),
        ("Four of us at half past 7", {"people": "4", "at": "19:30"}, ["Four", "half past 7"]),
        ("At 7 pm, for 7", {"at": "19:00:00"}, ["7 pm"]),
        ("Send $1,200.50 now", {"cost": "1200.5"}, ["$1,200.50"]),
        ("Twenty one guests", {"people": "1"}, ["1"]),
        ("On May 21st", {"day": "2024-05-20"}, ["2024-05-20"]),
        ("First, the one for 2 today", {"day": "2024-05-01"}, ["today"]),
        ("The first option, on the 1st", {"day": "2024-05-01"}, ["the 1st"]),
        ("I'll take the 6 am one", {"at": "06:00"}, ["6 am"]),
        ("Whenever", {"day": "2024-02-31"}, ["2024-02-31"]),
    ],
)
def test_a_normalised_label_takes_the_spelling_of_the_text(said, labels, spelled):
    assert first_spellings(said, **labels) == spelled

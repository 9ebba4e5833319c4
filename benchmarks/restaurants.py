"""Write a fixed sample of restaurants-8k as a folder for `people.py`.

python benchmarks/restaurants.py data/restaurants

People wrote these turns to a restaurant's booking system (Coope et al., 2020; CC BY 4.0). They are
downloaded from commit 57ec275 of github.com/PolyAI-LDN/task-specific-datasets. The data set names
the slots that the system asked for, and not its words, so the questions and the tool definition are
ours.
"""

import json
from pathlib import Path
from random import Random
from urllib.request import urlopen

import click
from scoring import Json, write_records

ADDRESS = "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275"
FILES = {"train": "train_0.json", "test": "test.json"}
SLOTS = {
    "date": ({"type": "string", "format": "date"}, "Date of the visit", "Which date?"),
    "time": ({"type": "string", "format": "time"}, "Time of arrival", "What time?"),
    "people": ({"type": "integer"}, "Number of diners", "How many of you are there?"),
    "first_name": ({"type": "string"}, "First name of the customer", "Your first name, please?"),
    "last_name": ({"type": "string"}, "Surname of the customer", "Your surname, please?"),
}
"""Each slot's type, its description, and the question that asks for it."""
TOOL = {
    "name": "reservation",
    "description": "Reserve a restaurant table",
    "parameters": {
        "type": "object",
        "properties": {
            slot: kind | {"description": description}
            for slot, (kind, description, _) in SLOTS.items()
        },
    },
}


def turn_of(example: Json) -> Json:
    """Return an example as a turn. The data set leaves out whatever is empty or 0."""
    text = example["userInput"].get("text", "")
    asked = dict.fromkeys(example.get("context", {}).get("requestedSlots", ()))
    spans = {label["slot"]: label["valueSpan"] for label in example.get("labels", ())}
    state = {
        f"{TOOL['name']}-{slot}": text[span.get("startIndex", 0) : span["endIndex"]]
        for slot, span in spans.items()
    }
    return {"system": " ".join(SLOTS[slot][2] for slot in asked), "user": text, "state": state}


@click.command(help=__doc__)
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--clone",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A clone of that repository, to read in place of a download.",
)
@click.option("--train", type=click.IntRange(0), default=200, show_default=True, help="Of 8,198.")
@click.option("--test", type=click.IntRange(1), default=300, show_default=True, help="Of 3,731.")
def main(out: Path, clone: Path | None, **sizes: int) -> None:
    out.mkdir(parents=True, exist_ok=True)
    root = clone.resolve().as_uri() if clone else ADDRESS
    for split, name in FILES.items():
        address = f"{root}/span_extraction/restaurant8k/{name}"
        try:
            with urlopen(address, timeout=60) as file:
                examples = json.load(file)
        except OSError as error:
            raise click.ClickException(f"Could not read {address}: {error}") from error
        Random(1).shuffle(examples)  # The test file keeps examples of one kind together.
        turns = enumerate(map(turn_of, examples[: sizes[split]]))
        dialogues = ({"id": f"{split}{number}", "turns": [turn]} for number, turn in turns)
        write_records(out / f"{split}.jsonl", dialogues)
    (out / "tools.json").write_text(json.dumps([TOOL], indent=1), encoding="utf-8")


if __name__ == "__main__":
    main()

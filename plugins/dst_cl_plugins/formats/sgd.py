"""The Schema-Guided Dialogue data set (Rastogi et al., 2020)."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from attrs import evolve

from dst_cl import SPLITS, Dialogue, Format, Source, Turn, domain_of, read_json, reading


def _slot(service: str, name: str) -> str:
    return f"{service}-{name}".lower()


def read_schema(path: Path) -> dict[str, tuple[str, ...]]:
    """Each service's slots: those that one of its intents requires or allows."""
    services = read_json(path)
    with reading(path, "an SGD schema"):
        return {
            service["service_name"].lower(): tuple(
                sorted(
                    {
                        _slot(service["service_name"], name)
                        for intent in service["intents"]
                        for name in (*intent["required_slots"], *intent["optional_slots"])
                    }
                )
            )
            for service in services
        }


def read_shard(
    path: Path, tasks: Collection[str] | None = None, encoding: str | None = None
) -> Iterator[Dialogue]:
    """The dialogues of one file, or those of `tasks`. Ids repeat, so they name the folder."""
    records = read_json(path, encoding)
    with reading(path, "a file of SGD dialogues"):
        for record in records:
            said = [turn for turn in record["turns"] if turn["speaker"] == "USER"]
            services = sorted(
                {frame["service"].lower() for turn in said for frame in turn["frames"]}
            )
            task = "-".join(services)
            if tasks is None or task in tasks:
                identifier = f"{path.parent.name}/{record['dialogue_id']}"
                yield Dialogue(identifier, _turns(record), task=task, domains=tuple(services))


def _turns(record: Any) -> Iterator[Turn]:
    """SGD lists only the services that a turn is about. The others keep their state."""
    system = ""
    state: dict[str, list[str]] = {}
    for turn in record["turns"]:
        if turn["speaker"] != "USER":
            system = turn["utterance"]
            continue
        active = tuple(frame["service"].lower() for frame in turn["frames"])
        state = {slot: values for slot, values in state.items() if domain_of(slot) not in active}
        for frame in turn["frames"]:
            for name, values in frame["state"]["slot_values"].items():
                state[_slot(frame["service"], name)] = values
        yield Turn(system=system, user=turn["utterance"], state=state, active=active)
        system = ""


class SgdFormat(Format):
    """SGD's layout: the folders train, dev and test, each with dialogues_NNN.json."""

    name = "sgd"

    def recognizes(self, path: Path) -> bool:
        return any((path / split / "schema.json").is_file() for split in SPLITS)

    def read(self, source: Source) -> Iterable[Dialogue]:
        for split in source.splits:
            for shard in sorted((source.existing_path() / split).glob("dialogues_*.json")):
                for dialogue in read_shard(shard, encoding=source.encoding):
                    yield evolve(dialogue, split=split)

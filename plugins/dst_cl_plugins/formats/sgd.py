"""The Schema-Guided Dialogue data set (Rastogi et al., 2020)."""

from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

from attrs import evolve

from dst_cl import Dialogue, Format, Schema, SlotSchema, Source, Turn, domain_of, read_json, reading
from dst_cl.data import SPLITS
from dst_cl_plugins.formats.speakers import is_user, utterance

_BOOLEANS = ("True", "False")


def _slot(service: str, name: str) -> str:
    """MultiWOZ 2.2 begins each slot's name with its service already."""
    return f"{service}-{name.removeprefix(f'{service}-')}".lower()


def _tracked_slots(service: Any) -> set[str]:
    """Those that one of its intents requires or allows. The others never enter a state."""
    return {
        name
        for intent in service["intents"]
        for name in (*intent["required_slots"], *intent["optional_slots"])
    }


def read_schema(path: Path) -> dict[str, tuple[str, ...]]:
    """The names of each service's tracked slots."""
    services = read_json(path)
    with reading(path, "an SGD schema"):
        return {
            service["service_name"].lower(): tuple(
                sorted({_slot(service["service_name"], name) for name in _tracked_slots(service)})
            )
            for service in services
        }


def read_slot_schema(path: Path) -> Schema:
    """What a `schema.json` says of each service, and of its tracked slots."""
    services = read_json(path)
    with reading(path, "an SGD schema"):
        slots = {
            _slot(service["service_name"], slot["name"]): _slot_schema(slot)
            for service in services
            for slot in service.get("slots", ())
            if slot["name"] in _tracked_slots(service)
        }
        domains = {each["service_name"].lower(): _description(each) for each in services}
    return Schema(slots, domains)


def check_intents(services: Any) -> None:
    """A slot whose name an intent spells otherwise would be taken for one that is not tracked."""
    for service in services:
        listed = {slot["name"] for slot in service["slots"]}
        if strangers := _tracked_slots(service) - listed:
            raise ValueError(
                f"an intent of '{service['service_name']}' names '{min(strangers)}', which its "
                "'slots' lack"
            )


def _description(described: Any) -> str:
    if not isinstance(text := described.get("description") or "", str):
        raise ValueError("a 'description' must be text")
    return text


def _slot_schema(slot: Any) -> SlotSchema:
    values = tuple(map(str, slot.get("possible_values") or ()))
    described = SlotSchema(description=_description(slot))
    if slot.get("is_categorical") not in (True, False, None):
        raise ValueError(f"'is_categorical' of '{slot['name']}' must be true or false")
    if not (slot.get("is_categorical") and values):
        return evolve(described, examples=values)
    if set(values) == set(_BOOLEANS):
        return evolve(described, type="boolean", allowed=_BOOLEANS)
    if all(value.isdecimal() for value in values):
        return evolve(described, type="integer", allowed=values)
    return evolve(described, allowed=values)


def read_renamings(original: Path, paraphrased: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The paraphrased names of services and of slots. SGD-X pairs them by place in the list."""
    before, after = read_json(original), read_json(paraphrased)
    services, slots = {}, {}
    with reading(paraphrased, f"a paraphrase of {original}"):
        for old, new in zip(before, after, strict=True):
            services[old["service_name"].lower()] = new["service_name"].lower()
            for was, now in zip(old["slots"], new["slots"], strict=True):
                name = _slot(old["service_name"], was["name"])
                slots[name] = _slot(new["service_name"], now["name"])
    return services, slots


def read_shard(
    path: Path, tasks: Container[str] | None = None, encoding: str | None = None
) -> Iterator[Dialogue]:
    """The dialogues of one file, or those of `tasks`. Ids repeat, so they name the folder."""
    records = read_json(path, encoding)
    with reading(path, "a file of SGD dialogues"):
        for record in records:
            said = [turn for turn in record["turns"] if is_user(turn["speaker"])]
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
        if not is_user(turn["speaker"]):
            system = utterance(turn["utterance"])
            continue
        active = tuple(frame["service"].lower() for frame in turn["frames"])
        state = {slot: values for slot, values in state.items() if domain_of(slot) not in active}
        for frame in turn["frames"]:
            for name, values in frame["state"]["slot_values"].items():
                state[_slot(frame["service"], name)] = values
        yield Turn(system=system, user=utterance(turn["utterance"]), state=state, active=active)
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

"""SGD and MultiWOZ as catalogues: one for each set of domains that dialogues join."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from random import Random

from catalogues import Catalogue, Json, tool

from dst_cl import Dialogue, Schema, Source, domain_of
from dst_cl.data import to_record
from dst_cl_plugins.benchmarks.multiwoz import MultiWoz
from dst_cl_plugins.benchmarks.multiwoz_schema import SCHEMA as MULTIWOZ_SCHEMA
from dst_cl_plugins.formats.sgd import read_renamings, read_shard, read_slot_schema

_MOST = 150
"""Of a set of domains' dialogues, to train on. A single domain has twice as many."""
_FOR_CALIBRATION = 3
_STRANGERS = 2


def _tool(schema: Schema, domain: str, slots: Sequence[str]) -> Json:
    properties = {}
    for name in slots:
        slot = schema.slot(name)
        timed = slot.type in ("date", "time")
        entry: Json = {"type": "string", "format": slot.type} if timed else {"type": slot.type}
        if slot.allowed and slot.type != "boolean":
            entry["enum"] = [*map(json.loads if slot.type == "integer" else str, slot.allowed)]
        elif slot.allowed and slot.allowed[0].islower():
            entry = {"type": "string", "enum": [*slot.allowed]}
        entry |= {"description": slot.description, "examples": [*slot.examples]}
        properties[name.partition("-")[2]] = entry
    return tool(domain, schema.domains.get(domain, ""), properties)


def _catalogues(
    dialogues: Sequence[Dialogue],
    wordings: Sequence[dict[str, Json]],
    left_out: Collection[str],
    rng: Random,
) -> Iterator[Catalogue]:
    groups = defaultdict(list)
    for dialogue in dialogues:
        if dialogue.slots and {*dialogue.domains}.isdisjoint(left_out):
            groups[dialogue.domains].append(to_record(dialogue)["turns"])
    known = sorted({domain for domains in groups for domain in domains})
    for domains, group in groups.items():
        # Two services of one kind, such as `hotels_1` and `hotels_2`, cannot be told apart.
        kinds = {name.partition("_")[0]: name for name in rng.sample(known, len(known))}
        others = [name for kind, name in kinds.items() if not any(kind in d for d in domains)]
        tools, *worded = ([each[d] for d in (*domains, *others[:_STRANGERS])] for each in wordings)
        rng.shuffle(group)
        name, spare = "+".join(domains), _FOR_CALIBRATION * (len(group) > 10 * _FOR_CALIBRATION)
        yield Catalogue(
            name, "train", tools, group[spare:][: _MOST * (1 + (not domains[1:]))], worded
        )
        if spare:
            yield Catalogue(f"{name}_dev", "dev", tools, group[:spare])


def _slots_by_domain(schema: Schema) -> dict[str, list[str]]:
    domains = dict.fromkeys(map(domain_of, schema.slots))
    return {name: [slot for slot in schema.slots if domain_of(slot) == name] for name in domains}


def sgd(
    folder: Path, paraphrases: Path | None, left_out: Collection[str], rng: Random
) -> Iterator[Catalogue]:
    """Only the `train` folder is read. `paraphrases` holds SGD-X's v1 to v5."""
    original = folder / "train" / "schema.json"
    schema = read_slot_schema(original)
    own = _slots_by_domain(schema)
    wordings = [{name: _tool(schema, name, slots) for name, slots in own.items()}]
    for path in sorted(paraphrases.glob("v[1-5]/train/schema.json")) if paraphrases else ():
        theirs, (domains, renamed) = read_slot_schema(path), read_renamings(original, path)
        wordings.append(
            {n: _tool(theirs, domains[n], [renamed[s] for s in slots]) for n, slots in own.items()}
        )
    shards = sorted((folder / "train").glob("dialogues_*.json"))
    return _catalogues([d for shard in shards for d in read_shard(shard)], wordings, left_out, rng)


def multiwoz(folder: Path, left_out: Collection[str], rng: Random) -> Iterator[Catalogue]:
    dialogues = [d for d in MultiWoz().dialogues(Source(folder, ("train",))) if d.split == "train"]
    own = _slots_by_domain(MULTIWOZ_SCHEMA)
    tools = {name: _tool(MULTIWOZ_SCHEMA, name, slots) for name, slots in own.items()}
    return _catalogues(dialogues, [tools], left_out, rng)

"""The public dialogues and schemas that a starter learns from."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from random import Random

from attrs import frozen

from dst_cl import Dialogue, InputError, Schema, Source
from dst_cl_contrib.pointer.slots import Slot, described
from dst_cl_plugins.benchmarks.multiwoz import MultiWoz
from dst_cl_plugins.benchmarks.multiwoz_schema import SCHEMA as MULTIWOZ_SCHEMA
from dst_cl_plugins.formats.sgd import read_renamings, read_shard, read_slot_schema


@frozen
class StarterData:
    dialogues: Sequence[Dialogue]
    schema: Schema
    paraphrases: Sequence[dict[str, Slot]]


def read_starter_data(
    sgd: Path,
    multiwoz: Path | None,
    variants: Sequence[Path],
    left_out: Collection[str],
    most: int,
    rng: Random,
) -> StarterData:
    """Training dialogues alone, and none that touches a domain that is left out.

    Of each set of domains there are at most `most`, or twice as many of a single domain.
    """
    original = sgd / "train" / "schema.json"
    schema = read_slot_schema(original)
    shards = sorted((sgd / "train").glob("dialogues_*.json"))
    found = [dialogue for shard in shards for dialogue in read_shard(shard)]
    if multiwoz is not None:
        others = MultiWoz().dialogues(Source(multiwoz, ("train",)))
        found += [dialogue for dialogue in others if dialogue.split == "train"]
        schema = Schema(
            {**schema.slots, **MULTIWOZ_SCHEMA.slots}, {**schema.domains, **MULTIWOZ_SCHEMA.domains}
        )
    known = {domain for dialogue in found for domain in dialogue.domains}
    if strangers := {*left_out} - known:
        raise InputError(f"The data has no domain '{min(strangers)}' to leave out.")
    groups = defaultdict(list)
    for dialogue in found:
        if {*dialogue.domains}.isdisjoint(left_out):
            groups[dialogue.domains].append(dialogue)
    dialogues = [
        dialogue
        for domains, group in groups.items()
        for dialogue in rng.sample(group, min(len(group), most * (1 + (len(domains) == 1))))
    ]
    paraphrases = []
    for variant in variants:
        path = variant / "train" / "schema.json"
        theirs, renamed = read_slot_schema(path), read_renamings(original, path)[1]
        paraphrases.append({old: described(new, theirs) for old, new in renamed.items()})
    return StarterData(dialogues, schema, paraphrases)

"""The data that a starter learns from, and the many ways in which it is shown.

A source is a folder of catalogues: `NAME.tools.json` with its dialogues in `NAME.jsonl`, and
perhaps the same tools in other words in `NAME.wording1.json` and so on. Its `source.json` may give
its `train_share` and its `dev_share` among the sources, and say that no benchmark has `scored` its
domains.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random

from attrs import evolve, frozen

import dst_cl
from dst_cl import DONTCARE, Dialogue, InputError, Registry, Schema, domain_of, read_json
from dst_cl_contrib.pointer.network.follower import LONGEST_PIECE
from dst_cl_contrib.pointer.slots import Slot, described, purpose_of
from dst_cl_contrib.pointer.training.augmentation import Augmenter
from dst_cl_contrib.pointer.training.labels import topics

_TURNS_OF_A_LESSON = 34
_SLOTS_OF_A_LESSON = 11
_MOST_FUNCTIONS = 8


@frozen(eq=False)
class Catalogue:
    """Functions that are offered together, and dialogues about them."""

    source: str
    wordings: Sequence[Schema]
    """The first has the dialogues' own names. The others list the same slots in the same order."""
    dialogues: Sequence[Dialogue]
    share: float
    """Of the training."""
    scored: bool
    """Whether a benchmark may score its domains, so that a starter must own to them."""

    @property
    def schema(self) -> Schema:
        return self.wordings[0]


@frozen(eq=False)
class Lesson:
    """A few dialogues of one catalogue, as some user might have described and typed them."""

    purposes: Mapping[str, str]
    """Each function's name and description."""
    slots: Mapping[str, Mapping[str, Slot]]
    """Of the functions whose values are to be learned."""
    dialogues: Sequence[Dialogue]


def read_catalogues(folder: Path) -> dict[str, list[Catalogue]]:
    """Return the catalogues of each source in `folder`, by split: `train` or `dev`."""
    found: dict[str, list[Catalogue]] = {"train": [], "dev": []}
    registry = Registry.installed()
    for source in sorted({path.parent for path in folder.rglob("*.tools.json")}):
        about = read_json(source / "source.json") if (source / "source.json").is_file() else {}
        parts = defaultdict(list)
        for tools in sorted(source.glob("*.tools.json")):
            name = tools.name.removesuffix(".tools.json")
            paths = (tools, *sorted(source.glob(f"{name}.wording*.json")))
            wordings = [dst_cl.load_schema(path, registry=registry) for path in paths]
            read = [*dst_cl.read_dialogues(source / f"{name}.jsonl", registry=registry)]
            for split in found:
                if own := [each for each in read if (each.split or "train") == split]:
                    parts[split].append((wordings, own))
        for split, held in parts.items():
            # A catalogue with few dialogues says nearly as much about unseen ones as one with many.
            sizes = [len(dialogues) ** 0.7 for _, dialogues in held]
            scale, scored = about.get(f"{split}_share", 1) / sum(sizes), about.get("scored", True)
            found[split] += [
                Catalogue(source.name, *each, size * scale, scored)
                for each, size in zip(held, sizes, strict=True)
            ]
    if not found["train"]:
        raise InputError(f"{folder} has no NAME.tools.json with training dialogues in NAME.jsonl.")
    return found


class Lessons:
    def __init__(self, catalogues: Sequence[Catalogue], rng: Random) -> None:
        self._catalogues, self._rng = catalogues, rng
        self._about = {
            id(dialogue): frozenset[str]().union(*topics(dialogue))
            for catalogue in catalogues
            for dialogue in catalogue.dialogues
        }
        self._values: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for catalogue in catalogues:
            slots = {name: described(name, catalogue.schema) for name in catalogue.schema.slots}
            for name, ways in (pair for each in catalogue.dialogues for pair in each.labels):
                if name in slots and slots[name].spans and ways[0] != DONTCARE:
                    self._values[catalogue.source, _kind_of(slots[name])].append(ways[0])

    def __iter__(self) -> Iterator[Lesson]:
        shares = [each.share for each in self._catalogues]
        while True:
            yield self._lesson(*self._rng.choices(self._catalogues, shares))

    def _lesson(self, catalogue: Catalogue) -> Lesson:
        rng, schema = self._rng, catalogue.schema
        shuffled = rng.sample(catalogue.dialogues, min(len(catalogue.dialogues), 300))
        taught: dict[str, list[str]] = {}
        chosen: list[Dialogue] = []
        for dialogue in shuffled:
            about = sorted(self._about[id(dialogue)])
            for domain in rng.sample(about, len(about)):
                if sum(map(len, taught.values())) < _SLOTS_OF_A_LESSON:
                    taught[domain] = [slot for slot in schema.slots if domain_of(slot) == domain]
            if not taught.keys().isdisjoint(about) or (not about and rng.random() < 0.5):
                chosen.append(evolve(dialogue, turns=dialogue.turns[:LONGEST_PIECE]))
            if sum(len(each.turns) for each in chosen) >= _TURNS_OF_A_LESSON:
                break
        plain = {name: described(name, schema) for name in schema.slots}
        pools = {
            name: evolve(slot, examples=(*rng.choices(pool, k=6),))
            for name, slot in plain.items()
            if (pool := self._values.get((catalogue.source, _kind_of(slot)))) and slot.spans
        }
        augment = Augmenter(plain | pools, chosen, rng)
        chosen = [*map(augment.retyped, chosen or shuffled[:1])]

        wording = rng.choice([schema, *catalogue.wordings])
        names = dict(zip(schema.slots, wording.slots, strict=True))
        present = {*taught} | {
            domain for each in chosen for turn in topics(each) for domain in turn
        }
        others = [domain for domain in schema.domains if domain not in present]
        present |= {*rng.sample(others, min(len(others), max(_MOST_FUNCTIONS - len(present), 0)))}
        purposes = {
            own: purpose_of(theirs, wording if rng.random() < 0.85 else Schema())
            for own, theirs in zip(schema.domains, wording.domains, strict=True)
            if own in present
        }
        slots = {
            domain: self._worded(
                {name: described(names[name], wording) for name in own},
                pools,
                purposes[domain],
                chosen,
            )
            for domain, own in taught.items()
            if own
        }
        return Lesson(purposes, slots, chosen)

    def _worded(
        self,
        slots: Mapping[str, Slot],
        pools: Mapping[str, Slot],
        purpose: str,
        dialogues: Sequence[Dialogue],
    ) -> dict[str, Slot]:
        """Return a function's slots as some user might define them, well or barely."""
        rng, worded = self._rng, dict[str, Slot]()
        by_name, untyped, fewer = (rng.random() < chance for chance in (0.15, 0.15, 0.15))
        for name, slot in slots.items():
            if fewer and worded and rng.random() < 0.3:
                continue
            slot = evolve(slot, domain=purpose, description="" if by_name else slot.description)
            said = {ways[0] for each in dialogues for s, ways in each.labels if s == name}
            pool = pools[name].examples if name in pools else ()
            listable = slot.kind in ("string", "date") and said and all(map(_is_name, said))
            if listable and not slot.array and len(said) < 7 and rng.random() < 0.12:
                listed = {
                    each.lower(): each.title() for each in (*sorted(said), *filter(_is_name, pool))
                }
                listed.pop(DONTCARE, None)
                slot = evolve(slot, kind="enum", listed=(*listed.values(),), spans=False)
            elif slot.kind == "number" and rng.random() < 0.5:
                slot = evolve(slot, listed=())
            if slot.kind == "string" and not untyped and slot.name.endswith(("date", "time")):
                slot = evolve(slot, kind=slot.name[-4:])
            elif untyped and slot.kind in ("date", "time", "number"):
                slot = evolve(slot, kind="string")
            examples = (slot.examples or pool[2:5]) if slot.spans else ()
            shown = rng.random() < (0.5 if slot.examples else 0.08)
            worded[name] = evolve(slot, examples=examples if shown else ())
        return worded


def _is_name(value: str) -> bool:
    return len(value) < 25 and not any(map(str.isdigit, value))


def _kind_of(slot: Slot) -> str:
    """Slots of one kind may take each other's values."""
    return slot.kind if slot.kind in ("date", "time") else f"{slot.kind} {slot.name} {slot.array}"

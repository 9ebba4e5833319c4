"""The experiments of the TRADE paper on MultiWOZ.

They use scope `given` to say which slots each task is scored on. Every dialogue of a task is
given the same domains, so the tracker learns nothing about a dialogue from them.
"""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, ClassVar, Literal

from attrs import evolve, field, frozen
from attrs.validators import ge, gt, le

from dst_cl import Dialogue, Protocol, Source, Stream, Task, domain_of
from dst_cl.data import SPLITS
from dst_cl_plugins.benchmarks.multiwoz import MultiWozData, task_of
from dst_cl_plugins.formats.multiwoz import SLOTS

_PROTOCOL = Protocol(scope="given", matching="first")
_GEM_MEMORY_SHARE = 0.01


@frozen
class _SubsetOptions(MultiWozData.Options):
    subset: float = field(default=1.0, validator=[gt(0), le(1)])
    """The share of each split to use, for a quick trial."""
    seed: int = 0


@frozen
class _DomainOptions(_SubsetOptions):
    domain: Literal["attraction", "hotel", "restaurant", "taxi", "train"] = "restaurant"


def _restricted(name: str, domains: Sequence[str], dialogues: Sequence[Dialogue]) -> Task:
    """A task that keeps every turn of `dialogues`, and the labels of `domains` alone."""

    def relabelled(dialogue: Dialogue) -> Dialogue:
        turns = [
            evolve(turn, state={s: v for s, v in turn.state.items() if domain_of(s) in domains})
            for turn in dialogue.turns
        ]
        # One dialogue may stand in two tasks, with other labels in each.
        return evolve(dialogue, id=f"{name}/{dialogue.id}", turns=turns, domains=tuple(domains))

    return task_of(name, list(domains), [relabelled(dialogue) for dialogue in dialogues])


def _only(domain: str, dialogues: Sequence[Dialogue]) -> Task:
    return _restricted(domain, [domain], [each for each in dialogues if domain in each.domains])


def _except(domain: str, dialogues: Sequence[Dialogue]) -> Task:
    others = [other for other in SLOTS if other != domain]
    kept = [dialogue for dialogue in dialogues if dialogue.domains != (domain,)]
    return _restricted(f"except-{domain}", others, kept)


class _Experiment(MultiWozData):
    recommended: ClassVar[Mapping[str, Any]] = {"method": "finetune"}

    def drawn(self, dialogues: Sequence[Dialogue], split: str, share: float) -> list[Dialogue]:
        """A seeded share of one split, in its own order."""
        pool = [dialogue for dialogue in dialogues if dialogue.split == split]
        rng = Random(f"{self.options.seed}/{split}/{share}")
        places = rng.sample(range(len(pool)), round(share * len(pool)))
        return [pool[place] for place in sorted(places)]

    def subset(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        share = self.options.subset
        return [each for split in SPLITS for each in self.drawn(dialogues, split, share)]


class Joint(_Experiment):
    """All five domains as one task, also scored on restaurant alone (TRADE, table 2)."""

    name = "multiwoz-joint"
    Options = _SubsetOptions

    def load(self, source: Source) -> Stream:
        dialogues = self.subset(self.dialogues(source))
        restaurant = evolve(_only("restaurant", dialogues), train=())
        joint = _restricted("joint", [*SLOTS], dialogues)
        return Stream(self.described(joint), _PROTOCOL, held_out=self.described(restaurant))


class SingleDomain(_Experiment):
    """One domain alone (TRADE, table 4)."""

    name = "multiwoz-single"

    @frozen
    class Options(_DomainOptions):
        subset: float = field(default=1.0, validator=[ge(0), le(1)])
        """With 0 nothing is learned but the schema, and the whole domain is scored."""

    def load(self, source: Source) -> Stream:
        dialogues, domain = self.dialogues(source), self.options.domain
        if self.options.subset == 0:
            task = evolve(_only(domain, dialogues), train=())
            return Stream(self.described(task), _PROTOCOL, independent=True)
        return Stream(self.described(_only(domain, self.subset(dialogues))), _PROTOCOL)


class ZeroShot(_Experiment):
    """Four domains, and the fifth scored without training on it (TRADE, table 4)."""

    name = "multiwoz-zero-shot"
    Options = _DomainOptions

    def load(self, source: Source) -> Stream:
        dialogues, domain = self.subset(self.dialogues(source)), self.options.domain
        unseen = evolve(_only(domain, dialogues), train=())
        return Stream(
            self.described(_except(domain, dialogues)), _PROTOCOL, held_out=self.described(unseen)
        )


class Expansion(_Experiment):
    """Four domains, then 1% of the fifth (TRADE, table 3)."""

    name = "multiwoz-expansion"
    batch_size = 8

    @frozen
    class Options(_DomainOptions):
        share: float = field(default=0.01, validator=[gt(0), le(1)])
        """Drawn from all training dialogues, before the domain filter and whatever `subset` is."""
        scratch: bool = False
        """Whether to leave out the four domains."""

    def load(self, source: Source) -> Stream:
        everything = self.dialogues(source)
        dialogues, domain = self.subset(everything), self.options.domain
        few = self.drawn(everything, "train", self.options.share)
        new = _only(domain, [*few, *(each for each in dialogues if each.split != "train")])
        tasks = (new,) if self.options.scratch else (_except(domain, dialogues), new)
        return Stream(self.described(*tasks), _PROTOCOL)

    def defaults(self, backbone: str, stream: Stream) -> Mapping[str, Any]:
        memory_size = max(1, round(_GEM_MEMORY_SHARE * len(stream.tasks[0].train)))
        return {"batch_size": self.batch_size, "memory_size": memory_size}

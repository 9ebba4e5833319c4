"""Generating the demo's dialogues."""

from collections.abc import Iterator, Mapping
from random import Random
from typing import Any

from attrs import field, frozen
from attrs.validators import ge

from dst_cl import DONTCARE, Benchmark, Dialogue, InputError, Source, Stream, Task, Turn
from dst_cl_plugins.benchmarks.demo.domains import DOMAINS, Domain, Slot

_OPENINGS = ("I need a {}", "Find me a {}", "Book a {}", "I am looking for a {}")
_ANSWERS = ("{}.", "{}, please.", "Let's say {}.")
_INDIFFERENCE = ("I don't mind.", "Any is fine.", "It doesn't matter.")
_CORRECTIONS = ("Sorry, make it {}.", "Actually, {} instead.", "No, I meant {}.")
_CONFIRMATIONS = ("Shall I book the {}?", "Is that all for the {}?")
_FAREWELLS = ("Yes, thanks.", "Yes, go ahead.")

_SETTINGS: dict[str, Mapping[str, Any]] = {
    "somdst": {
        "backbone": {"encoder": "google/bert_uncased_L-2_H-128_A-2", "dropout": 0.0},
        "epochs": 10,
        "min_updates": 0,
        "batch_size": 16,
        "lr": 8e-4,
        "fresh_lr_factor": 4.0,
        "replay_share": 0.3,
    },
    "trade": {
        "backbone": {"width": 96},
        "precision": "fp32",  # At this width, casting costs what bf16 saves.
        "epochs": 10,
        "patience": 0,
        "batch_size": 16,
        "lr": 5e-3,
        "schedule": "linear",
    },
}


class Demo(Benchmark):
    """Three synthetic domains that share slot names. Not a measure of anything."""

    name = "demo"
    public = False

    @frozen
    class Options:
        dialogues: int = field(default=150, validator=ge(4))
        """Training dialogues for each task. Dev has a quarter as many, and test half."""
        seed: int = 0

    options: Options

    def load(self, source: Source) -> Stream:
        if source.path is not None:
            raise InputError("The demo makes its own dialogues, and takes no --data.")
        return Stream(tuple(map(self._task, DOMAINS)), synthetic=True)

    def defaults(self, backbone: str, stream: Stream) -> Mapping[str, Any]:
        return _SETTINGS.get(backbone, {})

    def _task(self, domain: Domain) -> Task:
        size = self.options.dialogues
        splits = []
        for split, count in {"train": size, "dev": size // 4, "test": size // 2}.items():
            rng = Random(f"{self.options.seed}/{domain.name}/{split}")
            splits.append(
                [
                    Dialogue(f"{domain.name}/{split}/{number}", _turns(domain, split, rng))
                    for number in range(count)
                ]
            )
        slots = tuple(f"{domain.name}-{slot.name}" for slot in domain.slots)
        return Task(domain.name, slots, *splits)


def _values(slot: Slot, split: str) -> list[str]:
    """Of an open-ended slot's values, a tenth belongs to dev alone and a tenth to test alone."""
    owners = {3: "dev", 7: "test"} if slot.open_ended else {}
    return [
        each for place, each in enumerate(slot.values) if owners.get(place % 10, split) == split
    ]


def _turns(domain: Domain, split: str, rng: Random) -> Iterator[Turn]:
    state: dict[str, str] = {}

    def about_domain(phrases: tuple[str, ...]) -> str:
        return rng.choice(phrases).format(domain.name)

    def state_value(slot: Slot) -> str:
        name = f"{domain.name}-{slot.name}"
        state[name] = rng.choice([each for each in _values(slot, split) if each != state.get(name)])
        return rng.choice(slot.phrases).format(state[name])

    slots = rng.sample(domain.slots, len(domain.slots))
    volunteered = rng.choice((1, 1, 2))
    phrases = [state_value(slot) for slot in slots[:volunteered]]
    yield Turn(user=" ".join([about_domain(_OPENINGS), *phrases]) + ".", state=state)

    for slot in slots[volunteered:]:
        if rng.random() < 0.15:
            state[f"{domain.name}-{slot.name}"] = DONTCARE
            answer = rng.choice(_INDIFFERENCE)
        else:
            answer = rng.choice(_ANSWERS).format(state_value(slot))
        yield Turn(
            system=about_domain(slot.questions), user=answer[0].upper() + answer[1:], state=state
        )

    if (ending := rng.random()) < 0.4:
        correction = rng.choice(_CORRECTIONS).format(state_value(rng.choice(slots)))
        yield Turn(system=about_domain(_CONFIRMATIONS), user=correction, state=state)
    elif ending < 0.6:
        yield Turn(system=about_domain(_CONFIRMATIONS), user=rng.choice(_FAREWELLS), state=state)

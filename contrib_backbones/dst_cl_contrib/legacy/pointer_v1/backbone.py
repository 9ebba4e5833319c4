"""The pointer as a backbone: which heads there are, which of them learn, and which speak."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch
from attrs import evolve, field, frozen
from attrs.validators import ge, lt
from torch import Tensor, nn

from dst_cl import (
    Backbone,
    Dialogue,
    Example,
    Exchange,
    Output,
    Phase,
    Scope,
    Step,
    Task,
    Tracked,
    domain_of,
    read_json,
    to_device,
)
from dst_cl_contrib.legacy.pointer_v1.batches import Labelled, gold_of, hints_of, label, lay_out
from dst_cl_contrib.legacy.pointer_v1.encoder import FrozenEncoder
from dst_cl_contrib.legacy.pointer_v1.head import Head
from dst_cl_contrib.legacy.pointer_v1.passes import Job, forward
from dst_cl_contrib.legacy.pointer_v1.router import Router
from dst_cl_contrib.legacy.pointer_v1.tokens import Tokens
from dst_cl_contrib.legacy.pointer_v1.tracking import Thread, advance
from dst_cl_contrib.pointer.network.reader import Shape
from dst_cl_contrib.pointer.options import DEFAULT_ENCODER

_DIALOGUES_READ_AT_ONCE = 128


@frozen
class PointerV1Options:
    encoder: str = DEFAULT_ENCODER
    form: Literal["shared", "per-domain"] = "shared"
    layers: tuple[int, ...] = ()
    width: int = field(default=128, validator=ge(1))
    dropout: float = field(default=0.1, validator=[ge(0), lt(1)])
    inertia: float = field(default=0.5, validator=[ge(0), lt(1)])
    veto: float = field(default=0.3, validator=[ge(0), lt(1)])
    router_width: int = field(default=1024, validator=ge(2))
    max_length: int = field(default=256, validator=ge(16))
    max_value_tokens: int = field(default=16, validator=ge(1))
    cache_mb: int = field(default=2048, validator=ge(0))


@frozen(eq=False)
class _Conversation:
    scope: Scope
    turns: tuple[Tokens, ...] = ()
    states: tuple[Tensor, ...] = ()
    """Kept so that a head can join late without the history being encoded again."""
    cues: Tensor | None = None
    threads: Mapping[int, Thread] = field(factory=dict)


class PointerV1(Backbone):
    """The pointer's first design, in which models of format 1 open and learn further."""

    name = "pointer-v1"
    defaults: ClassVar[Mapping[str, Any]] = {
        "epochs": 8,
        "min_updates": 600,
        "batch_size": 4,
        "lr": 3e-3,
        "precision": "fp32",
    }
    defaults_by_trait: ClassVar[Mapping[str, Mapping[str, Any]]] = {"small": {"epochs": 16}}
    recommended: ClassVar[Mapping[str, Any]] = {"method": "emr", "backbone": {"form": "per-domain"}}
    adjustable = frozenset({"dropout", "cache_mb", "inertia", "veto"})

    Options = PointerV1Options
    options: PointerV1Options

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._shared = self.options.form == "shared"
        self.provides = frozenset({"slot_features", "gate_logits", *["summary"] * self._shared})
        self._learning: list[int] = []
        self._focus: int | None = None
        self._before: dict[str, Tensor] = {}

    def initialize(self) -> None:
        self._assemble(self.options.encoder, self.options.layers, [{"name": ""}] * self._shared)

    def save(self, folder: Path) -> None:
        self.encoder.save(folder / "encoder")
        heads = [head.description() for head in self._heads]
        document = {"layers": self.encoder.layers, "heads": heads}
        (folder / "heads.json").write_text(json.dumps(document), encoding="utf-8")

    def load(self, folder: Path) -> None:
        document = read_json(folder / "heads.json")
        self._assemble(folder / "encoder", document["layers"], document["heads"])
        for head, description in zip(self._heads, document["heads"], strict=True):
            head.restore(description)

    def _assemble(self, source: str | Path, layers: Sequence[int], heads: Sequence[Any]) -> None:
        options = self.options
        self.encoder = FrozenEncoder(source, layers, options.max_length, options.cache_mb * 2**20)
        self._shape = Shape(
            layers=len(self.encoder.layers),
            layer_width=self.encoder.layer_width,
            width=options.width,
            dropout=options.dropout,
        )
        self.heads = nn.ModuleList(Head(head["name"], self._shape) for head in heads)
        self.router = (
            None
            if self._shared
            else Router(self.encoder.layer_width, options.router_width, len(heads))
        )

    @property
    def _heads(self) -> list[Head]:
        return [head for head in self.heads if isinstance(head, Head)]

    @property
    def _device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers())).device

    @torch.no_grad()
    def grow(self, task: Task) -> None:
        self.encoder.begin_task()
        dialogues = [self._labelled(each, task.slots) for each in task.train if each.turns]
        owners: defaultdict[str, list[str]] = defaultdict(list)
        for slot in task.slots:
            owners["" if self._shared else domain_of(slot) or task.name].append(slot)

        meanings = partial(self.encoder.meanings, device=self._device)
        known = {head.name: place for place, head in enumerate(self._heads)}
        source = self._heads[-1] if self.heads else None
        self._learning, self._before = [], {}
        for name, slots in owners.items():
            if name not in known:
                self.heads.append(Head(name, self._shape).to(self._device))
                if source is not None:
                    self._heads[-1].start_from(source)
            self._learning.append(known.get(name, len(self.heads) - 1))
            head = self._heads[self._learning[-1]]
            if name in known and not self._shared:
                for key, each in head.named_parameters(f"heads.{known[name]}"):
                    self._before[key] = each.clone()
            lists = {
                slot: [v for each in dialogues for v in each.unspelled(slot)] for slot in slots
            }
            head.grow(lists, meanings, None if name in known else source)
        if self.router is not None:
            self.router.learn(len(self.heads), self._routes(dialogues))

    def _routes(self, dialogues: Sequence[Labelled]) -> Iterator[tuple[list[Tensor], Tensor]]:
        """A dialogue concerns a head from its first value on, and the first head from the start."""
        for dialogue, states in self._read(dialogues):
            concerned = torch.zeros(len(dialogue.turns), len(self.heads))
            for place in self._learning:
                for slot in self._heads[place].own([*dialogue.values]):
                    concerned[[*map(bool, dialogue.values[slot])].index(True) :, place] = 1
            if (rows := concerned.any(dim=1).nonzero()).numel():
                concerned[: int(rows[0])] = concerned[int(rows[0])]
            yield states, concerned

    def _read(self, dialogues: Sequence[Labelled]) -> Iterator[tuple[Labelled, list[Tensor]]]:
        for start in range(0, len(dialogues), _DIALOGUES_READ_AT_ONCE):
            group = dialogues[start : start + _DIALOGUES_READ_AT_ONCE]
            turns = [turn for each in group for turn in each.turns]
            states = iter(self.encoder.states(turns, self.encoder.for_training, self._device))
            yield from ((each, [next(states) for _ in each.turns]) for each in group)

    def phases(self, step: Step, phase: Phase) -> Sequence[Phase]:
        stored = [each for dialogues in step.memory.values() for each in dialogues]
        examples = step.examples([*phase.dialogues, *stored, *step.old_data])
        for _ in self._read([example.content for example in examples]):
            pass  # Now, and not in whichever batches a fresh or a resumed run meets them first.
        if self._shared:
            return [phase]
        return [self._phase_of(place, step, phase) for place in self._learning]

    def _phase_of(self, place: int, step: Step, phase: Phase) -> Phase:
        head = self._heads[place]

        def in_scope(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
            return [
                dialogue
                for dialogue in dialogues
                if any(head.own(each.content.slots) for each in step.examples([dialogue]))
            ]

        return evolve(
            phase,
            name=phase.name if head.name == step.task.name else head.name,
            dialogues=in_scope(phase.dialogues),
            replay=in_scope(phase.replay),
            trains=frozenset(name for name, _ in head.named_parameters(f"heads.{place}")),
            before_epoch=partial(setattr, self, "_focus", place),
            select=False,
        )

    @torch.no_grad()
    def after_step(self, step: Step) -> None:
        for name, before in self._before.items():
            self.get_parameter(name).lerp_(before, self.options.inertia)
        self._focus, self._before = None, {}

    def slot_vectors(self) -> Mapping[str, Tensor]:
        return {
            slot: vector
            for head in self._heads
            for slot, vector in zip(
                head.lists, head.slot_vectors([*head.lists]).detach(), strict=True
            )
        }

    def adapter_sites(self) -> Mapping[str, int]:
        sites = ("reader.token_norm", "reader.mention_norm", "follower.turn_site")
        return {f"heads.0.{site}": self.options.width for site in sites if self._shared}

    def _labelled(self, dialogue: Dialogue, slots: Sequence[str]) -> Labelled:
        turns = [self.encoder.tokens(turn.system, turn.user) for turn in dialogue.turns]
        return label(dialogue, turns, slots, self.options.max_value_tokens)

    def examples(self, dialogue: Dialogue, scope: Scope) -> list[Example]:
        labelled = self._labelled(dialogue, scope.slots)
        turns, cut = len(labelled.turns), sum(turn.truncated for turn in labelled.turns)
        return [Example(labelled, turns, turns, cut)] if turns else []

    def collate(self, examples: Sequence[Example]) -> list[Job]:
        groups: defaultdict[tuple[int, tuple[str, ...]], list[int]] = defaultdict(list)
        for place, example in enumerate(examples):
            for number, head in enumerate(self._heads):
                slots = head.own(example.content.slots)
                if self._shared or (slots and self._focus in (None, number)):
                    groups[number, slots].append(place)
        jobs, device = [], self._device
        for (number, slots), places in groups.items():
            dialogues: list[Labelled] = [examples[place].content for place in places]
            turns = [each.turns for each in dialogues]
            flat = [turn for each in turns for turn in each]
            states = self.encoder.states(flat, self.encoder.for_training, device)
            menu = self._heads[number].menu(slots)
            reading = lay_out(turns, states, self.options.max_value_tokens)
            labels = (gold_of(dialogues, menu), hints_of(dialogues, menu))
            real = (reading.grid[:, 1::2] > 0).nonzero(as_tuple=True)
            jobs.append(Job(number, menu, reading, *labels, torch.tensor(places), real))
        return to_device(jobs, device)

    def forward(self, batch: list[Job], taps: frozenset[str] = frozenset()) -> Output:
        return forward(self._heads, batch, taps, self.options.width, self._device)

    def start(self, scope: Scope) -> _Conversation:
        return _Conversation(scope)

    def track(
        self, carried: Sequence[_Conversation], exchanges: Sequence[Exchange]
    ) -> list[Tracked]:
        heads, device = self._heads, self._device
        turns = [self.encoder.tokens(each.system, each.user) for each in exchanges]
        states = self.encoder.states(turns, self.encoder.for_tracking, device)
        conversations = [
            evolve(each, turns=(*each.turns, turn), states=(*each.states, state))
            for each, turn, state in zip(carried, turns, states, strict=True)
        ]
        if self.router is not None:
            conversations = [
                evolve(each, cues=cues if each.cues is None else cues.maximum(each.cues))
                for each, cues in zip(conversations, map(self.router.cues, states), strict=True)
            ]
        speakers = [self._speakers(each) for each in conversations]
        threads = [dict(each.threads) for each in conversations]
        groups: defaultdict[tuple[int, tuple[str, ...], int, int], list[int]] = defaultdict(list)
        for place, each in enumerate(conversations):
            for number in speakers[place]:
                done = threads[place].setdefault(number, Thread()).turns
                slots = heads[number].own(each.scope.slots)
                groups[number, slots, done, len(each.turns)].append(place)

        for (number, slots, done, _), places in groups.items():
            unheard = [conversations[place].turns[done:] for place in places]
            held = [state for place in places for state in conversations[place].states[done:]]
            reading = to_device(lay_out(unheard, held, self.options.max_value_tokens), device)
            behind = [threads[place][number] for place in places]
            advanced = advance(heads[number], heads[number].menu(slots), behind, unheard, reading)
            for place, thread in zip(places, advanced, strict=True):
                threads[place][number] = thread

        answers = []
        for each, numbers, own in zip(conversations, speakers, threads, strict=True):
            values = {slot: held for n in numbers for slot, held in own[n].values.items()}
            answers.append(
                Tracked(
                    evolve(each, threads=own),
                    {slot: value for slot, (value, _) in values.items()},
                    {slot: chance for slot, (_, chance) in values.items()},
                    each.turns[-1].truncated,
                )
            )
        return answers

    def _speakers(self, conversation: _Conversation) -> list[int]:
        """The heads that answer now. Where two fill one slot, the later one wins."""
        heads, scope = self._heads, conversation.scope
        able = [number for number, head in enumerate(heads) if head.own(scope.slots)]
        told = scope.domains or ()
        if self.router is None or all(heads[n].name in told for n in able):
            return able
        assert conversation.cues is not None
        ranked = self.router.ranked(conversation.cues, self.options.veto)
        chosen = [number for number in ranked if number in able]
        return [n for n in able if heads[n].name in told and n not in chosen] + chosen

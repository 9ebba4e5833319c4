"""The pointer as a backbone: which heads there are, and what each of them learns from."""

import json
import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from attrs import evolve
from torch import Tensor, nn

from dst_cl import (
    Backbone,
    Dialogue,
    Example,
    Exchange,
    InputError,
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
from dst_cl_contrib.pointer.network.batches import Question, ask
from dst_cl_contrib.pointer.network.encoder import FrozenEncoder
from dst_cl_contrib.pointer.network.head import Head, Network
from dst_cl_contrib.pointer.network.reader import Queries, Shape
from dst_cl_contrib.pointer.network.router import Router
from dst_cl_contrib.pointer.options import NARROW, NO_STARTER, PointerOptions
from dst_cl_contrib.pointer.slots import Slot, described
from dst_cl_contrib.pointer.starter import Starter, read_card
from dst_cl_contrib.pointer.tracking.conversation import Carried, Heads
from dst_cl_contrib.pointer.tracking.exported_reader import ExportedReader, fits_graph
from dst_cl_contrib.pointer.tracking.turn_reader import TurnReader
from dst_cl_contrib.pointer.training import routing
from dst_cl_contrib.pointer.training.derivation import with_derived
from dst_cl_contrib.pointer.training.labels import Labelled, label
from dst_cl_contrib.pointer.training.passes import Job, count_rows, forward, job_of
from dst_cl_contrib.pointer.training.slot_values import relearned, with_data
from dst_cl_contrib.pointer.words import Words

logger = logging.getLogger(__name__)

_GENTLE = 0.4
"""The share of the learning rate for a head that comes from a starter."""
_BRIEF = 0.5
"""Its share of the epochs and of `min_updates`."""
_MANY_DIALOGUES = 500
"""With more, a head has more to learn than any starter knows, so it takes all the epochs."""
_FEW_DIALOGUES = 30
_INERTIA_OF_A_STARTER = 0.3
"""A few dialogues would overwrite what a starter knows, so a head ends this far back toward it."""
_MOST_UNKNOWN = 0.1
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Pointer(Backbone):
    """Small heads that point into the states of a frozen encoder. Fast, and the most accurate."""

    name = "pointer"
    defaults: ClassVar[Mapping[str, Any]] = {
        "epochs": 6,
        "min_updates": 400,
        "batch_size": 4,
        "lr": 3e-3,
    }
    defaults_by_trait: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "small": {"epochs": 16},
        "first_spelling": {"backbone": {"spelling": "first"}},
    }
    recommended: ClassVar[Mapping[str, Any]] = {"method": "emr", "backbone": {"form": "per-domain"}}
    adjustable = frozenset(
        {"dropout", "cache_mb", "inertia", "veto", "augment", "spelling", "int8"}
    )
    Options = PointerOptions
    options: PointerOptions

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._shared = self.options.form == "shared"
        self.provides = frozenset({"slot_features", "gate_logits", *["summary"] * self._shared})
        self._seen: set[str] = set()
        """The domains whose dialogues its weights have met, the starter's included."""
        self._learning: list[int] = []
        self._focus: int | None = None
        self._before: dict[str, tuple[Tensor, float]] = {}
        self._questions: dict[tuple[int, tuple[str, ...]], Question] = {}
        self._readers: dict[tuple[int, tuple[str, ...], torch.device], TurnReader] = {}

    @classmethod
    def upgraded(cls, record: Mapping[str, Any]) -> dict[str, Any]:
        """Models of the first design, which had no starter, open as `pointer-v1`."""
        if record.get("design") == 1 or "starter" not in record:
            later = ("design", "starter", "augment", "spelling", "int8")
            return {k: v for k, v in record.items() if k not in later} | {"name": "pointer-v1"}
        return {k: v for k, v in record.items() if k not in ("design", "max_value_tokens")}

    @classmethod
    def options_for_benchmark(
        cls, options: Mapping[str, Any], domains: frozenset[str], explicit: frozenset[str]
    ) -> Mapping[str, Any]:
        def seen_by(starter: str) -> frozenset[str]:
            return domains.intersection(
                () if starter == NO_STARTER else read_card(starter)["domains"]
            )

        starter = options["starter"]
        if not seen_by(starter):
            return options
        if "starter" in explicit:
            raise InputError(
                f"The starter '{starter}' has seen dialogues of "
                f"{', '.join(sorted(seen_by(starter)))}, which this run scores. Give --starter "
                "none, or a starter that leaves them out."
            )
        return {**options, "starter": NO_STARTER if seen_by(NARROW) else NARROW}

    def initialize(self) -> None:
        options = self.options
        starter = None if options.starter == NO_STARTER else Starter.load(options.starter)
        self._assemble(options.encoder, options.layers, 0, starter is not None)
        if starter is not None:
            self._adopt(starter)
        if self._shared:
            self._add_head("")

    def _adopt(self, starter: Starter) -> None:
        card, options = starter.card, self.options
        assert self.starter is not None
        width = len(starter.network.get("reader.word_norm.weight", ()))
        own = (self.encoder.digest, [*self.encoder.layers], options.width)
        if (card["digest"], card["layers"], width) != own:
            raise InputError(
                f"The starter '{options.starter}' needs the encoder {card['encoder']}, its layers "
                f"{card['layers']} and a width of {width}. Give those, or --starter none."
            )
        self.starter.load_state_dict(starter.network)
        self._seen |= {*card["domains"]}
        if self.router is not None and starter.router:
            self.router.start_from(starter.router)

    def save(self, folder: Path) -> None:
        self.encoder.save(folder / "encoder")
        document = {
            "encoder": self.options.encoder,
            "digest": self.encoder.digest,
            "layers": self.encoder.layers,
            "domains": sorted(self._seen),
            "starter": self.starter is not None,
            "heads": [head.description() for head in self._heads],
        }
        (folder / "pointer.json").write_text(json.dumps(document), encoding="utf-8")

    def load(self, folder: Path) -> None:
        document = read_json(folder / "pointer.json")
        heads, self._seen = document["heads"], {*document["domains"]}
        self._assemble(folder / "encoder", document["layers"], len(heads), document["starter"])
        for description in heads:
            self.heads.append(Head(description["name"], self._shape))
            self._heads[-1].restore(description)

    def _assemble(
        self, source: str | Path, layers: Sequence[int], heads: int, starter: bool
    ) -> None:
        options = self.options
        cache = options.cache_mb * 2**20
        self.encoder = FrozenEncoder(source, layers, options.max_length, cache, options.int8)
        width = self.encoder.layer_width
        self._shape = Shape(
            layers=len(self.encoder.layers),
            layer_width=width,
            width=options.width,
            dropout=options.dropout,
        )
        self.heads = nn.ModuleList()
        # A model keeps its starter, so that it learns further whatever a later release ships.
        self.starter = Network(self._shape).requires_grad_(False) if starter else None
        self.router = None if self._shared else Router(width, options.router_width, heads)

    @property
    def _heads(self) -> list[Head]:
        return [head for head in self.heads if isinstance(head, Head)]

    @property
    def _device(self) -> torch.device:
        return next(self.parameters() if self.router is None else self.router.buffers()).device

    def _add_head(self, name: str) -> None:
        head = Head(name, self._shape)
        if self.starter is not None:
            head.network.load_state_dict(self.starter.state_dict())
            head.pretrained = True
        self.heads.append(head if self.router is None else head.to(self._device))

    @torch.no_grad()
    def grow(self, task: Task) -> None:
        self.encoder.begin_task()
        self._questions.clear()
        self._readers.clear()
        dialogues = [each for each in task.train if each.turns]
        arrays = [slot for slot in task.slots if task.schema.slot(slot).array]
        pieces = [piece for each in dialogues for piece in self._label(each, task.slots, arrays)]
        self._warn_of_unknown_words(task, pieces)
        owners: defaultdict[str, list[str]] = defaultdict(list)
        for slot in task.slots:
            owners["" if self._shared else domain_of(slot) or task.name].append(slot)

        known = {head.name: place for place, head in enumerate(self._heads)}
        newest = self._heads[-1] if self.heads else None
        places, self._before = {}, {}
        for name, slots in owners.items():
            if name not in known:
                self._add_head(name)
            place = known.get(name, len(self.heads) - 1)
            head, places[name] = self._heads[place], place
            fresh = {slot: described(slot, task.schema, task.name) for slot in slots}
            merged = {slot: relearned(head.slots.get(slot), fresh[slot]) for slot in slots}
            grown = {slot: with_data(each, slot, pieces) for slot, each in merged.items()}
            novel = any(grown[slot].filled and not merged[slot].filled for slot in slots)
            if inertia := self._inertia(head, len(dialogues), novel):
                weights = head.named_parameters(f"heads.{place}")
                self._before |= {key: (each.clone(), inertia) for key, each in weights}
            head.grow(grown)
            if any(domain_of(slot) in piece.hidden for piece in pieces for slot in slots):
                head.learn_framing()
            if name not in known and newest is not None and not head.pretrained:
                head.start_from(newest)
        self._learning = [*places.values()]
        self._seen |= {domain for each in dialogues for domain in each.domains}
        if self.router is not None:
            head_of = {domain_of(slots[0]): places[name] for name, slots in owners.items()}
            new = [place for name, place in places.items() if name not in known]
            routing.teach(self.router, self._heads, dialogues, head_of, new, self._read)
        if not dialogues and self.starter is None and not known:
            logger.warning("With no starter and no dialogues, '%s' is not learned yet.", task.name)

    def _inertia(self, head: Head, dialogues: int, fills_new_slot: bool) -> float:
        """How far a head goes back toward its present weights when it has learned."""
        if self._shared:
            return 0.0
        if head.trained:
            # Going back would undo half of what it learns of a slot that it has never seen filled.
            return 0.0 if fills_new_slot else self.options.inertia
        return _INERTIA_OF_A_STARTER if head.pretrained and dialogues <= _FEW_DIALOGUES else 0.0

    def _warn_of_unknown_words(self, task: Task, pieces: Sequence[Labelled]) -> None:
        share = self.encoder.unknown_share(turn for piece in pieces for turn in piece.turns)
        if share > _MOST_UNKNOWN:
            logger.warning(
                "The encoder does not know %.0f%% of the words of '%s', so it cannot tell them "
                "apart. Try a multilingual one: --encoder %s",
                *(100 * share, task.name, _MULTILINGUAL),
            )

    def _read(self, exchanges: Sequence[tuple[str, str]]) -> tuple[list[Words], list[Tensor]]:
        turns = [self.encoder.words(*each) for each in exchanges]
        return turns, self.encoder.states(turns, self.encoder.for_training, self._device)

    def phases(self, step: Step, phase: Phase) -> Sequence[Phase]:
        if self._shared:
            phases = [self._augmented(self._heads[0], step, phase)]
        else:
            phases = [self._phase_of(place, step, phase) for place in self._learning]
        stored = [each for dialogues in step.memory.values() for each in dialogues]
        dialogues = [dialogue for each in phases for dialogue in each.dialogues]
        # Now, and not in whichever batches a fresh or a resumed run meets them first.
        for example in step.examples([*dialogues, *stored, *step.old_data]):
            self.encoder.states(example.content.turns, self.encoder.for_training, self._device)
        return phases

    def _phase_of(self, place: int, step: Step, phase: Phase) -> Phase:
        head = self._heads[place]

        def in_scope(dialogue: Dialogue) -> bool:
            return any(head.own(each.content.slots) for each in step.examples([dialogue]))

        def audible(dialogue: Dialogue) -> bool:
            """The router keeps other domains' turns away, so they need not be learned."""
            near = {head.name, *head.companions} & {*dialogue.domains, dialogue.task}
            return bool(near or not self.options.veto) and in_scope(dialogue)

        own = evolve(
            phase,
            name=phase.name if head.name == step.task.name else head.name,
            dialogues=[*filter(in_scope, phase.dialogues)],
            replay=[*filter(audible, phase.replay)],
            trains=frozenset(name for name, _ in head.named_parameters(f"heads.{place}")),
            before_epoch=partial(setattr, self, "_focus", place),
            select=False,
        )
        return self._augmented(head, step, own)

    def _augmented(self, head: Head, step: Step, phase: Phase) -> Phase:
        real, options = phase.dialogues, self.options
        count = min(options.augment, len(real) * (phase.epochs - 1) * 3 // 2)
        if head.pretrained:
            epochs = math.ceil(phase.epochs * (_BRIEF if len(real) <= _MANY_DIALOGUES else 1))
            phase = evolve(phase, epochs=epochs, lr_factor=_GENTLE, min_updates_factor=_BRIEF)
        if not (count and options.dropout):
            return phase
        rng = step.rng(f"{self.name} {head.name}")
        slots = {slot: head.slots[slot] for slot in head.own(step.task.slots)}
        # The shared form compares methods, so there the method alone decides what is replayed.
        return with_derived(phase, slots, count, () if self._shared else phase.replay, rng)

    @torch.no_grad()
    def after_step(self, step: Step) -> None:
        for name, (before, inertia) in self._before.items():
            self.get_parameter(name).lerp_(before, inertia)
        for place in self._learning:
            self._heads[place].trained = True
        self._focus, self._before = None, {}

    @torch.no_grad()
    def slot_vectors(self) -> Mapping[str, Tensor]:
        return {
            slot: vector
            for number, head in enumerate(self._heads)
            if head.slots
            for slot, vector in zip(
                head.slots, self._queries(number, (*head.slots,)).slots, strict=True
            )
        }

    def adapter_sites(self) -> Mapping[str, int]:
        sites = ("reader.word_norm", "reader.mention_norm", "follower.turn_site")
        return {f"heads.0.network.{site}": self.options.width for site in sites if self._shared}

    def _label(
        self, dialogue: Dialogue, slots: Sequence[str], arrays: Sequence[str]
    ) -> list[Labelled]:
        turns = [self.encoder.words(turn.system, turn.user) for turn in dialogue.turns]
        any_spelling = self.options.spelling == "any"
        return [*label(dialogue, turns, slots, arrays=arrays, any_spelling=any_spelling)]

    def examples(self, dialogue: Dialogue, scope: Scope) -> list[Example]:
        arrays = [name for head in self._heads for name, slot in head.slots.items() if slot.array]
        return [
            Example(
                piece, len(piece.turns), len(piece.turns), sum(t.truncated for t in piece.turns)
            )
            for piece in self._label(dialogue, scope.slots, arrays)
        ]

    @torch.inference_mode(False)  # Training uses the questions that tracking has cached.
    def _question(self, number: int, slots: tuple[str, ...]) -> Question:
        if (number, slots) not in self._questions:
            own = [self._heads[number].slots[slot] for slot in slots]
            own = own or [Slot(name="")]  # A summary needs no slot, but the reader needs one.
            read = partial(self.encoder.read_text, device=self._device)
            self._questions[number, slots] = ask(own, read, self.encoder.layer_width)
        return to_device(self._questions[number, slots], self._device)

    def _queries(self, number: int, slots: tuple[str, ...]) -> Queries:
        return self._heads[number].queries(self._question(number, slots), slots)

    def _reader(self, number: int, slots: tuple[str, ...]) -> TurnReader:
        head, key = self._heads[number], (number, slots, self._device)
        if self._shared:  # A method may switch its adapters between two calls.
            return TurnReader(head, self._queries(number, slots))
        if key not in self._readers or not self._readers[key].is_current:
            kind = ExportedReader if fits_graph(head.network) else TurnReader
            self._readers[key] = kind(head, self._queries(number, slots))
        return self._readers[key]

    def train(self, mode: bool = True) -> Self:
        if mode:  # A fused optimizer changes weights without counting their versions.
            self._readers.clear()
        return super().train(mode)

    def collate(self, examples: Sequence[Example]) -> list[Job]:
        groups: defaultdict[tuple[int, tuple[str, ...]], list[int]] = defaultdict(list)
        for place, example in enumerate(examples):
            for number, head in enumerate(self._heads):
                slots = head.own(example.content.slots)
                if self._shared or (slots and self._focus in (None, number)):
                    groups[number, slots].append(place)
        jobs, device = [], self._device
        for (number, slots), places in groups.items():
            pieces: list[Labelled] = [examples[place].content for place in places]
            turns = [turn for piece in pieces for turn in piece.turns]
            states = self.encoder.states(turns, self.encoder.for_training, device)
            jobs.append(
                job_of(number, slots, self._question(number, slots), pieces, states, places)
            )
        return to_device(jobs, device)

    def count_rows(self, examples: Sequence[Example]) -> Mapping[str, int]:
        return count_rows(self._heads, self.collate(examples))

    def forward(self, batch: list[Job], taps: frozenset[str] = frozenset()) -> Output:
        return forward(self._heads, batch, taps, self.options.width, self._device)

    def start(self, scope: Scope) -> Carried:
        return Carried(scope)

    def _encode(self, system: str, user: str) -> tuple[Words, Tensor]:
        turn = self.encoder.words(system, user)
        return turn, self.encoder.states([turn], self.encoder.for_tracking, self._device)[0]

    @torch.inference_mode()
    def track(self, carried: Sequence[Carried], exchanges: Sequence[Exchange]) -> list[Tracked]:
        turns = [self.encoder.words(each.system, each.user) for each in exchanges]
        states = self.encoder.states(turns, self.encoder.for_tracking, self._device)
        heads = Heads(self._heads, self.router, self.options.veto, self._reader, self._encode)
        # The heads are too small to gain from bf16, and the router needs all its digits.
        with torch.autocast(self._device.type, enabled=False):
            return heads.track(carried, turns, states)

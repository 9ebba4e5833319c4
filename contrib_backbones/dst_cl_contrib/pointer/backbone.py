"""The pointer as a backbone: which heads there are, and what each of them learns from."""

import json
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from attrs import evolve
from cachetools import LRUCache
from safetensors.torch import load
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
    to_device,
)
from dst_cl_contrib.pointer.network.chooser import Chooser
from dst_cl_contrib.pointer.network.encoder import TUNING, FrozenEncoder
from dst_cl_contrib.pointer.network.follower import LONGEST_PIECE
from dst_cl_contrib.pointer.network.head import Head, Network
from dst_cl_contrib.pointer.network.menu import no_examples
from dst_cl_contrib.pointer.network.reader import Shape
from dst_cl_contrib.pointer.network.refusals import Refusals
from dst_cl_contrib.pointer.network.router import Router
from dst_cl_contrib.pointer.options import FROZEN, GENERAL, NO_STARTER, PointerOptions
from dst_cl_contrib.pointer.starter import (
    Weights,
    open_starter,
    read_description,
    with_unseen_starter,
)
from dst_cl_contrib.pointer.tracking.conversation import Carried, Heads
from dst_cl_contrib.pointer.tracking.dispatch import Dispatcher
from dst_cl_contrib.pointer.tracking.readers import Readers
from dst_cl_contrib.pointer.tracking.requests import Talk
from dst_cl_contrib.pointer.training import examples, growth, routing
from dst_cl_contrib.pointer.training.labels import Labelled, label, topics
from dst_cl_contrib.pointer.training.passes import Job, count_rows, forward, job_of
from dst_cl_contrib.pointer.training.phases import augmented, own_phase
from dst_cl_contrib.pointer.words import Words

logger = logging.getLogger(__name__)

_MOST_SCOPES = 256
"""A server's clients may name any set of domains, so only so many beginnings are kept."""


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
    router: Router | None
    refusals: Refusals | None

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._shared = self.options.form == "shared"
        self.provides = frozenset({"slot_features", "gate_logits", *["summary"] * self._shared})
        self._seen: set[str] = set()
        """The domains whose dialogues its weights have met, the starter's included."""
        self._learning: list[int] = []
        self._focus: int | None = None
        self._anchors: growth.Anchors = {}
        self._kept: Readers | None = None
        self._beginnings: LRUCache[Scope, Carried | Talk] = LRUCache(_MOST_SCOPES)

    @classmethod
    def upgraded(cls, record: Mapping[str, Any]) -> dict[str, Any]:
        """Models of the first design, which had no starter, open as `pointer-v1`.

        A record that names its design is of format 2, whose `general` starter is now `frozen`.
        """
        if record.get("design") == 1 or "starter" not in record:
            later = ("design", "starter", "augment", "spelling", "int8")
            return {k: v for k, v in record.items() if k not in later} | {"name": "pointer-v1"}
        if "design" in record and record["starter"] == GENERAL:
            record = {**record, "starter": FROZEN}
        return {k: v for k, v in record.items() if k not in ("design", "max_value_tokens")}

    @classmethod
    def options_for_benchmark(
        cls, options: Mapping[str, Any], domains: frozenset[str], explicit: frozenset[str]
    ) -> Mapping[str, Any]:
        return with_unseen_starter(options, domains, "starter" in explicit)

    def initialize(self) -> None:
        options = self.options
        if options.starter == NO_STARTER:
            self._assemble(self._open(options.encoder, options.layers), 0, False, False)
        else:
            starter, encoder = open_starter(options)
            self._assemble(encoder, 0, True, bool(starter.chooser and not self._shared))
            self.get_submodule("starter").load_state_dict(starter.network)
            self._seen |= {*starter.card["domains"]}
            if self.chooser is not None:
                self.chooser.load_state_dict(starter.chooser)
            if self.router is not None and starter.router:
                self.router.start_from(starter.router)
        if self._shared:
            self._add_head("").own_network()

    def save(self, folder: Path) -> None:
        self.encoder.save(folder / "encoder")
        document = {
            "encoder": self.options.encoder,
            "digest": self.encoder.digest,
            "layers": self.encoder.layers,
            "domains": sorted(self._seen),
            "starter": self.starter is not None,
            "chooser": self.chooser is not None,
            "router": self.router is not None,
            "refusals": None if self.refusals is None else len(self.refusals.rows),
            "heads": [head.description() for head in self._heads],
        }
        (folder / "pointer.json").write_text(json.dumps(document), encoding="utf-8")

    def load(self, folder: Path) -> None:
        saved, tuning = read_description(folder), folder / "encoder" / TUNING
        tuned = load(tuning.read_bytes()) if tuning.is_file() else None
        encoder = self._open(folder / "encoder", saved["layers"], tuned)
        self._seen = {*saved["domains"]}
        self._assemble(encoder, len(saved["heads"]), saved["starter"], saved["chooser"])
        if saved.get("router") and self.router is None:
            self.router = Router(
                encoder.layer_width, self.options.router_width, len(saved["heads"])
            )
        if saved.get("refusals") is not None:
            self.refusals = Refusals(saved["refusals"], encoder.layer_width)
        for description in saved["heads"]:
            head = self._add_head(description["name"])
            head.restore(description)
            if not description["borrows"]:
                head.own_network()

    def _open(
        self, source: str | Path, layers: Sequence[int], tuning: Weights | None = None
    ) -> FrozenEncoder:
        options = self.options
        cache = options.cache_mb * 2**20
        return FrozenEncoder(source, layers, options.max_length, cache, options.int8, tuning)

    def _assemble(self, encoder: FrozenEncoder, heads: int, starter: bool, chooser: bool) -> None:
        options, width, self.encoder = self.options, encoder.layer_width, encoder
        self._shape = Shape(
            layers=len(encoder.layers),
            layer_width=width,
            width=options.width,
            dropout=options.dropout,
        )
        self.heads = nn.ModuleList()
        # A model keeps its starter, so that it learns further whatever a later release ships.
        self.starter = Network(self._shape).requires_grad_(False) if starter else None
        self.chooser = Chooser(width).requires_grad_(False) if chooser else None
        self.refusals = None
        routes = not (self._shared or chooser)
        self.router = Router(width, options.router_width, heads) if routes else None

    @property
    def _heads(self) -> list[Head]:
        return [head for head in self.heads if isinstance(head, Head)]

    @property
    def _device(self) -> torch.device:
        return next(self.parameters() if self.router is None else self.router.buffers()).device

    @property
    def _routed(self) -> bool:
        """Whether the chooser hands each head its own function's turns."""
        return self.chooser is not None and self.options.veto > 0

    @property
    def _readers(self) -> Readers:
        if self._kept is None or self._kept.device != self._device:
            self._kept = Readers(self._heads, self.encoder, self._device)
            self._beginnings.clear()
        return self._kept

    def _add_head(self, name: str) -> Head:
        head = Head(name, self._shape, self.starter)
        if self.chooser is not None:
            head.examples = no_examples(self.encoder.layer_width)
        self.heads.append(head if self._shared else head.to(self._device))
        return head

    @torch.no_grad()
    def grow(self, task: Task) -> None:
        self.encoder.begin_task()
        dialogues = [each for each in task.train if each.turns]
        arrays = [slot for slot in task.slots if task.schema.slot(slot).array]
        pieces = [piece for each in dialogues for piece in self._label(each, task.slots, arrays)]
        growth.warn_of_unknown_words(self.encoder, task, pieces)
        owners = growth.slots_by_head(task, self._shared)
        known = {head.name: place for place, head in enumerate(self._heads)}
        newest = self._heads[-1] if self.heads else None
        places, self._learning, self._anchors = {}, [], {}
        for name, slots in owners.items():
            head = self._heads[known[name]] if name in known else self._add_head(name)
            place = places[name] = known.get(name, len(self.heads) - 1)
            learns, own = growth.grow_head(head, slots, task, pieces, self.options, self._routed)
            self._learning += [place] * learns
            self._anchors |= {f"heads.{place}.{key}": each for key, each in own.items()}
            if name not in known and newest is not None and not head.pretrained:
                head.start_from(newest)
        self._kept = None
        self._seen |= {domain for each in dialogues for domain in each.domains}
        if self.chooser is not None:
            self.refusals = examples.teach(
                self.chooser, self._readers, dialogues, task.name, self.refusals
            )
            if self.router is None and any(each.turns[1:] for each in dialogues):
                router = Router(self.encoder.layer_width, self.options.router_width, 0)
                self.router = router.to(self._device)
        if self.router is not None:
            head_of = {
                domain_of(slots[0]) if slots else name: places[name]
                for name, slots in owners.items()
            }
            new = [
                place for name, place in places.items() if name not in known and not self.chooser
            ]
            routing.teach(self.router, self._heads, dialogues, head_of, new, self._read)
        if not dialogues and self.starter is None and not known:
            logger.warning("With no starter and no dialogues, '%s' is not learned yet.", task.name)

    def _read(self, exchanges: Sequence[tuple[str, str]]) -> tuple[list[Words], list[Tensor]]:
        turns = [self.encoder.words(*each) for each in exchanges]
        return turns, self.encoder.states(turns, self.encoder.for_training, self._device)

    def phases(self, step: Step, phase: Phase) -> Sequence[Phase]:
        phases, options = [], self.options
        for place in [0] if self._shared else self._learning:
            head, own = self._heads[place], phase
            if not self._shared:
                own = evolve(
                    own_phase(head, step, phase, options, self._routed),
                    trains=frozenset(name for name, _ in head.named_parameters(f"heads.{place}")),
                    before_epoch=partial(setattr, self, "_focus", place),
                )
            phases.append(augmented(head, step, own, options, self._routed))
        stored = [each for dialogues in step.memory.values() for each in dialogues]
        dialogues = [dialogue for each in phases for dialogue in each.dialogues]
        # Now, and not in whichever batches a fresh or a resumed run meets them first.
        for example in step.examples([*dialogues, *stored, *step.old_data]):
            self.encoder.states(example.content.turns, self.encoder.for_training, self._device)
        return phases

    @torch.no_grad()
    def after_step(self, step: Step) -> None:
        for name, (before, inertia) in self._anchors.items():
            self.get_parameter(name).lerp_(before, inertia)
        for place in self._learning:
            self._heads[place].trained = True
        self._focus, self._anchors = None, {}

    @torch.no_grad()
    def slot_vectors(self) -> Mapping[str, Tensor]:
        return {
            slot: vector
            for number, head in enumerate(self._heads)
            if head.slots
            for slot, vector in zip(
                head.slots, self._readers.queries(number, (*head.slots,)).slots, strict=True
            )
        }

    def adapter_sites(self) -> Mapping[str, int]:
        sites = ("reader.word_norm", "reader.mention_norm", "follower.turn_site")
        return {f"heads.0.network.{site}": self.options.width for site in sites if self._shared}

    def _label(
        self, dialogue: Dialogue, slots: Sequence[str], arrays: Sequence[str]
    ) -> list[Labelled]:
        turns = [
            self._readers.words(turn.system, turn.user, self._routed and number > 0)
            for number, turn in enumerate(dialogue.turns)
        ]
        any_spelling = self.options.spelling == "any"
        pieces = [*label(dialogue, turns, slots, arrays=arrays, any_spelling=any_spelling)]
        if not (self._routed and any(about := topics(dialogue))):
            return pieces
        starts = range(0, len(turns), LONGEST_PIECE)
        return [
            evolve(p, about=about[n : n + LONGEST_PIECE])
            for p, n in zip(pieces, starts, strict=True)
        ]

    def examples(self, dialogue: Dialogue, scope: Scope) -> list[Example]:
        arrays = [name for head in self._heads for name, slot in head.slots.items() if slot.array]
        return [
            Example(piece, len(piece.turns), len(piece.turns))
            for piece in self._label(dialogue, scope.slots, arrays)
        ]

    def train(self, mode: bool = True) -> Self:
        # A fused optimizer changes weights without counting their versions.
        if mode and self._kept:
            self._kept.forget_weights()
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
                job_of(number, slots, self._readers.question(number, slots), pieces, states, places)
            )
        return to_device(jobs, device)

    def count_rows(self, examples: Sequence[Example]) -> Mapping[str, int]:
        return count_rows(self._heads, self.collate(examples))

    def forward(self, batch: list[Job], taps: frozenset[str] = frozenset()) -> Output:
        return forward(self._heads, batch, taps, self.options.width, self._device)

    @torch.inference_mode()
    def start(self, scope: Scope) -> Carried | Talk:
        """It builds all that the scope's turns need, so that no turn waits for that."""
        readers = self._readers
        if self._shared:
            return Carried(scope)
        if scope not in self._beginnings:
            with torch.autocast(readers.device.type, enabled=False):
                self._beginnings[scope] = self.eval()._prepared(scope)
        return self._beginnings[scope]

    def _prepared(self, scope: Scope) -> Carried | Talk:
        for number, head in enumerate(self._heads):
            if slots := head.own(scope.slots):
                self._readers.reader(number, slots)
        if self.chooser is None or not (self._routed and self.heads):
            return Carried(scope)
        self._readers.menu(self.chooser)
        self._readers.judges(self.chooser)
        self._readers.hearing(self.chooser)
        return self._dispatcher(self.chooser).start(scope)

    def _dispatcher(self, chooser: Chooser) -> Dispatcher:
        return Dispatcher(self._readers, chooser, self.router, self.refusals)

    def finish(self, carried: Carried | Talk, function: str) -> Carried | Talk:
        numbers = {head.name: number for number, head in enumerate(self._heads)}
        return carried.finished(numbers.get(function, -1)) if isinstance(carried, Talk) else carried

    @torch.inference_mode()
    def track(self, carried: Sequence[Any], exchanges: Sequence[Exchange]) -> list[Tracked]:
        readers = self._readers
        turns = [
            readers.words(each.system, each.user, isinstance(talk, Talk) and talk.count > 0)
            for talk, each in zip(carried, exchanges, strict=True)
        ]
        states = self.encoder.states(turns, self.encoder.for_tracking, readers.device)
        # The heads are too small to gain from bf16, and the router needs all its digits.
        with torch.autocast(readers.device.type, enabled=False):
            if self.chooser is not None and isinstance(carried[0], Talk):
                return [*map(self._dispatcher(self.chooser).track, carried, turns, states)]
            heads = Heads(
                readers.heads, self.router, self.options.veto, readers.reader, readers.encode
            )
            return heads.track(carried, turns, states)

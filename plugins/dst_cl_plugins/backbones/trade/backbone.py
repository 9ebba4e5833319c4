"""TRADE as a backbone: read the whole history, and generate every slot's value afresh."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch
from attrs import evolve, field, frozen
from attrs.validators import ge, le, lt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding

from dst_cl import (
    DONTCARE,
    Backbone,
    Dialogue,
    Example,
    Exchange,
    Loss,
    Output,
    Scope,
    Tap,
    Task,
    Tracked,
    domain_of,
    read_json,
    to_device,
)
from dst_cl_plugins.backbones.decoder import Decoded, Decoder, Prompt
from dst_cl_plugins.backbones.trade.batches import (
    Batch,
    Layout,
    Reading,
    TurnExample,
    collate,
    stack,
)
from dst_cl_plugins.backbones.trade.encoder import Encoder
from dst_cl_plugins.backbones.trade.vocabulary import (
    END,
    NONE,
    SPECIAL_WORDS,
    UNKNOWN,
    History,
    Vocabulary,
    Window,
    window,
)
from dst_cl_plugins.toolkit import VECTOR_SCALE, copied_spelling, initial_vectors, words_of


class Gate(IntEnum):
    GENERATE = 0
    NONE = 1
    DONTCARE = 2


def _parts(slot: str) -> tuple[str, str]:
    """The two vectors of a slot: its domain's, and that of its name, which domains share."""
    domain = domain_of(slot)
    return f"domain {domain}", f"name {slot.removeprefix(f'{domain}-')}"


def _absolute(path: str) -> str:
    """Later tasks read the file again, perhaps from another working folder."""
    return str(Path(path).expanduser().absolute()) if path else ""


class Trade(Backbone):
    """TRADE (Wu et al., 2019): a BiGRU, a slot gate and a pointer-generator."""

    name = "trade"
    provides = frozenset(
        {"summary", "slot_features", "gate_logits", "decoder_features", "token_log_probs"}
    )
    defaults: ClassVar[Mapping[str, Any]] = {
        "epochs": 30,
        "patience": 6,
        "batch_size": 32,
        "lr": 1e-3,
        "schedule": "plateau",
        "weight_decay": 0.0,
        "clip": 10.0,
    }
    recommended: ClassVar[Mapping[str, Any]] = {"method": "kpn"}
    adjustable = frozenset(
        {"vectors", "word_pieces", "dropout", "word_dropout", "teacher_forcing"}
        | {"history", "max_length", "max_value_tokens", "gate_weight", "value_weight"}
        | {"generate_none", "unseen_domain"}
    )
    former_defaults: ClassVar[Mapping[str, Any]] = {
        "generate_none": True,
        "unseen_domain": "random",
    }

    @frozen
    class Options:
        width: int = field(default=400, validator=ge(4))
        vectors: str = field(default="", converter=_absolute)
        """A file of word vectors in GloVe's format."""
        word_pieces: str = ""
        """Without `vectors`, the model whose embeddings give word vectors. Empty for random."""
        dropout: float = field(default=0.2, validator=[ge(0), lt(1)])
        word_dropout: float = field(default=0.2, validator=[ge(0), lt(1)])
        teacher_forcing: float = field(default=1.0, validator=[ge(0), le(1)])
        generate_none: bool = True
        """Whether the generator learns "none" for each empty slot, as in TRADE, beside the gate."""
        unseen_domain: Literal["random", "mean"] = "random"
        """The vector of a domain with no dialogues: random as in TRADE, or the others' mean."""
        history: int = field(default=0, validator=ge(0))
        """How many turns the encoder reads. With 0, all."""
        max_length: int = field(default=1024, validator=ge(8))
        max_value_tokens: int = field(default=10, validator=ge(1))
        gate_weight: float = field(default=1.0, validator=ge(0))
        value_weight: float = field(default=1.0, validator=ge(0))

    options: Options

    def initialize(self) -> None:
        if self.options.vectors or self.options.word_pieces:
            self._initial_vectors(SPECIAL_WORDS)  # A bad source is refused before a run begins.
        self._assemble()

    def _initial_vectors(self, words: Sequence[str]) -> Tensor:
        options = self.options
        return initial_vectors(words, options.width, options.vectors, options.word_pieces)

    def _assemble(self) -> None:
        width = self.options.width
        self.vocabulary = Vocabulary()
        self.spellings: dict[tuple[int, ...], str] = {}
        self.slot_parts = Vocabulary()
        self.slots: list[str] = []
        # Each growth adds a block of rows under a new name, so old ones can be held or frozen.
        self.word_blocks = nn.ParameterList()
        self.slot_blocks = nn.ParameterList()
        self.dropout = nn.Dropout(self.options.dropout)
        self.encoder = Encoder(width)
        self.decoder = Decoder(width, width)
        self.gate = nn.Linear(width, len(Gate))

    def grow(self, task: Task) -> None:
        options = self.options
        turns = [turn for dialogue in task.train for turn in dialogue.turns]
        values = Counter(value for turn in turns for value in turn.values.values())
        texts = [*(text for turn in turns for text in (turn.system, turn.user)), *values]
        words = (word for text in texts for word in words_of(text))
        if new := self.vocabulary.add([*SPECIAL_WORDS, *words]):
            self.word_blocks.append(nn.Parameter(self._initial_vectors(new)))
        if new := self.slot_parts.add(part for slot in task.slots for part in _parts(slot)):
            block = VECTOR_SCALE * torch.randn(len(new), options.width)
            if options.unseen_domain == "mean" and self.slots and not turns:
                block[[part.startswith("domain ") for part in new]] = self._mean_domain()
            self.slot_blocks.append(nn.Parameter(block))
        self.slots += [slot for slot in task.slots if slot not in self.slots]
        for value, _ in values.most_common():
            self.spellings.setdefault(self.vocabulary.ids(value, {}), value)

    def _mean_domain(self) -> Tensor:
        known = sorted({self.slot_parts.id_of(_parts(slot)[0]) for slot in self.slots})
        return torch.cat([*self.slot_blocks])[known].detach().mean(dim=0).cpu()

    def save(self, folder: Path) -> None:
        document = {
            "words": self.vocabulary.words,
            "word_blocks": [len(block) for block in self.word_blocks],
            "slots": self.slots,
            "slot_parts": self.slot_parts.words,
            "slot_blocks": [len(block) for block in self.slot_blocks],
            "spellings": [[value, tokens] for tokens, value in self.spellings.items()],
        }
        (folder / "vocabulary.json").write_text(json.dumps(document), encoding="utf-8")

    def load(self, folder: Path) -> None:
        document = read_json(folder / "vocabulary.json")
        self._assemble()
        self.vocabulary, self.slots = Vocabulary(document["words"]), document["slots"]
        self.slot_parts = Vocabulary(document["slot_parts"])
        self.spellings = {tuple(tokens): value for value, tokens in document["spellings"]}
        for blocks, key in ((self.word_blocks, "word_blocks"), (self.slot_blocks, "slot_blocks")):
            blocks.extend(
                nn.Parameter(torch.empty(rows, self.options.width)) for rows in document[key]
            )

    def slot_vectors(self) -> Mapping[str, Tensor]:
        """The decoder's first input for each slot, which the paper's figure 3 compares."""
        return dict(zip(self.slots, self._slot_inputs(self.slots).detach().cpu(), strict=True))

    def adapter_sites(self) -> Mapping[str, int]:
        sites = ("encoder.input_site", "encoder.output_site", "decoder.adapter_site")
        return dict.fromkeys(sites, self.options.width)

    def examples(self, dialogue: Dialogue, scope: Scope) -> list[Example]:
        examples, history, limit = [], History(), self.options.max_value_tokens
        for turn in dialogue.turns:
            history = self.vocabulary.heard(history, turn.system, turn.user)
            read, values = self._window(history), turn.values
            gates, targets, truncated = [], [], read.truncated
            for slot in scope.slots:
                if slot not in values:
                    gates.append(Gate.NONE)
                    targets.append([NONE, END] if self.options.generate_none else [])
                    continue
                gates.append(Gate.DONTCARE if values[slot].lower() == DONTCARE else Gate.GENERATE)
                copyable = {word: at for word, at in history.strangers.items() if at in read.ids}
                tokens = self.vocabulary.ids(values[slot], copyable)
                targets.append([*tokens[:limit], END])
                truncated |= len(tokens) > limit
            content = TurnExample(Reading(read.ids, scope.slots), gates, targets)
            examples.append(Example(content, len(read.ids), truncated=int(truncated)))
        return examples

    def collate(self, examples: Sequence[Example]) -> Batch:
        turns = [example.content for example in examples]
        return to_device(collate(turns, len(self.vocabulary)), self.gate.weight.device)

    def count_rows(self, examples: Sequence[Example]) -> Mapping[str, int]:
        slots = sum(len(each.content.gates) for each in examples)
        tokens = sum(len(target) for each in examples for target in each.content.targets)
        return {
            "summary": len(examples),
            **dict.fromkeys(("gates", "slot_features", "gate_logits"), slots),
            **dict.fromkeys(("values", "decoder_features", "token_log_probs"), tokens),
        }

    def forward(self, batch: Batch, taps: frozenset[str] = frozenset()) -> Output:
        layout, options = batch.layout, self.options
        every, summary = self._encode(layout)
        prompt = evolve(
            every,
            first_input=every.first_input.index_select(0, batch.generated),
            hidden=every.hidden.index_select(0, batch.generated),
        )
        if self.training and options.teacher_forcing < 1:
            fed = self.decoder.partly_forced(prompt, batch.targets, options.teacher_forcing)
            batch = evolve(batch, fed=fed)
        steps = self.decoder.forced(prompt, batch.fed, batch.kept)
        slot, most, real = layout.slot.flatten(), layout.slot.shape[1], batch.real
        first = steps.first_context if options.generate_none else self.decoder.first_context(every)
        contexts = first[real]
        logits = self.gate(contexts)
        gate_errors = cross_entropy(logits.float(), batch.gates, reduction="none")
        value_errors = -steps.mixture.log_probs_of(batch.targets[batch.kept])
        losses = {
            "gates": Loss.of(gate_errors, options.gate_weight),
            "values": Loss.of(value_errors, options.value_weight),
        }

        def by_slot(values: Tensor) -> Tap:
            return Tap(values, real // most, slot[real], slot_names=layout.slot_names)

        def by_token(values: Tensor) -> Tap:
            value, position = batch.kept
            row = batch.generated[value]
            return Tap(values, row // most, slot[row], position, layout.slot_names)

        makers: dict[str, Callable[[], Tap]] = {
            "summary": lambda: Tap(summary, torch.arange(len(summary), device=summary.device)),
            "slot_features": lambda: by_slot(contexts),
            "gate_logits": lambda: by_slot(logits),
            "decoder_features": lambda: by_token(steps.states),
            "token_log_probs": lambda: by_token(steps.mixture.log_probs()),
        }
        return Output(losses, {name: makers[name]() for name in sorted(taps)}, batch)

    def start(self, scope: Scope) -> tuple[tuple[str, ...], History]:
        return scope.slots, History()

    def track(
        self, carried: Sequence[tuple[tuple[str, ...], History]], exchanges: Sequence[Exchange]
    ) -> list[Tracked]:
        after = [
            (slots, self.vocabulary.heard(history, exchange.system, exchange.user))
            for (slots, history), exchange in zip(carried, exchanges, strict=True)
        ]
        if not self.slot_blocks:  # Its functions have no parameters.
            return [Tracked(each, {}, {}) for each in after]
        windows = [self._window(history) for _, history in after]
        readings = [
            Reading(read.ids, slots) for read, (slots, _) in zip(windows, after, strict=True)
        ]
        layout = to_device(stack(readings, len(self.vocabulary)), self.gate.weight.device)
        prompt, most = self._encode(layout)[0], layout.slot.shape[1]
        contexts = self.decoder.first_context(prompt)
        confidence, gates = self.gate(contexts).softmax(dim=1).max(dim=1)
        wanted = (gates == Gate.GENERATE) & (layout.slot.flatten() >= 0)
        decoded = self.decoder.greedy(prompt, END, self.options.max_value_tokens, wanted)

        answers, chosen, sure = [], gates.tolist(), confidence.tolist()
        for turn, ((slots, history), read) in enumerate(zip(after, windows, strict=True)):
            state, sureness = {}, {}
            for row, slot in enumerate(slots, turn * most):
                if chosen[row] == Gate.DONTCARE:
                    state[slot], sureness[slot] = DONTCARE, sure[row]
                elif chosen[row] == Gate.GENERATE and (
                    value := self._spell(decoded[row], read, history)
                ):
                    state[slot], sureness[slot] = value, sure[row] * decoded[row].probability
            answers.append(Tracked((slots, history), state, sureness, read.truncated))
        return answers

    def _window(self, history: History) -> Window:
        return window(history, self.options.history, self.options.max_length)

    def _slot_inputs(self, slots: Sequence[str]) -> Tensor:
        parts = [[self.slot_parts.id_of(part) for part in _parts(slot)] for slot in slots]
        places = to_device(
            torch.tensor(parts, dtype=torch.long).view(-1, 2), self.gate.weight.device
        )
        return embedding(places, torch.cat([*self.slot_blocks])).sum(dim=1)

    def _encode(self, layout: Layout) -> tuple[Prompt, Tensor]:
        """What all slots are decoded from, and each turn's summary."""
        table = torch.cat([*self.word_blocks])

        def embed(ids: Tensor) -> Tensor:
            unknown = ids >= len(table)
            if self.training and self.options.word_dropout:
                # The ids to copy stay true, which is how it learns to copy unknown words.
                unknown |= torch.rand(ids.shape, device=ids.device) < self.options.word_dropout
            vectors: Tensor = self.dropout(embedding(ids.masked_fill(unknown, UNKNOWN), table))
            return vectors

        states, summary = self.encoder(embed(layout.ids), layout.lengths)
        # The row of zeros is the one that padding's -1 picks.
        slots = torch.cat(
            [self._slot_inputs(layout.slot_names), table.new_zeros(1, table.shape[1])]
        )
        prompt = Prompt(
            first_input=self.dropout(embedding(layout.slot.flatten() % len(slots), slots)),
            hidden=summary.repeat_interleave(layout.slot.shape[1], dim=0),
            states=states,
            ids=layout.ids,
            padding=torch.arange(states.shape[1], device=states.device) >= layout.lengths[:, None],
            unembed=lambda states: states @ table.T,
            embed=embed,
            copy_only_words=layout.copy_only_words,
        )
        return prompt, summary

    def _spell(self, decoded: Decoded, read: Window, history: History) -> str:
        if decoded.tokens == (NONE,):
            return ""
        return (
            copied_spelling(decoded.tokens, read.texts, decoded.log_attention)
            or self.spellings.get(decoded.tokens)
            or self.vocabulary.spell(decoded.tokens, history)
        )

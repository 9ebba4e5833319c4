"""A starter: a network that already knows how dialogues work, from which each head begins."""

import json
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

from attrs import field, frozen
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from dst_cl import InputError, read_json, reading
from dst_cl_contrib.pointer.network.encoder import TUNING, FrozenEncoder
from dst_cl_contrib.pointer.options import (
    DEFAULT_ENCODER,
    FROZEN,
    GENERAL,
    NARROW,
    NO_STARTER,
    PointerOptions,
)

_SHIPPED = Path(__file__).with_name("starters")
_NEEDED = ("encoder", "digest", "layers", "domains")
_CARD, _WEIGHTS = "starter.json", "starter.safetensors"

Weights = Mapping[str, Tensor]


@frozen(eq=False, kw_only=True)
class Starter:
    network: Weights
    tuning: Weights = field(factory=dict)
    """The encoder's layers, if it trained them."""
    chooser: Weights = field(factory=dict)
    """Only a starter with `tuning` has one."""
    router: Weights = field(factory=dict)
    """What serves in place of a chooser. Empty if it comes from a model of the shared form."""
    card: Mapping[str, Any]
    """The `encoder` that it reads, with its `digest` and `layers`, and the `domains` seen."""

    @classmethod
    def load(cls, name: str) -> Self:
        """`name` is that of a shipped one, a folder that `save` wrote, or a saved model."""
        folder, card = _folder(name), read_card(name)
        tuning = folder / card.get("tuning", TUNING)
        try:
            weights = load((folder / card.get("weights", _WEIGHTS)).read_bytes())
            tuned = load(tuning.read_bytes()) if tuning.is_file() else {}
        except (OSError, SafetensorError) as error:
            raise InputError(f"Cannot read the starter '{name}': {error}") from error

        def under(prefix: str) -> dict[str, Tensor]:
            found = (key for key in weights if key.startswith(prefix))
            return {key.removeprefix(prefix): weights[key].float() for key in found}

        network = under(card.get("network", "network."))
        parts = {"chooser": under("chooser."), "router": under("router.")}
        return cls(network=network, tuning=tuned, card=card, **parts)

    def check_fits(self, encoder: FrozenEncoder, width: int, name: str) -> None:
        card, own = self.card, len(self.network.get("reader.word_norm.weight", ()))
        if (card["digest"], card["layers"], own) != (encoder.digest, [*encoder.layers], width):
            raise InputError(
                f"The starter '{name}' needs the encoder {card['encoder']}, its layers "
                f"{card['layers']} and a width of {own}. Give those, or --starter none."
            )

    def encoder(self, options: PointerOptions) -> FrozenEncoder:
        """Open the encoder that `options` name, with this starter's tuning if that fits it."""
        opening = partial(FrozenEncoder, options.encoder, options.layers, options.max_length, 0)
        try:
            encoder = opening(options.int8, self.tuning)
        except (RuntimeError, AttributeError):  # The tuning has other shapes than this encoder.
            encoder = opening(options.int8)
        self.check_fits(encoder, options.width, options.starter)
        return encoder

    def save(self, folder: Path) -> None:
        parts = {"network": self.network, "chooser": self.chooser, "router": self.router}
        weights = {
            f"{prefix}.{key}": value.half().cpu().contiguous()
            for prefix, part in parts.items()
            for key, value in part.items()
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _WEIGHTS).write_bytes(save(weights))
        if self.tuning:
            (folder / TUNING).write_bytes(save(dict(self.tuning)))
        (folder / _CARD).write_text(json.dumps(self.card, indent=2) + "\n", encoding="utf-8")


def open_starter(options: PointerOptions) -> tuple[Starter, FrozenEncoder]:
    """Return the starter and its encoder. The usual pair is loaded once in a process."""
    usual = options.starter == GENERAL and options.encoder == DEFAULT_ENCODER
    starter, encoder = (_opened if usual else _opened.__wrapped__)(options)
    return starter, encoder.fresh(options.cache_mb * 2**20)


@lru_cache(maxsize=1)
def _opened(options: PointerOptions) -> tuple[Starter, FrozenEncoder]:
    starter = Starter.load(options.starter)
    return starter, starter.encoder(options)


def with_unseen_starter(
    options: Mapping[str, Any], domains: frozenset[str], is_explicit: bool
) -> Mapping[str, Any]:
    """Return the options with a starter that has seen none of a benchmark's `domains`."""

    def seen_by(starter: str) -> frozenset[str]:
        return domains.intersection(() if starter == NO_STARTER else read_card(starter)["domains"])

    starter = options["starter"]
    if not seen_by(starter):
        return options
    if is_explicit:
        raise InputError(
            f"The starter '{starter}' has seen dialogues of "
            f"{', '.join(sorted(seen_by(starter)))}, which this run scores. Give --starter "
            "none, or a starter that leaves them out."
        )
    return {**options, "starter": NO_STARTER if seen_by(NARROW) else NARROW}


def _folder(name: str) -> Path:
    folder = _SHIPPED / name if name in (GENERAL, FROZEN, NARROW) else Path(name).expanduser()
    return folder / "model" if (folder / "model" / "model.json").is_file() else folder


def read_description(folder: Path) -> dict[str, Any]:
    """Return what a pointer saved of itself, with all that a model of format 2 lacks."""
    saved = read_json(folder / "pointer.json")
    heads = [{"borrows": False, "purpose": "", **head} for head in saved["heads"]]
    return {"chooser": False, **saved, "heads": heads}


def read_card(name: str) -> dict[str, Any]:
    folder = _folder(name)
    if (folder / _CARD).is_file():
        with reading(folder / _CARD, "a starter's card"):
            card = read_json(folder / _CARD)
            return {**card, **{key: card[key] for key in _NEEDED}}
    if not (folder / "backbone" / "pointer.json").is_file():
        raise InputError(
            f"The starter '{name}' is not general, frozen, narrow or none, nor a folder from "
            "`dst-cl starter`, nor a model of `pointer`."
        )
    with reading(folder, "a pointer model"):
        saved = read_description(folder / "backbone")
        own = [place for place, head in enumerate(saved["heads"]) if not head["borrows"]]
        return {
            **{key: saved[key] for key in _NEEDED},
            "weights": "weights.safetensors",
            "network": f"heads.{own[-1]}.network." if own else "starter.",
            "tuning": f"backbone/encoder/{TUNING}",
        }

"""A starter: a network that already knows how dialogues work, from which each head begins."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from attrs import frozen
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from dst_cl import InputError, read_json, reading
from dst_cl_contrib.pointer.options import GENERAL, NARROW

_SHIPPED = Path(__file__).with_name("starters")
_NEEDED = ("encoder", "digest", "layers", "domains")
_CARD, _WEIGHTS = "starter.json", "starter.safetensors"


@frozen(eq=False)
class Starter:
    network: Mapping[str, Tensor]
    router: Mapping[str, Tensor]
    """Empty if it comes from a model of the shared form."""
    card: Mapping[str, Any]
    """The `encoder` that it reads, with its `digest` and `layers`, and the `domains` seen."""

    @classmethod
    def load(cls, name: str) -> Self:
        """`name` is that of a shipped one, a folder that `save` wrote, or a saved model."""
        folder, card = _folder(name), read_card(name)
        try:
            weights = load_file(folder / card.get("weights", _WEIGHTS))
        except (OSError, SafetensorError) as error:
            raise InputError(f"Cannot read the starter '{name}': {error}") from error

        def under(prefix: str) -> dict[str, Tensor]:
            found = (key for key in weights if key.startswith(prefix))
            return {key.removeprefix(prefix): weights[key].float() for key in found}

        return cls(under(card.get("network", "network.")), under("router."), card)

    def save(self, folder: Path) -> None:
        weights = {f"network.{key}": value.half() for key, value in self.network.items()}
        weights |= {f"router.{key}": value.half() for key, value in self.router.items()}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _WEIGHTS).write_bytes(save({k: v.cpu().contiguous() for k, v in weights.items()}))
        (folder / _CARD).write_text(json.dumps(self.card, indent=2) + "\n", encoding="utf-8")


def _folder(name: str) -> Path:
    folder = _SHIPPED / name if name in (GENERAL, NARROW) else Path(name).expanduser()
    return folder / "model" if (folder / "model" / "model.json").is_file() else folder


def read_card(name: str) -> dict[str, Any]:
    folder = _folder(name)
    if (folder / _CARD).is_file():
        with reading(folder / _CARD, "a starter's card"):
            card = read_json(folder / _CARD)
            return {**card, **{key: card[key] for key in _NEEDED}}
    if not (folder / "backbone" / "pointer.json").is_file():
        raise InputError(
            f"The starter '{name}' is not general, narrow or none, nor a folder from "
            "`dst-cl starter`, nor a pointer model of design 2."
        )
    with reading(folder, "a pointer model"):
        saved = read_json(folder / "backbone" / "pointer.json")
        return {
            **{key: saved[key] for key in _NEEDED},
            "weights": "weights.safetensors",
            "network": f"heads.{len(saved['heads']) - 1}.network.",
        }

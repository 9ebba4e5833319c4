"""The papers' settings."""

from collections.abc import Mapping
from typing import Any

from dst_cl import InputError, Preset

_PAPERS: dict[str, Mapping[str, Any]] = {
    "somdst": {
        "backbone": {
            "encoder": "bert-base-uncased",
            "dropout": 0.1,
            "teacher_forcing": 0.5,
            "max_length": 256,
            "max_value_tokens": 12,
        },
        "protocol": {"selection": "seen"},
        "epochs": 30,
        "batch_size": 4,
        "lr": 5e-5,
    },
}


class Paper(Preset):
    """KPN's published settings for somdst, and TRADE's for trade."""

    name = "paper"

    def settings(self, backbone: str) -> Mapping[str, Any]:
        if backbone not in _PAPERS:
            raise InputError(f"The preset 'paper' is for {' and '.join(_PAPERS)}, not {backbone}.")
        return _PAPERS[backbone]

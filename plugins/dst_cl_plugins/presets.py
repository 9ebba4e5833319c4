"""The papers' settings."""

from collections.abc import Mapping
from typing import Any

from dst_cl import InputError, Preset
from dst_cl_plugins.benchmarks.sgd import Sgd
from dst_cl_plugins.benchmarks.trade import Expansion

_PAPERS: dict[str, Mapping[str, Any]] = {
    "somdst": {
        "backbone": {
            "encoder": "bert-base-uncased",
            "dropout": 0.1,
            "teacher_forcing": 0.5,
            "max_length": 256,
            "max_value_tokens": 12,
            "named_slot_tokens": False,
            "spelled_slot_names": True,
            "frozen_words": False,
            "slot_codes": False,
            "continuation_bias": 0.0,
        },
        "protocol": {"selection": "seen"},
        "epochs": 30,
        "batch_size": 4,
        "lr": 5e-5,
        "fresh_lr_factor": 1.0,
        "schedule": "constant",
        "warmup": 0.0,
        "clip": 0.0,
    },
    "trade": {
        "backbone": {
            "width": 400,
            "dropout": 0.2,
            "word_dropout": 0.2,
            "teacher_forcing": 0.5,
            "max_value_tokens": 10,
        },
        "epochs": 200,
        "patience": 6,
        "batch_size": 32,
        "lr": 1e-3,
        "schedule": "plateau",
        "weight_decay": 0.0,
        "clip": 10.0,
    },
}


class Paper(Preset):
    """KPN's published settings for somdst, and TRADE's for trade."""

    name = "paper"

    def settings(self, backbone: str, benchmark: str) -> Mapping[str, Any]:
        if backbone not in _PAPERS:
            raise InputError(f"The preset 'paper' is for {' and '.join(_PAPERS)}, not {backbone}.")
        settings = {"replay_share": 0.0, **_PAPERS[backbone]}
        if backbone == "somdst" and benchmark == Sgd.name:
            settings |= {"batch_size": 3, "replay_order": "last"}
        if backbone == "trade" and benchmark == Expansion.name:
            settings["batch_size"] = Expansion.batch_size
        return settings

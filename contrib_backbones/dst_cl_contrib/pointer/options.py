"""The pointer's options."""

from pathlib import Path
from typing import Literal

from attrs import Factory, field, frozen
from attrs.validators import ge, lt

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_WIDTH = 128
GENERAL, FROZEN, NARROW, NO_STARTER = "general", "frozen", "narrow", "none"


def _starter_that_fits(options: "PointerOptions") -> str:
    name = options.encoder.partition("@")[0]
    usual = (name, options.layers, options.width) == (DEFAULT_ENCODER, (), DEFAULT_WIDTH)
    shadowed = Path(options.encoder).exists()  # A folder of that name may hold any model.
    return GENERAL if usual and not shadowed else NO_STARTER


@frozen
class PointerOptions:
    encoder: str = DEFAULT_ENCODER
    form: Literal["shared", "per-domain"] = "shared"
    layers: tuple[int, ...] = ()
    """The encoder's layers that heads read. By default, those 1/3 and 5/6 of the way up."""
    width: int = field(default=DEFAULT_WIDTH, validator=ge(1))
    dropout: float = field(default=0.1, validator=[ge(0), lt(1)])
    inertia: float = field(default=0.5, validator=[ge(0), lt(1)])
    veto: float = field(default=0.3, validator=[ge(0), lt(1)])
    router_width: int = field(default=1024, validator=ge(2))
    max_length: int = field(default=256, validator=ge(16))
    cache_mb: int = field(default=2048, validator=ge(0))
    starter: str = Factory(_starter_that_fits, takes_self=True)
    augment: int = field(default=300, validator=ge(0))
    """The most dialogues that a phase derives from its own."""
    spelling: Literal["any", "first"] = "any"
    """Which of a label's spellings training takes as right."""
    int8: bool = True

"""The settings of a run that belong to no component."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from attrs import field, frozen
from attrs.validators import ge, gt, lt

from dst_cl.data.files import ENCODING


class TableOptions(TypedDict, total=False):
    """How to read a table. `Source` describes each, and whatever reads dialogues takes them."""

    ignore_columns: str | Sequence[str]
    slot_columns: str | Sequence[str]
    no_value: str | Sequence[str]


TABLE_OPTIONS = tuple(TableOptions.__annotations__)


@frozen(kw_only=True)
class Settings:
    """The settings of training that `--set` takes. docs/running.md describes each."""

    data: str = ""
    schema: str = ""
    encoding: str = ENCODING
    ignore_columns: tuple[str, ...] = ()
    slot_columns: tuple[str, ...] = ()
    no_value: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    from_model: str = ""
    eval_split: Literal["test", "dev"] = "test"
    forward_transfer: bool = False
    seed: int = 0

    memory_size: int = field(default=50, validator=ge(0))
    check_size: int = field(default=0, validator=ge(0))
    replay: bool = False
    replay_share: float = field(default=0.0, validator=[ge(0), lt(1)])
    replay_order: Literal["shuffled", "last"] = "shuffled"

    epochs: int = field(default=10, validator=ge(1))
    min_updates: int = field(default=0, validator=ge(0))
    patience: int = field(default=0, validator=ge(0))
    batch_size: int = field(default=16, validator=ge(1))
    micro_batch_size: int = field(default=0, validator=ge(0))
    lr: float = field(default=1e-3, validator=gt(0))
    fresh_lr_factor: float = field(default=1.0, validator=gt(0))
    schedule: Literal["linear", "constant", "plateau"] = "linear"
    warmup: float = field(default=0.1, validator=[ge(0), lt(1)])
    weight_decay: float = field(default=0.01, validator=ge(0))
    clip: float = field(default=1.0, validator=ge(0))

    checkpoint_seconds: float = field(default=120.0, validator=ge(0))
    teacher_cache_mb: int = field(default=1024, validator=ge(0))
    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"

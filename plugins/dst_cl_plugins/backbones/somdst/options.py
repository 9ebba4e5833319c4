"""SOM-DST's options."""

from attrs import Factory, field, frozen
from attrs.validators import ge, le, lt

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def _needs_spelled_names(options: "SomDstOptions") -> bool:
    """Only MiniLM is known to do without them."""
    return not (options.named_slot_tokens and options.encoder == _MINILM)


@frozen
class SomDstOptions:
    encoder: str = _MINILM
    layers: int = field(default=0, validator=ge(0))
    """How many of the encoder's lowest layers to keep. With 0, all."""
    dropout: float = field(default=0.0, validator=[ge(0), lt(1)])
    teacher_forcing: float = field(default=1.0, validator=[ge(0), le(1)])
    max_length: int = field(default=256, validator=ge(64))
    max_value_tokens: int = field(default=12, validator=ge(1))
    named_slot_tokens: bool = True
    """Add the embeddings of a slot's name to its [SLOT] token. SOM-DST does not."""
    spelled_slot_names: bool = Factory(_needs_spelled_names, takes_self=True)
    """Follow each [SLOT] token with the slot's name, as SOM-DST does."""
    slot_codes: bool = True
    """Mark each slot with a fixed random vector, in encoder and decoder. SOM-DST does not."""
    continuation_bias: float = field(default=8.0, validator=ge(0))
    """How much the copier favours the token after the one that it wrote. SOM-DST has 0."""
    task_vocabulary: bool = False
    """Generate only tokens that training dialogues held. Any other can still be copied."""
    role_marks: bool = False
    """Mark each token with its speaker and turn, and with whether the state holds it."""
    copy_evidence: bool = False
    """Choose a slot's operation also from what the decoder would copy for it."""
    operation_weight: float = field(default=1.0, validator=ge(0))
    frozen_words: bool = Factory(lambda self: self.encoder == _MINILM, takes_self=True)
    """Whether the word embeddings stay as they were. A narrower encoder needs them to train."""
    frozen_layers: int = field(default=0, validator=ge(0))
    """How many of the lowest layers do not train. With any, no embedding does either."""
    epochs_to_select: int = field(default=3, validator=ge(1))
    """With fewer epochs, the last is kept and no time is spent on scoring dev."""
    fast_cpu: bool = True
    """The same model with faster dropout and attention, and so with other random numbers."""

    def __attrs_post_init__(self) -> None:
        if not (self.named_slot_tokens or self.spelled_slot_names):
            raise ValueError("slots need named_slot_tokens or spelled_slot_names")

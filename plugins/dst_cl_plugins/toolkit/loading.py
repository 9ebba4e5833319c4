"""Loading Hugging Face models, quietly and with a clear error."""

from collections.abc import Iterator
from contextlib import contextmanager

from dst_cl import InputError


@contextmanager
def loading_pretrained(name: object) -> Iterator[None]:
    """Wrap calls to transformers, whose reports of unused pretraining heads would only alarm."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # The hub, the tokenizers and safetensors share no error class.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Could not load the pretrained model '{name}': {cause}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()

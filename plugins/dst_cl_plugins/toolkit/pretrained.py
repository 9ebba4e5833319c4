"""Opening a Hugging Face model, and refusing one that a backbone could not train or reopen."""

import copy
from pathlib import Path
from typing import Any, Self

import torch
from attrs import evolve, frozen

from dst_cl import InputError
from dst_cl_plugins.toolkit.loading import loading_pretrained

_PINNED = {"sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"}
"""The commit that a default's bare name stands for. The shipped starters were trained on it."""
_NAME = "pretrained_model_name_or_path"


@frozen(eq=False)
class Pretrained:
    """A model's tokenizer and configuration, which are checked before any weight is read.

    A `str` source is a name or folder that the user gave. A `Path` is a folder that a backbone
    saved, which is never looked for on the hub. Every failure is an `InputError`.

    A name may end in `@REVISION`. The configuration's `hub_source` records `NAME@COMMIT`.
    """

    source: str | Path
    tokenizer: Any
    config: Any

    @classmethod
    def encoder(cls, source: str | Path, backbone: str) -> Self:
        """Return an encoder of the BERT family. `backbone` is named in errors."""
        with loading_pretrained(source):
            config = _config(source)
            if config.is_encoder_decoder:
                raise ValueError(f"{backbone} needs an encoder alone, of the BERT family.")
            tokenizer = _tokenizer(_place(source, config), backbone)
            if None in (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id):
                raise ValueError(
                    f"{backbone} needs an encoder of the BERT family, with [CLS] and [SEP]."
                )
            _check_fit(len(tokenizer), config.vocab_size, config.vocab_size)
        return cls(source, tokenizer, config)

    @classmethod
    def seq2seq(cls, source: str | Path, backbone: str) -> Self:
        """Return an encoder with a decoder. `load_model` adds any missing embeddings."""
        with loading_pretrained(source):
            config = _config(source)
            if not config.is_encoder_decoder:
                raise ValueError(f"{backbone} needs a sequence-to-sequence model.")
            tokenizer = _tokenizer(_place(source, config), backbone)
            if None in (tokenizer.eos_token_id, tokenizer.pad_token_id):
                raise ValueError(f"{backbone} needs a tokenizer with end and padding tokens.")
            # bart-large-cnn has no embedding for its last token, which is a special one.
            spare = 0 if isinstance(source, Path) else len(tokenizer.all_special_ids)
            _check_fit(len(tokenizer), config.vocab_size, config.vocab_size + spare)
            if getattr(config, "decoder_start_token_id", None) is None:
                # mBART leaves it open, because it starts with the code of a language.
                config.decoder_start_token_id = tokenizer.eos_token_id
        return cls(source, tokenizer, config)

    def first_layers(self, count: int) -> Self:
        """Return the encoder without its later layers, whose weights are then never read."""
        config, depth = copy.deepcopy(self.config), self.config.num_hidden_layers
        if not 1 <= count <= depth:
            raise InputError(f"'{self.source}' has {depth} layers, so it cannot keep {count}.")
        for key, value in self.config.to_dict().items():
            # ModernBERT and Longformer have a list with an entry for each layer.
            per_layer = "layer" in key or key == "attention_window"
            if per_layer and isinstance(value, list | tuple) and len(value) == depth:
                setattr(config, key, value[:count])
        config.num_hidden_layers = count
        return evolve(self, config=config)

    def check_length(self, max_length: int, reserved: int = 0) -> None:
        """Refuse inputs of `max_length` tokens, and `reserved` more, if they have no positions."""
        limit = getattr(self.config, "max_position_embeddings", None)
        if not limit:
            return  # T5's positions are relative.
        if not self.config.is_encoder_decoder:
            limit = min(limit, self.tokenizer.model_max_length)  # RoBERTa skips two positions.
        if max_length + reserved > limit:
            besides = f", and the slots may take {reserved}" if reserved else ""
            raise InputError(
                f"'{self.source}' reads {limit} tokens at most{besides}. Lower backbone.max_length."
            )

    def load_model(self) -> Any:
        """Return the model with its weights, in fp32."""
        saved = isinstance(self.source, Path)
        with loading_pretrained(self.source):
            model, report = self._auto_class().from_pretrained(
                **_place(self.source, self.config),
                config=self.config,
                dtype=torch.float32,
                # A mapped file that is overwritten, as by `cp`, would kill the process with SIGBUS.
                disable_mmap=True,
                output_loading_info=True,
            )
            if saved and report["missing_keys"]:
                raise ValueError(f"it lacks the weight {min(report['missing_keys'])}.")
            if len(self.tokenizer) > model.get_input_embeddings().num_embeddings:
                model.resize_token_embeddings(len(self.tokenizer))
        return model

    def build_model(self) -> Any:
        """Return the model with random weights, for a backbone whose weights the core loads."""
        with loading_pretrained(self.source):
            return self._auto_class().from_config(self.config, dtype=torch.float32)

    def _auto_class(self) -> Any:
        from transformers import AutoModel, AutoModelForSeq2SeqLM

        return AutoModelForSeq2SeqLM if self.config.is_encoder_decoder else AutoModel


def located(source: str | Path) -> dict[str, Any]:
    """Return the arguments with which `from_pretrained` opens a folder, or one commit of a name."""
    from transformers.utils.hub import cached_file

    if _is_folder(source):
        return {_NAME: source, "local_files_only": True}
    name, _, revision = str(source).partition("@")
    # The hub's cache keeps the files of each commit in a folder of that name.
    file = cached_file(name, "config.json", revision=revision or _PINNED.get(name))
    if file is None:
        raise ValueError("it has no config.json.")
    return {_NAME: name, "revision": Path(file).parent.name}


def _is_folder(source: str | Path) -> bool:
    return isinstance(source, Path) or Path(source).is_dir()


def _place(source: str | Path, config: Any) -> dict[str, Any]:
    """All files come from the configuration's commit, even if the branch has moved since."""
    return located(source if _is_folder(source) else config.hub_source)


def _config(source: str | Path) -> Any:
    from transformers import AutoConfig

    place = located(source)
    config = AutoConfig.from_pretrained(**place)
    if "revision" in place:
        config.hub_source = f"{place[_NAME]}@{place['revision']}"
    return config


def _tokenizer(place: dict[str, Any], backbone: str) -> Any:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(**place)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise ValueError(
            f"{backbone} needs a tokenizer that tells where each token stands in the text "
            f"(one with a tokenizer.json), and {type(tokenizer).__name__} does not."
        )
    return tokenizer


def _check_fit(tokens: int, embeddings: int, most: int) -> None:
    """Where a tokenizer's file is missing, transformers makes one of a few special tokens."""
    if not embeddings / 2 < tokens <= most:
        raise ValueError("its tokenizer does not fit its embeddings.")

"""Low-rank adaptation (Hu et al., 2022), through peft."""

import warnings
from importlib.util import find_spec
from typing import Any

from attrs import field, frozen
from attrs.validators import ge, gt, lt

from dst_cl import Backbone, InputError, Transform


def lora_layers(backbone: Backbone) -> list[Any]:
    from peft.tuners.lora import LoraLayer

    return [module for module in backbone.modules() if isinstance(module, LoraLayer)]


class Lora(Transform):
    """Freeze the pretrained transformer, and train one low-rank pair beside some of its layers."""

    name = "lora"

    @frozen
    class Options:
        rank: int = field(default=8, validator=ge(1))
        alpha: float = field(default=32.0, validator=gt(0))
        """A pair's product is scaled by `alpha / rank`."""
        dropout: float = field(default=0.1, validator=[ge(0), lt(1)])
        targets: tuple[str, ...] = ()
        """The ends of the layers' names. By default peft's, which are the queries and values."""

    def apply(self, backbone: Backbone) -> None:
        self.add_pair(backbone, "shared")

    def add_pair(self, backbone: Backbone, name: str) -> None:
        """Give each target a pair that starts at zero. Earlier pairs stay active, but frozen."""
        model, options = self._transformer(backbone), self.options
        from peft import LoraConfig, inject_adapter_in_model

        config = LoraConfig(
            r=options.rank,
            lora_alpha=options.alpha,
            lora_dropout=options.dropout,
            target_modules=[*options.targets] or None,
        )
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Already found a `peft_config`")
                inject_adapter_in_model(config, model, name)
        except ValueError as error:
            raise InputError(
                f"peft cannot adapt this model. Name linear layers of it with --set "
                f"transform.{self.name}.targets=A,B. {str(error).splitlines()[0]}"
            ) from error
        for layer in lora_layers(backbone):
            layer.set_adapter([*layer.lora_A, *layer.lora_embedding_A])
        for key, parameter in model.named_parameters():
            parameter.requires_grad_(".lora_" in key and name in key.split(".")[-2:])

    def _transformer(self, backbone: Backbone) -> Any:
        from transformers import PreTrainedModel

        models = [each for each in backbone.modules() if isinstance(each, PreTrainedModel)]
        if not (models and backbone.pretrained_parameters()):
            raise InputError(
                f"'{self.name}' adapts a pretrained transformer, and this backbone trains none. "
                "Choose another --backbone, such as somdst or t5."
            )
        if not find_spec("peft"):
            raise InputError(f"'{self.name}' needs peft. Install dst-cl[lora].")
        return models[0]

"""O-LoRA (Wang et al., 2023): a low-rank pair for each task, orthogonal to the earlier ones."""

import torch
from attrs import field, frozen
from attrs.validators import ge
from torch import Tensor

from dst_cl import Backbone
from dst_cl_plugins.transforms.lora import Lora, lora_layers


class OrthogonalLora(Lora):
    """Train a new low-rank pair on each task, and keep it orthogonal to the frozen earlier ones."""

    name = "olora"

    @frozen
    class Options(Lora.Options):
        weight: float = field(default=0.5, validator=ge(0))
        """λ in λ · Σ |A_old · A_newᵀ|."""

    def apply(self, backbone: Backbone) -> None:
        """Only wrap the layers, which renames their weights. Each pair comes with its task."""
        self.add_pair(backbone, "placeholder")
        for layer in lora_layers(backbone):
            layer.delete_adapter("placeholder")

    def grow(self, backbone: Backbone) -> None:
        pairs = {name for layer in lora_layers(backbone) for name in layer.r}
        self.add_pair(backbone, f"task{len(pairs)}")

    def penalty(self, backbone: Backbone) -> Tensor | None:
        terms = []
        for layer in lora_layers(backbone):
            if len(layer.lora_A) > 1:
                *old, new = (each.weight for each in layer.lora_A.values())
                terms.append((torch.cat(old) @ new.T).abs().sum())
        return self.options.weight * torch.stack(terms).sum() if terms else None

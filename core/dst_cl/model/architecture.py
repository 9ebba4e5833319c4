"""How to build a tracker's backbone again: its class, its method's wrapper, and its transforms."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import field, frozen

from dst_cl.config.layers import Layer, flatten
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.transform import Transform
from dst_cl.registry import Registry


@frozen
class Architecture:
    """Each component is given by its `name` and its options, as in a config file."""

    backbone: dict[str, Any]
    wrapped_by: dict[str, Any] | None = None
    """The method that wraps it, if one does."""
    transforms: dict[str, Any] = field(factory=dict)
    """As the `[transform]` table of a config file."""
    joined_after: dict[str, int] = field(factory=dict)
    """How many tasks the model had learned when each transform joined it."""

    def layer(self) -> Layer:
        return flatten(
            {"backbone": self.backbone, "method": self.wrapped_by, "transform": self.transforms}
        )

    def build(self, registry: Registry) -> Backbone:
        """The wrapped backbone, which is not yet initialized, loaded or transformed."""

        def built(kind: str, description: Mapping[str, Any]) -> Any:
            options = {key: value for key, value in description.items() if key != "name"}
            return registry.get(kind, description["name"])(**options)

        backbone: Backbone = built("backbone", self.backbone)
        if self.wrapped_by is not None:
            wrapper = built("method", self.wrapped_by).wrap(backbone)
            backbone = backbone if wrapper is None else wrapper
        return backbone

    def build_transforms(self, registry: Registry) -> tuple[Transform, ...]:
        return tuple(
            registry.get("transform", name)(**self.transforms.get(name, {}))
            for name in self.transforms.get("names", ())
        )

    def transformed(
        self, backbone: Backbone, transforms: Sequence[Transform], tasks: int
    ) -> Backbone:
        """Repeat what `transforms` did to a backbone while it learned `tasks` tasks."""
        applied: list[Transform] = []
        for learned in range(tasks + 1):
            for transform in transforms:
                if self.joined_after[transform.name] == learned:
                    backbone = apply_transform(transform, backbone)
                    applied.append(transform)
            for transform in applied if learned < tasks else ():
                transform.grow(backbone)
        return backbone


def apply_transform(transform: Transform, backbone: Backbone) -> Backbone:
    wrapper = transform.apply(backbone)
    return backbone if wrapper is None else wrapper

"""The components that decide how a tracker learns, and whether they fit together."""

from collections.abc import Sequence
from typing import Any

from attrs import frozen

from dst_cl.config.layers import LIST_SECTIONS, NONE, Layer, section_of
from dst_cl.errors import InputError
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.component import Component, plain_options
from dst_cl.hooks.distiller import Distiller
from dst_cl.hooks.memory import MemoryPolicy
from dst_cl.hooks.method import Method
from dst_cl.hooks.regularizer import Regularizer
from dst_cl.hooks.transform import Transform
from dst_cl.registry import Registry


class Unnamed(Method):
    """The method of a run that names only components."""

    name = NONE


def described(component: Component) -> dict[str, Any]:
    """Return a component's name and options, as a table of a config file."""
    return {"name": component.name, **plain_options(component.options)}


def listed_section(components: Sequence[Component]) -> dict[str, Any]:
    """Several components of one kind, as a table of a config file."""
    options = {each.name: plain_options(each.options) for each in components}
    return {"names": list(options), **{name: held for name, held in options.items() if held}}


@frozen
class Recipe:
    """A method, and the components that it and the user chose."""

    method: Method
    policy: MemoryPolicy | None = None
    distillers: tuple[Distiller, ...] = ()
    regularizers: tuple[Regularizer, ...] = ()
    transforms: tuple[Transform, ...] = ()

    def replays_by_default(self) -> bool:
        if self.policy is None:
            return False
        if self.method.replay is not None:
            return self.method.replay
        return not any(regularizer.uses_memory for regularizer in self.regularizers)

    def stateful(self) -> dict[str, Regularizer | Distiller]:
        """The components that have a `state`, by the key under which it is stored."""
        return {
            **{each.name: each for each in self.regularizers},
            **{f"distiller/{each.name}": each for each in self.distillers},
        }

    def check(self, backbone: Backbone, has_memory: bool) -> None:
        """Refuse a pairing that could not train."""
        policies = [self.policy] if self.policy else []
        readers: list[Method | MemoryPolicy | Distiller] = [
            self.method,
            *policies,
            *self.distillers,
        ]
        for reader in readers:
            if missing := ", ".join(sorted(reader.requires - backbone.provides)):
                raise InputError(
                    f"The {reader.kind} '{reader.name}' needs the tap {missing}, "
                    f"which the backbone '{backbone.name}' does not provide. Choose another "
                    f"--backbone, or another {reader.kind}."
                )
        users: list[Method | Regularizer] = [self.method, *self.regularizers]
        for user in users:
            if user.uses_memory and not has_memory:
                raise InputError(
                    f"The {user.kind} '{user.name}' needs a memory. Name a policy with --memory, "
                    "and keep --memory-size above 0."
                )

    def sections(self) -> dict[str, Any]:
        """As tables of a config file."""
        return {
            "method": described(self.method),
            "memory": described(self.policy) if self.policy else {"name": NONE},
            "distill": listed_section(self.distillers),
            "regularizer": listed_section(self.regularizers),
            **({"transform": listed_section(self.transforms)} if self.transforms else {}),
        }


def build_recipe(layer: Layer, registry: Registry) -> Recipe:
    """The named method, with any part that `layer` names in place of the method's own."""
    method_name = str(layer.get("method.name", NONE))
    method_class = Unnamed if method_name == NONE else registry.get("method", method_name)
    method = method_class(**section_of(layer, "method"))

    policy = None
    if (name := str(layer.get("memory.name", method.memory or NONE))) != NONE:
        policy = registry.get("memory", name)(**section_of(layer, "memory"))

    def listed(section: str, *always: str) -> tuple[Any, ...]:
        chosen = layer.get(f"{section}.names", getattr(method, section))
        names = dict.fromkeys(map(str, [*chosen, *always]))
        return tuple(
            registry.get(LIST_SECTIONS[section], name)(**section_of(layer, f"{section}.{name}"))
            for name in names
        )

    transforms = listed("transform", *method.transform)
    return Recipe(method, policy, listed("distill"), listed("regularizer"), transforms)

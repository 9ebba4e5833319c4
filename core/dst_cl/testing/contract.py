"""What every contract shares."""

from typing import Any

import attrs

from dst_cl.errors import InputError, PluginError
from dst_cl.hooks.component import Component, fill_options, plain_options
from dst_cl.registry import Registry


def require(condition: object, advice: str) -> None:
    """Not `assert`, whose rewritten message would bury the advice under tensors."""
    if not condition:
        raise AssertionError(advice)


class Contract:
    component: Any
    """The component to check, with options that keep it quick."""

    def fresh(self) -> Any:
        """As a run builds it: from its class and its options."""
        return type(self.component)(**plain_options(self.component.options))

    def registry(self, *others: type[Component]) -> Registry:
        registry = Registry()
        for component in (type(self.component), *others):
            registry.add(component)
        return registry

    def test_it_can_be_registered(self) -> None:
        require(
            isinstance(getattr(self, "component", None), Component),
            "Set `component` to an instance of your class.",
        )
        try:
            self.registry()
        except PluginError as error:
            raise AssertionError(str(error)) from error
        require(
            type(self.component).__doc__,
            "Give the class a docstring: `dst-cl plugins` shows its first line.",
        )

    def test_its_options_are_frozen_and_rebuild_it(self) -> None:
        options = self.component.options
        require(self.fresh().options == options, "Options must be plain values that TOML can hold.")
        for field in attrs.fields(type(options)):
            try:
                setattr(options, field.name, getattr(options, field.name))
            except attrs.exceptions.FrozenError:
                continue
            raise AssertionError("Declare Options with @attrs.frozen.")

    def test_its_former_defaults_are_valid_options(self) -> None:
        kind = type(self.component)
        try:
            fill_options(
                kind.Options,
                {**plain_options(self.component.options), **kind.former_defaults},
                "former",
            )
        except InputError as error:
            raise AssertionError(f"`former_defaults` must hold valid options. {error}") from error

"""Finding components and commands by name. pluggy registers them and does nothing else."""

import logging
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import entry_points
from inspect import isabstract
from typing import Any, Self

import pluggy
from attrs import frozen

from dst_cl.errors import PluginError, unknown
from dst_cl.hooks.command import Command
from dst_cl.hooks.component import Component

_GROUP = "dst_cl"
_COMMANDS_GROUP = "dst_cl.commands"
hookimpl = pluggy.HookimplMarker(_GROUP)
logger = logging.getLogger(__name__)


class _Hooks:
    @pluggy.HookspecMarker(_GROUP)
    def dst_cl_components(self) -> Iterable[type[Component]]:
        """The component classes that a plugin adds."""
        return ()

    @pluggy.HookspecMarker(_GROUP)
    def dst_cl_commands(self) -> Iterable[Command]:
        """The commands that a plugin adds."""
        return ()


@frozen
class Entry:
    kind: str
    name: str
    source: str
    """The distribution that registered it."""
    component: type[Any]

    @property
    def description(self) -> str:
        return (self.component.__doc__ or "").strip().partition("\n")[0]


class Registry:
    """Component classes by kind and name."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._entries = {(entry.kind, entry.name): entry for entry in entries}

    @classmethod
    def installed(cls) -> Self:
        """Return the components of every plugin in the `dst_cl` entry-point group."""
        registry = cls()
        for source, component in _installed(_GROUP, "dst_cl_components", _check):
            registry.add(component, source)
        return registry

    def add(self, component: type[Component], source: str = "this program") -> None:
        """Register a component's class, or raise `PluginError` if its name is taken."""
        _check(component)
        entry = Entry(component.kind, component.name, source, component)
        first = self._entries.setdefault((entry.kind, entry.name), entry)
        if first.component is not component:
            raise PluginError(
                f"The {entry.kind} name '{entry.name}' is registered by both {first.source} and "
                f"{source}. Rename or uninstall one."
            )

    def get(self, kind: str, name: str) -> type[Any]:
        """Return the class of that kind and name, or raise `InputError`."""
        if (kind, name) not in self._entries:
            raise unknown(kind, name, (entry.name for entry in self.entries(kind)))
        return self._entries[kind, name].component

    def instances(self, kind: str) -> tuple[Any, ...]:
        """Return an instance of each component of a kind, with its default options."""
        return tuple(entry.component() for entry in self.entries(kind))

    def entries(self, kind: str | None = None) -> list[Entry]:
        """Return the registered components of one kind, or of all."""
        return [entry for entry in self._entries.values() if kind in (None, entry.kind)]


def installed_commands() -> dict[str, Command]:
    """Return the commands of every plugin in the `dst_cl.commands` group, by name."""
    commands: dict[str, Command] = {}
    for source, command in _installed(_COMMANDS_GROUP, "dst_cl_commands", _check_command):
        if command.name in commands:
            logger.warning(
                "The command '%s' of %s is left out: its name is taken.", command.name, source
            )
        else:
            commands[command.name] = command
    return commands


def installed_exports() -> Iterator[tuple[str, str]]:
    """Yield the name and the target of all that commands export, loading plugins only as needed."""
    for _, command in _installed(_COMMANDS_GROUP, "dst_cl_commands", _check_command):
        yield from ((target.rpartition(":")[2], target) for target in command.exports)


def _installed(group: str, hook: str, check: Callable[[Any], None]) -> Iterator[tuple[str, Any]]:
    """What `hook` gives in each plugin of an entry-point group, with its distribution's name."""
    points = [(p.dist.name if p.dist else p.name, p) for p in entry_points(group=group)]
    points.sort(key=lambda pair: pair[1].name)
    if group == _COMMANDS_GROUP:  # The first to give a name keeps it.
        points.sort(key=lambda pair: pair[0] != "dst-cl")
    for source, point in points:
        try:
            manager = pluggy.PluginManager(_GROUP)
            manager.add_hookspecs(_Hooks)
            manager.register(point.load())
            manager.check_pending()
            if not (answers := getattr(manager.hook, hook)()):
                raise PluginError(f"it has no {hook}() marked with @dst_cl.hookimpl")
            items = [item for answer in answers for item in answer]
            for item in items:
                check(item)
        except Exception as error:  # One broken plugin must not take the others down.
            logger.warning("The plugin '%s' of %s failed to load: %r", point.name, source, error)
            continue
        yield from ((source, item) for item in items)


def _check_command(command: Any) -> None:
    if not isinstance(command, Command):
        raise PluginError(f"{command!r} is not a dst_cl.Command.")


def _check(component: Any) -> None:
    if not (isinstance(component, type) and issubclass(component, Component)):
        raise PluginError(f"{component!r} is not a subclass of one of dst_cl's hooks.")
    if not getattr(component, "name", ""):
        raise PluginError(f"{component.__name__} needs a `name` class attribute.")
    if isabstract(component):
        missing = ", ".join(sorted(vars(component)["__abstractmethods__"]))
        raise PluginError(f"{component.__name__} must implement {missing}.")

"""Describes the public interface as plain data, so that a release's can be stored and compared."""

import inspect
import json

import click

import dst_cl
import dst_cl.testing
from dst_cl.cli import main


def parameters(function):
    try:
        listed = inspect.signature(function).parameters.values()
    except ValueError:  # Exceptions have no signature.
        return []
    return [
        f"{each.name} {each.kind.name}{'' if each.default is each.empty else ' optional'}"
        for each in listed
    ]


def names():
    """Each exported name and each public member of a class, with its parameters if it has any."""
    found = {}
    for module in (dst_cl, dst_cl.testing):
        for name in module.__all__:
            value = getattr(module, name)
            found[name] = parameters(value) if inspect.isroutine(value) else []
            if not inspect.isclass(value):
                continue
            found[name] = parameters(value)
            for base in (each for each in value.__mro__ if each.__module__.startswith("dst_cl")):
                for key in (*vars(base), *inspect.get_annotations(base)):
                    if not key.startswith("_"):
                        member = getattr(value, key, None)
                        found[f"{name}.{key}"] = (
                            parameters(member) if inspect.isroutine(member) else []
                        )
    return found


def commands(command=main, path="dst-cl"):
    """Each command's flags, and its arguments by their place."""
    flags = [f for each in command.params for f in (*each.opts, *each.secondary_opts)]
    arguments = [each for each in flags if not each.startswith("-")]
    found = {path: [f for f in flags if f.startswith("-")] + [*map(str, range(len(arguments)))]}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            found |= commands(command.get_command(context, name), f"{path} {name}")
    return found


if __name__ == "__main__":
    print(json.dumps({"names": names(), "commands": commands()}, indent=0))

"""The hook for commands of the `dst-cl` program."""

from typing import NoReturn

import click
from attrs import frozen

from dst_cl.errors import printable


@frozen
class Command:
    """A subcommand, described without importing it.

    A module in the `dst_cl.commands` entry-point group returns these from `dst_cl_commands()`.
    `--help` imports that module, so it should import nothing slow.
    """

    name: str
    target: str
    """Where its `click.Command` is, as `package.module:name`. It is imported only when called."""
    help: str
    """One line for `dst-cl --help`."""
    exports: tuple[str, ...] = ()
    """Its functions and classes, each as `package.module:name`, to offer as `dst_cl.name`."""


def fail(message: str, status: int) -> NoReturn:
    """End a command with that exit status, and with `message` as one line of standard error."""
    click.echo(printable(" ".join(message.split("\n"))), err=True)
    raise click.exceptions.Exit(status)

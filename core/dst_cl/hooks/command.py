"""The hook for commands of the `dst-cl` program."""

from attrs import frozen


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

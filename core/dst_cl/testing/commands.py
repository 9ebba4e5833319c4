"""The contract of a command."""

from copy import copy
from pkgutil import resolve_name

import click
from click.testing import CliRunner

from dst_cl.hooks.command import Command
from dst_cl.testing.contract import require


class CommandContract:
    """Checks the `Command` that a subclass sets as `command`."""

    command: Command

    def test_its_target_is_a_click_command_with_help(self) -> None:
        try:
            target = resolve_name(self.command.target)
        except (ImportError, AttributeError, ValueError) as error:
            raise AssertionError(f"Write `target` as package.module:name. {error}") from error
        require(isinstance(target, click.Command), "Decorate the target with @click.command().")
        require(target.help, "Give the target a docstring, which its --help shows.")
        # A copy, since click remembers the help flags of the first call.
        require(
            CliRunner().invoke(copy(target), ["--help"]).exit_code == 0, "Its --help must work."
        )

    def test_its_name_and_summary_fit_the_list_of_commands(self) -> None:
        name, summary = self.command.name, self.command.help
        require(name.replace("-", "").isalnum() and name[0] != "-", "Name it with one plain word.")
        require(len(summary.splitlines()) == 1, "Give one line as `help`.")

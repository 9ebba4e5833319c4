"""The `dst-cl` program. It finds the plugins' commands, and turns errors into exit statuses."""

import io
import logging
import sys
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

import click

from dst_cl._version import __version__
from dst_cl.errors import InputError, TrainingError, is_out_of_memory, printable
from dst_cl.hooks.command import fail
from dst_cl.registry import installed_commands
from dst_cl.torchrun import is_rank_zero


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if is_rank_zero():
            click.echo(f"Warning: {printable(record.getMessage())}", err=True)


def _packages() -> set[str]:
    """Return the core's package and those of its plugins, whose warnings are meant for users."""
    points = (*entry_points(group="dst_cl"), *entry_points(group="dst_cl.commands"))
    return {"dst_cl", *(point.module.partition(".")[0] for point in points)}


class _Program(click.Group):
    """A command is imported only when it is called."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*installed_commands()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not (found := installed_commands().get(cmd_name)):
            return None
        try:
            command = resolve_name(found.target)
        except (ImportError, AttributeError, ValueError) as error:
            fail(f"Error: The command '{cmd_name}' failed to load: {error}.", 2)
        if not isinstance(command, click.Command):
            fail(f"Error: The command '{cmd_name}' is no click command: {found.target}.", 2)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {name: each.help for name, each in installed_commands().items()}
        with formatter.section("Commands"):
            formatter.write_dl(sorted(rows.items()))

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # Task names come in any script.
        handler = _Warnings(logging.WARNING)
        loggers = [*map(logging.getLogger, _packages())]
        for logger in loggers:
            logger.addHandler(handler)
        try:
            return super().invoke(ctx)
        except InputError as error:
            fail(f"Error: {error}", 2)
        except (TrainingError, OSError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            fail(f"Error: {error}", 1)
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            fail("Error: The machine ran out of memory.", 1)
        except KeyboardInterrupt as interrupt:
            fail(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", [])]), 130)
        finally:
            for logger in loggers:
                logger.removeHandler(handler)


@click.group(
    cls=_Program,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="dst-cl")
def main() -> None:
    """Dialogue state trackers that learn new domains without forgetting old ones."""

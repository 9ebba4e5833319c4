"""The command line: a thin layer over the library, which it imports only once a command runs."""

import io
import logging
import sys
from typing import Any

import click

from dst_cl._version import __version__
from dst_cl.cli.predict import evaluate, predict
from dst_cl_tools.commands.compare import compare, report
from dst_cl_tools.commands.data import data
from dst_cl.cli.learn import learn
from dst_cl.cli.memory import memory
from dst_cl.cli.output import fail, leads
from dst_cl.cli.plugins import plugins
from dst_cl.cli.run import run
from dst_cl.cli.score import score
from dst_cl.cli.track import track
from dst_cl.errors import InputError, TrainingError, printable


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if leads():
            click.echo(f"Warning: {printable(record.getMessage())}", err=True)


class _Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # Task names come in any script.
        handler = _Warnings(logging.WARNING)
        loggers = [
            logging.getLogger(name) for name in ("dst_cl", "dst_cl_plugins", "dst_cl_contrib")
        ]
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
        except KeyboardInterrupt as interrupt:
            fail(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", [])]), 130)
        finally:
            for logger in loggers:
                logger.removeHandler(handler)


@click.group(
    cls=_Program,
    commands=[learn, evaluate, predict, track, memory, run, compare, report, score, data, plugins],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="dst-cl")
def main() -> None:
    """Dialogue state trackers that learn new domains without forgetting old ones."""

"""Options that several commands share."""

import tomllib
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import click

Option = Callable[[Callable[..., None]], Callable[..., None]]


def together(*options: Option) -> Option:
    return lambda command: reduce(lambda done, option: option(done), reversed(options), command)


def _parse_settings(
    _: click.Context, __: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (equals and key.strip()):
            raise click.BadParameter(f"'{pair}' is not KEY=VALUE.")
        try:
            settings[key.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key.strip()] = value.strip()  # Text needs no quotes on a command line.
    return settings


benchmark = click.option("--benchmark", metavar="NAME", help="The stream of tasks.")
data = click.option("--data", metavar="PATH", help="The benchmark's folder, or your own dialogues.")
_repeated = partial(click.option, metavar="NAME", multiple=True)
reading = together(
    click.option("--encoding", metavar="NAME", help="The data's text encoding, if not UTF-8."),
    _repeated("--ignore-column", "ignore_columns", help="A table's column that is not read."),
    _repeated("--slot-column", "slot_columns", help="A column that is a slot, however it looks."),
    _repeated("--no-value", metavar="TEXT", help="A cell that means no value, such as NA."),
)
schema = click.option(
    "--schema", metavar="FILE", help="Tool definitions, SGD's schema.json or Rasa's domain.yml."
)
now = click.option(
    "--now", metavar="ISO_TIME", help="The moment that 'tomorrow' counts from. By default, now."
)
tasks = click.option("--tasks", metavar="A,B", help="Only these tasks, in this order.")
split = click.option("--split", metavar="FILE", help="The benchmark's split, as dialogue ids.")
order = click.option("--order", type=int, help="Which order of the tasks. 1 is as they are listed.")
device = click.option("--device", metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")
backbone = click.option("--backbone", metavar="NAME", help="The tracker model.")
encoder = click.option("--encoder", metavar="NAME", help="Its Hugging Face model: name or folder.")
starter = click.option(
    "--starter", metavar="NAME", help="Its weights for new domains to start from, if it takes any."
)
method = click.option("--method", metavar="NAME", help="The continual-learning method.")
transform = click.option(
    "--transform", metavar="A,B", help="Changes to the model itself, such as adapters."
)
memory_size = click.option("--memory-size", type=int, help="Dialogues kept over all tasks.")
epochs = click.option("--epochs", type=int, help="Epochs for each task.")
seed = click.option("--seed", type=int, help="The seed of every random choice in training.")
from_model = click.option("--from", "from_model", metavar="MODEL", help="Start from a saved model.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
settings = click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_parse_settings,
    help="Any key of a config file. May be repeated.",
)
of_a_run = together(
    benchmark,
    data,
    schema,
    reading,
    tasks,
    split,
    order,
    from_model,
    backbone,
    encoder,
    starter,
    method,
    click.option(
        "--memory", metavar="NAME", help="A memory policy in place of the method's, or none."
    ),
    memory_size,
    click.option("--replay/--no-replay", default=None, help="Whether to train on the memory."),
    click.option("--distill", metavar="A,B", help="Distillers in place of the method's, or none."),
    click.option(
        "--regularizer", metavar="A,B", help="Regularizers in place of the method's, or none."
    ),
    transform,
    epochs,
    click.option("--batch-size", type=int, help="Examples in each update."),
    click.option("--lr", type=float, help="The peak learning rate."),
    seed,
    device,
    click.option(
        "--eval-split", type=click.Choice(["test", "dev"]), help="dev is for tuning: no test data."
    ),
    click.option(
        "--forward-transfer/--no-forward-transfer",
        default=None,
        help="Also score each task just before it is learned.",
    ),
    click.option("--preset", metavar="NAME", help="Named settings, such as paper."),
    settings,
    click.option("--observer", metavar="A,B", help="Loggers, such as tensorboard."),
)

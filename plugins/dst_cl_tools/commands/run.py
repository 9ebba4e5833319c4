"""`dst-cl run`."""

from typing import Any

import click

import dst_cl
from dst_cl import is_rank_zero
from dst_cl_tools.commands import options
from dst_cl_tools.commands.output import cell, print_table
from dst_cl_tools.notes import SYNTHETIC


@click.command()
@options.of_a_run
@click.option("--config", metavar="FILE", help="Settings in TOML, such as a run's config.toml.")
@click.option("--out", metavar="DIR", help="The run's folder. By default, a new one under runs/.")
@click.option("--resume", is_flag=True, help="Continue the run in --out from its checkpoint.")
def run(**arguments: Any) -> None:
    """Learn a stream of tasks, and score all tasks so far after each.

    With no --benchmark and no --data, it runs a synthetic demo. `dst-cl plugins` lists the names
    that the options take.
    """
    from dst_cl.model import keep_freed_memory

    keep_freed_memory()
    results = dst_cl.run(**arguments)
    if is_rank_zero():
        _print_results(results)


def _print_results(results: "dst_cl.Results") -> None:
    final = results.steps[-1].per_task
    print_table(
        ["task", "JGA when learned", "JGA at the end", "JGA on all so far", "training seconds"],
        [
            *([task, jga, final[task], None, None] for task, jga in results.start.items()),
            *(
                [
                    step.task,
                    step.per_task[step.task],
                    final[step.task],
                    step.jga,
                    step.train_seconds,
                ]
                for step in results.steps
            ),
        ],
    )
    protocol = results.protocol
    figures = {
        "Whole JGA": results.whole_jga,
        "Whole JGA, any spelling": results.scores.jga_any if protocol.matching == "first" else None,
        "Average JGA": results.average_jga,
        "Mean task JGA": results.mean_task_jga,
        "Slot F1": results.scores.slot_f1,
        "Forgetting": results.forgetting,
        "Backward transfer": results.backward_transfer,
        "Forward transfer": results.forward_transfer,
        "Held-out JGA": results.held_out_jga if len(results.held_out) > 1 else None,
        **{f"Held-out JGA, {task}": scores.jga for task, scores in results.held_out.items()},
    }
    if results.independent:
        del figures["Average JGA"]
        figures = {"Mean task JGA": results.mean_task_jga} | figures
    click.echo()
    for name, figure in figures.items():
        if figure is not None:
            click.echo(f"{cell(name):<28}{cell(figure):>7}")
    for name, error in {"ECE": results.scores.ece, "Held-out ECE": results.held_out_ece}.items():
        if error is not None:
            click.echo(f"{name:<28}{error:>7.3f}")
    click.echo(
        f"\nScored on {results.config['eval_split']}: scope {protocol.scope}, matching "
        f"{protocol.matching}, state {protocol.state}, selection {protocol.selection}."
    )
    if results.synthetic:
        click.echo(SYNTHETIC)
    click.echo(f"Saved in {results.folder}")

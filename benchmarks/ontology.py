"""Write every value of a benchmark, those of its test set included, for `backbone.ontology`."""

import json
from collections import defaultdict
from pathlib import Path

import click

import dst_cl


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--benchmark", help="As in `dst-cl run`.")
def main(data: Path, out: Path, benchmark: str | None) -> None:
    values = defaultdict(set)
    for task in dst_cl.load_benchmark(benchmark, data).tasks:
        for dialogue in (*task.train, *task.dev, *task.test):
            for slot, spellings in dialogue.labels:
                values[slot].add(spellings[0])
    ontology = {slot: sorted(values[slot]) for slot in sorted(values)}
    out.write_text(json.dumps(ontology, indent=1), encoding="utf-8")


if __name__ == "__main__":
    main()

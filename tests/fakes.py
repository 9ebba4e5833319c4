"""Finished runs with chosen figures, for tests of reports."""

from pathlib import Path

from attrs import evolve

import dst_cl
from dst_cl import Results
from dst_cl.model.storage.atomic import write_json
from support import FIXTURES

RUN = FIXTURES / "comparison" / "emr" / "seed-0"


def fake(folder, jga=50.0, method="emr", seed=0, config=None, **changes):
    """A real run's results, with chosen figures."""
    real = Results.load(RUN)
    settings = {**real.config, "seed": seed, "method": {"name": method}, **(config or {})}
    results = evolve(real, config=settings, whole_jga=jga, **changes)
    write_json(Path(folder) / "results.json", results.to_dict())


def fakes(**by_method):
    for method, figures in by_method.items():
        for seed, jga in enumerate(figures):
            if jga is not None:
                fake(f"runs/{method}{seed}", jga, method, seed)
    return dst_cl.report("runs", metrics="whole_jga")

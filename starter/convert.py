"""Write the data of `dst-cl starter`: the corpus, and those public sets that are given."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

import click
import dialogue_sets
import pool
from catalogues import Catalogue, Json
from written import Turn, read_business

CORPUS = Path(__file__).with_name("corpus")
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_SHARES = {
    "corpus": (44, 48),
    "contrasts": (8, 0),
    "sgd": (16, 14),
    "multiwoz": (3, 2),
    "seal-tools": (9, 14),
    "hwu64": (7, 22),
    "snips": (6, 0),
    "multidogo": (7, 0),
}
"""Each source's share of the training, and of the chooser's fitting."""


def _record(turn: Turn) -> Json:
    state = {
        f"{function}-{slot}": ", ".join(items)
        for function, values in turn.state.items()
        for slot, items in values.items()
    }
    record: Json = {"system": turn.system, "user": turn.user, "state": state}
    record |= {"function": next(iter(turn.functions), None), "finished": turn.finished}
    record["request"] = min(turn.tags & {"new", "drop"}, default="") if turn.functions else ""
    return record | ({"active": turn.functions} if turn.functions[1:] else {})


def businesses(folder: Path, split: str) -> Iterator[Catalogue]:
    for path in sorted(folder.glob("*.txt")):
        business = read_business(path)
        if business.faults:
            raise click.ClickException(business.faults[0])
        chats = [[*map(_record, chat)] for chat in business.chats if chat]
        yield Catalogue(business.name, split, [*business.tools.values()], chats)


def _write(folder: Path, catalogues: Iterable[Catalogue]) -> None:
    for catalogue in catalogues:
        catalogue.write(folder)
    train, dev = _SHARES[folder.name]
    about = {"train_share": train, "dev_share": dev, "scored": folder.name in ("sgd", "multiwoz")}
    (folder / "source.json").write_text(json.dumps(about), encoding="utf-8")


@click.command(help=__doc__)
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--sgd", type=_FOLDER, help="SGD's folder. Only train is read.")
@click.option("--sgd-x", type=_FOLDER, help="The folder of SGD-X's v1 to v5, for more wordings.")
@click.option("--multiwoz", type=_FOLDER, help="MultiWOZ's folder. Only its training set is used.")
@click.option("--pool", "sets", type=_FOLDER, help="Holds hwu64, snips, multidogo and seal-tools.")
@click.option("--corpus/--no-corpus", default=True)
@click.option("--leave-out", default="", metavar="A,B", help="Domains of SGD and MultiWOZ.")
def main(
    out: Path,
    sgd: Path | None,
    sgd_x: Path | None,
    multiwoz: Path | None,
    sets: Path | None,
    corpus: bool,
    leave_out: str,
) -> None:
    out.mkdir(parents=True)
    rng, left_out = Random(0), leave_out.lower().split(",")
    if corpus:
        parts = [*businesses(CORPUS / "train", "train"), *businesses(CORPUS / "calibration", "dev")]
        _write(out / "corpus", parts)
        _write(out / "contrasts", businesses(CORPUS / "contrasts", "train"))
    if sgd:
        _write(out / "sgd", dialogue_sets.sgd(sgd, sgd_x, left_out, rng))
    if multiwoz:
        _write(out / "multiwoz", dialogue_sets.multiwoz(multiwoz, left_out, rng))
    if sets:
        _write(out / "hwu64", pool.hwu64(sets / "hwu64"))
        _write(out / "snips", pool.snips(sets / "snips"))
        _write(out / "multidogo", pool.multidogo(sets / "multidogo", rng))
        _write(out / "seal-tools", pool.seal_tools(sets / "seal-tools"))


if __name__ == "__main__":
    main()

"""The single-service benchmark of Continual Prompt Tuning (Zhu et al., 2022)."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import field, frozen
from attrs.validators import ge, le

from dst_cl import Dialogue, InputError, Protocol, Source, Stream, Task, read_json, reading
from dst_cl.data import SPLITS
from dst_cl_plugins.benchmarks.schemas import schema_for
from dst_cl_plugins.benchmarks.sgd import Sgd, read_folder, read_services, sgd_folder, shuffled

ORDERS = tuple(
    tuple(order.split())
    for order in (
        "services_4 flights_1 services_3 flights_3 trains_1 homes_2 rentalcars_2 restaurants_1 "
        "music_1 hotels_4 media_2 hotels_3 rentalcars_3 hotels_1 homes_1",
        "hotels_4 flights_3 rentalcars_2 rentalcars_3 media_2 restaurants_1 music_1 trains_1 "
        "services_3 homes_2 hotels_3 flights_1 services_4 homes_1 hotels_1",
        "services_4 hotels_3 music_1 flights_1 hotels_1 hotels_4 media_2 flights_3 trains_1 "
        "homes_1 restaurants_1 rentalcars_2 services_3 homes_2 rentalcars_3",
        "hotels_1 media_2 homes_1 music_1 services_4 restaurants_1 flights_1 hotels_4 services_3 "
        "homes_2 hotels_3 trains_1 flights_3 rentalcars_2 rentalcars_3",
        "services_4 flights_3 homes_1 flights_1 music_1 services_3 rentalcars_3 media_2 "
        "restaurants_1 hotels_1 rentalcars_2 hotels_4 hotels_3 homes_2 trains_1",
    )
)


class SgdServices(Sgd):
    """Continual Prompt Tuning's 15 single services from the Schema-Guided Dialogue data set."""

    name = "sgd-services"

    @frozen
    class Options:
        order: int = field(default=1, validator=[ge(1), le(len(ORDERS))])
        split: str = ""
        """A JSON file from service to split to dialogue ids. By default, a seeded 7:1:2 split."""
        seed: int = 0

    options: Options

    def load(self, source: Source) -> Stream:
        root = sgd_folder(source)
        slots, schema = read_services(root)
        pools: dict[str, dict[str, Dialogue]] = {
            name: {} for name in ORDERS[self.options.order - 1]
        }
        for folder in SPLITS:
            for dialogue in read_folder(root / folder, pools, source.encoding):
                pools[dialogue.task][dialogue.id] = dialogue
        for name, pool in pools.items():
            if not (pool and name in slots):
                raise InputError(f"{root} lacks the dialogues or the schema of {name}.")
        splits = self._listed(pools) if self.options.split else self._seeded(pools)
        tasks = tuple(
            Task(name, slots[name], *splits[name], schema=schema_for(slots[name], schema))
            for name in pools
        )
        return Stream(tasks, Protocol(scope="given", matching="first"))

    def verify(self, source: Source) -> None:
        Sgd().verify(source)
        self.load(source)

    def _seeded(
        self, pools: Mapping[str, Mapping[str, Dialogue]]
    ) -> dict[str, Sequence[Sequence[Dialogue]]]:
        splits: dict[str, Sequence[Sequence[Dialogue]]] = {}
        for name, pool in pools.items():
            mixed, dev, test = shuffled(pool.values(), self.options.seed), *_cuts(len(pool))
            splits[name] = (mixed[:dev], mixed[dev:test], mixed[test:])
        return splits

    def _listed(
        self, pools: Mapping[str, Mapping[str, Dialogue]]
    ) -> dict[str, Sequence[Sequence[Dialogue]]]:
        path = Path(self.options.split).expanduser()
        listed = read_json(path)
        splits: dict[str, Sequence[Sequence[Dialogue]]] = {}
        with reading(path, "a split of sgd-services"):
            for name, pool in pools.items():
                ids = [each for split in SPLITS for each in listed[name][split]]
                if strangers := [each for each in ids if each not in pool]:
                    raise ValueError(f"the data has no {name} dialogue '{strangers[0]}'")
                if len({*ids}) < len(ids):
                    raise ValueError(f"it lists a dialogue of {name} twice")
                splits[name] = [[pool[each] for each in listed[name][split]] for split in SPLITS]
        return splits


def _cuts(size: int) -> tuple[int, int]:
    return int(size * 0.7), int(size * 0.8)

"""Services that are learned apart, and then met together in one dialogue."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from attrs import frozen

from dst_cl import Dialogue, InputError, Protocol, Source, Stream, Task
from dst_cl.data import SPLITS
from dst_cl_plugins.benchmarks.schemas import schema_for
from dst_cl_plugins.benchmarks.sgd import Sgd, read_folder, read_services, sgd_folder, shuffled

_LEARNED, _SCORED = 100, 40
_DEV = 10
"""Cut from the dialogues to learn."""


class SmallSgd(Sgd):
    """The base of benchmarks whose tasks are as small as a user's own."""

    traits = ("small",)

    def verify(self, source: Source) -> None:
        Sgd().verify(source)
        self.load(source)


def checked_services(names: Sequence[str], known: Collection[str]) -> list[str]:
    services = [name.lower() for name in names]
    for name in services:
        if name not in known:
            raise InputError(f"SGD has no service '{name}'. It has {', '.join(sorted(known))}.")
        if services.count(name) > 1:
            raise InputError(f"The service '{name}' is listed twice.")
    return services


@frozen
class _Subsets:
    """Holds the name of every task that is made of these services."""

    services: frozenset[str]

    def __contains__(self, task: object) -> bool:
        return self.services.issuperset(str(task).split("-"))


class SgdSwitch(SmallSgd):
    """SGD services learned one by one, and scored alone and in dialogues that mix them."""

    name = "sgd-switch"

    @frozen
    class Options:
        services: tuple[str, ...] = ("restaurants_1", "movies_1", "media_1", "events_2")
        """In the order of learning. Tune on calendar_1, homes_1, services_1 and banks_1."""
        seed: int = 0

    options: Options

    def load(self, source: Source) -> Stream:
        root = sgd_folder(source)
        slots_of, schema = read_services(root)
        services = checked_services(self.options.services, slots_of)
        if not services:
            raise InputError("Name at least one service in benchmark.services.")
        pools = defaultdict(list)
        for folder in SPLITS:
            for each in read_folder(root / folder, _Subsets(frozenset(services)), source.encoding):
                pools[each.task].append(each)

        def task(name: str, *splits: Sequence[Dialogue]) -> Task:
            slots = tuple(slot for service in name.split("-") for slot in slots_of[service])
            return Task(name, slots, *splits, schema=schema_for(slots, schema))

        tasks = []
        for name in services:
            pool = shuffled(pools.pop(name, []), self.options.seed)
            scored = _SCORED if len(pool) >= _SCORED + _DEV else len(pool) // 2
            test, learned = pool[:scored], pool[scored : scored + _LEARNED]
            if len(learned) < _DEV:
                raise InputError(
                    f"{root} has {len(pool)} dialogues about {name} alone, "
                    "which is too few to learn from and to score."
                )
            dev = max(1, len(learned) * _DEV // _LEARNED)
            tasks.append(task(name, learned[dev:], learned[:dev], test))

        mixed = []
        for name in sorted(pools):
            pool = shuffled(pools[name], self.options.seed)
            test, spare = pool[:_SCORED], pool[_SCORED : 2 * _SCORED]
            if spare or "test" in source.splits:
                mixed.append(task(name, (), spare, test))
        return Stream(tuple(tasks), Protocol(scope="all", matching="any"), held_out=tuple(mixed))

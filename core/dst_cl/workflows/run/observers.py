"""Choosing a run's observers, and sending each event to all of them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from dst_cl.hooks.component import split_names
from dst_cl.hooks.observer import Observer
from dst_cl.registry import Registry

Observers = str | Observer | Sequence[str | Observer]


def chosen_observers(choice: Observers | None, registry: Registry) -> list[Observer]:
    """Return the observers that `choice` names. Objects are used as they are."""
    listed = split_names(choice or [])
    listed = listed if isinstance(listed, Sequence) else [listed]
    known = (
        registry.get("observer", each) if isinstance(each, str) else each
        for each in listed
        if each != "none"
    )
    return [each() if isinstance(each, type) else each for each in known]


@contextmanager
def observed(
    observers: Sequence[Observer], folder: Path, config: Mapping[str, Any]
) -> Iterator[Observer]:
    """One observer that forwards to all, and that starts and closes each of them."""

    def send(event: str, *arguments: Any) -> None:
        for observer in observers:
            getattr(observer, event)(*arguments)

    combined = Observer()
    for event, member in vars(Observer).items():
        if callable(member):
            setattr(combined, event, partial(send, event))
    with ExitStack() as stack:
        for observer in observers:
            observer.run_started(folder, config)
            stack.callback(observer.close)
        yield combined

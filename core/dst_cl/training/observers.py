"""Choosing a run's observers, and sending each event to all of them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from dst_cl.config.layers import NONE
from dst_cl.hooks.component import split_names
from dst_cl.hooks.observer import Observer
from dst_cl.registry import Registry

Observers = str | Observer | Sequence[str | Observer]


def chosen_observers(choice: Observers | None, registry: Registry) -> list[Observer]:
    """Objects are used as they are, so that their owner can read what they gathered."""
    listed = split_names(choice or [])
    listed = listed if isinstance(listed, Sequence) else [listed]
    known = (
        registry.get("observer", each) if isinstance(each, str) else each
        for each in listed
        if each != NONE
    )
    return [each() if isinstance(each, type) else each for each in known]


def progress_display(shown: bool, registry: Registry) -> AbstractContextManager[Observer]:
    """The display that the plugins provide, or an observer that does nothing."""
    defaults = registry.entries("defaults") if shown else []
    return closing(defaults[0].component.progress() if defaults else Observer())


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

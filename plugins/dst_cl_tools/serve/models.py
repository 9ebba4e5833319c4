"""Loading the served model, and noticing when its folder holds another."""

import hashlib
import json
import logging
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path

import torch
from attrs import frozen

from dst_cl import Conversation, InputError, Registry, Tracker
from dst_cl.data import validator
from dst_cl.model import read_manifest
from dst_cl_tools.serve.cache import PrefixCache

logger = logging.getLogger(__name__)

_WARMING_CHARACTERS = 100


@frozen(eq=False)
class Model:
    tracker: Tracker
    digest: str
    cache: PrefixCache
    empty: Callable[[tuple[str, ...]], Conversation]
    """A conversation with no turns, by its domains. Opening one waits for the running batch."""
    functions: Mapping[str, str]
    """Each function's name, by its domain."""
    needs_domains: bool


class ModelFolder:
    """A path to a model or a finished run. It may be a link that is later pointed elsewhere."""

    def __init__(self, path: Path, device: str = "auto", registry: Registry | None = None) -> None:
        self.path = path
        self._device = device
        self._registry = registry
        self._tried: list[tuple[Path, int, int]] = []

    def has_changed(self) -> bool:
        """Since the last attempt to load it. So a half-copied model is tried again later."""
        return _listing(self.path.resolve()) != self._tried

    def load(self, cache_turns: int) -> Model:
        folder = self.path.resolve()
        self._tried = _listing(folder)
        tracker = Tracker.load(folder, device=self._device, registry=self._registry)
        # The manifest holds the slots, and a checksum of every file that predictions depend on.
        # Another kind of processor rounds differently, which can tip a close decision.
        arithmetic = [tracker.device.type, torch.backends.cpu.get_cpu_capability()]
        described = json.dumps([read_manifest(folder)[1], arithmetic])
        digest = hashlib.sha256(described.encode()).hexdigest()[:16]
        if _listing(folder) != self._tried:
            raise InputError(f"{self.path} changed while it was read.")
        if tracker.needs_domains:
            logger.warning(
                "The model was trained under scope 'given', where it is told each dialogue's "
                'domains. A request without "domains" may fill the slots of any domain.'
            )
        cache, empty = PrefixCache(cache_turns), lru_cache(tracker.conversation)
        _warm_up(tracker, empty(()))
        return Model(tracker, digest, cache, empty, tracker.functions, tracker.needs_domains)


def _warm_up(tracker: Tracker, empty: Conversation) -> None:
    """Pay for all that a backbone or a parser builds at its first use, so that no client does."""
    empty.fork().feed("Hello")
    for domain in tracker.functions:
        # A backbone may leave a function unread until a turn is about it.
        request = f"{domain.replace('_', ' ')}. {tracker.schema.domains.get(domain, '')}"
        tracker.conversation([domain]).feed(request[:_WARMING_CHARACTERS])
    validator({})  # Its library is slow to import.


def _listing(folder: Path) -> list[tuple[Path, int, int]]:
    """Only the model's files, so that a log that is kept beside them starts no reload."""
    found = []
    for pattern in ("model.json", "*.safetensors", "dialogues.json", "backbone/**/*"):
        for path in (*folder.glob(pattern), *folder.glob(f"model/{pattern}")):
            status = path.stat()
            found.append((path, status.st_size, status.st_ctime_ns))
    return sorted(found)

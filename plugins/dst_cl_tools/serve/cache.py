"""Conversations by prefix, so that a request that adds one turn costs one turn."""

import hashlib
import json
from collections import OrderedDict
from collections.abc import Sequence

from attrs import frozen

from dst_cl import Conversation
from dst_cl_tools.serve.messages import Transcript

_CHARACTERS_IN_A_TURN = 300


@frozen
class Prefix:
    """A conversation up to one of its turns, before the actions that follow it.

    Times are no part of it: they change how values are typed, but not what the model reads.
    """

    digest: bytes
    size: int
    """What its last turn adds to the cache. A long turn counts as several."""


def prefixes_of(transcript: Transcript) -> list[Prefix]:
    chain = hashlib.sha256(json.dumps(sorted({*(transcript.domains or ())})).encode())
    prefixes = []
    for before, turn in zip(transcript.actions, transcript.turns, strict=False):
        system = turn.system or ""
        chain.update(json.dumps([before.key(), system, turn.user], sort_keys=True).encode())
        size = 1 + (len(system) + len(turn.user)) // _CHARACTERS_IN_A_TURN
        prefixes.append(Prefix(chain.digest(), size))
    return prefixes


class PrefixCache:
    """The least recently used prefix goes first.

    A conversation shares most of its memory with its prefixes, so each entry counts only its last
    turn. That count is true because a prefix never goes before the ones that extend it.
    """

    def __init__(self, limit: int) -> None:
        self.size = 0
        self._limit = limit
        self._held: OrderedDict[Prefix, Conversation] = OrderedDict()

    def get(self, prefixes: Sequence[Prefix]) -> list[Conversation]:
        """The conversation after each turn, as far as it is known. None of them may be changed."""
        found = []
        for prefix in prefixes:
            if prefix not in self._held:
                break
            found.append(self._held[prefix])
        return found

    def put(self, prefixes: Sequence[Prefix], conversations: Sequence[Conversation]) -> None:
        for prefix, conversation in reversed([*zip(prefixes, conversations, strict=True)]):
            if prefix not in self._held:
                self._held[prefix] = conversation
                self.size += prefix.size
            self._held.move_to_end(prefix)
        while self.size > self._limit:
            self.size -= self._held.popitem(last=False)[0].size

"""A starter from catalogues, step by step."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from random import Random

import torch

from dst_cl import InputError
from dst_cl.model import Compute
from dst_cl_contrib.pointer.network import int8
from dst_cl_contrib.pointer.network.chooser import Chooser
from dst_cl_contrib.pointer.network.encoder import FrozenEncoder
from dst_cl_contrib.pointer.network.head import Network
from dst_cl_contrib.pointer.network.reader import Shape
from dst_cl_contrib.pointer.network.router import Router
from dst_cl_contrib.pointer.options import PointerOptions
from dst_cl_contrib.pointer.starter import Starter
from dst_cl_contrib.pointer.training import fitting, plays, recipe, routing
from dst_cl_contrib.pointer.training.sources import Catalogue, Lessons
from dst_cl_contrib.pointer.training.tuning import TrainedEncoder

_PLAYS_OF_A_TURN, _MOST_CASES = 8, 50_000


class Build:
    def __init__(
        self,
        catalogues: Mapping[str, Sequence[Catalogue]],
        earlier: str | None,
        encoder: str | None,
        frozen: bool,
        seed: int,
    ) -> None:
        """`catalogues` are by split. `earlier` names a starter to go on from."""
        torch.manual_seed(seed)
        self._catalogues, self._rng, options = catalogues, Random(seed), PointerOptions()
        start = Starter.load(earlier) if earlier else None
        card = start.card if start else {}
        self._open = partial(
            FrozenEncoder,
            encoder or card.get("encoder", options.encoder),
            card.get("layers", ()),
            options.max_length,
            options.cache_mb * 2**20,
        )
        self.encoder = self._open(tuning=start.tuning if start else None)
        if not (frozen or (int8.is_supported(self.encoder.model) and catalogues["dev"])):
            raise InputError(
                "Give --frozen, or else a BERT encoder and dialogues of the split dev."
            )
        width, layers = self.encoder.layer_width, self.encoder.layers
        shape = Shape(
            layers=len(layers), layer_width=width, width=options.width, dropout=options.dropout
        )
        self.network = Network(shape)
        self.chooser = None if frozen else Chooser(width)
        if start is not None:
            start.check_fits(self.encoder, options.width, str(earlier))
            self.network.load_state_dict(start.network)
            if self.chooser is not None:
                matcher = {k: v for k, v in start.chooser.items() if k.startswith("matcher.")}
                self.chooser.load_state_dict(matcher, strict=False)
        everything = [each for split in catalogues.values() for each in split if each.scored]
        seen = {name for each in everything for d in each.dialogues for name in d.domains}
        self._card = {
            "encoder": self.encoder.name,
            "digest": self.encoder.digest,
            "layers": [*layers],
            "domains": sorted({*seen, *card.get("domains", ())}),
            "seed": seed,
        }

    def train(self, updates: int, compute: Compute) -> Iterator[dict[str, float]]:
        """Train the network, and unless frozen the encoder and the matcher. Yield the losses."""
        lessons, encoder = iter(Lessons(self._catalogues["train"], self._rng)), self.encoder
        network = self.network.to(compute.device)
        if self.chooser is None:
            encode = partial(encoder.states, cache=encoder.for_training, device=compute.device)
            yield from recipe.train(
                lessons, encoder.words, encode, network, None, updates, compute.bf16
            )
            return
        tuned, matcher = (
            TrainedEncoder(encoder).to(compute.device),
            self.chooser.matcher.to(compute.device),
        )
        yield from recipe.train(
            lessons, tuned.words, tuned, network, matcher, updates, compute.bf16
        )
        self.encoder = self._open(tuning=tuned.tuning())

    def finish(self) -> Starter:
        """Fit the chooser, or in its place a router, and return the starter."""
        network, encoder, chooser = self.network.cpu().eval(), self.encoder, self.chooser
        starter = partial(
            Starter, network=network.state_dict(), tuning=encoder.tuning or {}, card=self._card
        )
        if chooser is None:
            router = Router(encoder.layer_width, PointerOptions().router_width, 0)
            dialogues = [d for each in self._catalogues["train"] for d in each.dialogues]
            routing.teach_background(router, dialogues, encoder, self._rng)
            return starter(router=router.state_dict())
        held_out = self._catalogues["dev"]
        turns = sum(len(dialogue.turns) for each in held_out for dialogue in each.dialogues)
        count = min(_PLAYS_OF_A_TURN * turns, _MOST_CASES)
        with torch.no_grad():
            stages = plays.stages_of(held_out, encoder, network, chooser.cpu(), self._rng)
            fitting.fit(chooser, stages, count, self._rng)
        return starter(chooser=chooser.state_dict())

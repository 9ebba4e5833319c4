"""Episodic memory activation and reconsolidation (Han et al., 2020), with tasks as its classes."""

from collections.abc import Mapping, Sequence

import torch
from attrs import define, evolve, field, frozen
from attrs.validators import gt
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from dst_cl import Dialogue, Interlude, Loss, Method, Origin, Phase, Step, Tap, to_device

_TAP = "summary"


@define
class Reconsolidation:
    """Pulls each stored example to its own task's prototype, as that was before the epoch."""

    step: Step
    stored: Mapping[str, Sequence[Dialogue]]
    scale: float
    prototypes: Tensor = field(init=False)

    def fix_prototypes(self) -> None:
        means = [self.step.vectors(group, _TAP).mean(dim=0) for group in self.stored.values()]
        self.prototypes = torch.stack(means)

    def losses(self, taps: Mapping[str, Tap], origin: Origin) -> Mapping[str, Loss]:
        rows, tasks = taps[_TAP], list(self.stored)
        vectors = rows.values.float()
        labels = torch.tensor([tasks.index(task) for task in origin.tasks])
        labels, prototypes = to_device((labels, self.prototypes), vectors.device)
        similarity = normalize(vectors, dim=1) @ normalize(prototypes, dim=1).T
        errors = cross_entropy(self.scale * similarity, labels[rows.example], reduction="none")
        return {"reconsolidation": Loss.of(errors)}


class Emar(Method):
    """Replay an iCaRL memory, and after each epoch pull it back to its prototypes."""

    name = "emar"
    memory = "icarl"
    replay = True
    requires = frozenset({_TAP})
    uses_memory = True

    @frozen
    class Options:
        scale: float = field(default=1.0, validator=gt(0))
        """What the cosine similarities are multiplied by to give logits."""

    def phases(self, step: Step, phases: Sequence[Phase]) -> Sequence[Phase]:
        if not any(step.memory.values()):
            return phases  # One prototype alone leaves nothing to tell apart.
        stored = {**step.memory, step.task.name: step.preview_memory()}
        stored = {task: dialogues for task, dialogues in stored.items() if dialogues}
        pull = Reconsolidation(step, stored, self.options.scale)
        interlude = Interlude(
            dialogues=[dialogue for dialogues in stored.values() for dialogue in dialogues],
            taps=self.requires,
            before_epoch=pull.fix_prototypes,
            losses=pull.losses,
        )
        return [evolve(phase, interlude=interlude) for phase in phases]

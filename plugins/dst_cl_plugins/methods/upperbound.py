"""The reference that gives up continual learning's one constraint."""

from collections.abc import Sequence

from attrs import evolve

from dst_cl import Method, Phase, Step


class UpperBound(Method):
    """Train on all training data so far."""

    name = "upperbound"
    needs_old_data = True

    def phases(self, step: Step, phases: Sequence[Phase]) -> Sequence[Phase]:
        return [evolve(phase, replay=step.old_data, replay_share=0.0) for phase in phases]

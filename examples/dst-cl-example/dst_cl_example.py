"""A dst-cl plugin with one memory policy and one distiller."""

from collections.abc import Mapping, Sequence

from attrs import frozen

from dst_cl import Candidates, Component, Distiller, Loss, MemoryPolicy, Origin, Tap, hookimpl


class Longest(MemoryPolicy):
    """Keep the dialogues with the most turns."""

    name = "longest"

    def rank(self, candidates: Candidates, quota: int) -> Sequence[int]:
        lengths = [len(dialogue.turns) for dialogue in candidates.dialogues]
        return sorted(range(len(lengths)), key=lambda place: -lengths[place])


class LogitMatching(Distiller):
    """Keep the gate logits of old slots, by squared error."""

    name = "logits"
    requires = frozenset({"gate_logits"})

    @frozen
    class Options:
        weight: float = 0.05

    def losses(
        self, student: Mapping[str, Tap], teacher: Mapping[str, Tap], origin: Origin
    ) -> Mapping[str, Loss]:
        ours, theirs = student["gate_logits"], teacher["gate_logits"]
        errors = (ours.values.float() - theirs.values.float()).square().mean(dim=1)
        return {"gates": Loss.of(errors[ours.of_slots(origin.old_slots)], self.options.weight)}


@hookimpl
def dst_cl_components() -> list[type[Component]]:
    return [Longest, LogitMatching]

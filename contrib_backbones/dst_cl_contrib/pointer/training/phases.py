"""How a head learns a task: from which dialogues, how gently, and how far it then goes back."""

import math
from collections.abc import Sequence

from attrs import evolve

from dst_cl import Dialogue, Phase, Step, domain_of
from dst_cl_contrib.pointer.network.head import Head
from dst_cl_contrib.pointer.options import PointerOptions
from dst_cl_contrib.pointer.training.derivation import with_derived
from dst_cl_contrib.pointer.training.labels import topics

_GENTLE = 0.4
"""The share of the learning rate for a head that comes from a starter."""
_BRIEF = 0.5
"""Its share of the epochs and of `min_updates`."""
_GENTLEST, _BRIEFEST = 0.3, 0.25
"""The same for a starter that tuned its encoder, which has less left to learn."""
_MANY_DIALOGUES = 500
"""With more, a head has more to learn than any starter knows, so it takes all the epochs."""
_FEW_DIALOGUES = 30
_INERTIA_OF_A_STARTER = 0.3
"""A few dialogues would overwrite what a starter knows, so a head ends this far back toward it."""
_LEAST_INERTIA = 0.15
"""With more dialogues, this much keeps what the starter knows of moving between functions."""
_MOST_INERTIA, _WORTH_OF_A_STARTER = 0.65, 22
"""A starter that tuned its encoder weighs as much as so many turns about the head's function."""


def inertia_of(
    head: Head,
    options: PointerOptions,
    dialogues: Sequence[Dialogue],
    fills_new_slot: bool,
    routed: bool,
) -> float:
    """Return how far a head goes back toward its present weights when it has learned."""
    if options.form == "shared":
        return 0.0
    if head.trained:
        # Going back would undo half of what it learns of a slot that it has never seen filled.
        return 0.0 if fills_new_slot else options.inertia
    own = [each for each in dialogues if not routed or teaches(each, head, routed)]
    if not head.pretrained or len(own) > (_MANY_DIALOGUES if routed else _FEW_DIALOGUES):
        return 0.0
    if len(own) > _FEW_DIALOGUES:
        return _LEAST_INERTIA
    if not routed:
        return _INERTIA_OF_A_STARTER
    domains = {*map(domain_of, head.slots)}
    turns = sum(not about or bool(about & domains) for each in own for about in topics(each))
    share = _WORTH_OF_A_STARTER / (_WORTH_OF_A_STARTER + turns)
    return min(max(share, _INERTIA_OF_A_STARTER), _MOST_INERTIA)


def teaches(dialogue: Dialogue, head: Head, routed: bool) -> bool:
    """Return whether a dialogue says what a head's slots hold. An example request does not.

    A `routed` head hears only its own function's turns, so it needs no other's dialogues.
    """
    domains, about = {*map(domain_of, head.slots)}, frozenset[str]().union(*topics(dialogue))
    labelled = any(turn.labels(domain) for turn in dialogue.turns for domain in domains)
    return labelled and not (routed and about and about.isdisjoint(domains))


def own_phase(head: Head, step: Step, phase: Phase, options: PointerOptions, routed: bool) -> Phase:
    """Return the part of a step's phase that one domain's head learns from."""

    def in_scope(dialogue: Dialogue) -> bool:
        tracked = any(head.own(each.content.slots) for each in step.examples([dialogue]))
        return tracked and teaches(dialogue, head, routed)

    def audible(dialogue: Dialogue) -> bool:
        """The router keeps other domains' turns away, so they need not be learned."""
        near = {head.name, *head.companions} & {*dialogue.domains, dialogue.task}
        return bool(near or not options.veto) and in_scope(dialogue)

    return evolve(
        phase,
        name=phase.name if head.name == step.task.name else head.name,
        dialogues=[*filter(in_scope, phase.dialogues)],
        replay=[*filter(audible, phase.replay)],
        select=False,
    )


def augmented(head: Head, step: Step, phase: Phase, options: PointerOptions, routed: bool) -> Phase:
    real = phase.dialogues
    count = min(options.augment, len(real) * (phase.epochs - 1) * 3 // 2)
    if head.pretrained:
        epochs = math.ceil(phase.epochs * (_BRIEF if len(real) <= _MANY_DIALOGUES else 1))
        phase = evolve(phase, epochs=epochs, lr_factor=_GENTLE, min_updates_factor=_BRIEF)
    if head.pretrained and routed and len(real) <= _MANY_DIALOGUES:
        phase = evolve(phase, lr_factor=_GENTLEST, min_updates_factor=_BRIEFEST)
    if not (count and options.dropout):
        return phase
    rng = step.rng(f"pointer {head.name}")
    slots = {slot: head.slots[slot] for slot in head.own(step.task.slots)}
    # The shared form compares methods, so there the method alone decides what is replayed.
    stored: Sequence[Dialogue] = () if options.form == "shared" else phase.replay
    return with_derived(phase, slots, count, stored, rng, offers=routed)

"""Broken components fail the conformance kit, each with advice."""

import random

import attrs
import pytest
import torch

from dst_cl import Distiller, Loss, MemoryPolicy, Output, Regularizer
from dst_cl.testing import (
    BackboneContract,
    DistillerContract,
    MemoryPolicyContract,
    RegularizerContract,
    ToyBackbone,
)


def broken(base, **members):
    return type("Broken", (base,), {"name": "broken", "__doc__": "Broken.", **members})()


def fails(contract, component, test, advice):
    checks = type("Checks", (contract,), {"component": component})()
    with pytest.raises(AssertionError, match=advice):
        getattr(checks, f"test_{test}")()


def test_a_component_needs_a_name_and_frozen_options():
    fails(
        RegularizerContract, broken(Regularizer, name=""), "it_can_be_registered", "needs a `name`"
    )
    options = attrs.make_class("Options", {"size": attrs.field(default=1, type=int)})
    loose = broken(Regularizer, Options=options)
    fails(RegularizerContract, loose, "its_options_are_frozen_and_rebuild_it", "attrs.frozen")


@pytest.mark.parametrize(
    ("rank", "advice"),
    [
        (lambda _, c, quota: [0] * quota, "Return each place once"),
        (lambda _, c, quota: range(quota - 1), "Rank at least"),
        (lambda _, c, quota: range(1, quota + 1), "outside candidates.dialogues"),
        (lambda _, c, quota: c.dialogues, "list of places"),
        (lambda _, c, quota: c.vectors("summary").sum(1).argsort(), "Add it to `requires`"),
        (lambda _, c, quota: random.sample(range(len(c.dialogues)), quota), "candidates.rng"),
    ],
)
def test_memory_policies(rank, advice):
    policy = broken(MemoryPolicy, rank=rank)
    # Hypothesis seeds the global generator once for each example, so two calls still differ.
    fails(MemoryPolicyContract, policy, "the_same_seed_gives_the_same_memory", advice)


def squares(student, teacher):
    return (student["gate_logits"].values - teacher["gate_logits"].values).square().sum(dim=1)


@pytest.mark.parametrize(
    ("losses", "test", "advice"),
    [
        (lambda s, t: squares(s, t).mean(), "the_required_taps_are_enough", "mapping of names"),
        (lambda s, t: s["summary"], "the_required_taps_are_enough", "Add it to `requires`"),
        (
            lambda s, t: {"x": Loss(squares(s, t).mean(), 1)},
            "terms_are_sums_and_counts",
            "let the core divide",
        ),
        (
            lambda s, t: {"x": Loss(squares(s, t).mean(), 1)},
            "taps_without_rows_give_a_finite_loss",
            "no mean",
        ),
        (
            lambda s, t: {"x": Loss.of(squares(s, t).detach())},
            "it_moves_a_student_that_differs",
            "detach",
        ),
        (
            lambda s, t: {"x": Loss.of(s["gate_logits"].values)},
            "it_leaves_a_student_that_is_the_teacher",
            "zero",
        ),
    ],
)
def test_distillers(losses, test, advice):
    members = {
        "requires": frozenset({"gate_logits"}),
        "losses": lambda _, s, t, origin: losses(s, t),
    }
    fails(DistillerContract, broken(Distiller, **members), test, advice)


def shrink(step, by):
    return by * sum(each.square().sum() for each in step.parameters.values())


@pytest.mark.parametrize(
    ("members", "test", "advice"),
    [
        ({}, "it_changes_training", "did nothing"),
        (
            {"penalty": lambda _, step: shrink(step, random.random())},
            "the_same_seed_gives_the_same_weights",
            "step.rng",
        ),
        (
            {
                "after_step": lambda self, step: setattr(self, "hidden", 1.0),
                "penalty": lambda self, step: shrink(step, getattr(self, "hidden", 0.0)),
            },
            "its_state_is_all_that_it_remembers",
            "in self.state",
        ),
        (
            {"after_step": lambda self, step: self.state.update(seen={1, 2})},
            "its_state_is_all_that_it_remembers",
            "Cannot save the set at '/broken/seen'",
        ),
        (
            {
                "after_step": lambda self, step: self.state.update(
                    dict.fromkeys(step.parameters, 1)
                ),
                "penalty": lambda self, step: shrink(
                    step, sum(self.state[n] for n in step.parameters if self.state)
                ),
            },
            "it_changes_training",
            "each task may add parameters",
        ),
    ],
)
def test_regularizers(members, test, advice):
    fails(RegularizerContract, broken(Regularizer, **members), test, advice)


def means(self, batch, taps=frozenset()):
    output = ToyBackbone.forward(self, batch, taps)
    return Output({name: Loss(term.value, 1) for name, term in output.losses.items()}, output.taps)


def regrow(self, task):
    ToyBackbone.grow(self, task)
    self.gate = torch.nn.Linear(self.gate.in_features, 2)


def in_place(self, carried, exchanges):
    answers = ToyBackbone.track(self, carried, exchanges)
    for before, answer in zip(carried, answers, strict=True):
        before.bag.copy_(answer.carried.bag)
    return answers


def forgetful(self, folder):
    ToyBackbone.load(self, folder)
    self.values = {slot: values[::-1] for slot, values in self.values.items()}


@pytest.mark.parametrize(
    ("members", "test", "advice"),
    [
        (
            {"forward": means},
            "losses_are_sums_and_counts_that_padding_leaves_alone",
            "in place of a mean",
        ),
        (
            {"provides": frozenset({"decoder_features"})},
            "taps_are_labelled_rows_without_padding",
            "does not give",
        ),
        ({"grow": regrow}, "growth_only_adds_parameters", "gate.weight"),
        (
            {"track": in_place},
            "tracking_stays_in_scope_and_changes_nothing",
            "must not change `carried`",
        ),
        ({"load": forgetful}, "a_saved_model_is_whole", "behaves differently"),
        ({"adapter_sites": lambda _: {"nowhere": 1}}, "what_it_names_exists", "named_modules"),
    ],
)
def test_backbones(members, test, advice):
    fails(BackboneContract, broken(ToyBackbone, **members), test, advice)

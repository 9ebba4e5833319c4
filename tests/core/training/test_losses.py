from math import log

import pytest
import torch

from dst_cl import Dialogue, Loss, Origin, Registry, Scope, Tap, Task
from dst_cl.testing import DistillerContract
from dst_cl.training.gradients import total
from dst_cl.training.teacher import teacher_from
from dst_cl_plugins.backbones.pointer_generator import IMPOSSIBLE, Mixture
from dst_cl_plugins.distillers import kl_divergence
from support import batch_of, grown, said

DISTILLERS = {entry.name: entry.component for entry in Registry.installed().entries("distiller")}
ORIGIN = Origin(("t", "t"), (False, False), frozenset({"old"}))


class TestEveryRegisteredDistiller(DistillerContract):
    @pytest.fixture(autouse=True, params=DISTILLERS)
    def _distiller(self, request):
        self.component = DISTILLERS[request.param]()


def value(name, student, teacher, origin=ORIGIN, **options):
    """Row 0 is of example 0 and the slot `new`; row 1 of example 1 and the slot `old`."""
    distiller = DISTILLERS[name](**options)
    places = torch.arange(len(student))
    taps = [
        dict.fromkeys(
            distiller.requires | distiller.optional,
            Tap(torch.tensor(rows), places, places, slot_names=("new", "old")),
        )
        for rows in (student, teacher)
    ]
    return total(distiller.losses(*taps, origin)).item()


@pytest.mark.parametrize("name", ["efd", "dfd"])
def test_feature_losses(name):
    student, teacher = [[1.0, 0.0], [3.0, 4.0]], [[0.0, 2.0], [4.0, 3.0]]
    assert value(name, student, teacher) == pytest.approx(0.2 * (1 + 1 / 25) / 2)
    assert value(name, student, teacher, new_slots=False) == pytest.approx(0.2 / 25)


# At T = 2 the teacher's distribution is (3/4, 1/4) and the student's is (1/3, 2/3).
SOFT_STUDENT, SOFT_TEACHER = [0.0, 2 * log(2)], [2 * log(3), 0.0]
SOFT_ENTROPY = -(0.75 * log(1 / 3) + 0.25 * log(2 / 3))


def test_cpd():
    assert value("cpd", [SOFT_STUDENT], [SOFT_TEACHER]) == pytest.approx(0.1 * SOFT_ENTROPY)


def test_gpd_is_kl_from_the_teacher_and_allows_impossible_tokens():
    student, teacher = [[log(0.25), log(0.75), -torch.inf]], [[log(0.5), log(0.5), -torch.inf]]
    assert value("gpd", student, teacher) == pytest.approx(0.1 * (0.5 * log(2) + 0.5 * log(2 / 3)))


def test_lwf_has_two_terms_and_skips_replayed_examples():
    origin = Origin(("t", "s"), (False, True), frozenset())
    loss = value("lwf", [SOFT_STUDENT, [9.0, 0.0]], [SOFT_TEACHER, [0.0, 9.0]], origin, weight=1)
    assert loss == pytest.approx(2 * SOFT_ENTROPY)


def test_a_term_without_rows_is_zero():
    assert Loss.of(torch.empty(0)).value == 0


def mixture(gate):
    return Mixture(
        vocabulary_logits=torch.tensor([[0.5, 0.3, 0.2]]).log(),
        log_attention=torch.tensor([[log(0.1), log(0.3), log(0.6), IMPOSSIBLE]]),
        source=torch.tensor([[1, 1, 3, 0]]),
        gate=gate,
        copy_only_words=1,
    )


def test_the_mixture_of_generating_and_copying():
    quarter = mixture(torch.tensor([log(1 / 3)]))
    expected = [0.25 * 0.5, 0.25 * 0.3 + 0.75 * 0.4, 0.25 * 0.2, 0.75 * 0.6]
    assert quarter.log_probs().exp()[0].tolist() == pytest.approx(expected)
    singly = [quarter.log_probs_of(torch.tensor([token])).exp().item() for token in range(4)]
    assert singly == pytest.approx(expected)


@pytest.mark.parametrize("copy_only_words", [0, 2])
def test_the_written_out_gradients_of_gpd_are_autograds(copy_only_words):
    """Twelve source tokens among six words must repeat."""
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((3, 6), (3, 12), (3,))]
    logits, scores, gate = inputs
    source = torch.randint(6 + copy_only_words, (3, 12))
    teacher, weights = torch.randn(3, 6 + copy_only_words).log_softmax(1), torch.randn(3)

    def outcome(divergence):
        rows = divergence(Mixture(logits, scores.log_softmax(1), source, gate, copy_only_words))
        return rows, *torch.autograd.grad(rows @ weights, inputs)

    torch.testing.assert_close(
        outcome(lambda each: kl_divergence(each.log_probs(), teacher)),
        outcome(lambda each: (teacher.exp() * (teacher - (each.probs() + 1e-20).log())).sum(1)),
    )


@pytest.mark.parametrize(("logit", "token"), [(-1e4, 2), (1e4, 3)])
def test_a_saturated_gate_gives_a_finite_loss_and_can_recover(logit, token):
    gate = torch.tensor([logit], requires_grad=True)
    loss = -mixture(gate).log_probs_of(torch.tensor([token]))
    loss.backward()
    assert loss.isfinite()
    assert gate.grad.abs() == 1
    assert mixture(gate).log_probs().isfinite().all()


@pytest.mark.parametrize("name", ["somdst", "trade"])
class TestOnRealBackbones:
    SLOTS = ("b-day", "b-city")
    TURNS = (said("on Monday", b_day="Monday"), said("near Rome please", "Where?", b_city="Rome x"))

    @pytest.fixture
    def student(self, name, registry, small):
        options = {key.removeprefix("backbone."): value for key, value in small[name].items()}
        return grown(registry.get("backbone", name)(teacher_forcing=0.5, **options), self.SLOTS)

    def distilled(self, student, teacher, batch):
        ours, theirs = (each(batch, student.provides).taps for each in (student, teacher))
        origin = Origin(("t",) * 2, (False,) * 2, frozenset())
        return {
            name: DISTILLERS[name]().losses(ours, theirs, origin)
            for name in ("efd", "cpd", "dfd", "gpd", "lwf")
        }

    def test_the_task_losses_are_mean_cross_entropies(self, name, student):
        batch = batch_of(student, self.SLOTS, *self.TURNS)
        output = student(batch, student.provides)
        # Turn 0 fills the day. Turn 1 drops it and fills the city.
        labels = {"somdst": [1, 0, 2, 1], "trade": [0, 1, 1, 0]}[name]
        gates = -output.taps["gate_logits"].values.log_softmax(dim=1)[range(4), labels].mean()
        targets = batch.targets[batch.kept]
        tokens = -output.taps["token_log_probs"].values[range(len(targets)), targets].mean()
        assert total(output.losses).item() == pytest.approx((gates + tokens).item(), rel=1e-4)

    def test_a_student_that_is_its_teacher_is_left_alone(self, student):
        batch = batch_of(student, self.SLOTS, *self.TURNS)
        losses = self.distilled(student, teacher_from(student), batch)
        for name in ("efd", "dfd", "gpd"):
            assert total(losses[name]).item() == pytest.approx(0, abs=1e-6)
        total(losses["cpd"]).backward()
        gradients = [each.grad.to_dense() for each in student.parameters() if each.grad is not None]
        assert max(gradient.abs().max() for gradient in gradients) < 1e-6

    def test_padding_changes_no_distiller_and_no_gradient_reaches_the_teacher(self, student):
        teacher = teacher_from(student)
        with torch.no_grad():
            for parameter in student.parameters():
                parameter += 0.05 * torch.randn_like(parameter)
        short, long = (student.examples(*arguments)[0] for arguments in self.unequal_turns())
        whole, *parts = (
            self.distilled(student, teacher, student.collate(examples))
            for examples in ([short, long], [short], [long])
        )
        for name, terms in whole.items():
            for key, term in terms.items():
                assert term.total > 0
                assert term.count == sum(part[name][key].count for part in parts)
                assert term.total.item() == pytest.approx(
                    sum(part[name][key].total.item() for part in parts), rel=1e-3
                )
        sum(total(terms) for terms in whole.values()).backward()
        assert all(each.grad is None and not each.requires_grad for each in teacher.parameters())
        assert not any(module.training for module in teacher.modules())

    def unequal_turns(self):
        scopes = (Scope(self.SLOTS[:1]), Scope(self.SLOTS))
        return [
            (Dialogue("d", [turn]), scope) for turn, scope in zip(self.TURNS, scopes, strict=True)
        ]

    def test_the_teacher_is_fed_the_students_own_tokens(self, student):
        batch = batch_of(student, self.SLOTS, said("x", b_city="a b c d e f g h"))
        fed = student.train()(batch).teacher_batch
        assert not fed.fed.equal(batch.fed)
        assert teacher_from(student)(fed).teacher_batch.fed.equal(fed.fed)

    def test_rows_keep_their_slots_names_after_growth(self, student):
        student.grow(Task("next", ("a-day",)))
        batch = batch_of(student, ("a-day", *self.SLOTS), self.TURNS[0])
        ours, theirs = (
            m(batch, m.provides).taps["slot_features"] for m in (student, teacher_from(student))
        )
        for tap in (ours, theirs):
            assert [tap.slot_names[place] for place in tap.slot] == ["a-day", *self.SLOTS]
        assert ours.of_slots(frozenset(self.SLOTS)).tolist() == [False, True, True]


@pytest.mark.parametrize("name", ["somdst", "trade"])
def test_a_distilled_pass_never_waits_for_the_device(registry, small, name):
    """Tensors on the meta device have no values, so reading one on the host raises."""
    options = {key.removeprefix("backbone."): value for key, value in small[name].items()}
    turns = (said("in Rome", a_x="Rome"), said("no , in Paris", "which city", a_x="Paris"))
    backbone = registry.get("backbone", name)(**options, teacher_forcing=0.5)
    backbone = grown(backbone, ["a-x"], [Dialogue("d", turns)]).train()
    former, backbone = teacher_from(backbone).to("meta"), backbone.to("meta")
    student = backbone(batch_of(backbone, ["a-x"], *turns), backbone.provides)
    teacher = former(student.teacher_batch, backbone.provides)
    loss = total(student.losses)
    for each in ("efd", "cpd", "dfd", "gpd", "lwf"):
        loss = loss + total(DISTILLERS[each]().losses(student.taps, teacher.taps, ORIGIN))
    loss.backward()
    assert backbone.decoder.gate.weight.grad.is_meta

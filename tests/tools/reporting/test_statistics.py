"""Holm's correction, and resampling dialogues, against cases that can be worked out by hand."""

import numpy as np
import pytest

from dst_cl.workflows.learn.gate import chance_of_loss
from dst_cl_tools.reporting.resampling import over_dialogues
from dst_cl_tools.reporting.statistics import holm


def run(*groups):
    """Each group lists the correct and the scored turns of its dialogues."""
    return [np.array(group, dtype=float) for group in groups]


class TestHolm:
    def test_four_by_hand(self):
        """In rising order they are multiplied by 4, 3, 2 and 1, and may not fall again."""
        adjusted = holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005})
        assert adjusted == pytest.approx({"a": 0.03, "b": 0.06, "c": 0.06, "d": 0.02})

    def test_an_untested_comparison_counts_and_none_exceeds_one(self):
        assert holm({"a": 0.02, "b": None, "c": 0.6}) == pytest.approx({"a": 0.06, "c": 1})


HALF_RIGHT = [(10, 10), (0, 10)] * 50


class TestBootstrap:
    def test_it_draws_dialogues_and_not_turns(self):
        """Binomial(100, 0.5) has the quantiles 40 and 60. Its turns would give 47 and 53."""
        found = over_dialogues([run(HALF_RIGHT)])
        assert (found.mean, found.dialogues, found.p_value) == (50, 100, None)
        assert found.interval == (40, 60)

    def test_more_seeds_are_no_more_dialogues(self):
        assert over_dialogues([run(HALF_RIGHT)] * 3) == over_dialogues([run(HALF_RIGHT)])

    def test_a_long_dialogue_weighs_more(self):
        """Drawing k long ones of 100 gives 3k / (100 + 2k), and k lies between 40 and 60."""
        found = over_dialogues([run([(3, 3), (0, 1)] * 50)])
        assert (found.mean, *found.interval) == pytest.approx((75, 12000 / 180, 18000 / 220))

    def test_each_task_weighs_the_same_in_a_mean_of_tasks(self):
        found = over_dialogues([run(HALF_RIGHT, [(1, 1)] * 5)])
        assert (found.mean, found.dialogues, found.interval) == (75, 105, (70, 80))

    @pytest.mark.parametrize("groups", [[HALF_RIGHT[:19]], [[(1, 2)] * 50], [HALF_RIGHT, [(1, 2)]]])
    def test_too_little_to_draw_from_gives_no_interval(self, groups):
        assert over_dialogues([run(*groups)]).interval is None

    def test_runs_of_other_dialogues_or_of_none_give_nothing(self):
        assert over_dialogues([run(HALF_RIGHT), []]) is None
        assert over_dialogues([run(HALF_RIGHT)], [run(HALF_RIGHT[1:])]) is None


class TestDifference:
    def test_it_is_paired_by_dialogue(self):
        """Ten of 100 dialogues gain a tenth. The quantiles of Binomial(100, 0.1) are 5 and 16."""
        better = [(10, 10), (1, 10)] * 10 + HALF_RIGHT[20:]
        found = over_dialogues([run(better)], [run(HALF_RIGHT)])
        assert found.mean == 1
        assert found.interval == pytest.approx((0.5, 1.6), abs=0.11)
        assert found.p_value == pytest.approx(2 / 2**10, abs=0.0015)

    @pytest.mark.parametrize("gains", [[1] * 6, [3, -1, 2, 2, -2, 1, 4, 0], [-3, -1, 1, -2]])
    def test_its_p_value_is_twice_the_exact_one_sided_one(self, gains):
        found = over_dialogues([run([(5 + n, 9) for n in gains])], [run([(5, 9)] * len(gains))])
        exact = 2 * min(chance_of_loss(gains), chance_of_loss(-n for n in gains))
        assert found.p_value == pytest.approx(exact, rel=0.15)

    def test_a_tie_is_no_evidence(self):
        found = over_dialogues([run(HALF_RIGHT)], [run(HALF_RIGHT)])
        assert (found.mean, found.interval, found.p_value) == (0, None, 1)

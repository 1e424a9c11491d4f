import numpy as np
import pytest
from scipy import stats

from lil_tf.evaluation.tally import estimate, ratio, resample


def test_the_interval_of_a_mean_is_students_on_the_chosen_photos():
    values = np.random.default_rng(1).normal(5, 2, 800)
    chosen = np.arange(800) % 2 == 0
    values[~chosen] = 1000
    value, *interval = estimate(ratio(values).scores(resample(chosen)))
    assert value == pytest.approx(values[chosen].mean())
    expected = stats.ttest_1samp(values[chosen], 0).confidence_interval(0.95)
    assert interval == pytest.approx(list(expected), abs=0.025)


def test_a_share_of_nothing_is_undefined_and_not_zero():
    assert estimate(ratio([0, 0], [0, 0]).scores(resample(np.ones(2, bool)))) is None


def test_draws_on_which_a_share_is_undefined_are_left_out():
    assert estimate(ratio([1, 0], [2, 0]).scores(resample(np.ones(2, bool)))) == (0.5, 0.5, 0.5)

import random

import pytest

from godotz.common.intervals import Sample, acceptance, cost_per_accepted, mean, paired_gain, proportion


@pytest.mark.parametrize(
    ("successes", "trials", "low", "high"),
    [(81, 263, 0.2553, 0.3662), (15, 148, 0.0624, 0.1605), (0, 20, 0, 0.1611), (1, 29, 0.0061, 0.1718)],
)
def test_a_proportion_has_wilsons_interval(successes, trials, low, high):
    assert proportion(successes, trials) == pytest.approx((successes / trials, low, high), abs=1e-4)


@pytest.mark.parametrize(("pairs", "t"), [(1, 12.706), (2, 3.182), (3, 2.571), (5, 2.262), (15, 2.045)])
def test_a_mean_has_students_interval(pairs, t):
    spread = t / (2 * pairs - 1) ** 0.5
    assert mean([9, 11] * pairs) == pytest.approx((10, 10 - spread, 10 + spread), abs=1e-3)


def test_too_little_gives_no_figure_or_no_bounds():
    assert proportion(0, 0) is mean([]) is paired_gain([], []) is acceptance(Sample.of([])) is None
    assert cost_per_accepted(Sample.of([(1, 0, 5), (1, 0, 5)])) is None
    assert mean([3]) == cost_per_accepted(Sample.of([(4, 2, 6)])) == (3, None, None)


@pytest.mark.parametrize("groups", [2, 3, 4])
def test_a_cost_from_under_five_groups_has_no_bounds(groups):
    assert cost_per_accepted(Sample.of([(1, 1, 2)] * groups)) == (2, None, None)


def test_a_few_equal_observations_are_no_certainty():
    _, low, high = paired_gain([1] * 5, [1] * 5)
    assert low < -0.3 < 0.3 < high
    value, low, high = cost_per_accepted(Sample.of([(1, 1, 2)] * 5))
    assert low < value == 2 < 3.5 < high


def test_results_of_one_group_count_as_one():
    assert acceptance(Sample.of([(50_000, 45_000, 1)])) == pytest.approx(proportion(0.9, 1))
    lopsided = Sample.of([(50_000, 45_000, 1), (1, 1, 1), *[(0, 0, 1)] * 100])
    assert acceptance(lopsided) == pytest.approx(proportion(0.9, 1), abs=1e-3)
    assert acceptance(Sample.of([(100, 100, 1)] * 7 + [(100, 0, 1)] * 3)) == pytest.approx(proportion(7, 10))
    assert acceptance(Sample.of([(1, 1, 1)] * 7 + [(1, 0, 1)] * 3)) == pytest.approx(proportion(7, 10))


def test_groups_that_agree_count_for_more():
    _, low, high = acceptance(Sample.of([(100, 69, 1), (100, 71, 1)] * 10))
    assert 0.65 < low < 0.7 < high < 0.75


@pytest.mark.parametrize(("groups", "items"), [(5, 1), (30, 1), (5, 20), (20, 10)])
def test_the_intervals_hold_the_true_values_about_95_times_in_100(groups, items):
    """Groups differ in difficulty, and a failure costs three times what a success does."""
    chance = random.Random(1)

    def group():
        rate = chance.betavariate(2.8, 1.2)
        accepted = sum(chance.random() < rate for _ in range(items))
        return items, accepted, (3 * items - 2 * accepted) * chance.uniform(0.5, 1.5)

    samples = [Sample.of(group() for _ in range(groups)) for _ in range(400)]
    for estimate, truth in ((acceptance, 0.7), (cost_per_accepted, (0.7 + 3 * 0.3) / 0.7)):
        intervals = [each for each in map(estimate, samples) if each]
        assert sum(low <= truth <= high for _, low, high in intervals) / len(intervals) > 0.91

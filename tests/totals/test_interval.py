import numpy as np
import pytest

from crowdsweep.store.draw import weights_by_count
from crowdsweep.totals.estimator import Design, predict_unchecked
from crowdsweep.totals.table import more_to_halve
from tests.support.totals import LONG_TAIL, MOSTLY_EMPTY, coverage, simulated_populations

POPULATIONS = simulated_populations()
SITES = "6 sites, 40% to 95% found"


def evenly(crowd, checked):
    return Design.of(crowd, checked, np.zeros(len(crowd), int), np.ones(len(crowd)))


@pytest.mark.parametrize(
    ("name", "by_count"),
    [(LONG_TAIL, False), (SITES, False), (SITES, True), ("small flocks, a third overlooked", True)],
)
def test_the_interval_covers_without_refusing_and_beats_the_expert_alone(name, by_count):
    found = coverage(POPULATIONS[name], checks=20, samples=100, by_count=by_count)
    assert found.covered.min() >= 0.92
    assert found.narrower >= 1.25
    assert found.refused <= 0.02


def test_a_draw_by_count_narrows_the_interval_of_a_mostly_empty_survey():
    even, by_count = (coverage(POPULATIONS[MOSTLY_EMPTY], 30, 60, by_count) for by_count in (False, True))
    assert even.width > 2.2 * by_count.width
    assert by_count.covered[-1] >= 0.92


def test_a_draw_by_an_older_exports_counts_does_not_bias_the_total():
    """The older counts know of objects that the newer ones have lost, so the draw favours the crowd's misses."""
    random = np.random.default_rng(0)
    expert = random.poisson(random.gamma(1, 5, 1000)).astype(float)
    crowd = random.binomial(expert.astype(int), random.uniform(0, 1, 1000)).astype(float)
    weights = weights_by_count(expert)
    ratios = []
    for _ in range(40):
        checked = np.argsort(random.random(1000) / weights)[:60]
        design = Design.of(crowd, checked, np.zeros(1000, int), weights)
        ratios.append(predict_unchecked(design, crowd, expert[checked]).objects[-1] / design.sum_unchecked(expert)[-1])
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("count", [0, 1])
def test_a_sample_without_a_miscount_or_an_object_still_leaves_room(count):
    crowd = np.full(1000, float(count))
    checked = np.arange(20)
    found, below, above = predict_unchecked(evenly(crowd, checked), crowd, crowd[checked])
    assert found[-1] == 980 * count
    assert 140 < below[-1] == above[-1] < 220  # No miscount in 20 images is likely enough at a rate of 3 in 20.


def test_as_many_more_as_are_asked_for_halve_the_interval():
    [crowd], expert, _ = POPULATIONS[SITES]
    few, many = (
        predict_unchecked(evenly(crowd, np.arange(checks)), crowd, expert[:checks]).above[-1]
        for checks in (100, 100 + more_to_halve(1000, 100))
    )
    assert few / many == pytest.approx(2, rel=0.2)

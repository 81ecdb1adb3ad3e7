import math

import numpy as np
import pytest

import crowdsweep
from crowdsweep_common import memory
from tests.support.studies import both_engines, simulated, table


def score(volunteers, experts, engine, **options):
    settings = {"min_samples": 1, "epsilon": 0.5, "max_distance": 100} | options
    return crowdsweep.evaluate(table(a=volunteers), table(a=experts), engine=engine, **settings).iloc[0]


@pytest.mark.parametrize(
    ("counts", "f1"),
    [((3, 3, 3), 1), ((5, 3, 3), 0.75), ((3, 5, 3), 0.75), ((4, 5, 2), 4 / 9), ((0, 3, 0), 0), ((2, 0, 0), 0)],
)
def test_f1_from_counts(counts, f1):
    assert crowdsweep.compute_f1_score(*counts) == pytest.approx(f1, abs=1e-15)


def test_delta_is_the_mean_distance_or_nan():
    assert crowdsweep.compute_delta([5.3, 8.2, 6.1]) == pytest.approx(19.6 / 3, abs=1e-15)
    assert math.isnan(crowdsweep.compute_delta([]))


@both_engines
def test_f1_counts_every_expert_image_and_delta_only_those_with_matches(engine):
    volunteers = table(perfect=[(3, 4)] * 3, noise=[0, 50], left_out=[1, 1, 1])
    experts = table(perfect=[0], unmarked=[0], noise=[0])
    row = crowdsweep.sweep(volunteers, experts, min_samples=3, epsilon=4, shape_weight=1, engine=engine).all.iloc[0]
    assert (row.F1, row.delta, row.precision, row.recall, row.pooled_F1) == (1 / 3, 5, 1, 1 / 3, 0.5)
    assert crowdsweep.evaluate_single_hyperparams(3, 4, 1, volunteers, experts) == (1 / 3, 5, 3, 4, 1)
    assert crowdsweep.evaluate_image("perfect", volunteers, experts, 3, 4, 1) == (1, 5)


@both_engines
def test_matching_is_greedy_not_optimal(engine):
    row = score([60, 170], [0, 100], engine)
    assert (row.matches, row.delta, row.F1) == (1, 40, 0.5)


@both_engines
@pytest.mark.parametrize(("expert", "matches"), [(100, 1), (100.001, 0)])
def test_a_match_may_be_exactly_max_distance_away(engine, expert, matches):
    assert score([0], [expert], engine).matches == matches


@both_engines
@pytest.mark.parametrize(
    ("volunteers", "experts", "delta"),
    [([-10, 10], [0, 40], 20), ([10, -10], [0, 40], 30), ([0, 40], [-10, 10], 20), ([0, 40], [10, -10], 30)],
)
def test_ties_go_to_the_lower_cluster_then_the_earlier_expert_mark(engine, volunteers, experts, delta):
    assert score(volunteers, experts, engine).delta == delta


@both_engines
def test_false_clusters_on_an_empty_image_lower_only_the_pooled_scores(engine):
    def sweep(volunteers):
        options = {"min_samples": 1, "epsilon": 1, "shape_weight": 1, "engine": engine}
        return crowdsweep.sweep(volunteers, table(a=[0], empty=[]), **options).all.iloc[0]

    clean, false = sweep(table(a=[0])), sweep(table(a=[0], empty=[5]))
    assert (clean.F1, clean.pooled_F1, false.F1, false.pooled_F1) == (0.5, 1, 0.5, 2 / 3)


@both_engines
def test_pair_f_is_pair_counting_against_the_nearest_expert_mark(engine):
    # Mark 10 is as near to both expert marks, and 500 is beyond max_distance.
    row = score([0, 1, 10, 19, 20, 500, 501], [0, 20], engine, min_samples=2, epsilon=1)
    expected = crowdsweep.compare_clusterings([0, 0, 0, 1, 1, -1, -1], [0, 0, -1, 1, 1, 2, 2], noise_special=True)
    assert row.pair_F == expected == 22 / 28


def test_the_reference_functions_agree_with_the_sweep():
    volunteers, experts = simulated()
    row = crowdsweep.sweep(volunteers, experts, min_samples=4, epsilon=9, shape_weight=1.3).all.iloc[0]
    assert crowdsweep.evaluate_all_images(volunteers, experts, 4, 9, 1.3) == pytest.approx(
        (row.F1, row.delta), abs=1e-12
    )


def test_a_matrix_that_would_not_fit_is_refused_by_the_image_s_name(monkeypatch):
    monkeypatch.setattr(memory, "usable_bytes", lambda: 10**9)
    volunteers = table(huge=np.arange(20_000).tolist())
    for algorithm in ("dbscan", "hdbscan"):
        with pytest.raises(crowdsweep.InputError, match="20,000 marks of image 'huge'"):
            crowdsweep.sweep(volunteers, table(huge=[0]), algorithm=algorithm, engine="sklearn")
    with pytest.raises(crowdsweep.InputError, match="Lower the largest --min-samples"):
        crowdsweep.sweep(volunteers, table(huge=[0]), min_samples=10_000)

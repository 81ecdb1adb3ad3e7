import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest

from crowdsweep import Cluster, InputError, compare_clusterings, count_pairs, count_sorted_pairs, f_measure, iter_pairs
from tests.support.studies import SHARED, needs_shared

SWITCHES = [
    dict(zip(("noise_special", "hierarchical_special", "self_pairs"), values, strict=True))
    for values in itertools.product([False, True], repeat=3)
]
SIX = [0, 0, 0, 1, 1, 1], [0, 0, -1, -1, -1, 1]
ONE, NOISE, THREE = [0] * 600, [-1] * 600, [i // 200 for i in range(600)]


def by_listing(first, second, **switches):
    return count_sorted_pairs(iter_pairs(first, **switches), iter_pairs(second, **switches))


@pytest.mark.parametrize(
    ("clusterings", "switches", "f"),
    [
        (SIX, {}, 5 / 8),
        (SIX, {"noise_special": True}, 8 / 13),
        (SIX, {"self_pairs": False}, 2 / 5),
        (SIX, {"noise_special": True, "self_pairs": False}, 2 / 7),
        ((ONE, NOISE), {"noise_special": True}, 0.0033277870216306157),
        ((NOISE, THREE), {"noise_special": True}, 0.009950248756218905),
        ((ONE, THREE), {}, 0.5),
    ],
)
def test_known_values(clusterings, switches, f):
    assert compare_clusterings(*clusterings, **switches) == f


def test_counts_past_32_bits():
    i = np.arange(200_000, dtype=np.int32)
    assert compare_clusterings(i % 2, i // 100_000, self_pairs=False) == pytest.approx(0.49999499995, abs=1e-12)
    halves = [Cluster(range(100_000)), Cluster(range(100_000, 200_000))]
    assert count_pairs(i % 2, halves) == count_pairs(i % 2, i // 100_000) == (10**10, 10**10, 10**10)


@pytest.mark.slow
@needs_shared
def test_elki_s_own_counts():
    cases = [json.loads(line) for line in (SHARED / "pair_counting" / "cases.jsonl").read_text().splitlines()]
    assert cases
    for case in cases:
        first, second = ([Cluster(**cluster) for cluster in case[side]] for side in ("first", "second"))
        for expected in case["expected"]:
            switches = {name: expected[name] for name in ("noise_special", "hierarchical_special")}
            counts = tuple(expected[name] for name in ("in_both", "in_first", "in_second"))
            assert count_pairs(first, second, **switches) == by_listing(first, second, **switches) == counts
            for beta, f in expected["f"].items():
                assert compare_clusterings(first, second, beta=float(beta), **switches) == pytest.approx(f, abs=1e-15)


def random_clustering(random):
    if random.random() < 0.35:
        return random.integers(-1, 4, 12).tolist()
    return [
        Cluster(
            random.integers(0, 14, random.integers(0, 9)).tolist(),
            noise=random.random() < 0.25,
            parents=[parent for parent in range(position) if random.random() < 0.35],
        )
        for position in range(random.integers(1, 7))
    ]


@pytest.mark.slow
@pytest.mark.parametrize("switches", SWITCHES)
def test_counting_agrees_with_listing_every_pair(switches):
    random = np.random.default_rng(1)
    for _ in range(60):
        first, second = random_clustering(random), random_clustering(random)
        assert count_pairs(first, second, **switches) == by_listing(first, second, **switches), (first, second)


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pd.Categorical, iter])
@pytest.mark.parametrize("labels", [SIX[1], [0.5, 0.5, -1.0, -1.0, -1.0, 2.0], ["a", "a", "-1", "noise", "-1", "b"]])
def test_labels_in_any_container(container, labels):
    counts = count_pairs(SIX[0], container(labels), noise_special=True)
    assert counts == (8, 10, 0)
    assert {type(count) for count in counts} == {int}


def test_a_number_and_its_text_are_different_labels():
    assert count_pairs([1, "1"], [0, 0]) == (2, 0, 2)


def test_beta_weighs_recall_and_no_pairs_is_nan():
    assert (f_measure(2, 6, 0, beta=0), f_measure(2, 6, 0, beta=2)) == (1, 10 / 34)
    assert math.isnan(compare_clusterings([], []))


@pytest.mark.parametrize(
    ("first", "options", "cause"),
    [
        ([0, 1, 2], {}, "differ in length: 3 in the first, 2"),
        ([], {}, "differ in length"),
        ([0, None], {}, "missing labels.*position 1"),
        (np.array([np.nan, 1]), {}, "missing labels"),
        ([Cluster([0], parents=[1]), Cluster([1], parents=[0])], {}, "cycle"),
        ([Cluster([0], parents=[0])], {}, "cycle"),
        ([Cluster([0], parents=[-1])], {}, "unknown parent, -1"),
        ([0, Cluster([0])], {}, "mixes"),
        ([[0], [1]], {}, "use Cluster"),
        ([0, 1], {"beta": -1}, "beta"),
    ],
)
def test_errors_name_the_cause(first, options, cause):
    with pytest.raises(InputError, match=cause):
        compare_clusterings(first, [0, 0], **options)


def test_an_unsorted_stream_is_refused():
    with pytest.raises(InputError, match="not sorted"):
        count_sorted_pairs([(1, 1), (0, 0)], [])

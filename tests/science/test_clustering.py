import math

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep.reading.marks import read_marks
from crowdsweep_common.clustering.dbscan import largest_square_within
from crowdsweep_common.evaluator import Evaluator, ObjectFinder
from crowdsweep_common.grid import ranges_of
from crowdsweep_common.plan import Plan
from crowdsweep_common.study.study import Study
from tests.support.studies import grid_of, table

BORDER_BETWEEN_TWO = [0, 1, 2, 4, 8, 12, 14, 15, 16]
ONE_USER = [(10, 10, "u"), (10, 10, "u"), (11, 10, "u")]


@pytest.mark.parametrize("engine", ["fast", "sklearn"])
@pytest.mark.parametrize(
    ("marks", "settings", "centroids"),
    [
        ([(0, 0), (3, 4), (6, 8)], {"min_samples": 3, "epsilon": 5}, [3]),
        ([(0, 0), (3, 4), (6, 8)], {"min_samples": 3, "epsilon": 4.999}, []),
        ([(0, 1), (0, 6)], {"min_samples": 2, "epsilon": 4, "shape_weight": 1.2}, [0]),
        ([(7, 7)] * 3, {"min_samples": 3, "epsilon": 1}, [7]),
        (BORDER_BETWEEN_TWO, {"min_samples": 4, "epsilon": 4}, [3, 14.25]),
        (BORDER_BETWEEN_TWO[::-1], {"min_samples": 4, "epsilon": 4}, [13, 1.75]),
        (ONE_USER, {"min_samples": 3, "epsilon": 5}, [31 / 3]),
        (ONE_USER, {"min_samples": 3, "epsilon": 5, "min_volunteers": 2}, []),
        ([(-5, -5), (-7, -5)], {"min_samples": 2, "epsilon": 2}, [-6]),
        ([0, 1], {"min_samples": 1000, "epsilon": 2}, []),
        ([], {"min_samples": 1, "epsilon": 2}, []),
    ],
)
def test_small_cases(engine, marks, settings, centroids):
    assert crowdsweep.apply(table(a=marks), engine=engine, **settings).x.tolist() == centroids


@pytest.mark.parametrize("engine", ["fast", "sklearn"])
def test_a_box_is_its_own_neighbour_whatever_the_rounding(engine):
    boxes = pd.DataFrame({"file_rad": "a", "x": [0.1, 1e8], "y": [0.7, 3], "width": [0.3, 1e-9], "height": [0.7, 1]})
    assert len(crowdsweep.apply(boxes, shape="box", min_samples=1, epsilon=1e-17, engine=engine)) == 2


def random_points(random, kind):
    count = random.integers(1, 70)
    if kind == "whole pixels":  # Duplicates, and ties at epsilon, abound.
        return random.integers(0, random.integers(3, 25), (count, 2)).astype(float)
    if kind == "tenths":  # Ties up to rounding, which must fall as scikit-learn's do.
        return random.integers(-40, 40, (count, 2)) / 10 + 1000
    if kind == "line":  # Border marks between two clusters.
        return np.roll([[x, 0.0] for x in random.integers(0, 60, count)], random.integers(2), axis=1)
    return random.uniform(0, 30, (4, 2))[random.integers(4, size=count)] + random.normal(0, 1.5, (count, 2))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["whole pixels", "tenths", "line", "blobs"])
def test_both_engines_give_the_same_labels_and_scores(kind, seed):
    random = np.random.default_rng(seed)
    volunteers = {f"i{i}": [(*xy, random.integers(5)) for xy in random_points(random, kind)] for i in range(8)}
    experts = {f"i{i}": [tuple(xy) for xy in random_points(random, kind)[: random.integers(9)]] for i in range(9)}
    study = Study(read_marks(table(**volunteers)).by_image(), read_marks(table(**experts)).by_image()).aligned
    axes = {"epsilon": [0.5, 1, math.sqrt(2), 2, 3, 5], "shape_weight": [0.1, 0.8, 1, 1.2, 1.9]}
    grid = grid_of(axes | {"min_samples": range(1, 4 + 3 * seed), "min_volunteers": [1, 3]})
    fast, plain = (Evaluator(study, Plan(engine=engine, max_distance=3), grid.ranges) for engine in ("fast", "sklearn"))
    for position in random.choice(len(grid), 25, replace=False):
        combination = grid[position]
        alone = ObjectFinder(study.volunteers, Plan(), ranges_of(combination))(combination)
        found, expected = fast.objects(combination), plain.objects(combination)
        assert found.labels.tolist() == alone.labels.tolist() == expected.labels.tolist(), combination
        sums = fast.score(found)
        for name, values in plain.score(expected).items():
            np.testing.assert_allclose(sums[name], values, rtol=0, atol=1e-12)


def test_the_squared_limit_is_the_last_float_within_epsilon():
    for epsilon in [1e-200, 1, 5, 1e8, *np.random.default_rng(0).uniform(0, 50, 500)]:
        limit = largest_square_within(epsilon)
        assert math.sqrt(limit) <= epsilon < math.sqrt(math.nextafter(limit, math.inf))


@pytest.mark.slow
def test_twelve_dense_blobs_are_twelve_clusters():
    random = np.random.default_rng(0)
    points = np.concatenate([random.normal((1000 * blob, 0), 15, (15_000, 2)) for blob in range(12)])
    marks = pd.DataFrame({"file_rad": "dense", "x": points[:, 0], "y": points[:, 1]})
    assert crowdsweep.apply(marks, min_samples=10, epsilon=40).marks.tolist() == [15_000] * 12


@pytest.mark.parametrize(
    ("algorithm", "axes"),
    [
        ("dbscan", {"min_samples": "40,55,70", "epsilon": "1,2,3.5"}),
        ("dbscan", {"min_samples": 60, "epsilon": 2}),
        ("hdbscan", {"min_samples": "50,60", "min_cluster_size": 20}),
    ],
)
def test_very_many_neighbours_give_the_plain_labels(algorithm, axes):
    random = np.random.default_rng(0)
    places = (random.normal(0, 1.5, (450, 2)) + 12 * random.integers(3, size=(450, 1))).round(1)
    marks = read_marks(table(a=list(map(tuple, places)), b=[1, 2])).by_image()
    grid = grid_of(axes | {"shape_weight": 1}, algorithm=algorithm)
    fast, plain = (ObjectFinder(marks, Plan(algorithm, engine), grid.ranges) for engine in ("fast", "sklearn"))
    assert [fast(each).labels.tolist() for each in grid] == [plain(each).labels.tolist() for each in grid]
    assert max(len(fast(each)) for each in grid) == 3

import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import HDBSCAN
from sklearn.cluster._hdbscan import _tree, hdbscan

import crowdsweep
from crowdsweep.reading.marks import read_marks
from crowdsweep_common import memory
from crowdsweep_common.clustering.labelling import close_ranks, make_labeller
from crowdsweep_common.grid import ranges_of
from crowdsweep_common.plan import ENGINES, Plan
from crowdsweep_common.shapes.box import BOX
from crowdsweep_common.shapes.circle import CIRCLE
from crowdsweep_common.shapes.point import POINT
from tests.support.studies import grid_of, simulated, table

# On these, scikit-learn finds 3 clusters or 4, depending on the CPU.
TIED_X = "21 22 14 20 20 23 20 21 21 23 31 36 31 34 33 38 30 34 32 30 26 22 24 27 26 25 20 23 23 21"
TIED_Y = "17 23 16 19 17 22 23 17 17 20 20 22 21 23 23 21 20 25 19 24 36 35 35 35 34 36 33 32 38 37"
TIED = table(pond=[(int(x), int(y)) for x, y in zip(TIED_X.split(), TIED_Y.split(), strict=True)])


class ScalarIfSingle(np.ndarray):
    """scikit-learn's search for epsilon takes an array of one item as a number, which NumPy 2.4 refuses."""

    def __int__(self):
        return self.item()

    __index__ = __float__ = __int__


@pytest.fixture
def scikit_learn(monkeypatch):
    """Gives its labels for all images, with its one sort made stable."""
    stable = {"argsort": lambda values: np.argsort(values, kind="stable")}
    lenient = {"array": lambda *values, **options: np.array(*values, **options).view(ScalarIfSingle)}
    monkeypatch.setattr(hdbscan, "np", SimpleNamespace(**vars(np) | stable))
    monkeypatch.setattr(_tree, "np", SimpleNamespace(**vars(np) | lenient))

    def label(marks, **settings):
        weight = {"shape_weight": settings.pop("shape_weight")} if "shape_weight" in settings else {}
        model = HDBSCAN(metric="precomputed", allow_single_cluster=True, copy=False, **settings)
        labels = np.full(len(marks), -1)
        for image in np.flatnonzero(marks.sizes >= max(model.min_cluster_size, model.min_samples)):
            own = marks.of_image(image)
            labels[marks.rows(image)] = model.fit_predict(marks.shape.distances(own, own, **weight))
        return close_ranks(labels, marks.image_of_mark()).tolist()

    return label


def random_centres(random, kind, count):
    if kind == "whole pixels":  # Distances of 0, and tied edges, abound.
        return random.integers(0, random.integers(2, 25), (count, 2))
    if kind == "tenths":  # Ties up to rounding.
        return random.integers(-40, 40, (count, 2)) / 10 + 1000
    if kind == "line":  # Tied stabilities, and clusters that arise at just epsilon.
        return np.outer(random.permutation(random.choice([0, 1, 1, 1, 2, 3, 5], count).cumsum()), (1, 0))
    return random.uniform(0, 30, (6, 2))[random.integers(6, size=count)] + random.normal(0, 1, (count, 2))


def random_marks(random, kind, shape):
    sizes = [0, 1, *random.integers(2, 9, 2), *random.integers(9, 90, 3)]
    images = {f"i{i}": [tuple(xy) for xy in random_centres(random, kind, size)] for i, size in enumerate(sizes)}
    marks = read_marks(table(**images)).by_image()
    extents = random.choice([1, 2, 2, 2, 3.1, 8], (len(marks), len(shape.extents)))
    return replace(marks, shape=shape, geometry=np.hstack([marks.xy, extents]))


def small_grid(marks):
    axes = {"min_cluster_size": [2, 3, 5, 8], "min_samples": [1, 2, 3, 7]}
    if marks.shape == POINT:
        axes |= {"shape_weight": [0.3, 1], "cluster_selection_epsilon": [0, 1, 2, 3]}
    else:
        axes |= {"cluster_selection_epsilon": [0, 0.75, 1 - 1 / 3, 1]}
    return grid_of(axes, marks, "hdbscan")


@pytest.mark.parametrize("kind", ["whole pixels", "tenths", "line", "blobs"])
@pytest.mark.parametrize("shape", [POINT, BOX, CIRCLE], ids=lambda shape: shape.name)
def test_every_way_gives_scikit_learn_s_labels(scikit_learn, monkeypatch, shape, kind):
    random = np.random.default_rng(0)
    marks = random_marks(random, kind, shape)
    grid = small_grid(marks)
    for position in random.choice(len(grid), 8, replace=False):
        combination = grid[position]
        expected = scikit_learn(marks, **combination)
        for engine, most_scanned in (("sklearn", 0), ("fast", 0), ("fast", 1000)):
            monkeypatch.setattr(shape, "formulas", replace(shape.formulas, most_scanned=most_scanned))
            label = make_labeller(marks, Plan(algorithm="hdbscan", engine=engine), grid.ranges)
            assert label(combination).tolist() == expected, (engine, most_scanned, combination)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("epsilon", "objects"),
    [
        (0, [0, 20, 60, 90]),
        (20, [0, 20, 60, 90]),
        (21, [10, 60, 90]),
        (31, [10, 75]),
        # Both halves arise at just epsilon, so they are passed over.
        (40, [42.5]),
    ],
)
def test_clusters_that_arise_below_epsilon_are_joined(engine, epsilon, objects):
    marks = table(a=[0, 0, 20, 20, 60, 60, 90, 90])
    settings = {"min_cluster_size": 2, "min_samples": 1, "cluster_selection_epsilon": epsilon}
    assert sorted(crowdsweep.apply(marks, algorithm="hdbscan", engine=engine, **settings).x) == objects


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_tied_edges_fall_alike_without_simd(scikit_learn, tmp_path, engine):
    TIED.to_csv(tmp_path / "marks.csv", index=False)
    features = " ".join(np.show_config(mode="dicts")["SIMD Extensions"].get("found", []))
    command = f"apply marks.csv --algorithm hdbscan --min-cluster-size 4 --min-samples 3 --engine {engine}"
    subprocess.run(
        [sys.executable, "-m", "crowdsweep", *command.split(), "--out", "objects.csv", "--labels", "labels.csv"],
        cwd=tmp_path,
        env=os.environ | {"NPY_DISABLE_CPU_FEATURES": features},
        check=True,
    )
    settings = {"min_cluster_size": 4, "min_samples": 3}
    here = crowdsweep.apply(TIED, algorithm="hdbscan", engine=engine, returns="labels", **settings).cluster.tolist()
    assert pd.read_csv(tmp_path / "labels.csv").cluster.tolist() == here
    assert here == scikit_learn(read_marks(TIED).by_image(), **settings)
    assert max(here) + 1 == 3


@pytest.mark.parametrize("engine", ENGINES)
def test_epsilon_keeps_a_lone_object_whole_and_strays_apart(engine, caplog):
    lone = [tuple(xy) for xy in np.random.default_rng(1).normal(100, 2, (20, 2))]
    strays = [(0, 0), (900, 40), (300, 800), (1500, 1200), (1900, 100)]
    marks = table(lone=lone, pair=lone + [(x + 300, y + 300) for x, y in lone], strays=strays)
    settings = {"algorithm": "hdbscan", "engine": engine, "min_cluster_size": 5, "min_samples": 5}

    catalogue = crowdsweep.apply(marks, cluster_selection_epsilon=15, **settings)
    assert catalogue[["file_rad", "marks"]].to_numpy().tolist() == [["lone", 20], ["pair", 20], ["pair", 20]]
    assert "--cluster-selection-epsilon" not in caplog.text

    catalogue = crowdsweep.apply(marks, **settings)
    assert catalogue.file_rad.tolist() == ["lone", "pair", "pair", "strays"]
    assert catalogue.marks.tolist() == [5, 20, 20, 5]
    assert "--cluster-selection-epsilon" in caplog.text


def test_circles_that_overlap_by_rounding_alone_are_found_by_a_search(scikit_learn):
    circles = np.repeat([(5.1, 0, 26.2), (200, 100, 1), (32.5, 0, 1.2)], (16, 32, 16), axis=0)
    marks = replace(read_marks(table(a=[0] * 64)).by_image(), shape=CIRCLE, geometry=circles)
    assert 5.1 + 26.2 < 32.5 - 1.2
    assert CIRCLE.distances(circles[:1], circles[-1:]) < 1
    settings = {"min_cluster_size": 2, "min_samples": 17}
    label = make_labeller(marks, Plan(algorithm="hdbscan"), ranges_of(settings))
    assert label(settings).tolist() == scikit_learn(marks, **settings)


def test_a_lone_cluster_is_found_and_too_few_marks_are_noise():
    marks = table(one=[0], few=[0, 1], lone=[0, 1, 2, 3], same=[5] * 4)
    catalogue = crowdsweep.apply(marks, algorithm="hdbscan", min_cluster_size=3, min_samples=2)
    assert catalogue.file_rad.tolist() == ["lone", "same"]
    assert crowdsweep.apply(marks, algorithm="hdbscan", min_cluster_size=3, min_samples=10**8).empty
    assert crowdsweep.apply(table(blank=[]), algorithm="hdbscan", min_cluster_size=3, min_samples=2).empty


def test_threads_that_share_trees_give_the_plain_engine_s_tables():
    axes = {"min_cluster_size": "3,6", "min_samples": "2,4,5", "shape_weight": "1,1.3,1.6"}
    options = {"algorithm": "hdbscan", "cluster_selection_epsilon": "0,20", "report": False, **axes}
    study = simulated(images=3)
    fast = crowdsweep.sweep(*study, jobs=4, **options).all
    plain = crowdsweep.sweep(*study, engine="sklearn", jobs=1, **options).all
    pd.testing.assert_frame_equal(fast, plain, rtol=0, atol=1e-12)
    assert [name for name in fast if name in options] == [*axes, "cluster_selection_epsilon"]


def test_a_crowded_image_needs_no_matrix(monkeypatch):
    monkeypatch.setattr(memory, "usable_bytes", lambda: 10**9)
    random = np.random.default_rng(0)
    centres = np.repeat(100 * np.indices((50, 50)).reshape(2, -1).T, 8, axis=0)
    x, y = random.permutation(centres + random.normal(0, 2, centres.shape)).T
    marks = pd.DataFrame({"file_rad": "colony", "x": x, "y": y})
    assert crowdsweep.apply(marks, algorithm="hdbscan", min_cluster_size=5, min_samples=3).marks.tolist() == [8] * 2500
    with pytest.raises(crowdsweep.InputError, match="Narrow the range of --min-samples"):
        crowdsweep.sweep(marks, table(colony=[0]), algorithm="hdbscan", min_samples="3,10000")

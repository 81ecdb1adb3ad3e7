"""DBSCAN is scikit-learn's, on the shape's distance."""

from dataclasses import replace

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.algorithm import Algorithm, Axes, Labeller, on_distances
from crowdsweep_common.grid import MAX_LENGTH, MIN_SAMPLES, SHAPE_WEIGHT, Axis, Ranges, spreads
from crowdsweep_common.memory import require_memory
from crowdsweep_common.study.marks import Marks

EPSILON = Axis(
    "epsilon",
    "The distance within which marks are neighbours",
    "4:24:2",
    auto=spreads(0.25, 0.32, 0.4, 0.5, 0.63, 0.8, 1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.3, 8),
    below=MAX_LENGTH,
)
_FOR_OVERLAPS = replace(MIN_SAMPLES, default="2:6"), replace(EPSILON, default="0.2:0.8:0.05", auto=None, below=1)


def dbscan_labels(distances: Floats, min_samples: int, epsilon: float) -> Integers:
    from sklearn import cluster

    np.fill_diagonal(distances, 0)  # A mark is its own neighbour, though rounding can lift a shape's distance above 0.
    return np.asarray(cluster.DBSCAN(eps=epsilon, min_samples=min_samples, metric="precomputed").fit_predict(distances))


def _index_depth(marks: Marks, ranges: Ranges) -> int:
    """How many neighbours the index keeps for a mark. Past the largest image, more change nothing."""
    return max(2, min(int(max(ranges["min_samples"])), int(marks.sizes.max()) + 1))


def _check_memory(marks: Marks, ranges: Ranges) -> None:
    two_indexes = 2 * (12 * _index_depth(marks, ranges) + 28) * len(marks)
    purpose = f"Keeping {max(ranges['min_samples']):,} neighbours for each of {len(marks):,} marks"
    require_memory(two_indexes, purpose, "Lower the largest --min-samples.")


def _prepare_compiled(marks: Marks, ranges: Ranges) -> Labeller:
    from crowdsweep_common.clustering.dbscan_compiled import prepare

    return prepare(marks, ranges, _index_depth(marks, ranges))


DBSCAN = Algorithm(
    name="dbscan",
    title="DBSCAN",
    method="DBSCAN (Ester et al. 1996)",
    axes=Axes((MIN_SAMPLES, EPSILON, SHAPE_WEIGHT), _FOR_OVERLAPS),
    prepare=on_distances(dbscan_labels),
    prepare_compiled=_prepare_compiled,
    check_memory=_check_memory,
    cached_by=("shape_weight",),
    then_by=("epsilon",),
)

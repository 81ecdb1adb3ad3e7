"""DBSCAN: scikit-learn's on the shape's distance, and the same labels from kernels, with no distance matrix.

The compiled form shares as much as it can between a sweep's combinations. It makes

1. an index of each mark's nearest neighbours, for each shape_weight;
2. from that a survey of which marks join, for each epsilon;
3. from that the labels, for each min_samples.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.algorithm import CACHED_KEYS, Algorithm, Axes, Labeller, SharedCache, on_distances
from crowdsweep_common.grid import MAX_LENGTH, MIN_SAMPLES, SHAPE_WEIGHT, Axis, Combination, Ranges, spreads
from crowdsweep_common.lazy import LateModule
from crowdsweep_common.memory import require_memory
from crowdsweep_common.shapes.nearby import distance_table
from crowdsweep_common.study.marks import Marks

if TYPE_CHECKING:
    from crowdsweep_common.clustering import dbscan_kernels as kernels
    from crowdsweep_common.shapes import search_kernels
else:
    kernels = LateModule("crowdsweep_common.clustering.dbscan_kernels")
    search_kernels = LateModule("crowdsweep_common.shapes.search_kernels")

EPSILON = Axis(
    "epsilon",
    "The distance within which marks are neighbours",
    default="4:24:2",
    auto=spreads(0.25, 0.32, 0.4, 0.5, 0.63, 0.8, 1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.3, 8),
    below=MAX_LENGTH,
)
_AXES = Axes(
    lengths=(MIN_SAMPLES, EPSILON, SHAPE_WEIGHT),
    overlaps=(replace(MIN_SAMPLES, default="2:6"), replace(EPSILON, default="0.2:0.8:0.05", auto=None, below=1)),
)


def dbscan_labels(distances: Floats, min_samples: int, epsilon: float) -> Integers:
    """The definition, for one image."""
    from sklearn import cluster

    np.fill_diagonal(distances, 0)  # A mark is its own neighbour, though rounding can lift a shape's distance above 0.
    return np.asarray(cluster.DBSCAN(eps=epsilon, min_samples=min_samples, metric="precomputed").fit_predict(distances))


def _prepare_compiled(marks: Marks, ranges: Ranges) -> Labeller:
    least_epsilon = min(ranges["epsilon"])
    most_epsilon = max(ranges["epsilon"])
    least_samples = int(min(ranges["min_samples"]))
    most_samples = int(max(ranges["min_samples"]))
    depth = _index_depth(marks, ranges)
    size = len(marks)
    indexer = _Indexer(marks, depth, least_epsilon, most_epsilon)
    index_for = SharedCache(marks, indexer.allocate, indexer.fill)

    @lru_cache(CACHED_KEYS)
    def survey_for(shape_weight: float, epsilon: float) -> tuple[Integers, Integers, Integers]:
        index = index_for(float(shape_weight))
        survey = kernels.make_survey(size, depth)
        kernels.take_survey(index, _limit_for(marks, epsilon), least_samples, np.empty(size, np.uint32), survey)
        return index.neighbours, survey.marks, survey.ends

    def label(combination: Combination) -> Integers:
        epsilon = combination["epsilon"]
        min_samples = int(combination["min_samples"])
        if not (least_epsilon <= epsilon <= most_epsilon and least_samples <= min_samples <= most_samples):
            raise ValueError(f"{combination} lies outside the grid's ranges, {ranges}.")
        neighbours, surveyed, ends = survey_for(combination.get("shape_weight", 1), epsilon)
        room = np.empty(size, np.uint32)
        labels = np.empty(size + 1, np.int32)
        kernels.label_images(marks.starts, neighbours, surveyed, ends, min(min_samples, depth), room, labels)
        return labels[:size]

    return label


class _Indexer:
    """Builds the neighbour index in the way that suits the shape, for any epsilon between two."""

    def __init__(self, marks: Marks, depth: int, least_epsilon: float, most_epsilon: float) -> None:
        self._marks = marks
        self._depth = depth
        self._floor = _limit_for(marks, least_epsilon)
        self._limit = _limit_for(marks, most_epsilon)
        if marks.shape.is_position:
            self._by_x = marks.order_by(marks.xy[:, 0])
            self._by_y = marks.order_by(marks.xy[:, 1])
        elif not marks.shape.formulas:
            images = marks.image_of_mark()
            self._table = distance_table(
                marks.shape, marks.geometry, images, most_epsilon, compiled=True, names=marks.names
            )

    def allocate(self) -> kernels.NeighbourIndex:
        return kernels.make_index(len(self._marks), self._depth)

    def fill(self, index: kernels.NeighbourIndex, images: range, shape_weight: float) -> None:
        marks = self._marks
        starts = marks.starts[images.start : images.stop + 1]
        most_marks = int(np.diff(starts).max())
        bench = kernels.make_workbench(most_marks, self._depth)
        if marks.shape.is_position:
            points = kernels.Points(marks.geometry, self._by_x, self._by_y)
            bands = kernels.make_bands(most_marks)
            kernels.index_points(starts, points, shape_weight, self._floor, self._limit, bands, bench, index)
        elif marks.shape.formulas:
            geometry = marks.geometry[starts[0] : starts[-1]]
            forest = search_kernels.plant_forest(marks.shape.formulas, starts - starts[0], geometry)
            kernels.index_forest(starts, forest, self._floor, self._limit, bench, index)
        else:
            kernels.index_table(starts, self._table, self._floor, self._limit, bench, index)


def _limit_for(marks: Marks, epsilon: float) -> float:
    """What the kernels compare distances with. For points they work with squares, and take no roots."""
    if marks.shape.is_position:
        return largest_square_within(epsilon)
    return float(epsilon)


def largest_square_within(epsilon: float) -> float:
    """The largest float whose rounded root is at most epsilon."""
    square = float(epsilon) * epsilon
    while math.sqrt(square) > epsilon:
        square = math.nextafter(square, 0)
    while math.sqrt(math.nextafter(square, math.inf)) <= epsilon:
        square = math.nextafter(square, math.inf)
    return square


def _index_depth(marks: Marks, ranges: Ranges) -> int:
    """How many neighbours the index keeps for a mark. Past the largest image, more change nothing."""
    return max(2, min(int(max(ranges["min_samples"])), int(marks.sizes.max()) + 1))


def _check_memory(marks: Marks, ranges: Ranges) -> None:
    bytes_per_mark = 12 * _index_depth(marks, ranges) + 28  # For an index and a survey.
    purpose = f"Keeping {max(ranges['min_samples']):,} neighbours for each of {len(marks):,} marks"
    require_memory(CACHED_KEYS * bytes_per_mark * len(marks), purpose, "Lower the largest --min-samples.")


DBSCAN = Algorithm(
    name="dbscan",
    title="DBSCAN",
    method="DBSCAN (Ester et al. 1996)",
    axes=_AXES,
    prepare=on_distances(dbscan_labels),
    prepare_compiled=_prepare_compiled,
    check_memory=_check_memory,
    cached_by=("shape_weight",),
    then_by=("epsilon",),
)

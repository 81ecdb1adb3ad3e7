"""DBSCAN on every image at once, with scikit-learn's labels and no distance matrix."""

import math
from functools import lru_cache

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.algorithm import CACHED_KEYS, Labeller, SharedCache
from crowdsweep_common.clustering.dbscan_kernels import (
    NeighbourIndex,
    Survey,
    index_points,
    index_shapes,
    index_table,
    label_images,
    make_bands,
    make_workbench,
    take_survey,
)
from crowdsweep_common.grid import Combination, Ranges
from crowdsweep_common.shapes.nearby import distance_table
from crowdsweep_common.shapes.search_kernels import plant_forest
from crowdsweep_common.shapes.shape import with_twin
from crowdsweep_common.study.marks import Marks


def largest_square_within(epsilon: float) -> float:
    """The largest float whose rounded root is at most epsilon, so that kernels take no roots."""
    square = float(epsilon) * epsilon
    while math.sqrt(square) > epsilon:
        square = math.nextafter(square, 0)
    while math.sqrt(math.nextafter(square, math.inf)) <= epsilon:
        square = math.nextafter(square, math.inf)
    return square


def _limit_for(marks: Marks, epsilon: float) -> float:
    return largest_square_within(epsilon) if marks.shape.is_position else float(epsilon)


class _Indexer:
    def __init__(self, marks: Marks, depth: int, epsilons: tuple[float, float]) -> None:
        self._marks, self._depth = marks, depth
        self._limits = _limit_for(marks, epsilons[0]), _limit_for(marks, epsilons[1])
        if marks.shape.is_position:
            self._orders = marks.order_by(marks.xy[:, 0]), marks.order_by(marks.xy[:, 1])
        elif not marks.shape.twin:
            self._table = distance_table(marks.shape, marks.geometry, marks.image_of_mark(), epsilons[1], compiled=True)

    def allocate(self) -> NeighbourIndex:
        depth, size = self._depth, len(self._marks)
        return NeighbourIndex(
            np.zeros((depth, size), np.uint32), np.zeros((depth, size)), np.empty(size, np.uint32), np.empty(size)
        )

    def fill(self, index: NeighbourIndex, images: range, weight: float) -> None:
        marks, starts = self._marks, self._marks.starts[images.start : images.stop + 1]
        most = int(np.diff(starts).max())
        bench = make_workbench(most, self._depth)
        if marks.shape.is_position:
            index_points(starts, marks.geometry, *self._orders, weight, *self._limits, make_bands(most), bench, index)
        elif not marks.shape.twin:
            index_table(starts, self._table, *self._limits, bench, index)
        else:
            forest = plant_forest(with_twin(marks.shape), starts - starts[0], marks.geometry[starts[0] : starts[-1]])
            index_shapes(starts, forest, *self._limits, bench, index)


def prepare(marks: Marks, ranges: Ranges, depth: int) -> Labeller:
    least, most = min(ranges["epsilon"]), max(ranges["epsilon"])
    fewest, deepest = int(min(ranges["min_samples"])), max(ranges["min_samples"])
    indexer, size = _Indexer(marks, depth, (least, most)), len(marks)
    index_for = SharedCache(marks, indexer.allocate, indexer.fill)

    @lru_cache(CACHED_KEYS)
    def survey_for(weight: float, epsilon: float) -> tuple[Integers, Integers, Integers]:
        index, survey = index_for(float(weight)), Survey(np.empty((4, size), np.uint32), np.zeros(depth + 1, np.int64))
        take_survey(index, _limit_for(marks, epsilon), fewest, np.empty(size, np.uint32), survey)
        return index.neighbours, *survey

    def label(combination: Combination) -> Integers:
        epsilon, min_samples = combination["epsilon"], int(combination["min_samples"])
        if not (least <= epsilon <= most and fewest <= min_samples <= deepest):
            raise ValueError(f"{combination} lies outside the grid's ranges, {ranges}.")
        surveyed, labels = survey_for(combination.get("shape_weight", 1), epsilon), np.empty(size + 1, np.int32)
        label_images(marks.starts, *surveyed, min(min_samples, depth), np.empty(size, np.uint32), labels)
        return labels[:size]

    return label

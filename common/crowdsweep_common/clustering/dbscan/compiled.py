"""DBSCAN on every image at once, with scikit-learn's labels and no distance matrix."""

import math
from functools import lru_cache

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.cache import SharedCache
from crowdsweep_common.clustering.dbscan.index_kernels import NeighbourIndex, make_workbench
from crowdsweep_common.clustering.dbscan.label_kernels import label_images
from crowdsweep_common.clustering.dbscan.point_kernels import index_points, make_bands
from crowdsweep_common.clustering.dbscan.shape_kernels import index_shapes, index_table
from crowdsweep_common.grid import Combination, Ranges
from crowdsweep_common.kernels.forest import plant_forest
from crowdsweep_common.shapes.nearby import distance_table
from crowdsweep_common.shapes.twin import with_twin
from crowdsweep_common.study.marks import Marks


@lru_cache(1024)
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


class CompiledDbscan:
    """Labels any combination within `ranges`. Threads may share one."""

    def __init__(self, marks: Marks, ranges: Ranges, depth: int) -> None:
        self._marks, self._depth = marks, depth
        self._bounds = {name: (min(values), max(values)) for name, values in ranges.items()}
        self._most_marks = int(marks.sizes.max())
        indexer = _Indexer(marks, self._depth, self._bounds["epsilon"])
        self._index_for = SharedCache(marks, indexer.allocate, indexer.fill)

    def __call__(self, combination: Combination) -> Integers:
        if any(not low <= combination[name] <= high for name, (low, high) in self._bounds.items()):
            raise ValueError(f"{combination} lies outside the grid's ranges, {self._bounds}.")
        index = self._index_for(float(combination.get("shape_weight", 1)))
        marks, labels = self._marks, np.empty(len(self._marks), np.int32)
        min_samples = min(int(combination["min_samples"]), self._depth)
        parents, selected = np.empty(self._most_marks, np.uint32), np.empty(self._most_marks, np.uint32)
        limit = _limit_for(marks, combination["epsilon"])
        label_images(marks.starts, index, min_samples, limit, parents, selected, labels)
        return labels

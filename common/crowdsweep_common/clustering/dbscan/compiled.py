"""DBSCAN on every image at once, with scikit-learn's labels and no distance matrix."""

import math

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.cache import SharedCache
from crowdsweep_common.clustering.dbscan.definition import index_depth
from crowdsweep_common.clustering.dbscan.label_kernels import label_images
from crowdsweep_common.clustering.dbscan.neighbour_kernels import Bands, NeighbourIndex, index_images
from crowdsweep_common.grid import Combination, Ranges
from crowdsweep_common.study.marks import Marks


def largest_square_within(epsilon: float) -> float:
    """The largest float whose rounded root is at most epsilon, so that kernels take no roots."""
    square = float(epsilon) * epsilon
    while math.sqrt(square) > epsilon:
        square = math.nextafter(square, 0)
    while math.sqrt(math.nextafter(square, math.inf)) <= epsilon:
        square = math.nextafter(square, math.inf)
    return square


class CompiledDbscan:
    """Labels any combination within `ranges`. Threads may share one."""

    def __init__(self, marks: Marks, ranges: Ranges) -> None:
        self._marks, self._ranges = marks, ranges
        self._most_marks = int(marks.sizes.max())
        self._depth = index_depth(marks, ranges)
        self._orders = marks.order_by(marks.xy[:, 0]), marks.order_by(marks.xy[:, 1])
        self._limits = largest_square_within(min(ranges["epsilon"])), largest_square_within(max(ranges["epsilon"]))
        self._index_for = SharedCache(marks, self._empty_index, self._fill_index)

    def _empty_index(self) -> NeighbourIndex:
        depth, size = self._depth, len(self._marks)
        return NeighbourIndex(
            np.empty((depth, size), np.uint32), np.empty((depth, size)), np.empty(size, np.uint32), np.empty(size)
        )

    def _fill_index(self, index: NeighbourIndex, images: range, weight: float) -> None:
        starts = self._marks.starts[images.start : images.stop + 1]
        most, depth = int(np.diff(starts).max()), self._depth
        bands = Bands(
            band=np.empty(most, np.int64),
            band_starts=np.empty(most + 3, np.int64),
            mark=np.empty(most, np.uint32),
            x=np.empty(most),
            y=np.empty(most),
            windows=np.empty((most, 3, 3), np.int64),
            skip=np.empty(most + 1, np.uint32),
            core=np.empty(most),
            tree=np.empty(2 * most),
            best=np.empty(depth),
            best_marks=np.empty(depth, np.uint32),
        )
        index_images(starts, self._marks.geometry, *self._orders, float(weight), *self._limits, bands, index)

    def __call__(self, combination: Combination) -> Integers:
        if any(not min(self._ranges[name]) <= value <= max(self._ranges[name]) for name, value in combination.items()):
            raise ValueError(f"{combination} lies outside the grid's ranges, {self._ranges}.")
        index = self._index_for(combination["shape_weight"])
        starts, labels = self._marks.starts, np.empty(len(self._marks), np.int32)
        min_samples = min(int(combination["min_samples"]), self._depth)
        limit = largest_square_within(combination["epsilon"])
        parents, selected = np.empty(self._most_marks, np.uint32), np.empty(self._most_marks, np.uint32)
        label_images(starts, index, min_samples, limit, parents, selected, labels)
        return labels

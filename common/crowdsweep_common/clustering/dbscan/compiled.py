"""DBSCAN on every image at once, with scikit-learn's labels and no distance matrix."""

import math
import threading
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.dbscan.definition import index_depth
from crowdsweep_common.clustering.dbscan.label_kernels import label_images, require_volunteers
from crowdsweep_common.clustering.dbscan.neighbour_kernels import Bands, NeighbourIndex, index_images
from crowdsweep_common.grid import Combination, Ranges
from crowdsweep_common.study.marks import Marks

# Combinations come one shape_weight after another; the second index covers the changeover.
_CACHED_INDEXES = 2
_BLOCKS = 16


def largest_square_within(epsilon: float) -> float:
    """The largest float whose rounded root is at most epsilon, so that kernels take no roots."""
    square = float(epsilon) * epsilon
    while math.sqrt(square) > epsilon:
        square = math.nextafter(square, 0)
    while math.sqrt(math.nextafter(square, math.inf)) <= epsilon:
        square = math.nextafter(square, math.inf)
    return square


class _SharedIndex:
    """An index that all the threads which need it build together, a block of images each."""

    def __init__(
        self, marks: Marks, orders: tuple[Integers, Integers], depth: int, limits: tuple[float, float], weight: float
    ) -> None:
        size = len(marks.xy)
        self._index = NeighbourIndex(
            np.empty((depth, size), np.uint32), np.empty((depth, size)), np.empty(size, np.uint32), np.empty(size)
        )
        self._starts = marks.starts
        self._arguments = (marks.xy, *orders, float(weight), *limits)
        cuts = np.searchsorted(marks.starts, np.linspace(0, size, _BLOCKS + 1)).tolist()
        self._unbuilt = {block: threading.Lock() for block in pairwise(cuts) if block[0] < block[1]}

    def finished(self) -> NeighbourIndex:
        for wait in (False, True):
            for block, lock in self._unbuilt.copy().items():
                if lock.acquire(blocking=wait):
                    try:
                        if block in self._unbuilt:
                            self._build(*block)
                            del self._unbuilt[block]
                    finally:
                        lock.release()
        return self._index

    def _build(self, first_image: int, end_image: int) -> None:
        starts = self._starts[first_image : end_image + 1]
        most, depth = int(np.diff(starts).max()), len(self._index.distances)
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
        index_images(starts, *self._arguments, bands, self._index)


class CompiledDbscan:
    """Labels any combination within `ranges`. Threads may share one."""

    def __init__(self, marks: Marks, ranges: Ranges) -> None:
        self._marks, self._ranges = marks, ranges
        self._most_marks = int(marks.sizes.max())
        self._depth = index_depth(marks, ranges)
        orders = marks.order_by(marks.xy[:, 0]), marks.order_by(marks.xy[:, 1])
        limits = largest_square_within(min(ranges["epsilon"])), largest_square_within(max(ranges["epsilon"]))
        self._index_for = lru_cache(_CACHED_INDEXES)(partial(_SharedIndex, marks, orders, self._depth, limits))
        self._lock = threading.Lock()
        self._by_user = marks.order_by(marks.users) if "min_volunteers" in ranges else None

    def __call__(self, combination: Combination) -> Integers:
        if any(not min(self._ranges[name]) <= value <= max(self._ranges[name]) for name, value in combination.items()):
            raise ValueError(f"{combination} lies outside the grid's ranges, {self._ranges}.")
        with self._lock:
            shared = self._index_for(combination["shape_weight"])
        starts, labels = self._marks.starts, np.empty(len(self._marks.xy), np.int32)
        min_samples = min(int(combination["min_samples"]), self._depth)
        limit = largest_square_within(combination["epsilon"])
        parents, selected = np.empty(self._most_marks, np.uint32), np.empty(self._most_marks, np.uint32)
        label_images(starts, shared.finished(), min_samples, limit, parents, selected, labels)
        least = int(combination.get("min_volunteers", 1))
        if least > 1 and self._by_user is not None:
            scratch = np.empty((2, self._most_marks + 1), np.int64)
            require_volunteers(starts, self._marks.users, self._by_user, least, scratch, labels)
        return labels

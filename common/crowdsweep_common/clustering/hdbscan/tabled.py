"""Prim's walk, exactly as `plain` takes it, from a table of distances."""

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item
from crowdsweep_common.clustering.hdbscan.hierarchy_kernels import Hierarchy
from crowdsweep_common.kernels.jit import kernel
from crowdsweep_common.kernels.tournament import lower, take_cheapest
from crowdsweep_common.shapes.nearby import DistanceTable, distance_table
from crowdsweep_common.study.marks import Marks


@kernel
def _walk(
    starts: Integers, table: DistanceTable, cores: Floats, farthest: float, queue: Floats, hierarchy: Hierarchy
) -> None:
    """The tournament has a power of 2 of leaves, so a tie goes to the earlier mark. It starts and ends empty."""
    for image in range(len(starts) - 1):
        first, end, leaves = starts[image], starts[image + 1], 1
        while leaves < end - first:
            leaves *= 2
        for mark in range(end - first):
            lower(queue, leaves + mark, farthest)
        for position in range(first, end):
            hierarchy.steps[position] = queue[1]
            hierarchy.walk[position] = mark = take_cheapest(queue, leaves)
            for pair in range(table.starts[first + mark], table.starts[first + mark + 1]):
                other = table.others[pair]
                if queue[leaves + other - first] < np.inf:
                    lower(queue, leaves + other - first, max(table.distances[pair], cores[first + mark], cores[other]))


class TabledWalks:
    def __init__(self, marks: Marks) -> None:
        self._marks = marks
        self._table = table = distance_table(marks.shape, marks.geometry, marks.image_of_mark(), np.inf, compiled=True)
        self._rising = np.append(table.distances[np.lexsort((table.distances, run_of_item(table.starts)))], 0)

    def __call__(self, hierarchy: Hierarchy, images: range, weight: float, min_samples: int) -> None:
        starts, farthest = self._marks.starts[images.start : images.stop + 1], self._marks.shape.farthest
        cores, own = np.zeros(len(self._marks)), slice(starts[0], starts[-1])
        if min_samples > 1:  # A mark is its own nearest.
            places = self._table.starts[own] + min_samples - 2
            cores[own] = np.where(
                places < self._table.starts[1:][own], self._rising.take(places, mode="clip"), farthest
            )
        _walk(starts, self._table, cores, farthest, np.full(4 * np.diff(starts).max() + 2, np.inf), hierarchy)

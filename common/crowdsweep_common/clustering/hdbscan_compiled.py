"""HDBSCAN on every image at once, with the labels of `plain` and no distance matrix."""

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item
from crowdsweep_common.clustering.algorithm import SharedCache
from crowdsweep_common.clustering.hdbscan_kernels import (
    CLUSTER,
    STRETCH,
    Condensed,
    Hierarchy,
    Unvisited,
    find_cores,
    find_cuts,
    label_images,
    make_frontier,
    walk_by_scanning,
    walk_by_searching,
)
from crowdsweep_common.compiler import kernel
from crowdsweep_common.grid import Combination
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.shapes.nearby import DistanceTable, distance_table
from crowdsweep_common.shapes.search_kernels import lower, make_nearest, plant_forest, take_cheapest
from crowdsweep_common.shapes.shape import with_twin
from crowdsweep_common.study.marks import Marks

# Prim's walk, exactly as `plain` takes it, from a table of distances.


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


class _MeasuredWalks:
    """For shapes that kernels can measure."""

    def __init__(self, marks: Marks, ranks: range) -> None:
        shape = with_twin(marks.shape)
        forest = plant_forest(shape, marks.starts, marks.geometry)
        farthest = shape.farthest  # No search needs to find what is so far away.
        self._marks, self._forest, self._ranks, self._farthest = marks, forest, ranks, farthest
        self._twin = shape.twin

        def fill_cores(cores: Floats, images: range, weight: float) -> None:
            find_cores(forest, (images.start, images.stop), weight, farthest, make_nearest(ranks[-1]), cores)

        self._cores_for = SharedCache(marks, lambda: np.empty((len(ranks), len(marks))), fill_cores)

    def __call__(self, hierarchy: Hierarchy, images: range, weight: float, min_samples: int) -> None:
        cores = self._cores_for(weight)[self._ranks.index(min_samples)]
        starts = self._marks.starts[images.start : images.stop + 1]
        scanned = np.diff(starts) <= self._twin.most_scanned
        if scanned.any():
            self._scan(starts[:-1][scanned], starts[1:][scanned], cores, weight, hierarchy)
        for image in np.compress(~scanned, images).tolist():
            frontier = make_frontier(self._forest, image, self._farthest)
            walk_by_searching(self._forest, image, cores, weight, self._farthest, frontier, hierarchy)

    def _scan(self, firsts: Integers, ends: Integers, cores: Floats, weight: float, hierarchy: Hierarchy) -> None:
        records, most = self._twin.records(self._marks.geometry), (ends - firsts).max()
        cheapest = np.empty(most)
        unvisited = Unvisited(
            np.empty(most, records.dtype), np.empty(most, np.int64), np.empty(most), cheapest, cheapest.view(np.int64)
        )
        walk_by_scanning(firsts, ends, records, cores, weight, unvisited, hierarchy)


class CompiledHdbscan:
    """Labels any combination whose min_samples is among `ranks`, or past the largest image. Threads may share one."""

    def __init__(self, marks: Marks, ranks: range) -> None:
        self._marks, self._most_marks = marks, (most := int(marks.sizes.max()))
        walk = _MeasuredWalks(marks, ranks) if marks.shape.twin else TabledWalks(marks)

        def allocate() -> Hierarchy:
            return Hierarchy(
                np.empty(len(marks), np.uint32), np.empty(len(marks)), np.empty((len(marks), 2), np.uint32)
            )

        def fill(hierarchy: Hierarchy, images: range, weight: float, min_samples: int) -> None:
            walk(hierarchy, images, weight, min_samples)
            find_cuts(marks.starts[images.start : images.stop + 1], hierarchy, np.empty(most, np.uint32))

        self._hierarchy_for = SharedCache(marks, allocate, fill)

    def __call__(self, combination: Combination) -> Integers:
        labels, most = np.full(len(self._marks), NOISE, np.int32), self._most_marks
        sizes = int(combination["min_cluster_size"]), int(combination["min_samples"])
        if max(sizes) <= most:
            hierarchy = self._hierarchy_for(float(combination.get("shape_weight", 1)), sizes[1])
            epsilon = float(combination.get("cluster_selection_epsilon", 0))
            condensed = Condensed(np.empty(most, CLUSTER), np.empty(most, STRETCH), np.empty(most))
            label_images(self._marks.starts, hierarchy, *sizes, epsilon, condensed, labels)
        return labels

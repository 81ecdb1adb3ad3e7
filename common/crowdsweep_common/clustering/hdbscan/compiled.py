"""HDBSCAN on every image at once, with the labels of `plain` and no distance matrix."""

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.cache import SharedCache
from crowdsweep_common.clustering.hdbscan.core_kernels import find_cores
from crowdsweep_common.clustering.hdbscan.hierarchy_kernels import Hierarchy, Unvisited, find_cuts, walk_by_scanning
from crowdsweep_common.clustering.hdbscan.label_kernels import CLUSTER, STRETCH, Condensed, label_images
from crowdsweep_common.clustering.hdbscan.search_kernels import make_frontier, walk_by_searching
from crowdsweep_common.clustering.hdbscan.tabled import TabledWalks
from crowdsweep_common.grid import Combination
from crowdsweep_common.kernels.forest import plant_forest
from crowdsweep_common.kernels.nearest import make_nearest
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.shapes.twin import with_twin
from crowdsweep_common.study.marks import Marks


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

"""HDBSCAN: scikit-learn's, on the shape's distance, allowing a single cluster, with tied edges in stable order.

The definition is written out here because scikit-learn has no option for that order, and because its
`cluster_selection_epsilon` raises a TypeError under NumPy 2.4. Every sum and comparison is made as it is there: a last
bit can decide a cluster.

Prim's algorithm *walks* through an image's marks. Every cluster of the hierarchy is then an unbroken *stretch* of that
walk, which is *cut* at its longest step. The compiled form gives the same labels with no distance matrix. It finds the
core distances for each shape_weight, the walk and its cuts for each min_samples, and the labels for each combination.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item
from crowdsweep_common.clustering.algorithm import CACHED_KEYS, Algorithm, Axes, Labeller, SharedCache, on_distances
from crowdsweep_common.errors import counted
from crowdsweep_common.grid import (
    MAX_LENGTH,
    MIN_SAMPLES,
    SHAPE_WEIGHT,
    Axis,
    Combination,
    Ranges,
    numbers_of_marks,
    spreads,
)
from crowdsweep_common.lazy import LateModule
from crowdsweep_common.memory import require_memory
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.shapes.nearby import distance_table
from crowdsweep_common.shapes.shape import formulas_of
from crowdsweep_common.study.marks import Marks

if TYPE_CHECKING:
    from crowdsweep_common.clustering import hdbscan_kernels as kernels
    from crowdsweep_common.shapes import search_kernels
else:
    kernels = LateModule("crowdsweep_common.clustering.hdbscan_kernels")
    search_kernels = LateModule("crowdsweep_common.shapes.search_kernels")

MIN_CLUSTER_SIZE = Axis(
    "min_cluster_size",
    "The fewest marks in an object",
    default="3:9",
    auto=numbers_of_marks,
    whole=True,
    above=1,
)
SELECTION_EPSILON = Axis(
    "cluster_selection_epsilon",
    "The distance below which a group is not split",
    neutral=0,
    below=MAX_LENGTH,
    closed=True,
)
_AXES = Axes(
    lengths=(MIN_CLUSTER_SIZE, MIN_SAMPLES, SHAPE_WEIGHT, replace(SELECTION_EPSILON, auto=spreads(0, 1, 2))),
    overlaps=(MIN_CLUSTER_SIZE, replace(MIN_SAMPLES, default="2:6"), replace(SELECTION_EPSILON, below=1)),
)


# The definition


@dataclass(eq=False)
class _Cluster:
    """A node of the condensed tree. A density is 1 / distance, which the literature calls lambda."""

    # Its marks at birth, as positions in the walk.
    stretch: slice
    birth: float = 0.0
    # The density at which it splits or loses its last marks.
    death: float = 0.0
    stability: float = 0.0
    children: list[_Cluster] = field(default_factory=list)


def hdbscan_labels(
    distances: Floats, min_cluster_size: int, min_samples: int, cluster_selection_epsilon: float = 0
) -> Integers:
    """The labels of one image."""
    labels = np.full(len(distances), NOISE)
    if len(distances) < max(min_cluster_size, min_samples):
        return labels
    walk, steps = _walk(distances, min_samples)
    clusters, leaves_at = _condense(steps, min_cluster_size)
    chosen = _choose(clusters, cluster_selection_epsilon)
    root = clusters[0]
    if chosen == [root]:  # A lone cluster keeps only its densest marks.
        threshold = 1 / cluster_selection_epsilon if cluster_selection_epsilon else root.death
        labels[walk[leaves_at >= threshold]] = 0
        return labels
    for number, cluster in enumerate(chosen):  # One that lies within another comes later.
        if cluster is not root:
            labels[walk[cluster.stretch]] = number
    return labels


def _walk(distances: Floats, min_samples: int) -> tuple[Integers, Floats]:
    """Prim's algorithm under mutual reachability, from the first mark, taking the earlier mark on a tie.

    Gives the marks as they are met, and the steps between them. This path is scikit-learn's spanning tree.
    """
    cores = np.partition(distances, min_samples - 1, axis=1)[:, min_samples - 1].copy()
    cheapest = np.full(len(distances), np.inf)
    walk = [0]
    steps = []
    while len(walk) < len(distances):
        mark = walk[-1]
        own_core = cores[mark]
        cores[mark] = np.inf  # So that no step leads back to it.
        cheapest[mark] = np.inf
        cheapest = np.minimum(cheapest, np.maximum(distances[mark], np.maximum(cores, own_core)))
        walk.append(int(cheapest.argmin()))
        steps.append(cheapest[walk[-1]])
    return np.array(walk), np.array(steps)


def _condense(steps: Floats, min_cluster_size: int) -> tuple[list[_Cluster], Floats]:
    """Cut the walk again and again, breadth first, at the longest step of a stretch: the last of them on a tie.

    Gives the clusters as they arise, and the density at which each position leaves its last one.
    """
    leaves_at = np.zeros(len(steps) + 1)
    root = _Cluster(slice(0, len(leaves_at)))
    clusters = [root]
    uncut = deque([(root, root.stretch)])
    while uncut:
        cluster, stretch = uncut.popleft()
        steps_backwards = steps[stretch.start : stretch.stop - 1][::-1]
        cut = stretch.stop - 1 - int(steps_backwards.argmax())
        density = _inverse(float(steps[cut - 1]))
        cluster.death = density
        parts = [slice(stretch.start, cut), slice(cut, stretch.stop)]
        splits = all(part.stop - part.start >= min_cluster_size for part in parts)
        for part in parts:
            size = part.stop - part.start
            if splits:
                cluster.stability += (density - cluster.birth) * size
                child = _Cluster(part, birth=density)
                clusters.append(child)
                cluster.children.append(child)
                uncut.append((child, part))
            elif size >= min_cluster_size:
                uncut.append((cluster, part))
            else:
                leaves_at[part] = density
                for _ in range(size):  # One by one, as a product would round differently.
                    cluster.stability += density - cluster.birth
    return clusters, leaves_at


def _choose(clusters: list[_Cluster], epsilon: float) -> list[_Cluster]:
    """By excess of mass. One that arose below epsilon gives way to its nearest ancestor that arose above it."""
    best_stability: dict[_Cluster, float] = {}
    divided = set()
    for cluster in reversed(clusters):
        of_children = sum(best_stability[child] for child in cluster.children)
        best_stability[cluster] = cluster.stability
        if of_children > cluster.stability:
            best_stability[cluster] = of_children
            divided.add(cluster)

    chosen = set()
    undecided = [(clusters[0], clusters[0])]
    while undecided:
        cluster, ancestor = undecided.pop()
        arose_at = _inverse(cluster.birth)
        if cluster in divided:
            if arose_at > epsilon:
                ancestor = cluster
            undecided += [(child, ancestor) for child in cluster.children]
        elif arose_at < epsilon:
            chosen.add(ancestor)
        else:
            chosen.add(cluster)
    return [cluster for cluster in clusters if cluster in chosen]


def _inverse(value: float) -> float:
    return 1 / value if value else math.inf


# The compiled form


def _prepare_compiled(marks: Marks, ranges: Ranges) -> Labeller:
    most_marks = int(marks.sizes.max())
    walker: _MeasuringWalker | _TableWalker
    if marks.shape.formulas:
        walker = _MeasuringWalker(marks, _core_ranks(marks, ranges))
    else:
        walker = _TableWalker(marks)

    def fill(hierarchy: kernels.Hierarchy, images: range, shape_weight: float, min_samples: int) -> None:
        walker.walk(hierarchy, images, shape_weight, min_samples)
        starts = marks.starts[images.start : images.stop + 1]
        kernels.find_cuts(starts, hierarchy, np.empty(most_marks, np.uint32))

    hierarchy_for = SharedCache(marks, lambda: kernels.make_hierarchy(len(marks)), fill)

    def label(combination: Combination) -> Integers:
        min_cluster_size = int(combination["min_cluster_size"])
        min_samples = int(combination["min_samples"])
        epsilon = float(combination.get("cluster_selection_epsilon", 0))
        labels = np.full(len(marks), NOISE, np.int32)
        if max(min_cluster_size, min_samples) <= most_marks:
            hierarchy = hierarchy_for(float(combination.get("shape_weight", 1)), min_samples)
            condensed = kernels.make_condensed(most_marks)
            kernels.label_images(marks.starts, hierarchy, min_cluster_size, min_samples, epsilon, condensed, labels)
        return labels

    return label


class _MeasuringWalker:
    """Takes Prim's walk for shapes that kernels can measure, for any min_samples among `ranks`."""

    def __init__(self, marks: Marks, ranks: range) -> None:
        self._marks = marks
        self._ranks = ranks
        self._formulas = formulas_of(marks.shape)
        forest = search_kernels.plant_forest(self._formulas, marks.starts, marks.geometry)
        self._forest = forest

        def fill_cores(cores: Floats, images: range, shape_weight: float) -> None:
            nearest = search_kernels.make_nearest(ranks[-1])
            kernels.find_cores(forest, images.start, images.stop, shape_weight, marks.shape.farthest, nearest, cores)

        self._cores_for = SharedCache(marks, lambda: np.empty((len(ranks), len(marks))), fill_cores)

    def walk(self, hierarchy: kernels.Hierarchy, images: range, shape_weight: float, min_samples: int) -> None:
        cores = self._cores_for(shape_weight)[self._ranks.index(min_samples)]
        starts = self._marks.starts[images.start : images.stop + 1]
        is_small = np.diff(starts) <= self._formulas.most_scanned
        if is_small.any():
            firsts = starts[:-1][is_small]
            ends = starts[1:][is_small]
            records = self._formulas.records(self._marks.geometry)
            unvisited = kernels.make_unvisited(int((ends - firsts).max()), records.dtype)
            kernels.walk_by_scanning(firsts, ends, records, cores, shape_weight, unvisited, hierarchy)
        farthest = self._marks.shape.farthest
        for image in np.compress(~is_small, images).tolist():
            frontier = kernels.make_frontier(self._forest, image, farthest)
            kernels.walk_by_searching(self._forest, image, cores, shape_weight, farthest, frontier, hierarchy)


class _TableWalker:
    """Takes Prim's walk for the other shapes, from a table of their distances."""

    def __init__(self, marks: Marks) -> None:
        self._marks = marks
        self._table = distance_table(
            marks.shape, marks.geometry, marks.image_of_mark(), np.inf, compiled=True, names=marks.names
        )
        # Each mark's distances, nearest first.
        order = np.lexsort((self._table.distances, run_of_item(self._table.starts)))
        self._rising = self._table.distances[order]

    def walk(self, hierarchy: kernels.Hierarchy, images: range, shape_weight: float, min_samples: int) -> None:
        starts = self._marks.starts[images.start : images.stop + 1]
        rows = slice(starts[0], starts[-1])
        cores = np.zeros(len(self._marks))
        if min_samples > 1:  # A mark is its own nearest, and the table leaves it out.
            cores[rows] = self._nth_distances(rows, min_samples - 2)
        queue = np.full(4 * np.diff(starts).max() + 2, np.inf)
        kernels.walk_by_table(starts, self._table, cores, self._marks.shape.farthest, queue, hierarchy)

    def _nth_distances(self, rows: slice, rank: int) -> Floats:
        places = self._table.starts[rows] + rank
        is_listed = places < self._table.starts[1:][rows]
        distances = np.full(len(places), self._marks.shape.farthest)
        distances[is_listed] = self._rising[places[is_listed]]
        return distances


def _core_ranks(marks: Marks, ranges: Ranges) -> range:
    """The values of min_samples whose core distances are kept. Past the largest image, all is noise."""
    most = min(int(max(ranges["min_samples"])), int(marks.sizes.max()))
    return range(int(min(ranges["min_samples"])), most + 1)


def _check_memory(marks: Marks, ranges: Ranges) -> None:
    ranks = len(_core_ranks(marks, ranges))
    purpose = f"Keeping {ranks:,} core distances for each of {len(marks):,} marks"
    require_memory(CACHED_KEYS * 8 * ranks * len(marks), purpose, "Narrow the range of --min-samples.")


def _warn_of_lone_objects(combination: Combination, objects: Integers) -> str | None:
    """Only an image that is never split gives one object. It matters where those are over a twentieth of all."""
    alone = int((objects == 1).sum())
    if combination.get(SELECTION_EPSILON.name) or 20 * alone <= objects.sum():
        return None
    return (
        f"{alone:,} of the {counted(int(objects.sum()), 'object')} stood alone in an image. There HDBSCAN keeps only "
        "the densest marks, and can take strays for an object. To prevent both, set --cluster-selection-epsilon to "
        "about the width of an object's marks."
    )


HDBSCAN = Algorithm(
    name="hdbscan",
    title="HDBSCAN",
    method="HDBSCAN (Campello et al. 2013) as in scikit-learn, allowing a single cluster, with ties in a stable order",
    axes=_AXES,
    prepare=on_distances(hdbscan_labels),
    prepare_compiled=_prepare_compiled,
    check_memory=_check_memory,
    cached_by=("shape_weight", "min_samples"),
    version=2,
    warning=_warn_of_lone_objects,
)

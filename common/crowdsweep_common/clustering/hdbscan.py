"""HDBSCAN is scikit-learn's algorithm on the shape's distance, with tied edges in an order that no CPU changes."""

import math
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.algorithm import Algorithm, Axes, Labeller, on_distances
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
from crowdsweep_common.memory import require_memory
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.study.marks import Marks

# scikit-learn's HDBSCAN, allowing a single cluster, with the tree's tied edges in stable order.
#
# It is written out because scikit-learn has no option for that order, and because its `cluster_selection_epsilon`
# raises a TypeError under NumPy 2.4. Every sum and comparison is made as it is there: a last bit can decide a cluster.


@dataclass(eq=False)
class _Cluster:
    """A density is 1 / distance, which the literature calls lambda."""

    # Its marks at birth, as positions in the walk.
    stretch: slice
    birth: float = 0.0
    # The density at which it splits or loses its last marks.
    death: float = 0.0
    stability: float = 0.0
    children: list["_Cluster"] = field(default_factory=list)


def hdbscan_labels(
    distances: Floats, min_cluster_size: int, min_samples: int, cluster_selection_epsilon: float = 0
) -> Integers:
    labels = np.full(len(distances), NOISE)
    if len(distances) < max(min_cluster_size, min_samples):
        return labels
    walk, steps = _walk(distances, min_samples)
    clusters, leaves_at = _condense(steps, min_cluster_size)
    root, chosen = clusters[0], _choose(clusters, cluster_selection_epsilon)
    if chosen == [root]:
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
    walk, steps, cheapest = [0], [], np.full(len(distances), np.inf)
    while len(walk) < len(distances):
        mark = walk[-1]
        own_core, cores[mark], cheapest[mark] = cores[mark], np.inf, np.inf
        cheapest = np.minimum(cheapest, np.maximum(distances[mark], np.maximum(cores, own_core)))
        walk.append(int(cheapest.argmin()))
        steps.append(cheapest[walk[-1]])
    return np.array(walk), np.array(steps)


def _condense(steps: Floats, min_cluster_size: int) -> tuple[list[_Cluster], Floats]:
    """Cut the walk again and again, breadth first, at the longest step of a stretch: the last of them on a tie.

    Gives the clusters as they arise, and the density at which each position leaves its last one.
    """
    leaves_at = np.empty(len(steps) + 1)
    clusters = [_Cluster(slice(0, len(leaves_at)))]
    uncut = deque([(clusters[0], clusters[0].stretch)])
    while uncut:
        cluster, stretch = uncut.popleft()
        cut = stretch.stop - 1 - int(steps[stretch.start : stretch.stop - 1][::-1].argmax())
        cluster.death = density = _inverse(float(steps[cut - 1]))
        parts = slice(stretch.start, cut), slice(cut, stretch.stop)
        splits = all(part.stop - part.start >= min_cluster_size for part in parts)
        for part in parts:
            size = part.stop - part.start
            if splits:
                cluster.stability += (density - cluster.birth) * size
                clusters.append(_Cluster(part, birth=density))
                cluster.children.append(clusters[-1])
                uncut.append((clusters[-1], part))
            elif size >= min_cluster_size:
                uncut.append((cluster, part))
            else:
                leaves_at[part] = density
                for _ in range(size):
                    cluster.stability += density - cluster.birth
    return clusters, leaves_at


def _choose(clusters: list[_Cluster], epsilon: float) -> list[_Cluster]:
    """By excess of mass. One that arose below epsilon gives way to its nearest ancestor that arose above it."""
    most: dict[_Cluster, float] = {}
    divided = set()
    for cluster in reversed(clusters):
        most[cluster] = cluster.stability
        if (of_children := sum(most[child] for child in cluster.children)) > cluster.stability:
            most[cluster] = of_children
            divided.add(cluster)

    chosen, undecided = set(), [(clusters[0], clusters[0])]
    while undecided:
        cluster, ancestor = undecided.pop()
        arose_at = _inverse(cluster.birth)
        if cluster in divided:
            undecided += [(child, cluster if arose_at > epsilon else ancestor) for child in cluster.children]
        else:
            chosen.add(ancestor if arose_at < epsilon else cluster)
    return [cluster for cluster in clusters if cluster in chosen]


def _inverse(value: float) -> float:
    return 1 / value if value else math.inf


MIN_CLUSTER_SIZE = Axis(
    "min_cluster_size", "The fewest marks in an object", "3:9", auto=numbers_of_marks, whole=True, above=1
)
SELECTION_EPSILON = Axis(
    "cluster_selection_epsilon",
    "The distance below which a group is not split",
    neutral=0,
    below=MAX_LENGTH,
    closed=True,
)
_FOR_LENGTHS = MIN_CLUSTER_SIZE, MIN_SAMPLES, SHAPE_WEIGHT, replace(SELECTION_EPSILON, auto=spreads(0, 1, 2))
_FOR_OVERLAPS = MIN_CLUSTER_SIZE, replace(MIN_SAMPLES, default="2:6"), replace(SELECTION_EPSILON, below=1)


def _core_ranks(marks: Marks, ranges: Ranges) -> range:
    """The values of min_samples whose core distances are kept. Past the largest image, all is noise."""
    return range(int(min(ranges["min_samples"])), min(int(max(ranges["min_samples"])), int(marks.sizes.max())) + 1)


def _check_memory(marks: Marks, ranges: Ranges) -> None:
    ranks = len(_core_ranks(marks, ranges))
    purpose = f"Keeping {ranks:,} core distances for each of {len(marks):,} marks"
    require_memory(2 * 8 * ranks * len(marks), purpose, "Narrow the range of --min-samples.")


def _prepare_compiled(marks: Marks, ranges: Ranges) -> Labeller:
    from crowdsweep_common.clustering.hdbscan_compiled import CompiledHdbscan

    return CompiledHdbscan(marks, _core_ranks(marks, ranges))


def _caution(combination: Combination, objects: Integers) -> str | None:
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
    axes=Axes(_FOR_LENGTHS, _FOR_OVERLAPS),
    prepare=on_distances(hdbscan_labels),
    prepare_compiled=_prepare_compiled,
    check_memory=_check_memory,
    cached_by=("shape_weight", "min_samples"),
    version=2,
    caution=_caution,
)

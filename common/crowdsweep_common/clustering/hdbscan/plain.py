"""scikit-learn's HDBSCAN, allowing a single cluster, with the tree's tied edges in stable order.

It is written out because scikit-learn has no option for that order, and because its `cluster_selection_epsilon`
raises a TypeError under NumPy 2.4. Every sum and comparison is made as it is there: a last bit can decide a cluster.
"""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.scoring.objects import NOISE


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

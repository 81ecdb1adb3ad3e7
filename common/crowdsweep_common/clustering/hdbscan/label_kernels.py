"""Compiled labelling: from a hierarchy to the labels of one min_cluster_size. The terms are those of `plain`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.hdbscan.hierarchy_kernels import Hierarchy
from crowdsweep_common.kernels.jit import kernel, piece, signed
from crowdsweep_common.scoring.objects import NOISE

CLUSTER = np.dtype(
    [(name, np.float64) for name in ("birth", "death", "stability", "of_children")]
    + [(name, np.int64) for name in ("first", "end", "parent", "ancestor")]
    + [("divided", np.bool_), ("chosen", np.bool_)],
    align=True,
)
STRETCH = np.dtype([(name, np.int64) for name in ("cluster", "first", "cut", "end")])


class Condensed(NamedTuple):
    """Working space for one image. Each array has room for as many entries as it has marks."""

    # Of CLUSTER, parents before their children.
    clusters: NDArray[np.void]
    # Of STRETCH, in the order in which they are cut.
    stretches: NDArray[np.void]
    leaves_at: Floats


@piece
def _set_cluster(cluster: Any, parent: int, first: int, end: int, birth: float) -> None:
    cluster.parent, cluster.first, cluster.end, cluster.birth = parent, first, end, birth
    cluster.stability, cluster.of_children, cluster.chosen = 0.0, 0.0, False


@piece
def _set_stretch(stretch: Any, cluster: int, first: int, cut: int, end: int) -> None:
    stretch.cluster, stretch.first, stretch.cut, stretch.end = cluster, first, cut, end


@piece
def _condense(steps: Floats, cuts: Integers, min_cluster_size: int, condensed: Condensed) -> int:
    """Gives the number of clusters."""
    clusters, stretches, leaves_at = condensed
    zero = signed(0)
    _set_cluster(clusters[0], zero, zero, len(steps), 0.0)
    _set_stretch(stretches[0], zero, zero, cuts[0, 1], len(steps))
    count, done, queued = zero + 1, 0, 1
    while done < queued:
        stretch = stretches[done]
        done += 1
        cluster, cut = clusters[stretch.cluster], stretch.cut
        cluster.death = density = 1 / steps[cut]
        splits = min(cut - stretch.first, stretch.end - cut) >= min_cluster_size
        for side in range(2):
            first, end = (cut, stretch.end) if side else (stretch.first, cut)
            if end - first < min_cluster_size:
                for position in range(first, end):
                    leaves_at[position] = density
                    cluster.stability += density - cluster.birth
                continue
            _set_stretch(stretches[queued], count if splits else stretch.cluster, first, cuts[cut, side], end)
            queued += 1
            if splits:
                cluster.stability += (density - cluster.birth) * (end - first)
                _set_cluster(clusters[count], stretch.cluster, first, end, density)
                count += 1
    return count


@piece
def _choose(clusters: NDArray[np.void], epsilon: float) -> None:
    for number in range(len(clusters) - 1, -1, -1):
        cluster = clusters[number]
        cluster.divided = cluster.of_children > cluster.stability
        clusters[cluster.parent].of_children += cluster.of_children if cluster.divided else cluster.stability
    clusters[0].chosen, clusters[0].ancestor = not clusters[0].divided, 0
    for number in range(1, len(clusters)):
        cluster = clusters[number]
        parent, arose_at = clusters[cluster.parent], 1 / cluster.birth
        cluster.ancestor = number if arose_at > epsilon else parent.ancestor
        if not parent.divided:
            cluster.divided = False
        elif not cluster.divided:
            clusters[cluster.ancestor if arose_at < epsilon else number].chosen = True


@piece
def _label(walk: Integers, clusters: NDArray[np.void], leaves_at: Floats, epsilon: float, labels: Integers) -> None:
    count = 0
    for number in range(1, len(clusters)):
        if clusters[number].chosen:
            for position in range(clusters[number].first, clusters[number].end):
                labels[walk[position]] = count
            count += 1
    if count == 0:
        threshold = 1 / epsilon if epsilon else clusters[0].death
        for position in range(len(walk)):
            labels[walk[position]] = 0 if leaves_at[position] >= threshold else NOISE


@kernel
def label_images(
    starts: Integers,
    hierarchy: Hierarchy,
    min_cluster_size: int,
    min_samples: int,
    epsilon: float,
    condensed: Condensed,
    labels: Integers,
) -> None:
    """`labels` comes as noise."""
    for image in range(len(starts) - 1):
        first, end = starts[image], starts[image + 1]
        if end - first >= max(min_cluster_size, min_samples):
            count = _condense(hierarchy.steps[first:end], hierarchy.cuts[first:end], min_cluster_size, condensed)
            clusters = condensed.clusters[:count]
            _choose(clusters, epsilon)
            _label(hierarchy.walk[first:end], clusters, condensed.leaves_at, epsilon, labels[first:end])

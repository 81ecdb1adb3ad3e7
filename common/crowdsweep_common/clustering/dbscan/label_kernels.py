"""Compiled labelling: from a neighbour index to DBSCAN's labels for one combination.

At a given epsilon a mark is *crowded* if its row of the index is full: the walk has already joined
such marks to each other. Any other mark has all its neighbours in its row. So no distance is
computed here, and only the thin fringe of each cluster is visited mark by mark.
"""

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.dbscan.index_kernels import NeighbourIndex
from crowdsweep_common.jit import kernel, piece

_NOISE = -1


@piece
def _root(parents: Integers, mark: np.uint32) -> np.uint32:
    root = parents[parents[mark]]
    while parents[root] != root:
        parents[root] = parents[parents[root]]
        root = parents[root]
    parents[mark] = root
    return np.uint32(root)


@piece
def _join_crowded(walk: Integers, steps: Floats, limit: float, parents: Integers) -> None:
    head = walk[0]
    for position in range(len(walk)):
        mark = walk[position]
        head = mark if steps[position] > limit else head
        parents[mark] = head


@piece
def _select(within: Floats, beyond: Floats, limit: float, selected: Integers) -> int:
    """List the marks whose one distance is within the limit and whose other is beyond it."""
    count = 0
    for mark in range(len(within)):
        selected[np.uint32(count)] = mark
        count += (within[mark] <= limit) & (beyond[mark] > limit)
    return count


@piece
def _number_clusters(core: Floats, limit: float, parents: Integers, labels: Integers) -> None:
    """By their first core mark. A root holds its cluster's number; other marks are their own roots."""
    for mark in range(len(labels)):
        labels[mark] = _NOISE
    clusters = 0
    for mark in range(len(labels)):
        root = _root(parents, np.uint32(mark))
        if (labels[root] == _NOISE) & (core[mark] <= limit):
            labels[root] = clusters
            clusters += 1
        labels[mark] = labels[root]


@kernel
def label_images(
    starts: Integers,
    index: NeighbourIndex,
    min_samples: int,
    limit: float,
    parents: Integers,
    selected: Integers,
    all_labels: Integers,
) -> None:
    """Fill `all_labels`. `parents` and `selected` are working space for the largest image."""
    distances, neighbours = index.distances, index.neighbours
    for image in range(len(starts) - 1):
        first, end = starts[image], starts[image + 1]
        if first == end:
            continue
        labels = all_labels[first:end]
        nearest, core = distances[1][first:end], distances[min_samples - 1][first:end]
        crowded = distances[len(distances) - 1][first:end]
        _join_crowded(index.walk[first:end], index.steps[first:end], limit, parents)

        for position in range(_select(core, crowded, limit, selected)):
            mark, rank = selected[position], 1
            column, root = np.uint32(first + mark), _root(parents, mark)
            while distances[rank, column] <= limit:
                other = neighbours[rank, column]
                if core[other] <= limit:
                    other_root = _root(parents, other)
                    parents[root] = other_root
                    root = other_root
                rank += 1

        _number_clusters(core, limit, parents, labels)

        for position in range(_select(nearest, core, limit, selected)):
            mark, rank = selected[position], 1
            column, lowest = np.uint32(first + mark), np.uint32(_NOISE)  # Unsigned, noise is highest.
            while distances[rank, column] <= limit:
                other = neighbours[rank, column]
                lowest = min(lowest, np.uint32(labels[other] if core[other] <= limit else _NOISE))
                rank += 1
            labels[mark] = np.int32(lowest)

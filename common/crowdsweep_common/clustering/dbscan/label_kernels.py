"""Compiled labelling: from a neighbour index to DBSCAN's labels for one combination.

At a given epsilon a mark is *crowded* if its row of the index is full: the walk has already joined
such marks to each other. Any other mark has all its neighbours in its row. So no distance is
computed here, and only the thin fringe of each cluster is visited mark by mark. Of two joined marks the
earlier is always the parent. Choices that a CPU cannot predict are written as arithmetic.
"""

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.dbscan.index_kernels import NeighbourIndex
from crowdsweep_common.kernels.jit import kernel, piece

_NOISE = -1


@piece
def _root(parents: Integers, mark: np.uint32) -> np.uint32:
    root = parents[parents[mark]]
    while parents[root] != root:
        parents[root] = parents[parents[root]]
        root = parents[root]
    return np.uint32(root)


@piece
def _join_crowded(walk: Integers, steps: Floats, limit: float, parents: Integers) -> None:
    earliest = walk[0]
    for position in range(len(walk)):
        mark = walk[position]
        earliest = mark if steps[position] > limit else earliest
        later, earliest = max(earliest, mark), min(earliest, mark)
        parents[mark] = parents[later] = earliest


@piece
def _join_fringe(
    index: NeighbourIndex, first: int, mark: np.uint32, core: Floats, limit: float, parents: Integers
) -> None:
    column, root, rank = np.uint32(first + mark), _root(parents, mark), 1
    while index.distances[rank, column] <= limit:
        other = index.neighbours[rank, column]
        other_root = _root(parents, other if core[other] <= limit else root)
        later, root = max(root, other_root), min(root, other_root)
        parents[later] = root
        rank += 1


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
    """By their first core mark, which is their root. A mark's parent comes before it, and so has its label."""
    clusters = 0
    for mark in range(len(labels)):
        parent, is_core = parents[mark], core[mark] <= limit
        labels[mark] = clusters if is_core else _NOISE
        labels[mark] = labels[parent]
        clusters += is_core & (parent == mark)


@piece
def _lowest_label(
    index: NeighbourIndex, column: np.uint32, min_samples: int, limit: float, labels: Integers
) -> np.uint32:
    """Among the neighbours of a mark that is not core. Unsigned, noise is highest."""
    lowest = np.uint32(_NOISE)
    for rank in range(1, min_samples - 1):
        beyond = index.distances[rank, column] > limit
        lowest = min(lowest, np.uint32(labels[index.neighbours[rank, column]] | _NOISE * beyond))
    return lowest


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
    distances = index.distances
    for image in range(len(starts) - 1):
        first, end = starts[image], starts[image + 1]
        if first == end:
            continue
        labels = all_labels[first:end]
        nearest, core = distances[1][first:end], distances[min_samples - 1][first:end]
        crowded = distances[len(distances) - 1][first:end]
        _join_crowded(index.walk[first:end], index.steps[first:end], limit, parents)
        for position in range(_select(core, crowded, limit, selected)):
            _join_fringe(index, first, selected[position], core, limit, parents)
        _number_clusters(core, limit, parents, labels)

        # A border mark passes on no label, so all of theirs are found before any is set.
        outside, found = _select(nearest, core, limit, selected), parents
        for position in range(outside):
            found[position] = _lowest_label(index, np.uint32(first + selected[position]), min_samples, limit, labels)
        for position in range(outside):
            labels[selected[position]] = found[position]

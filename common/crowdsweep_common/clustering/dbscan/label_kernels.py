"""Compiled labelling: from a neighbour index to DBSCAN's labels for one combination.

At a given epsilon a mark is *crowded* if its row of the index is full: the walk has already joined
such marks to each other. Any other mark has all its neighbours in its row. So no distance is
computed here, and only the thin fringe of each cluster is visited mark by mark. Of two joined marks the
earlier is always the parent. Choices that a CPU cannot predict are written as arithmetic.
"""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.dbscan.index_kernels import NeighbourIndex
from crowdsweep_common.kernels.jit import kernel, piece

_NOISE = -1
# The rows of `Survey.marks`: each mark's neighbours, itself included; its parent once the crowded are joined; the
# marks by rising count; and the first mark of the image of each of those. Marks count through all the images.
_COUNT, _PARENT, _RANKED, _FIRST = range(4)


class Survey(NamedTuple):
    """What every min_samples shares at one epsilon."""

    marks: Integers
    # The ranked marks that have a count of n end at ends[n].
    ends: Integers


@piece
def _join_crowded(walk: Integers, steps: Floats, first: int, limit: float, parents: Integers) -> None:
    earliest = np.uint32(0)
    for position in range(len(walk)):
        mark = np.uint32(first + walk[position])
        earliest = mark if (steps[position] > limit) | (position == 0) else earliest
        later, earliest = max(earliest, mark), min(earliest, mark)
        parents[mark] = parents[later] = earliest


@kernel
def take_survey(starts: Integers, index: NeighbourIndex, limit: float, survey: Survey) -> None:
    """`survey.ends` starts at 0."""
    counts, ends = survey.marks[_COUNT], survey.ends
    for mark in range(len(counts)):
        counts[mark] = 1 - index.neighbours[0, mark]  # Each that it lacks is about to be counted.
    for rank in range(1, len(index.distances)):
        distances = index.distances[rank]
        for mark in range(len(counts)):
            counts[mark] += distances[mark] <= limit
    for mark in range(len(counts)):
        ends[counts[mark]] += 1
    total = 0
    for count in range(len(ends)):
        ends[count], total = total, total + ends[count]
    for image in range(len(starts) - 1):
        first, end = starts[image], starts[image + 1]
        _join_crowded(index.walk[first:end], index.steps[first:end], first, limit, survey.marks[_PARENT])
        for mark in range(np.uint32(first), np.uint32(end)):
            place = np.uint32(ends[counts[mark]])
            survey.marks[_RANKED, place], survey.marks[_FIRST, place], ends[counts[mark]] = mark, first, place + 1


@piece
def _root(parents: Integers, mark: np.uint32) -> np.uint32:
    root = parents[parents[mark]]
    while parents[root] != root:
        parents[root] = parents[parents[root]]
        root = parents[root]
    return np.uint32(root)


@piece
def _number_clusters(
    first: int, end: int, counts: Integers, min_samples: int, parents: Integers, labels: Integers
) -> None:
    """By their first core mark, which is their root. A mark's parent comes before it, and so has its label."""
    clusters = 0
    for mark in range(np.uint32(first), np.uint32(end)):
        parent, is_core = parents[mark], counts[mark] >= min_samples
        labels[mark] = clusters if is_core else _NOISE
        labels[mark] = labels[parent]
        clusters += is_core & (parent == mark)


@kernel
def label_images(
    starts: Integers,
    neighbours: Integers,
    marks: Integers,
    ends: Integers,
    min_samples: int,
    parents: Integers,
    labels: Integers,
) -> None:
    """Fill `labels`, from the two parts of a `Survey`. `parents` is working space for every mark."""
    counts, ranked, firsts, joined = marks[_COUNT], marks[_RANKED], marks[_FIRST], marks[_PARENT]
    for mark in range(len(parents)):
        parents[mark] = joined[mark]
    for place in range(np.uint32(ends[min_samples - 1]), np.uint32(ends[-2])):
        mark = ranked[place]
        root = _root(parents, mark)
        for rank in range(1, counts[mark]):
            other = np.uint32(firsts[place] + neighbours[rank, mark])
            other_root = _root(parents, other if counts[other] >= min_samples else root)
            later, root = max(root, other_root), min(root, other_root)
            parents[later] = root
    for image in range(len(starts) - 1):
        _number_clusters(starts[image], starts[image + 1], counts, min_samples, parents, labels)
    for place in range(np.uint32(ends[1]), np.uint32(ends[min_samples - 1])):
        mark, lowest = ranked[place], np.uint32(_NOISE)  # Unsigned, noise is highest.
        for rank in range(1, counts[mark]):
            other = np.uint32(firsts[place] + neighbours[rank, mark])
            lowest = min(lowest, np.uint32(labels[other] | _NOISE * (counts[other] < min_samples)))
        labels[mark] = lowest

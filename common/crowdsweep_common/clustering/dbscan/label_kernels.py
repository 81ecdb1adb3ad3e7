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
# The rows of `Survey.marks`: each mark's neighbours, itself included; its parent; the largest min_samples at which it
# is joined to that parent, or 0; and the marks by rising count.
_COUNT, _PARENT, _LEVEL, _RANKED = range(4)


class Survey(NamedTuple):
    """What every min_samples shares at one epsilon."""

    marks: Integers
    # The ranked marks that have a count of n end at ends[n].
    ends: Integers


@piece
def _count_and_rank(index: NeighbourIndex, limit: float, survey: Survey) -> None:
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
    for mark in range(len(counts)):
        place = np.uint32(ends[counts[mark]])
        survey.marks[_RANKED, place], ends[counts[mark]] = mark, place + 1


@piece
def _join_crowded(walk: Integers, steps: Floats, limit: float, parents: Integers) -> None:
    earliest = np.uint32(0)
    for position, mark in enumerate(walk):
        earliest = mark if steps[position] > limit else earliest
        later, earliest = max(earliest, mark), min(earliest, mark)
        parents[mark] = parents[later] = earliest


@piece
def _root(roots: Integers, mark: np.uint32) -> np.uint32:
    root = roots[roots[mark]]
    while roots[root] != root:
        roots[root] = roots[roots[root]]
        root = roots[root]
    return np.uint32(root)


@kernel
def take_survey(index: NeighbourIndex, limit: float, least_samples: int, roots: Integers, survey: Survey) -> None:
    """Clusters only grow as min_samples falls, so each is joined once. `survey.ends` starts at 0."""
    counts, parents, levels = survey.marks[_COUNT], survey.marks[_PARENT], survey.marks[_LEVEL]
    depth, ranked = len(index.neighbours), survey.marks[_RANKED]
    _count_and_rank(index, limit, survey)
    _join_crowded(index.walk, index.steps, limit, parents)
    for mark in range(len(parents)):
        roots[mark], levels[mark] = parents[mark], depth * (parents[mark] != mark)
    for count in range(depth - 1, least_samples - 1, -1):
        for mark in ranked[survey.ends[count - 1] : survey.ends[count]]:
            root = _root(roots, mark)
            for rank in range(1, count):
                other = index.neighbours[rank, mark]
                other_root = _root(roots, other if counts[other] >= count else root)
                later, root = max(root, other_root), min(root, other_root)
                roots[later], parents[later], levels[later] = root, root, count * (later != root)


@piece
def _label_cores(starts: Integers, marks: Integers, min_samples: int, sources: Integers, labels: Integers) -> None:
    """Clusters are numbered by their first core mark. A mark's parent comes before it, and so has its label."""
    counts, parents, levels = marks[_COUNT], marks[_PARENT], marks[_LEVEL]
    nowhere, least = np.uint32(len(counts)), np.uint32(min_samples)
    labels[nowhere] = _NOISE
    for mark in range(nowhere):
        parent, own = parents[mark], np.uint32(mark) if counts[mark] >= least else nowhere
        sources[mark] = parent if levels[mark] >= least else own
    for image in range(len(starts) - 1):
        latest = _NOISE
        for mark in range(np.uint32(starts[image]), np.uint32(starts[image + 1])):
            source = sources[mark]
            latest += source == mark
            labels[mark] = latest
            labels[mark] = labels[source]


@piece
def _label_borders(neighbours: Integers, ranked: Integers, ends: Integers, lowest: Integers, labels: Integers) -> None:
    """Each of the marks up to ends[-1] takes the lowest label among its neighbours. Unsigned, noise is highest."""
    first, end = np.uint32(ends[1]), np.uint32(ends[-1])
    for place in range(first, end):
        lowest[place] = _NOISE
    for rank in range(1, len(ends) - 1):
        others = neighbours[rank]
        for place in range(np.uint32(ends[rank]), end):
            lowest[place] = min(lowest[place], np.uint32(labels[others[ranked[place]]]))
    for place in range(first, end):
        labels[ranked[place]] = lowest[place]


@kernel
def label_images(
    starts: Integers,
    neighbours: Integers,
    marks: Integers,
    ends: Integers,
    min_samples: int,
    room: Integers,
    labels: Integers,
) -> None:
    """Fill `labels`, which has one entry to spare, from the two parts of a `Survey`."""
    _label_cores(starts, marks, min_samples, room, labels)
    if min_samples > 2:  # Or any mark with a neighbour is a core.
        _label_borders(neighbours, marks[_RANKED], ends[:min_samples], room, labels)

"""Compiled labelling: from a neighbour index to DBSCAN's labels for one combination.

At a given epsilon a mark is *crowded* if its row of the index is full: the walk has already joined
such marks to each other. Any other mark has all its neighbours in its row. So no distance is
computed here, and only the thin fringe of each cluster is visited mark by mark. Of two joined marks the
earlier is always the parent. Choices that a CPU cannot predict are written as arithmetic.
"""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.compiler import kernel, piece, signed
from crowdsweep_common.shapes import search_kernels as nearest
from crowdsweep_common.shapes.nearby import DistanceTable
from crowdsweep_common.shapes.search_kernels import (
    Forest,
    Nearest,
    distance,
    home_leaf,
    lower,
    make_nearest,
    next_leaf,
    take_cheapest,
)

# The neighbour index, and the steps of building it that all shapes share.
#
# `floor` and `limit` stand for the least and the largest epsilon: no combination tells apart two distances below the
# one, or two above the other. The index holds all images end to end, and its marks count through them all.


class NeighbourIndex(NamedTuple):
    """Linear in the marks, however dense they are. `depth` is the largest min_samples."""

    # (depth, marks). From row 1, a mark's nearest neighbours; row 0 of `neighbours` says how many it lacks. Both start
    # at 0, and stay so wherever that changes no label: within the floor, and past the last neighbour.
    neighbours: Integers
    distances: Floats
    # The marks in the order in which Prim's algorithm meets them under mutual reachability at
    # full depth, and the step to each. The marks that have `depth` neighbours within some epsilon
    # form clusters which are unbroken stretches of this walk, cut at the steps above epsilon.
    walk: Integers
    steps: Floats


class Workbench(NamedTuple):
    """Working space for one image, whose marks are arranged in positions that suit the search."""

    mark: Integers
    # One mark's nearest neighbours so far, itself left out.
    near: Nearest
    # The distance at which a position has `depth` neighbours; infinite once the walk has passed it.
    core: Floats
    # Leads past the positions to which the walk can find no cheaper step.
    skip: Integers
    # A tournament over the cheapest known step to each position.
    queue: Floats


def make_workbench(marks: int, depth: int) -> Workbench:
    return Workbench(
        mark=np.empty(marks, np.uint32),
        near=make_nearest(depth - 1),
        core=np.empty(marks),
        skip=np.empty(marks + 1, np.uint32),
        queue=np.empty(2 * marks),
    )


@piece
def store_neighbours(
    bench: Workbench, position: int, found: int, first: int, floor: float, index: NeighbourIndex
) -> None:
    near, column = bench.near, first + bench.mark[position]
    bench.core[position] = near.distances[-1]
    if near.distances[-1] > floor:
        nearest.put_in_order(near, found)
        index.neighbours[0, column] = max(len(near.marks) - found, 0)
        for rank in range(min(found, len(near.marks))):
            index.neighbours[rank + 1, column] = first + near.marks[rank]
            if near.distances[rank] > floor:
                index.distances[rank + 1, column] = near.distances[rank]


@piece
def begin_walk(bench: Workbench, first: int, marks: int, index: NeighbourIndex) -> int:
    """Start with the marks that are in no stretch, and so need no search. Return how many they are."""
    for node in range(2 * marks):
        bench.queue[node] = np.inf
    visited, bench.skip[marks] = 0, marks
    for position in range(marks):
        bench.skip[position] = position + (bench.core[position] == np.inf)
        if bench.core[position] == np.inf:
            index.walk[first + visited], index.steps[first + visited] = first + bench.mark[position], np.inf
            visited += 1
    return visited


@piece
def next_open(skip: Integers, start: int) -> int:
    position = skip[start]
    while skip[position] != position:
        skip[position] = skip[skip[position]]
        position = skip[position]
    return signed(position)


@piece
def take_step(bench: Workbench, first: int, marks: int, entry: int, index: NeighbourIndex) -> tuple[int, float]:
    """Go to the cheapest position, or else to any that is left. Return it, and its core distance."""
    index.steps[entry] = bench.queue[1]
    position = take_cheapest(bench.queue, marks) if bench.queue[1] < np.inf else next_open(bench.skip, signed(0))
    index.walk[entry], core = first + bench.mark[position], bench.core[position]
    bench.core[position], bench.skip[position] = np.inf, position + 1
    return position, core


@piece
def offer_step(bench: Workbench, marks: int, other: int, distance: float, limit: float) -> None:
    step = max(distance, bench.core[other])
    if (step <= limit) & (step < bench.queue[marks + other]):
        lower(bench.queue, marks + other, step)
        bench.skip[other] += step == bench.core[other]


# Compiled construction of the neighbour index for points: what all combinations of one shape_weight share.
#
# Distances are squared throughout, so `floor` and `limit` are the largest squares within their epsilons.


class Bands(NamedTuple):
    """Working space: one image's marks in horizontal bands, each sorted by x."""

    band: Integers
    band_starts: Integers
    x: Floats
    y: Floats
    # (marks, 3, 3): for the bands above, at and below a mark, the first position that may be in
    # reach, the first that is not to its left, and the first past its reach.
    windows: Integers


def make_bands(marks: int) -> Bands:
    band, starts = np.empty(marks, np.int64), np.empty(marks + 3, np.int64)
    return Bands(band, starts, np.empty(marks), np.empty(marks), np.empty((marks, 3, 3), np.int32))


@piece
def _squared(weight: float, difference: float) -> float:
    scaled = weight * difference
    return scaled * scaled


@piece
def _distance(x: Floats, y: Floats, first: int, second: int, weight: float) -> float:
    i, j = np.uint32(first), np.uint32(second)  # Unsigned indices need no check for wrapping.
    return _squared(weight, x[i] - x[j]) + _squared(2 - weight, y[i] - y[j])


@piece
def _sort_into_bands(
    points: Floats, by_x: Integers, by_y: Integers, weight: float, limit: float, bands: Bands, bench: Workbench
) -> None:
    """A band ends where its first mark is out of reach, so neighbours are in adjacent bands."""
    band, starts = bands.band, bands.band_starts
    current, floor = 1, points[by_y[0], 1]
    starts[0] = starts[1] = 0  # Band 0, and the one after the last, stay empty.
    for rank in range(len(points)):
        mark = by_y[rank]
        if _squared(2 - weight, points[mark, 1] - floor) > limit:
            starts[current + 1] = rank
            current, floor = current + 1, points[mark, 1]
        band[mark] = current
    starts[current + 1] = starts[current + 2] = len(points)
    filled = bands.windows[:, 0, 0]
    for number in range(current):
        filled[number] = starts[number + 1]
    for rank in range(len(points)):
        mark = by_x[rank]
        position = filled[band[mark] - 1]
        filled[band[mark] - 1] += 1
        bench.mark[position], bands.x[position], bands.y[position] = mark, points[mark, 0], points[mark, 1]

    x = bands.x
    for number in range(1, current + 1):
        for side in range(3):
            low = middle = high = starts[number + side - 1]
            end = starts[number + side]
            for position in range(starts[number], starts[number + 1]):
                while low < end and _squared(weight, max(x[position] - x[low], 0.0)) > limit:
                    low += 1
                while high < end and _squared(weight, max(x[high] - x[position], 0.0)) <= limit:
                    high += 1
                while middle < end and x[middle] < x[position]:
                    middle += 1
                bands.windows[position, side, 0], bands.windows[position, side, 2] = low, high
                bands.windows[position, side, 1] = middle


@piece
def _find_neighbours(position: int, weight: float, floor: float, limit: float, bands: Bands, bench: Workbench) -> int:
    x, y, farthest, found = bands.x, bands.y, np.inf, signed(0)
    nearest.clear(bench.near, np.inf, bench.mark[position])
    for side in (1, 0, 2):
        for direction in (-1, 1):  # Outwards, until x alone puts a mark too far away.
            middle, end = bands.windows[position, side, 1], bands.windows[position, side, 1 + direction]
            for other in range(middle - (direction < 0), end - (direction < 0), direction):
                if max(_squared(weight, x[position] - x[np.uint32(other)]), floor) >= farthest:
                    break
                distance = _distance(x, y, position, other, weight)
                if (distance <= limit) & (distance < farthest) & (other != position):
                    nearest.add(bench.near, found, max(distance, floor), bench.mark[np.uint32(other)])
                    farthest, found = bench.near.distances[-1], found + 1
    return found


@kernel
def index_points(
    starts: Integers,
    points: Floats,
    by_x: Integers,
    by_y: Integers,
    weight: float,
    floor: float,
    limit: float,
    bands: Bands,
    bench: Workbench,
    index: NeighbourIndex,
) -> None:
    """Fill the part of `index` that belongs to the images in `starts`."""
    for image in range(len(starts) - 1):
        first, end = starts[image], starts[image + 1]
        marks = end - first
        if not marks:
            continue
        _sort_into_bands(points[first:end], by_x[first:end], by_y[first:end], weight, limit, bands, bench)
        for position in range(marks):
            found = _find_neighbours(position, weight, floor, limit, bands, bench)
            store_neighbours(bench, position, found, first, floor, index)
        for entry in range(first + begin_walk(bench, first, marks, index), end):
            position, core = take_step(bench, first, marks, entry, index)
            for side in range(3):
                other = next_open(bench.skip, signed(bands.windows[position, side, 0]))
                while other < bands.windows[position, side, 2]:
                    distance = _distance(bands.x, bands.y, position, other, weight)
                    offer_step(bench, marks, other, max(distance, core), limit)
                    other = next_open(bench.skip, other + 1)


# Compiled construction of the neighbour index for shapes other than points, which all combinations share.


@piece
def _find_in_forest(forest: Forest, tree: int, position: int, floor: float, limit: float, bench: Workbench) -> int:
    start, found = forest.starts[tree], signed(0)
    nearest.clear(bench.near, np.inf, bench.mark[position])
    mark = forest.marks[start + position]
    home, step = home_leaf(forest, tree, mark), signed(0)
    while True:
        first, end, step = next_leaf(forest, tree, mark, home, step, limit)
        for other in range(first - start, end - start):
            gap = max(distance(mark, forest.marks[start + other], 1.0), floor)
            if gap <= limit and gap < bench.near.distances[-1] and other != position:
                nearest.add(bench.near, found, gap, bench.mark[other])
                found += 1
        if step == 0 or bench.near.distances[-1] == floor:
            return found


@piece
def _offer_steps(forest: Forest, tree: int, position: int, core: float, limit: float, bench: Workbench) -> None:
    start, marks = forest.starts[tree], forest.starts[tree + 1] - forest.starts[tree]
    mark = forest.marks[start + position]
    home, step = home_leaf(forest, tree, mark), signed(0)
    while True:
        first, end, step = next_leaf(forest, tree, mark, home, step, limit)
        other = next_open(bench.skip, max(first - start, 0))
        while other < end - start:
            offer_step(bench, marks, other, max(distance(mark, forest.marks[start + other], 1.0), core), limit)
            other = next_open(bench.skip, other + 1)
        if step == 0:
            return


@kernel
def index_shapes(
    starts: Integers, forest: Forest, floor: float, limit: float, bench: Workbench, index: NeighbourIndex
) -> None:
    """Fill the part of `index` that belongs to the images in `starts`, each of which has a tree in `forest`."""
    for tree in range(len(starts) - 1):
        first, marks, start = starts[tree], starts[tree + 1] - starts[tree], forest.starts[tree]
        for position in range(marks):
            bench.mark[position] = forest.rows[start + position] - start
        for position in range(marks):
            found = _find_in_forest(forest, tree, position, floor, limit, bench)
            store_neighbours(bench, position, found, first, floor, index)
        for entry in range(first + begin_walk(bench, first, marks, index), first + marks):
            position, core = take_step(bench, first, marks, entry, index)
            _offer_steps(forest, tree, position, core, limit, bench)


@kernel
def index_table(
    starts: Integers, table: DistanceTable, floor: float, limit: float, bench: Workbench, index: NeighbourIndex
) -> None:
    """The same, from a table whose reach is the limit."""
    for image in range(len(starts) - 1):
        first, marks = starts[image], starts[image + 1] - starts[image]
        for mark in range(marks):
            bench.mark[mark], found = mark, signed(0)
            nearest.clear(bench.near, np.inf, bench.mark[mark])
            for pair in range(table.starts[first + mark], table.starts[first + mark + 1]):
                gap = max(table.distances[pair], floor)
                if gap < bench.near.distances[-1]:
                    nearest.add(bench.near, found, gap, np.uint32(table.others[pair] - first))
                    found += 1
            store_neighbours(bench, mark, found, first, floor, index)
        for entry in range(first + begin_walk(bench, first, marks, index), first + marks):
            mark, core = take_step(bench, first, marks, entry, index)
            for pair in range(table.starts[first + mark], table.starts[first + mark + 1]):
                offer_step(bench, marks, table.others[pair] - first, max(table.distances[pair], core), limit)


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

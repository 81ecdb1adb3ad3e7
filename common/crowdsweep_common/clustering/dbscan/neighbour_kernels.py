"""Compiled construction of the neighbour index: what all combinations of one shape_weight share.

Distances are squared throughout. `floor` and `limit` are the largest squares within the least and
the largest epsilon: no combination tells apart two distances below the one, or two above the other.
Arrays hold all images end to end; indices count from the start of their own image.
"""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.jit import inlined, kernel


class NeighbourIndex(NamedTuple):
    """Linear in the marks, however dense they are. `depth` is the largest min_samples."""

    # (depth, marks): each mark itself, then its nearest neighbours; infinitely far past the last.
    neighbours: Integers
    distances: Floats
    # The marks in the order in which Prim's algorithm meets them under mutual reachability at
    # full depth, and the step to each. The marks that have `depth` neighbours within some epsilon
    # form clusters which are unbroken stretches of this walk, cut at the steps above epsilon.
    walk: Integers
    steps: Floats


class Bands(NamedTuple):
    """Working space: one image's marks in horizontal bands, each sorted by x."""

    band: Integers
    band_starts: Integers
    mark: Integers
    x: Floats
    y: Floats
    # (marks, 3, 3): for the bands above, at and below a mark, the first position that may be in
    # reach, the first that is not to its left, and the first past its reach.
    windows: Integers
    # Leads past the positions to which the walk can find no cheaper step.
    skip: Integers
    # The distance at which a mark has `depth` neighbours; infinite once the walk has passed it.
    core: Floats
    # A tournament tree over the cheapest known step to each position.
    tree: Floats
    best: Floats
    best_marks: Integers


@inlined
def _squared(weight: float, difference: float) -> float:
    scaled = weight * difference
    return scaled * scaled


@inlined
def _distance(x: Floats, y: Floats, first: int, second: int, weight: float) -> float:
    i, j = np.uint32(first), np.uint32(second)  # Unsigned indices need no check for wrapping.
    return _squared(weight, x[i] - x[j]) + _squared(2 - weight, y[i] - y[j])


@kernel
def _sort_into_bands(points: Floats, by_x: Integers, by_y: Integers, weight: float, limit: float, bands: Bands) -> None:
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
        bands.mark[position], bands.x[position], bands.y[position] = mark, points[mark, 0], points[mark, 1]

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


@kernel
def _find_neighbours(first: int, marks: int, weight: float, limit: float, bands: Bands, index: NeighbourIndex) -> None:
    x, y, best, best_marks = bands.x, bands.y, bands.best, bands.best_marks
    depth = len(best)
    for position in range(marks):
        for rank in range(depth):
            best[rank], best_marks[rank] = np.inf, bands.mark[position]
        best[0], found = 0.0, 1
        for side in (1, 0, 2):
            for direction in (-1, 1):  # Outwards, until x alone puts a mark too far away.
                middle, end = bands.windows[position, side, 1], bands.windows[position, side, 1 + direction]
                for other in range(middle - (direction < 0), end - (direction < 0), direction):
                    if _squared(weight, x[position] - x[np.uint32(other)]) >= best[depth - 1]:
                        break
                    distance = _distance(x, y, position, other, weight)
                    if distance <= limit and distance < best[depth - 1] and other != position:
                        rank = min(found, depth - 1)
                        found += 1
                        while best[rank - 1] > distance:
                            best[rank], best_marks[rank] = best[rank - 1], best_marks[rank - 1]
                            rank -= 1
                        best[rank], best_marks[rank] = distance, bands.mark[other]
        column = first + bands.mark[position]
        for rank in range(depth):
            index.distances[rank, column], index.neighbours[rank, column] = best[rank], best_marks[rank]
        bands.core[position] = best[depth - 1]


@inlined
def _lower(tree: Floats, leaf: int, step: float) -> None:
    node = leaf
    while node > 0 and step < tree[node]:
        tree[node] = step
        node >>= 1


@inlined
def _take_cheapest(tree: Floats, leaves: int) -> int:
    node = 1
    while node < leaves:
        node = 2 * node + (tree[2 * node + 1] < tree[2 * node])
    position = node - leaves
    tree[node] = np.inf
    while node > 1:
        node >>= 1
        tree[node] = min(tree[2 * node], tree[2 * node + 1])
    return position


@inlined
def _next_open(skip: Integers, start: int) -> int:
    position = skip[start]
    while skip[position] != position:
        skip[position] = skip[skip[position]]
        position = skip[position]
    return int(position)


@kernel
def _walk(walk: Integers, steps: Floats, weight: float, floor: float, limit: float, bands: Bands) -> None:
    x, y, core, tree, skip, marks = bands.x, bands.y, bands.core, bands.tree, bands.skip, len(walk)
    for node in range(2 * marks):
        tree[node] = np.inf
    visited, skip[marks] = 0, marks
    for position in range(marks):
        core[position] = max(core[position], floor)
        skip[position] = position + (core[position] == np.inf)
        if core[position] == np.inf:  # It is in no stretch, so it needs no search.
            walk[visited], steps[visited] = bands.mark[position], np.inf
            visited += 1
    unvisited = 0
    while visited < marks:
        steps[visited] = tree[1]
        if tree[1] < np.inf:
            position = _take_cheapest(tree, marks)
        else:
            while core[unvisited] == np.inf:
                unvisited += 1
            position = unvisited
        walk[visited] = bands.mark[position]
        visited += 1
        own_core, core[position], skip[position] = core[position], np.inf, position + 1
        for side in range(3):
            other = _next_open(skip, bands.windows[position, side, 0])
            while other < bands.windows[position, side, 2]:
                step = max(_distance(x, y, position, other, weight), own_core, core[other])
                if (step <= limit) & (step < tree[marks + other]):
                    _lower(tree, marks + other, step)
                    skip[other] += step == core[other]
                other = _next_open(skip, other + 1)


@kernel
def index_images(
    starts: Integers,
    points: Floats,
    by_x: Integers,
    by_y: Integers,
    weight: float,
    floor: float,
    limit: float,
    bands: Bands,
    index: NeighbourIndex,
) -> None:
    """Fill the part of `index` that belongs to the images in `starts`."""
    for image in range(len(starts) - 1):
        first, end = starts[image], starts[image + 1]
        if end > first:
            _sort_into_bands(points[first:end], by_x[first:end], by_y[first:end], weight, limit, bands)
            _find_neighbours(first, end - first, weight, limit, bands, index)
            _walk(index.walk[first:end], index.steps[first:end], weight, floor, limit, bands)

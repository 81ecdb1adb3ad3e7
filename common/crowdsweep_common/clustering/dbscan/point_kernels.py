"""Compiled construction of the neighbour index for points: what all combinations of one shape_weight share.

Distances are squared throughout, so `floor` and `limit` are the largest squares within their epsilons.
"""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.dbscan import index_kernels as shared
from crowdsweep_common.clustering.dbscan.index_kernels import NeighbourIndex, Workbench
from crowdsweep_common.kernels import nearest
from crowdsweep_common.kernels.jit import kernel, piece, signed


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
            shared.store_neighbours(bench, position, found, first, floor, index)
        for entry in range(first + shared.begin_walk(bench, first, marks, index), end):
            position, core = shared.take_step(bench, first, marks, entry, index)
            for side in range(3):
                other = shared.next_open(bench.skip, signed(bands.windows[position, side, 0]))
                while other < bands.windows[position, side, 2]:
                    distance = _distance(bands.x, bands.y, position, other, weight)
                    shared.offer_step(bench, marks, other, max(distance, core), limit)
                    other = shared.next_open(bench.skip, other + 1)

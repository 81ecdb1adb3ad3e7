"""The neighbour index, and the steps of building it that all shapes share.

`floor` and `limit` stand for the least and the largest epsilon: no combination tells apart two distances below the
one, or two above the other. The index holds all images end to end, and its marks count through them all.
"""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.kernels import nearest
from crowdsweep_common.kernels.jit import piece, signed
from crowdsweep_common.kernels.nearest import Nearest, make_nearest
from crowdsweep_common.kernels.tournament import lower, take_cheapest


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

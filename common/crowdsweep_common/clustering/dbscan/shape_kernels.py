"""Compiled construction of the neighbour index for shapes other than points, which all combinations share."""

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.dbscan import index_kernels as shared
from crowdsweep_common.clustering.dbscan.index_kernels import NeighbourIndex, Workbench
from crowdsweep_common.kernels import nearest
from crowdsweep_common.kernels.forest import Forest
from crowdsweep_common.kernels.forest_search import home_leaf, next_leaf
from crowdsweep_common.kernels.geometry import distance
from crowdsweep_common.kernels.jit import kernel, piece, signed
from crowdsweep_common.shapes.nearby import DistanceTable


@piece
def _find_neighbours(forest: Forest, tree: int, position: int, floor: float, limit: float, bench: Workbench) -> int:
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
        other = shared.next_open(bench.skip, max(first - start, 0))
        while other < end - start:
            shared.offer_step(bench, marks, other, max(distance(mark, forest.marks[start + other], 1.0), core), limit)
            other = shared.next_open(bench.skip, other + 1)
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
            found = _find_neighbours(forest, tree, position, floor, limit, bench)
            shared.store_neighbours(bench, position, found, first, floor, index)
        for entry in range(first + shared.begin_walk(bench, first, marks, index), first + marks):
            position, core = shared.take_step(bench, first, marks, entry, index)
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
            shared.store_neighbours(bench, mark, found, first, floor, index)
        for entry in range(first + shared.begin_walk(bench, first, marks, index), first + marks):
            mark, core = shared.take_step(bench, first, marks, entry, index)
            for pair in range(table.starts[first + mark], table.starts[first + mark + 1]):
                shared.offer_step(bench, marks, table.others[pair] - first, max(table.distances[pair], core), limit)

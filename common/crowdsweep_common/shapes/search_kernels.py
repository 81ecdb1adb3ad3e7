"""What the kernels of every algorithm share, in order to find the marks near a mark.

- `distance` and its kin measure one shape's records, with that shape's formulas compiled in.
- A `Forest` has a search tree over each image's marks.
- `Nearest` keeps the nearest few of the marks that a search meets.
- A tournament is a priority queue in which a cost can be lowered.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype
from numba.extending import overload, register_jitable

from crowdsweep_common.arrays import Floats, Integers, run_of_item, starts_of
from crowdsweep_common.compiler import piece, signed
from crowdsweep_common.shapes.distances import ALL_FORMULAS, POINT_FORMULAS, Formulas, Records, point_distance

_LEAF_MARKS = 16
_MOST_KEPT_IN_ORDER = 48
_INLINE = {"error_model": "numpy", "forceinline": True}

_allow_in_kernels = cache(register_jitable(**_INLINE))


# Measuring. numba picks the body of each of these three by the type of the record.


def distance(first: Any, second: Any, shape_weight: float) -> float:
    """The distance between two marks. Only points heed the weight."""
    raise TypeError("distance() runs only inside a kernel.")


def half_extents(mark: Any) -> tuple[float, float]:
    """Half the width and half the height of the box around a mark."""
    raise TypeError("half_extents() runs only inside a kernel.")


def least_distance(mark: Any, boxes: Floats, row: int, shape_weight: float = 1.0) -> float:
    """No mark that lies within this box of a `Forest` is closer."""
    raise TypeError("least_distance() runs only inside a kernel.")


def _formulas_for(record: Any) -> Formulas:
    [formulas] = (each for each in ALL_FORMULAS if from_dtype(each.record) == record)
    for function in (formulas.distance, formulas.half_extents, *formulas.helpers):
        _allow_in_kernels(function)
    return formulas


@overload(distance, jit_options=_INLINE)  # type: ignore[untyped-decorator]
def _distance_for(first, second, shape_weight) -> Callable[..., Any]:  # type: ignore[no-untyped-def]
    formula = _formulas_for(first).distance
    return lambda first, second, shape_weight: formula(first, second, shape_weight)


@overload(half_extents, jit_options=_INLINE)  # type: ignore[untyped-decorator]
def _half_extents_for(mark) -> Callable[..., Any]:  # type: ignore[no-untyped-def]
    formula = _formulas_for(mark).half_extents
    return lambda mark: formula(mark)


@overload(least_distance, jit_options=_INLINE)  # type: ignore[untyped-decorator]
def _least_distance_for(mark, boxes, row, shape_weight=1.0) -> Callable[..., Any]:  # type: ignore[no-untyped-def]
    def by_length(mark, boxes, row, shape_weight=1.0):  # type: ignore[no-untyped-def]
        x = min(max(mark.x, boxes[row, 0]), boxes[row, 2])
        y = min(max(mark.y, boxes[row, 1]), boxes[row, 3])
        return point_distance(mark.x, mark.y, x, y, shape_weight)

    def by_overlap(mark, boxes, row, shape_weight=1.0):  # type: ignore[no-untyped-def]
        half_width, half_height = half_extents(mark)
        apart_in_x = (mark.x + half_width < boxes[row, 0]) | (mark.x - half_width > boxes[row, 2])
        apart_in_y = (mark.y + half_height < boxes[row, 1]) | (mark.y - half_height > boxes[row, 3])
        return 1.0 if apart_in_x | apart_in_y else 0.0

    return by_length if _formulas_for(mark) is POINT_FORMULAS else by_overlap


# Planting a forest, with NumPy


class Forest(NamedTuple):
    """A search tree over each image's marks. Each halves its marks again and again: into bands by y, then by x."""

    # Tree i has the positions starts[i]:starts[i + 1], shared evenly among its 2 ** depths[i] leaves.
    starts: Integers
    depths: Integers
    # The mark at each position, and the row that it came from.
    marks: Records
    rows: Integers
    # Tree i's node n has the children 2n and 2n + 1, and its box is row node_starts[i] + n. The root is node 1.
    node_starts: Integers
    # (nodes, 4): the least x and y, and the greatest, that any of a node's marks covers.
    boxes: Floats


def plant_forest(formulas: Formulas, starts: Integers, geometry: Floats) -> Forest:
    """A tree over each run of marks."""
    depths = _bit_length(np.maximum(np.diff(starts) - 1, 0) // _LEAF_MARKS)
    node_starts = starts_of(np.where(depths > 0, 2 << depths, 0))  # A lone leaf needs no box.
    if depths.any():
        rows = _in_tree_order(starts, depths, geometry)
        boxes = _node_boxes(starts, node_starts, formulas.bounds(geometry[rows]))
    else:
        rows = np.arange(len(geometry))
        boxes = np.zeros((0, 4))
    return Forest(starts, depths, formulas.records(geometry[rows]), rows, node_starts, boxes)


def _bit_length(numbers: Integers) -> Integers:
    _, exponents = np.frexp(numbers)
    return exponents.astype(np.int64)


def _in_tree_order(starts: Integers, depths: Integers, geometry: Floats) -> Integers:
    trees = run_of_item(starts)
    by_y = _sorted_within(trees, geometry[:, 1])
    places = np.arange(len(trees)) - starts[trees]
    band_depths = depths[trees] // 2
    bands = (((places + 1) << band_depths) - 1) // np.diff(starts)[trees]
    return by_y[_sorted_within(starts[trees] + bands, geometry[by_y, 0])]


def _sorted_within(groups: Integers, values: Floats) -> Integers:
    """The order by group and then value. Several times faster than lexsort, as neither sort has to be stable."""
    ranks = np.empty(len(values), np.int64)
    ranks[values.argsort()] = np.arange(len(values))
    return np.argsort(groups * len(values) + ranks)


def _node_boxes(starts: Integers, node_starts: Integers, bounds: Floats) -> Floats:
    """From the bounds of the mark at each position."""
    trees = run_of_item(node_starts)
    nodes = np.maximum(np.arange(len(trees)) - node_starts[trees], 1)
    levels = _bit_length(nodes) - 1
    places = nodes - (1 << levels)
    sizes = np.diff(starts)[trees]
    firsts = starts[trees] + (places * sizes >> levels)
    ends = starts[trees] + ((places + 1) * sizes >> levels)

    # reduceat also reduces from each end to the next first, and needs a row at the very last end.
    cuts = np.column_stack([firsts, ends]).ravel()
    padded = np.vstack([bounds, bounds[:1]])
    return np.hstack([np.minimum.reduceat(padded[:, :2], cuts)[::2], np.maximum.reduceat(padded[:, 2:], cuts)[::2]])


# Searching one tree, with no stack.
#
# A search starts at the mark's home leaf, and at its nth step comes to leaf `home ^ n`. So it widens from the
# sibling to the cousins, and the leaves under any node are a stretch of steps that it can skip as one.


@piece
def home_leaf(forest: Forest, tree: int, mark: Any) -> int:
    """A leaf near any mark, from which to start."""
    root = forest.node_starts[tree]
    node = 1
    for _ in range(forest.depths[tree]):
        left = root + 2 * node
        right_is_nearer = least_distance(mark, forest.boxes, left + 1) < least_distance(mark, forest.boxes, left)
        node = 2 * node + right_is_nearer
    return signed(node - (1 << forest.depths[tree]))


@piece
def leaf_at(forest: Forest, tree: int, position: int) -> int:
    """The home of one of the tree's own marks."""
    start = forest.starts[tree]
    size = forest.starts[tree + 1] - start
    return signed((((position - start + 1) << forest.depths[tree]) - 1) // size)


@piece
def leaf_start(forest: Forest, tree: int, leaf: int) -> int:
    """The first position of a leaf."""
    start = forest.starts[tree]
    size = forest.starts[tree + 1] - start
    return signed(start + (leaf * size >> forest.depths[tree]))


@piece
def next_leaf(
    forest: Forest, tree: int, mark: Any, home: int, step: int, reach: float, shape_weight: float = 1.0
) -> tuple[int, int, int]:
    """The positions (first, end) of the next leaf that may have a mark within reach, and the step to go on from.

    That step is 0 when the search is over, as it is when it begins.
    """
    depth = forest.depths[tree]
    start = forest.starts[tree]
    size = forest.starts[tree + 1] - start
    leaves = 1 << depth
    level = 0  # Counted up from the leaves.
    while 0 < step < leaves:
        # Go up to the largest node that starts at this step, and down again while the node is within reach.
        while (step >> level) & 1 == 0:
            level += 1
        row = forest.node_starts[tree] + ((leaves + (step ^ home)) >> level)
        while level >= 0 and least_distance(mark, forest.boxes, row, shape_weight) <= reach:
            level -= 1
            row = forest.node_starts[tree] + ((leaves + (step ^ home)) >> max(level, 0))
        if level < 0:
            break
        step += 1 << level
    if step == leaves:
        return 0, 0, 0
    leaf = step ^ home
    first = start + (leaf * size >> depth)
    end = start + ((leaf + 1) * size >> depth)
    return first, end, (step + 1) & (leaves - 1)


# The nearest few


class Nearest(NamedTuple):
    """Working space. The last distance is always the greatest, which another mark must beat.

    Few marks are kept in order as they come. Many are kept in a heap, until `sort_nearest`.
    """

    distances: Floats
    marks: Integers


def make_nearest(count: int) -> Nearest:
    return Nearest(np.empty(count), np.empty(count, np.uint32))


@piece
def clear_nearest(nearest: Nearest, farthest: float, mark: int | np.uint32) -> None:
    for rank in range(len(nearest.distances)):
        nearest.distances[rank] = farthest
        nearest.marks[rank] = mark


@piece
def add_nearest(nearest: Nearest, added: int, gap: float, mark: int | np.uint32) -> None:
    """Keep a mark that beats the last. `added` counts the marks that were added before it."""
    distances, marks = nearest
    last = len(distances) - 1
    rank = np.uint64(min(added, last))
    one = np.uint64(1)
    if last < _MOST_KEPT_IN_ORDER:
        while rank > 0 and distances[rank - one] > gap:
            distances[rank] = distances[rank - one]
            marks[rank] = marks[rank - one]
            rank -= one
    elif added >= last:  # All but the last are a heap from now on.
        if added == last:
            _make_heap(nearest, last)
        if gap < distances[0]:
            distances[last] = distances[0]
            marks[last] = marks[0]
            _sink(nearest, last, signed(0), gap, mark)
            return
    distances[rank] = gap
    marks[rank] = mark


@piece
def sort_nearest(nearest: Nearest, added: int) -> None:
    distances, marks = nearest
    if len(distances) > _MOST_KEPT_IN_ORDER:
        size = min(added, len(distances) - 1)
        _make_heap(nearest, size)
        for end in range(size - 1, 0, -1):
            gap = distances[end]
            mark = marks[end]
            distances[end] = distances[0]
            marks[end] = marks[0]
            _sink(nearest, end, signed(0), gap, mark)


@piece
def _make_heap(nearest: Nearest, size: int) -> None:
    for node in range(size // 2 - 1, -1, -1):
        _sink(nearest, size, node, nearest.distances[node], nearest.marks[node])


@piece
def _sink(nearest: Nearest, size: int, node: int, gap: float, mark: int | np.uint32) -> None:
    """Put a mark at this node or below it, in a heap of the first `size` entries whose greatest is at 0."""
    distances, marks = nearest
    while 2 * node + 1 < size:
        child = 2 * node + 1
        child += child + 1 < size and distances[child + 1] > distances[child]
        if distances[child] <= gap:
            break
        distances[node] = distances[child]
        marks[node] = marks[child]
        node = child
    distances[node] = gap
    marks[node] = mark


# A tournament is an array of `2 * leaves` floats. Item i's cost is at `leaves + i`, and is infinite if it is not
# queued. Node n holds the lesser of nodes 2n and 2n + 1, so the least cost of all is at 1.


@piece
def lower_cost(queue: Floats, leaf: int, cost: float) -> None:
    """Queue an item at this cost, unless it has a lower one."""
    node = leaf
    while node > 0 and cost < queue[node]:
        queue[node] = cost
        node >>= 1


@piece
def take_cheapest(queue: Floats, leaves: int) -> int:
    """Remove the cheapest item. Where the leaves number a power of 2, a tie goes to the earliest."""
    node = 1
    while node < leaves:
        node = 2 * node + (queue[2 * node + 1] < queue[2 * node])
    item = node - leaves
    queue[node] = np.inf
    while node > 1:
        node >>= 1
        queue[node] = min(queue[2 * node], queue[2 * node + 1])
    return item


@piece
def clear_above(queue: Floats, leaf: int) -> None:
    """Doing this for every item that was queued empties the queue."""
    node = leaf
    while node > 0 and queue[node] < np.inf:
        queue[node] = np.inf
        node >>= 1

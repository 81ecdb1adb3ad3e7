"""A priority queue for kernels, in which a cost can be lowered.

Of `2 * leaves` floats, item i's cost is at `leaves + i`, infinite if it is not queued. Node n holds the lesser of
nodes 2n and 2n + 1, so the least cost of all is at 1.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from crowdsweep_common.arrays import Floats, Integers, run_of_item, starts_of
from crowdsweep_common.compiler import piece, signed
from crowdsweep_common.shapes.point import point_distance
from crowdsweep_common.shapes.registry import SHAPES
from crowdsweep_common.shapes.shape import CompiledShape

# Geometry for kernels, on the marks of `Twin.records`. Each shape's own formulas are compiled in.

_INLINE = {"error_model": "numpy", "forceinline": True}
_allow_in_kernels = cache(register_jitable(**_INLINE))


def distance(first: Any, second: Any, shape_weight: float) -> float:
    """The distance between two marks. Only points heed the weight."""
    raise TypeError("distance() runs only inside a kernel.")


def half_extents(mark: Any) -> tuple[float, float]:
    """Half the width and half the height of the box around a mark."""
    raise TypeError("half_extents() runs only inside a kernel.")


def least_distance(mark: Any, boxes: Floats, row: int, shape_weight: float = 1.0) -> float:
    """No mark that lies within this box of a `Forest` is closer."""
    raise TypeError("least_distance() runs only inside a kernel.")


def _shape_of(record: Any) -> CompiledShape:
    shapes = (shape for shape in SHAPES.values() if isinstance(shape, CompiledShape))
    [shape] = (shape for shape in shapes if from_dtype(shape.twin.record) == record)
    for formula in (point_distance, shape.twin.distance, shape.twin.half_extents, *shape.twin.helpers):
        _allow_in_kernels(formula)
    return shape


@overload(distance, jit_options=_INLINE)  # type: ignore[untyped-decorator]
def _distance_for(first, second, shape_weight) -> Callable[..., Any]:  # type: ignore[no-untyped-def]
    formula = _shape_of(first).twin.distance
    return lambda first, second, shape_weight: formula(first, second, shape_weight)


@overload(half_extents, jit_options=_INLINE)  # type: ignore[untyped-decorator]
def _half_extents_for(mark) -> Callable[..., Any]:  # type: ignore[no-untyped-def]
    formula = _shape_of(mark).twin.half_extents
    return lambda mark: formula(mark)


@overload(least_distance, jit_options=_INLINE)  # type: ignore[untyped-decorator]
def _least_distance_for(mark, boxes, row, shape_weight=1.0) -> Callable[..., Any]:  # type: ignore[no-untyped-def]
    def by_length(mark, boxes, row, shape_weight=1.0):  # type: ignore[no-untyped-def]
        x, y = min(max(mark.x, boxes[row, 0]), boxes[row, 2]), min(max(mark.y, boxes[row, 1]), boxes[row, 3])
        return point_distance(mark.x, mark.y, x, y, shape_weight)

    def by_overlap(mark, boxes, row, shape_weight=1.0):  # type: ignore[no-untyped-def]
        across, down = half_extents(mark)
        beside = (mark.x + across < boxes[row, 0]) | (mark.x - across > boxes[row, 2])
        return 1.0 if beside | (mark.y + down < boxes[row, 1]) | (mark.y - down > boxes[row, 3]) else 0.0

    return by_overlap if _shape_of(mark).has_area else by_length


# A search tree over each image's marks, so that finding those near a place does not cost a look at them all.

_LEAF_MARKS = 16


class Forest(NamedTuple):
    """Each tree halves its marks again and again: first into bands by y, then each band by x."""

    # Tree i has the positions starts[i]:starts[i + 1], shared evenly among its 2 ** depths[i] leaves.
    starts: Integers
    depths: Integers
    # The mark at each position, and the row that it came from.
    marks: NDArray[np.void]
    rows: Integers
    # Tree i's node n has the children 2n and 2n + 1, and its box is row node_starts[i] + n. The root is node 1.
    node_starts: Integers
    # (nodes, 4): the least x and y, and the greatest, that any of a node's marks covers.
    boxes: Floats


def plant_forest(shape: CompiledShape, starts: Integers, geometry: Floats) -> Forest:
    depths = np.frexp(np.maximum(np.diff(starts) - 1, 0) // _LEAF_MARKS)[1].astype(np.int64)
    node_starts = starts_of(np.where(depths > 0, 2 << depths, 0))  # A lone leaf needs no box.
    rows = _in_tree_order(starts, depths, geometry) if depths.any() else np.arange(len(geometry))
    boxes = np.zeros((node_starts[-1], 4))
    if depths.any():
        _fill_boxes(boxes, starts, node_starts, shape.bounds(geometry[rows]))
    return Forest(starts, depths, shape.twin.records(geometry[rows]), rows, node_starts, boxes)


def _in_tree_order(starts: Integers, depths: Integers, geometry: Floats) -> Integers:
    trees = run_of_item(starts)
    by_y = _sorted_within(trees, geometry[:, 1])
    places = np.arange(len(trees)) - starts[trees]
    bands = (((places + 1) << depths[trees] // 2) - 1) // np.diff(starts)[trees]
    return by_y[_sorted_within(starts[trees] + bands, geometry[by_y, 0])]


def _sorted_within(groups: Integers, values: Floats) -> Integers:
    """Several times faster than lexsort, as neither sort has to be stable."""
    ranks = np.empty(len(values), np.int64)
    ranks[values.argsort()] = np.arange(len(values))
    return np.argsort(groups * len(values) + ranks)


def _fill_boxes(boxes: Floats, starts: Integers, node_starts: Integers, bounds: Floats) -> None:
    trees = run_of_item(node_starts)
    nodes = np.maximum(np.arange(len(trees)) - node_starts[trees], 1)
    levels = np.frexp(nodes)[1].astype(np.int64) - 1
    places = (nodes - (1 << levels))[:, None] + (0, 1)
    spans = starts[trees, None] + (places * np.diff(starts)[trees, None] >> levels[:, None])
    for side, extreme in ((slice(2), np.minimum), (slice(2, 4), np.maximum)):
        boxes[:, side] = extreme.reduceat(np.vstack([bounds, bounds[:1]])[:, side], spans.ravel())[::2]


# Searching one tree of a `Forest`, with no stack.
#
# A search starts at the mark's home leaf, and at its nth step comes to leaf `home ^ n`. So it widens from the
# sibling to the cousins, and the leaves under any node are a stretch of steps that it can skip as one.


@piece
def home_leaf(forest: Forest, tree: int, mark: Any) -> int:
    node, root = 1, forest.node_starts[tree]
    for _ in range(forest.depths[tree]):
        left = root + 2 * node
        node = 2 * node + (least_distance(mark, forest.boxes, left + 1) < least_distance(mark, forest.boxes, left))
    return signed(node - (1 << forest.depths[tree]))


@piece
def leaf_start(forest: Forest, tree: int, leaf: int) -> int:
    start = forest.starts[tree]
    return signed(start + (leaf * (forest.starts[tree + 1] - start) >> forest.depths[tree]))


@piece
def leaf_at(forest: Forest, tree: int, position: int) -> int:
    """The home of one of the tree's own marks."""
    start = forest.starts[tree]
    return signed((((position - start + 1) << forest.depths[tree]) - 1) // (forest.starts[tree + 1] - start))


@piece
def next_leaf(
    forest: Forest, tree: int, mark: Any, home: int, step: int, reach: float, shape_weight: float = 1.0
) -> tuple[int, int, int]:
    """The positions (first, end) of the next leaf that may have a mark within reach, and the step to go on from.

    That step is 0 when the search is over, as it is when it begins.
    """
    depth, start, level = forest.depths[tree], forest.starts[tree], 0
    leaves, size = 1 << depth, forest.starts[tree + 1] - start
    while 0 < step < leaves:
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
    return start + (leaf * size >> depth), start + ((leaf + 1) * size >> depth), (step + 1) & (leaves - 1)


# The nearest few of the marks that a search meets. Few are kept in order as they come; many, in a heap.

_MOST_KEPT_IN_ORDER = 48


class Nearest(NamedTuple):
    """The last distance is always the greatest, which another mark must beat."""

    distances: Floats
    marks: Integers


def make_nearest(count: int) -> Nearest:
    return Nearest(np.empty(count), np.empty(count, np.uint32))


@piece
def clear(nearest: Nearest, farthest: float, mark: int | np.uint32) -> None:
    for rank in range(len(nearest.distances)):
        nearest.distances[rank], nearest.marks[rank] = farthest, mark


@piece
def _sink(nearest: Nearest, size: int, node: int, distance: float, mark: int | np.uint32) -> None:
    """In a heap of the first `size` entries, with the greatest at 0."""
    distances, marks = nearest
    while 2 * node + 1 < size:
        child = 2 * node + 1
        child += child + 1 < size and distances[child + 1] > distances[child]
        if distances[child] <= distance:
            break
        distances[node], marks[node], node = distances[child], marks[child], child
    distances[node], marks[node] = distance, mark


@piece
def _make_heap(nearest: Nearest, size: int) -> None:
    for node in range(size // 2 - 1, -1, -1):
        _sink(nearest, size, node, nearest.distances[node], nearest.marks[node])


@piece
def add(nearest: Nearest, added: int, distance: float, mark: int | np.uint32) -> None:
    """`added` counts the marks added before."""
    distances, marks = nearest
    last = len(distances) - 1
    rank, one = np.uint64(min(added, last)), np.uint64(1)  # Unsigned indices need no check for wrapping.
    if last < _MOST_KEPT_IN_ORDER:
        while rank > 0 and distances[rank - one] > distance:
            distances[rank], marks[rank] = distances[rank - one], marks[rank - one]
            rank -= one
    elif added >= last:  # All but the last are a heap from now on.
        if added == last:
            _make_heap(nearest, last)
        if distance < distances[0]:
            distances[last], marks[last] = distances[0], marks[0]
            _sink(nearest, last, signed(0), distance, mark)
            return
    distances[rank], marks[rank] = distance, mark


@piece
def put_in_order(nearest: Nearest, added: int) -> None:
    distances, marks = nearest
    if len(distances) > _MOST_KEPT_IN_ORDER:
        size = min(added, len(distances) - 1)
        _make_heap(nearest, size)
        for end in range(size - 1, 0, -1):
            distance, mark = distances[end], marks[end]
            distances[end], marks[end] = distances[0], marks[0]
            _sink(nearest, end, signed(0), distance, mark)


@piece
def lower(queue: Floats, leaf: int, cost: float) -> None:
    node = leaf
    while node > 0 and cost < queue[node]:
        queue[node] = cost
        node >>= 1


@piece
def take_cheapest(queue: Floats, leaves: int) -> int:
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

"""A search tree over each image's marks, so that finding those near a place does not cost a look at them all."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Floats, Integers, run_of_item, starts_of
from crowdsweep_common.shapes.twin import CompiledShape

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

"""The nearest few of the marks that a search meets. Few are kept in order as they come; many, in a heap."""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.kernels.jit import piece, signed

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

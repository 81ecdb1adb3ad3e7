"""Compiled work on the edges of regions. Neither kernel asks how the edges join, so no coincidence upsets it."""

from typing import Any, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.compiler import kernel, piece, signed


@piece
def _y_at(edge: Any, x: float) -> Any:
    slope = (edge.right_y - edge.left_y) / (edge.right - edge.left)
    return edge.right_y if x >= edge.right else edge.left_y + (x - edge.left) * slope


@piece
def _area_between(earlier: Any, later: Any) -> Any:
    """Over the stretch of x that they share, which starts where the later one does."""
    end = min(earlier.right, later.right)
    first, last = _y_at(earlier, later.left) - later.left_y, _y_at(earlier, end) - _y_at(later, end)
    both = abs(first) + abs(last)
    return (both if first * last >= 0 else (first * first + last * last) / both) * (end - later.left) / 2


@kernel
def find_overlaps(starts: Integers, edges: Any, firsts: Integers, seconds: Integers, overlaps: Floats) -> None:
    """An overlap is half the sum of the areas between an edge of each: plus where their signs differ, else minus."""
    for pair in range(len(firsts)):
        own, own_end = starts[firsts[pair]], starts[firsts[pair] + 1]
        other, other_end = starts[seconds[pair]], starts[seconds[pair] + 1]
        total = 0.0
        while own < own_end and other < other_end:
            if edges[other].left < edges[own].left:
                own, own_end, other, other_end = other, other_end, own, own_end
            for later in range(other, other_end):
                if edges[later].left >= edges[own].right:
                    break
                total -= edges[own].sign * edges[later].sign * _area_between(edges[own], edges[later])
            own += 1
        overlaps[pair] = total / 2


class Strip(NamedTuple):
    """Working space: what lies between the x of one vertex and that of the next."""

    # The edges that span it, by rising y.
    order: Integers
    # For each edge: its y on the two sides, and whether it is a part of the contour at present.
    near: Floats
    far: Floats
    on_contour: Flags


@piece
def _turn(strip: Strip, edge: int, x: float, y: float, turns: Floats, count: int) -> int:
    strip.on_contour[edge] = not strip.on_contour[edge]
    if count < len(turns):
        turns[count, 0], turns[count, 1], turns[count, 2] = x, y, edge
    return count + 1


@piece
def _insert(strip: Strip, place: int, edge: int, near: float, far: float) -> None:
    strip.near[edge], strip.far[edge] = near, far
    while place > 0 and (strip.near[strip.order[place - 1]], strip.far[strip.order[place - 1]]) > (near, far):
        strip.order[place] = strip.order[place - 1]
        place -= 1
    strip.order[place] = edge


@piece
def _cross_strip(
    edges: Any, least: int, left: float, right: float, strip: Strip, size: int, turns: Floats, count: int
) -> int:
    """From one crossing of two neighbours to the next."""
    order, near, far, x, y = strip.order, strip.near, strip.far, left, np.nan
    while True:
        depth, soonest, upper = 0.0, np.inf, 0
        for place in range(size):
            edge, was_inside = order[place], depth >= least
            depth += edges[edge].sign
            if (was_inside != (depth >= least)) != strip.on_contour[edge]:
                count = _turn(strip, edge, x, near[edge] if np.isnan(y) else y, turns, count)
            if place and far[order[place - 1]] > far[edge]:
                gap = near[edge] - near[order[place - 1]]
                share = gap / (gap + (far[order[place - 1]] - far[edge]))
                if share < soonest:
                    soonest, upper = share, place
        if not upper:
            return count
        edge = order[upper]
        order[upper], order[upper - 1] = order[upper - 1], edge
        x, y = min(max(left + soonest * (right - left), x), right), near[edge] + soonest * (far[edge] - near[edge])


@kernel
def trace_contour(edges: Any, xs: Floats, least: int, strip: Strip, turns: Floats) -> int:
    """Where the contour of what at least so many regions cover joins an edge or leaves it, from left to right.

    `edges` are in the order of their left ends, and `xs` has the x of all their ends, rising. Each turn is an x, a y
    and an edge. Gives their number, even if `turns` has no room for them all.
    """
    count = size = waiting = signed(0)
    for at in range(len(xs)):
        left, right, kept = xs[at], xs[min(at + 1, len(xs) - 1)], signed(0)
        for edge in strip.order[:size]:
            if edges[edge].right > left:
                _insert(strip, kept, edge, strip.far[edge], _y_at(edges[edge], right))
                kept += 1
            elif strip.on_contour[edge]:
                count = _turn(strip, edge, left, edges[edge].right_y, turns, count)
        while waiting < len(edges) and edges[waiting].left == left:
            _insert(strip, kept, waiting, edges[waiting].left_y, _y_at(edges[waiting], right))
            kept, waiting = kept + 1, waiting + 1
        size = kept
        count = _cross_strip(edges, least, left, right, strip, size, turns, count)
    return count

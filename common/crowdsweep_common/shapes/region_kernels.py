"""Compiled work on the edges of regions: the overlap of two, and the contour of what enough of several cover.

Neither kernel asks how the edges join, so no coincidence of vertices or edges upsets it.
"""

from typing import Any, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.compiler import kernel, piece, signed

# It runs from left to right. Going towards +y across it, one enters the region if the sign is 1, and leaves it if -1.
EDGE = np.dtype([(name, np.float64) for name in ("left", "left_y", "right", "right_y", "sign")], align=True)


@piece
def _y_at(edge: Any, x: float) -> Any:
    slope = (edge.right_y - edge.left_y) / (edge.right - edge.left)
    return edge.right_y if x >= edge.right else edge.left_y + (x - edge.left) * slope


# Overlaps


@kernel
def find_overlaps(starts: Integers, edges: Any, firsts: Integers, seconds: Integers, overlaps: Floats) -> None:
    """Fill in the area that each pair of regions shares. Region i has edges[starts[i]:starts[i + 1]], by left end.

    An overlap is half the sum of the areas between an edge of each: plus where their signs differ, else minus.
    """
    for pair in range(len(firsts)):
        own = starts[firsts[pair]]
        own_end = starts[firsts[pair] + 1]
        other = starts[seconds[pair]]
        other_end = starts[seconds[pair] + 1]
        total = 0.0
        while own < own_end and other < other_end:
            if edges[other].left < edges[own].left:  # `own` is always the region whose next edge starts first.
                own, other = other, own
                own_end, other_end = other_end, own_end
            for later in range(other, other_end):
                if edges[later].left >= edges[own].right:
                    break
                total -= edges[own].sign * edges[later].sign * _area_between(edges[own], edges[later])
            own += 1
        overlaps[pair] = total / 2


@piece
def _area_between(earlier: Any, later: Any) -> Any:
    """Over the stretch of x that two edges share, which starts where the later one does."""
    end = min(earlier.right, later.right)
    first_gap = _y_at(earlier, later.left) - later.left_y
    last_gap = _y_at(earlier, end) - _y_at(later, end)
    heights = abs(first_gap) + abs(last_gap)
    if first_gap * last_gap < 0:  # They cross, which makes two triangles of a trapezium.
        heights = (first_gap * first_gap + last_gap * last_gap) / heights
    return heights * (end - later.left) / 2


# Contours


class Strip(NamedTuple):
    """Working space: what lies between the x of one vertex and that of the next."""

    # The edges that span it, by rising y, and for each place the number of regions that cover what lies below it.
    order: Integers
    depths: Floats
    # For each edge: its y on the left side and on the right, and whether it is a part of the contour at present.
    near: Floats
    far: Floats
    on_contour: Flags
    # For each place, how far across the strip its edge crosses the one below; infinite if it does not. These are the
    # second half. In the first, node n has the lesser of nodes 2n and 2n + 1, so the soonest crossing is at 1.
    crossings: Floats


def make_strip(edges: int) -> Strip:
    return Strip(
        order=np.empty(edges, np.int64),
        depths=np.zeros(edges + 1),
        near=np.empty(edges),
        far=np.empty(edges),
        on_contour=np.zeros(edges, bool),
        crossings=np.full(2 << edges.bit_length(), np.inf),
    )


@kernel
def trace_contour(edges: Any, xs: Floats, least: int, strip: Strip, turns: Floats) -> int:
    """Find where the contour of what at least so many regions cover joins an edge or leaves it, from left to right.

    `edges` are in the order of their left ends, and `xs` has the x of all their ends, rising. Each turn is an x, a y
    and an edge. Gives their number, even if `turns` has no room for them all.
    """
    turn_count = signed(0)
    spanning = signed(0)
    next_edge = signed(0)
    for place in range(len(xs)):
        left = xs[place]
        right = xs[min(place + 1, len(xs) - 1)]
        kept = signed(0)
        for edge in strip.order[:spanning]:
            if edges[edge].right > left:
                _insert(strip, kept, edge, strip.far[edge], _y_at(edges[edge], right))
                kept += 1
            elif strip.on_contour[edge]:
                turn_count = _turn(strip, edge, left, edges[edge].right_y, turns, turn_count)
        while next_edge < len(edges) and edges[next_edge].left == left:
            _insert(strip, kept, next_edge, edges[next_edge].left_y, _y_at(edges[next_edge], right))
            kept += 1
            next_edge += 1
        spanning = kept
        turn_count = _cross_strip(edges, least, left, right, strip, spanning, turns, turn_count)
    return turn_count


@piece
def _insert(strip: Strip, place: int, edge: int, near: float, far: float) -> None:
    """Sort an edge in among the first `place` of the strip."""
    strip.near[edge] = near
    strip.far[edge] = far
    while place > 0 and (strip.near[strip.order[place - 1]], strip.far[strip.order[place - 1]]) > (near, far):
        strip.order[place] = strip.order[place - 1]
        place -= 1
    strip.order[place] = edge


@piece
def _cross_strip(
    edges: Any, least: int, left: float, right: float, strip: Strip, spanning: int, turns: Floats, turn_count: int
) -> int:
    """Go from one crossing of two neighbouring edges to the next, and note the turns at each. Gives the new count."""
    order = strip.order
    for place in range(spanning):
        turn_count = _check_edge(edges, least, strip, place, left, strip.near[order[place]], turns, turn_count)
        _note_crossing(strip, place)
    x = left
    while strip.crossings[1] < np.inf:
        share = strip.crossings[1]
        upper = _soonest_crossing(strip.crossings)
        edge = order[upper]
        order[upper] = order[upper - 1]
        order[upper - 1] = edge
        x = min(max(left + share * (right - left), x), right)
        y = strip.near[edge] + share * (strip.far[edge] - strip.near[edge])
        for place in range(upper - 1, upper + 1):
            turn_count = _check_edge(edges, least, strip, place, x, y, turns, turn_count)
        for place in range(upper - 1, min(upper + 2, spanning)):
            _note_crossing(strip, place)
    return turn_count


@piece
def _check_edge(
    edges: Any, least: int, strip: Strip, place: int, x: float, y: float, turns: Floats, turn_count: int
) -> int:
    """An edge is on the contour if one side of it is covered often enough. Gives the new count of turns."""
    edge = strip.order[place]
    below = strip.depths[place]
    above = below + edges[edge].sign
    strip.depths[place + 1] = above
    is_boundary = (below >= least) != (above >= least)
    if is_boundary != strip.on_contour[edge]:
        return _turn(strip, edge, x, y, turns, turn_count)
    return turn_count


@piece
def _note_crossing(strip: Strip, place: int) -> None:
    """Work out where the edge at this place crosses the one below, and keep the soonest of all up to date."""
    edge = strip.order[place]
    below = strip.order[max(place - 1, 0)]
    share = np.inf
    if strip.far[below] > strip.far[edge]:
        gap = strip.near[edge] - strip.near[below]
        share = min(share, gap / (gap + (strip.far[below] - strip.far[edge])))
    node = len(strip.crossings) // 2 + place
    while node > 0 and strip.crossings[node] != share:
        strip.crossings[node] = share
        share = min(share, strip.crossings[node ^ 1])
        node >>= 1


@piece
def _soonest_crossing(crossings: Floats) -> int:
    """The place of its upper edge. On a tie, the lowest."""
    places = len(crossings) // 2
    node = 1
    while node < places:
        node = 2 * node + (crossings[2 * node + 1] < crossings[2 * node])
    return signed(node - places)


@piece
def _turn(strip: Strip, edge: int, x: float, y: float, turns: Floats, turn_count: int) -> int:
    """The contour joins this edge here, or leaves it. Gives the new count of turns."""
    strip.on_contour[edge] = not strip.on_contour[edge]
    if turn_count < len(turns):
        turns[turn_count, 0] = x
        turns[turn_count, 1] = y
        turns[turn_count, 2] = edge
    return turn_count + 1

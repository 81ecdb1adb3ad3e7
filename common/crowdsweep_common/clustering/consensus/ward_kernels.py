"""Ward's grouping in memory that is linear in an image's marks. A group finds its partner in the nearby cells."""

from typing import Any, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.consensus.group_kernels import (
    NONE,
    flag_volunteers,
    join,
    may_merge,
    play,
    remember,
    replay,
)
from crowdsweep_common.kernels.geometry import distance, half_extents
from crowdsweep_common.kernels.jit import kernel, piece

# Rounding must never put a partner outside the cells that are searched.
_MARGIN = 1.001
_FARTHEST_CELL = 2.0**40
_ROW_STRIDE = 40_503


class Search(NamedTuple):
    radius: float
    doubled: float
    shape_weight: float
    has_area: bool
    # The part of the radius that is searched first.
    first_part: float
    cell_width: float
    cell_height: float


class Scratch(NamedTuple):
    """For the largest image. `buckets` and `tournament` are twice as long."""

    groups: Any
    totals: Floats
    means: Floats
    # The same memory as `means`.
    records: Any
    buckets: Integers
    tournament: Integers
    # For each user, whether the group at hand has a mark of theirs. All false between uses.
    present: Any


@piece
def _cell(position: float, side: float) -> int:
    return int(np.floor(min(max(position / side, -_FARTHEST_CELL), _FARTHEST_CELL)))


@piece
def _look_around(
    groups: Any, records: Any, buckets: Integers, present: Any, search: Search, group: int, within: float
) -> None:
    """Finds the cheapest merge among the groups within this distance, and perhaps some beyond."""
    own, mean = groups[group], records[group]
    across, down = within / search.shape_weight, within / (2 - search.shape_weight)
    if search.has_area:
        # A partner's centre is furthest if it holds the group at one end, and is 1 / IoU times as long.
        half_width, half_height = half_extents(mean)
        across, down = half_width * within / (1 - within), half_height * within / (1 - within)
    across, down = _MARGIN * across + 1, _MARGIN * down + 1
    left, right = _cell(mean.x - across, search.cell_width), _cell(mean.x + across, search.cell_width)
    top, bottom = _cell(mean.y - down, search.cell_height), _cell(mean.y + down, search.cell_height)
    if (right - left + 1.0) * (bottom - top + 1.0) >= len(buckets):
        left, right, bottom = 0, len(buckets) - 1, top

    least, partner = np.inf, NONE
    for row in range(top, bottom + 1):
        for column in range(left, right + 1):
            other = buckets[(row * _ROW_STRIDE + column) & (len(buckets) - 1)]
            while other != NONE:
                gap = distance(mean, records[other], search.shape_weight)
                n, m = np.float64(own.size), np.float64(groups[other].size)
                cost = gap * gap * (n * m) / (n + m)
                better = (cost < least or (cost == least and other < partner)) and gap <= search.radius
                if better and (gap < search.doubled or may_merge(groups, group, other, present)):
                    least, partner = cost, other
                other = groups[other].next_in_bucket
    remember(groups, group, partner, least)


@kernel
def _find_partner(groups: Any, records: Any, buckets: Integers, present: Any, search: Search, group: int) -> None:
    own, part = groups[group], search.first_part
    flag_volunteers(groups, group, present, True)
    while True:
        gap = part * search.radius
        _look_around(groups, records, buckets, present, search, group, gap)
        if part == 1 or own.cost < gap * gap * own.size / (own.size + 1):  # Even a lone mark beyond would cost more.
            break
        part = min(2 * part, 1.0)
    flag_volunteers(groups, group, present, False)


@piece
def _enter(groups: Any, records: Any, buckets: Integers, search: Search, group: int) -> None:
    row, column = _cell(records[group].y, search.cell_height), _cell(records[group].x, search.cell_width)
    bucket = (row * _ROW_STRIDE + column) & (len(buckets) - 1)
    groups[group].bucket, groups[group].next_in_bucket = bucket, buckets[bucket]
    buckets[bucket] = group


@piece
def _leave(groups: Any, buckets: Integers, group: int) -> None:
    own = groups[group]
    before = buckets[own.bucket]
    if before == group:
        buckets[own.bucket] = own.next_in_bucket
    else:
        while groups[before].next_in_bucket != group:
            before = groups[before].next_in_bucket
        groups[before].next_in_bucket = own.next_in_bucket


@piece
def _merge(groups: Any, totals: Floats, means: Floats, present: Any, first: int, second: int) -> None:
    join(groups, present, first, second)
    for column in range(totals.shape[1]):
        totals[first, column] += totals[second, column]
        means[first, column] = totals[first, column] / groups[first].size


@piece
def _empty(buckets: Integers) -> None:
    for bucket in range(len(buckets)):
        buckets[bucket] = NONE


@piece
def _identical(groups: Any, geometry: Floats, mark: int) -> int:
    """Another mark in its bucket that has just its geometry, if there is one."""
    other = groups[mark].next_in_bucket
    while other != NONE:
        column = 0
        while column < geometry.shape[1] and geometry[other, column] == geometry[mark, column]:
            column += 1
        if column == geometry.shape[1]:
            break
        other = groups[other].next_in_bucket
    return int(other)


@kernel
def group_images(
    starts: Integers, geometry: Floats, users: Integers, search: Search, scratch: Scratch, labels: Integers
) -> None:
    groups, totals, means, records, all_buckets, tournament, present = scratch
    for image in range(len(starts) - 1):
        start, count = starts[image], starts[image + 1] - starts[image]
        bucket_count = 1
        while bucket_count < count:
            bucket_count *= 2
        buckets = all_buckets[:bucket_count]

        _empty(buckets)
        for mark in range(count):
            own = groups[mark]
            own.size, own.volunteers, own.user, own.next_volunteer = 1, 1, users[start + mark], NONE
            for column in range(totals.shape[1]):
                totals[mark, column] = means[mark, column] = geometry[start + mark, column]
            _enter(groups, records, buckets, search, mark)
            first = _identical(groups, geometry[start:], mark)
            if first != NONE:
                _leave(groups, buckets, mark)
                _merge(groups, totals, means, present, first, mark)

        _empty(buckets)
        for mark in range(count):
            if groups[mark].size:
                _find_partner(groups, records, buckets, present, search, mark)
                _enter(groups, records, buckets, search, mark)
            tournament[count + mark] = mark
        for node in range(count - 1, 0, -1):
            play(groups, tournament, node)

        while count and groups[tournament[1]].cost < np.inf:
            group: Any = np.int64(tournament[1])
            partner = groups[group].partner
            _leave(groups, buckets, group)
            if groups[partner].size == groups[group].partner_size:
                _leave(groups, buckets, partner)
                group, gone = min(group, partner), max(group, partner)
                _merge(groups, totals, means, present, group, gone)
                replay(groups, tournament, count + gone)
            _find_partner(groups, records, buckets, present, search, group)
            _enter(groups, records, buckets, search, group)
            replay(groups, tournament, count + group)

        made = 0
        for mark in range(count):
            if groups[mark].size:
                labels[start + mark] = made
                made += 1
            else:
                labels[start + mark] = labels[start + groups[mark].parent]

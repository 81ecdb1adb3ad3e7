"""Average linkage on a table of distances, in memory that is linear in the table."""

from typing import Any, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.clustering.consensus_grouping import FORGIVEN_PERCENT
from crowdsweep_common.compiler import kernel, piece
from crowdsweep_common.shapes.search_kernels import distance, half_extents

# What both groupings' kernels do with their groups.
#
# Each group remembers only its cheapest merge, and a tournament finds the cheapest of those. A remembered merge may be
# out of date. But of any two groups, the one that looked last has seen the other as it is now, so no merge is cheaper
# than the tournament's winner.

NONE = -1

# A group goes by the row of its first mark. Its size is 0 once it has been merged into `parent`.
GROUP = np.dtype(
    [
        ("cost", np.float64),
        ("pair", np.int64),
        *((name, np.int32) for name in ("partner", "partner_size", "size", "parent", "volunteers")),
        # The chain of the groups in a bucket, and the chain of one mark for each of a group's volunteers.
        *((name, np.int32) for name in ("bucket", "next_in_bucket", "user", "next_volunteer")),
    ],
    align=True,
)


@piece
def flag_volunteers(groups: Any, group: int, present: Any, flag: bool) -> None:
    while group != NONE:
        present[groups[group].user] = flag
        group = groups[group].next_volunteer


@piece
def may_merge(groups: Any, group: int, other: int, present: Any) -> bool:
    forgiven = FORGIVEN_PERCENT * min(groups[group].volunteers, groups[other].volunteers)
    while other != NONE and forgiven >= 0:
        forgiven -= 100 * present[groups[other].user]
        other = groups[other].next_volunteer
    return bool(forgiven >= 0)


@piece
def remember(groups: Any, group: int, partner: int, cost: float) -> None:
    own = groups[group]
    own.cost, own.partner, own.partner_size = cost, partner, groups[partner].size
    own.pair = (min(group, partner) << 32) + max(group, partner)


@piece
def join(groups: Any, present: Any, first: int, second: int) -> None:
    kept, gone = groups[first], groups[second]
    kept.size += gone.size
    gone.size, gone.parent, gone.cost = 0, first, np.inf
    flag_volunteers(groups, first, present, True)
    mark = second
    while mark != NONE:
        following = groups[mark].next_volunteer
        if not present[groups[mark].user]:
            groups[mark].next_volunteer, kept.next_volunteer = kept.next_volunteer, mark
            kept.volunteers += 1
        mark = following
    flag_volunteers(groups, first, present, False)


@piece
def play(groups: Any, tournament: Integers, node: int) -> None:
    left, right = tournament[2 * node], tournament[2 * node + 1]
    one, other = groups[left], groups[right]
    tournament[node] = left if one.cost < other.cost or (one.cost == other.cost and one.pair < other.pair) else right


@piece
def replay(groups: Any, tournament: Integers, leaf: int) -> None:
    while leaf > 1:
        leaf >>= 1
        play(groups, tournament, leaf)


# Ward's grouping in memory that is linear in an image's marks. A group finds its partner in the nearby cells.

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


class Links(NamedTuple):
    """A group's links lie in its marks' runs of the table, starts[mark]:ends[mark], which `following` chains."""

    starts: Integers
    ends: Integers
    following: Integers
    # A mark of the other group, and the sum over some pairs of their marks of how much nearer than `far` those are.
    others: Integers
    nearness: Floats
    far: float
    doubled: float


class LinkScratch(NamedTuple):
    """Each has a row for every mark, but `tournament` two, and `present` one for every user."""

    groups: Any
    # All 0 between uses.
    sums: Floats
    linked: Integers
    tournament: Integers
    present: Any


@piece
def _group_of(groups: Any, mark: int) -> int:
    while groups[mark].parent != mark:
        mark = groups[mark].parent
    return mark


@piece
def _gather(groups: Any, links: Links, sums: Floats, linked: Integers, group: int) -> int:
    """Adds up a group's links by the groups at their other ends, which it lists. Gives their number."""
    count, mark = 0, group
    while mark != NONE:
        for link in range(links.starts[mark], links.ends[mark]):
            other = _group_of(groups, links.others[link])
            if other != group and groups[other].size and links.nearness[link] > 0:
                if sums[other] == 0:
                    linked[count] = other
                    count += 1
                sums[other] += links.nearness[link]
        mark = links.following[mark]
    return count


@kernel
def _find_link(links: Links, scratch: LinkScratch, group: int) -> None:
    """Also leaves the group with just one link to each other."""
    groups, sums, linked, _, present = scratch
    count, mark, least, partner = _gather(groups, links, sums, linked, group), group, np.inf, NONE
    flag_volunteers(groups, group, present, True)
    while mark != NONE:
        links.ends[mark] = min(links.starts[mark] + count, links.starts[mark + 1])
        for link in range(links.starts[mark], links.ends[mark]):
            count -= 1
            other = linked[count]
            links.others[link], links.nearness[link], sums[other] = other, sums[other], 0.0
            gap = links.far - links.nearness[link] / (np.float64(groups[group].size) * groups[other].size)
            better = gap < least or (gap == least and other < partner)
            if better and (gap < links.doubled or may_merge(groups, group, other, present)):
                least, partner = gap, other
        mark = links.following[mark]
    flag_volunteers(groups, group, present, False)
    remember(groups, group, partner, least)


@kernel
def link_images(
    starts: Integers, users: Integers, kept: Flags, links: Links, scratch: LinkScratch, joined: Integers, radius: Floats
) -> None:
    """For each group's first mark, fills in the group that it joined, and the least radius under which it does."""
    groups, _, _, tournament, present = scratch
    for mark in range(len(users)):
        own = groups[mark]
        own.size, own.parent, own.cost = kept[mark], mark, np.inf
        own.volunteers, own.user, own.next_volunteer = 1, users[mark], NONE
    for image in range(len(starts) - 1):
        count, widest = starts[image + 1] - starts[image], 0.0
        leaves = count - starts[image]
        for mark in range(starts[image], starts[image + 1]):
            if kept[mark]:
                _find_link(links, scratch, mark)
            tournament[leaves + mark] = mark
        for node in range(count - 1, 0, -1):
            play(groups, tournament, node)

        while count and groups[tournament[1]].cost < np.inf:
            group: Any = np.int64(tournament[1])
            partner = groups[group].partner
            if groups[partner].size == groups[group].partner_size:
                widest = max(widest, groups[group].cost)
                group, gone = min(group, partner), max(group, partner)
                joined[gone], radius[gone], last = group, widest, group
                while links.following[last] != NONE:
                    last = links.following[last]
                links.following[last] = gone
                join(groups, present, group, gone)
                replay(groups, tournament, leaves + gone)
            _find_link(links, scratch, group)
            replay(groups, tournament, leaves + group)

"""The compiled loops of consensus's two ways of grouping marks: Ward's method, and average linkage.

Both groupings merge the cheapest pair of groups, again and again. Each group remembers only its own cheapest merge,
and a tournament finds the cheapest of those. A remembered merge may be out of date. But of any two groups, the one
that searched last has seen the other as it is now, so no merge is cheaper than the tournament's winner.

A *look* is one volunteer's sight of one frame. Two marks from the same look are of two things.
"""

from typing import Any, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.compiler import kernel, piece, signed
from crowdsweep_common.shapes.search_kernels import distance, half_extents

NONE = -1

# A row for each mark. A group lives in the row of its first mark.
GROUP = np.dtype(
    [
        # Its cheapest merge. `pair` breaks ties, and `partner_size` shows whether the partner has changed since.
        ("cost", np.float64),
        ("pair", np.int64),
        ("partner", np.int32),
        ("partner_size", np.int32),
        # The size is 0 once the group has been merged into `parent`.
        ("size", np.int32),
        ("parent", np.int32),
        # The group's distinct looks are a chain of marks, one for each.
        ("look_count", np.int32),
        ("look", np.int32),
        ("next_look", np.int32),
        # Ward's grouping keeps the groups of each cell of a grid in a chain.
        ("bucket", np.int32),
        ("next_in_bucket", np.int32),
    ],
    align=True,
)


class Limits(NamedTuple):
    """Which groups may merge: `consensus_grouping.Rule`, and what a kernel must know of the shape."""

    radius: float
    doubled: float
    forgiven_percent: int
    shape_weight: float
    has_area: bool


# What both groupings do with their groups. `flagged` has a flag for each look, and is all false between uses.


@piece
def _start_group(groups: Any, mark: int, look: int) -> None:
    group = groups[mark]
    group.cost = np.inf
    group.size = 1
    group.parent = mark
    group.look_count = 1
    group.look = look
    group.next_look = NONE


@piece
def _flag_looks(groups: Any, group: int, flagged: Flags, flag: bool) -> None:
    while group != NONE:
        flagged[groups[group].look] = flag
        group = groups[group].next_look


@piece
def _may_merge(groups: Any, group: int, other: int, gap: float, limits: Limits, flagged: Flags) -> bool:
    """The looks of `group` must be flagged."""
    if gap < limits.doubled:
        return True
    allowance = limits.forgiven_percent * min(groups[group].look_count, groups[other].look_count)
    while other != NONE and allowance >= 0:
        allowance -= 100 * flagged[groups[other].look]
        other = groups[other].next_look
    return bool(allowance >= 0)


@piece
def _remember(groups: Any, group: int, partner: int, cost: float) -> None:
    own = groups[group]
    own.cost = cost
    own.partner = partner
    own.partner_size = groups[partner].size
    own.pair = (min(group, partner) << 32) + max(group, partner)


@piece
def _join(groups: Any, flagged: Flags, first: int, second: int) -> None:
    """Merge the second group into the first."""
    kept = groups[first]
    gone = groups[second]
    kept.size += gone.size
    gone.size = 0
    gone.parent = first
    gone.cost = np.inf
    _flag_looks(groups, first, flagged, True)
    mark = second
    while mark != NONE:
        following = groups[mark].next_look
        if not flagged[groups[mark].look]:
            groups[mark].next_look = kept.next_look
            kept.next_look = mark
            kept.look_count += 1
        mark = following
    _flag_looks(groups, first, flagged, False)


@piece
def _group_of(groups: Any, mark: int) -> int:
    while groups[mark].parent != mark:
        mark = groups[mark].parent
    return mark


@piece
def _play(groups: Any, tournament: Integers, node: int) -> None:
    """The tournament is a binary tree with the groups at its leaves. Node 1 holds the winner."""
    left = tournament[2 * node]
    right = tournament[2 * node + 1]
    one = groups[left]
    other = groups[right]
    left_wins = (one.cost < other.cost) | ((one.cost == other.cost) & (one.pair < other.pair))
    tournament[node] = left if left_wins else right


@piece
def _replay(groups: Any, tournament: Integers, leaf: int) -> None:
    while leaf > 1:
        leaf >>= 1
        _play(groups, tournament, leaf)


# Ward's grouping, for points, boxes and circles, in memory that is linear in an image's marks.
#
# An image is first cut along its empty strips, into parts between which nothing can merge. Most parts are plainly one
# group. In the others, a group looks for its partner in the nearby cells of a grid.

# Rounding must never hide a partner. Coordinates are whole numbers, so 1 is added too.
_MARGIN = 1.001
_FARTHEST_CELL = 2.0**40
_ROW_STRIDE = 40_503
# With more looks than this, a mark's partner is near, and a search begins with a fraction of the radius.
_FEW_LOOKS = 20
_LEAST_FRACTION = 1 / 64
# Among so few marks, a grid costs more than it saves.
_MOST_WITHOUT_GRID = 24
# Paring a few marks off a dense image, again and again, would too. A cut must leave at most this share, and some more.
_USEFUL_CUT = 0.7
_FEW_MARKS = 30


class WardMarks(NamedTuple):
    geometry: Floats
    # The same memory, as the records that `distance` takes.
    records: Any
    looks: Integers


class Cutting(NamedTuple):
    """Working space for cutting an image into parts, with a row for each mark of the largest image."""

    # The marks, part by part.
    rows: Integers
    spare_rows: Integers
    # A stack of the parts that are still to be done: where each begins and ends in `rows`.
    pending: Integers
    # Marks are dealt into bins along one axis. A bin's marks reach from its low to its high.
    bin_of_mark: Integers
    bin_sizes: Integers
    lows: Floats
    highs: Floats


class Merging(NamedTuple):
    """Working space for merging, with a row for each mark of the largest image; `buckets` and `tournament` have two."""

    groups: Any
    totals: Floats
    means: Floats
    # The same memory as `means`.
    records: Any
    buckets: Integers
    tournament: Integers
    flagged: Flags


class _Grid(NamedTuple):
    cell_width: float
    cell_height: float
    # Cells share so many buckets, which is a power of two.
    bucket_count: int
    # The fraction of the radius that is searched first.
    first_fraction: float


@piece
def _search_box(records: Any, row: int, limits: Limits, within: float) -> tuple[float, float]:
    """How far across and down the centre of a group may be, if it is within this distance."""
    across = within / limits.shape_weight
    down = within / (2 - limits.shape_weight)
    if limits.has_area:
        # A partner's centre is furthest if it holds the group at one end, and is 1 / IoU times as long.
        half_width, half_height = half_extents(records[row])
        across = half_width * within / (1 - within)
        down = half_height * within / (1 - within)
    return _MARGIN * across + 1, _MARGIN * down + 1


@piece
def _cell(position: float, side: float) -> int:
    return int(np.floor(min(max(position / side, -_FARTHEST_CELL), _FARTHEST_CELL)))


@piece
def _bucket(grid: _Grid, row: int, column: int) -> int:
    return (row * _ROW_STRIDE + column) & (grid.bucket_count - 1)


@piece
def _look_around(merging: Merging, grid: _Grid, limits: Limits, group: int, within: float) -> None:
    """Find the cheapest merge among the groups within this distance, and perhaps some beyond."""
    groups = merging.groups
    mean = merging.records[group]
    top = bottom = left = signed(0)
    right = grid.bucket_count - 1
    if grid.bucket_count > 1:
        across, down = _search_box(merging.records, group, limits, within)
        columns = _cell(mean.x - across, grid.cell_width), _cell(mean.x + across, grid.cell_width)
        rows = _cell(mean.y - down, grid.cell_height), _cell(mean.y + down, grid.cell_height)
        if (columns[1] - columns[0] + 1.0) * (rows[1] - rows[0] + 1.0) < grid.bucket_count:
            left, right = columns
            top, bottom = rows

    size = np.float64(groups[group].size)
    least = np.inf
    partner = signed(NONE)
    for row in range(top, bottom + 1):
        for column in range(left, right + 1):
            other = merging.buckets[_bucket(grid, row, column)]
            while other != NONE:
                gap = distance(mean, merging.records[other], limits.shape_weight)
                other_size = np.float64(groups[other].size)
                cost = gap * gap * (size * other_size) / (size + other_size)
                is_better = (gap <= limits.radius) & ((cost < least) | ((cost == least) & (other < partner)))
                if is_better and _may_merge(groups, group, other, gap, limits, merging.flagged):
                    least = cost
                    partner = other
                other = groups[other].next_in_bucket
    _remember(groups, group, partner, least)


@kernel
def _find_partner(merging: Merging, grid: _Grid, limits: Limits, group: int) -> None:
    own = merging.groups[group]
    fraction = grid.first_fraction
    _flag_looks(merging.groups, group, merging.flagged, True)
    while True:
        searched = fraction * limits.radius
        _look_around(merging, grid, limits, group, searched)
        cheapest_beyond = searched * searched * own.size / (own.size + 1)
        if fraction == 1 or own.cost < cheapest_beyond:
            break
        fraction = min(2 * fraction, 1.0)
    _flag_looks(merging.groups, group, merging.flagged, False)


@piece
def _enter_grid(merging: Merging, grid: _Grid, group: int) -> None:
    mean = merging.records[group]
    bucket = _bucket(grid, _cell(mean.y, grid.cell_height), _cell(mean.x, grid.cell_width))
    merging.groups[group].bucket = bucket
    merging.groups[group].next_in_bucket = merging.buckets[bucket]
    merging.buckets[bucket] = group


@piece
def _leave_grid(merging: Merging, group: int) -> None:
    groups = merging.groups
    own = groups[group]
    before = merging.buckets[own.bucket]
    if before == group:
        merging.buckets[own.bucket] = own.next_in_bucket
        return
    while groups[before].next_in_bucket != group:
        before = groups[before].next_in_bucket
    groups[before].next_in_bucket = own.next_in_bucket


@piece
def _merge(merging: Merging, first: int, second: int) -> None:
    _join(merging.groups, merging.flagged, first, second)
    for column in range(merging.totals.shape[1]):
        merging.totals[first, column] += merging.totals[second, column]
        merging.means[first, column] = merging.totals[first, column] / merging.groups[first].size


@piece
def _difference(geometry: Floats, row: int, other: int) -> float:
    """That of the first column in which two marks differ, or 0."""
    for column in range(geometry.shape[1]):
        if geometry[row, column] != geometry[other, column]:
            return float(geometry[row, column] - geometry[other, column])
    return 0.0


@piece
def _sort_by_place(geometry: Floats, rows: Integers) -> None:
    """Shell's sort, which is quick on marks that are nearly in order already."""
    stride = 1
    while stride < len(rows) // 9:
        stride = 3 * stride + 1
    while stride:
        for unsorted in range(stride, len(rows)):
            row = rows[unsorted]
            place = unsorted
            while place >= stride and _difference(geometry, row, rows[place - stride]) < 0:
                rows[place] = rows[place - stride]
                place -= stride
            rows[place] = row
        stride //= 3


@piece
def _count_looks(looks: Integers, rows: Integers, flagged: Flags) -> int:
    count = 0
    for row in rows:
        count += not flagged[looks[row]]
        flagged[looks[row]] = True
    for row in rows:
        flagged[looks[row]] = False
    return count


@piece
def _empty_grid(marks: WardMarks, rows: Integers, limits: Limits, merging: Merging) -> _Grid:
    """A grid whose cells suit these marks."""
    bucket_count = 1
    first_fraction = 1.0
    if len(rows) > _MOST_WITHOUT_GRID:
        while bucket_count < len(rows):
            bucket_count *= 2
        look_count = _count_looks(marks.looks, rows, merging.flagged)
        first_fraction = min(max(_FEW_LOOKS / look_count, _LEAST_FRACTION), 1.0)
    for bucket in range(bucket_count):
        merging.buckets[bucket] = NONE
    widths = heights = 0.0
    for row in rows:
        across, down = _search_box(marks.records, row, limits, first_fraction * limits.radius)
        widths += 2 * across
        heights += 2 * down
    return _Grid(widths / len(rows), heights / len(rows), bucket_count, first_fraction)


@kernel
def _merge_part(marks: WardMarks, rows: Integers, limits: Limits, merging: Merging, leaders: Integers) -> None:
    """Ward's merging of one part. Each mark's leader becomes the row of one mark of its group."""
    groups = merging.groups
    tournament = merging.tournament
    count = len(rows)
    _sort_by_place(marks.geometry, rows)
    grid = _empty_grid(marks, rows, limits, merging)

    first_alike = signed(0)
    for mark in range(count):
        _start_group(groups, mark, marks.looks[rows[mark]])
        for column in range(marks.geometry.shape[1]):
            merging.totals[mark, column] = marks.geometry[rows[mark], column]
            merging.means[mark, column] = marks.geometry[rows[mark], column]
        if mark and _difference(marks.geometry, rows[mark], rows[first_alike]) == 0:
            _merge(merging, first_alike, mark)
        else:
            first_alike = mark

    for mark in range(count):
        if groups[mark].size:
            _find_partner(merging, grid, limits, mark)
            _enter_grid(merging, grid, mark)
        tournament[count + mark] = mark
    for node in range(count - 1, 0, -1):
        _play(groups, tournament, node)

    while groups[tournament[1]].cost < np.inf:
        group = signed(tournament[1])
        partner = signed(groups[group].partner)
        _leave_grid(merging, group)
        if groups[partner].size == groups[group].partner_size:
            _leave_grid(merging, partner)
            gone = max(group, partner)
            group = min(group, partner)
            _merge(merging, group, gone)
            _replay(groups, tournament, count + gone)
        _find_partner(merging, grid, limits, group)
        _enter_grid(merging, grid, group)
        _replay(groups, tournament, count + group)

    for mark in range(count):
        # A parent comes before its child, so it has its leader already.
        leaders[rows[mark]] = rows[mark]
        leaders[rows[mark]] = leaders[rows[groups[mark].parent]]


@piece
def range_of(geometry: Floats, rows: Integers, column: int) -> tuple[float, float]:
    low = high = geometry[rows[0], column]
    for row in rows:
        low = min(low, geometry[row, column])
        high = max(high, geometry[row, column])
    return low, high


@piece
def _is_one_group(
    marks: WardMarks, rows: Integers, width: float, height: float, limits: Limits, flagged: Flags
) -> bool:
    """Points that are all within the radius of each other, and all from different looks, merge in any order."""
    if len(rows) == 1:
        return True
    across = limits.shape_weight * width
    down = (2 - limits.shape_weight) * height
    if limits.has_area or _MARGIN * np.sqrt(across * across + down * down) + 1 > limits.radius:
        return False
    return _count_looks(marks.looks, rows, flagged) == len(rows)


@piece
def _reach(records: Any, row: int, limits: Limits, axis: int) -> float:
    """Groups cannot merge across a strip that none of their marks reaches into."""
    if limits.has_area:
        return _MARGIN * half_extents(records[row])[axis] + 1
    return _search_box(records, row, limits, limits.radius / 2)[axis]


@piece
def _cut(
    marks: WardMarks,
    begin: int,
    end: int,
    axis: int,
    span: tuple[float, float],
    limits: Limits,
    cutting: Cutting,
    depth: int,
) -> int:
    """Put a part's marks roughly in order along an axis, and push the pieces between its empty strips onto the stack.

    Gives the stack's new depth. The whole part is pushed if it has no such strip.
    """
    rows = cutting.rows[begin:end]
    lows = cutting.lows
    highs = cutting.highs
    bin_sizes = cutting.bin_sizes
    bin_count = len(rows) // 2 + 1
    bins_per_step = (bin_count - 1) / (span[1] - span[0] + 1)
    for each in range(bin_count):
        lows[each] = np.inf
        highs[each] = -np.inf
        bin_sizes[each] = 0
    for mark in range(len(rows)):
        position = marks.geometry[rows[mark], axis]
        reach = _reach(marks.records, rows[mark], limits, axis)
        own = np.uint32((position - span[0]) * bins_per_step)
        lows[own] = min(lows[own], position - reach)
        highs[own] = max(highs[own], position + reach)
        bin_sizes[own] += 1
        cutting.bin_of_mark[mark] = own
        cutting.spare_rows[mark] = rows[mark]
    for each in range(bin_count - 2, -1, -1):
        lows[each] = min(lows[each], lows[each + 1])

    # Each bin's size gives way to the place of its first mark.
    placed = signed(0)
    piece_begin = begin
    highest = -np.inf
    for each in range(bin_count):
        if highest < lows[each] and piece_begin < begin + placed < end:
            cutting.pending[depth, 0] = piece_begin
            piece_begin = cutting.pending[depth, 1] = begin + placed
            depth += 1
        highest = max(highest, highs[each])
        size = bin_sizes[each]
        bin_sizes[each] = placed
        placed += size
    cutting.pending[depth, 0] = piece_begin
    cutting.pending[depth, 1] = end

    for mark in range(len(rows)):
        own = cutting.bin_of_mark[mark]
        rows[bin_sizes[own]] = cutting.spare_rows[mark]
        bin_sizes[own] += 1
    return depth + 1


@piece
def _longest_piece(cutting: Cutting, first: int, end: int) -> int:
    longest = 0
    for each in range(first, end):
        longest = max(longest, cutting.pending[each, 1] - cutting.pending[each, 0])
    return longest


@piece
def _group_parts(
    marks: WardMarks, count: int, limits: Limits, cutting: Cutting, merging: Merging, leaders: Integers
) -> None:
    """Find the leaders of the first `count` marks of `cutting.rows`."""
    cutting.pending[0, 0] = 0
    cutting.pending[0, 1] = count
    depth = signed(1)
    while depth:
        depth -= 1
        begin = signed(cutting.pending[depth, 0])
        end = signed(cutting.pending[depth, 1])
        rows = cutting.rows[begin:end]
        spans = range_of(marks.geometry, rows, 0), range_of(marks.geometry, rows, 1)
        width = spans[0][1] - spans[0][0]
        height = spans[1][1] - spans[1][0]
        if _is_one_group(marks, rows, width, height, limits, merging.flagged):
            for row in rows:
                leaders[row] = rows[0]
            continue
        # The cut along x comes last, so that it leaves a part that cannot be cut nearly sorted.
        for axis in range(1, -1, -1):
            deeper = _cut(marks, begin, end, axis, spans[axis], limits, cutting, depth)
            if deeper > depth + 1 and _longest_piece(cutting, depth, deeper) <= _USEFUL_CUT * len(rows) + _FEW_MARKS:
                depth = deeper
                break
        else:
            _merge_part(marks, rows, limits, merging, leaders)


@piece
def _number_groups(start: int, end: int, numbers: Integers, labels: Integers) -> None:
    """Turn one image's leaders into labels, which count its groups in the order of their first marks."""
    for mark in range(end - start):
        numbers[mark] = NONE
    count = 0
    for row in range(start, end):
        if labels[row] != NONE:
            leader = labels[row] - start
            if numbers[leader] == NONE:
                numbers[leader] = count
                count += 1
            labels[row] = numbers[leader]


@kernel
def group_by_ward(
    starts: Integers,
    marks: WardMarks,
    kept: Flags,
    limits: Limits,
    cutting: Cutting,
    merging: Merging,
    labels: Integers,
) -> None:
    """Fill the labels of the images that begin at `starts`. A mark that is not kept gets NONE."""
    for image in range(len(starts) - 1):
        count = signed(0)
        for row in range(starts[image], starts[image + 1]):
            labels[row] = NONE
            cutting.rows[count] = row
            count += kept[row]
        if count:
            _group_parts(marks, count, limits, cutting, merging, labels)
            _number_groups(starts[image], starts[image + 1], cutting.bin_sizes, labels)


# Average linkage, for all other shapes, in memory that is linear in a table of the distances between near marks.


class Links(NamedTuple):
    """A group's links lie in its marks' runs of the table, starts[mark]:ends[mark], which `following` chains."""

    starts: Integers
    ends: Integers
    following: Integers
    # A mark of the other group, and the sum over some pairs of their marks of how much nearer than `far` those are.
    others: Integers
    nearness: Floats
    far: float


class Linking(NamedTuple):
    """Working space, with a row for each mark; `tournament` has two."""

    groups: Any
    # The nearness of each other group to the one at hand. All 0 between uses.
    sums: Floats
    linked: Integers
    tournament: Integers
    flagged: Flags


@piece
def _gather_links(links: Links, linking: Linking, group: int) -> int:
    """Add up a group's links by the groups at their other ends, and list those. Gives their number."""
    count = 0
    mark = group
    while mark != NONE:
        for link in range(links.starts[mark], links.ends[mark]):
            other = _group_of(linking.groups, links.others[link])
            if other != group and linking.groups[other].size and links.nearness[link] > 0:
                if linking.sums[other] == 0:
                    linking.linked[count] = other
                    count += 1
                linking.sums[other] += links.nearness[link]
        mark = links.following[mark]
    return count


@kernel
def _find_nearest(links: Links, limits: Limits, linking: Linking, group: int) -> None:
    """Find a group's cheapest merge, and leave it with just one link to each other group."""
    groups = linking.groups
    unwritten = _gather_links(links, linking, group)
    least = np.inf
    partner = signed(NONE)
    _flag_looks(groups, group, linking.flagged, True)
    mark = group
    while mark != NONE:
        links.ends[mark] = min(links.starts[mark] + unwritten, links.starts[mark + 1])
        for link in range(links.starts[mark], links.ends[mark]):
            unwritten -= 1
            other = linking.linked[unwritten]
            links.others[link] = other
            links.nearness[link] = linking.sums[other]
            linking.sums[other] = 0.0
            gap = links.far - links.nearness[link] / (np.float64(groups[group].size) * groups[other].size)
            is_better = gap <= limits.radius and (gap < least or (gap == least and other < partner))
            if is_better and _may_merge(groups, group, other, gap, limits, linking.flagged):
                least = gap
                partner = other
        mark = links.following[mark]
    _flag_looks(groups, group, linking.flagged, False)
    _remember(groups, group, partner, least)


@kernel
def group_by_linkage(
    starts: Integers, looks: Integers, kept: Flags, links: Links, limits: Limits, linking: Linking, leaders: Integers
) -> None:
    """Fill each mark's leader: the first mark of its group. A mark that is not kept leads itself."""
    groups = linking.groups
    tournament = linking.tournament
    for mark in range(len(looks)):
        _start_group(groups, mark, looks[mark])
        groups[mark].size = kept[mark]
    for image in range(len(starts) - 1):
        count = starts[image + 1] - starts[image]
        leaves = count - starts[image]
        for mark in range(starts[image], starts[image + 1]):
            if kept[mark]:
                _find_nearest(links, limits, linking, mark)
            tournament[leaves + mark] = mark
        for node in range(count - 1, 0, -1):
            _play(groups, tournament, node)

        while count and groups[tournament[1]].cost < np.inf:
            group = signed(tournament[1])
            partner = signed(groups[group].partner)
            if groups[partner].size == groups[group].partner_size:
                gone = max(group, partner)
                group = min(group, partner)
                last = group
                while links.following[last] != NONE:
                    last = links.following[last]
                links.following[last] = gone
                _join(groups, linking.flagged, group, gone)
                _replay(groups, tournament, leaves + gone)
            _find_nearest(links, limits, linking, group)
            _replay(groups, tournament, leaves + group)
    for mark in range(len(looks)):
        leaders[mark] = _group_of(groups, mark)

"""DBSCAN's kernels: building the neighbour index, surveying it at one epsilon, and labelling for one min_samples.

The index holds all images end to end, and its marks count through them all. In building it, `floor` and `limit` stand
for the least and the largest epsilon: no combination tells apart two distances below the one, or two above the other.
"""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.compiler import kernel, piece, signed
from crowdsweep_common.shapes.distances import DistanceTable
from crowdsweep_common.shapes.search_kernels import (
    Forest,
    Nearest,
    add_nearest,
    clear_nearest,
    distance,
    home_leaf,
    lower_cost,
    make_nearest,
    next_leaf,
    sort_nearest,
    take_cheapest,
)

_NOISE = -1


class NeighbourIndex(NamedTuple):
    """Linear in the marks, however dense they are. `depth` is the largest min_samples."""

    # (depth, marks). From row 1, a mark's nearest neighbours; row 0 of `neighbours` says how many it lacks. Both start
    # at 0, and stay so wherever that changes no label: within the floor, and past the last neighbour.
    neighbours: Integers
    distances: Floats
    # The marks in the order in which Prim's algorithm meets them under mutual reachability at
    # full depth, and the step to each. The marks that have `depth` neighbours within some epsilon
    # form clusters which are unbroken stretches of this walk, cut at the steps above epsilon.
    walk: Integers
    steps: Floats


def make_index(marks: int, depth: int) -> NeighbourIndex:
    return NeighbourIndex(
        neighbours=np.zeros((depth, marks), np.uint32),
        distances=np.zeros((depth, marks)),
        walk=np.empty(marks, np.uint32),
        steps=np.empty(marks),
    )


# The steps of building the index that all shapes share. `first` is the image's first mark, and `size` its number.


class Workbench(NamedTuple):
    """Working space for one image, whose marks are arranged in positions that suit the search."""

    # The mark at each position, counted from the start of the image.
    mark: Integers
    # One mark's nearest neighbours so far, itself left out.
    near: Nearest
    # The distance at which a position has `depth` neighbours; infinite once the walk has passed it.
    core: Floats
    # Leads past the positions to which the walk can find no cheaper step.
    skip: Integers
    # A tournament over the cheapest known step to each position.
    queue: Floats


def make_workbench(marks: int, depth: int) -> Workbench:
    return Workbench(
        mark=np.empty(marks, np.uint32),
        near=make_nearest(depth - 1),
        core=np.empty(marks),
        skip=np.empty(marks + 1, np.uint32),
        queue=np.empty(2 * marks),
    )


@piece
def _store_neighbours(
    bench: Workbench, position: int, found: int, first: int, floor: float, index: NeighbourIndex
) -> None:
    """Move the neighbours that a search found for one position into the index."""
    near = bench.near
    column = first + bench.mark[position]
    bench.core[position] = near.distances[-1]
    if near.distances[-1] > floor:
        sort_nearest(near, found)
        index.neighbours[0, column] = max(len(near.marks) - found, 0)
        for rank in range(min(found, len(near.marks))):
            index.neighbours[rank + 1, column] = first + near.marks[rank]
            if near.distances[rank] > floor:
                index.distances[rank + 1, column] = near.distances[rank]


@piece
def _begin_walk(bench: Workbench, first: int, size: int, index: NeighbourIndex) -> int:
    """Start with the marks that are in no stretch, and so need no search. Gives the walk's next entry."""
    for node in range(2 * size):
        bench.queue[node] = np.inf
    entry = first
    bench.skip[size] = size
    for position in range(size):
        is_sparse = bench.core[position] == np.inf
        bench.skip[position] = position + is_sparse
        if is_sparse:
            index.walk[entry] = first + bench.mark[position]
            index.steps[entry] = np.inf
            entry += 1
    return entry


@piece
def _next_open(skip: Integers, start: int) -> int:
    """The first position from `start` to which a cheaper step may yet be found."""
    position = skip[start]
    while skip[position] != position:
        skip[position] = skip[skip[position]]
        position = skip[position]
    return signed(position)


@piece
def _take_step(bench: Workbench, first: int, size: int, entry: int, index: NeighbourIndex) -> tuple[int, float]:
    """Go to the cheapest position, or else to any that is left. Gives that position, and its core distance."""
    step = bench.queue[1]
    position = take_cheapest(bench.queue, size) if step < np.inf else _next_open(bench.skip, signed(0))
    index.steps[entry] = step
    index.walk[entry] = first + bench.mark[position]
    core = bench.core[position]
    bench.core[position] = np.inf
    bench.skip[position] = position + 1
    return position, core


@piece
def _offer_step(bench: Workbench, size: int, other: int, gap: float, limit: float) -> None:
    """No step to a position costs less than its core distance, so one that costs just that closes it."""
    step = max(gap, bench.core[other])
    if (step <= limit) & (step < bench.queue[size + other]):
        lower_cost(bench.queue, size + other, step)
        bench.skip[other] += step == bench.core[other]


# The index for points. Distances are squared throughout, and so are `floor` and `limit`.


class Points(NamedTuple):
    xy: Floats
    # For each image in turn, the order of its marks by x, and by y.
    by_x: Integers
    by_y: Integers


class Bands(NamedTuple):
    """Working space: one image's marks in horizontal bands, each sorted by x."""

    # The band of each mark, and the first position of each band. Band 0, and the one after the last, stay empty.
    band: Integers
    band_starts: Integers
    # For each position.
    x: Floats
    y: Floats
    # (positions, 3, 3): for the bands above, at and below a mark, the first position that may be in
    # reach, the first that is not to its left, and the first past its reach.
    windows: Integers


_LOW, _MIDDLE, _HIGH = range(3)


def make_bands(marks: int) -> Bands:
    return Bands(
        band=np.empty(marks, np.int64),
        band_starts=np.empty(marks + 3, np.int64),
        x=np.empty(marks),
        y=np.empty(marks),
        windows=np.empty((marks, 3, 3), np.int32),
    )


@kernel
def index_points(
    starts: Integers,
    points: Points,
    weight: float,
    floor: float,
    limit: float,
    bands: Bands,
    bench: Workbench,
    index: NeighbourIndex,
) -> None:
    """Fill the part of `index` that belongs to the images in `starts`."""
    for image in range(len(starts) - 1):
        first = starts[image]
        end = starts[image + 1]
        size = end - first
        if not size:
            continue
        xy = points.xy[first:end]
        band_count = _cut_bands(xy, points.by_y[first:end], weight, limit, bands)
        _fill_bands(xy, points.by_x[first:end], band_count, bands, bench)
        _find_windows(band_count, weight, limit, bands)
        for position in range(size):
            found = _search_bands(position, weight, floor, limit, bands, bench)
            _store_neighbours(bench, position, found, first, floor, index)
        for entry in range(_begin_walk(bench, first, size, index), end):
            position, core = _take_step(bench, first, size, entry, index)
            for side in range(3):
                other = _next_open(bench.skip, signed(bands.windows[position, side, _LOW]))
                while other < bands.windows[position, side, _HIGH]:
                    gap = _squared_distance(bands, position, other, weight)
                    _offer_step(bench, size, other, max(gap, core), limit)
                    other = _next_open(bench.skip, other + 1)


@piece
def _squared(weight: float, difference: float) -> float:
    scaled = weight * difference
    return scaled * scaled


@piece
def _squared_distance(bands: Bands, first: int, second: int, weight: float) -> float:
    dx = bands.x[np.uint32(first)] - bands.x[np.uint32(second)]
    dy = bands.y[np.uint32(first)] - bands.y[np.uint32(second)]
    return _squared(weight, dx) + _squared(2 - weight, dy)


@piece
def _cut_bands(xy: Floats, by_y: Integers, weight: float, limit: float, bands: Bands) -> int:
    """A band ends where its first mark is out of reach, so neighbours are in adjacent bands. Gives their number."""
    bands.band_starts[0] = 0
    bands.band_starts[1] = 0
    band = signed(1)
    top = xy[by_y[0], 1]
    for rank in range(len(xy)):
        mark = by_y[rank]
        if _squared(2 - weight, xy[mark, 1] - top) > limit:
            band += 1
            bands.band_starts[band] = rank
            top = xy[mark, 1]
        bands.band[mark] = band
    bands.band_starts[band + 1] = len(xy)
    bands.band_starts[band + 2] = len(xy)
    return band


@piece
def _fill_bands(xy: Floats, by_x: Integers, band_count: int, bands: Bands, bench: Workbench) -> None:
    """Deal the marks to their bands from left to right."""
    next_free = bands.windows[:, 0, 0]  # The windows are not in use yet.
    for band in range(band_count):
        next_free[band] = bands.band_starts[band + 1]
    for rank in range(len(xy)):
        mark = by_x[rank]
        position = next_free[bands.band[mark] - 1]
        next_free[bands.band[mark] - 1] += 1
        bench.mark[position] = mark
        bands.x[position] = xy[mark, 0]
        bands.y[position] = xy[mark, 1]


@piece
def _find_windows(band_count: int, weight: float, limit: float, bands: Bands) -> None:
    """Along a band, a window's three positions only ever move to the right."""
    x = bands.x
    starts = bands.band_starts
    for band in range(1, band_count + 1):
        for side in range(3):
            low = middle = high = starts[band + side - 1]
            end = starts[band + side]
            for position in range(starts[band], starts[band + 1]):
                while low < end and _squared(weight, max(x[position] - x[low], 0.0)) > limit:
                    low += 1
                while high < end and _squared(weight, max(x[high] - x[position], 0.0)) <= limit:
                    high += 1
                while middle < end and x[middle] < x[position]:
                    middle += 1
                bands.windows[position, side, _LOW] = low
                bands.windows[position, side, _MIDDLE] = middle
                bands.windows[position, side, _HIGH] = high


@piece
def _search_bands(position: int, weight: float, floor: float, limit: float, bands: Bands, bench: Workbench) -> int:
    """Find a position's nearest neighbours, in its own band first. Gives how many were added to `bench.near`."""
    clear_nearest(bench.near, np.inf, bench.mark[position])
    farthest = np.inf
    found = signed(0)
    for side in (1, 0, 2):
        for direction in (-1, 1):  # Outwards, until x alone puts a mark too far away.
            middle = bands.windows[position, side, _MIDDLE]
            end = bands.windows[position, side, _MIDDLE + direction]
            leftwards = direction < 0
            for other in range(middle - leftwards, end - leftwards, direction):
                if max(_squared(weight, bands.x[position] - bands.x[np.uint32(other)]), floor) >= farthest:
                    break
                gap = _squared_distance(bands, position, other, weight)
                if (gap <= limit) & (gap < farthest) & (other != position):
                    add_nearest(bench.near, found, max(gap, floor), bench.mark[np.uint32(other)])
                    farthest = bench.near.distances[-1]
                    found += 1
    return found


# The index for other shapes


@kernel
def index_forest(
    starts: Integers, forest: Forest, floor: float, limit: float, bench: Workbench, index: NeighbourIndex
) -> None:
    """Fill the part of `index` that belongs to the images in `starts`, each of which has a tree in `forest`."""
    for tree in range(len(starts) - 1):
        first = starts[tree]
        size = starts[tree + 1] - first
        tree_start = forest.starts[tree]
        for position in range(size):
            bench.mark[position] = forest.rows[tree_start + position] - tree_start
        for position in range(size):
            found = _search_tree(forest, tree, position, floor, limit, bench)
            _store_neighbours(bench, position, found, first, floor, index)
        for entry in range(_begin_walk(bench, first, size, index), first + size):
            position, core = _take_step(bench, first, size, entry, index)
            _offer_steps_in_tree(forest, tree, position, core, limit, bench)


@piece
def _search_tree(forest: Forest, tree: int, position: int, floor: float, limit: float, bench: Workbench) -> int:
    """Find a position's nearest neighbours. Gives how many were added to `bench.near`."""
    clear_nearest(bench.near, np.inf, bench.mark[position])
    start = forest.starts[tree]
    mark = forest.marks[start + position]
    home = home_leaf(forest, tree, mark)
    found = signed(0)
    step = signed(0)
    while True:
        first, end, step = next_leaf(forest, tree, mark, home, step, limit)
        for other in range(first - start, end - start):
            gap = max(distance(mark, forest.marks[start + other], 1.0), floor)
            if gap <= limit and gap < bench.near.distances[-1] and other != position:
                add_nearest(bench.near, found, gap, bench.mark[other])
                found += 1
        if step == 0 or bench.near.distances[-1] == floor:
            return found


@piece
def _offer_steps_in_tree(forest: Forest, tree: int, position: int, core: float, limit: float, bench: Workbench) -> None:
    start = forest.starts[tree]
    size = forest.starts[tree + 1] - start
    mark = forest.marks[start + position]
    home = home_leaf(forest, tree, mark)
    step = signed(0)
    while True:
        first, end, step = next_leaf(forest, tree, mark, home, step, limit)
        other = _next_open(bench.skip, max(first - start, 0))
        while other < end - start:
            gap = distance(mark, forest.marks[start + other], 1.0)
            _offer_step(bench, size, other, max(gap, core), limit)
            other = _next_open(bench.skip, other + 1)
        if step == 0:
            return


@kernel
def index_table(
    starts: Integers, table: DistanceTable, floor: float, limit: float, bench: Workbench, index: NeighbourIndex
) -> None:
    """Fill the part of `index` that belongs to the images in `starts`, from a table whose reach is the limit."""
    for image in range(len(starts) - 1):
        first = starts[image]
        size = starts[image + 1] - first
        for mark in range(size):
            bench.mark[mark] = mark
            clear_nearest(bench.near, np.inf, bench.mark[mark])
            found = signed(0)
            for pair in range(table.starts[first + mark], table.starts[first + mark + 1]):
                gap = max(table.distances[pair], floor)
                if gap < bench.near.distances[-1]:
                    add_nearest(bench.near, found, gap, np.uint32(table.others[pair] - first))
                    found += 1
            _store_neighbours(bench, mark, found, first, floor, index)
        for entry in range(_begin_walk(bench, first, size, index), first + size):
            mark, core = _take_step(bench, first, size, entry, index)
            for pair in range(table.starts[first + mark], table.starts[first + mark + 1]):
                _offer_step(bench, size, table.others[pair] - first, max(table.distances[pair], core), limit)


# From the index to labels.
#
# At a given epsilon a mark is *crowded* if its row of the index is full: the walk has already joined
# such marks to each other. Any other mark has all its neighbours in its row. So no distance is
# computed here, and only the thin fringe of each cluster is visited mark by mark. Of two joined marks the
# earlier is always the parent. Choices that a CPU cannot predict are written as arithmetic.


class Survey(NamedTuple):
    """What every min_samples shares at one epsilon."""

    # Its rows are named below.
    marks: Integers
    # The ranked marks that have a count of n end at ends[n].
    ends: Integers


_COUNT = 0  # Each mark's neighbours, itself included.
_PARENT = 1
_LEVEL = 2  # The largest min_samples at which it is joined to that parent, or 0.
_RANKED = 3  # The marks by rising count.


def make_survey(marks: int, depth: int) -> Survey:
    return Survey(np.empty((4, marks), np.uint32), np.zeros(depth + 1, np.int64))


@kernel
def take_survey(index: NeighbourIndex, limit: float, least_samples: int, roots: Integers, survey: Survey) -> None:
    """Fill a new survey. Clusters only grow as min_samples falls, so each is joined once. `roots` is working space."""
    counts = survey.marks[_COUNT]
    parents = survey.marks[_PARENT]
    levels = survey.marks[_LEVEL]
    ranked = survey.marks[_RANKED]
    depth = len(index.neighbours)
    _count_neighbours(index, limit, counts)
    _rank_by_count(counts, survey.ends, ranked)
    _join_crowded(index.walk, index.steps, limit, parents)
    for mark in range(len(parents)):
        roots[mark] = parents[mark]
        levels[mark] = depth * (parents[mark] != mark)
    for count in range(depth - 1, least_samples - 1, -1):
        for mark in ranked[survey.ends[count - 1] : survey.ends[count]]:
            root = _find_root(roots, mark)
            for rank in range(1, count):
                other = index.neighbours[rank, mark]
                other_root = _find_root(roots, other if counts[other] >= count else root)
                later = max(root, other_root)
                root = min(root, other_root)
                roots[later] = root
                parents[later] = root
                levels[later] = count * (later != root)


@piece
def _count_neighbours(index: NeighbourIndex, limit: float, counts: Integers) -> None:
    for mark in range(len(counts)):
        counts[mark] = 1 - index.neighbours[0, mark]  # Each that it lacks is about to be counted.
    for rank in range(1, len(index.distances)):
        distances = index.distances[rank]
        for mark in range(len(counts)):
            counts[mark] += distances[mark] <= limit


@piece
def _rank_by_count(counts: Integers, ends: Integers, ranked: Integers) -> None:
    """A counting sort. `ends` starts at 0."""
    for mark in range(len(counts)):
        ends[counts[mark]] += 1
    total = 0
    for count in range(len(ends)):
        marks_with_count = ends[count]
        ends[count] = total
        total += marks_with_count
    for mark in range(len(counts)):
        count = counts[mark]
        place = np.uint32(ends[count])
        ranked[place] = mark
        ends[count] = place + 1


@piece
def _join_crowded(walk: Integers, steps: Floats, limit: float, parents: Integers) -> None:
    """Join each mark to the earliest so far in its stretch of the walk."""
    earliest = np.uint32(0)
    for position, mark in enumerate(walk):
        earliest = mark if steps[position] > limit else earliest
        later = max(earliest, mark)
        earliest = min(earliest, mark)
        parents[mark] = earliest
        parents[later] = earliest


@piece
def _find_root(roots: Integers, mark: np.uint32) -> np.uint32:
    root = roots[roots[mark]]
    while roots[root] != root:
        roots[root] = roots[roots[root]]
        root = roots[root]
    return np.uint32(root)


@kernel
def label_images(
    starts: Integers,
    neighbours: Integers,
    surveyed: Integers,
    ends: Integers,
    min_samples: int,
    room: Integers,
    labels: Integers,
) -> None:
    """Fill `labels`, which has one entry to spare, from the two parts of a `Survey`. `room` is working space."""
    _label_cores(starts, surveyed, min_samples, room, labels)
    if min_samples > 2:  # Or any mark with a neighbour is a core.
        _label_borders(neighbours, surveyed[_RANKED], ends[:min_samples], room, labels)


@piece
def _label_cores(starts: Integers, surveyed: Integers, min_samples: int, sources: Integers, labels: Integers) -> None:
    """Each mark copies the label of its source: its parent, itself if it begins a cluster, or else the spare entry.

    Clusters are numbered by their first core mark. A mark's parent comes before it, and so has its label already.
    """
    counts = surveyed[_COUNT]
    parents = surveyed[_PARENT]
    levels = surveyed[_LEVEL]
    least = np.uint32(min_samples)
    spare = np.uint32(len(counts))
    labels[spare] = _NOISE
    for mark in range(spare):
        parent = parents[mark]
        unjoined = np.uint32(mark) if counts[mark] >= least else spare
        sources[mark] = parent if levels[mark] >= least else unjoined
    for image in range(len(starts) - 1):
        latest = _NOISE
        for mark in range(np.uint32(starts[image]), np.uint32(starts[image + 1])):
            source = sources[mark]
            latest += source == mark
            labels[mark] = latest  # In case it is its own source.
            labels[mark] = labels[source]


@piece
def _label_borders(neighbours: Integers, ranked: Integers, ends: Integers, lowest: Integers, labels: Integers) -> None:
    """Each of the marks up to ends[-1] takes the lowest label among its neighbours. Unsigned, noise is highest."""
    first = np.uint32(ends[1])
    end = np.uint32(ends[-1])
    for place in range(first, end):
        lowest[place] = _NOISE
    for rank in range(1, len(ends) - 1):
        others = neighbours[rank]
        for place in range(np.uint32(ends[rank]), end):
            lowest[place] = min(lowest[place], np.uint32(labels[others[ranked[place]]]))
    for place in range(first, end):
        labels[ranked[place]] = lowest[place]

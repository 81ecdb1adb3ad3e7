"""HDBSCAN's kernels: core distances, three ways to take Prim's walk, and the labels from it.

All three take exactly the walk of the definition in hdbscan.py, whose terms these are. `weight` is the shape_weight,
and `farthest` is the distance of marks that no search needs to find.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.compiler import kernel, piece, signed
from crowdsweep_common.shapes.distances import DistanceTable, Records
from crowdsweep_common.shapes.search_kernels import (
    Forest,
    Nearest,
    add_nearest,
    clear_nearest,
    distance,
    leaf_at,
    leaf_start,
    least_distance,
    lower_cost,
    next_leaf,
    sort_nearest,
    take_cheapest,
)

_NOISE = -1
_LARGEST = np.iinfo(np.int64).max


class Hierarchy(NamedTuple):
    """What every min_cluster_size shares. Marks and positions count from the start of their own image."""

    # The marks as Prim's algorithm meets them, and the step that led to each.
    walk: Integers
    steps: Floats
    # (marks, 2): where the stretches before and after a cut are cut in their turn. Row 0 ends with the first cut.
    cuts: Integers


def make_hierarchy(marks: int) -> Hierarchy:
    return Hierarchy(np.empty(marks, np.uint32), np.empty(marks), np.empty((marks, 2), np.uint32))


# Core distances


@kernel
def find_cores(
    forest: Forest, first_tree: int, end_tree: int, weight: float, farthest: float, near: Nearest, cores: Floats
) -> None:
    """The last row of `cores` gets the last of each mark's nearest distances, and each row before it the next less."""
    first_rank = len(near.distances) - len(cores)
    for tree in range(first_tree, end_tree):
        for position in range(forest.starts[tree], forest.starts[tree + 1]):
            clear_nearest(near, farthest, np.uint32(0))
            _find_least_distances(forest, tree, position, weight, near)
            for row in range(len(cores)):
                cores[row, forest.rows[position]] = near.distances[first_rank + row]


@piece
def _find_least_distances(forest: Forest, tree: int, position: int, weight: float, near: Nearest) -> None:
    """A mark's distance from itself is one among the others: for a shape, rounding can lift it above 0."""
    mark = forest.marks[position]
    home = leaf_at(forest, tree, position)
    last = np.uint64(len(near.distances) - 1)
    found = signed(0)
    step = signed(0)
    while True:
        reach = np.nextafter(near.distances[last], -1.0)
        first, end, step = next_leaf(forest, tree, mark, home, step, reach, weight)
        for other in range(first, end):
            gap = distance(mark, forest.marks[np.uint64(other)], weight)
            if gap < near.distances[last]:
                add_nearest(near, found, gap, np.uint32(0))
                found += 1
        if step == 0:
            sort_nearest(near, found)
            return


# The walk through an image of few marks


class Unvisited(NamedTuple):
    """Working space for one image. The last mark takes the slot of one that is visited."""

    records: Records
    marks: Integers
    cores: Floats
    # The cheapest known step to each.
    cheapest: Floats
    # The same memory. Floats from 0 up are ordered as their bits are, and only a least integer is found by SIMD.
    cheapest_bits: Integers


def make_unvisited(marks: int, record: np.dtype[np.void]) -> Unvisited:
    cheapest = np.empty(marks)
    return Unvisited(
        records=np.empty(marks, record),
        marks=np.empty(marks, np.int64),
        cores=np.empty(marks),
        cheapest=cheapest,
        cheapest_bits=cheapest.view(np.int64),
    )


@kernel
def walk_by_scanning(
    firsts: Integers,
    ends: Integers,
    all_records: Records,
    all_cores: Floats,
    weight: float,
    unvisited: Unvisited,
    hierarchy: Hierarchy,
) -> None:
    """Each step looks at every unvisited mark, several at once. Image i has the marks firsts[i]:ends[i]."""
    records, marks, cores, cheapest, _ = unvisited
    for image in range(len(firsts)):
        first = firsts[image]
        end = ends[image]
        for slot in range(end - first):
            records[slot] = all_records[first + slot]
            marks[slot] = slot
            cores[slot] = all_cores[first + slot]
            cheapest[slot] = np.inf
        for position in range(first, end):
            taken = _cheapest_slot(unvisited, end - position)
            hierarchy.walk[position] = marks[taken]
            hierarchy.steps[position] = cheapest[taken]
            own = all_records[first + marks[taken]]
            own_core = cores[taken]

            last = end - position - 1
            records[taken] = records[last]
            marks[taken] = marks[last]
            cores[taken] = cores[last]
            cheapest[taken] = cheapest[last]
            for slot in range(last):
                step = max(distance(own, records[slot], weight), own_core, cores[slot])
                # Adding 0 keeps the compiler from making this a masked store, which some processors are slow at.
                cheapest[slot] = min(cheapest[slot], step) + 0.0


@piece
def _cheapest_slot(unvisited: Unvisited, count: int) -> int:
    """On a tie, that of the earliest mark. Both loops are plain minima, so that they become SIMD."""
    least = _LARGEST
    for slot in range(count):
        least = min(least, unvisited.cheapest_bits[slot])
    earliest = _LARGEST
    for slot in range(count):
        mark_and_slot = unvisited.marks[slot] << 32 | slot
        earliest = min(earliest, mark_and_slot if unvisited.cheapest_bits[slot] == least else _LARGEST)
    return earliest & 0xFFFFFFFF


# The walk through a crowded image, without looking at every pair of marks.
#
# A visited mark offers steps only as far as its cheapest, and notes the least that a step to any mark beyond could
# cost. When the walk has nothing cheaper than that, the mark searches again.


class Frontier(NamedTuple):
    """Working space for one image."""

    # A tournament. The first half of its items hold the least that each mark has yet to offer, and the second half the
    # cheapest offer to each. Their number is a power of 2, so a tie goes to a search first, then to the earlier mark.
    queue: Floats
    # Each mark's position in the forest.
    positions: Integers
    # How many of a node's marks are unvisited.
    unvisited: Integers
    # The positions of each leaf, with the unvisited first.
    waiting: Integers


def make_frontier(forest: Forest, tree: int, farthest: float) -> Frontier:
    start = forest.starts[tree]
    end = forest.starts[tree + 1]
    size = int(end - start)

    offers = np.full(1 << size.bit_length(), np.inf)
    offers[:size] = farthest
    rounds = [np.append(np.full_like(offers, np.inf), offers)]
    while len(rounds[0]) > 1:
        rounds.insert(0, np.minimum(rounds[0][::2], rounds[0][1::2]))

    node_sizes = [np.diff(np.arange(2**level + 1) * size >> level) for level in range(forest.depths[tree] + 1)]
    return Frontier(
        queue=np.hstack([np.inf, *rounds]),
        positions=start + forest.rows[start:end].argsort(),
        unvisited=np.hstack([0, *node_sizes]),
        waiting=np.arange(start, end),
    )


@kernel
def walk_by_searching(
    forest: Forest, tree: int, cores: Floats, weight: float, farthest: float, frontier: Frontier, hierarchy: Hierarchy
) -> None:
    queue = frontier.queue
    half = len(queue) // 4  # Of its items.
    entry = forest.starts[tree]
    while entry < forest.starts[tree + 1]:
        cost = queue[1]
        item = take_cheapest(queue, 2 * half)
        mark = item % half
        if item >= half:  # An offer, and not a search that is due.
            hierarchy.walk[entry] = mark
            hierarchy.steps[entry] = cost
            entry += 1
            _visit(forest, tree, frontier.positions[mark], frontier)
        unoffered = _offer_steps(forest, tree, frontier.positions[mark], cores, weight, farthest, frontier)
        if unoffered < farthest:
            lower_cost(queue, 2 * half + mark, unoffered)


@piece
def _visit(forest: Forest, tree: int, position: int, frontier: Frontier) -> None:
    """Take a position off its leaf's waiting list, and off the count of each node above."""
    leaf = leaf_at(forest, tree, position)
    node = (1 << forest.depths[tree]) + leaf
    slot = leaf_start(forest, tree, leaf) - forest.starts[tree]
    last = slot + frontier.unvisited[node] - 1
    while frontier.waiting[slot] != position:
        slot += 1
    frontier.waiting[slot] = frontier.waiting[last]
    while node > 0:
        frontier.unvisited[node] -= 1
        node >>= 1


@piece
def _offer_steps(
    forest: Forest, tree: int, position: int, cores: Floats, weight: float, farthest: float, frontier: Frontier
) -> float:
    """Gives the least that a step not offered could cost. The order of the search is that of `next_leaf`."""
    mark = forest.marks[position]
    core = cores[forest.rows[position]]
    start = forest.starts[tree]
    leaves = 1 << forest.depths[tree]
    home = leaf_at(forest, tree, position)
    offer_of_row = len(frontier.queue) // 4 * 3 - start  # Add a row, to find its offer in the queue.
    cheapest = farthest
    unoffered = farthest
    step = 0
    level = 0
    while step < leaves:
        node = (leaves + (step ^ home)) >> level
        if frontier.unvisited[node]:
            least = core
            if step:
                least = max(core, least_distance(mark, forest.boxes, forest.node_starts[tree] + node, weight))
            if least > cheapest or least == farthest:
                unoffered = min(unoffered, least)
            elif level > 0:
                level -= 1
                continue
            else:
                first = leaf_start(forest, tree, node - leaves) - start
                for slot in range(first, first + frontier.unvisited[node]):
                    other = np.uint64(frontier.waiting[slot])
                    cost = max(distance(mark, forest.marks[other], weight), core, cores[forest.rows[other]])
                    cheapest = min(cheapest, cost)
                    lower_cost(frontier.queue, offer_of_row + forest.rows[other], cost)
        step += 1 << level
        while (step >> level) & 1 == 0:
            level += 1
    return unoffered


# The walk from a table of distances


@kernel
def walk_by_table(
    starts: Integers, table: DistanceTable, cores: Floats, farthest: float, queue: Floats, hierarchy: Hierarchy
) -> None:
    """`queue` is a tournament, which starts and ends empty."""
    for image in range(len(starts) - 1):
        first = starts[image]
        end = starts[image + 1]
        leaves = 1
        while leaves < end - first:  # A power of 2, so that a tie goes to the earlier mark.
            leaves *= 2
        for mark in range(end - first):
            lower_cost(queue, leaves + mark, farthest)
        for position in range(first, end):
            hierarchy.steps[position] = queue[1]
            mark = take_cheapest(queue, leaves)
            hierarchy.walk[position] = mark
            for pair in range(table.starts[first + mark], table.starts[first + mark + 1]):
                other = table.others[pair]
                leaf = leaves + other - first
                if queue[leaf] < np.inf:
                    lower_cost(queue, leaf, max(table.distances[pair], cores[first + mark], cores[other]))


# From the walk to labels


@kernel
def find_cuts(starts: Integers, hierarchy: Hierarchy, stack: Integers) -> None:
    """A stretch is cut at its longest step, the last on a tie. `stack` holds the way from the first cut to the end."""
    _, steps, cuts = hierarchy
    for image in range(len(starts) - 1):
        first = starts[image]
        top = 0
        stack[0] = 0
        for position in range(1, starts[image + 1] - first):
            while top > 0 and steps[first + stack[top]] <= steps[first + position]:
                cuts[first + position, 0] = stack[top]
                top -= 1
            cuts[first + stack[top], 1] = position
            top += 1
            stack[top] = position


_CLUSTER = np.dtype(
    [
        ("birth", np.float64),
        ("death", np.float64),
        ("stability", np.float64),
        # The most stability that its descendants have together.
        ("of_children", np.float64),
        # Its stretch of the walk.
        ("first", np.int64),
        ("end", np.int64),
        ("parent", np.int64),
        # Itself or else the nearest above it that arose above epsilon.
        ("ancestor", np.int64),
        ("divided", np.bool_),
        ("chosen", np.bool_),
    ],
    align=True,
)
_STRETCH = np.dtype([(name, np.int64) for name in ("cluster", "first", "cut", "end")])


class Condensed(NamedTuple):
    """Working space for one image's condensed tree."""

    # Parents come before their children.
    clusters: NDArray[np.void]
    # In the order in which they are cut.
    stretches: NDArray[np.void]
    # The density at which each position leaves its last cluster.
    leaves_at: Floats


def make_condensed(marks: int) -> Condensed:
    return Condensed(np.empty(marks, _CLUSTER), np.empty(marks, _STRETCH), np.empty(marks))


@kernel
def label_images(
    starts: Integers,
    hierarchy: Hierarchy,
    min_cluster_size: int,
    min_samples: int,
    epsilon: float,
    condensed: Condensed,
    labels: Integers,
) -> None:
    """Fill `labels`, which comes as noise."""
    for image in range(len(starts) - 1):
        first = starts[image]
        end = starts[image + 1]
        if end - first >= max(min_cluster_size, min_samples):
            count = _condense(hierarchy.steps[first:end], hierarchy.cuts[first:end], min_cluster_size, condensed)
            clusters = condensed.clusters[:count]
            _choose(clusters, epsilon)
            _label(hierarchy.walk[first:end], clusters, condensed.leaves_at, epsilon, labels[first:end])


@piece
def _condense(steps: Floats, cuts: Integers, min_cluster_size: int, condensed: Condensed) -> int:
    """Cut the walk, breadth first. Gives the number of clusters."""
    clusters, stretches, leaves_at = condensed
    zero = signed(0)
    _set_cluster(clusters[0], zero, zero, len(steps), 0.0)
    _set_stretch(stretches[0], zero, zero, cuts[0, 1], len(steps))
    count = signed(1)
    done = 0
    queued = 1
    while done < queued:
        stretch = stretches[done]
        done += 1
        cluster = clusters[stretch.cluster]
        cut = stretch.cut
        density = 1 / steps[cut]
        cluster.death = density
        splits = min(cut - stretch.first, stretch.end - cut) >= min_cluster_size
        for side in range(2):
            first = cut if side else stretch.first
            end = stretch.end if side else cut
            if end - first < min_cluster_size:
                for position in range(first, end):
                    leaves_at[position] = density
                    cluster.stability += density - cluster.birth
                continue
            owner = count if splits else stretch.cluster
            _set_stretch(stretches[queued], owner, first, cuts[cut, side], end)
            queued += 1
            if splits:
                cluster.stability += (density - cluster.birth) * (end - first)
                _set_cluster(clusters[count], stretch.cluster, first, end, density)
                count += 1
    return count


@piece
def _set_cluster(cluster: Any, parent: int, first: int, end: int, birth: float) -> None:
    cluster.parent = parent
    cluster.first = first
    cluster.end = end
    cluster.birth = birth
    cluster.stability = 0.0
    cluster.of_children = 0.0
    cluster.chosen = False


@piece
def _set_stretch(stretch: Any, cluster: int, first: int, cut: int, end: int) -> None:
    stretch.cluster = cluster
    stretch.first = first
    stretch.cut = cut
    stretch.end = end


@piece
def _choose(clusters: NDArray[np.void], epsilon: float) -> None:
    """Weigh each cluster against its children from the leaves up, then choose from the root down."""
    for number in range(len(clusters) - 1, -1, -1):
        cluster = clusters[number]
        cluster.divided = cluster.of_children > cluster.stability
        clusters[cluster.parent].of_children += cluster.of_children if cluster.divided else cluster.stability
    clusters[0].chosen = not clusters[0].divided
    clusters[0].ancestor = 0
    for number in range(1, len(clusters)):
        cluster = clusters[number]
        parent = clusters[cluster.parent]
        arose_at = 1 / cluster.birth
        cluster.ancestor = number if arose_at > epsilon else parent.ancestor
        if not parent.divided:
            cluster.divided = False
        elif not cluster.divided:
            clusters[cluster.ancestor if arose_at < epsilon else number].chosen = True


@piece
def _label(walk: Integers, clusters: NDArray[np.void], leaves_at: Floats, epsilon: float, labels: Integers) -> None:
    count = 0
    for number in range(1, len(clusters)):
        if clusters[number].chosen:
            for position in range(clusters[number].first, clusters[number].end):
                labels[walk[position]] = count
            count += 1
    if count == 0:  # A lone cluster keeps only its densest marks.
        threshold = 1 / epsilon if epsilon else clusters[0].death
        for position in range(len(walk)):
            labels[walk[position]] = 0 if leaves_at[position] >= threshold else _NOISE

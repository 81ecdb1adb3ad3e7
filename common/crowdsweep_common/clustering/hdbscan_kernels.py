"""Compiled labelling: from a hierarchy to the labels of one min_cluster_size. The terms are those of `plain`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.compiler import kernel, piece, signed
from crowdsweep_common.shapes import search_kernels as nearest
from crowdsweep_common.shapes.search_kernels import (
    Forest,
    Nearest,
    distance,
    leaf_at,
    leaf_start,
    least_distance,
    lower,
    next_leaf,
    take_cheapest,
)

# From a walk to the hierarchy that every min_cluster_size shares, and the walk itself for images of few marks.

NOISE = -1
_LARGEST = np.iinfo(np.int64).max


class Hierarchy(NamedTuple):
    """Marks and positions count from the start of their own image."""

    # The marks as Prim's algorithm meets them, and the step that led to each.
    walk: Integers
    steps: Floats
    # (marks, 2): where the stretches before and after a cut are cut in their turn. Row 0 ends with the first cut.
    cuts: Integers


class Unvisited(NamedTuple):
    """Working space for one image. The last mark takes the slot of one that is visited."""

    records: NDArray[np.void]
    marks: Integers
    cores: Floats
    cheapest: Floats
    # The same memory. Floats from 0 up are ordered as their bits are, and only a least integer is found by SIMD.
    cheapest_bits: Integers


@kernel
def walk_by_scanning(
    firsts: Integers,
    ends: Integers,
    all_records: NDArray[np.void],
    all_cores: Floats,
    weight: float,
    unvisited: Unvisited,
    hierarchy: Hierarchy,
) -> None:
    """Each step looks at every unvisited mark, several at once."""
    records, marks, cores, cheapest, bits = unvisited
    for image in range(len(firsts)):
        first, end = firsts[image], ends[image]
        for slot in range(end - first):
            records[slot], marks[slot] = all_records[first + slot], slot
            cores[slot], cheapest[slot] = all_cores[first + slot], np.inf
        for position in range(first, end):
            count, least, earliest = end - position, _LARGEST, _LARGEST
            for slot in range(count):
                least = min(least, bits[slot])
            for slot in range(count):
                earliest = min(earliest, marks[slot] << 32 | slot if bits[slot] == least else _LARGEST)
            taken, last = earliest & 0xFFFFFFFF, count - 1
            hierarchy.walk[position], hierarchy.steps[position] = marks[taken], cheapest[taken]
            own, own_core = all_records[first + marks[taken]], cores[taken]
            records[taken], marks[taken] = records[last], marks[last]
            cores[taken], cheapest[taken] = cores[last], cheapest[last]
            for slot in range(last):
                step = max(distance(own, records[slot], weight), own_core, cores[slot])
                cheapest[slot] = min(cheapest[slot], step)


@kernel
def find_cuts(starts: Integers, hierarchy: Hierarchy, rising: Integers) -> None:
    """A stretch is cut at its longest step, the last on a tie. `rising` is the way from the first cut to the end."""
    steps, cuts = hierarchy.steps, hierarchy.cuts
    for image in range(len(starts) - 1):
        first, top = starts[image], 0
        rising[0] = 0
        for position in range(1, starts[image + 1] - first):
            while top > 0 and steps[first + rising[top]] <= steps[first + position]:
                cuts[first + position, 0] = rising[top]
                top -= 1
            cuts[first + rising[top], 1] = position
            top += 1
            rising[top] = position


# Core distances, which all combinations of one shape_weight share.


@piece
def _find_least(forest: Forest, tree: int, position: int, weight: float, near: Nearest) -> None:
    """A mark's distance from itself is one among the others: for a shape, rounding can lift it above 0."""
    mark, best, last = forest.marks[position], near.distances, len(near.distances) - 1
    home = leaf_at(forest, tree, position)
    found, step = signed(0), signed(0)
    while True:
        first, end, step = next_leaf(forest, tree, mark, home, step, np.nextafter(best[last], -1.0), weight)
        for other in range(first, end):
            gap = distance(mark, forest.marks[np.uint64(other)], weight)
            if gap < best[last]:
                nearest.add(near, found, gap, np.uint32(0))
                found += 1
        if step == 0:
            nearest.put_in_order(near, found)
            return


@kernel
def find_cores(
    forest: Forest, trees: tuple[int, int], weight: float, farthest: float, near: Nearest, cores: Floats
) -> None:
    """The last row of `cores` gets the last of each mark's nearest distances, and each row before it the next less."""
    for tree in range(trees[0], trees[1]):
        for position in range(forest.starts[tree], forest.starts[tree + 1]):
            nearest.clear(near, farthest, np.uint32(0))
            _find_least(forest, tree, position, weight, near)
            for row in range(len(cores)):
                cores[row, forest.rows[position]] = near.distances[row - len(cores)]


# Prim's walk through a crowded image, exactly as `plain` takes it, without looking at every pair of marks.
#
# A visited mark offers steps only as far as its cheapest and notes the least that a step to any mark beyond could cost.
# When the walk has nothing cheaper than that, the mark searches again. Marks count from the start of the image.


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
    start, end, depth = forest.starts[tree], forest.starts[tree + 1], forest.depths[tree]
    size = int(end - start)
    offers = np.full(1 << size.bit_length(), np.inf)
    offers[:size] = farthest
    levels = [np.append(np.full_like(offers, np.inf), offers)]
    while len(levels[0]) > 1:
        levels.insert(0, np.minimum(levels[0][::2], levels[0][1::2]))
    unvisited = [np.diff(np.arange(2**level + 1) * size >> level) for level in range(depth + 1)]
    positions = start + forest.rows[start:end].argsort()
    return Frontier(np.hstack([np.inf, *levels]), positions, np.hstack([0, *unvisited]), np.arange(start, end))


@piece
def _visit(forest: Forest, tree: int, position: int, frontier: Frontier) -> None:
    leaf = leaf_at(forest, tree, position)
    slot, node = leaf_start(forest, tree, leaf) - forest.starts[tree], (1 << forest.depths[tree]) + leaf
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
    mark, core, start = forest.marks[position], cores[forest.rows[position]], forest.starts[tree]
    leaves, home = 1 << forest.depths[tree], leaf_at(forest, tree, position)
    offers, cheapest, unoffered = len(frontier.queue) // 4 * 3 - start, farthest, farthest
    step = level = 0
    while step < leaves:
        node = (leaves + (step ^ home)) >> level
        if frontier.unvisited[node]:
            row = forest.node_starts[tree] + node
            least = max(core, least_distance(mark, forest.boxes, row, weight) if step else 0.0)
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
                    lower(frontier.queue, offers + forest.rows[other], cost)
        step += 1 << level
        while (step >> level) & 1 == 0:
            level += 1
    return unoffered


@kernel
def walk_by_searching(
    forest: Forest, tree: int, cores: Floats, weight: float, farthest: float, frontier: Frontier, hierarchy: Hierarchy
) -> None:
    queue, visited, half = frontier.queue, forest.starts[tree], len(frontier.queue) // 4
    while visited < forest.starts[tree + 1]:
        cost = queue[1]
        item = take_cheapest(queue, 2 * half)
        mark = item % half
        if item >= half:
            hierarchy.walk[visited], hierarchy.steps[visited] = mark, cost
            visited += 1
            _visit(forest, tree, frontier.positions[mark], frontier)
        unoffered = _offer_steps(forest, tree, frontier.positions[mark], cores, weight, farthest, frontier)
        if unoffered < farthest:
            lower(queue, 2 * half + mark, unoffered)


CLUSTER = np.dtype(
    [(name, np.float64) for name in ("birth", "death", "stability", "of_children")]
    + [(name, np.int64) for name in ("first", "end", "parent", "ancestor")]
    + [("divided", np.bool_), ("chosen", np.bool_)],
    align=True,
)
STRETCH = np.dtype([(name, np.int64) for name in ("cluster", "first", "cut", "end")])


class Condensed(NamedTuple):
    """Working space for one image. Each array has room for as many entries as it has marks."""

    # Of CLUSTER, parents before their children.
    clusters: NDArray[np.void]
    # Of STRETCH, in the order in which they are cut.
    stretches: NDArray[np.void]
    leaves_at: Floats


@piece
def _set_cluster(cluster: Any, parent: int, first: int, end: int, birth: float) -> None:
    cluster.parent, cluster.first, cluster.end, cluster.birth = parent, first, end, birth
    cluster.stability, cluster.of_children, cluster.chosen = 0.0, 0.0, False


@piece
def _set_stretch(stretch: Any, cluster: int, first: int, cut: int, end: int) -> None:
    stretch.cluster, stretch.first, stretch.cut, stretch.end = cluster, first, cut, end


@piece
def _condense(steps: Floats, cuts: Integers, min_cluster_size: int, condensed: Condensed) -> int:
    """Gives the number of clusters."""
    clusters, stretches, leaves_at = condensed
    zero = signed(0)
    _set_cluster(clusters[0], zero, zero, len(steps), 0.0)
    _set_stretch(stretches[0], zero, zero, cuts[0, 1], len(steps))
    count, done, queued = zero + 1, 0, 1
    while done < queued:
        stretch = stretches[done]
        done += 1
        cluster, cut = clusters[stretch.cluster], stretch.cut
        cluster.death = density = 1 / steps[cut]
        splits = min(cut - stretch.first, stretch.end - cut) >= min_cluster_size
        for side in range(2):
            first, end = (cut, stretch.end) if side else (stretch.first, cut)
            if end - first < min_cluster_size:
                for position in range(first, end):
                    leaves_at[position] = density
                    cluster.stability += density - cluster.birth
                continue
            _set_stretch(stretches[queued], count if splits else stretch.cluster, first, cuts[cut, side], end)
            queued += 1
            if splits:
                cluster.stability += (density - cluster.birth) * (end - first)
                _set_cluster(clusters[count], stretch.cluster, first, end, density)
                count += 1
    return count


@piece
def _choose(clusters: NDArray[np.void], epsilon: float) -> None:
    for number in range(len(clusters) - 1, -1, -1):
        cluster = clusters[number]
        cluster.divided = cluster.of_children > cluster.stability
        clusters[cluster.parent].of_children += cluster.of_children if cluster.divided else cluster.stability
    clusters[0].chosen, clusters[0].ancestor = not clusters[0].divided, 0
    for number in range(1, len(clusters)):
        cluster = clusters[number]
        parent, arose_at = clusters[cluster.parent], 1 / cluster.birth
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
    if count == 0:
        threshold = 1 / epsilon if epsilon else clusters[0].death
        for position in range(len(walk)):
            labels[walk[position]] = 0 if leaves_at[position] >= threshold else NOISE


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
    """`labels` comes as noise."""
    for image in range(len(starts) - 1):
        first, end = starts[image], starts[image + 1]
        if end - first >= max(min_cluster_size, min_samples):
            count = _condense(hierarchy.steps[first:end], hierarchy.cuts[first:end], min_cluster_size, condensed)
            clusters = condensed.clusters[:count]
            _choose(clusters, epsilon)
            _label(hierarchy.walk[first:end], clusters, condensed.leaves_at, epsilon, labels[first:end])

"""Prim's walk through a crowded image, exactly as `plain` takes it, without looking at every pair of marks.

A visited mark offers steps only as far as its cheapest, and notes the least that a step to any mark beyond could cost.
When the walk has nothing cheaper than that, the mark searches again. Marks count from the start of the image.
"""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.hdbscan.hierarchy_kernels import Hierarchy
from crowdsweep_common.kernels.forest import Forest
from crowdsweep_common.kernels.forest_search import leaf_at, leaf_start
from crowdsweep_common.kernels.geometry import distance, least_distance
from crowdsweep_common.kernels.jit import kernel, piece
from crowdsweep_common.kernels.tournament import lower, take_cheapest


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

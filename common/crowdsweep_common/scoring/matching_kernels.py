"""Compiled greedy and optimal matching. matching.py defines both plainly.

A *seeker* looks for a *target* among the marks of one tree of a `Forest`. Targets are known by their positions there.
"""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.compiler import kernel, piece, signed
from crowdsweep_common.shapes.distances import Records
from crowdsweep_common.shapes.search_kernels import (
    Forest,
    clear_above,
    distance,
    home_leaf,
    lower_cost,
    next_leaf,
    take_cheapest,
)

# The holder of a free target. It is later than any seeker, and so loses every tie.
NOBODY = 2**31 - 1
# A seeker or a target with this class can be matched with any other.
ANY_CLASS = -2


class Seekers(NamedTuple):
    marks: Records
    classes: Integers
    # Those that look in tree i are firsts[i]:ends[i].
    firsts: Integers
    ends: Integers


class Targets(NamedTuple):
    classes: Integers
    # The seeker that holds each, and how far away it is. A free target has NOBODY and the reach.
    holders: Integers
    gaps: Floats


def make_targets(classes: Integers, reach: float) -> Targets:
    """Targets that are all free."""
    return Targets(classes, np.full(len(classes), NOBODY), np.full(len(classes), reach))


@piece
def _classes_agree(first: int, second: int) -> bool:
    return (first == second) | (min(first, second) == ANY_CLASS)


# Greedy matching


@kernel
def match_greedily(seekers: Seekers, forest: Forest, targets: Targets, reach: float, nearest: Integers) -> None:
    """Each seeker takes the nearest target that will have it, and one that it displaces looks again.

    That ends with no seeker and target that would both rather have each other, which only greedy's pairs achieve.
    Given room in `nearest`, nothing is taken: it gets the nearest target of each tree's seekers in turn, or -1. One
    kernel does both because compiling the search is the larger part of a first run.
    """
    found = 0
    for tree in range(len(forest.depths)):
        for newcomer in range(seekers.firsts[tree], seekers.ends[tree]):
            seeker = newcomer
            while seeker != NOBODY:
                target, gap = _nearest_willing(seekers, seeker, forest, tree, targets, reach)
                if len(nearest):
                    nearest[found] = target
                    found += 1
                    break
                if target < 0:
                    break
                displaced = targets.holders[target]
                targets.holders[target] = seeker
                targets.gaps[target] = gap
                seeker = displaced


@piece
def _nearest_willing(
    seekers: Seekers, seeker: int, forest: Forest, tree: int, targets: Targets, reach: float
) -> tuple[int, float]:
    """The nearest target that prefers this seeker to its holder, or -1; and its distance.

    Ties go to the earlier, on both sides.
    """
    mark = seekers.marks[seeker]
    own_class = seekers.classes[seeker]
    nearest = -1
    nearest_row = NOBODY
    least = reach
    home = home_leaf(forest, tree, mark)
    step = signed(0)
    while True:
        first, end, step = next_leaf(forest, tree, mark, home, step, least)
        for target in range(np.uint32(first), np.uint32(end)):
            gap = distance(mark, forest.marks[target], 1.0)
            held_at = targets.gaps[target]
            if gap <= min(held_at, least) and _classes_agree(targets.classes[target], own_class):
                row = forest.rows[target]
                if (gap < held_at or seeker < targets.holders[target]) and (gap < least or row < nearest_row):
                    nearest = signed(target)
                    nearest_row = row
                    least = gap
        if step == 0:
            return nearest, least


# Optimal matching, by shortest augmenting paths. A search only ever meets marks that are linked by reach.
#
# Each seeker in turn finds the cheapest way in: it takes a target, whose holder takes another, and so on until a
# free one is taken. Prices keep the costs from being negative, as Dijkstra's search needs. If no free target can
# be reached, one of the seekers on the way must go without. That is dearer than any distance, so it is not added
# to the prices, where it would swamp their digits: the targets that it concerns are flagged as scarce instead.


class Market(NamedTuple):
    """Working space, with an entry for each target."""

    prices: Floats
    scarce: Flags
    # The cheapest known way to each, infinite between searches. Its last step starts at the holder of the
    # target in `previous`, or at the newcomer if that is -1, and has the length in `steps`.
    costs: Floats
    previous: Integers
    steps: Floats
    # The targets that this search has met, and whether it has found the cheapest way to each.
    met: Integers
    settled: Flags
    # A tournament over one tree's targets.
    queue: Floats
    # For each seeker, whether it has yet to find its way in.
    waiting: Flags


def make_market(targets: int, seekers: int) -> Market:
    return Market(
        prices=np.zeros(targets),
        scarce=np.zeros(targets, np.bool_),
        costs=np.full(targets, np.inf),
        previous=np.empty(targets, np.int64),
        steps=np.empty(targets),
        met=np.empty(targets, np.int64),
        settled=np.zeros(targets, np.bool_),
        queue=np.full(2 * targets + 2, np.inf),
        waiting=np.empty(seekers, np.bool_),
    )


@kernel
def match_optimally(
    seekers: Seekers, forest: Forest, targets: Targets, free: Targets, reach: float, market: Market
) -> None:
    """To start with, each target goes to the closest seeker whose nearest it is. `free` stays as `targets` began."""
    for tree in range(len(forest.depths)):
        for seeker in range(seekers.firsts[tree], seekers.ends[tree]):
            target, gap = _nearest_willing(seekers, seeker, forest, tree, free, reach)
            market.waiting[seeker] = target >= 0
            if target >= 0 and gap < targets.gaps[target]:
                if targets.holders[target] != NOBODY:
                    market.waiting[targets.holders[target]] = True
                targets.holders[target] = seeker
                targets.gaps[target] = gap
                market.waiting[seeker] = False
        for seeker in range(seekers.firsts[tree], seekers.ends[tree]):
            if market.waiting[seeker]:
                _let_in(seekers, seeker, forest, tree, targets, reach, market)


@piece
def _let_in(
    seekers: Seekers, newcomer: int, forest: Forest, tree: int, targets: Targets, reach: float, market: Market
) -> None:
    """Find the newcomer's cheapest way in, update the prices, and move each holder on the way along by one."""
    last, cost, met_count = _find_way_in(seekers, newcomer, forest, tree, targets, reach, market)
    is_short = last < 0 or targets.holders[last] != NOBODY
    for target in market.met[:met_count]:
        if market.settled[target]:
            market.prices[target] += cost - market.costs[target]
            market.scarce[target] = is_short
        market.costs[target] = np.inf
        market.settled[target] = False
        clear_above(market.queue, _queue_leaf(forest, tree, target))
    while last >= 0:
        previous = market.previous[last]
        targets.holders[last] = targets.holders[previous] if previous >= 0 else newcomer
        targets.gaps[last] = market.steps[last]
        last = previous


@piece
def _find_way_in(
    seekers: Seekers, newcomer: int, forest: Forest, tree: int, targets: Targets, reach: float, market: Market
) -> tuple[int, float, int]:
    """Dijkstra's search. Gives the last target of the cheapest way in, its cost, and how many targets were met.

    If that target has a holder, the holder goes without. If it is -1, the newcomer does.
    """
    start = forest.starts[tree]
    size = forest.starts[tree + 1] - start
    met_count = 0
    # The seeker whose steps are tried, the target that it would give up, and the cost of the way so far.
    seeker = newcomer
    via = -1
    base = 0.0
    # The cheapest way that ends at a free target.
    free = -1
    free_cost = np.inf
    # Whether no free target can be reached, and the cheapest way that leaves a seeker without.
    is_short = False
    spare = -1
    spare_cost = 0.0
    while True:
        mark = seekers.marks[seeker]
        home = home_leaf(forest, tree, mark)
        step = signed(0)
        while True:
            first, end, step = next_leaf(forest, tree, mark, home, step, min(reach, free_cost - base))
            for target in range(np.uint32(first), np.uint32(end)):
                gap = distance(mark, forest.marks[target], 1.0)
                cost = base + gap + market.prices[target]
                is_cheaper = (gap <= reach) & (cost < min(market.costs[target], free_cost)) & ~market.settled[target]
                if not (is_cheaper and _classes_agree(targets.classes[target], seekers.classes[seeker])):
                    continue
                if market.costs[target] == np.inf:
                    market.met[met_count] = target
                    met_count += 1
                market.costs[target] = cost
                market.previous[target] = via
                market.steps[target] = gap
                if targets.holders[target] == NOBODY:
                    free = signed(target)
                    free_cost = cost
                elif is_short or not market.scarce[target]:
                    lower_cost(market.queue, _queue_leaf(forest, tree, signed(target)), cost)
            if step == 0:
                break

        if free < 0 and not is_short and market.queue[1] == np.inf:  # Only scarce targets are left.
            is_short = True
            for target in market.met[:met_count]:
                if market.scarce[target]:
                    lower_cost(market.queue, _queue_leaf(forest, tree, target), market.costs[target])
        if is_short and market.queue[1] >= spare_cost:
            return spare, spare_cost, met_count
        if not is_short and market.queue[1] >= free_cost:
            return free, free_cost, met_count

        via = start + take_cheapest(market.queue, size)
        market.settled[via] = True
        seeker = targets.holders[via]
        base = market.costs[via] - market.prices[via] - targets.gaps[via]
        if base < spare_cost:
            spare = via
            spare_cost = base


@piece
def _queue_leaf(forest: Forest, tree: int, target: int) -> int:
    start = forest.starts[tree]
    size = forest.starts[tree + 1] - start
    return signed(size + target - start)

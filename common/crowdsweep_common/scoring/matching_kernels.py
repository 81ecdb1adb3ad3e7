"""Compiled optimal matching, by shortest augmenting paths. A search only ever meets marks that are linked by reach.

Each seeker in turn finds the cheapest way in: it takes a target, whose holder takes another, and so on until a
free one is taken. Prices keep the costs from being negative, as Dijkstra's search needs. If no free target can
be reached, one of the seekers on the way must go without. That is dearer than any distance, so it is not added
to the prices, where it would swamp their digits: the targets that it concerns are flagged as scarce instead.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.compiler import kernel, piece, signed
from crowdsweep_common.shapes.search_kernels import (
    Forest,
    clear_above,
    distance,
    home_leaf,
    lower,
    next_leaf,
    take_cheapest,
)

# Compiled nearest marks and greedy matching. `matching` says the same plainly.
#
# A seeker looks for a target among the marks of one tree of a `Forest`. Targets are known by their positions there.

NOBODY = 2**31 - 1


class Seekers(NamedTuple):
    marks: NDArray[np.void]
    classes: Integers
    # Those that look in tree i are firsts[i]:ends[i].
    firsts: Integers
    ends: Integers


class Targets(NamedTuple):
    classes: Integers
    # The seeker that holds each, and how far away it is. These start as NOBODY and the reach.
    holders: Integers
    gaps: Floats


@piece
def nearest_open(
    seekers: Seekers, seeker: int, forest: Forest, tree: int, targets: Targets, reach: float
) -> tuple[int, float]:
    """The nearest target that prefers this seeker to its holder, or -1. Ties go to the earlier, on both sides."""
    mark, own_class = seekers.marks[seeker], seekers.classes[seeker]
    nearest, nearest_row, least = -1, NOBODY, reach
    home, step = home_leaf(forest, tree, mark), signed(0)
    while True:
        first, end, step = next_leaf(forest, tree, mark, home, step, least)
        for target in range(np.uint32(first), np.uint32(end)):
            gap, held = distance(mark, forest.marks[target], 1.0), targets.gaps[target]
            if gap <= min(held, least) and targets.classes[target] == own_class:
                row = forest.rows[target]
                if (gap < held or seeker < targets.holders[target]) and (gap < least or row < nearest_row):
                    nearest, nearest_row, least = signed(target), row, gap
        if step == 0:
            return nearest, least


@kernel
def match_greedily(seekers: Seekers, forest: Forest, targets: Targets, reach: float, nearest: Integers) -> None:
    """Each seeker takes the nearest target that will have it, and one that it displaces looks again.

    That ends with no seeker and target that would both rather have each other, which only greedy's pairs achieve.
    Given room in `nearest`, nothing is taken: it gets the nearest target of each tree's seekers in turn, or -1.
    """
    found = 0
    for tree in range(len(forest.depths)):
        for newcomer in range(seekers.firsts[tree], seekers.ends[tree]):
            seeker = newcomer
            while seeker != NOBODY:
                target, gap = nearest_open(seekers, seeker, forest, tree, targets, reach)
                if len(nearest):
                    nearest[found] = target
                    found += 1
                    break
                if target < 0:
                    break
                seeker, targets.holders[target], targets.gaps[target] = targets.holders[target], seeker, gap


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


def open_market(targets: int, seekers: int) -> Market:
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


@piece
def _leaf(forest: Forest, tree: int, target: int) -> int:
    return signed(forest.starts[tree + 1] - 2 * forest.starts[tree] + target)


@piece
def _search(
    seekers: Seekers, newcomer: int, forest: Forest, tree: int, targets: Targets, reach: float, market: Market
) -> tuple[int, float, int]:
    """Return the last target of the cheapest way in, its cost, and how many targets were met.

    If that target has a holder, the holder goes without. If it is -1, the newcomer does.
    """
    start, size = forest.starts[tree], forest.starts[tree + 1] - forest.starts[tree]
    seeker, via, base, met, short = newcomer, -1, 0.0, 0, False
    free, free_cost, spare, spare_cost = -1, np.inf, -1, 0.0
    while True:
        mark = seekers.marks[seeker]
        home, step = home_leaf(forest, tree, mark), signed(0)
        while True:
            first, end, step = next_leaf(forest, tree, mark, home, step, min(reach, free_cost - base))
            for target in range(np.uint32(first), np.uint32(end)):
                gap = distance(mark, forest.marks[target], 1.0)
                cost = base + gap + market.prices[target]
                cheaper = (gap <= reach) & (cost < min(market.costs[target], free_cost))
                if cheaper & (targets.classes[target] == seekers.classes[seeker]) & ~market.settled[target]:
                    if market.costs[target] == np.inf:
                        market.met[met] = target
                        met += 1
                    market.costs[target], market.previous[target], market.steps[target] = cost, via, gap
                    if targets.holders[target] == NOBODY:
                        free, free_cost = signed(target), cost
                    elif short or not market.scarce[target]:
                        lower(market.queue, _leaf(forest, tree, signed(target)), cost)
            if step == 0:
                break
        if free < 0 and not short and market.queue[1] == np.inf:
            short = True
            for target in market.met[:met]:
                if market.scarce[target]:
                    lower(market.queue, _leaf(forest, tree, target), market.costs[target])
        if market.queue[1] >= (spare_cost if short else free_cost):
            return (spare, spare_cost, met) if short else (free, free_cost, met)
        via = start + take_cheapest(market.queue, size)
        market.settled[via] = True
        seeker, base = targets.holders[via], market.costs[via] - market.prices[via] - targets.gaps[via]
        if base < spare_cost:
            spare, spare_cost = via, base


@piece
def _let_in(
    seekers: Seekers, newcomer: int, forest: Forest, tree: int, targets: Targets, reach: float, market: Market
) -> None:
    last, cost, met = _search(seekers, newcomer, forest, tree, targets, reach, market)
    short = last < 0 or targets.holders[last] != NOBODY
    for target in market.met[:met]:
        if market.settled[target]:
            market.prices[target] += cost - market.costs[target]
            market.scarce[target] = short
        market.costs[target], market.settled[target] = np.inf, False
        clear_above(market.queue, _leaf(forest, tree, target))
    while last >= 0:
        previous = market.previous[last]
        targets.holders[last] = targets.holders[previous] if previous >= 0 else newcomer
        targets.gaps[last], last = market.steps[last], previous


@kernel
def match_optimally(
    seekers: Seekers, forest: Forest, targets: Targets, unheld: Targets, reach: float, market: Market
) -> None:
    """To start with, each target goes to the closest seeker whose nearest it is. `unheld` stays as `targets` began."""
    for tree in range(len(forest.depths)):
        for seeker in range(seekers.firsts[tree], seekers.ends[tree]):
            target, gap = nearest_open(seekers, seeker, forest, tree, unheld, reach)
            market.waiting[seeker] = target >= 0
            if target >= 0 and gap < targets.gaps[target]:
                if targets.holders[target] != NOBODY:
                    market.waiting[targets.holders[target]] = True
                targets.holders[target], targets.gaps[target], market.waiting[seeker] = seeker, gap, False
        for seeker in range(seekers.firsts[tree], seekers.ends[tree]):
            if market.waiting[seeker]:
                _let_in(seekers, seeker, forest, tree, targets, reach, market)

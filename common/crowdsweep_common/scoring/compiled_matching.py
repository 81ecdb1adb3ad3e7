"""Both matchings, for a whole study at once. Each gives the targets with their holders."""

import numpy as np

from crowdsweep_common.arrays import Integers, starts_of
from crowdsweep_common.kernels.forest import Forest, plant_forest
from crowdsweep_common.scoring import greedy_kernels, optimal_kernels
from crowdsweep_common.scoring.greedy_kernels import NOBODY, Seekers, Targets
from crowdsweep_common.shapes.twin import CompiledShape

_NO_ROOM = np.empty(0, np.int32)
# With so few targets, no search is long enough to be worth a second forest.
_FEW_TARGETS = 32


def unheld(classes: Integers, reach: float) -> Targets:
    return Targets(classes, np.full(len(classes), NOBODY), np.full(len(classes), reach))


def find_nearest(seekers: Seekers, forest: Forest, free: Targets, reach: float) -> Integers:
    """For each tree's seekers in turn, the nearest target within reach, or -1."""
    nearest = np.empty((seekers.ends - seekers.firsts).sum(), np.int32)
    greedy_kernels.match_greedily(seekers, forest, free, reach, nearest)
    return nearest


def match_greedily(shape: CompiledShape, seekers: Seekers, forest: Forest, free: Targets, reach: float) -> Targets:
    targets = Targets(free.classes, free.holders.copy(), free.gaps.copy())
    greedy_kernels.match_greedily(seekers, forest, targets, reach, _NO_ROOM)
    return targets


def match_optimally(shape: CompiledShape, seekers: Seekers, forest: Forest, free: Targets, reach: float) -> Targets:
    """A search goes on until it meets a free target. So that one is near, the side with fewer marks seeks."""
    sizes, seeker_counts = np.diff(forest.starts), seekers.ends - seekers.firsts
    turned = (seeker_counts > sizes) & (sizes > _FEW_TARGETS)
    targets = _solve(seekers._replace(ends=np.where(turned, seekers.firsts, seekers.ends)), forest, free, reach)
    if turned.any():
        starts = starts_of(seeker_counts * turned)
        rows = np.arange(starts[-1]) + np.repeat(seekers.firsts - starts[:-1], np.diff(starts))
        sought = plant_forest(shape, starts, shape.twin.geometry(seekers.marks[rows]))
        rows = rows[sought.rows]
        firsts = forest.starts[:-1]
        seeking = Seekers(forest.marks, free.classes, firsts, firsts + sizes * turned)
        _, holders, gaps = _solve(seeking, sought, unheld(seekers.classes[rows], reach), reach)
        held = holders != NOBODY
        targets.holders[holders[held]], targets.gaps[holders[held]] = rows[held], gaps[held]
    return targets


def _solve(seekers: Seekers, forest: Forest, free: Targets, reach: float) -> Targets:
    targets, market = unheld(free.classes, reach), optimal_kernels.open_market(len(free.classes), len(seekers.marks))
    optimal_kernels.match_optimally(seekers, forest, targets, free, reach, market)
    return targets


MATCHINGS = {"greedy": match_greedily, "optimal": match_optimally}

"""The two ways to pair objects with an expert's marks, one to one, written plainly.

Each takes the (objects, expert marks) distances, and gives the (object, expert mark) pairs within reach, closest first.
"""

import numpy as np

from crowdsweep_common.arrays import Floats

DEFAULT_MAX_DISTANCE = 100

Pairs = list[tuple[int, int]]


def match_greedily(distances: Floats, reach: float) -> Pairs:
    """The closest pair, then the closest of the rest. A tie goes to the lower object, then the earlier expert mark."""
    objects, experts = np.nonzero(distances <= reach)
    order = np.argsort(distances[objects, experts], kind="stable")
    partners: dict[int, int] = {}
    taken = set()
    for own, expert in zip(objects[order].tolist(), experts[order].tolist(), strict=True):
        if own not in partners and expert not in taken:
            partners[own] = expert
            taken.add(expert)
    return list(partners.items())


def match_optimally(distances: Floats, reach: float) -> Pairs:
    """As many pairs as possible and, of those, the ones with the least total distance."""
    from scipy.optimize import linear_sum_assignment

    within = distances <= reach
    dearer_than_all = (min(distances.shape) + 1) * distances[within].max(initial=0) or 1
    objects, experts = linear_sum_assignment(np.where(within, distances, dearer_than_all))
    pairs = [pair for pair in zip(objects.tolist(), experts.tolist(), strict=True) if within[pair]]
    return sorted(pairs, key=lambda pair: float(distances[pair]))


MATCHINGS = {"greedy": match_greedily, "optimal": match_optimally}

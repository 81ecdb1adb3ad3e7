"""Everything that `crowdsweep compare` reports about two clusterings."""

import math

from crowdsweep.pairs.counting import count_pairs
from crowdsweep.pairs.forms import Cluster
from crowdsweep.pairs.measure import f_measure


def compare(first: list[Cluster], second: list[Cluster], beta: float, **switches: bool) -> dict[str, float]:
    """NaN stands for a ratio of no pairs."""
    both, only_first, only_second = counts = count_pairs(first, second, **switches)
    left, right = ({member for cluster in side for member in cluster.members} for side in (first, second))
    figures = counts._asdict() | {
        "precision": _ratio(both, both + only_second),
        "recall": _ratio(both, both + only_first),
        "F": f_measure(*counts, beta),
        "jaccard": _ratio(both, sum(counts)),
    }
    if left == right and _is_partition(first, len(left)) and _is_partition(second, len(right)):
        figures |= _partition_indices(*count_pairs(first, second, self_pairs=False), objects=len(left))
    return figures | {"objects_only_in_first": len(left - right), "objects_only_in_second": len(right - left)}


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else math.nan


def _is_partition(clusters: list[Cluster], objects: int) -> bool:
    return sum(len(set(cluster.members)) for cluster in clusters) == objects


def _partition_indices(both: int, first: int, second: int, objects: int) -> dict[str, float]:
    """By scikit-learn's conventions: no self-pairs, noise is a cluster like any other, and its edge cases."""
    pairs = objects * (objects - 1)
    neither = pairs - both - first - second
    chance = (both + first) * (first + neither) + (both + second) * (second + neither)
    return {
        "rand": (both + neither) / pairs if pairs else 1.0,
        "adjusted_rand": 2 * (both * neither - first * second) / chance if first or second else 1.0,
        "fowlkes_mallows": math.sqrt(both / (both + first)) * math.sqrt(both / (both + second)) if both else 0.0,
    }

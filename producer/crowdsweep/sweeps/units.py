"""Sums and intervals over units, the independent draws: images or, under --group-by, whole groups of images."""

import math
from statistics import NormalDist

import numpy as np

from crowdsweep_common.arrays import Floats, Integers

# The upper end of a 95% interval.
_UPPER_TAIL = 0.975


def add_by_unit(values: Floats, units: Integers) -> Floats:
    """Each unit's sum. bincount adds strictly in order, so every CPU gives the same sums."""
    return np.asarray(np.bincount(units, values), np.float64)


def t_quantile(units: float) -> float:
    """How many standard errors a 95% interval reaches to each side, for the mean of two or more units."""
    from scipy.special import stdtrit  # It would add a quarter to the imports of `apply`.

    return float(stdtrit(units - 1, _UPPER_TAIL))


def widening(units: int) -> float:
    """By how much a percentile bootstrap of so few units is too narrow."""
    return t_quantile(units) / NormalDist().inv_cdf(_UPPER_TAIL) * math.sqrt(units / (units - 1))

"""Sums and intervals over units, the independent draws: images or, under --group-by, whole groups of images."""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from crowdsweep_common.arrays import Floats, Integers

# The upper end of a 95% interval.
_UPPER_TAIL = 0.975


def add_by_unit(values: Floats, units: Integers) -> Floats:
    """Each unit's sum. bincount adds strictly in order, so every CPU gives the same sums."""
    return np.asarray(np.bincount(units, values), np.float64)


def t_quantile(units: float) -> float:
    """How many standard errors a 95% interval reaches to each side, for the mean of two or more units."""
    return float(stdtrit(units - 1, _UPPER_TAIL))


def widening(units: int) -> float:
    """By how much a percentile bootstrap of so few units is too narrow."""
    return t_quantile(units) / float(ndtri(_UPPER_TAIL)) * math.sqrt(units / (units - 1))

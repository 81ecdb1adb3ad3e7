"""Sums and intervals over units, the independent draws: images or, under --group-by, whole groups of images."""

import math

import numpy as np

from crowdsweep_common.arrays import Floats, Integers

NORMAL_QUANTILE = 1.959963984540054
# For 1 and 2 degrees of freedom, where the series is poor.
_FIRST_T_QUANTILES = 12.706204736, 4.302652730


def add_by_unit(values: Floats, units: Integers) -> Floats:
    """bincount adds strictly in order, so every CPU gives the same sums."""
    return np.asarray(np.bincount(units, values), np.float64)


def t_quantile(units: int) -> float:
    """Student's 97.5th percentile for a mean of two or more units, to 0.2%, by Cornish and Fisher's series.

    SciPy's exact one would change the last decimals of the intervals that stored folders have published.
    """
    freedom, z = units - 1, NORMAL_QUANTILE
    if freedom <= len(_FIRST_T_QUANTILES):
        return _FIRST_T_QUANTILES[freedom - 1]
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))


def widening(units: int) -> float:
    """By how much a percentile bootstrap of so few units is too narrow."""
    return t_quantile(units) / NORMAL_QUANTILE * math.sqrt(units / (units - 1))

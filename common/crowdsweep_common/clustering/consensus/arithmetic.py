"""What is learned is stored with the study, and must have the same bits on any CPU."""

import numpy as np

from crowdsweep_common.arrays import Floats, Integers

_LOG_2 = 0.6931471805599453


def log(values: Floats) -> Floats:
    """The natural logarithm, from the series of the inverse hyperbolic tangent."""
    fraction, exponent = np.frexp(values)
    tangent = (fraction - 1) / (fraction + 1)
    series = np.zeros(len(values))
    for odd in range(33, 0, -2):
        series = 1 / odd + tangent * tangent * series
    return np.asarray(exponent * _LOG_2 + 2 * tangent * series)


def total(values: Floats | Integers) -> float:
    """bincount adds in order, and sum is free not to."""
    return float(np.bincount(np.zeros(len(values), np.intp), values, 1)[0])

"""The three counts of pair counting, and the F-measure on them."""

import math
from typing import NamedTuple

from crowdsweep_common.errors import InputError


class PairCounts(NamedTuple):
    """Ordered pairs in both clusterings, in the first alone, and in the second alone."""

    in_both: int
    in_first: int
    in_second: int


def check_beta(beta: float) -> None:
    if not 0 <= beta <= 1e100:
        raise InputError(f"beta must be a finite number that is not negative; got {beta}.")


def f_measure(in_both: int, in_first: int, in_second: int, beta: float = 1.0) -> float:
    """The F-measure of three pair counts, with the first clustering as the reference.

    Parameters
    ----------
    in_both, in_first, in_second : int
        As `count_pairs` gives them.
    beta : float
        The weight of recall against precision.

    Returns
    -------
    float
        NaN when there are no pairs.

    Examples
    --------
    >>> f_measure(10, 8, 4)
    0.625
    """
    check_beta(beta)
    if min(in_both, in_first, in_second) < 0:
        raise InputError(f"Pair counts cannot be negative; got {in_both}, {in_first} and {in_second}.")
    weight = float(beta) ** 2
    denominator = (1 + weight) * in_both + weight * in_first + in_second
    return (1 + weight) * in_both / denominator if denominator else math.nan

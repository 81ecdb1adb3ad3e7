"""Names for the array types, and arithmetic on runs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


# Runs are lists of unequal length laid end to end: run i is starts[i]:starts[i + 1].


def starts_of(sizes: Integers | Flags) -> Integers:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def run_of_item(starts: Integers) -> Integers:
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def take_runs(starts: Integers, runs: Integers) -> tuple[Integers, Integers]:
    """The starts of these runs laid end to end, and where their items come from. Run -1 is empty."""
    sizes = np.append(np.diff(starts), 0)[runs]
    taken = starts_of(sizes)
    return taken, np.arange(taken[-1]) + np.repeat(starts[runs] - taken[:-1], sizes)

"""From a walk to the hierarchy that every min_cluster_size shares, and the walk itself for images of few marks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.kernels.geometry import distance
from crowdsweep_common.kernels.jit import kernel

_LARGEST = np.iinfo(np.int64).max


class Hierarchy(NamedTuple):
    """Marks and positions count from the start of their own image."""

    # The marks as Prim's algorithm meets them, and the step that led to each.
    walk: Integers
    steps: Floats
    # (marks, 2): where the stretches before and after a cut are cut in their turn. Row 0 ends with the first cut.
    cuts: Integers


class Unvisited(NamedTuple):
    """Working space for one image. The last mark takes the slot of one that is visited."""

    records: NDArray[np.void]
    marks: Integers
    cores: Floats
    cheapest: Floats
    # The same memory. Floats from 0 up are ordered as their bits are, and only a least integer is found by SIMD.
    cheapest_bits: Integers


@kernel
def walk_by_scanning(
    firsts: Integers,
    ends: Integers,
    all_records: NDArray[np.void],
    all_cores: Floats,
    weight: float,
    unvisited: Unvisited,
    hierarchy: Hierarchy,
) -> None:
    """Each step looks at every unvisited mark, several at once."""
    records, marks, cores, cheapest, bits = unvisited
    for image in range(len(firsts)):
        first, end = firsts[image], ends[image]
        for slot in range(end - first):
            records[slot], marks[slot] = all_records[first + slot], slot
            cores[slot], cheapest[slot] = all_cores[first + slot], np.inf
        for position in range(first, end):
            count, least, earliest = end - position, _LARGEST, _LARGEST
            for slot in range(count):
                least = min(least, bits[slot])
            for slot in range(count):
                earliest = min(earliest, marks[slot] << 32 | slot if bits[slot] == least else _LARGEST)
            taken, last = earliest & 0xFFFFFFFF, count - 1
            hierarchy.walk[position], hierarchy.steps[position] = marks[taken], cheapest[taken]
            own, own_core = all_records[first + marks[taken]], cores[taken]
            records[taken], marks[taken] = records[last], marks[last]
            cores[taken], cheapest[taken] = cores[last], cheapest[last]
            for slot in range(last):
                step = max(distance(own, records[slot], weight), own_core, cores[slot])
                cheapest[slot] = min(cheapest[slot], step)


@kernel
def find_cuts(starts: Integers, hierarchy: Hierarchy, rising: Integers) -> None:
    """A stretch is cut at its longest step, the last on a tie. `rising` is the way from the first cut to the end."""
    steps, cuts = hierarchy.steps, hierarchy.cuts
    for image in range(len(starts) - 1):
        first, top = starts[image], 0
        rising[0] = 0
        for position in range(1, starts[image + 1] - first):
            while top > 0 and steps[first + rising[top]] <= steps[first + position]:
                cuts[first + position, 0] = rising[top]
                top -= 1
            cuts[first + rising[top], 1] = position
            top += 1
            rising[top] = position

"""What the marks say of their own size, so that consensus works alike in any unit."""

from dataclasses import replace
from decimal import Decimal

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item, take_runs
from crowdsweep_common.study.marks import Marks

_DIGITS = 12
# A sampled mark is held against all of another volunteer's, so fewer are sampled where each makes hundreds.
_FEWEST_SAMPLED, _MOST_SAMPLED = 250, 5_000
_DISTANCES = 1_000_000
_DISTANCES_AT_ONCE = 100_000


def _median(values: Floats) -> float:
    return float(np.sort(values)[(len(values) - 1) // 2])


def step_of(marks: Marks) -> float:
    """The power of ten that is the twelfth significant digit of a typical coordinate."""
    sizes = np.abs(marks.geometry[marks.geometry != 0])
    # Rounded first, as 100 * 1e-6 is a little below 1e-4.
    exponent = Decimal(f"{_median(sizes) if len(sizes) else 1:.5e}").adjusted()
    return float(f"1e{max(exponent + 1 - _DIGITS, -130)}")


def in_steps(marks: Marks, step: float) -> Marks:
    """Coordinates as whole numbers of steps. Marks that tie in pixels then also tie in kilometres."""
    geometry = np.rint(marks.geometry / step)
    geometry[:, 2:] = np.maximum(geometry[:, 2:], 1)
    return replace(marks, geometry=geometry)


def scale_of(marks: Marks) -> float:
    """The median distance between mutually nearest marks of two volunteers. Some image must have two."""
    order = np.repeat(marks.starts[:-1], marks.sizes) + marks.by_user
    geometry, images, users = marks.geometry[order], marks.image_of_mark(), marks.users[order]
    # A run is one volunteer's marks on one image.
    starts = np.flatnonzero(np.diff(images, prepend=-1, append=-1) | np.diff(users, prepend=-1, append=-1))
    runs, runs_in_image = run_of_item(starts), np.bincount(images[starts[:-1]])
    first_run = runs[marks.starts[images]]

    eligible = np.flatnonzero(runs_in_image[images] > 1)
    affordable = _DISTANCES * len(eligible) // int(np.diff(starts)[runs[eligible]].sum())
    size = min(len(eligible), _MOST_SAMPLED, max(affordable, _FEWEST_SAMPLED))
    sample = eligible[np.arange(size) * len(eligible) // size]
    own, first, count = runs[sample], first_run[sample], runs_in_image[images[sample]]
    other = first + (own - first + 1 + np.arange(size) % (count - 1)) % count  # Each of the others in turn.

    there, distances = _nearest(marks, geometry, starts, sample, other)
    mutual = distances[_nearest(marks, geometry, starts, there, own)[1] == distances]
    return _median(mutual if len(mutual) else distances) or _finest_gap(marks)


def _nearest(
    marks: Marks, geometry: Floats, starts: Integers, rows: Integers, runs: Integers
) -> tuple[Integers, Floats]:
    """For each of the rows, the first of the nearest marks in its run, and the distance to it."""
    nearest, least = np.empty_like(rows), np.empty(len(rows))
    at_once = max(_DISTANCES_AT_ONCE * len(runs) // int(np.diff(starts)[runs].sum()), 1)
    for begin in range(0, len(rows), at_once):
        part = slice(begin, begin + at_once)
        taken, others = take_runs(starts, runs[part])
        asking = run_of_item(taken)
        distances = marks.shape.distance(geometry[rows[part]][asking], geometry[others])
        least[part] = np.minimum.reduceat(distances, taken[:-1])
        candidates = np.where(distances == least[part][asking], others, len(geometry))
        nearest[part] = np.minimum.reduceat(candidates, taken[:-1])
    return nearest, least


def _finest_gap(marks: Marks) -> float:
    """One pixel, where most volunteers click the very same one."""
    gaps = np.diff(np.sort(marks.xy, axis=0), axis=0)
    return float(gaps[gaps > 0].min()) if gaps.any() else 1.0

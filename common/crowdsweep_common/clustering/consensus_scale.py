"""The scale of a study's points or lines: the typical distance between two volunteers' marks on one object.

Consensus measures its radius in scales, and so works alike in any unit. The scale is read from the distances between
mutually nearest marks of two volunteers. Those who agree make one peak among these distances, and those who marked
different things make another, far above it. The scale is the middle of the first, however small a part of all it is.
"""

import math

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, run_of_item, take_runs
from crowdsweep_common.clustering.consensus_grouping import (
    DOUBLED_IF_REPEATED,
    Rule,
    in_steps,
    looks_of,
    scattered,
    step_of,
)
from crowdsweep_common.study.marks import Marks

_MARKS_IN_SAMPLE = 75_000
# A sampled mark is held against all of another volunteer's, so fewer are sampled where each makes hundreds.
_FEWEST_PAIRS = 250
_MOST_PAIRS = 5_000
_MOST_DISTANCES = 1_000_000
_DISTANCES_AT_ONCE = 20_000
_MOST_OUTLINES = 500
# A peak is a distance that is the median of all those up to so many times itself.
_PEAK_WIDTH = 3
_PEAK_WITH_TAIL = 5
# The pairs beyond its tail may raise the scale by so many times, or else do not count at all.
_MOST_PULL = 1.6
# A peak below this part of the distance between clicks at random is surely one of agreement.
_TIGHT = 0.1
# A lower peak needs this share of the pairs, and must be this unlikely as a mere accident of the one above.
_LEAST_SHARE = 0.03
_ACCIDENT = 0.01
# Where this share of the pairs are identical marks and the rest do not agree, the scale is the finest that there is.
_IDENTICAL_SHARE = 0.25
# No scale exceeds this part of the picture, which reaches at least to the largest coordinate and to so many units.
_MOST_OF_PICTURE = 0.05
_SMALLEST_PICTURE = 100
# Repeats matter if this share of the marks have one, and it takes some to tell.
_REPEATED_SHARE = 0.02
_FEWEST_REPEATS = 20
_MARKS_FOR_REPEATS = 20_000


def has_several_volunteers(marks: Marks) -> Flags:
    """For each image, whether more than one person marked it."""
    several = np.zeros(len(marks.names), bool)
    marked = marks.sizes > 0
    firsts = marks.starts[:-1][marked]
    if len(firsts):
        several[marked] = np.minimum.reduceat(marks.users, firsts) != np.maximum.reduceat(marks.users, firsts)
    return several


def sample_of_images(marks: Marks, preferred: Flags, size: int) -> Integers:
    """The numbers of some images with about `size` marks in all, the preferred ones first. It is always the same."""
    # One huge image, such as a tutorial's, should not stand for the study.
    is_huge = marks.sizes > size / 4
    order = np.argsort(scattered(np.arange(len(marks.names))) + is_huge + 2 * ~preferred)
    marks_before = np.cumsum(marks.sizes[order]) - marks.sizes[order]
    return np.sort(order[marks_before < size])


def scale_of(marks: Marks) -> float:
    """In the study's own unit, to three digits. If no image has two volunteers, it is too small to join any marks."""
    several = has_several_volunteers(marks)
    marks = marks.take(sample_of_images(marks, several, _MARKS_IN_SAMPLE))
    if not len(marks):
        return 1.0
    largest = _MOST_OF_PICTURE * max(np.abs(marks.geometry).max(), _SMALLEST_PICTURE)
    step = step_of(marks)
    marks = in_steps(marks, step)
    steps = _scale_of_agreement(marks) if several.any() else _finest_gap(marks)
    if not steps:
        return 1.0
    # Rounded in steps, so that the digits do not depend on the unit.
    scale = min(float(f"{steps:.2e}") * step, largest)
    return float(f"{scale:.2e}")


def _scale_of_agreement(marks: Marks) -> float:
    distances, marks_each = _mutual_distances(marks)
    apart = np.sort(distances[distances > 0])
    if not len(apart):
        return _finest_gap(marks)
    tight = _TIGHT * _extent(marks) / (2 * math.sqrt(marks_each))
    highest, peak = _peaks(apart, tight)
    if peak > tight and np.mean(distances == 0) >= _IDENTICAL_SHARE:
        return _finest_gap(marks)
    longest = _PEAK_WITH_TAIL * peak
    if peak == highest:
        # With no peak of disagreement, all that is well short of chance is agreement, as on the largest objects.
        longest = max(longest, 2 * tight)
    agreeing = apart[apart <= longest]
    of_agreeing = float(agreeing[(len(agreeing) - 1) // 2])
    # Where most pairs agree, the rest may be a long tail of the same peak, so they count too.
    of_all = float(np.quantile(distances, 0.5, method="lower"))
    return of_all if 0 < of_all <= _MOST_PULL * of_agreeing else of_agreeing


def _peaks(distances: Floats, tight: float) -> tuple[float, float]:
    """The highest peak of these rising distances, and that of agreement: the first tight one, going down real ones."""
    counts = np.arange(1, len(distances) + 1)
    medians = distances[(counts - 1) // 2]
    is_peak = np.searchsorted(distances, _PEAK_WIDTH * medians, side="right") == counts
    # Among three or four people, one pair that agrees is all that can be asked.
    fewest = max(_LEAST_SHARE * len(distances), min(len(distances) / 6, 4))
    highest, *lower = counts[is_peak][::-1].tolist()
    peak = medians[highest - 1]
    for count in lower:
        if peak <= tight or count < fewest:
            break
        # So many would be as short as these if all scattered evenly about the higher peak.
        expected = len(distances) * math.log(2) * (distances[count - 1] / peak) ** 2
        log_chance = count - expected + count * math.log(expected / count)  # Chernoff's bound for Poisson's tail.
        if count > expected and log_chance < math.log(_ACCIDENT):
            peak = medians[count - 1]
    return float(medians[highest - 1]), float(peak)


def _mutual_distances(marks: Marks) -> tuple[Floats, float]:
    """A sample of the distances between mutually nearest marks, and how many marks a volunteer makes on an image."""
    images = marks.image_of_mark()
    order = np.lexsort((*marks.geometry.T, marks.users, images))
    geometry = marks.geometry[order]
    run_starts = _run_starts(images, marks.users[order])
    run_of_mark = run_of_item(run_starts)
    runs_on_image = np.bincount(images[run_starts[:-1]])

    eligible = np.flatnonzero(runs_on_image[images] > 1)
    marks_each = np.diff(run_starts)[run_of_mark[eligible]]
    size = min(len(eligible) * (runs_on_image.max() - 1), _affordable(marks_each))
    sample = eligible[np.arange(size) * len(eligible) // size]

    # Each sampled mark is held against another of its image's volunteers, who take turns.
    own_run = run_of_mark[sample]
    first_run = run_of_mark[marks.starts[images[sample]]]
    run_count = runs_on_image[images[sample]]
    turn = 1 + np.arange(size) % (run_count - 1)
    other_run = first_run + (own_run - first_run + turn) % run_count

    nearest, distances = _nearest_in_runs(marks, geometry, run_starts, sample, other_run)
    _, distances_back = _nearest_in_runs(marks, geometry, run_starts, nearest, own_run)
    mutual = np.flatnonzero(distances_back == distances)
    if not len(mutual):
        mutual = np.arange(size)
    pairs = np.minimum(sample, nearest) * len(geometry) + np.maximum(sample, nearest)
    _, distinct = np.unique(pairs[mutual], return_index=True)
    return distances[mutual[distinct]], float(np.median(marks_each))


def marks_are_repeated(marks: Marks, rule: Rule) -> bool:
    """Whether people often mark a thing twice on one frame.

    Two things are more often a little apart than all but on top of each other. So if a volunteer's own marks are
    mostly just beyond what the rule takes for a double click, and seldom further out in its radius, they are repeats.
    """
    if len(marks) < _FEWEST_REPEATS:
        return False
    marks = marks.take(sample_of_images(marks, marks.sizes > 0, _MARKS_FOR_REPEATS))
    images = marks.image_of_mark()
    looks = looks_of(marks)
    order = np.lexsort((*marks.xy.T, looks, images))
    run_starts = _run_starts(images, looks[order])
    run_of_mark = run_of_item(run_starts)
    size = min(len(marks), _affordable(np.diff(run_starts)[run_of_mark]))
    if not marks.shape.formulas:
        size = min(size, _MOST_OUTLINES)
    sample = np.arange(size) * len(marks) // size
    _, distances = _nearest_in_runs(marks, marks.geometry[order], run_starts, sample, run_of_mark[sample])
    wider = DOUBLED_IF_REPEATED * rule.doubled
    close = np.count_nonzero((rule.doubled <= distances) & (distances < wider))
    apart = np.count_nonzero((wider <= distances) & (distances <= rule.radius))
    return bool(close >= 2 * apart and close >= max(_FEWEST_REPEATS, _REPEATED_SHARE * size))


def _run_starts(images: Integers, keys: Integers) -> Integers:
    """A run is the marks of one image with one key, such as a volunteer. They must follow each other."""
    return np.flatnonzero(np.diff(images, prepend=-1, append=-1) | np.diff(keys, prepend=-1, append=-1))


def _affordable(run_sizes: Integers) -> int:
    """How many marks can each be held against a run of such a size."""
    return int(np.clip(_MOST_DISTANCES / run_sizes.mean(), _FEWEST_PAIRS, _MOST_PAIRS))


def _nearest_in_runs(
    marks: Marks, geometry: Floats, run_starts: Integers, rows: Integers, runs: Integers
) -> tuple[Integers, Floats]:
    """For each of the rows, the first of the nearest other marks in its run, and the distance to it."""
    nearest = np.empty_like(rows)
    least = np.empty(len(rows))
    at_once = max(int(_DISTANCES_AT_ONCE / np.diff(run_starts)[runs].mean()), 1)
    for first in range(0, len(rows), at_once):
        batch = slice(first, first + at_once)
        starts, others = take_runs(run_starts, runs[batch])
        asking = run_of_item(starts)
        own = rows[batch][asking]
        distances = np.full(len(own), np.inf)
        is_other = own != others
        distances[is_other] = marks.shape.distance(geometry[own[is_other]], geometry[others[is_other]])
        least[batch] = np.minimum.reduceat(distances, starts[:-1])
        candidates = np.where(distances == least[batch][asking], others, len(geometry))
        nearest[batch] = np.minimum.reduceat(candidates, starts[:-1])
    return nearest, least


def _extent(marks: Marks) -> float:
    """The side of a square whose diagonal spans the marks, but for the outermost hundredth at each edge."""
    low, high = np.quantile(marks.xy, [0.01, 0.99], axis=0, method="nearest")
    return math.dist(low, high) / math.sqrt(2)


def _finest_gap(marks: Marks) -> float:
    """One pixel, where volunteers click the very same one. A few marks may show no gap so fine. 0 if all are alike."""
    gaps = np.diff(np.sort(marks.xy, axis=0), axis=0)
    return float(gaps[gaps > 0].min(initial=_extent(marks) / 200))

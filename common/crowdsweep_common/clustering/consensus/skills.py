"""How much each volunteer counts, judged against the others.

Every figure is stored with the study, and must have the same bits on any CPU. So sums go through bincount, which adds
in order, and the logarithm is our own.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, run_of_item
from crowdsweep_common.scoring.objects import Objects, Weights
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.study.marks import Marks

LIKELY_SHARE = 0.25
LEAST_WEIGHT = 0.05
# What the crowd's figure counts as in each volunteer's own: so many groups for a rate, so many marks for the others.
RATE_STRENGTH = 10
MARK_STRENGTH = 5
ROUNDS = 3
_LOG_2 = 0.6931471805599453


class Skills(NamedTuple):
    """Each has a row for every user."""

    # How often they marked the likely groups on the images that they saw, and how often the others.
    hit_rate: Floats
    stray_rate: Floats
    # To three decimals.
    weight: Floats
    # A column for each of the shape's. For boxes and circles, as a share of the extent.
    offset: Floats
    # The crowd's mean squared distance from the likely groups, over their own.
    precision: Floats


def log(values: Floats) -> Floats:
    """The natural logarithm, from the series of the inverse hyperbolic tangent."""
    fraction, exponent = np.frexp(values)
    tangent = (fraction - 1) / (fraction + 1)
    series = np.zeros(len(values))
    for odd in range(33, 0, -2):
        series = 1 / odd + tangent * tangent * series
    return np.asarray(exponent * _LOG_2 + 2 * tangent * series)


def total(values: Floats | Integers) -> float:
    return float(np.bincount(np.zeros(len(values), np.intp), values, 1)[0])


def _extents(geometry: Floats) -> Floats:
    """What each column's offset is a share of: x and the width of the width, y and the height of the height."""
    return geometry[:, [2, -1, *range(2, geometry.shape[1])]]


def without_offsets(marks: Marks, offset: Floats) -> Floats:
    own = offset[marks.users]
    if marks.shape == POINT:
        return marks.geometry - own
    return np.ascontiguousarray(marks.geometry - own * _extents(marks.geometry) / (1 + _extents(own)))


def weights_of(marks: Marks, skills: Skills) -> Weights:
    """In whole thousandths, whose sums are exact: 5 equal volunteers of 25 have a share of just 0.2."""
    of_user, viewers = np.rint(1000 * skills.weight), marks.viewers
    listed = np.bincount(run_of_item(viewers.starts), of_user[viewers.users], len(marks.names))
    # A viewer known only from --viewers-column has the median weight.
    unlisted = (viewers.counts - np.diff(viewers.starts)) * np.sort(of_user)[len(of_user) // 2]
    return Weights(of_user, listed + unlisted, skills.precision[marks.users], without_offsets(marks, skills.offset))


def likely(groups: Objects) -> Flags:
    return (groups.share >= LIKELY_SHARE) & (groups.volunteers > 1)


def fit_skills(groups: Objects) -> tuple[Skills, Objects]:
    """From groups that hold every mark and have no weights. Also gives the same groups under the skills."""
    for _ in range(ROUNDS):
        real = likely(groups)
        hit_rate, stray_rate = _rate_of_marking(groups, real), _rate_of_marking(groups, ~real)
        log_odds = log(hit_rate * (1 - stray_rate) / ((1 - hit_rate) * stray_rate))
        weight = np.rint(1000 * np.maximum(log_odds, LEAST_WEIGHT)) / 1000
        counted = np.flatnonzero(real[groups.owners])
        offset = _offsets(groups, counted)
        skills = Skills(hit_rate, stray_rate, weight, offset, _precisions(groups, counted, offset))
        groups = replace(groups, weights=weights_of(groups.marks, skills))
    return skills, groups


def _rate_of_marking(groups: Objects, chosen: Flags) -> Floats:
    viewers, count = groups.marks.viewers, len(groups.marks.user_names)
    owners, users = groups.members
    chosen = chosen & (viewers.counts[groups.images] > 1)  # Nobody can agree with an image's only viewer.
    marked = np.bincount(users[chosen[owners]], minlength=count)
    on_image = np.bincount(groups.images[chosen], minlength=len(groups.marks.names))
    seen = np.bincount(viewers.users, on_image[run_of_item(viewers.starts)], count)
    crowd = (marked.sum() + LIKELY_SHARE) / (total(seen) + 1)  # Never 0 or 1.
    return np.asarray((marked + RATE_STRENGTH * crowd) / (seen + RATE_STRENGTH))


def _shrunk_means(marks: Marks, rows: Integers, values: Floats, towards: float) -> Floats:
    users, count = marks.users[rows], len(marks.user_names)
    sums = np.bincount(users, values, count) + MARK_STRENGTH * towards
    return sums / (np.bincount(users, minlength=count) + MARK_STRENGTH)


def _offsets(groups: Objects, rows: Integers) -> Floats:
    marks, places = groups.marks, groups.geometry[groups.owners[rows]]
    residuals = marks.geometry[rows] - places
    if marks.shape != POINT:
        residuals /= _extents(places)
    return np.column_stack([_shrunk_means(marks, rows, column, 0.0) for column in residuals.T])


def _precisions(groups: Objects, rows: Integers, offset: Floats) -> Floats:
    marks, owners = groups.marks, groups.owners[rows]
    distances = marks.shape.distance(without_offsets(marks, offset)[rows], groups.geometry[owners])
    # A mark pulls its group towards itself, which would flatter whoever already weighs most.
    pulls = groups.weights.of_mark[rows] if groups.weights else np.ones(len(rows))
    squares = distances * distances / (1 - pulls / np.bincount(owners, pulls)[owners])
    crowd = total(squares) / max(len(rows), 1)
    return crowd / _shrunk_means(marks, rows, squares, crowd) if crowd else np.ones(len(marks.user_names))

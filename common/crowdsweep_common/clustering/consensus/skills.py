"""How much each volunteer counts, judged against the others."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.clustering.consensus.arithmetic import log, total
from crowdsweep_common.clustering.consensus.grouping import has_plain_mean
from crowdsweep_common.clustering.consensus.poll import Poll
from crowdsweep_common.scoring.objects import Objects, Weights
from crowdsweep_common.study.marks import Marks

LIKELY_SHARE = 0.25
LEAST_WEIGHT = 0.05
# What the crowd's figure counts as in each volunteer's own: so many groups for a rate, so many marks for the others.
RATE_STRENGTH = 10
MARK_STRENGTH = 5
ROUNDS = 3
# Where two viewers differ, nothing says which is right. So rates are measured on images with this much attention.
JUDGING_VIEWERS = 2.5


class Skills(NamedTuple):
    """Each has a row for every user."""

    # How often they marked the likely groups on the images that they saw, and how often the others.
    # NaN if no image has the viewers to tell.
    hit_rate: Floats
    stray_rate: Floats
    # To three decimals.
    weight: Floats
    # A column for each of the shape's. For boxes and circles, as a share of the extent.
    # A shape with no plain mean has no column, and everyone's precision is 1.
    offset: Floats
    # The crowd's mean squared distance from the likely groups, over their own.
    precision: Floats


def _extents(geometry: Floats) -> Floats:
    """What each column's offset is a share of: x and the width of the width, y and the height of the height."""
    return geometry[:, [2, -1, *range(2, geometry.shape[1])]]


def without_offsets(marks: Marks, offset: Floats) -> Floats:
    if not has_plain_mean(marks.shape):
        return marks.geometry
    own = offset[marks.users]
    if marks.shape.is_position:
        return marks.geometry - own
    return np.ascontiguousarray(marks.geometry - own * _extents(marks.geometry) / (1 + _extents(own)))


def weights_of(groups: Objects, shares: Floats, skills: Skills) -> Weights:
    marks, share_of_mark = groups.marks, np.zeros(len(groups.marks))
    share_of_mark[groups.clustered] = shares[groups.owners]
    return Weights(share_of_mark, skills.precision[marks.users], without_offsets(marks, skills.offset))


def likely(groups: Objects, shares: Floats) -> Flags:
    return (shares >= LIKELY_SHARE) & (groups.volunteers > 1)


def fit_skills(poll: Poll) -> tuple[Skills, Floats]:
    """From groups that hold every mark. Also gives each group's share under the skills."""
    groups, weight = poll.groups, np.ones(len(poll.groups.marks.user_names))
    # One who clicks everywhere makes the others look idle, so each who marked counts for at least a half.
    judged = (np.maximum(poll.attentive, poll.markers / 2) >= JUDGING_VIEWERS)[groups.images]
    shares = plain = poll.shares(weight)
    hit_rate = stray_rate = np.full(len(weight), np.nan)
    offset, precision = np.empty((len(weight), 0)), np.ones(len(weight))
    for _ in range(ROUNDS):
        # By the weights alone, those who mark only the obvious would define what is likely, and gain each round.
        real = likely(poll.groups, np.maximum(shares, plain))
        if judged.any():
            hit_rate, stray_rate = _rate_of_marking(poll, judged & real), _rate_of_marking(poll, judged & ~real)
            log_odds = log(hit_rate * (1 - stray_rate) / ((1 - hit_rate) * stray_rate))
            weight = np.rint(1000 * np.maximum(log_odds, LEAST_WEIGHT)) / 1000
        if has_plain_mean(groups.marks.shape):
            counted = np.flatnonzero(real[groups.owners])
            offset = _offsets(groups, counted)
            precision = _precisions(groups, counted, offset)
        skills = Skills(hit_rate, stray_rate, weight, offset, precision)
        shares = poll.shares(weight)
        groups = replace(groups, weights=weights_of(poll.groups, shares, skills))
    return skills, shares


def _rate_of_marking(poll: Poll, chosen: Flags) -> Floats:
    marks = poll.groups.marks
    marked = np.bincount(poll.voters[chosen[poll.voted_for]], minlength=len(marks.user_names))
    on_image = np.bincount(poll.groups.images[chosen], minlength=len(marks.names))
    seen = np.bincount(poll.users, on_image[poll.images] * np.where(poll.has_marks, 1, poll.attention), len(marked))
    crowd = (marked.sum() + LIKELY_SHARE) / (total(seen) + 1)  # Never 0 or 1.
    return np.asarray((marked + RATE_STRENGTH * crowd) / (seen + RATE_STRENGTH))


def _shrunk_means(marks: Marks, rows: Integers, values: Floats, towards: float) -> Floats:
    users, count = marks.users[rows], len(marks.user_names)
    sums = np.bincount(users, values, count) + MARK_STRENGTH * towards
    return sums / (np.bincount(users, minlength=count) + MARK_STRENGTH)


def _offsets(groups: Objects, rows: Integers) -> Floats:
    marks, places = groups.marks, groups.geometry[groups.owners[rows]]
    residuals = marks.geometry[rows] - places
    if marks.shape.has_area:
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

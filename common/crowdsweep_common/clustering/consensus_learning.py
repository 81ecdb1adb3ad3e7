"""What consensus learns, once, from all the volunteers' images."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, run_of_item, take_runs
from crowdsweep_common.clustering.consensus_grouping import (
    Rule,
    group_images,
    group_images_compiled,
    has_plain_mean,
    link,
)
from crowdsweep_common.scoring.objects import Objects, Weights
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Fitted

# What is learned is stored with the study, and must have the same bits on any CPU.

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


# What the marks say of their own size, so that consensus works alike in any unit.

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


# Each group as a vote among its image's viewers: those who marked it are for it, and the others against.
#
# But passing a group over says little if the viewer never tried. In an open project most may mark nothing, or give up
# after a click or two. A viewer's *attention* to an image is how much their silence counts there, from 0 to 1.

# What the first guess at `trying` counts as: so many pairs of marks.
_TURNOUT_STRENGTH = 5
_MOST_TURNOUT = 0.999


class Turnout(NamedTuple):
    """What a study says of those who look and mark nothing."""

    # For each user, the chance that they take part at all. It is 1 for those who have made a mark.
    presence: Floats
    # The chance that someone who takes part tries, on a given image.
    trying: float


class Poll:
    """A view is one listed viewer of one image. A vote is one volunteer's marks in one group."""

    def __init__(self, groups: Objects, turnout: Turnout | None = None) -> None:
        """Without a turnout, it is learned from these groups."""
        self.groups, marks = groups, groups.marks
        self.images, self.users = run_of_item(marks.viewers.starts), marks.viewers.users
        views, span = self.images * len(marks.user_names) + self.users, len(marks.user_names)
        self.voted_for, self.voters = groups.members
        self._view_of_vote = np.searchsorted(views, groups.images[self.voted_for] * span + self.voters)
        self._votes = np.bincount(self._view_of_vote, minlength=len(views))
        self.has_marks = self._votes > 0
        self._unlisted = marks.viewers.counts - np.diff(marks.viewers.starts)
        self.markers = self._by_image(self.has_marks)
        self.turnout = turnout or Turnout(presence := self._presence(), self._trying(presence))

    def _by_image(self, of_view: Floats | Integers | Flags) -> Floats:
        return np.bincount(self.images, of_view, len(self._unlisted)).astype(float)

    def _presence(self) -> Floats:
        """Where someone else has marked: how often those with no mark on other images do, against the others."""
        marked = np.bincount(self.users, self.has_marks, len(self.groups.marks.user_names))
        telling = self.markers[self.images] > self.has_marks
        known = (marked[self.users] > self.has_marks)[telling]
        views, marking = np.bincount(known, None, 2) + 1, np.bincount(known, self.has_marks[telling], 2)
        newcomers, others = (marking[0] + 1) / views[0], marking[1] / views[1]
        saw_any = np.bincount(self.users, minlength=len(marked)) > 0
        return np.where(marked > 0, 1.0, saw_any * newcomers / max(others, newcomers))

    def _trying(self, presence: Floats) -> float:
        """By capture and recapture: of n people who try, k·l/n mark both of two groups that k and l have marked.

        That needs images with two objects. The first guess is the share who marked anything, where they agreed most.
        """
        groups, images = self.groups, len(self._unlisted)
        agreed = groups.volunteers * (groups.volunteers > 1)
        products = np.bincount(groups.images, agreed, images) ** 2 - np.bincount(groups.images, agreed**2, images)
        own = np.bincount(self._view_of_vote[agreed[self.voted_for] > 0])
        present = np.maximum(self._by_image(presence[self.users]) + self._unlisted, 1)
        agreement = np.bincount(groups.images, agreed * (agreed - 1), images) / present
        guess = total(agreement * self.markers) / total(agreement * present) if agreement.any() else 1
        expected = total(products / present) + _TURNOUT_STRENGTH * guess
        return min(expected / (total(own * (own - 1)) + _TURNOUT_STRENGTH), _MOST_TURNOUT)

    @cached_property
    def _blank_tried(self) -> Floats:
        """For each image, the chance that someone who left it blank had tried. The more there is to see, the less."""
        groups, (presence, trying) = self.groups, self.turnout
        tried = np.maximum(trying * (self._by_image(presence[self.users]) + self._unlisted), self.markers)
        missing_all, others = np.ones(len(tried)), np.maximum(tried - 1, 1)[groups.images]
        np.multiply.at(missing_all, groups.images, 1 - (groups.volunteers - 1) / others)
        return trying * missing_all / (trying * missing_all + 1 - trying)

    @cached_property
    def attention(self) -> Floats:
        """For each view. Someone with under half the votes that are usual on the image has likely given up."""
        usual = self._by_image(self._votes) / np.maximum(self.markers, 1)
        effort = np.minimum((self._votes + 1) / (usual[self.images] / 2 + 1), 1)
        return np.where(self.has_marks, effort, self.turnout.presence[self.users] * self._blank_tried[self.images])

    @cached_property
    def attentive(self) -> Floats:
        """For each image, the sum of its viewers' attention."""
        return self._by_image(self.attention) + self._unlisted * self._blank_tried

    def shares(self, weight: Floats) -> Floats:
        """Each group's weight for it, over that for and against. Weights are whole thousandths, whose sums are exact.

        A group exists because someone marked it, so one of its votes counts only two thirds. That matters only with
        few viewers: a lone mark has a share of 1 with one, 0.4 with two, and 0.25 with three.
        """
        groups, weight = self.groups, np.rint(1000 * weight)
        of_view = np.rint(weight[self.users] * self.attention)
        # A viewer known only from --viewers-column has the median weight.
        rising = np.sort(weight[self.turnout.presence > 0])
        unlisted = self._unlisted * np.rint(rising[len(rising) // 2] * self._blank_tried)
        in_favour = np.bincount(self.voted_for, weight[self.voters], len(groups)) * (3 * groups.volunteers - 1)
        voted = np.bincount(self.voted_for, of_view[self._view_of_vote], len(groups))
        against = ((self._by_image(of_view) + unlisted)[groups.images] - voted) * 3 * groups.volunteers
        return np.asarray(in_favour / (in_favour + against))


# How much each volunteer counts, judged against the others.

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


VERSION = 2
# The default radius: in scales where distances are lengths, and otherwise in 1 - IoU.
RADIUS_IN_SCALES = 5
# Two groups' marks are further apart than their means, so linkage needs more.
_RADIUS_OF_OVERLAPS, _RADIUS_OF_LINKED_OVERLAPS = 0.7, 0.8
# The same for `Rule.doubled`.
DOUBLED_IN_SCALES = 0.75
DOUBLED_OVERLAP = 0.2
_FAR_IN_SCALES = 20
# The default min_share, as a part of the likely groups' mean share.
KEPT_SHARE = 0.375
# As parts of a good weight: from the first, a volunteer's marks give the scale; below the second, they are left out.
TRUSTED = 0.5
CARELESS = 0.2


@dataclass(frozen=True, eq=False)
class FittedConsensus(Fitted):
    """Lengths are in steps, so that only `step` itself depends on the unit. It is 1 without a plain mean."""

    stored_as = f"consensus_{VERSION}"

    step: float
    # 0 for shapes with an area, whose default radius is `overlap`.
    scale: float
    overlap: float
    # The default, under `skill` 0 and 1.
    min_share: Floats
    # The `Turnout`.
    presence: Floats
    trying: float
    # For each user: whether `skill` 1 leaves their marks out, and their `Skills`.
    careless: Flags
    hit_rate: Floats
    stray_rate: Floats
    weight: Floats
    offset: Floats
    precision: Floats

    def radius(self, scales: float) -> float:
        """So many times the scale, in the study's own unit."""
        return float(_two_digits(scales * self.scale) * Decimal(str(self.step)))

    def skills(self, marks: Marks) -> Skills:
        """With the offsets in the study's own unit."""
        offset = self.offset * self.step if marks.shape.is_position else self.offset
        return Skills(self.hit_rate, self.stray_rate, self.weight, offset, self.precision)


def obstacle(marks: Marks) -> str | None:
    """Why the volunteers cannot be compared with each other, if they cannot."""
    if marks.without_user:
        return (
            f"needs to know who made each mark, and {marks.without_user:,} of {len(marks):,} marks have no user. "
            "Fill a `user` column, or name it with --user-column."
        )
    if np.array_equal(marks.users, marks.users[marks.starts[marks.image_of_mark()]]):
        return (
            "compares volunteers with each other, and no image has marks by more than one volunteer. "
            "Check that --user-column names the right column."
        )
    return None


def learn(marks: Marks, compiled: bool) -> FittedConsensus:
    """Takes marks with no `obstacle`."""
    step, overlap = 1.0, _RADIUS_OF_LINKED_OVERLAPS
    if has_plain_mean(marks.shape):
        step, overlap = step_of(marks), _RADIUS_OF_OVERLAPS
        marks = in_steps(marks, step)

    @lru_cache(1)
    def fit(scale: float) -> tuple[Poll, Skills, Floats]:
        radius = overlap if marks.shape.has_area else float(_two_digits(RADIUS_IN_SCALES * scale))
        labels: Integers = np.empty(len(marks), np.int32)
        if has_plain_mean(marks.shape):
            grouper(compiled)(marks, labels, range(len(marks.names)), rule_of(marks, radius, scale))
        else:
            labels = linked(marks, np.ones(len(marks), bool), radius, scale, compiled)
        poll = Poll(Objects(marks, labels))
        return poll, *fit_skills(poll)

    scale = 0.0
    if not marks.shape.has_area:
        # Random clicks lie far from everything, so the first scale serves only to find who makes them.
        poll, skills, _ = fit(scale_of(marks))
        trusted = marks.keeping((skills.weight >= TRUSTED * _good_weight(poll, skills))[marks.users])
        scale = scale_of(marks if obstacle(trusted) else trusted)
    poll, skills, shares = fit(scale)
    real, careless = likely(poll.groups, shares), skills.weight < CARELESS * _good_weight(poll, skills)
    min_share = np.array([_least_share(each[real]) for each in (poll.groups.share, shares)])
    return FittedConsensus(step, scale, overlap, min_share, *poll.turnout, careless, *skills)


def rule_of(marks: Marks, radius: float, scale: float, shape_weight: float = 1.0) -> Rule:
    return Rule(radius, DOUBLED_OVERLAP if marks.shape.has_area else DOUBLED_IN_SCALES * scale, shape_weight)


def _good_weight(poll: Poll, skills: Skills) -> float:
    """The upper quartile over the views with marks, which holds until three quarters of them are spam."""
    weights = np.sort(skills.weight[poll.users[poll.has_marks]])
    return float(weights[3 * len(weights) // 4])


def _least_share(shares: Floats) -> float:
    return float(_two_digits(KEPT_SHARE * (total(shares) / len(shares) if len(shares) else LIKELY_SHARE)))


def _two_digits(length: float) -> Decimal:
    return Decimal(f"{length:.1e}")


def grouper(compiled: bool) -> Callable[[Marks, Integers, range, Rule], None]:
    return group_images_compiled if compiled else group_images


def linked(marks: Marks, kept: Flags, radius: float, scale: float, compiled: bool) -> Integers:
    """The labels of a shape with no plain mean. All the default radii share one table of distances."""
    far = 1.0 if marks.shape.has_area else _FAR_IN_SCALES * scale
    while not marks.shape.has_area and far < 2 * radius:
        far *= 2
    return link(marks, kept, rule_of(marks, radius, scale), far, compiled)

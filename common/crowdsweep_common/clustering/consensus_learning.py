"""What consensus learns from a study before it labels any image: its setting, and each volunteer's skill.

Volunteers are judged against each other, never against an expert. One grouping is made of a sample of the images, and
a few rounds then alternate between which groups are likely to be real and who marks the likely ones.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, starts_of
from crowdsweep_common.clustering.consensus_grouping import (
    Grouping,
    Rule,
    batches_of,
    has_plain_mean,
    scattered,
    step_of,
)
from crowdsweep_common.clustering.consensus_poll import (
    LIKELY_SHARE,
    Ballots,
    Poll,
    Turnout,
    default_min_shares,
    estimate_turnout,
    loose_groups,
)
from crowdsweep_common.clustering.consensus_scale import (
    has_several_volunteers,
    marks_are_repeated,
    sample_of_images,
    scale_of,
)
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.shapes.shape import Geometry, Members, Shape
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Fitted

VERSION = 3

# The default radius, and those that a sweep tries: in scales where distances are lengths, and otherwise in 1 - IoU.
RADIUS_IN_SCALES = 5
_SWEPT_SCALES = (2, 3, RADIUS_IN_SCALES, 8)
_SWEPT_OVERLAPS = (-0.2, -0.1, 0, 0.1)
_RADIUS_OF_OVERLAPS = 0.7
# Two groups' marks are further apart than their means, so average linkage needs more.
_RADIUS_OF_LINKED_OVERLAPS = 0.8

ROUNDS = 3
LEAST_WEIGHT = 0.05
# So many volunteers may mark about the same place by chance.
_MOST_BY_CHANCE = 3
# As parts of a good weight: from the first, a volunteer's marks give the scale; below the second, they are left out.
_TRUSTED = 0.5
CARELESS = 0.2
# What the crowd's figure counts as in each volunteer's own: so many groups for a rate, so many marks for the others.
RATE_STRENGTH = 10
MARK_STRENGTH = 5
# The largest offset: in scales for points, and as a share of the extent for boxes and circles.
_MOST_OFFSET_IN_SCALES = 2
_MOST_OFFSET_IN_EXTENTS = 0.3

# The marks in the sample, which is smaller where overlaps are costly to measure.
_SAMPLE_OF_PLAIN = 150_000
_SAMPLE_OF_LINKED = 30_000
# Beyond that sample, each volunteer is judged on about so many of their images and marks, if they have them.
_IMAGES_EACH = 10
_MARKS_EACH = 100


class Skills(NamedTuple):
    """Each has a row for every user. All are rounded, so that they have the same bits on any machine."""

    # How often they marked the likely groups on the images that they saw, and how often the others.
    # NaN if no image has the viewers to tell.
    hit_rate: Floats
    stray_rate: Floats
    weight: Floats
    # A column for each of a plain shape's: in scales for points, and as a share of the extent for boxes and circles.
    # Any other shape has no column, and everyone's precision is 1.
    offset: Floats
    # The crowd's mean squared distance from the likely groups, over their own.
    precision: Floats


@dataclass(frozen=True, eq=False)
class FittedConsensus(Fitted):
    stored_as = f"consensus_{VERSION}"

    # The unit in which plain shapes are grouped.
    step: float
    # In the study's own unit. It is 0 for shapes with an area.
    scale: float
    # Whether people often mark a thing twice.
    repeats: bool
    default_radius: float
    swept_radii: Floats
    # The default, under `skill` 0 and 1.
    min_share: Floats
    # The `Turnout`.
    presence: Floats
    trying: float
    # For each user: what they did in the whole study, whether `skill` 1 leaves their marks out, and their `Skills`.
    images_seen: Integers
    marks_made: Integers
    careless: Flags
    hit_rate: Floats
    stray_rate: Floats
    weight: Floats
    offset: Floats
    precision: Floats

    @property
    def turnout(self) -> Turnout:
        return Turnout(self.presence, self.trying)


def lack_of_users(marks: Marks) -> str | None:
    """Why consensus cannot work on these marks, if it cannot. It completes "Consensus ..."."""
    if not marks.without_user:
        return None
    return (
        f"needs to know who made each mark, and {marks.without_user:,} of {len(marks):,} marks have no user. "
        "Fill a `user` column, or name it with --user-column."
    )


def obstacle(marks: Marks) -> str | None:
    """Why the volunteers cannot be compared with each other, if they cannot. It completes "This ..."."""
    if marks.without_user or has_several_volunteers(marks).any():
        return lack_of_users(marks)
    return (
        "compares volunteers with each other, and no image has marks by more than one volunteer. "
        "Check that --user-column names the right column."
    )


def learn(marks: Marks, compiled: bool, radii: Sequence[float] = (), jobs: int = 1) -> FittedConsensus:
    """Learn from marks that all have a user. `radii` are those that the user gave, if any."""
    learner = _Learner(marks, compiled)
    scale = 0.0 if marks.shape.has_area else learner.scale()
    default_radius, swept_radii = _usual_radii(marks.shape, scale)
    radius, scale = _governed_by(radii, marks.shape, scale)
    repeats = marks_are_repeated(learner.sample, Rule.of(marks.shape, radius, scale))
    rule = Rule.of(marks.shape, radius, scale, repeats)

    poll, evidence = learner.judge(rule, scale)
    skills = _skills_from(evidence, marks.shape)
    min_share = default_min_shares(poll, skills.weight, scale)
    if learner.sample is not marks:
        evidence = learner.with_further_images(evidence, poll.turnout, rule, scale, jobs)
        skills = _skills_from(evidence, marks.shape)
    return FittedConsensus(
        step=learner.step,
        scale=scale,
        repeats=repeats,
        default_radius=default_radius,
        swept_radii=np.array(swept_radii),
        min_share=min_share,
        presence=poll.turnout.presence,
        trying=poll.turnout.trying,
        images_seen=learner.images_seen,
        marks_made=learner.marks_made,
        careless=skills.weight < CARELESS * _good_weight(poll, skills.weight),
        **skills._asdict(),
    )


def without_offsets(marks: Marks, offset: Floats, scale: float) -> Geometry:
    """Where the marks would be if their volunteers had no offsets."""
    if not has_plain_mean(marks.shape):
        return marks.geometry
    own = offset.take(marks.users, axis=0)
    if marks.shape.is_position:
        own *= -scale
        own += marks.geometry
        return own
    return np.ascontiguousarray(marks.geometry - own * _extents(marks.geometry) / (1 + _extents(own)))


def _extents(geometry: Floats) -> Floats:
    """What each column's offset is a share of: x and the width of the width, y and the height of the height."""
    return geometry[:, [2, -1, *range(2, geometry.shape[1])]]


# The radius.


def _two_digits(length: float, times: float = 1) -> float:
    # In decimals, so that a half rounds alike in any unit.
    return float(f"{Decimal(str(length)) * Decimal(str(times)):.1e}")


def _usual_radii(shape: Shape, scale: float) -> tuple[float, list[float]]:
    """The default radius, and those that a sweep tries."""
    if not shape.has_area:
        return _two_digits(scale, RADIUS_IN_SCALES), [_two_digits(scale, times) for times in _SWEPT_SCALES]
    radius = _RADIUS_OF_OVERLAPS if has_plain_mean(shape) else _RADIUS_OF_LINKED_OVERLAPS
    return radius, [round(radius + change, 1) for change in _SWEPT_OVERLAPS]


def _governed_by(radii: Sequence[float], shape: Shape, scale: float) -> tuple[float, float]:
    """The radius and the scale to learn at.

    The usual radii share one fit, so that a sweep and `apply` agree. Radii that are all beyond those say that the
    scale is not what the user means, so the nearest of them takes over.
    """
    default, usual = _usual_radii(shape, scale)
    if radii and max(radii) < usual[0]:
        return max(radii), min(scale, max(radii) / RADIUS_IN_SCALES)
    if radii and min(radii) > usual[-1]:
        return min(radii), scale
    return default, scale


# The volunteers' skills.


class _Evidence(NamedTuple):
    """Sums for each user, over some images. Those of other images can be added."""

    # The likely groups that they marked and that they could have marked, and the same for the other groups.
    hits: Floats
    likely_seen: Floats
    strays: Floats
    unlikely_seen: Floats
    # Their marks in likely groups, and the sums of those marks' residuals and of their squared distances.
    marks: Floats
    residuals: Floats
    squares: Floats


class _Learner:
    """Holds the sample of the images on which the crowd as a whole is judged."""

    def __init__(self, marks: Marks, compiled: bool) -> None:
        self._marks = marks
        self._compiled = compiled
        self._sample_size = _SAMPLE_OF_PLAIN if has_plain_mean(marks.shape) else _SAMPLE_OF_LINKED
        self._sampled = sample_of_images(marks, marks.viewers.counts > 1, self._sample_size)
        self.sample = marks if len(self._sampled) == len(marks.names) else marks.take(self._sampled)
        self.step = step_of(self.sample) if has_plain_mean(marks.shape) else 1.0
        self.images_seen = _count_by_user(marks.viewers.users, len(marks.user_names))
        self.marks_made = _count_by_user(marks.users, len(marks.user_names))
        self._grouping = Grouping(self.sample, self.step, compiled)
        self._judged: dict[Rule, tuple[Poll, _Evidence]] = {}

    def scale(self) -> float:
        """Random clicks lie far from everything, so a first scale serves only to find who makes them."""
        sample = self.sample
        first_scale = scale_of(sample)
        radius, _ = _usual_radii(sample.shape, first_scale)
        poll, evidence = self.judge(Rule.of(sample.shape, radius, first_scale), first_scale)
        weight = _skills_from(evidence, sample.shape).weight
        is_trusted = weight >= _TRUSTED * _good_weight(poll, weight)
        if is_trusted[sample.users].all():
            return first_scale
        trusted = sample.keeping(is_trusted[sample.users])
        return first_scale if obstacle(trusted) else scale_of(trusted)

    def judge(self, rule: Rule, scale: float) -> tuple[Poll, _Evidence]:
        """Group the sample, and go through the rounds."""
        if rule not in self._judged:
            shape = self.sample.shape
            labels = self._grouping.labels(rule)
            ballots = Ballots(Objects(self.sample, labels))
            poll = Poll(ballots, estimate_turnout(ballots, self.images_seen, self.marks_made))
            evidence = _gather_evidence(poll, _equal_skills(self.sample), scale)
            for _ in range(ROUNDS - 1):
                evidence = _gather_evidence(poll, _skills_from(evidence, shape), scale)
            self._judged[rule] = poll, evidence
        return self._judged[rule]

    def with_further_images(
        self, evidence: _Evidence, turnout: Turnout, rule: Rule, scale: float, jobs: int
    ) -> _Evidence:
        """Add one round on further images, for the volunteers of whom the sample says too little."""
        marks = self._marks
        skills = _skills_from(evidence, marks.shape)
        images = self._further_images()

        def evidence_of(batch: range) -> _Evidence:
            own = marks.take(images[batch.start : batch.stop])
            labels = Grouping(own, self.step, self._compiled).labels(rule)
            return _gather_evidence(Poll(Ballots(Objects(own, labels)), turnout), skills, scale)

        batches = batches_of(starts_of(marks.sizes[images]), range(len(images)), self._sample_size)
        with ThreadPoolExecutor(jobs) as pool:
            for further in pool.map(evidence_of, batches):
                evidence = _Evidence(*map(np.add, evidence, further))
        return evidence

    def _further_images(self) -> Integers:
        """Each volunteer needs a share of their images. All draw by the same lots, so that one image serves many."""
        viewers = self._marks.viewers
        for_images = _IMAGES_EACH / np.maximum(self.images_seen, 1)
        for_marks = _MARKS_EACH / np.maximum(self.marks_made, 1)
        share_needed = np.where(self.marks_made > 0, np.maximum(for_images, for_marks), 0).astype(np.float32)
        listed = np.flatnonzero(np.diff(viewers.starts))
        most_needed = np.maximum.reduceat(share_needed[viewers.users], viewers.starts[listed])
        drawn = listed[(scattered(listed) < most_needed) & (viewers.counts[listed] > 1)]
        return np.setdiff1d(drawn, self._sampled, assume_unique=True)


def _count_by_user(users: Integers, user_count: int) -> Integers:
    """In batches, as bincount makes a wider copy of what it counts."""
    counts = np.zeros(user_count, np.int64)
    at_once = max(100_000, user_count)
    for first in range(0, len(users), at_once):
        counts += np.bincount(users[first : first + at_once], minlength=user_count)
    return counts


def _equal_skills(marks: Marks) -> Skills:
    count = len(marks.user_names)
    unknown = np.full(count, np.nan)
    columns = len(marks.shape.columns) if has_plain_mean(marks.shape) else 0
    return Skills(unknown, unknown, np.ones(count), np.zeros((count, columns)), np.ones(count))


def _gather_evidence(poll: Poll, skills: Skills, scale: float) -> _Evidence:
    """One round, on groups that hold every mark of their images."""
    # By the weights alone, those who mark only the obvious would define what is likely, and gain with each round.
    shares = np.maximum(poll.shares(skills.weight), poll.equal_shares)
    is_likely = poll.is_likely(shares)
    # A few marks that lie far apart may be a faint object, or spammers who met. That counts for and against nobody.
    is_unclear = is_likely & (poll.ballots.volunteers <= _MOST_BY_CHANCE) & loose_groups(poll.ballots, scale)
    is_judged = poll.is_judged & ~is_unclear
    return _Evidence(
        *_marked_and_seen(poll, is_judged & is_likely),
        *_marked_and_seen(poll, is_judged & ~is_likely),
        *_residuals(poll.ballots, is_likely, skills, scale),
    )


def _marked_and_seen(poll: Poll, chosen: Flags) -> tuple[Floats, Floats]:
    """How many of the chosen groups each user marked, and how many they could have."""
    ballots = poll.ballots
    marks = ballots.groups.marks
    marked = np.bincount(ballots.votes.views, chosen[ballots.votes.groups], len(ballots.user_of_view))
    on_image = np.bincount(ballots.groups.images, chosen, len(marks.names))
    seen = on_image[ballots.image_of_view] * np.where(ballots.has_marks, 1, poll.attention)
    return ballots.by_user(marked), ballots.by_user(seen)


def _residuals(ballots: Ballots, is_likely: Flags, skills: Skills, scale: float) -> tuple[Floats, Floats, Floats]:
    """The last three fields of `_Evidence`."""
    groups = ballots.groups
    marks = groups.marks
    user_count = len(marks.user_names)
    rows = np.flatnonzero(is_likely[groups.owners])
    if not has_plain_mean(marks.shape) or not len(rows):
        return np.zeros(user_count), np.zeros(skills.offset.shape), np.zeros(user_count)

    corrected = without_offsets(marks, skills.offset, scale)
    pulls = ballots.pulls(skills.precision, corrected, scale)
    means = Members(corrected, groups.owners, len(groups), weights=pulls).mean_of(corrected)
    owners = groups.owners[rows]
    users = marks.users[rows]
    places = means.take(owners, axis=0)

    residuals = marks.geometry.take(rows, axis=0) - places
    residuals /= _extents(places) if marks.shape.has_area else scale
    distances = marks.shape.distance(corrected.take(rows, axis=0), places)
    # A mark pulls its group towards itself, which would flatter whoever already weighs most.
    own_part = pulls[rows] / np.bincount(groups.owners, pulls)[owners]
    squares = distances * distances / (1 - own_part)
    return (
        np.bincount(users, minlength=user_count).astype(float),
        np.column_stack([np.bincount(users, column, user_count) for column in residuals.T]),
        np.bincount(users, squares, user_count).astype(float),
    )


def _skills_from(evidence: _Evidence, shape: Shape) -> Skills:
    """Each figure is shrunk towards the crowd's, so someone of whom little is known is taken to be usual."""
    count = len(evidence.hits)
    hit_rate = stray_rate = np.full(count, np.nan)
    weight = np.ones(count)
    if evidence.likely_seen.any() or evidence.unlikely_seen.any():
        hit_rate = _shrunk_rate(evidence.hits, evidence.likely_seen)
        stray_rate = _shrunk_rate(evidence.strays, evidence.unlikely_seen)
        odds_ratio = hit_rate * (1 - stray_rate) / ((1 - hit_rate) * stray_rate)
        weight = np.maximum(np.log(odds_ratio), LEAST_WEIGHT)

    with_prior = evidence.marks + MARK_STRENGTH
    most = _MOST_OFFSET_IN_EXTENTS if shape.has_area else _MOST_OFFSET_IN_SCALES
    offset = np.clip(evidence.residuals / with_prior[:, None], -most, most)

    precision = np.ones(count)
    if evidence.squares.any():
        crowd = evidence.squares.sum() / evidence.marks.sum()
        precision = crowd * with_prior / (evidence.squares + MARK_STRENGTH * crowd)
    # Adding 0 turns -0.0 into 0.0.
    return Skills(
        hit_rate.round(6), stray_rate.round(6), weight.round(3), offset.round(4) + 0.0, precision.round(3).clip(0.001)
    )


def _shrunk_rate(marked: Floats, seen: Floats) -> Floats:
    crowd = (marked.sum() + LIKELY_SHARE) / (seen.sum() + 1)  # Never 0 or 1.
    return np.asarray((marked + RATE_STRENGTH * crowd) / (seen + RATE_STRENGTH))


def _good_weight(poll: Poll, weight: Floats) -> float:
    """The upper quartile over the views with marks, which holds until three quarters of them are spam."""
    ballots = poll.ballots
    rising = np.sort(weight[ballots.user_of_view[ballots.has_marks]])
    return float(rising[3 * len(rising) // 4]) if len(rising) else 1.0

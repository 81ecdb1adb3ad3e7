"""What consensus learns, once, from all the volunteers' images."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.clustering.consensus import grouping
from crowdsweep_common.clustering.consensus.arithmetic import total
from crowdsweep_common.clustering.consensus.grouping import Rule, has_plain_mean
from crowdsweep_common.clustering.consensus.linkage import link
from crowdsweep_common.clustering.consensus.poll import Poll
from crowdsweep_common.clustering.consensus.scale import in_steps, scale_of, step_of
from crowdsweep_common.clustering.consensus.skills import LIKELY_SHARE, Skills, fit_skills, likely
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.fitted import Fitted
from crowdsweep_common.study.marks import Marks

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
    if not compiled:
        return grouping.group_images
    from crowdsweep_common.clustering.consensus.compiled import group_images

    return group_images


def linked(marks: Marks, kept: Flags, radius: float, scale: float, compiled: bool) -> Integers:
    """The labels of a shape with no plain mean. All the default radii share one table of distances."""
    far = 1.0 if marks.shape.has_area else _FAR_IN_SCALES * scale
    while not marks.shape.has_area and far < 2 * radius:
        far *= 2
    return link(marks, kept, rule_of(marks, radius, scale), far, compiled)

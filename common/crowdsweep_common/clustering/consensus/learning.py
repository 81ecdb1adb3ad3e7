"""What consensus learns, once, from all the volunteers' images."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.clustering.consensus import grouping
from crowdsweep_common.clustering.consensus.scale import in_steps, scale_of, step_of
from crowdsweep_common.clustering.consensus.skills import LIKELY_SHARE, Skills, fit_skills, likely, total
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.study.fitted import Fitted
from crowdsweep_common.study.marks import Marks

# The default radius: in scales for points, and in 1 - IoU for boxes and circles.
RADIUS_IN_SCALES = 5
RADIUS_OF_OVERLAPS = 0.7
# The default min_share, as a part of the likely groups' mean share.
KEPT_SHARE = 0.375
# As parts of a good weight: from the first, a volunteer's marks give the scale; below the second, they are left out.
TRUSTED = 0.5
CARELESS = 0.2


@dataclass(frozen=True, eq=False)
class FittedConsensus(Fitted):
    """Lengths are in steps, so that only `step` itself depends on the unit."""

    stored_as = "consensus_1"

    step: float
    scale: float
    min_share: float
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
        offset = self.offset * self.step if marks.shape == POINT else self.offset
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
    step = step_of(marks)
    marks = in_steps(marks, step)

    @lru_cache(1)
    def fit(radius: float) -> tuple[Skills, Objects]:
        labels = np.empty(len(marks), np.int32)
        grouper(compiled)(marks, labels, range(len(marks.names)), radius, 1.0)
        return fit_skills(Objects(marks, labels))

    scale, radius = 0.0, RADIUS_OF_OVERLAPS
    if marks.shape == POINT:
        # Random clicks lie far from everything, so the first scale serves only to find who makes them.
        weight = fit(float(_two_digits(RADIUS_IN_SCALES * scale_of(marks))))[0].weight
        trusted = marks.keeping((weight >= TRUSTED * _good_weight(marks, weight))[marks.users])
        scale = scale_of(marks if obstacle(trusted) else trusted)
        radius = float(_two_digits(RADIUS_IN_SCALES * scale))
    skills, groups = fit(radius)
    careless = skills.weight < CARELESS * _good_weight(marks, skills.weight)
    return FittedConsensus(step, scale, _least_share(groups), careless, *skills)


def _good_weight(marks: Marks, weight: Floats) -> float:
    """The upper quartile over the views, which holds until three quarters of them are spam."""
    return float(np.sort(weight[marks.viewers.users])[3 * len(marks.viewers.users) // 4])


def _least_share(groups: Objects) -> float:
    shares = groups.share[likely(groups)]
    return round(KEPT_SHARE * (total(shares) / len(shares) if len(shares) else LIKELY_SHARE), 2)


def _two_digits(length: float) -> Decimal:
    return Decimal(f"{length:.1e}")


def grouper(compiled: bool) -> Callable[[Marks, Integers, range, float, float], None]:
    if not compiled:
        return grouping.group_images
    from crowdsweep_common.clustering.consensus.compiled import group_images

    return group_images

"""What consensus learns once from all the volunteers' images, and how a combination's labels follow from it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.algorithm import Labeller, Weights
from crowdsweep_common.clustering.cache import SharedCache
from crowdsweep_common.clustering.consensus import grouping
from crowdsweep_common.clustering.consensus.scale import in_steps, lower_median, scale_of, step_of
from crowdsweep_common.clustering.consensus.skills import Skills, fit_skills, likely, total, weights_of, without_offsets
from crowdsweep_common.errors import InputError
from crowdsweep_common.geometry.shapes import POINT
from crowdsweep_common.grid import Combination, Ranges
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.marks import Marks

# In units of the scale for points, and in 1 - IoU for boxes and circles.
RADIUS_IN_SCALES = 5
RADIUS_OF_OVERLAPS = 0.7


def obstacle(marks: Marks) -> str | None:
    """Why the volunteers cannot be compared with each other, if they cannot."""
    if marks.without_user:
        return (
            f"needs to know who made each mark, and {marks.without_user:,} of {len(marks):,} marks have no user. "
            "Fill a `user` column, or name it with --user-column."
        )
    images = marks.image_of_mark()
    if np.array_equal(marks.users, marks.users[marks.starts[images]]):
        return (
            "compares volunteers with each other, and no image has marks by more than one volunteer. "
            "Check that --user-column names the right column."
        )
    return None


def learn(marks: Marks, compiled: bool) -> Mapping[str, Floats]:
    """Lengths are in steps, so that only `step` itself depends on the unit."""
    if problem := obstacle(marks):
        raise InputError(f"--algorithm consensus {problem} --algorithm dbscan needs no users.")
    step = step_of(marks)
    marks = in_steps(marks, step)
    scale = scale_of(marks) if marks.shape == POINT else 0.0
    radius = float(_two_digits(RADIUS_IN_SCALES * scale)) if marks.shape == POINT else RADIUS_OF_OVERLAPS
    labels = np.empty(len(marks), np.int32)
    _grouper(compiled)(marks, labels, range(len(marks.names)), radius, 1.0)
    skills, groups = fit_skills(Objects(marks, labels))
    figures = {"step": step, "scale": scale, "min_share": _least_share(groups)}
    return skills._asdict() | {name: np.array([figure]) for name, figure in figures.items()}


def _least_share(groups: Objects) -> float:
    """A third of the likely groups' mean share, but more than one viewer's, and at most a half."""
    shares = groups.share[likely(groups)]
    viewers = lower_median(groups.marks.viewers.counts[groups.images])
    return round(min(max(total(shares) / max(len(shares), 1) / 3, 1.5 / viewers), 0.5), 2)


def _two_digits(length: float) -> Decimal:
    return Decimal(f"{length:.1e}")


def radius_of(marks: Marks, scales: float) -> float:
    """So many times the scale of a study of points, in its own unit."""
    return float(_two_digits(scales * marks.learned["scale"].item()) * Decimal(str(marks.learned["step"].item())))


def skills_in_steps(marks: Marks) -> Skills:
    return Skills(*(marks.learned[name] for name in Skills._fields))


def skills_of(marks: Marks) -> Skills:
    skills = skills_in_steps(marks)
    return skills._replace(offset=skills.offset * marks.learned["step"]) if marks.shape == POINT else skills


def weigh(marks: Marks, combination: Combination) -> Weights | None:
    return weights_of(marks, skills_of(marks)) if combination["skill"] else None


def _grouper(compiled: bool) -> Callable[[Marks, Integers, range, float, float], None]:
    if not compiled:
        return grouping.group_images
    from crowdsweep_common.clustering.consensus.compiled import group_images

    return group_images


def prepare(marks: Marks, ranges: Ranges, compiled: bool) -> Labeller:
    step, group = marks.learned["step"].item(), _grouper(compiled)
    as_made = in_steps(marks, step)
    by_skill = as_made, replace(as_made, geometry=without_offsets(as_made, skills_in_steps(marks).offset))

    def fill(labels: Integers, images: range, radius: float, skill: int, shape_weight: float) -> None:
        group(by_skill[skill], labels, images, np.rint(radius / step) if marks.shape == POINT else radius, shape_weight)

    labels_for = SharedCache(marks, lambda: np.empty(len(marks), np.int32), fill)
    return lambda combination: labels_for(
        combination["radius"], int(combination["skill"]), combination.get("shape_weight", 1.0)
    )

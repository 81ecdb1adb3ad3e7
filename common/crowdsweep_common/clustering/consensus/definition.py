"""Consensus's axes, and its method in words."""

from dataclasses import replace
from functools import partial

from crowdsweep_common.axes import SHAPE_WEIGHT, Axis
from crowdsweep_common.clustering.algorithm import Algorithm
from crowdsweep_common.clustering.consensus import learning
from crowdsweep_common.clustering.consensus.grouping import FORGIVEN_PERCENT
from crowdsweep_common.clustering.consensus.learning import RADIUS_IN_SCALES, RADIUS_OF_OVERLAPS, radius_of
from crowdsweep_common.clustering.consensus.skills import (
    LEAST_WEIGHT,
    LIKELY_SHARE,
    MARK_STRENGTH,
    RATE_STRENGTH,
    ROUNDS,
)
from crowdsweep_common.geometry.shapes import BOX, CIRCLE, POINT
from crowdsweep_common.scoring.filters import MIN_SHARE

RADIUS = Axis(
    "radius",
    "The longest distance between two groups that may merge",
    default=lambda marks: [radius_of(marks, scales) for scales in (3, 4, RADIUS_IN_SCALES, 7)],
    choose=lambda marks: radius_of(marks, RADIUS_IN_SCALES),
    below=10**17,
)
SKILL = Axis(
    "skill",
    "1 weighs each volunteer by their skill, and 0 does not",
    "0,1",
    choose=lambda marks: 1,
    whole=True,
    below=1,
    closed=True,
)
_MIN_SHARE = replace(MIN_SHARE.axis, default="0.05:0.6:0.05", choose=lambda marks: marks.learned["min_share"].item())
_FOR_OVERLAPS = (
    replace(RADIUS, default="0.5:0.8:0.1", choose=lambda marks: RADIUS_OF_OVERLAPS, below=1),
    _MIN_SHARE,
    SKILL,
)

_METHOD = (
    "crowdsweep's consensus method. Starting from single marks, it merges the two groups of n and m marks with the "
    "least d²·nm/(n + m) (Ward 1963), among those whose means are at a distance d of at most radius and that share at "
    f"most {FORGIVEN_PERCENT}% of the volunteers of the group with fewer. With skill 1 it also models each volunteer "
    "(after Dawid and Skene 1979; Branson, Van Horn and Perona 2017), in "
    f"{ROUNDS} rounds on one grouping of all the volunteers' images at the default radius, without the experts' marks. "
    f"Groups with two or more volunteers and a share of at least {LIKELY_SHARE} count as likely. A volunteer's rates a "
    "and b of marking the likely and the other groups on the images they saw, each shrunk to the crowd's with a "
    f"strength of {RATE_STRENGTH} groups, give the weight max(logit(a) - logit(b), {LEAST_WEIGHT}), and a group's "
    "share is its volunteers' weight over its image's viewers'. Before grouping, each mark is corrected for its "
    "volunteer's mean offset from the likely groups, and a group lies at the mean of its marks, weighted by the "
    "inverse of their volunteers' mean squared residuals; offsets and residuals are shrunk with a strength of "
    f"{MARK_STRENGTH} marks"
)

CONSENSUS = Algorithm(
    name="consensus",
    title="consensus",
    method=_METHOD,
    axes={
        POINT: (RADIUS, _MIN_SHARE, SKILL, replace(SHAPE_WEIGHT, default="1")),
        BOX: _FOR_OVERLAPS,
        CIRCLE: _FOR_OVERLAPS,
    },
    prepare=partial(learning.prepare, compiled=False),
    prepare_compiled=partial(learning.prepare, compiled=True),
    cached_by=("radius", "skill", "shape_weight"),
    learn=learning.learn,
    weigh=learning.weigh,
)

"""Consensus as an algorithm: its axes, and the labels and weights of a combination."""

import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering import consensus_learning as learning
from crowdsweep_common.clustering import consensus_learning as skills
from crowdsweep_common.clustering.algorithm import Algorithm, Axes, Labeller, SharedCache
from crowdsweep_common.clustering.consensus_grouping import FORGIVEN_PERCENT, has_plain_mean
from crowdsweep_common.clustering.consensus_learning import RADIUS_IN_SCALES, FittedConsensus, Poll, Turnout, in_steps
from crowdsweep_common.errors import InputError
from crowdsweep_common.grid import SHAPE_WEIGHT, Axis, Combination, Ranges
from crowdsweep_common.scoring.filters import MIN_SHARE
from crowdsweep_common.scoring.objects import NOISE, Objects, Weights
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.study.marks import Marks

# Consensus in words, for the report's methods paragraph.


def describe_method(shape: Shape, ranges: Ranges) -> str:
    return ". ".join(_sentences(shape, weighed=1 in ranges["skill"]))


def _sentences(shape: Shape, weighed: bool) -> Iterator[str]:
    yield "crowdsweep's consensus method"
    pair = "mean distance d between their marks (average linkage)"
    if has_plain_mean(shape):
        pair = "d²·nm/(n + m), where they have n and m marks and their means are d apart (Ward 1963)"
    doubled = (
        f"{learning.DOUBLED_OVERLAP}"
        if shape.has_area
        else f"{learning.DOUBLED_IN_SCALES} of the typical distance between two volunteers' marks on one object"
    )
    yield (
        f"Starting from single marks, it merges the two groups with the least {pair}, among those whose d is at most "
        f"radius and that have in common at most {FORGIVEN_PERCENT}% of the volunteers of either, or whose d is below "
        f"{doubled}"
    )
    if has_plain_mean(shape):
        yield "An object lies at the mean of its marks"
    if not weighed:
        return
    yield (
        "With skill 1 it also models each volunteer (after Dawid and Skene 1979; Branson, Van Horn and Perona 2017), "
        f"in {skills.ROUNDS} rounds on one grouping of all the volunteers' images at the default radius, without the "
        f"experts' marks. Groups with two or more volunteers and a share of at least {skills.LIKELY_SHARE} count as "
        "likely. A volunteer's rates a and b of marking the likely and the other groups, each shrunk to the crowd's "
        f"with a strength of {skills.RATE_STRENGTH} groups, give the weight max(logit(a) - logit(b), "
        f"{skills.LEAST_WEIGHT}). A group's share is its volunteers' weight, less a third of their mean weight, over "
        "that and the weight of its image's other viewers. Of those, one who marked nothing counts by the estimated "
        "chance that they had tried, and one who marked under half as much as was usual counts in proportion. Before "
        f"grouping, the marks of volunteers with less than {learning.CARELESS} of the upper quartile of the weights "
        "are left out"
    )
    if has_plain_mean(shape):
        yield (
            "The rest are corrected for their volunteer's mean offset from the likely groups, and count in an object's "
            "mean by the inverse of their volunteer's mean squared residual; offsets and residuals are shrunk with a "
            f"strength of {skills.MARK_STRENGTH} marks"
        )


_NAMED = 5

RADIUS = Axis(
    "radius",
    "The longest distance between two groups that may merge",
    default=lambda fitted: [fitted.radius(scales) for scales in (2, 3, RADIUS_IN_SCALES, 8)],
    choose=lambda fitted, given: fitted.radius(RADIUS_IN_SCALES),
    below=10**17,
)
SKILL = Axis(
    "skill",
    "1 weighs each volunteer by their skill, and 0 does not",
    "0,1",
    choose=lambda fitted, given: 1,
    whole=True,
    below=1,
    closed=True,
)
_MIN_SHARE = replace(
    MIN_SHARE.axis, default="0.05:0.6:0.05", choose=lambda fitted, given: fitted.min_share[given.get("skill", (1,))[0]]
)
_FOR_OVERLAPS = (
    replace(
        RADIUS,
        default=lambda fitted: [round(fitted.overlap + tenths / 10, 1) for tenths in (-2, -1, 0, 1)],
        choose=lambda fitted, given: fitted.overlap,
        below=1,
    ),
    _MIN_SHARE,
    SKILL,
)


def _fit(marks: Marks, compiled: bool) -> FittedConsensus:
    if problem := learning.obstacle(marks):
        raise InputError(f"--algorithm consensus {problem} DBSCAN (--algorithm dbscan) needs no users.")
    return learning.learn(marks, compiled)


def _notice(marks: Marks, ranges: Ranges, fitted: FittedConsensus) -> str | None:
    users = marks.users[fitted.careless[marks.users]]
    if not len(users) or 1 not in ranges["skill"]:
        return None
    counts = Counter(marks.user_names[user] for user in users.tolist())
    most = ", ".join(f"{name[:80]!r} ({count:,})" for name, count in counts.most_common(_NAMED))
    return (
        f"skill 1 leaves out the marks of careless volunteers: {len(users):,} of {len(marks):,} marks, by "
        f"{len(counts):,} of {marks.volunteer_count:,}: {most}{' and others' if len(counts) > _NAMED else ''}. "
        "`apply --skills FILE` lists them. If `extract` numbered them, its `--user-key FILE` gives their names."
    )


def _appeal(marks: Marks) -> str | None:
    suits = learning.obstacle(marks) is None and marks.viewers.counts.any()
    return "makes use of who made each mark" if suits else None


def _prepare(marks: Marks, ranges: Ranges, fitted: FittedConsensus, compiled: bool) -> Labeller:
    return (_by_means if has_plain_mean(marks.shape) else _by_linkage)(marks, fitted, compiled)


def _by_linkage(marks: Marks, fitted: FittedConsensus, compiled: bool) -> Labeller:
    by_skill, lock = (np.ones(len(marks), bool), ~fitted.careless[marks.users]), threading.Lock()

    def label(combination: Combination) -> Integers:
        with lock:  # Or each thread would measure all the distances.
            kept = by_skill[int(combination["skill"])]
            return learning.linked(marks, kept, combination["radius"], fitted.scale, compiled)

    return label


def _by_means(marks: Marks, fitted: FittedConsensus, compiled: bool) -> Labeller:
    step, group = fitted.step, learning.grouper(compiled)
    as_made, careful = in_steps(marks, step), ~fitted.careless[marks.users]
    corrected = replace(as_made, geometry=skills.without_offsets(as_made, fitted.offset))
    by_skill = as_made, corrected.keeping(careful)

    def fill(labels: Integers, images: range, radius: float, skill: int, shape_weight: float) -> None:
        radius = radius if marks.shape.has_area else np.rint(radius / step)
        group(by_skill[skill], labels, images, learning.rule_of(marks, radius, fitted.scale, shape_weight))

    groups_for = SharedCache(marks, lambda: np.empty(len(marks), np.int32), fill)

    def label(combination: Combination) -> Integers:
        skill, labels = int(combination["skill"]), np.full(len(marks), NOISE, np.int32)
        groups = groups_for(combination["radius"], skill, combination.get("shape_weight", 1.0))
        labels[careful if skill else slice(None)] = groups[: len(by_skill[skill])]
        return labels

    return label


def _weigh(groups: Objects, combination: Combination, fitted: FittedConsensus) -> Weights | None:
    if not combination["skill"]:
        return None
    shares = Poll(groups, Turnout(fitted.presence, fitted.trying)).shares(fitted.weight)
    return skills.weights_of(groups, shares, fitted.skills(groups.marks))


CONSENSUS = Algorithm(
    name="consensus",
    title="consensus",
    method=describe_method,
    axes=Axes((RADIUS, _MIN_SHARE, SKILL, replace(SHAPE_WEIGHT, default="1")), _FOR_OVERLAPS),
    prepare=partial(_prepare, compiled=False),
    prepare_compiled=partial(_prepare, compiled=True),
    cached_by=("radius", "skill", "shape_weight"),
    version=learning.VERSION,
    fit=_fit,
    weigh=_weigh,
    notice=_notice,
    appeal=_appeal,
)

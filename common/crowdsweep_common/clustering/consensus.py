"""Consensus: clustering that knows who made each mark, and needs no setting.

It groups each image's marks (`consensus_grouping`), and holds a poll of the image's viewers on each group
(`consensus_poll`). Its radius and each volunteer's weight are learned once from the whole study
(`consensus_learning`). This module makes an algorithm of those. docs/reference/consensus.md states the method.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering import consensus_grouping as grouping
from crowdsweep_common.clustering import consensus_learning as learning
from crowdsweep_common.clustering import consensus_poll as polling
from crowdsweep_common.clustering.algorithm import Algorithm, Axes, Labeller, SharedCache
from crowdsweep_common.clustering.consensus_grouping import Grouping, Rule, has_plain_mean
from crowdsweep_common.clustering.consensus_learning import FittedConsensus, without_offsets
from crowdsweep_common.clustering.consensus_poll import Ballots, Poll
from crowdsweep_common.errors import InputError
from crowdsweep_common.grid import SHAPE_WEIGHT, Axis, Combination, Ranges
from crowdsweep_common.scoring.filters import MIN_SHARE
from crowdsweep_common.scoring.objects import Objects, Weights
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.study.marks import Marks

_MOST_NAMED = 5
_LONGEST_NAME = 80

RADIUS = Axis(
    "radius",
    "The longest distance between two groups that may merge",
    default=lambda fitted: fitted.swept_radii.tolist(),
    choose=lambda fitted, given: fitted.default_radius,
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


def _default_min_share(fitted: FittedConsensus, given: Ranges) -> float:
    [skill] = given.get("skill", [1])
    return float(fitted.min_share[int(skill)])


_MIN_SHARE = replace(MIN_SHARE.axis, default="0.05:0.6:0.05", choose=_default_min_share)


def _fit(marks: Marks, compiled: bool, given: Ranges, jobs: int) -> FittedConsensus:
    problem = learning.lack_of_users(marks)
    if problem:
        raise InputError(f"--algorithm consensus {problem} DBSCAN (--algorithm dbscan) needs no users.")
    return learning.learn(marks, compiled, given.get("radius", ()), jobs)


def _prepare(marks: Marks, ranges: Ranges, fitted: FittedConsensus, compiled: bool) -> Labeller:
    """Under skill 1, marks are corrected for their volunteers' offsets, and the careless are left out."""
    skills = {int(skill) for skill in ranges["skill"]}
    groupings = {}
    if has_plain_mean(marks.shape):
        for skill in skills:
            geometry = without_offsets(marks, fitted.offset, fitted.scale) if skill else marks.geometry
            groupings[skill] = Grouping(replace(marks, geometry=geometry), fitted.step, compiled)
    else:
        groupings = dict.fromkeys(skills, Grouping(marks, fitted.step, compiled))
    kept = {0: np.ones(len(marks), bool), 1: ~fitted.careless.take(marks.users)}

    def fill(labels: Integers, images: range, radius: float, skill: int, shape_weight: float) -> None:
        rule = Rule.of(marks.shape, radius, fitted.scale, fitted.repeats, shape_weight)
        groupings[skill].fill(labels, images, kept[skill], rule)

    shared_labels = SharedCache(marks, lambda: np.empty(len(marks), np.int32), fill)
    is_one_setting = all(len(values) == 1 for values in ranges.values())

    def label(combination: Combination) -> Integers:
        setting = combination["radius"], int(combination["skill"]), combination.get("shape_weight", 1.0)
        if not is_one_setting:
            return shared_labels(*setting)
        labels = np.empty(len(marks), np.int32)
        fill(labels, range(len(marks.names)), *setting)
        return labels

    return label


def _weigh(groups: Objects, combination: Combination, fitted: FittedConsensus) -> Weights | None:
    """Each group's share of the weighted vote, and what each mark counts for in its place."""
    if not combination["skill"]:
        return None
    from crowdsweep_common.clustering.consensus_poll_kernels import keep_among_marks

    marks = groups.marks
    ballots = Ballots(groups)
    shares = Poll(ballots, fitted.turnout).shares(fitted.weight)
    share_of_mark = np.zeros(len(marks))
    share_of_mark[ballots.members.rows] = np.repeat(shares, groups.sizes)
    places = without_offsets(marks, fitted.offset, fitted.scale)
    pulls = ballots.pulls(fitted.precision, places, fitted.scale)
    if has_plain_mean(marks.shape):
        keep_among_marks(ballots.members, marks.geometry, pulls, places)
    return Weights(share_of_mark, pulls, places)


def _name_the_careless(marks: Marks, ranges: Ranges, fitted: FittedConsensus) -> str | None:
    left_out = np.where(fitted.careless, fitted.marks_made, 0)
    count = np.count_nonzero(left_out)
    if not count or 1 not in ranges["skill"]:
        return None
    busiest = np.argsort(-left_out, kind="stable")[: min(count, _MOST_NAMED)]
    names = ", ".join(f"{marks.user_names[user][:_LONGEST_NAME]!r} ({left_out[user]:,})" for user in busiest)
    if count > _MOST_NAMED:
        names += " and others"
    return (
        f"skill 1 leaves out the marks of careless volunteers: {left_out.sum():,} of {fitted.marks_made.sum():,} "
        f"marks, by {count:,} of {np.count_nonzero(fitted.marks_made):,}: {names}. "
        "`apply --skills FILE` lists them. If `extract` numbered them, its `--user-key FILE` gives their names."
    )


def _appeal(marks: Marks) -> str | None:
    if learning.obstacle(marks) or not marks.viewers.counts.any():
        return None
    return "makes use of who made each mark"


def _describe_method(shape: Shape, ranges: Ranges) -> str:
    """Consensus in words, for a methods paragraph."""
    sentences = ["crowdsweep's consensus method", *_describe_grouping(shape)]
    if 1 in ranges["skill"]:
        sentences += _describe_skills(shape)
    return ". ".join(sentences)


def _describe_grouping(shape: Shape) -> list[str]:
    cost = "mean distance d between their marks (average linkage)"
    if has_plain_mean(shape):
        cost = "d²·nm/(n + m), where they have n and m marks and their means are d apart (Ward 1963)"
    doubled = f"{grouping.DOUBLED_IN_SCALES} of the typical distance between two volunteers' marks on one object"
    if shape.has_area:
        doubled = str(grouping.DOUBLED_OVERLAP)
    sentences = [
        f"Starting from single marks, it merges the two groups with the least {cost}, among those whose d is at most "
        f"radius and that have in common at most {grouping.FORGIVEN_PERCENT}% of the volunteers of either (frame by "
        f"frame, if an image has several), or whose d is below {doubled} ({grouping.DOUBLED_IF_REPEATED} times that, "
        "in a study where people often mark a thing twice)"
    ]
    if not shape.is_position:
        sentences.append(
            f"On an image with more than {grouping.PANEL_SIZE} volunteers, only so many are grouped in this way, and "
            "the others' marks join their groups"
        )
    if has_plain_mean(shape):
        sentences.append("An object lies at the mean of its marks")
    return sentences


def _describe_skills(shape: Shape) -> list[str]:
    sentences = [
        "With skill 1 it also models each volunteer (after Dawid and Skene 1979; Branson, Van Horn and Perona 2017), "
        f"in {learning.ROUNDS} rounds on one grouping of the volunteers' images (in a large study, of a sample of "
        "them), without the experts' marks",
        f"Groups with two or more volunteers and a share of at least {polling.LIKELY_SHARE} count as likely",
        "A volunteer's rates a and b of marking the likely and the other groups, each shrunk to the crowd's with a "
        f"strength of {learning.RATE_STRENGTH} groups, give the weight max(logit(a) - logit(b), "
        f"{learning.LEAST_WEIGHT})",
        "A group's share is its volunteers' weight, less a third of their mean weight, over that and the weight of its "
        "image's other viewers",
        "Of those, one who marked nothing counts by the estimated chance that they had tried, and one who marked under "
        "half as much as was usual counts in proportion",
        f"Before grouping, the marks of volunteers with less than {learning.CARELESS} of the upper quartile of the "
        "weights are left out",
    ]
    if has_plain_mean(shape):
        sentences.append(
            "The rest are corrected for their volunteer's mean offset from the likely groups, and count in an object's "
            "mean by the inverse of their volunteer's mean squared residual; offsets and residuals are shrunk with a "
            f"strength of {learning.MARK_STRENGTH} marks"
        )
    if not shape.is_text:
        sentences.append(
            f"A stray mark, over {polling.STRAY_TIMES} times as far from its group's median as is usual there, does "
            "not count in the mean"
        )
    return sentences


CONSENSUS = Algorithm(
    name="consensus",
    title="consensus",
    method=_describe_method,
    axes=Axes(
        lengths=(RADIUS, _MIN_SHARE, SKILL, replace(SHAPE_WEIGHT, default="1")),
        overlaps=(replace(RADIUS, below=1), _MIN_SHARE, SKILL),
    ),
    prepare=partial(_prepare, compiled=False),
    prepare_compiled=partial(_prepare, compiled=True),
    cached_by=("radius", "skill", "shape_weight"),
    version=learning.VERSION,
    fit=_fit,
    weigh=_weigh,
    note=_name_the_careless,
    appeal=_appeal,
)

"""Consensus as an algorithm: its axes, and the labels and weights of a combination."""

import threading
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.axes import SHAPE_WEIGHT, Axis
from crowdsweep_common.clustering.algorithm import Algorithm, Axes, Labeller
from crowdsweep_common.clustering.cache import SharedCache
from crowdsweep_common.clustering.consensus import learning, skills
from crowdsweep_common.clustering.consensus.grouping import has_plain_mean
from crowdsweep_common.clustering.consensus.learning import RADIUS_IN_SCALES, FittedConsensus
from crowdsweep_common.clustering.consensus.method import describe_method
from crowdsweep_common.clustering.consensus.poll import Poll, Turnout
from crowdsweep_common.clustering.consensus.scale import in_steps
from crowdsweep_common.errors import InputError
from crowdsweep_common.grid import Combination, Ranges
from crowdsweep_common.scoring.filters import MIN_SHARE
from crowdsweep_common.scoring.objects import NOISE, Objects, Weights
from crowdsweep_common.study.marks import Marks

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

"""How a study's marks get their labels: compiled or plainly, with their classes together or apart."""

from dataclasses import replace

import numpy as np

from crowdsweep_common.arrays import Integers, starts_of
from crowdsweep_common.clustering.algorithm import Labeller, require_matrices
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.grid import Combination, Ranges
from crowdsweep_common.log import log
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Fitted


def fit(marks: Marks, plan: Plan) -> Fitted | None:
    """What the algorithm learns from all the volunteers' marks, if it learns."""
    algorithm = find_algorithm(plan.algorithm)
    return algorithm.fit(marks, plan.compiled) if algorithm.fit else None


def describe_fit(marks: Marks, plan: Plan, ranges: Ranges, fitted: Fitted | None) -> None:
    if (notice := find_algorithm(plan.algorithm).notice) and (text := notice(marks, ranges, fitted)):
        log.info(text)


def labels_are_compiled(plan: Plan) -> bool:
    return plan.compiled and find_algorithm(plan.algorithm).prepare_compiled is not None


def check_memory(marks: Marks, plan: Plan, ranges: Ranges) -> None:
    if not labels_are_compiled(plan):
        require_matrices(marks)
    elif check := find_algorithm(plan.algorithm).check_memory:
        check(marks, ranges)


def make_labeller(marks: Marks, plan: Plan, ranges: Ranges, fitted: Fitted | None = None) -> Labeller:
    """Its clusters are numbered from 0 in each image, without gaps."""
    if plan.classes == "separate" and marks.classes is not None and len(marks):
        return _class_by_class(marks, marks.classes, plan, ranges, fitted)
    algorithm, given = find_algorithm(plan.algorithm), (marks, ranges, fitted) if fitted else (marks, ranges)
    if plan.compiled and algorithm.prepare_compiled:
        return algorithm.prepare_compiled(*given)
    label, images = algorithm.prepare(*given), marks.image_of_mark()
    return lambda combination: close_ranks(label(combination), images)


def close_ranks(labels: Integers, images: Integers) -> Integers:
    """The same clusters in the same order, numbered from 0 in each image. Any negative label is noise."""
    clustered, span = labels >= 0, int(labels.max(initial=0)) + 1
    clusters, numbers = np.unique((images * span + labels)[clustered], return_inverse=True)
    closed = np.full(len(labels), NOISE, np.int32)
    closed[clustered] = numbers - np.searchsorted(clusters, images[clustered] * span)
    return closed


def _class_by_class(marks: Marks, classes: Integers, plan: Plan, ranges: Ranges, fitted: Fitted | None) -> Labeller:
    """Each class of an image is clustered as an image of its own. Its clusters follow those of the class before."""
    parts = marks.split(classes)
    label_parts = make_labeller(parts.marks, replace(plan, classes="vote"), ranges, fitted)
    first_part = np.searchsorted(parts.images, parts.images)

    def label(combination: Combination) -> Integers:
        in_part = label_parts(combination)
        earlier = starts_of(np.maximum.reduceat(in_part, parts.marks.starts[:-1]) + 1)[:-1]
        offsets = np.repeat(earlier - earlier[first_part], parts.marks.sizes)
        labels = np.empty(len(marks), np.int32)
        labels[parts.rows] = np.where(in_part == NOISE, NOISE, in_part + offsets)
        return labels

    return label

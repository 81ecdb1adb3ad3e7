"""How a study's marks get their labels: compiled or plainly, with their classes together or apart."""

from dataclasses import replace

import numpy as np

from crowdsweep_common import findings
from crowdsweep_common.arrays import Integers, starts_of
from crowdsweep_common.clustering.algorithm import Labeller, require_matrices
from crowdsweep_common.clustering.own_code import is_own
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.grid import Combination, Ranges
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Fitted


def fit(marks: Marks, plan: Plan, given: Ranges | None = None, jobs: int = 1) -> Fitted | None:
    """What the algorithm learns from all the volunteers' marks, if it learns. `given` has the axes that have values."""
    algorithm = find_algorithm(plan.algorithm)
    if algorithm.fit is None:
        return None
    return algorithm.fit(marks, plan.compiled, given or {}, jobs)


def describe_fit(marks: Marks, plan: Plan, ranges: Ranges, fitted: Fitted | None) -> None:
    """Say what the user should know of what was learned."""
    algorithm = find_algorithm(plan.algorithm)
    if algorithm.note is None:
        return
    text = algorithm.note(marks, ranges, fitted)
    if text:
        findings.note(text)


def labels_are_compiled(plan: Plan) -> bool:
    return plan.compiled and find_algorithm(plan.algorithm).prepare_compiled is not None


def check_memory(marks: Marks, plan: Plan, ranges: Ranges) -> None:
    """Refuse marks and ranges whose labelling cannot fit."""
    algorithm = find_algorithm(plan.algorithm)
    if is_own(plan.algorithm):  # What it needs is unknown.
        return
    if not labels_are_compiled(plan):
        require_matrices(marks)
    elif algorithm.check_memory:
        algorithm.check_memory(marks, ranges)


def make_labeller(marks: Marks, plan: Plan, ranges: Ranges, fitted: Fitted | None = None) -> Labeller:
    """A labeller for any combination within `ranges`. Its groups are numbered from 0 in each image, without gaps."""
    if plan.classes == "separate" and marks.classes is not None and len(marks):
        return _class_by_class(marks, marks.classes, plan, ranges, fitted)
    algorithm = find_algorithm(plan.algorithm)
    further: list[object] = [fitted] if fitted else []
    if is_own(plan.algorithm):
        further = [plan.code, plan.seed]
    if plan.compiled and algorithm.prepare_compiled:
        return algorithm.prepare_compiled(marks, ranges, *further)
    label = algorithm.prepare(marks, ranges, *further)
    images = marks.image_of_mark()
    return lambda combination: close_ranks(label(combination), images)


def close_ranks(labels: Integers, images: Integers) -> Integers:
    """The same groups in the same order, numbered from 0 in each image. Any negative label is noise."""
    grouped = labels >= 0
    label_count = int(labels.max(initial=0)) + 1
    image_codes = images[grouped] * label_count
    group_codes, numbers = np.unique(image_codes + labels[grouped], return_inverse=True)
    closed = np.full(len(labels), NOISE, np.int32)
    closed[grouped] = numbers - np.searchsorted(group_codes, image_codes)
    return closed


def _class_by_class(marks: Marks, classes: Integers, plan: Plan, ranges: Ranges, fitted: Fitted | None) -> Labeller:
    """Each class of an image is clustered as an image of its own. Its groups follow those of the class before."""
    parts = marks.split(classes)
    label_parts = make_labeller(parts.marks, replace(plan, classes="vote"), ranges, fitted)
    first_part_of_image = np.searchsorted(parts.images, parts.images)

    def label(combination: Combination) -> Integers:
        in_part = label_parts(combination)
        group_counts = np.maximum.reduceat(in_part, parts.marks.starts[:-1]) + 1
        groups_before = starts_of(group_counts)[:-1]
        offsets = np.repeat(groups_before - groups_before[first_part_of_image], parts.marks.sizes)
        labels = np.empty(len(marks), np.int32)
        labels[parts.rows] = np.where(in_part == NOISE, NOISE, in_part + offsets)
        return labels

    return label

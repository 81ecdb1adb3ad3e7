"""One combination in, one aggregate out. Both executors run exactly this.

There are three steps: `ObjectFinder` groups the marks into objects, `Scorer` compares those with the reference,
image by image, and `Evaluator` adds the images up by fold.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.labelling import check_memory, make_labeller
from crowdsweep_common.clustering.own import AlgorithmError
from crowdsweep_common.clustering.own_code import is_own
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.grid import Combination, Ranges, ranges_of
from crowdsweep_common.lazy import Memo
from crowdsweep_common.plan import Plan, later_axes
from crowdsweep_common.scoring.filters import apply_filters, check_filters
from crowdsweep_common.scoring.objects import CompiledObjects, Objects, Weights
from crowdsweep_common.scoring.scorer import CompiledScorer, PlainScorer
from crowdsweep_common.scoring.scores import yardstick_for
from crowdsweep_common.scoring.sums import (
    Aggregate,
    Aggregator,
    Matched,
    Sums,
    add_by_fold,
    assign_folds,
    mean_over_experts,
)
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Fitted, Study

# Gives a combination's labels from elsewhere, such as a sweep's folder. With None, they are made here after all.
Recall = Callable[[Combination], Integers | None]


def check_work(marks: Marks, plan: Plan, ranges: Ranges) -> None:
    """Refuse what cannot be done, before any work starts."""
    check_filters(marks, ranges)
    check_memory(marks, plan, ranges)


def try_own_algorithm(marks: Marks, plan: Plan, combination: Combination) -> None:
    """Call a user's own algorithm on one typical image, and raise LabelsError if it does not return labels."""
    marked = np.flatnonzero(marks.sizes)
    if not (is_own(plan.algorithm) and len(marked)):
        return
    by_size = marked[np.argsort(marks.sizes[marked])]
    middle = len(by_size) // 2
    with suppress(AlgorithmError):  # An exception may be this one combination's.
        ObjectFinder(marks.take(by_size[middle : middle + 1]), plan, ranges_of(combination)).groups(combination)


def make_objects(marks: Marks, labels: Integers, weights: Weights | None, plan: Plan) -> Objects:
    """The objects that these labels make, whose columns the plan's engine will work out."""
    labels = np.asarray(labels, np.int32)
    if plan.compiled and marks.shape.formulas:
        return CompiledObjects(marks, labels, weights)
    return Objects(marks, labels, weights)


def find_objects(marks: Marks, plan: Plan, fitted: Fitted | None, setting: Combination) -> Objects:
    """The objects of just one setting."""
    return ObjectFinder(marks, plan, ranges_of(setting), fitted)(setting)


class ObjectFinder:
    """From any combination within `ranges` to its objects. Threads may share one."""

    def __init__(
        self, marks: Marks, plan: Plan, ranges: Ranges, fitted: Fitted | None = None, recall: Recall | None = None
    ) -> None:
        check_work(marks, plan, ranges)
        self._shape = marks.shape
        self._means = Memo(len(marks))
        self._later_axes = later_axes(marks.shape)
        own_ranges = {name: values for name, values in ranges.items() if name not in self._later_axes}
        self._has_later_steps = own_ranges != ranges or not marks.shape.formulas
        self._is_costly = is_own(plan.algorithm)
        label = make_labeller(marks, plan, own_ranges, fitted)
        weigh = find_algorithm(plan.algorithm).weigh

        # This is no method, as a cache of one would make a cycle, and keep the labeller's memory past its use.
        def find_groups(combination: Combination) -> Objects:
            labels = recall(combination) if recall else None
            if labels is None:
                labels = label(combination)
            groups = make_objects(marks, labels, None, plan)
            weights = weigh(groups, combination, fitted) if weigh else None
            return replace(groups, weights=weights) if weights else groups

        self._find_groups = find_groups
        # In working order, a filter's values follow each other. The second entry covers the changeover.
        self._recall_groups = lru_cache(2)(lambda **combination: find_groups(combination))

    def groups(self, combination: Combination) -> Objects:
        """What the algorithm finds, before any filter."""
        own_values = {name: value for name, value in combination.items() if name not in self._later_axes}
        return self._recall_groups(**own_values)

    def __call__(self, combination: Combination) -> Objects:
        if not (self._has_later_steps or self._is_costly):
            return self._find_groups(combination)
        objects = apply_filters(self.groups(combination), combination)
        if self._shape.formulas:
            return objects
        shape_values = {axis.name: combination[axis.name] for axis in self._shape.axes if axis.name in combination}
        return replace(objects, mean=lambda members: self._shape.mean(members, self._means, **shape_values))


class Scorer:
    """From objects to each image's sums. Takes an aligned study. Threads may share one."""

    def __init__(self, study: Study, plan: Plan) -> None:
        self.study = study
        self.yardstick = yardstick_for(counts=study.counts is not None, shape=study.volunteers.shape)
        self._plan = plan
        self._measures = dict.fromkeys(score.measure for score in self.yardstick.scores if score.measure)
        self._lock = threading.Lock()

    def __call__(self, objects: Objects) -> Sums:
        sums: Sums = {}
        if self.study.counts is None:
            sums = self.match(objects).sums
            if self.study.has_several_experts:
                sums = mean_over_experts(sums, self.study.references.images)
        for measure in self._measures:
            sums = {**sums, **measure(self.study, objects)}
        return sums

    def match(self, objects: Objects) -> Matched:
        """Pair the objects with each expert's marks."""
        with self._lock:  # Or each thread would make a matcher of its own, and take that much memory.
            matcher = self._matcher
        return matcher(objects)

    @cached_property
    def _matcher(self) -> Callable[[Objects], Matched]:
        reach = self._plan.reach(self.study.volunteers.shape)
        if self._plan.compiled:
            return CompiledScorer(self.study, self._plan.matching, reach)
        return PlainScorer(self.study, self._plan.matching, reach)


class Evaluator:
    """From any combination within `ranges` to its aggregate. Takes an aligned study. Threads may share one."""

    def __init__(self, study: Study, plan: Plan, ranges: Ranges, recall: Recall | None = None) -> None:
        self.study = study
        self.plan = plan
        self.objects = ObjectFinder(study.volunteers, plan, ranges, study.fitted, recall)
        self.score = Scorer(study, plan)

    def image_sums(self, combination: Combination) -> Sums:
        return self.score(self.objects(combination))

    def aggregate(self, combination: Combination) -> Aggregate:
        return self._add_up(self.image_sums(combination))

    @cached_property
    def _add_up(self) -> Aggregator:
        names = self.score.yardstick.sums
        folds = assign_folds(self.study, self.plan.folds, self.plan.seed)
        if not self.plan.compiled:
            return Aggregator(names, folds, add_by_fold)
        from crowdsweep_common.scoring import scorer_kernels

        return Aggregator(names, folds, scorer_kernels.add_by_fold)

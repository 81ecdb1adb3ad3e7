"""One combination in, one aggregate out. Both executors run exactly this."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, lru_cache

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.labelling import check_memory, make_labeller
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.grid import Combination, Ranges, ranges_of
from crowdsweep_common.lazy import Memo
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.filters import FILTERS, apply_filters, check_filters
from crowdsweep_common.scoring.objects import Objects, Weights
from crowdsweep_common.scoring.scorer import PlainScorer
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


def check_work(marks: Marks, plan: Plan, ranges: Ranges) -> None:
    """Refuse what cannot be done, before any work starts."""
    check_filters(marks, ranges)
    check_memory(marks, plan, ranges)


@cache
def _compiled_objects() -> type[Objects]:
    from crowdsweep_common.scoring.compiled_objects import CompiledObjects

    return CompiledObjects


def make_objects(marks: Marks, labels: Integers, weights: Weights | None, plan: Plan) -> Objects:
    kind = _compiled_objects() if plan.compiled and marks.shape.twin else Objects
    return kind(marks, np.asarray(labels, np.int32), weights)


class ObjectFinder:
    """From any combination within `ranges` to its objects. Threads may share one."""

    def __init__(self, marks: Marks, plan: Plan, ranges: Ranges, fitted: Fitted | None = None) -> None:
        check_work(marks, plan, ranges)
        self._shape, self._memo = marks.shape, Memo(len(marks))
        self._later = {*FILTERS, *(axis.name for axis in marks.shape.axes)}
        own_ranges = {name: values for name, values in ranges.items() if name not in self._later}
        label, weigh = make_labeller(marks, plan, own_ranges, fitted), find_algorithm(plan.algorithm).weigh

        def cluster(combination: Combination) -> Objects:
            objects = make_objects(marks, label(combination), None, plan)
            weights = weigh(objects, combination, fitted) if weigh else None
            return replace(objects, weights=weights) if weights else objects

        self._alone = cluster if own_ranges == ranges and marks.shape.twin else None
        # In working order, a filter's values follow each other. The second entry covers the changeover.
        self._cluster = lru_cache(2)(lambda **own: cluster(own))

    def __call__(self, combination: Combination) -> Objects:
        if self._alone:
            return self._alone(combination)
        own = {name: value for name, value in combination.items() if name not in self._later}
        objects = apply_filters(self._cluster(**own), combination)
        if self._shape.twin:
            return objects
        axes = {axis.name: combination[axis.name] for axis in self._shape.axes if axis.name in combination}
        return replace(objects, mean=lambda members: self._shape.mean(members, self._memo, **axes))


def find_objects(marks: Marks, plan: Plan, fitted: Fitted | None, setting: Combination) -> Objects:
    return ObjectFinder(marks, plan, ranges_of(setting), fitted)(setting)


class Scorer:
    """From objects to each image's sums. Takes an aligned study. Threads may share one."""

    def __init__(self, study: Study, plan: Plan) -> None:
        self.study, self._plan, self._lock = study, plan, threading.Lock()
        self.yardstick = yardstick_for(counts=study.counts is not None, shape=study.volunteers.shape)
        self._measures = dict.fromkeys(score.measure for score in self.yardstick.scores if score.measure)

    def match(self, objects: Objects) -> Matched:
        with self._lock:  # Or each thread would make a matcher of its own, and take that much memory.
            matcher = self._matcher
        return matcher(objects)

    @cached_property
    def _matcher(self) -> Callable[[Objects], Matched]:
        plan, reach = self._plan, self._plan.reach(self.study.volunteers.shape)
        if not plan.compiled:
            return PlainScorer(self.study, plan.matching, reach)
        from crowdsweep_common.scoring.compiled_scorer import CompiledScorer

        return CompiledScorer(self.study, plan.matching, reach)

    def __call__(self, objects: Objects) -> Sums:
        sums: Sums = {}
        if self.study.counts is None:
            sums = self.match(objects).sums
            if self.study.has_several_experts:
                sums = mean_over_experts(sums, self.study.references.images)
        for measure in self._measures:
            sums = {**sums, **measure(self.study, objects)}
        return sums


class Evaluator:
    """Takes an aligned study. Threads may share one."""

    def __init__(self, study: Study, plan: Plan, ranges: Ranges) -> None:
        self.study, self.plan = study, plan
        self.objects = ObjectFinder(study.volunteers, plan, ranges, study.fitted)
        self.score = Scorer(study, plan)

    def image_sums(self, combination: Combination) -> Sums:
        return self.score(self.objects(combination))

    def aggregate(self, combination: Combination) -> Aggregate:
        return self._add_up(self.image_sums(combination))

    @cached_property
    def _add_up(self) -> Aggregator:
        names, folds = self.score.yardstick.sums, assign_folds(self.study, self.plan.folds, self.plan.seed)
        if not self.plan.compiled:
            return Aggregator(names, folds, add_by_fold)
        from crowdsweep_common.scoring import scorer_kernels as sum_kernels

        return Aggregator(names, folds, sum_kernels.add_by_fold)

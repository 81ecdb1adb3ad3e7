"""Matches a whole study's objects with the compiled kernels."""

import numpy as np

from crowdsweep_common.arrays import Integers, run_of_item, starts_of, take_runs
from crowdsweep_common.clustering.algorithm import NOISE
from crowdsweep_common.geometry.forest import plant_forest
from crowdsweep_common.scoring.greedy_kernels import NOBODY, Seekers, Targets, match_greedily
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.optimal_kernels import match_optimally, open_market
from crowdsweep_common.scoring.sum_kernels import Followers, add_up
from crowdsweep_common.scoring.sums import MATCHING_SUMS, Matched
from crowdsweep_common.study.study import Study

# NumPy sorts the distances of a reference with more marks than this, for which the kernel's sort is too simple.
_SORTED_IN_KERNEL = 48
_NO_ROOM = np.empty(0, np.int32)


def _one_class(count: int) -> Integers:
    return np.zeros(count, np.int32)


class CompiledScorer:
    """Takes an aligned study. Threads may share one."""

    def __init__(self, study: Study, matching: str, reach: float) -> None:
        experts, classes = study.references.marks, study.reference_classes
        self._study, self._optimal, self._reach = study, matching == "optimal", float(reach)
        self._images = study.references.images
        self._forest = plant_forest(experts.shape, experts.starts, experts.geometry)
        self._classes = None if classes is None else classes[self._forest.rows]
        self._reference_of_target = run_of_item(experts.starts)
        self._large = [experts.rows(each) for each in np.flatnonzero(experts.sizes > _SORTED_IN_KERNEL).tolist()]
        self._followers = self._find_followers()

    def _unheld(self, classes: Integers) -> Targets:
        return Targets(classes, np.full(len(classes), NOBODY), np.full(len(classes), self._reach))

    def _find_followers(self) -> Followers:
        marks, images, forest = self._study.volunteers, self._images, self._forest
        records, rows = marks.shape.records(marks.geometry), take_runs(marks.starts, images)[1].astype(np.uint32)
        seekers = Seekers(records, _one_class(len(marks)), marks.starts[images], marks.starts[images + 1])
        nearest = np.empty(len(rows), np.int32)
        match_greedily(seekers, forest, self._unheld(_one_class(len(forest.rows))), self._reach, nearest)
        counts = np.bincount(nearest + 1, minlength=len(forest.rows) + 1)
        alone, sizes = counts[0], counts[1:]
        firsts = starts_of(sizes)
        return Followers(
            starts=firsts[forest.starts],
            marks=rows[nearest.argsort()[alone:]],
            leaders=np.repeat(firsts[:-1].astype(np.uint32), sizes),
            image_marks=marks.sizes[images],
            pairs=np.diff(starts_of(sizes * (sizes - 1))[forest.starts]).astype(np.float64),
        )

    def __call__(self, objects: Objects) -> Matched:
        forest, firsts, ends = self._forest, objects.starts[self._images], objects.starts[1:][self._images]
        if self._classes is None or objects.classes is None:
            own_classes, classes = _one_class(len(objects)), _one_class(len(forest.rows))
        else:
            own_classes, classes = objects.classes, self._classes
        seekers = Seekers(objects.marks.shape.records(objects.geometry), own_classes, firsts, ends)
        targets = self._unheld(classes)
        if self._optimal:
            market = open_market(len(classes), len(objects))
            match_optimally(seekers, forest, targets, self._unheld(classes), self._reach, market)
        else:
            match_greedily(seekers, forest, targets, self._reach, _NO_ROOM)

        _, holders, gaps = targets
        for rows in self._large:
            gaps[rows].sort()
        sums, seen = np.empty((len(MATCHING_SUMS), len(firsts))), np.zeros(len(objects) + 1, np.uint32)
        add_up(objects.labels, objects.sizes, firsts, ends, forest.starts, holders, gaps, self._followers, seen, sums)
        partners = np.empty_like(holders)
        partners[forest.rows] = np.where(holders == NOBODY, NOISE, holders - firsts[self._reference_of_target])
        return Matched(dict(zip(MATCHING_SUMS, sums, strict=True)), partners)

"""Matches a whole study's objects with the compiled kernels."""

import numpy as np

from crowdsweep_common.arrays import Integers, starts_of, take_runs
from crowdsweep_common.kernels.forest import plant_forest
from crowdsweep_common.scoring.compiled_matching import MATCHINGS, find_nearest, unheld
from crowdsweep_common.scoring.greedy_kernels import Seekers
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.sum_kernels import Clusters, Followers, add_up
from crowdsweep_common.scoring.sums import MATCHING_SUMS, Matched
from crowdsweep_common.shapes.twin import with_twin
from crowdsweep_common.study.study import Study

# NumPy sorts the distances of a reference with more marks than this, for which the kernel's sort is too simple.
_SORTED_IN_KERNEL = 48


def _one_class(count: int) -> Integers:
    return np.zeros(count, np.int32)


class CompiledScorer:
    """Takes an aligned study. Threads may share one."""

    def __init__(self, study: Study, matching: str, reach: float) -> None:
        experts, classes = study.references.marks, study.reference_classes
        self._study, self._match, self._reach = study, MATCHINGS[matching], float(reach)
        self._images, self._shape = study.references.images, with_twin(experts.shape)
        self._forest = plant_forest(self._shape, experts.starts, experts.geometry)
        self._free = unheld(_one_class(len(experts)) if classes is None else classes[self._forest.rows], self._reach)
        self._large = [experts.rows(each) for each in np.flatnonzero(experts.sizes > _SORTED_IN_KERNEL).tolist()]
        self._followers = self._find_followers()

    def _find_followers(self) -> Followers:
        marks, images, forest = self._study.volunteers, self._images, self._forest
        records, rows = self._shape.twin.records(marks.geometry), take_runs(marks.starts, images)[1].astype(np.uint32)
        seekers = Seekers(records, _one_class(len(marks)), marks.starts[images], marks.starts[images + 1])
        nearest = find_nearest(seekers, forest, self._free._replace(classes=_one_class(len(forest.rows))), self._reach)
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
        forest, shape, count = self._forest, self._shape, len(objects)
        classes = objects.classes if self._study.scores_classes else None
        firsts, ends = objects.starts[self._images], objects.starts[1:][self._images]
        seekers = Seekers(
            shape.twin.records(objects.geometry), _one_class(count) if classes is None else classes, firsts, ends
        )
        _, holders, gaps = self._match(shape, seekers, forest, self._free, self._reach)
        for rows in self._large:
            gaps[rows].sort()
        sums, partners = np.empty((len(MATCHING_SUMS), len(firsts))), np.empty_like(holders)
        clusters = Clusters(objects.labels, objects.sizes, firsts, ends, np.zeros(count + 1, np.uint32))
        add_up(clusters, forest.starts, forest.rows, holders, gaps, self._followers, sums, partners)
        return Matched(dict(zip(MATCHING_SUMS, sums, strict=True)), partners)

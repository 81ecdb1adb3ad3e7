"""Matches a whole study's objects with the compiled kernels."""

import numpy as np

from crowdsweep_common.arrays import starts_of, take_runs
from crowdsweep_common.scoring.compiled_matching import CompiledMatching
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.scorer_kernels import Followers, add_up
from crowdsweep_common.scoring.sums import MATCHING_SUMS, Matched, SumTable
from crowdsweep_common.scoring.tabled_matching import TabledMatching
from crowdsweep_common.study.study import Study

# NumPy sorts the distances of a reference with more marks than this, for which the kernel's sort is too simple.
_SORTED_IN_KERNEL = 48


class CompiledScorer:
    """Takes an aligned study. Threads may share one."""

    def __init__(self, study: Study, matching: str, reach: float) -> None:
        self._study, self._images, experts = study, study.references.images, study.references.marks
        self._match = (CompiledMatching if experts.shape.twin else TabledMatching)(study, matching, float(reach))
        self._large = [experts.rows(each) for each in np.flatnonzero(experts.sizes > _SORTED_IN_KERNEL).tolist()]
        self._followers = self._find_followers()

    def _find_followers(self) -> Followers:
        marks, images, experts = self._study.volunteers, self._images, self._study.references.marks
        rows, nearest = take_runs(marks.starts, images)[1].astype(np.uint32), self._match.nearest()
        counts = np.bincount(nearest + 1, minlength=len(experts) + 1)
        alone, sizes = counts[0], counts[1:]
        firsts = starts_of(sizes)
        return Followers(
            starts=firsts[experts.starts],
            marks=rows[nearest.argsort()[alone:]],
            leaders=np.repeat(firsts[:-1].astype(np.uint32), sizes),
            target_starts=experts.starts,
            target_rows=self._match.rows,
            images=images,
            image_marks=marks.sizes[images],
            pairs=np.diff(starts_of(sizes * (sizes - 1))[experts.starts]).astype(np.float64),
        )

    def __call__(self, objects: Objects) -> Matched:
        _, holders, gaps = self._match(objects)
        for rows in self._large:
            gaps[rows].sort()
        sums, partners = np.empty((len(MATCHING_SUMS), len(self._images))), np.empty(len(holders), np.int64)
        seen = np.zeros(len(objects.sizes) + 1, np.uint32)
        add_up(objects.labels, objects.starts, objects.sizes, seen, holders, gaps, self._followers, sums, partners)
        return Matched(SumTable(MATCHING_SUMS, sums), partners)

"""Objects whose columns come from kernels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, starts_of
from crowdsweep_common.lazy import lazy
from crowdsweep_common.scoring import object_kernels as kernels
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.marks import UNKNOWN_USER


class _Table(NamedTuple):
    starts: Integers
    sizes: Integers
    geometry: Floats


@dataclass(frozen=True, eq=False)
class CompiledObjects(Objects):
    """Its labels are int32."""

    @lazy
    def _table(self) -> _Table:
        marks, rows = self.marks, len(self.marks) + 1  # Of which only the objects' are touched.
        geometry, weights = (self.weights.geometry, self.weights.of_mark) if self.weights else (marks.geometry, None)
        starts, sizes = np.empty_like(marks.starts), np.empty(rows, np.int64)
        means = np.empty((rows, geometry.shape[1]))
        masses, columns = np.empty(rows if self.weights else 0), tuple(range(geometry.shape[1]))
        kernels.find_means(marks.starts, self.labels, geometry, weights, columns, starts, sizes, masses, means)
        return _Table(starts, sizes[1 : starts[-1] + 1], means[1 : starts[-1] + 1])

    @lazy
    def starts(self) -> Integers:
        return self._table.starts

    @lazy
    def sizes(self) -> Integers:
        return self._table.sizes

    @lazy
    def geometry(self) -> Floats:
        return self._table.geometry

    @lazy
    def volunteers(self) -> Integers:
        marks, rows = self.marks, len(self) + 1
        latest, totals = np.full(rows, UNKNOWN_USER - 1), np.zeros(rows, np.int64)
        kernels.count_volunteers(marks.starts, self.labels, marks.users, marks.by_user, self.starts, latest, totals)
        return totals[1:]

    @lazy
    def classes(self) -> Integers | None:
        marks = self.marks
        if marks.classes is None:
            return None
        own, parts = (marks.starts, self.labels, marks.classes), np.empty(len(marks), np.int64)
        kernels.split_votes(*own, marks.voters, marks.by_voter, self.starts, np.full((len(self) + 1, 3), -1), parts)
        polls = np.zeros((len(self) + 1, 4), np.int64)
        kernels.count_votes(*own, marks.by_class, parts, self.starts, polls)
        return polls[1:, 0].astype(np.int32)

    def keeping(self, kept: Flags) -> Objects:
        labels, numbers = np.empty_like(self.labels), np.empty(len(self) + 1, np.int32)
        kernels.close_ranks(self.marks.starts, self.labels, self.starts, kept, numbers, labels)
        return _KeptObjects(self.marks, labels, self.weights, whole=self, kept=kept)


@dataclass(frozen=True, eq=False, kw_only=True)
class _KeptObjects(CompiledObjects):
    """Every value of a filter takes its columns from the same whole, which works them out once."""

    whole: CompiledObjects
    kept: Flags

    @lazy
    def _table(self) -> _Table:
        whole, kept = self.whole, self.kept
        return _Table(starts_of(kept)[whole.starts], whole.sizes[kept], whole.geometry.compress(kept, axis=0))

    @lazy
    def classes(self) -> Integers | None:
        return None if self.whole.classes is None else self.whole.classes[self.kept]

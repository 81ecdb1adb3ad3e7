"""Objects whose columns come from kernels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, starts_of
from crowdsweep_common.scoring import object_kernels as kernels
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.viewers import UNKNOWN_USER


@dataclass(frozen=True, eq=False)
class CompiledObjects(Objects):
    """Its labels are int32."""

    @cached_property
    def starts(self) -> Integers:
        counts, marked = np.zeros(len(self.marks.names), np.int64), self.marks.sizes > 0
        counts[marked] = np.maximum.reduceat(self.labels, self.marks.starts[:-1][marked]) + 1
        return starts_of(counts)

    @cached_property
    def _means(self) -> tuple[Integers, Floats]:
        marks, rows = self.marks, len(self) + 1
        sizes, means = np.zeros(rows, np.int64), np.zeros((rows, marks.geometry.shape[1]))
        geometry, weights = (self.weights.geometry, self.weights.of_mark) if self.weights else (marks.geometry, None)
        kernels.find_means(marks.starts, self.labels, geometry, weights, self.starts, sizes, np.zeros(rows), means)
        return sizes[1:], means[1:]

    @cached_property
    def sizes(self) -> Integers:
        return self._means[0]

    @cached_property
    def geometry(self) -> Floats:
        return self._means[1]

    def _weigh_volunteers(self, of_user: Floats | None) -> Floats:
        marks, rows = self.marks, len(self) + 1
        latest, totals = np.full(rows, UNKNOWN_USER - 1), np.zeros(rows)
        kernels.weigh_volunteers(
            marks.starts, self.labels, marks.users, marks.by_user, of_user, self.starts, latest, totals
        )
        return totals[1:]

    @cached_property
    def volunteers(self) -> Integers:
        return self._weigh_volunteers(None).astype(np.int64)

    @cached_property
    def share(self) -> Floats:
        if self.weights is None:
            return super().share
        return self._weigh_volunteers(self.weights.of_user) / self.weights.of_viewers[self.images]

    @cached_property
    def classes(self) -> Integers | None:
        marks = self.marks
        if marks.classes is None:
            return None
        polls = np.zeros((len(self) + 1, 4), np.int32)
        kernels.count_votes(marks.starts, self.labels, marks.classes, marks.by_class, self.starts, polls)
        return polls[1:, 0].copy()

    def keeping(self, kept: Flags) -> Objects:
        labels, numbers = np.empty_like(self.labels), np.empty(len(self) + 1, np.int32)
        kernels.close_ranks(self.marks.starts, self.labels, self.starts, kept, numbers, labels)
        return _KeptObjects(self.marks, labels, self.weights, whole=self, kept=kept)


@dataclass(frozen=True, eq=False, kw_only=True)
class _KeptObjects(CompiledObjects):
    """Every value of a filter takes its columns from the same whole, which works them out once."""

    whole: CompiledObjects
    kept: Flags

    @cached_property
    def starts(self) -> Integers:
        return starts_of(self.kept)[self.whole.starts]

    @cached_property
    def _means(self) -> tuple[Integers, Floats]:
        return self.whole.sizes[self.kept], self.whole.geometry.compress(self.kept, axis=0)

    @cached_property
    def classes(self) -> Integers | None:
        return None if self.whole.classes is None else self.whole.classes[self.kept]

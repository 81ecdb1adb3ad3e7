"""The model: a setting and what was learned for it. It is fitted once, and then finds the objects of any images."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import joblib
import numpy as np
from numpy.typing import NDArray

from crowdsweep.executors.local import label_on_all_cores
from crowdsweep.progress import progress_bar
from crowdsweep_common.arrays import Flags, Floats, Integers, starts_of, take_runs
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.evaluator import ObjectFinder
from crowdsweep_common.grid import Combination, ranges_of
from crowdsweep_common.lazy import lazy
from crowdsweep_common.plan import Plan, Space, Values
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.votes import Winners
from crowdsweep_common.shapes.shape import Geometry
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Fitted

# A batch is whole images with about so many marks. Shapes that kernels cannot measure cost far more for each mark.
_MARKS_IN_A_BATCH = 100_000
_OUTLINES_IN_A_BATCH = 4_000
_MARKS_IN_A_SAMPLE = 100_000


@dataclass(frozen=True, eq=False, kw_only=True)
class ObjectTable(Objects):
    """Objects whose columns were worked out batch by batch, so that no step needs memory for every mark."""

    # The number of objects on each image.
    counts: Integers
    # A row for each object. There are always `geometry`, `sizes` and `spread`; the others, where the marks allow.
    columns: Mapping[str, NDArray[Any]]

    @classmethod
    def of(cls, objects: Objects) -> Self:
        marks = objects.marks
        columns: dict[str, NDArray[Any]] = {"geometry": objects.geometry.copy(), "sizes": objects.sizes.copy()}
        columns["spread"] = spread_of(objects, objects.geometry)
        if marks.users_are_known:
            columns["volunteers"] = objects.volunteers
        if objects.weights:
            columns["share"] = objects.share
        if marks.scores is not None:
            # Only another program's objects have scores, and each of those is one mark.
            columns["score"] = np.bincount(objects.owners, marks.scores[objects.clustered], len(objects))
        if marks.classes is not None:
            columns["class"] = objects.class_vote.choices
            columns["class_share"] = objects.class_vote.shares
        return cls(marks, objects.labels, counts=np.diff(objects.starts), columns=columns)

    @lazy
    def starts(self) -> Integers:
        return starts_of(self.counts)

    @lazy
    def geometry(self) -> Geometry:
        return self.columns["geometry"]

    @lazy
    def sizes(self) -> Integers:
        return self.columns["sizes"]

    @lazy
    def volunteers(self) -> Integers:
        return self.columns.get("volunteers", self.sizes)

    @lazy
    def share(self) -> Floats:
        if "share" in self.columns:
            return self.columns["share"]
        return np.asarray(self.volunteers / self.marks.viewers.counts[self.images])

    @lazy
    def class_vote(self) -> Winners:
        return Winners(self.columns["class"], self.columns["class_share"])

    @lazy
    def sample(self) -> "ObjectTable":
        """Those of evenly spaced images: enough to tell what is typical, whatever the size of the study."""
        step = -(-len(self.marks) // _MARKS_IN_A_SAMPLE)
        if step <= 1:
            return self
        images = np.flatnonzero(self.marks.sizes)[::step]
        _, mark_rows = take_runs(self.marks.starts, images)
        _, rows = take_runs(self.starts, images)
        columns = {name: column[rows] for name, column in self.columns.items()}
        return ObjectTable(self.marks.take(images), self.labels[mark_rows], counts=self.counts[images], columns=columns)

    def keeping(self, kept: Flags) -> "ObjectTable":
        before = starts_of(kept)
        # The last entry is for the marks that are noise already.
        numbers = np.append(np.where(kept, before[:-1] - before[self.starts[self.images]], -1), -1).astype(np.int32)
        labels = self.labels.copy()
        for images in batches_of(self.marks):
            rows = slice(self.marks.starts[images.start], self.marks.starts[images.stop])
            firsts = np.repeat(self.starts[:-1][images], self.marks.sizes[images])
            labels[rows] = numbers[np.where(labels[rows] < 0, -1, firsts + labels[rows])]
        columns = {name: column[kept] for name, column in self.columns.items()}
        return replace(self, labels=labels, counts=np.diff(before[self.starts]), columns=columns)


def spread_of(objects: Objects, geometry: Geometry) -> Floats:
    """The root mean square distance of each object's marks from the centre of this geometry, along x and along y."""
    marks = objects.marks
    centres = marks.shape.centres(geometry)
    spread = np.empty((len(objects), 2))
    for axis in range(2):
        deviations = marks.xy[:, axis][objects.clustered] - centres[:, axis][objects.owners]
        spread[:, axis] = np.sqrt(np.bincount(objects.owners, deviations**2, len(objects)) / objects.sizes)
    return spread


def batches_of(marks: Marks) -> list[slice]:
    """Runs of images that together are all of them."""
    size = _MARKS_IN_A_BATCH if marks.shape.formulas else _OUTLINES_IN_A_BATCH
    firsts = np.searchsorted(marks.starts, np.arange(0, len(marks), size), side="right") - 1
    edges = np.unique([0, *firsts[1:], len(marks.names)]).tolist()
    return [slice(first, end) for first, end in pairwise(edges)]


@dataclass(frozen=True)
class Model:
    plan: Plan
    # A value for every axis: those that were given, and those that follow from what was learned.
    combination: Combination
    fitted: Fitted | None
    # How the work is done, which changes no result: on how many cores, and whether with a progress bar.
    jobs: int | None = None
    progress: bool = False

    @classmethod
    def fit(
        cls,
        marks: Marks,
        plan: Plan,
        values: Values,
        jobs: int | None = None,
        progress: bool = False,
        swept: Values | None = None,
    ) -> Self:
        """Learn from all the volunteers' marks, and so settle the axes that have no value.

        If the values are a sweep's, `swept` is its whole grid, so that this learns just as the sweep did.
        """
        fitted = fit(marks, plan, swept or values, jobs or joblib.cpu_count())
        combination = Space(plan.algorithm, marks.shape).combination(values, fitted)
        return cls(plan, combination, fitted, jobs, progress)

    def label(self, marks: Marks, combination: Combination | None = None) -> Objects:
        """The objects of a batch of images, under the model's own setting or another."""
        if combination is None:
            combination = self.combination
        elsewhere = None
        if self.plan.code and self._cores > 1:
            elsewhere = partial(label_on_all_cores, marks, self.plan, self._cores)
        return ObjectFinder(marks, self.plan, ranges_of(combination), self.fitted, elsewhere)(combination)

    @property
    def _cores(self) -> int:
        return int(self.jobs or joblib.cpu_count())

    def objects(self, marks: Marks) -> ObjectTable:
        """The objects of any number of images."""
        return self.in_batches(marks, lambda batch, rows: self.label(batch))

    def in_batches(self, marks: Marks, find: Callable[[Marks, slice], Objects]) -> ObjectTable:
        """Run `find` on every core. It is given a batch of images, and which rows of `marks` those have."""
        labels = np.full(len(marks), -1, np.int32)

        def work_on(images: slice) -> tuple[Integers, Mapping[str, NDArray[Any]]]:
            rows = slice(marks.starts[images.start], marks.starts[images.stop])
            found = ObjectTable.of(find(marks.batch(images.start, images.stop), rows))
            labels[rows] = found.labels
            return found.counts, found.columns

        batches = batches_of(marks)
        counts = []
        tables = []
        threads = 1 if self.plan.code else self._cores  # A user's own algorithm shares out each batch by itself.
        with (
            ThreadPoolExecutor(threads) as pool,
            progress_bar("Images", len(marks.names), 0, shown=self.progress and len(batches) > 1) as show,
        ):
            for images, (own_counts, columns) in zip(batches, pool.map(work_on, batches), strict=True):
                counts.append(own_counts)
                tables.append(dict(columns))
                show(images.stop)
        return ObjectTable(marks, labels, counts=np.concatenate(counts), columns=_joined(tables))


def _joined(tables: Sequence[dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """The columns that every table has, end to end. Each is let go as it is copied, which halves the memory."""
    shared = [name for name in tables[0] if all(name in table for table in tables)]
    return {name: np.concatenate([table.pop(name) for table in tables]) for name in shared}

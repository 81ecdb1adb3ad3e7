"""Objects: the one table of groups that the filters, the scores, the report and the catalogue all read.

`Objects` defines each column with NumPy. `CompiledObjects` gives the same bits from kernels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, run_of_item, starts_of
from crowdsweep_common.lazy import LateModule, lazy
from crowdsweep_common.scoring.votes import Winners, hold_polls
from crowdsweep_common.shapes.shape import Geometry, Members
from crowdsweep_common.study.marks import UNKNOWN_USER, Marks

if TYPE_CHECKING:
    from crowdsweep_common.scoring import object_kernels as kernels
else:
    kernels = LateModule("crowdsweep_common.scoring.object_kernels")

# The label of a mark that is in no group.
NOISE = -1


class Weights(NamedTuple):
    """How much each volunteer counts, where they do not all count alike."""

    # For each mark, the share of its object, in place of the plain share of the viewers.
    share: Floats
    # An object's geometry is the mean of its marks' rows of `geometry`, under the weights `of_mark`.
    of_mark: Floats
    geometry: Geometry


@dataclass(frozen=True, eq=False)
class Objects:
    """A row for each group, by image and then by label. Each column is worked out when it is first needed."""

    marks: Marks
    # Each mark's group, numbered from 0 in its image without gaps, or NOISE.
    labels: Integers
    weights: Weights | None = None
    # The shape's `mean`, with the values of its axes.
    mean: Callable[[Members], Geometry] | None = None

    def __len__(self) -> int:
        return int(self.starts[-1])

    @lazy
    def starts(self) -> Integers:
        """Image i has the rows starts[i]:starts[i + 1]."""
        highest = np.full(len(self.marks.names), NOISE, self.labels.dtype)
        np.maximum.at(highest, self.marks.image_of_mark(), self.labels)
        return starts_of(highest + 1)

    @lazy
    def images(self) -> Integers:
        """The image of each object."""
        return run_of_item(self.starts)

    @property
    def numbers(self) -> Integers:
        """Each object's label in its image."""
        return np.arange(len(self)) - self.starts[self.images]

    @lazy
    def clustered(self) -> Flags:
        """Whether each mark is in an object."""
        return np.asarray(self.labels != NOISE)

    @lazy
    def owners(self) -> Integers:
        """The row of each clustered mark's object."""
        rows = np.repeat(self.starts[:-1], self.marks.sizes) + self.labels
        return rows[self.clustered]

    @lazy
    def sizes(self) -> Integers:
        """The number of marks in each object."""
        return np.bincount(self.owners, minlength=len(self))

    @lazy
    def geometry(self) -> Geometry:
        """The mean of each object's marks."""
        rows = self.clustered
        members = Members(self.marks.geometry[rows], self.owners, len(self), self.marks.voters[rows])
        if self.weights:
            members = members._replace(geometry=self.weights.geometry[rows], weights=self.weights.of_mark[rows])
        mean = self.mean or self.marks.shape.mean
        return mean(members)

    @lazy
    def members(self) -> tuple[Integers, Integers]:
        """The row and the user of each volunteer of each object, by row.

        A mark whose user is unknown is a volunteer of its own, and has UNKNOWN_USER here.
        """
        voters = self.marks.voters
        voter_count = int(voters.max(initial=0)) + 1
        pairs = np.sort(self.owners * voter_count + voters[self.clustered])  # np.unique takes ten times as long.
        rows, users = np.divmod(pairs[np.diff(pairs, prepend=-1) != 0], voter_count)
        users[users > self.marks.users.max(initial=0)] = UNKNOWN_USER
        return rows, users

    @lazy
    def volunteers(self) -> Integers:
        """The number of distinct volunteers in each object."""
        rows, _ = self.members
        return np.bincount(rows, minlength=len(self))

    @lazy
    def share(self) -> Floats:
        """How many of its image's viewers marked each object, from 0 to 1. It needs the viewers."""
        if self.weights is None:
            return self.volunteers / self.marks.viewers.counts[self.images]
        share = np.zeros(len(self))
        share[self.owners] = self.weights.share[self.clustered]
        return share

    @lazy
    def class_vote(self) -> Winners:
        """It needs the marks' classes. An object none of whose marks has a class gets NO_CLASS."""
        assert self.marks.classes is not None
        rows = self.clustered
        return hold_polls(len(self), self.owners, self.marks.voters[rows], self.marks.classes[rows])

    @lazy
    def classes(self) -> Integers | None:
        if self.marks.classes is None:
            return None
        return self.class_vote.choices

    def keeping(self, kept: Flags) -> "Objects":
        """Only these objects, numbered anew. The marks of the others become noise."""
        kept_before = starts_of(kept)
        new_numbers = np.where(kept, kept_before[:-1] - kept_before[self.starts[self.images]], NOISE)
        labels = self.labels.copy()
        labels[self.clustered] = new_numbers[self.owners]
        return type(self)(self.marks, labels, self.weights, self.mean)


class _Means(NamedTuple):
    """Three columns that one kernel gives together."""

    starts: Integers
    sizes: Integers
    geometry: Floats


@dataclass(frozen=True, eq=False)
class CompiledObjects(Objects):
    """For shapes with formulas. Its labels are int32. A kernel's tally has a row for the noise, before the objects'."""

    @lazy
    def _means(self) -> _Means:
        marks = self.marks
        geometry = marks.geometry
        weights = None
        masses = None
        room = len(marks) + 1  # Of which only the objects' rows are touched.
        if self.weights:
            geometry = self.weights.geometry
            weights = self.weights.of_mark
            masses = np.empty(room)
        columns = (0,) * geometry.shape[1]
        starts = np.empty_like(marks.starts)
        sizes = np.empty(room, np.int64)
        means = np.empty((room, len(columns)))
        count = kernels.find_means(marks.starts, self.labels, geometry, weights, columns, masses, starts, sizes, means)
        return _Means(starts, sizes[1 : count + 1], means[1 : count + 1])

    @lazy
    def starts(self) -> Integers:
        return self._means.starts

    @lazy
    def sizes(self) -> Integers:
        return self._means.sizes

    @lazy
    def geometry(self) -> Floats:
        return self._means.geometry

    @lazy
    def volunteers(self) -> Integers:
        marks = self.marks
        chains = kernels.make_chains(len(marks), len(self), int(marks.users.max(initial=0)) + 1)
        totals = np.zeros(len(self), np.int64)
        kernels.count_volunteers(marks.starts, self.labels, marks.users, self.starts, chains, totals)
        return totals

    @lazy
    def classes(self) -> Integers | None:
        marks = self.marks
        if marks.classes is None:
            return None
        electorate = kernels.Electorate(marks.starts, self.labels, marks.classes, self.starts)
        parts = np.zeros(len(marks), np.int64)
        kernels.split_votes(electorate, marks.voters, marks.by_voter, kernels.make_ballots(len(self)), parts)
        polls = kernels.make_polls(len(self))
        kernels.count_votes(electorate, marks.by_class, parts, polls)
        return polls["leader"][1:].astype(np.int32)

    def keeping(self, kept: Flags) -> Objects:
        labels = np.empty_like(self.labels)
        new_numbers = np.empty(len(self) + 1, np.int32)
        kernels.close_ranks(self.marks.starts, self.labels, self.starts, kept, new_numbers, labels)
        return _KeptObjects(self.marks, labels, self.weights, whole=self, kept=kept)


@dataclass(frozen=True, eq=False, kw_only=True)
class _KeptObjects(CompiledObjects):
    """Every value of a filter takes its columns from the same whole, which works them out once."""

    whole: CompiledObjects
    kept: Flags

    @lazy
    def _means(self) -> _Means:
        return _Means(
            starts=starts_of(self.kept)[self.whole.starts],
            sizes=self.whole.sizes[self.kept],
            geometry=self.whole.geometry.compress(self.kept, axis=0),
        )

    @lazy
    def classes(self) -> Integers | None:
        if self.whole.classes is None:
            return None
        return self.whole.classes[self.kept]

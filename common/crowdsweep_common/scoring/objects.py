"""Objects: the one table of clusters that the filters, the scores, the report and the catalogue all read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, run_of_item, starts_of
from crowdsweep_common.lazy import lazy
from crowdsweep_common.scoring.votes import Winners, hold_polls
from crowdsweep_common.shapes.shape import Geometry, Members
from crowdsweep_common.study.marks import Marks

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
    """A row for each cluster, by image and then by label. Each column is worked out when it is first needed."""

    marks: Marks
    # Each mark's cluster, numbered from 0 in its image without gaps, or NOISE.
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
        return (np.repeat(self.starts[:-1], self.marks.sizes) + self.labels)[self.clustered]

    @lazy
    def sizes(self) -> Integers:
        return np.bincount(self.owners, minlength=len(self))

    @lazy
    def geometry(self) -> Geometry:
        marks, rows, weights = self.marks, self.clustered, self.weights
        geometry, of_mark = (weights.geometry, weights.of_mark[rows]) if weights else (marks.geometry, None)
        members = Members(geometry[rows], self.owners, len(self), marks.voters[rows], of_mark)
        return (self.mean or marks.shape.mean)(members)

    @lazy
    def volunteers(self) -> Integers:
        """Distinct users. Like `share`, it needs the user of every mark."""
        return np.bincount(self.members[0], minlength=len(self))

    @lazy
    def share(self) -> Floats:
        if self.weights is None:
            return self.volunteers / self.marks.viewers.counts[self.images]
        share = np.empty(len(self))
        share[self.owners] = self.weights.share[self.clustered]
        return share

    @lazy
    def class_vote(self) -> Winners:
        """Needs the marks' classes."""
        marks, rows = self.marks, self.clustered
        assert marks.classes is not None
        return hold_polls(len(self), self.owners, marks.voters[rows], marks.classes[rows])

    @lazy
    def classes(self) -> Integers | None:
        return None if self.marks.classes is None else self.class_vote.choices

    @lazy
    def members(self) -> tuple[Integers, Integers]:
        """The row and the user of each volunteer of each object, sorted."""
        span = int(self.marks.users.max(initial=0)) + 1
        pairs = np.sort(self.owners * span + self.marks.users[self.clustered])  # np.unique takes ten times as long.
        return np.divmod(pairs[np.diff(pairs, prepend=pairs[:1] - 1) != 0], span)

    def keeping(self, kept: Flags) -> "Objects":
        """The marks of the other objects become noise, and these close ranks."""
        before = starts_of(kept)
        numbers = np.where(kept, before[:-1] - before[self.starts[self.images]], NOISE)
        labels = self.labels.copy()
        labels[self.clustered] = numbers[self.owners]
        return type(self)(self.marks, labels, self.weights, self.mean)

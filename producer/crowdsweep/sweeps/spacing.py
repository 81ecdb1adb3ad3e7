"""Distances from a sample of marks to others on their image. The sample is even, so nothing here is random."""

from dataclasses import dataclass

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item, take_runs
from crowdsweep_common.shapes.point import point_distance
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study

_MOST_SAMPLED, _FEWEST_SAMPLED = 1000, 20
_MOST_PAIRS = 60_000


def sample_rows(marks: Marks, others: Marks, most_pairs: int = _MOST_PAIRS) -> Integers:
    """Rows of `marks` on the images that have `others`: so few that pairing them with all of those is cheap."""
    sizes = np.where(others.sizes > 0, marks.sizes, 0)
    if not (total := int(sizes.sum())):
        return np.empty(0, np.int64)
    affordable = most_pairs * total // int((sizes * others.sizes).sum())
    count = min(total, _MOST_SAMPLED, max(affordable, _FEWEST_SAMPLED))
    places, ends = (2 * np.arange(count) + 1) * total // (2 * count), sizes.cumsum()
    images = np.searchsorted(ends, places, side="right")
    return np.asarray(marks.starts[images + 1] - (ends[images] - places))


def images_of(marks: Marks, rows: Integers) -> Integers:
    return np.searchsorted(marks.starts, rows, side="right") - 1


@dataclass(frozen=True)
class Pairs:
    """Each of some marks with every one of `others` on a given image, which must have some."""

    # Mark i has the pairs starts[i]:starts[i + 1].
    starts: Integers
    # For each pair, the other's row, and the centres of both.
    rows: Integers
    own: Floats
    other: Floats

    @classmethod
    def between(cls, centres: Floats, others: Marks, images: Integers) -> "Pairs":
        starts, rows = take_runs(others.starts, images)
        return cls(starts, rows, centres[run_of_item(starts)], others.xy[rows])

    @property
    def distances(self) -> Floats:
        return np.asarray(point_distance(*self.own.T, *self.other.T))

    def ranked(self, rank: int, distances: Floats | None = None) -> Floats:
        """Each mark's distance to its nearest other (rank 0), or to a later one; infinite if it has too few."""
        distances, firsts = self.distances if distances is None else distances, self.starts[:-1]
        if not rank:
            return np.minimum.reduceat(distances, firsts)
        rising = distances[np.lexsort((distances, run_of_item(self.starts)))]
        return np.where(np.diff(self.starts) > rank, rising.take(firsts + rank, mode="clip"), np.inf)


def neighbours(marks: Marks, rows: Integers) -> Pairs:
    """Each of these marks with all those of its image: itself at rank 0, and its nearest at rank 1."""
    return Pairs.between(marks.xy[rows], marks, images_of(marks, rows))


def expert_spacing(study: Study) -> float:
    """The median distance from an expert's mark to the next that could take its match. Infinite if most are alone."""
    return spacing(study.references.marks, study.reference_classes)


def spacing(marks: Marks, classes: Integers | None) -> float:
    """The median distance from a mark to the next of its class."""
    if not len(marks):
        return np.inf
    rivals = marks if classes is None else marks.split(classes).marks
    pairs = neighbours(rivals, rows := sample_rows(rivals, rivals, _MOST_PAIRS // 3))
    own, other = rivals.geometry[rows[run_of_item(pairs.starts)]], rivals.geometry[pairs.rows]
    return float(np.median(pairs.ranked(1, marks.shape.distance(own, other))))

"""How far apart marks lie, from a sample of them. The sample is even, so nothing here is random."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item, take_runs
from crowdsweep_common.shapes.distances import point_distance
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study

_MOST_SAMPLED = 1000
_FEWEST_SAMPLED = 20
_MOST_PAIRS = 60_000
# Under a match distance of more spacings than this, an object can match any of several marks.
_MOST_SPACINGS = 3


@dataclass(frozen=True)
class Pairs:
    """Some marks, each paired with every one of the other marks on an image, which must have some."""

    # Mark i has the pairs starts[i]:starts[i + 1].
    starts: Integers
    # For each pair, the other's row, and the centres of both.
    rows: Integers
    own: Floats
    other: Floats

    @classmethod
    def between(cls, centres: Floats, others: Marks, images: Integers) -> Self:
        """Each of the centres, with the marks of its image among `others`."""
        starts, rows = take_runs(others.starts, images)
        return cls(starts, rows, centres[run_of_item(starts)], others.xy[rows])

    @property
    def distances(self) -> Floats:
        return np.asarray(point_distance(*self.own.T, *self.other.T))

    def nearest(self) -> Floats:
        """Each mark's distance to its nearest other."""
        return np.minimum.reduceat(self.distances, self.starts[:-1])

    def ranked(self, rank: int, distances: Floats) -> Floats:
        """For each mark, the one of its pairs' distances that has this rank, from 0. Infinite if it has too few."""
        rising = distances[np.lexsort((distances, run_of_item(self.starts)))]
        has_enough = np.diff(self.starts) > rank
        return np.where(has_enough, rising.take(self.starts[:-1] + rank, mode="clip"), np.inf)


def sample_rows(marks: Marks, others: Marks, most_pairs: int = _MOST_PAIRS) -> Integers:
    """Rows of `marks` on the images that have `others`: so few that pairing them with all of those is cheap."""
    sizes = np.where(others.sizes > 0, marks.sizes, 0)
    total = int(sizes.sum())
    if not total:
        return np.empty(0, np.int64)
    affordable = most_pairs * total // int((sizes * others.sizes).sum())
    count = min(total, _MOST_SAMPLED, max(affordable, _FEWEST_SAMPLED))
    # The middles of `count` equal stretches of those marks.
    places = (2 * np.arange(count) + 1) * total // (2 * count)
    ends = sizes.cumsum()
    images = np.searchsorted(ends, places, side="right")
    return np.asarray(marks.starts[images + 1] - (ends[images] - places))


def images_of(marks: Marks, rows: Integers) -> Integers:
    return np.searchsorted(marks.starts, rows, side="right") - 1


def neighbours(marks: Marks, rows: Integers) -> Pairs:
    """Each of these marks with all those of its image: itself at rank 0, and its nearest at rank 1."""
    return Pairs.between(marks.xy[rows], marks, images_of(marks, rows))


def spacing(marks: Marks, classes: Integers | None) -> float:
    """The median distance from a mark to the next of its class. Infinite if most are alone on their image."""
    if not len(marks):
        return np.inf
    rivals = marks if classes is None else marks.split(classes).marks
    rows = sample_rows(rivals, rivals, _MOST_PAIRS // 3)
    pairs = neighbours(rivals, rows)
    own = rivals.geometry[rows[run_of_item(pairs.starts)]]
    distances = marks.shape.distance(own, rivals.geometry[pairs.rows])
    return float(np.median(pairs.ranked(1, distances)))


def expert_spacing(study: Study) -> float:
    """The median distance from an expert's mark to the next that could take its match."""
    return spacing(study.references.marks, study.reference_classes)


def dwarfs_the_spacing(match_distance: float, expert_spacing: float) -> bool:
    """A spacing of 0 is that of repeated marks, and says nothing of the objects."""
    return 0 < _MOST_SPACINGS * expert_spacing < match_distance

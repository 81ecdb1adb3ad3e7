"""Cheap tests of whether the two tables speak of the same places. They use the raw marks, and no match distance."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdsweep.analysis.nearness import Pairs, images_of, sample_rows
from crowdsweep.analysis.offsets import shift_text
from crowdsweep_common.arrays import Floats
from crowdsweep_common.study.study import Study

# Marks count as lying on an expert's mark within the distance that this share of them reach on a wrong image.
_BY_LUCK = 0.1
# A closer look goes down to this share of that distance.
_CLOSEST_LOOK = 1 / 16
# Where this share of the marks do, nothing could fit twice as well.
_SURELY_RIGHT = 0.5
_FEWEST_HITS, _FEWEST_EXPERT_MARKS = 0.25, 6
_BEYOND_A_SHIFT = 1.25
_LEAST_RESCALING = 0.03
_FEWEST_TO_SEE_A_LINK = 20

_MIRRORS = {
    "y is flipped: one table counts it from the top, and the other from the bottom": ([0, 1], [1, -1]),
    "x is flipped: one table counts it from the left, and the other from the right": ([0, 1], [-1, 1]),
    "both x and y are flipped": ([0, 1], [-1, -1]),
    "x and y are swapped in one table": ([1, 0], [1, 1]),
    "one table is turned by a quarter, clockwise where y counts downwards": ([1, 0], [1, -1]),
    "one table is turned by a quarter, anticlockwise where y counts downwards": ([1, 0], [-1, 1]),
}


class Cause(NamedTuple):
    """A way to move the volunteers' marks."""

    # Completes "The likely cause is that ...".
    words: str
    # Each pair's mark, once moved.
    moved: Floats
    # Whether it is a fault even if the score is good. A small, steady offset is not.
    grave: bool = True


class Alignment:
    """Takes an aligned study in which some image has marks in both tables."""

    def __init__(self, study: Study, given_shift: tuple[float, float] | None) -> None:
        marks, experts, self._given_shift = study.volunteers, study.experts, given_shift
        rows = sample_rows(marks, experts)
        self._images, marked = images_of(marks, rows), np.flatnonzero(experts.sizes)
        self._pairs = Pairs.between(marks.xy[rows], experts, self._images)
        self._gaps = self._pairs.ranked(0)
        # Neighbours in name are often alike, so the wrong image is one from far down the list.
        wrong = marked[(np.searchsorted(marked, self._images) + len(marked) // 2) % len(marked)]
        self._wrong_gaps = Pairs.between(marks.xy[rows], experts, wrong).ranked(0)

    @property
    def gap(self) -> float:
        """The median distance from a volunteer's mark to the nearest expert mark."""
        return float(np.median(self._gaps))

    @property
    def other_images_fit_as_well(self) -> bool:
        """A sign test of whether marks are nearer to their own image's expert marks than to a wrong image's."""
        leads = np.bincount(self._images, np.sign(self._wrong_gaps - self._gaps))[np.unique(self._images)]
        enough = len(leads) >= _FEWEST_TO_SEE_A_LINK
        return bool(enough and leads.sum() <= 2 * math.sqrt((leads * leads).sum()))

    def cause(self, near: float) -> Cause | None:
        """`near` is how far a mark may lie from its object.

        Where objects are few, a wrong move also brings marks nearer than luck does, so a close look comes first.
        """
        pairs = self._pairs
        # From the experts' own marks, which a fault of the volunteers' table leaves as they are.
        spread = np.subtract(*np.quantile(pairs.other, [0.75, 0.25], axis=0)).mean()
        lucky = float(2 * spread * math.sqrt(_BY_LUCK / math.pi * len(self._gaps) / len(pairs.rows)))
        close = max(near, _CLOSEST_LOOK * lucky)
        return (self._cause_within(close) if close < lucky else None) or self._cause_within(lucky)

    def _cause_within(self, radius: float) -> Cause | None:
        """The move, if any, that puts at least twice as many marks on expert marks, and clearly beats the others."""
        as_given = self._hits(self._pairs.own, radius)
        if not radius or as_given >= _SURELY_RIGHT * len(self._gaps):
            return None
        shifted, *others = ((self._hits(each.moved, radius), each) for each in self._moves(radius))
        rival = max(others, key=lambda tried: tried[0])
        # Every other move includes a shift, so it must explain more than the shift alone.
        hits, best = rival if rival[0] > _BEYOND_A_SHIFT * shifted[0] else shifted
        by_luck = max(as_given, float(np.median([count for count, _ in others])))
        many = hits >= max(2 * by_luck, _FEWEST_HITS * len(self._gaps))
        marks_hit = np.unique(self._pairs.rows[replace(self._pairs, own=best.moved).distances <= radius])
        return best if many and len(marks_hit) >= _FEWEST_EXPERT_MARKS else None

    def _hits(self, moved: Floats, radius: float) -> int:
        return int(np.count_nonzero(replace(self._pairs, own=moved).ranked(0) <= radius))

    def _moves(self, radius: float) -> Iterator[Cause]:
        own, other = self._pairs.own, self._pairs.other
        shift = _commonest(other - own, np.full(2, radius))
        remedy = shift_text(shift, self._given_shift)
        yield Cause(f"the tables have different origins: try --shift={remedy}", own + shift, grave=False)
        for words, (columns, signs) in _MIRRORS.items():
            mirrored = own[:, columns] * signs
            yield Cause(words, mirrored + _commonest(other - mirrored, np.full(2, radius)))
        usable, typical = (own != 0).all(axis=1), np.median(np.abs(own), axis=0)
        if usable.any() and typical.all():
            scale = _commonest(other[usable] / own[usable], radius / typical)
            if np.abs(np.abs(scale) - 1).max() > _LEAST_RESCALING:  # A scale of -1 is a flip.
                x, y = (f"{factor:.3g}" for factor in scale)
                words = f"the tables have another scale: the experts' x is {x} times the volunteers', and y {y} times"
                yield Cause(words, own * scale)


def _commonest(points: Floats, cell: Floats) -> Floats:
    """The middle of the fullest cell's points and of those near them."""
    cells = np.floor(points / cell)
    distinct, counts = np.unique(cells[:, 0] * 2**26 + cells[:, 1], return_counts=True)
    centre = np.median(points[cells[:, 0] * 2**26 + cells[:, 1] == distinct[counts.argmax()]], axis=0)
    return np.asarray(np.median(points[(np.abs(points - centre) <= cell).all(axis=1)], axis=0))

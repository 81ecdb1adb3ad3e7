"""Whether a study's two tables speak of the same places and, if they do not, which slip would explain it.

The tests are cheap. They use a sample of the raw marks, and need no objects and no match distance.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdsweep.sweeps.spacing import Pairs, images_of, sample_rows
from crowdsweep_common.arrays import Floats
from crowdsweep_common.study.study import Study

Shift = tuple[float, float]

# A mark hits an expert's mark if it lies within the distance that this share of the marks reach by luck.
_BY_LUCK = 0.1
# A closer look goes down to this share of that distance.
_CLOSEST_LOOK = 1 / 16
# Where this share of the marks hit as they are, no move could fit twice as well.
_SURELY_RIGHT = 0.5
# A move explains a study if this share of the marks then hit, on at least so many of the expert's.
_FEWEST_HITS = 0.25
_FEWEST_EXPERT_MARKS = 6
# Every other move includes a shift, so it must give this many times the hits of the shift alone.
_BEYOND_A_SHIFT = 1.25
_LEAST_RESCALING = 0.03
# With fewer images, a sign test cannot show that they are wrongly paired.
_FEWEST_TO_SEE_A_LINK = 20
_DIGITS_OF_A_SHIFT = 3

# Each mirror or turn: the columns that become x and y, and their signs.
_MIRRORS = {
    "y is flipped: one table counts it from the top, and the other from the bottom": ([0, 1], [1, -1]),
    "x is flipped: one table counts it from the left, and the other from the right": ([0, 1], [-1, 1]),
    "both x and y are flipped": ([0, 1], [-1, -1]),
    "x and y are swapped in one table": ([1, 0], [1, 1]),
    "one table is turned by a quarter, clockwise where y counts downwards": ([1, 0], [1, -1]),
    "one table is turned by a quarter, anticlockwise where y counts downwards": ([1, 0], [-1, 1]),
}


class Move(NamedTuple):
    """A way to move the volunteers' marks, which would undo a slip."""

    # Completes "The likely cause is that ...".
    cause: str
    # Each pair's mark, once moved.
    moved: Floats
    # A mere shift is no fault if the score is good all the same. The other slips always are.
    is_shift: bool = False


class Alignment:
    """A sample of the volunteers' marks, each paired with the expert's marks on its image."""

    def __init__(self, study: Study, given_shift: Shift | None) -> None:
        """Takes an aligned study in which some image has marks in both tables."""
        marks = study.volunteers
        experts = study.experts
        rows = sample_rows(marks, experts)
        self._given_shift = given_shift
        self._images = images_of(marks, rows)
        self._pairs = Pairs.between(marks.xy[rows], experts, self._images)
        self._gaps = self._pairs.nearest()
        # Neighbours in name are often alike, so the wrong image is one from far down the list.
        marked = np.flatnonzero(experts.sizes)
        wrong_images = marked[(np.searchsorted(marked, self._images) + len(marked) // 2) % len(marked)]
        self._gaps_on_wrong_images = Pairs.between(marks.xy[rows], experts, wrong_images).nearest()

    @property
    def other_images_fit_as_well(self) -> bool:
        """A sign test of whether marks are nearer to their own image's expert marks than to a wrong image's."""
        signs = np.sign(self._gaps_on_wrong_images - self._gaps)
        leads = np.bincount(self._images, signs)[np.unique(self._images)]
        if len(leads) < _FEWEST_TO_SEE_A_LINK:
            return False
        return bool(leads.sum() <= 2 * math.sqrt((leads * leads).sum()))

    def better_move(self, near: float) -> Move | None:
        """The move, if any, under which the tables fit far better. `near` is how far a mark may lie from its object."""
        # From the experts' own marks, which a slip in the volunteers' table leaves as they are.
        upper, lower = np.quantile(self._pairs.other, [0.75, 0.25], axis=0)
        side = 2 * (upper - lower).mean()
        experts_per_image = len(self._pairs.rows) / len(self._gaps)
        lucky_distance = float(side * math.sqrt(_BY_LUCK / math.pi / experts_per_image))
        # Where objects are few, a wrong move also brings marks nearer than luck does, so a close look comes first.
        close_distance = max(near, _CLOSEST_LOOK * lucky_distance)
        move = None
        if close_distance < lucky_distance:
            move = self._better_move_within(close_distance)
        return move or self._better_move_within(lucky_distance)

    def _better_move_within(self, radius: float) -> Move | None:
        """The move, if any, that at least doubles the marks that hit, and clearly beats the other moves."""
        sampled = len(self._gaps)
        hits_as_given = self._hits(self._pairs.own, radius)
        if not radius or hits_as_given >= _SURELY_RIGHT * sampled:
            return None
        others = list(self._mirrors_and_scales(radius))
        hits_of_others = [self._hits(move.moved, radius) for move in others]
        best = self._shift(radius)
        hits = self._hits(best.moved, radius)
        if max(hits_of_others) > _BEYOND_A_SHIFT * hits:
            best = others[int(np.argmax(hits_of_others))]
            hits = max(hits_of_others)

        hits_by_luck = max(hits_as_given, float(np.median(hits_of_others)))
        if hits < max(2 * hits_by_luck, _FEWEST_HITS * sampled):
            return None
        is_hit = replace(self._pairs, own=best.moved).distances <= radius
        if len(np.unique(self._pairs.rows[is_hit])) < _FEWEST_EXPERT_MARKS:
            return None
        return best

    def _hits(self, moved: Floats, radius: float) -> int:
        return int(np.count_nonzero(replace(self._pairs, own=moved).nearest() <= radius))

    def _best_shift(self, marks: Floats, radius: float) -> Floats:
        return _commonest(self._pairs.other - marks, np.full(2, radius))

    def _shift(self, radius: float) -> Move:
        shift = self._best_shift(self._pairs.own, radius)
        cause = f"the tables have different origins: try --shift={shift_text(shift, self._given_shift)}"
        return Move(cause, self._pairs.own + shift, is_shift=True)

    def _mirrors_and_scales(self, radius: float) -> Iterator[Move]:
        marks = self._pairs.own
        for cause, (columns, signs) in _MIRRORS.items():
            mirrored = marks[:, columns] * signs
            yield Move(cause, mirrored + self._best_shift(mirrored, radius))

        is_usable = (marks != 0).all(axis=1)
        typical = np.median(np.abs(marks), axis=0)
        if not (is_usable.any() and typical.all()):
            return
        scale = _commonest(self._pairs.other[is_usable] / marks[is_usable], radius / typical)
        if np.abs(np.abs(scale) - 1).max() > _LEAST_RESCALING:  # A scale of -1 is a flip.
            x, y = scale
            cause = (
                f"the tables have another scale: the experts' x is {x:.3g} times the volunteers', and y {y:.3g} times"
            )
            yield Move(cause, marks * scale)


def _commonest(points: Floats, cell_size: Floats) -> Floats:
    """The middle of the points in the fullest cell of a grid, and of those near them."""
    cells = np.floor(points / cell_size)
    codes = cells[:, 0] * 2**26 + cells[:, 1]
    distinct, counts = np.unique(codes, return_counts=True)
    centre = np.median(points[codes == distinct[counts.argmax()]], axis=0)
    is_near = (np.abs(points - centre) <= cell_size).all(axis=1)
    return np.asarray(np.median(points[is_near], axis=0))


def shift_text(further: Floats, given: Shift | None) -> str:
    """The value for --shift that moves the marks so much further. Both numbers are rounded alike."""
    largest = np.abs(further).max() or 1
    decimals = max(_DIGITS_OF_A_SHIFT - 1 - math.floor(math.log10(largest)), 0)
    total = further + (given or (0, 0))
    total = total.round(decimals) + 0.0  # Adding 0 turns -0 into 0.
    return ",".join(np.format_float_positional(value, decimals, trim="-") for value in total)

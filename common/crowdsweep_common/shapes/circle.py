"""A circle."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crowdsweep_common.arrays import Floats
from crowdsweep_common.shapes.angles import RIGHT_ANGLE, UNIT_CIRCLE, arcsine
from crowdsweep_common.shapes.point import point_distance
from crowdsweep_common.shapes.shape import CompiledShape, Geometry, Twin, overlap_distance

_TINY = float(np.finfo(np.float64).tiny)
# Rounding can give a sliver of overlap to circles that all but touch, so their bounds are a little larger.
_OVERHANG = 1 + 1e-6


def _share_in_lens(gap: Any, own: Any, other: Any) -> Any:
    """How much of a circle lies beyond the chord that it shares with another: exactly 0 if apart, 1 if inside."""
    to_chord = gap * gap + (own - other) * (own + other)
    sine = to_chord / np.maximum(np.maximum(2 * gap * own, np.abs(to_chord)), _TINY)
    cosine = np.sqrt((1 - sine) * (1 + sine))
    return np.maximum(0.5 - (arcsine(sine, cosine) + sine * cosine) / (2 * RIGHT_ANGLE), 0.0)


def _distance(first: Any, second: Any, shape_weight: float) -> Any:
    """Areas are in units of pi, so that nested circles have an exact IoU."""
    gap, r1, r2 = point_distance(first.x, first.y, second.x, second.y, 1.0), first.r, second.r
    lens = r1 * r1 * _share_in_lens(gap, r1, r2) + r2 * r2 * _share_in_lens(gap, r2, r1)
    return overlap_distance(lens, r1 * r1, r2 * r2)


def _half_extents(mark: Any) -> tuple[Any, Any]:
    return mark.r * _OVERHANG, mark.r * _OVERHANG


class Circle(CompiledShape):
    name, plural, extents = "circle", "circles", ("r",)
    columns = "x", "y", *extents
    twin = Twin(
        columns, _distance, _half_extents, (point_distance, _share_in_lens, arcsine, overlap_distance), most_scanned=100
    )

    def outlines(self, geometry: Geometry) -> Sequence[Sequence[Floats]]:
        return [[ring] for ring in geometry[:, None, :2] + UNIT_CIRCLE * geometry[:, None, 2:]]


CIRCLE = Circle()

"""Distances in the two forms that kernels take: formulas for points, boxes and circles, and a table for the rest.

A formula reads a mark's columns as attributes, so the same function serves NumPy's arrays and the kernels' records.
It uses only +, -, *, / and the square root, which every CPU rounds alike. Kernels import this module, so an edit here
compiles them again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.shapes.angles import RIGHT_ANGLE, arcsine

# Marks as kernels take them: an array of one dimension, with a field for each column.
Records = NDArray[np.void]

_TINY = float(np.finfo(np.float64).tiny)
# Rounding can give a sliver of overlap to circles that all but touch, so their bounds are a little larger.
_OVERHANG = 1 + 1e-6


class DistanceTable(NamedTuple):
    """Mark i is within reach of others[starts[i]:starts[i + 1]], which rise. It is not listed for itself.

    Marks with an area that do not overlap are never listed.
    """

    starts: Integers
    others: Integers
    distances: Floats


@dataclass(frozen=True)
class Formulas:
    """How to measure a shape whose marks are rows of numbers that start with the centre's x and y."""

    columns: tuple[str, ...]
    # Of two marks and a shape_weight.
    distance: Callable[[Any, Any, float], Any]
    # Half the width and half the height of a box around a mark.
    half_extents: Callable[[Any], tuple[Any, Any]]
    # The functions that those two call.
    helpers: tuple[Callable[..., Any], ...]
    # The most marks of an image that HDBSCAN walks by scanning. Past about this many, searching is faster.
    most_scanned: int

    @cached_property
    def record(self) -> np.dtype[np.void]:
        """The type of one mark, for which numba compiles just this shape's code."""
        return np.dtype([(column, np.float64) for column in self.columns], align=True)

    def records(self, geometry: Floats) -> Records:
        """The same memory, as kernels take it."""
        return np.ndarray(len(geometry), self.record, geometry)

    def geometry(self, records: Records) -> Floats:
        """The reverse of `records`."""
        return records.view(np.float64).reshape(len(records), len(self.columns))

    def named(self, geometry: Floats) -> Any:
        """The columns as attributes, so that a formula can work on all the marks at once."""
        return SimpleNamespace(**{name: geometry[..., place] for place, name in enumerate(self.columns)})

    def bounds(self, geometry: Floats) -> Floats:
        """For each mark, the least x and y that it covers, then the greatest."""
        marks = self.named(geometry)
        half_width, half_height = self.half_extents(marks)
        return np.column_stack(
            [marks.x - half_width, marks.y - half_height, marks.x + half_width, marks.y + half_height]
        )


def overlap_distance(overlap: Any, first_area: Any, second_area: Any) -> Any:
    """1 - IoU. Rounding can make the overlap of equal shapes a little larger than either."""
    return 1 - np.minimum(overlap / (first_area + second_area - overlap), 1.0)


# Points


def point_distance(x1: Any, y1: Any, x2: Any, y2: Any, shape_weight: float = 1.0) -> Any:
    dx = shape_weight * (x1 - x2)
    dy = (2 - shape_weight) * (y1 - y2)
    return np.sqrt(dx * dx + dy * dy)


def _between_points(first: Any, second: Any, shape_weight: float) -> Any:
    return point_distance(first.x, first.y, second.x, second.y, shape_weight)


def _around_point(mark: Any) -> tuple[Any, Any]:
    return 0.0, 0.0


# Boxes


def _common_length(centre: Any, length: Any, other_centre: Any, other_length: Any) -> Any:
    start = np.maximum(centre - length / 2, other_centre - other_length / 2)
    end = np.minimum(centre + length / 2, other_centre + other_length / 2)
    return np.maximum(end - start, 0.0)


def _between_boxes(first: Any, second: Any, shape_weight: float) -> Any:
    width = _common_length(first.x, first.width, second.x, second.width)
    height = _common_length(first.y, first.height, second.y, second.height)
    return overlap_distance(width * height, first.width * first.height, second.width * second.height)


def _around_box(mark: Any) -> tuple[Any, Any]:
    return mark.width / 2, mark.height / 2


# Circles


def _share_in_lens(gap: Any, radius: Any, other_radius: Any) -> Any:
    """How much of a circle lies beyond the chord that it shares with another: exactly 0 if apart, 1 if inside."""
    to_chord = gap * gap + (radius - other_radius) * (radius + other_radius)
    sine = to_chord / np.maximum(np.maximum(2 * gap * radius, np.abs(to_chord)), _TINY)
    cosine = np.sqrt((1 - sine) * (1 + sine))
    return np.maximum(0.5 - (arcsine(sine, cosine) + sine * cosine) / (2 * RIGHT_ANGLE), 0.0)


def _between_circles(first: Any, second: Any, shape_weight: float) -> Any:
    """Areas are in units of pi, so that nested circles have an exact IoU."""
    gap = point_distance(first.x, first.y, second.x, second.y, 1.0)
    first_area = first.r * first.r
    second_area = second.r * second.r
    first_part = first_area * _share_in_lens(gap, first.r, second.r)
    second_part = second_area * _share_in_lens(gap, second.r, first.r)
    return overlap_distance(first_part + second_part, first_area, second_area)


def _around_circle(mark: Any) -> tuple[Any, Any]:
    return mark.r * _OVERHANG, mark.r * _OVERHANG


POINT_FORMULAS = Formulas(
    columns=("x", "y"),
    distance=_between_points,
    half_extents=_around_point,
    helpers=(point_distance,),
    most_scanned=4000,
)
BOX_FORMULAS = Formulas(
    columns=("x", "y", "width", "height"),
    distance=_between_boxes,
    half_extents=_around_box,
    helpers=(_common_length, overlap_distance),
    most_scanned=1000,
)
CIRCLE_FORMULAS = Formulas(
    columns=("x", "y", "r"),
    distance=_between_circles,
    half_extents=_around_circle,
    helpers=(point_distance, _share_in_lens, arcsine, overlap_distance),
    most_scanned=100,
)
# Kernels find a mark's formulas here, by the fields of its record.
ALL_FORMULAS = (POINT_FORMULAS, BOX_FORMULAS, CIRCLE_FORMULAS)

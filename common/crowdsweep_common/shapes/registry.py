"""What a mark can be. Its geometry is a row of numbers: the centre's x and y, then the shape's extents."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Floats
from crowdsweep_common.errors import require_choice
from crowdsweep_common.shapes.distances import box_distance, circle_distance, point_distance


@dataclass(frozen=True)
class Shape:
    name: str
    plural: str
    extents: tuple[str, ...]
    # Takes the columns of one mark, then those of another.
    distance: Callable[..., Any]
    # How much of an extent lies on either side of the centre.
    overhang: float

    @property
    def columns(self) -> tuple[str, ...]:
        return "x", "y", *self.extents

    def distances(self, first: Floats, second: Floats, **options: float) -> Floats:
        """The (n, m) distances between n and m marks. Points take a `shape_weight`."""
        return np.asarray(self.distance(*first.T[:, :, None], *second.T[:, None, :], **options))

    def records(self, geometry: Floats) -> NDArray[np.void]:
        """The same memory with named fields, a type for which numba compiles just this shape's code."""
        return geometry.reshape(-1).view(self._record)

    def geometry(self, records: NDArray[np.void]) -> Floats:
        return records.view(np.float64).reshape(len(records), len(self.columns))

    @cached_property
    def _record(self) -> np.dtype[np.void]:
        return np.dtype([(column, np.float64) for column in self.columns], align=True)


POINT = Shape("point", "points", (), point_distance, 0)
BOX = Shape("box", "boxes", ("width", "height"), box_distance, 0.5)
# Rounding can give a sliver of overlap to circles that all but touch, so they count as a little larger.
CIRCLE = Shape("circle", "circles", ("r",), circle_distance, 1 + 1e-6)
SHAPES = {shape.name: shape for shape in (POINT, BOX, CIRCLE)}


def find_shape(name: str) -> Shape:
    require_choice("--shape", name, SHAPES)
    return SHAPES[name]

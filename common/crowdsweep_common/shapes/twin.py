"""Shapes that kernels can measure for themselves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Floats
from crowdsweep_common.shapes.shape import Geometry, Shape


@dataclass(frozen=True)
class Twin:
    """Its formulas read a mark's columns as attributes, and serve NumPy's arrays and the kernels' records alike.

    They use only +, -, *, / and the square root, which every CPU rounds alike.
    """

    columns: tuple[str, ...]
    # Of two marks and a shape_weight.
    distance: Callable[[Any, Any, float], Any]
    # Half the width and half the height of a box around a mark.
    half_extents: Callable[[Any], tuple[Any, Any]]
    # The functions that those call.
    helpers: tuple[Callable[..., Any], ...]
    # The most marks of an image that HDBSCAN walks by scanning. Past about this many, searching is faster.
    most_scanned: int

    def named(self, geometry: Geometry) -> Any:
        return SimpleNamespace(**{name: geometry[..., at] for at, name in enumerate(self.columns)})

    @cached_property
    def record(self) -> np.dtype[np.void]:
        """A type for which numba compiles just this shape's code."""
        return np.dtype([(column, np.float64) for column in self.columns], align=True)

    def records(self, geometry: Geometry) -> NDArray[np.void]:
        """The same memory, as kernels take it."""
        return np.ndarray(len(geometry), self.record, geometry)

    def geometry(self, records: NDArray[np.void]) -> Geometry:
        return records.view(np.float64).reshape(len(records), len(self.columns))


class CompiledShape(Shape):
    """A row of numbers that starts with the centre, and whose mean is that of each column."""

    twin: Twin

    def distance(self, first: Geometry, second: Geometry, shape_weight: float = 1.0) -> Floats:
        return np.asarray(self.twin.distance(self.twin.named(first), self.twin.named(second), shape_weight))

    def bounds(self, geometry: Geometry) -> Floats:
        x, y = geometry.T[:2]
        across, down = self.twin.half_extents(self.twin.named(geometry))
        return np.column_stack([x - across, y - down, x + across, y + down])


def with_twin(shape: Shape) -> CompiledShape:
    """For code that only such shapes reach."""
    assert isinstance(shape, CompiledShape)
    return shape

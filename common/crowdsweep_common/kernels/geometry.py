"""Geometry for kernels, on the marks of `Twin.records`. Each shape's own formulas are compiled in."""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import from_dtype
from numba.extending import overload, register_jitable

from crowdsweep_common.arrays import Floats
from crowdsweep_common.shapes.point import point_distance
from crowdsweep_common.shapes.registry import SHAPES
from crowdsweep_common.shapes.twin import CompiledShape

_INLINE = {"error_model": "numpy", "forceinline": True}
_allow_in_kernels = cache(register_jitable(**_INLINE))


def distance(first: Any, second: Any, shape_weight: float) -> float:
    """The distance between two marks. Only points heed the weight."""
    raise TypeError("distance() runs only inside a kernel.")


def half_extents(mark: Any) -> tuple[float, float]:
    """Half the width and half the height of the box around a mark."""
    raise TypeError("half_extents() runs only inside a kernel.")


def least_distance(mark: Any, boxes: Floats, row: int, shape_weight: float = 1.0) -> float:
    """No mark that lies within this box of a `Forest` is closer."""
    raise TypeError("least_distance() runs only inside a kernel.")


def _shape_of(record: Any) -> CompiledShape:
    shapes = (shape for shape in SHAPES.values() if isinstance(shape, CompiledShape))
    [shape] = (shape for shape in shapes if from_dtype(shape.twin.record) == record)
    for formula in (point_distance, shape.twin.distance, shape.twin.half_extents, *shape.twin.helpers):
        _allow_in_kernels(formula)
    return shape


@overload(distance, jit_options=_INLINE)  # type: ignore[untyped-decorator]
def _distance_for(first, second, shape_weight) -> Callable[..., Any]:  # type: ignore[no-untyped-def]
    formula = _shape_of(first).twin.distance
    return lambda first, second, shape_weight: formula(first, second, shape_weight)


@overload(half_extents, jit_options=_INLINE)  # type: ignore[untyped-decorator]
def _half_extents_for(mark) -> Callable[..., Any]:  # type: ignore[no-untyped-def]
    formula = _shape_of(mark).twin.half_extents
    return lambda mark: formula(mark)


@overload(least_distance, jit_options=_INLINE)  # type: ignore[untyped-decorator]
def _least_distance_for(mark, boxes, row, shape_weight=1.0) -> Callable[..., Any]:  # type: ignore[no-untyped-def]
    def by_length(mark, boxes, row, shape_weight=1.0):  # type: ignore[no-untyped-def]
        x, y = min(max(mark.x, boxes[row, 0]), boxes[row, 2]), min(max(mark.y, boxes[row, 1]), boxes[row, 3])
        return point_distance(mark.x, mark.y, x, y, shape_weight)

    def by_overlap(mark, boxes, row, shape_weight=1.0):  # type: ignore[no-untyped-def]
        across, down = half_extents(mark)
        beside = (mark.x + across < boxes[row, 0]) | (mark.x - across > boxes[row, 2])
        return 1.0 if beside | (mark.y + down < boxes[row, 1]) | (mark.y - down > boxes[row, 3]) else 0.0

    return by_overlap if _shape_of(mark).has_area else by_length

"""Geometry for kernels, on the marks of `Shape.records`. numba picks the formula by the record's fields."""

from collections.abc import Callable
from typing import Any

from numba.extending import overload, register_jitable

from crowdsweep_common.arrays import Floats
from crowdsweep_common.shapes import distances
from crowdsweep_common.shapes.distances import box_distance, circle_distance, point_distance
from crowdsweep_common.shapes.registry import CIRCLE

_CIRCLE_OVERHANG = CIRCLE.overhang

for _formula in (
    point_distance,
    box_distance,
    circle_distance,
    distances.overlap_distance,
    distances.share_in_lens,
    distances.arcsine,
):
    register_jitable(error_model="numpy", forceinline=True)(_formula)


def distance(first: Any, second: Any, shape_weight: float) -> float:
    """The distance between two marks. Only points heed the weight."""
    raise TypeError("distance() runs only inside a kernel.")


def half_extents(mark: Any) -> tuple[float, float]:
    """Half the width and half the height of the box around a mark."""
    raise TypeError("half_extents() runs only inside a kernel.")


def least_distance(mark: Any, boxes: Floats, row: int, shape_weight: float = 1.0) -> float:
    """No mark that lies within this box of a `Forest` is closer."""
    raise TypeError("least_distance() runs only inside a kernel.")


@overload(distance, jit_options={"error_model": "numpy", "forceinline": True})  # type: ignore[untyped-decorator]
def _distance_for(first, second, shape_weight) -> Callable[..., Any]:  # type: ignore[no-untyped-def]
    if "r" in first.fields:
        return lambda first, second, shape_weight: circle_distance(
            first.x, first.y, first.r, second.x, second.y, second.r
        )
    if "width" in first.fields:
        return lambda first, second, shape_weight: box_distance(
            first.x, first.y, first.width, first.height, second.x, second.y, second.width, second.height
        )
    return lambda first, second, shape_weight: point_distance(first.x, first.y, second.x, second.y, shape_weight)


@overload(half_extents, jit_options={"forceinline": True})  # type: ignore[untyped-decorator]
def _half_extents_for(mark) -> Callable[..., Any]:  # type: ignore[no-untyped-def]
    if "r" in mark.fields:
        return lambda mark: (mark.r * _CIRCLE_OVERHANG, mark.r * _CIRCLE_OVERHANG)
    if "width" in mark.fields:
        return lambda mark: (mark.width / 2, mark.height / 2)
    return lambda mark: (0.0, 0.0)


@overload(least_distance, jit_options={"forceinline": True})  # type: ignore[untyped-decorator]
def _least_distance_for(mark, boxes, row, shape_weight=1.0) -> Callable[..., Any]:  # type: ignore[no-untyped-def]
    def to_point(mark, boxes, row, shape_weight=1.0):  # type: ignore[no-untyped-def]
        x, y = min(max(mark.x, boxes[row, 0]), boxes[row, 2]), min(max(mark.y, boxes[row, 1]), boxes[row, 3])
        return point_distance(mark.x, mark.y, x, y, shape_weight)

    def to_shape(mark, boxes, row, shape_weight=1.0):  # type: ignore[no-untyped-def]
        across, down = half_extents(mark)
        beside = (mark.x + across < boxes[row, 0]) | (mark.x - across > boxes[row, 2])
        return 1.0 if beside | (mark.y + down < boxes[row, 1]) | (mark.y - down > boxes[row, 3]) else 0.0

    return to_point if len(mark.fields) == 2 else to_shape

"""A click."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crowdsweep_common.arrays import Floats
from crowdsweep_common.shapes.shape import CompiledShape, Geometry, Twin


def point_distance(x1: Any, y1: Any, x2: Any, y2: Any, shape_weight: float = 1.0) -> Any:
    dx, dy = shape_weight * (x1 - x2), (2 - shape_weight) * (y1 - y2)
    return np.sqrt(dx * dx + dy * dy)


def _distance(first: Any, second: Any, shape_weight: float) -> Any:
    return point_distance(first.x, first.y, second.x, second.y, shape_weight)


class Point(CompiledShape):
    name, plural, columns = "point", "points", ("x", "y")
    has_area, is_position = False, True
    twin = Twin(columns, _distance, lambda mark: (0.0, 0.0), (point_distance,), most_scanned=4000)

    def outlines(self, geometry: Geometry) -> Sequence[Sequence[Floats]]:
        return [[place] for place in geometry[:, None]]


POINT = Point()

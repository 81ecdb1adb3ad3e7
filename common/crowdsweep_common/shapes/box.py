"""An upright box."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crowdsweep_common.arrays import Floats
from crowdsweep_common.shapes.shape import CompiledShape, Geometry, Twin, overlap_distance

UNIT_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) / 2


def _common_length(centre: Any, length: Any, other_centre: Any, other_length: Any) -> Any:
    end = np.minimum(centre + length / 2, other_centre + other_length / 2)
    return np.maximum(end - np.maximum(centre - length / 2, other_centre - other_length / 2), 0.0)


def _distance(first: Any, second: Any, shape_weight: float) -> Any:
    across = _common_length(first.x, first.width, second.x, second.width)
    down = _common_length(first.y, first.height, second.y, second.height)
    return overlap_distance(across * down, first.width * first.height, second.width * second.height)


def _half_extents(mark: Any) -> tuple[Any, Any]:
    return mark.width / 2, mark.height / 2


class Box(CompiledShape):
    name, plural, extents = "box", "boxes", ("width", "height")
    columns = "x", "y", *extents
    twin = Twin(columns, _distance, _half_extents, (_common_length, overlap_distance), most_scanned=1000)

    def outlines(self, geometry: Geometry) -> Sequence[Sequence[Floats]]:
        return [[ring] for ring in geometry[:, None, :2] + UNIT_SQUARE * geometry[:, None, 2:]]


BOX = Box()

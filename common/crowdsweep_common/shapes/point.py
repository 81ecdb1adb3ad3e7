"""A click."""

from collections.abc import Sequence

from crowdsweep_common.arrays import Floats
from crowdsweep_common.shapes.distances import POINT_FORMULAS
from crowdsweep_common.shapes.shape import CompiledShape, Geometry


class Point(CompiledShape):
    name = "point"
    plural = "points"
    formulas = POINT_FORMULAS
    columns = formulas.columns
    has_area = False
    is_position = True

    def outlines(self, geometry: Geometry) -> Sequence[Sequence[Floats]]:
        return [[place] for place in geometry[:, None]]


POINT = Point()

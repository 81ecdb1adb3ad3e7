"""An upright box."""

from collections.abc import Sequence

from crowdsweep_common.arrays import Floats
from crowdsweep_common.shapes.angles import UNIT_SQUARE
from crowdsweep_common.shapes.distances import BOX_FORMULAS
from crowdsweep_common.shapes.shape import CompiledShape, Geometry


class Box(CompiledShape):
    name = "box"
    plural = "boxes"
    formulas = BOX_FORMULAS
    columns = formulas.columns
    extents = ("width", "height")

    def outlines(self, geometry: Geometry) -> Sequence[Sequence[Floats]]:
        rings = geometry[:, None, :2] + UNIT_SQUARE * geometry[:, None, 2:]
        return [[ring] for ring in rings]

    def areas(self, geometry: Geometry) -> Floats:
        return geometry[:, 2] * geometry[:, 3]


BOX = Box()

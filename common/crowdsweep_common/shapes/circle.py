"""Circles, as a centre and a radius. The distance between two, 1 - IoU, is in `distances.py`."""

from collections.abc import Sequence

import numpy as np

from crowdsweep_common.arrays import Floats
from crowdsweep_common.shapes.angles import UNIT_CIRCLE
from crowdsweep_common.shapes.distances import CIRCLE_FORMULAS
from crowdsweep_common.shapes.shape import CompiledShape, Geometry


class Circle(CompiledShape):
    name = "circle"
    plural = "circles"
    formulas = CIRCLE_FORMULAS
    columns = formulas.columns
    extents = ("r",)

    def outlines(self, geometry: Geometry) -> Sequence[Sequence[Floats]]:
        rings = geometry[:, None, :2] + UNIT_CIRCLE * geometry[:, None, 2:]
        return [[ring] for ring in rings]

    def areas(self, geometry: Geometry) -> Floats:
        return np.pi * geometry[:, 2] * geometry[:, 2]


CIRCLE = Circle()

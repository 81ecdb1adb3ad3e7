"""An ellipse, with the radius `rx` along its angle and `ry` across it."""

import numpy as np

from crowdsweep_common.arrays import Floats
from crowdsweep_common.lazy import Memo
from crowdsweep_common.shapes.angles import UNIT_CIRCLE, angle_of, direction, length_of
from crowdsweep_common.shapes.region import Turned, upright
from crowdsweep_common.shapes.shape import Geometry, Members

# Radii that differ by a smaller share than this are those of a circle.
_ROUND = 1e-12


class Ellipse(Turned):
    name = "ellipse"
    plural = "ellipses"
    columns = ("x", "y", "rx", "ry", "angle")
    extents = ("rx", "ry")
    unit = UNIT_CIRCLE
    method = "An object is the mean of its marks' centres, and of the symmetric matrices that make them from a circle."

    def mean(self, members: Members, memo: Memo | None = None, **axes: float) -> Geometry:
        """Such a matrix is a mean radius, and a stretch whose direction is twice the angle."""
        marks = upright(members.geometry)
        stretches = (marks[:, 2:3] - marks[:, 3:4]) / 2 * direction(2 * marks[:, 4])
        x, y, longer, shorter = members.mean_of(marks[:, :4]).T
        stretch = members.mean_of(stretches)
        stretch *= (length_of(stretch) > _ROUND * longer)[:, None]
        # Marks that point different ways make a rounder ellipse.
        lost = (longer - shorter) / 2 - length_of(stretch)
        lost *= lost > _ROUND * longer
        return upright(np.column_stack([x, y, longer - lost, shorter + lost, angle_of(stretch) / 2]))

    def areas(self, geometry: Geometry) -> Floats:
        return np.pi * geometry[:, 2] * geometry[:, 3]


ELLIPSE = Ellipse()

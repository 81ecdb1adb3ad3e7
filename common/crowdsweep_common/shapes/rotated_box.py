"""A box that is turned about its centre, with its width along its angle."""

import numpy as np

from crowdsweep_common.arrays import Floats
from crowdsweep_common.lazy import Memo
from crowdsweep_common.shapes.angles import UNIT_SQUARE, angle_of, direction
from crowdsweep_common.shapes.region import Turned, upright
from crowdsweep_common.shapes.shape import Geometry, Members

_SIDES_SWAPPED = [0, 1, 3, 2]


class RotatedBox(Turned):
    name = "rotated-box"
    plural = "rotated boxes"
    columns = ("x", "y", "width", "height", "angle")
    extents = ("width", "height")
    unit = UNIT_SQUARE
    method = (
        "An object has the circular mean of four times its marks' angles, and the mean of the sides that lie alike."
    )

    def mean(self, members: Members, memo: Memo | None = None, **axes: float) -> Geometry:
        """A quarter turn with the sides swapped gives the same box, which is why the angles count four times."""
        marks = upright(members.geometry)
        angles = angle_of(members.mean_of(direction(4 * marks[:, 4]))) / 4
        is_crosswise = direction(2 * (marks[:, 4] - angles[members.owners]))[:, :1] < 0
        alike = np.where(is_crosswise, marks[:, _SIDES_SWAPPED], marks[:, :4])
        return upright(np.column_stack([members.mean_of(alike), angles]))

    def areas(self, geometry: Geometry) -> Floats:
        return geometry[:, 2] * geometry[:, 3]


ROTATED_BOX = RotatedBox()

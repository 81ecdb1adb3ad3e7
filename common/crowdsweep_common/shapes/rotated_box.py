"""A box that is turned about its centre, with its width along its angle."""

import numpy as np

from crowdsweep_common.lazy import Memo
from crowdsweep_common.shapes.angles import angle_of, direction
from crowdsweep_common.shapes.box import UNIT_SQUARE
from crowdsweep_common.shapes.region import Turned, upright
from crowdsweep_common.shapes.shape import Geometry, Members


class RotatedBox(Turned):
    name, plural, extents = "rotated-box", "rotated boxes", ("width", "height")
    columns, unit = ("x", "y", *extents, "angle"), UNIT_SQUARE
    method = (
        "An object has the circular mean of four times its marks' angles, and the mean of the sides that lie alike."
    )

    def mean(self, members: Members, memo: Memo | None = None, **axes: float) -> Geometry:
        marks = upright(members.geometry)
        angles = angle_of(members.mean_of(direction(4 * marks[:, 4]))) / 4
        crosswise = direction(2 * (marks[:, 4] - angles[members.owners]))[:, :1] < 0
        alike = np.where(crosswise, marks[:, [0, 1, 3, 2]], marks[:, :4])
        return upright(np.column_stack([members.mean_of(alike), angles]))


ROTATED_BOX = RotatedBox()

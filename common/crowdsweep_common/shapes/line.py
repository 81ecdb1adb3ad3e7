"""A straight line between two ends, which is the same line drawn either way."""

from collections.abc import Sequence

import numpy as np

from crowdsweep_common.arrays import Flags, Floats
from crowdsweep_common.lazy import Memo
from crowdsweep_common.shapes.angles import angle_of, direction, length_of
from crowdsweep_common.shapes.shape import Geometry, Members, Shape

# The columns of the same line, drawn from its other end.
_OTHER_WAY = [2, 3, 0, 1]


class Line(Shape):
    name = "line"
    plural = "lines"
    columns = ("x1", "y1", "x2", "y2")
    has_area = False
    method = (
        "The distance between two lines is the mean of those between their ends, paired in the nearer way, and an "
        "object is the mean of its marks' ends, so paired."
    )

    def distance(self, first: Geometry, second: Geometry, shape_weight: float = 1.0) -> Floats:
        return np.minimum(_gap(first, second), _gap(first, second[..., _OTHER_WAY]))

    def mean(self, members: Members, memo: Memo | None = None, **axes: float) -> Geometry:
        """The marks are laid along their main axis for a first mean, with which their ends are then paired."""
        lines = _rightwards(members.geometry)
        dx, dy = (lines[:, 2:] - lines[:, :2]).T
        # A line and its reverse have the same doubled angle, so those can be averaged.
        doubled = members.mean_of(np.column_stack([dx * dx - dy * dy, 2 * dx * dy]))
        cosine, sine = direction(angle_of(doubled) / 2)[members.owners].T
        along_axis = _reversed(lines, dx * cosine + dy * sine < 0)
        first_means = members.mean_of(along_axis)[members.owners]
        paired = _reversed(lines, _gap(lines[:, _OTHER_WAY], first_means) < _gap(lines, first_means))
        return _rightwards(members.mean_of(paired))

    def outlines(self, geometry: Geometry) -> Sequence[Sequence[Floats]]:
        return [[ends] for ends in geometry.reshape(-1, 2, 2)]

    def centres(self, geometry: Geometry) -> Floats:
        return np.asarray((geometry[:, :2] + geometry[:, 2:]) / 2)

    def bounds(self, geometry: Geometry) -> Floats:
        return np.hstack([np.minimum(geometry[:, :2], geometry[:, 2:]), np.maximum(geometry[:, :2], geometry[:, 2:])])

    def moved(self, geometry: Geometry, offsets: Floats) -> Geometry:
        return geometry + np.tile(offsets, 2)

    def measures(self, geometry: Geometry) -> dict[str, Floats]:
        x, y = self.centres(geometry).T
        return {"x": x, "y": y, "length": length_of(geometry[:, 2:] - geometry[:, :2])}


def _gap(first: Geometry, second: Geometry) -> Floats:
    """The mean distance between the ends, paired as they are written."""
    steps = first - second
    return (length_of(steps[..., :2]) + length_of(steps[..., 2:])) / 2


def _reversed(lines: Geometry, which: Flags) -> Geometry:
    return np.where(which[:, None], lines[:, _OTHER_WAY], lines)


def _rightwards(lines: Geometry) -> Geometry:
    """Each line starts at its end with the lesser x, or else the lesser y."""
    x1, y1, x2, y2 = lines.T
    return _reversed(lines, (x2 < x1) | ((x2 == x1) & (y2 < y1)))


LINE = Line()

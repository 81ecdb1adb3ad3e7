"""Shapes whose overlap is that of their outlines, as Shapely finds it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.lazy import LateModule
from crowdsweep_common.shapes.angles import direction
from crowdsweep_common.shapes.edges import Regions, edges_of
from crowdsweep_common.shapes.shape import Built, Geometry, Problem, Shape, overlap_distance

shapely = LateModule("shapely")
# Distances between marks are whole numbers of this many parts, so that a kernel can give the very same as Shapely.
_PARTS = 1e9
# Well above the error of either, for a coordinate of 1.
_ROUNDING = 64 * np.finfo(np.float64).eps
# An extent that is a smaller share of a mark's largest number would be lost in rounding its corners.
_LEAST_SHARE = 1e-12


def region_distance(first: Regions, second: Regions) -> Floats:
    one, other = shapely.bounds(first), shapely.bounds(second)
    meet = ((one[..., :2] < other[..., 2:]) & (other[..., :2] < one[..., 2:])).all(axis=-1)
    overlap = np.zeros(meet.shape)
    overlap[meet] = shapely.area(shapely.intersection(*(side[meet] for side in np.broadcast_arrays(first, second))))
    return np.asarray(overlap_distance(overlap, shapely.area(first), shapely.area(second)))


class Region(Shape):
    def libraries(self) -> dict[str, str]:
        return {"GEOS": shapely.geos_version_string}

    def regions(self, geometry: Geometry) -> Regions:
        """A Shapely polygon for each row of the last axis, and None for a blank."""
        rows = geometry.reshape(-1, len(self.columns))
        regions, drawn = np.full(len(rows), None), ~self.is_blank(rows)
        if drawn.any():
            regions[drawn] = shapely.polygons(np.array([ring for [ring] in self.outlines(rows[drawn])]))
        return regions.reshape(geometry.shape[:-1])

    def bounds(self, geometry: Geometry) -> Floats:
        return np.asarray(shapely.bounds(self.regions(geometry)))

    def distance(self, first: Geometry, second: Geometry, shape_weight: float = 1.0) -> Floats:
        return region_distance(self.regions(first), self.regions(second))

    def between_marks(self, geometry: Geometry, firsts: Integers, seconds: Integers, compiled: bool) -> Floats:
        regions = self.regions(geometry)
        distances, doubtful = np.empty(len(firsts)), np.ones(len(firsts), bool)
        if compiled:
            distances, errors = _estimate(regions, firsts, seconds)
            doubtful = np.rint((distances - errors) * _PARTS) != np.rint((distances + errors) * _PARTS)
        distances[doubtful] = region_distance(regions[firsts[doubtful]], regions[seconds[doubtful]])
        return np.rint(distances * _PARTS) / _PARTS


def _estimate(regions: Regions, firsts: Integers, seconds: Integers) -> tuple[Floats, Floats]:
    """The distances by the kernel, and by how much Shapely's may differ."""
    from crowdsweep_common.shapes.region_kernels import find_overlaps

    overlaps, areas = np.empty(len(firsts)), shapely.area(regions)
    find_overlaps(*edges_of(regions), firsts, seconds, overlaps)
    errors = _ROUNDING * np.abs(shapely.bounds(regions)).max(axis=1) * shapely.length(regions) / areas
    return overlap_distance(overlaps, areas[firsts], areas[seconds]), errors[firsts] + errors[seconds]


class Turned(Region):
    """A figure that is stretched along two axes and then turned: x, y, the two extents, and the angle."""

    # The closed outline for extents of 1.
    unit: Floats

    def build(self, cells: Sequence[NDArray[Any]]) -> Built:
        built, least = super().build(cells), _LEAST_SHARE * np.abs(cells[:4]).max(axis=0)
        text = "is too small, beside the mark's other numbers, to leave it an area"
        return built._replace(problems=[*built.problems, *(Problem(cells[at] < least, at, text) for at in (2, 3))])

    def outlines(self, geometry: Geometry) -> Sequence[Sequence[Floats]]:
        x, y, first, second, angle = upright(geometry).T[..., None]
        along, across, (cosine, sine) = (
            first * self.unit[:, 0],
            second * self.unit[:, 1],
            direction(angle[:, 0]).T[..., None],
        )
        return [
            [ring] for ring in np.stack([x + along * cosine - across * sine, y + along * sine + across * cosine], -1)
        ]


def upright(geometry: Geometry) -> Geometry:
    """The same marks, each written one way: the longer extent first, at an angle above -90 and up to 90.

    With equal extents, the angle is above -45 and up to 45.
    """
    x, y, first, second, angle = geometry.T
    period = np.where(first == second, 90, 180)
    angle = (angle % 180 + 90 * (first < second)).round(10)
    angle = (angle - period * np.ceil(angle / period - 0.5)).round(10) + 0.0
    return np.column_stack([x, y, np.maximum(first, second), np.minimum(first, second), angle])

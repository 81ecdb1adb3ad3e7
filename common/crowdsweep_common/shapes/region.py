"""Shapes whose overlap is that of their outlines, as Shapely finds it: polygons, ellipses and rotated boxes.

An ellipse takes some 10 kB while it is measured, so any number of marks is worked through in batches.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Floats, Integers, starts_of
from crowdsweep_common.lazy import LateModule
from crowdsweep_common.shapes.angles import direction
from crowdsweep_common.shapes.distances import overlap_distance
from crowdsweep_common.shapes.shape import Built, Geometry, Problem, Shape

shapely = LateModule("shapely")
if TYPE_CHECKING:
    from crowdsweep_common.shapes import region_kernels as kernels
else:
    kernels = LateModule("crowdsweep_common.shapes.region_kernels")

# An array of Shapely's polygons and multipolygons.
Regions = NDArray[Any]

_MARKS_AT_ONCE = 2000
# Distances between marks are whole numbers of this many parts, so that a kernel can give the very same as Shapely.
_PARTS = 1e9
# Well above the error of either, for a coordinate of 1.
_ROUNDING = 64 * np.finfo(np.float64).eps
# An extent that is a smaller share of a mark's largest number would be lost in rounding its corners.
_LEAST_SHARE = 1e-12


class Edges(NamedTuple):
    """Regions as kernels take them. Upright edges are left out: the others' ends imply them."""

    # Region i has edges[starts[i]:starts[i + 1]], in the order of their left ends. Their type is `kernels.EDGE`.
    starts: Integers
    edges: NDArray[np.void]


class _Sketch(NamedTuple):
    """What is needed of some marks to find their overlaps without Shapely."""

    edges: Edges
    areas: Floats
    # How far rounding may move any distance from each.
    errors: Floats


class Region(Shape):
    """A shape with an area, whose distance has no formula."""

    def libraries(self) -> dict[str, str]:
        return {"GEOS": shapely.geos_version_string}

    def regions(self, geometry: Geometry) -> Regions:
        """A Shapely polygon for each row of the last axis, and None for a blank."""
        rows = geometry.reshape(-1, len(self.columns))
        drawn = ~self.is_blank(rows)
        regions = np.full(len(rows), None)
        regions[drawn] = self.as_shapely(rows[drawn])
        return regions.reshape(geometry.shape[:-1])

    def distance(self, first: Geometry, second: Geometry, shape_weight: float = 1.0) -> Floats:
        if first.ndim != 2 or first.shape != second.shape:  # Broadcast marks are far fewer than their pairs.
            return region_distance(self.regions(first), self.regions(second))
        distances = np.zeros(len(first))
        for rows in _batches(len(first)):
            distances[rows] = region_distance(self.regions(first[rows]), self.regions(second[rows]))
        return distances

    def between_marks(self, geometry: Geometry, firsts: Integers, seconds: Integers, compiled: bool) -> Floats:
        """Rounded to 9 decimals. The pairs are taken in blocks, each of which joins two batches of marks."""
        blocks = firsts.astype(np.int64) // _MARKS_AT_ONCE * len(geometry) + seconds // _MARKS_AT_ONCE
        order = np.argsort(blocks, kind="stable")
        block_starts = np.flatnonzero(np.diff(blocks[order], prepend=-1)).tolist()
        distances = np.zeros(len(firsts))
        for start, end in pairwise([*block_starts, len(order)]):
            pairs = order[start:end]
            rows, places = np.unique([firsts[pairs], seconds[pairs]], return_inverse=True)
            distances[pairs] = self._measure_block(geometry[rows], places.reshape(2, -1), compiled)
        return np.rint(distances * _PARTS) / _PARTS

    def _measure_block(self, geometry: Geometry, pairs: Integers, compiled: bool) -> Floats:
        """Shapely is asked only where its distance and the kernel's could round differently."""
        if not compiled:
            return self._ask_shapely(geometry, pairs)
        firsts, seconds = pairs
        sketch = self._sketch(geometry)
        overlaps = np.zeros(len(firsts))
        kernels.find_overlaps(sketch.edges.starts, sketch.edges.edges, firsts, seconds, overlaps)
        distances: Floats = overlap_distance(overlaps, sketch.areas[firsts], sketch.areas[seconds])
        errors = sketch.errors[firsts] + sketch.errors[seconds]
        doubtful = np.rint((distances - errors) * _PARTS) != np.rint((distances + errors) * _PARTS)
        distances[doubtful] = self._ask_shapely(geometry, pairs[:, doubtful])
        return distances

    def _ask_shapely(self, geometry: Geometry, pairs: Integers) -> Floats:
        rows, places = np.unique(pairs, return_inverse=True)
        firsts, seconds = self.regions(geometry[rows])[places.reshape(2, -1)]
        return region_distance(firsts, seconds)

    def _sketch(self, geometry: Geometry) -> _Sketch:
        regions = self.regions(geometry)
        areas = shapely.area(regions)
        largest_coordinates = np.abs(shapely.bounds(regions)).max(axis=1)
        return _Sketch(edges_of(regions), areas, _ROUNDING * largest_coordinates * shapely.length(regions) / areas)


class Turned(Region):
    """A figure that is stretched along two axes and then turned: x, y, the two extents, and the angle."""

    # The closed outline for extents of 1. It runs from +x towards +y, around the origin, and is convex.
    unit: Floats

    def build(self, cells: Sequence[NDArray[Any]]) -> Built:
        built = super().build(cells)
        least = _LEAST_SHARE * np.abs(cells[:4]).max(axis=0)
        for column in (2, 3):
            text = "is too small, beside the mark's other numbers, to leave it an area"
            built.problems.append(Problem(cells[column] < least, column, text))
        return built

    def outlines(self, geometry: Geometry) -> Sequence[Sequence[Floats]]:
        return [[ring] for ring in np.stack(self._vertices(geometry), -1)]

    def as_shapely(self, geometry: Geometry) -> Regions:
        return np.asarray(shapely.polygons(np.stack(self._vertices(geometry), -1)))

    def bounds(self, geometry: Geometry) -> Floats:
        bounds = np.zeros((len(geometry), 4))
        for rows in _batches(len(geometry)):
            x, y = self._vertices(geometry[rows])
            bounds[rows] = np.column_stack([x.min(axis=1), y.min(axis=1), x.max(axis=1), y.max(axis=1)])
        return bounds

    def _vertices(self, geometry: Geometry) -> tuple[Floats, Floats]:
        """The x and the y of each mark's outline, each of shape (marks, vertices)."""
        x, y, longer, shorter, angle = upright(geometry).T[..., None]
        cosine, sine = direction(angle[:, 0]).T[..., None]
        along = longer * self.unit[:, 0]
        across = shorter * self.unit[:, 1]
        return x + along * cosine - across * sine, y + along * sine + across * cosine

    def _sketch(self, geometry: Geometry) -> _Sketch:
        """All outlines have as many vertices, so this needs no Shapely objects, and is several times as fast."""
        x, y = self._vertices(geometry)
        signs = np.sign(np.diff(x))
        by_left_end = np.argsort(np.minimum(x[:, :-1], x[:, 1:]))
        tails = (by_left_end + len(self.unit) * np.arange(len(geometry))[:, None]).ravel()
        edges = _edges_from(x.ravel(), y.ravel(), tails[np.take_along_axis(signs, by_left_end, 1).ravel() != 0])

        unit_x, unit_y = self.unit.T
        unit_area = (unit_x[:-1] * unit_y[1:] - unit_x[1:] * unit_y[:-1]).sum() / 2
        areas = unit_area * geometry[:, 2] * geometry[:, 3]
        largest_coordinates = np.maximum(np.abs(x).max(axis=1), np.abs(y).max(axis=1))
        most_perimeters = 2 * np.ptp(unit_x) * (geometry[:, 2] + geometry[:, 3])
        errors = _ROUNDING * largest_coordinates * most_perimeters / areas
        return _Sketch(Edges(starts_of(np.count_nonzero(signs, axis=1)), edges), areas, errors)


def upright(geometry: Geometry) -> Geometry:
    """The same turned figures, each written one way: the longer extent first, at an angle above -90 and up to 90.

    With equal extents, the angle is above -45 and up to 45.
    """
    x, y, first, second, angle = geometry.T
    period = np.where(first == second, 90, 180)
    angle = (angle % 180 + 90 * (first < second)).round(10)
    angle = (angle - period * np.ceil(angle / period - 0.5)).round(10) + 0.0
    return np.column_stack([x, y, np.maximum(first, second), np.minimum(first, second), angle])


def region_distance(first: Regions, second: Regions) -> Floats:
    """1 - IoU. The two broadcast, and only the pairs whose bounds meet are intersected."""
    first_bounds = shapely.bounds(first)
    second_bounds = shapely.bounds(second)
    meet_along = (first_bounds[..., :2] < second_bounds[..., 2:]) & (second_bounds[..., :2] < first_bounds[..., 2:])
    meet = meet_along.all(axis=-1)
    firsts, seconds = (side[meet] for side in np.broadcast_arrays(first, second))
    areas = np.zeros(len(firsts))
    for pairs in _batches(len(firsts)):
        areas[pairs] = shapely.area(shapely.intersection(firsts[pairs], seconds[pairs]))
    overlaps = np.zeros(meet.shape)
    overlaps[meet] = areas
    return np.asarray(overlap_distance(overlaps, shapely.area(first), shapely.area(second)))


def rings_of(regions: Regions) -> tuple[Regions, Integers]:
    """The rings of some regions, each with its region on its left if y runs upwards; and the region of each."""
    parts, region_of_part = shapely.get_parts(shapely.orient_polygons(regions), return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    return rings, region_of_part[part_of_ring]


def edges_of(regions: Regions) -> Edges:
    rings, region_of_ring = rings_of(regions)
    vertices, ring_of_vertex = shapely.get_coordinates(rings, return_index=True)
    x, y = vertices.T
    tails = np.flatnonzero((np.diff(ring_of_vertex) == 0) & (np.diff(x) != 0))
    owners = region_of_ring[ring_of_vertex[tails]]
    order = np.lexsort((np.minimum(x[tails], x[tails + 1]), owners))
    return Edges(starts_of(np.bincount(owners, minlength=len(regions))), _edges_from(x, y, tails[order]))


def _edges_from(x: Floats, y: Floats, tails: Integers) -> NDArray[np.void]:
    """The edges that lead from these vertices to the next ones."""
    is_rightwards = x[tails + 1] > x[tails]
    lefts = tails + ~is_rightwards
    rights = tails + is_rightwards
    edges = np.zeros(len(tails), kernels.EDGE)
    edges["left"] = x[lefts]
    edges["left_y"] = y[lefts]
    edges["right"] = x[rights]
    edges["right_y"] = y[rights]
    edges["sign"] = rights - lefts
    return edges


def _batches(count: int) -> Iterator[slice]:
    return (slice(first, first + _MARKS_AT_ONCE) for first in range(0, count, _MARKS_AT_ONCE))

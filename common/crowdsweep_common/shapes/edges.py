"""Regions as their edges, which is how kernels take them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Integers, starts_of
from crowdsweep_common.lazy import LateModule

shapely = LateModule("shapely")
# Of Shapely's polygons and multipolygons.
Regions = NDArray[Any]
# It runs from left to right. Going towards +y across it, one enters the region if the sign is 1, and leaves it if -1.
EDGE = np.dtype([(name, np.float64) for name in ("left", "left_y", "right", "right_y", "sign")], align=True)


class Edges(NamedTuple):
    # Region i has edges[starts[i]:starts[i + 1]], in the order of their left ends.
    starts: Integers
    edges: NDArray[np.void]


def rings_of(regions: Regions) -> tuple[Regions, Integers]:
    """Each with the region on its left, if y runs upwards; and the region of each."""
    parts, owners = shapely.get_parts(shapely.orient_polygons(regions), return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    return rings, owners[part_of_ring]


def edges_of(regions: Regions) -> Edges:
    """Upright edges are left out: the others' ends imply them."""
    rings, owners = rings_of(regions)
    vertices, ring_of_vertex = shapely.get_coordinates(rings, return_index=True)
    signs = np.sign(np.diff(vertices[:, 0]))
    firsts = np.flatnonzero((np.diff(ring_of_vertex) == 0) & (signs != 0))
    signs, owners = signs[firsts], owners[ring_of_vertex[firsts]]
    table = np.column_stack([vertices[firsts + (signs < 0)], vertices[firsts + (signs > 0)], signs])
    in_order = table[np.lexsort((table[:, 0], owners))]
    return Edges(starts_of(np.bincount(owners, minlength=len(regions))), in_order.reshape(-1).view(EDGE))

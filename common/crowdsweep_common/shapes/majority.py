"""The region that at least so many of some regions cover.

Cutting them all against each other makes thousands of faces. So a kernel finds the one contour that matters, and
Shapely only fills it.
"""

from typing import Any

import numpy as np
import shapely

from crowdsweep_common.arrays import Floats
from crowdsweep_common.shapes.edges import Regions, edges_of
from crowdsweep_common.shapes.region_kernels import Strip, trace_contour

# A face with less than this share of the largest's area comes of rounding.
_SPECK = 1e-10


def covered_by(least: int, regions: Regions) -> Any:
    """It may be empty."""
    faces = shapely.get_parts(shapely.polygonize([shapely.node(shapely.MultiLineString(_contour(least, regions)))]))
    areas = shapely.area(faces)
    faces = faces[areas > _SPECK * areas.max(initial=0)]
    depths = shapely.intersects(regions[:, None], shapely.point_on_surface(faces)).sum(axis=0)
    return shapely.normalize(shapely.simplify(shapely.union_all(faces[depths >= least]), 0))


def _contour(least: int, regions: Regions) -> list[Floats]:
    """Closed paths. Each turn has one partner along its edge, and another straight above or below it."""
    turns = _turns(least, regions)
    along, upright = np.empty((2, len(turns)), np.int64)
    for partners, order in ((along, turns[:, 2].argsort(kind="stable")), (upright, np.lexsort(turns.T[1::-1]))):
        partners[order] = order.reshape(-1, 2)[:, ::-1].ravel()
    paths, unvisited, upwards = [], dict(enumerate(along.tolist())), upright.tolist()
    for first in range(len(turns)):
        path = [first]
        while path[-1] in unvisited:
            del unvisited[end := unvisited.pop(path[-1])]
            path += [end, upwards[end]]
        if len(path) > 3:
            paths.append(turns[path, :2])
    return paths


def _turns(least: int, regions: Regions) -> Floats:
    edges = edges_of(regions).edges
    edges, xs, room = edges[edges["left"].argsort(kind="stable")], np.union1d(edges["left"], edges["right"]), len(edges)
    while True:
        turns = np.empty((room := 4 * room, 3))
        near, far = np.empty((2, len(edges)))
        strip = Strip(np.empty(len(edges), np.int64), near, far, np.zeros(len(edges), bool))
        if (count := trace_contour(edges, xs, least, strip, turns)) <= room:
            return turns[:count]

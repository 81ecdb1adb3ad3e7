"""An outline, perhaps with holes or in several parts. Its geometry is one cell: a valid Shapely polygon."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Flags, Floats, Integers, starts_of
from crowdsweep_common.grid import Axis
from crowdsweep_common.lazy import LateModule, Memo
from crowdsweep_common.shapes.region import Region, Regions, edges_of, region_distance, rings_of
from crowdsweep_common.shapes.shape import MAX_COORDINATE, MIN_EXTENT, Built, Geometry, Members, Problem

shapely = LateModule("shapely")
if TYPE_CHECKING:
    from crowdsweep_common.shapes import region_kernels as kernels
else:
    kernels = LateModule("crowdsweep_common.shapes.region_kernels")

MAX_VERTICES = 50_000
# The most volunteers who vote on one outline, whose cost grows as the square of their number.
MOST_VOTERS = 200

_USUAL_SHARE = 0.5
OUTLINE_SHARE = Axis(
    "outline_share",
    "An outline is the region that more than this share of its volunteers drew",
    neutral=_USUAL_SHARE,
    below=1,
    closed=True,
    keeps_point=True,
)

# A region with less than this share of the median drawing's area is a sliver.
_SLIVER = 0.1
# A face with less than this share of the largest's area comes of rounding.
_SPECK = 1e-10
_WKT_POLYGON = re.compile(r"\s*(MULTI)?POLYGON", re.IGNORECASE)


class Polygon(Region):
    name = "polygon"
    plural = "polygons"
    columns = ("polygon",)
    is_text = True
    axes = (OUTLINE_SHARE,)
    objective = "PQ"
    method = (
        "An object's outline is the region that more than outline_share (unless stated, half) of its volunteers drew "
        f"(of {MOST_VOTERS} of them, where there are more) or, where that is empty or a sliver, the drawing that is "
        "nearest to the others."
    )

    def mean(self, members: Members, memo: Memo | None = None, **axes: float) -> Geometry:
        share = axes.get(OUTLINE_SHARE.name, _USUAL_SHARE)
        order = members.owners.argsort(kind="stable")
        all_drawings = members.geometry[order, 0]
        all_voters = order if members.voters is None else members.voters[order]
        starts = starts_of(np.bincount(members.owners)).tolist()
        objects = [(all_drawings[start:end], all_voters[start:end]) for start, end in pairwise(starts)]

        # An array of Shapely objects holds their addresses. The memo keeps the drawings too, so that no other can
        # come to have one of those.
        def work_out(places: list[int]) -> list[tuple[Any, Regions]]:
            new_objects = [objects[place] for place in places]
            return [(_outline(drawings, voters, share), drawings) for drawings, voters in new_objects]

        keys = [(share, drawings.tobytes(), voters.tobytes()) for drawings, voters in objects]
        results = (memo or Memo(0))(keys, work_out)
        return np.array([outline for outline, _ in results], object).reshape(-1, 1)

    def regions(self, geometry: Geometry) -> Regions:
        return geometry[..., 0]

    def outlines(self, geometry: Geometry) -> Sequence[Sequence[Floats]]:
        paths: list[list[Floats]] = [[] for _ in geometry]
        rings, owners = rings_of(geometry[:, 0])
        for ring, owner in zip(rings, owners, strict=True):
            paths[owner].append(shapely.get_coordinates(ring))
        return paths

    def centres(self, geometry: Geometry) -> Floats:
        centroids = shapely.centroid(geometry[:, 0])
        return np.ascontiguousarray(shapely.bounds(centroids)[:, :2])

    def moved(self, geometry: Geometry, offsets: Floats) -> Geometry:
        vertex_counts = shapely.get_num_coordinates(geometry[:, 0])
        steps = np.broadcast_to(offsets, (len(geometry), 2)).repeat(vertex_counts, axis=0)
        moved = shapely.transform(geometry, lambda vertices: vertices + steps)
        _repair(moved)  # Rounding can push a vertex across an edge that it all but touched.
        return np.asarray(moved)

    def build(self, cells: Sequence[NDArray[Any]]) -> Built:
        [texts] = cells
        is_given = np.array([text is not None for text in texts], bool)
        is_too_long = np.array([(text or "").count(",") > MAX_VERTICES for text in texts], bool)
        is_parsed = np.array([bool(_WKT_POLYGON.match(text or "")) for text in texts], bool) & ~is_too_long
        regions = np.full(len(texts), None)
        with np.errstate(all="ignore"):  # GEOS reads "nan" and "inf" as numbers.
            regions[is_parsed] = shapely.force_2d(shapely.from_wkt(texts[is_parsed], on_invalid="fix"))
        is_unread = is_given & shapely.is_missing(regions)

        vertices, owners = shapely.get_coordinates(regions, return_index=True)
        is_wild = np.zeros(len(texts), bool)
        is_wild[owners[~(np.abs(vertices) <= MAX_COORDINATE).all(axis=1)]] = True
        regions[is_wild] = None

        is_repaired = _repair(regions)
        is_flat = shapely.area(regions) < MIN_EXTENT**2
        problems = [
            Problem(is_too_long, 0, f"has more vertices than the limit of {MAX_VERTICES:,}"),
            Problem(is_unread, 0, "is not a polygon in WKT, such as POLYGON ((0 0, 4 0, 4 3, 0 0))"),
            Problem(is_wild, 0, f"has a coordinate that is not a number, or is past the limit of {MAX_COORDINATE:g}"),
            Problem(is_flat, 0, "is an outline with no area"),
        ]
        return Built(regions[:, None], problems, is_repaired & ~is_flat)

    def cells(self, geometry: Geometry) -> dict[str, NDArray[Any]]:
        return {"polygon": shapely.to_wkt(geometry[:, 0], rounding_precision=-1)}

    def measures(self, geometry: Geometry) -> dict[str, Floats]:
        x, y = self.centres(geometry).T
        return {"x": x, "y": y, "area": self.areas(geometry)}

    def blanks(self, rows: int) -> Geometry:
        return np.full((rows, 1), None)

    def is_blank(self, geometry: Geometry) -> Flags:
        return np.asarray(shapely.is_missing(geometry[:, 0]))

    def as_shapely(self, geometry: Geometry) -> Regions:
        return geometry[:, 0]

    def as_geojson(self, geometry: Geometry) -> list[dict[str, Any]]:
        return [region.__geo_interface__ for region in shapely.orient_polygons(geometry[:, 0])]

    def packed(self, geometry: Geometry) -> NDArray[Any]:
        collection = shapely.GeometryCollection(list(geometry[:, 0]))
        return np.frombuffer(shapely.to_wkb(collection, byte_order=1), np.uint8)

    def unpacked(self, stored: NDArray[Any]) -> Geometry:
        return np.asarray(shapely.get_parts(shapely.from_wkb(stored.tobytes()))[:, None])


POLYGON = Polygon()


def _repair(regions: Regions) -> Flags:
    """Make valid, in place, the regions that cross themselves. Gives which those were."""
    is_faulty = ~shapely.is_valid(regions) & ~shapely.is_missing(regions)
    regions[is_faulty] = shapely.make_valid(regions[is_faulty], method="structure", keep_collapsed=False)
    return np.asarray(is_faulty)


# One outline from many


def _outline(drawings: Regions, voters: Integers, share: float) -> Any:
    """The region that more than this share of the voters drew or, if that is a sliver, the medoid of the drawings."""
    if len(drawings) > MOST_VOTERS:
        on_panel = np.isin(voters, _panel(np.unique(voters)))
        drawings = drawings[on_panel]
        voters = voters[on_panel]
    by_voter = [drawings[voters == voter] for voter in dict.fromkeys(voters.tolist())]
    regions = np.array([own[0] if len(own) == 1 else shapely.union_all(own) for own in by_voter])
    if len(regions) == 1:
        return regions[0]
    least_votes = math.floor(round(share * len(regions), 9)) + 1
    outline = covered_by(least_votes, regions)
    if outline.area >= _SLIVER * np.median(shapely.area(drawings)):
        return outline
    candidates = _panel(drawings)
    total_distances = region_distance(candidates[:, None], candidates).sum(axis=1)
    return candidates[total_distances.round(9).argmin()]


def _panel(items: NDArray[Any]) -> NDArray[Any]:
    """All of them, or else MOST_VOTERS that are spread evenly among them."""
    size = min(len(items), MOST_VOTERS)
    return items[np.arange(size) * len(items) // size]


def covered_by(least: int, regions: Regions) -> Any:
    """The region that at least so many of these cover. It may be empty.

    Cutting them all against each other makes thousands of faces. So a kernel finds the one contour that matters, and
    Shapely only fills it.
    """
    contour = shapely.node(shapely.MultiLineString(_join_turns(_find_turns(least, regions))))
    faces = shapely.get_parts(shapely.polygonize([contour]))
    areas = shapely.area(faces)
    faces = faces[areas > _SPECK * areas.max(initial=0)]
    depths = shapely.intersects(regions[:, None], shapely.point_on_surface(faces)).sum(axis=0)
    covered = shapely.union_all(faces[depths >= least])
    return shapely.normalize(shapely.simplify(covered, 0))


def _find_turns(least: int, regions: Regions) -> Floats:
    """The x, the y and the edge of each place where the contour joins an edge or leaves it."""
    edges = edges_of(regions).edges
    edges = edges[edges["left"].argsort(kind="stable")]
    xs = np.union1d(edges["left"], edges["right"])
    room = 4 * len(edges)
    while True:
        turns = np.empty((room, 3))
        count = kernels.trace_contour(edges, xs, least, kernels.make_strip(len(edges)), turns)
        if count <= room:
            return turns[:count]
        room = count


def _join_turns(turns: Floats) -> list[Floats]:
    """Closed paths. Each turn has one partner along its edge, and another straight above or below it."""
    x, y, edge = turns.T
    unvisited = dict(enumerate(_pair_off(edge.argsort(kind="stable"))))
    upright_partners = _pair_off(np.lexsort((y, x)))
    paths = []
    for first in range(len(turns)):
        path = [first]
        while path[-1] in unvisited:
            other_end = unvisited.pop(path[-1])
            del unvisited[other_end]
            path += [other_end, upright_partners[other_end]]
        if len(path) > 3:
            paths.append(turns[path, :2])
    return paths


def _pair_off(order: Integers) -> list[int]:
    """Each item's partner, when the first two in this order are a pair, and so on."""
    partners = np.zeros(len(order), np.int64)
    partners[order[::2]] = order[1::2]
    partners[order[1::2]] = order[::2]
    return list(partners.tolist())

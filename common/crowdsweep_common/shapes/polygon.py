"""An outline, perhaps with holes or in several parts. Its geometry is one cell: a valid Shapely polygon."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Flags, Floats, Integers, starts_of
from crowdsweep_common.grid import Axis
from crowdsweep_common.lazy import LateModule, Memo
from crowdsweep_common.shapes.edges import Regions, rings_of
from crowdsweep_common.shapes.region import Region, region_distance
from crowdsweep_common.shapes.shape import MAX_COORDINATE, MIN_EXTENT, Built, Geometry, Members, Problem

shapely = LateModule("shapely")
MAX_VERTICES = 50_000
OUTLINE_SHARE = Axis(
    "outline_share",
    "An outline is the region that more than this share of its volunteers drew",
    neutral=0.5,
    below=1,
    closed=True,
    keeps_point=True,
)
# A region with less than this share of the median drawing's area is a sliver.
_SLIVER = 0.1
_POLYGON = re.compile(r"\s*(MULTI)?POLYGON", re.IGNORECASE)


class Polygon(Region):
    name, plural, columns = "polygon", "polygons", ("polygon",)
    is_text, axes, objective = True, (OUTLINE_SHARE,), "PQ"
    method = (
        "An object's outline is the region that more than outline_share (unless stated, half) of its volunteers drew "
        "or, where that is empty or a sliver, the drawing that is nearest to the others."
    )

    def build(self, cells: Sequence[NDArray[Any]]) -> Built:
        [texts] = cells
        given = np.array([text is not None for text in texts], bool)
        too_long = np.array([(text or "").count(",") > MAX_VERTICES for text in texts], bool)
        tried = np.array([bool(_POLYGON.match(text or "")) for text in texts], bool) & ~too_long
        regions = np.full(len(texts), None)
        with np.errstate(all="ignore"):  # GEOS reads "nan" and "inf" as numbers.
            regions[tried] = shapely.force_2d(shapely.from_wkt(texts[tried], on_invalid="fix"))
        unread, wild = given & shapely.is_missing(regions), np.zeros(len(texts), bool)
        vertices, owners = shapely.get_coordinates(regions, return_index=True)
        wild[owners[~(np.abs(vertices) <= MAX_COORDINATE).all(axis=1)]] = True
        regions[wild] = None
        faulty = ~shapely.is_valid(regions) & ~shapely.is_missing(regions)
        regions[faulty] = shapely.make_valid(regions[faulty], method="structure", keep_collapsed=False)
        flat = shapely.area(regions) < MIN_EXTENT**2
        problems = [
            Problem(too_long, 0, f"has more vertices than the limit of {MAX_VERTICES:,}"),
            Problem(unread, 0, "is not a polygon in WKT, such as POLYGON ((0 0, 4 0, 4 3, 0 0))"),
            Problem(wild, 0, f"has a coordinate that is not a number, or is past the limit of {MAX_COORDINATE:g}"),
            Problem(flat, 0, "is an outline with no area"),
        ]
        return Built(regions[:, None], problems, faulty & ~flat)

    def cells(self, geometry: Geometry) -> dict[str, NDArray[Any]]:
        return {"polygon": shapely.to_wkt(geometry[:, 0], rounding_precision=-1)}

    def measures(self, geometry: Geometry) -> dict[str, Floats]:
        x, y = self.centres(geometry).T
        return {"x": x, "y": y, "area": shapely.area(geometry[:, 0])}

    def as_geojson(self, geometry: Geometry) -> list[dict[str, Any]]:
        return [region.__geo_interface__ for region in shapely.orient_polygons(geometry[:, 0])]

    def packed(self, geometry: Geometry) -> NDArray[Any]:
        return np.frombuffer(shapely.to_wkb(shapely.GeometryCollection(list(geometry[:, 0])), byte_order=1), np.uint8)

    def unpacked(self, stored: NDArray[Any]) -> Geometry:
        return np.asarray(shapely.get_parts(shapely.from_wkb(stored.tobytes()))[:, None])

    def blanks(self, rows: int) -> Geometry:
        return np.full((rows, 1), None)

    def is_blank(self, geometry: Geometry) -> Flags:
        return np.asarray(shapely.is_missing(geometry[:, 0]))

    def regions(self, geometry: Geometry) -> Regions:
        return geometry[..., 0]

    def centres(self, geometry: Geometry) -> Floats:
        return np.ascontiguousarray(shapely.bounds(shapely.centroid(geometry[:, 0]))[:, :2])

    def outlines(self, geometry: Geometry) -> Sequence[Sequence[Floats]]:
        paths: list[list[Floats]] = [[] for _ in geometry]
        for ring, owner in zip(*rings_of(geometry[:, 0]), strict=True):
            paths[owner].append(shapely.get_coordinates(ring))
        return paths

    def moved(self, geometry: Geometry, offsets: Floats) -> Geometry:
        steps = np.broadcast_to(offsets, (len(geometry), 2)).repeat(shapely.get_num_coordinates(geometry[:, 0]), axis=0)
        moved = shapely.transform(geometry, lambda vertices: vertices + steps)
        # Rounding can push a vertex across an edge that it all but touched.
        faulty = ~shapely.is_valid(moved)
        moved[faulty] = shapely.make_valid(moved[faulty], method="structure", keep_collapsed=False)
        return np.asarray(moved)

    def mean(self, members: Members, memo: Memo | None = None, **axes: float) -> Geometry:
        share, order = axes.get(OUTLINE_SHARE.name, OUTLINE_SHARE.neutral), members.owners.argsort(kind="stable")
        voters = order if members.voters is None else members.voters[order]
        drawings, starts = members.geometry[order, 0], starts_of(np.bincount(members.owners)).tolist()
        objects = [(drawings[own], voters[own]) for own in map(slice, starts, starts[1:])]
        # An array of objects holds their addresses. The memo keeps them too, so no other can come to have one.
        keys = [(share, own.tobytes(), whose.tobytes()) for own, whose in objects]
        found = (memo or Memo(0))(keys, lambda new: [(_outline(*objects[at], share), objects[at]) for at in new])
        return np.array([outline for outline, _ in found], object).reshape(-1, 1)


def _outline(drawings: Regions, voters: Integers, share: Any) -> Any:
    from crowdsweep_common.shapes.majority import covered_by

    by_voter = [drawings[voters == voter] for voter in dict.fromkeys(voters.tolist())]
    regions = np.array([own[0] if len(own) == 1 else shapely.union_all(own) for own in by_voter])
    if len(regions) == 1:
        return regions[0]
    outline = covered_by(math.floor(round(share * len(regions), 9)) + 1, regions)
    if outline.area >= _SLIVER * np.median(shapely.area(drawings)):
        return outline
    return drawings[region_distance(drawings[:, None], drawings).sum(axis=1).round(9).argmin()]


POLYGON = Polygon()

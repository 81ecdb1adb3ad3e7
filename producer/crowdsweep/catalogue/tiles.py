"""Tiles: images that were cut from one large scene, often so that they overlap. Each object must count just once.

Marks are grouped tile by tile. Then every place has one *owner*: of the tiles that someone viewed, the one that it lies
deepest inside. An object counts only on its owner. Near the boundary between two owners, the crowd may put one object
on either side, and a large one may be cut in two. Such sightings are linked, and count once together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import shapely
from numpy.typing import NDArray

from crowdsweep.catalogue.tile_kernels import find_owners
from crowdsweep.reading.image_names import matches
from crowdsweep.reading.tiles import TileTable
from crowdsweep.writing.maps import geo_library
from crowdsweep_common.arrays import Flags, Floats, Integers, starts_of
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.shapes.shape import Geometry, Shape
from crowdsweep_common.study.marks import Marks

# A mark may lie outside its tile by this share of the tile's size.
_FARTHEST_OUTSIDE = 0.25
# In pixels. A place is moved at least this far into its tile, so that a tile which only touches it is never the owner.
_JUST_INSIDE = 1e-3
# A drawing may stop short of a border that cuts it: by a pixel, and by this share of its own size.
_SLACK_OF_AREAS = 0.05
# Two sightings are of one thing from this IoU, as far as both were seen.
_LEAST_OVERLAP = 0.5
# An outline goes on in another if that covers this share of its end.
_LEAST_COVERED = 0.8
# Whether overlapping tiles show the same objects is judged from this many.
_FEWEST_COMPARED = 10
_MOST_COMPARED = 200
# Bounds are rows of the least x and y, then the greatest.
_OUTWARDS = np.array([-1, -1, 1, 1])


class Sightings(NamedTuple):
    """What becomes of the objects that were found tile by tile."""

    # Whether each is the one sighting of its thing that counts.
    counted: Flags
    # The rows of all the sightings of a thing, by the row of the one that counts, where a border has cut that one.
    parts: dict[int, list[int]]


@dataclass(frozen=True, eq=False)
class Tiles:
    """Where the images of a study lie. Each array has a row for each image, in the order of `Marks.names`."""

    scene_names: tuple[str, ...]
    # Each scene's coordinate reference system, as a pyproj.CRS, or None.
    systems: tuple[Any, ...]
    scenes: Integers
    # (images, 2): the width and the height, in pixels.
    sizes: Floats
    # (images, 2, 3): each matrix takes a pixel's (x, y, 1) to its place in the scene.
    to_scene: Floats
    # Further columns of the table of tiles.
    fields: dict[str, list[str]]

    @classmethod
    def of(cls, table: TileTable, marks: Marks) -> Self:
        """The tiles of these marks' images, checked."""
        rows = _rows_of(table, marks.names)
        _check_places(table, rows)
        _check_marks(table, rows, marks)
        scene_names, scenes = np.unique(np.array(table.scenes, object)[rows], return_inverse=True)
        fields = {name: [values[row] for row in rows.tolist()] for name, values in table.fields.items()}
        systems = _systems(table, rows, scenes)
        return cls(tuple(scene_names), systems, scenes, table.sizes[rows], table.to_scene[rows], fields)

    def in_scene(self, images: Integers, pixels: Floats) -> Floats:
        """The scene's x and y of each (x, y) on an image."""
        return _transformed(self.to_scene, images, pixels)

    def scene_areas(self, images: Integers, areas: Floats) -> Floats:
        return np.asarray(areas * np.abs(np.linalg.det(self.to_scene[:, :, :2]))[images])

    def scene_geometry(self, images: Integers, drawn: NDArray[Any]) -> NDArray[Any]:
        """From Shapely geometries in the pixels of their images, to the same in the scene."""
        return _moved(self.to_scene, images, drawn)

    def owns(self, images: Integers, pixels: Floats) -> Flags:
        """Whether each image is the owner of this (x, y) on it."""
        return np.asarray(self.owners(images, pixels) == images)

    def owners(self, images: Integers, pixels: Floats) -> Integers:
        return self._owners_and_leads(images, pixels)[0]

    @cached_property
    def overlap(self) -> Flags:
        """Whether each image shares more than an edge with another."""
        tiles, others = self._neighbours
        common = _intersection(self._bounds[tiles], self._bounds[others])
        shares_area = (common[:, 2:] - common[:, :2] > 2 * self._pixel_sizes[tiles, None]).all(axis=1)
        return np.asarray(np.bincount(tiles[shares_area], minlength=len(self.sizes)) > 0)

    def count_once(
        self, images: Integers, shape: Shape, geometry: Geometry, reach: float, claims: Integers | None = None
    ) -> Sightings:
        """Which of these objects count. Two points or lines within `reach` pixels may be one thing.

        Of one thing's sightings, that with the highest of the `claims` stands for it. They never change the count.
        """
        centres = shape.centres(geometry)
        owners, leads = self._owners_and_leads(images, centres)
        is_own = owners == images
        bounds = shape.bounds(geometry)
        widths = bounds[:, 2] - bounds[:, 0]
        heights = bounds[:, 3] - bounds[:, 1]
        slack = np.full(len(images), reach)
        if shape.has_area:
            slack = 1 + _SLACK_OF_AREAS * np.sqrt(widths * heights)
        to_far_corner = np.maximum(centres - bounds[:, :2], bounds[:, 2:] - centres)
        radii = (np.hypot(*to_far_corner.T) + slack) * self._pixel_sizes[images]
        near = np.flatnonzero(np.abs(leads) <= radii)

        on_plane = _outer_bounds(self._to_plane, images[near], bounds[near])
        slack = slack[near] * self._pixel_sizes[images[near]]
        seen_to = self._seen_to(images[near], on_plane, slack)
        outlines = None
        if shape.has_area and shape.is_text:
            outlines = shapely.make_valid(_moved(self._to_plane, images[near], shape.as_shapely(geometry[near])))
        things = _linked(images[near], on_plane, seen_to, slack, outlines)

        best = near[_best_of_each(things, leads[near], is_own[near])]
        # Each may have been put on the other's side. If the owner is a tile that saw nothing, there is nothing.
        is_real = np.bincount(things, images[near] == owners[best][things]) > 0
        if claims is not None:
            best = near[_best_of_each(things, leads[near], is_own[near], claims[near])]
        counts = is_own.copy()
        counts[near] = False
        counts[best[is_real]] = True

        parts: dict[int, list[int]] = {}
        if shape.has_area:
            is_cut = np.isfinite(seen_to[np.searchsorted(near, best)]).any(axis=1)
            is_in_parts = is_real & is_cut & (np.bincount(things) > 1)
            for at in np.flatnonzero(is_in_parts[things]).tolist():
                parts.setdefault(int(best[things[at]]), []).append(int(near[at]))
        return Sightings(counts, parts)

    def share_seen_by_owners(self, images: Integers, shape: Shape, geometry: Geometry, reach: float) -> float:
        """Of the objects that lie where another tile is the owner, the share that this tile has too, by a sample."""
        owners = self.owners(images, shape.centres(geometry))
        strays = np.flatnonzero(owners != images)
        if len(strays) < _FEWEST_COMPARED:
            return 1.0
        strays = strays[:: 1 + len(strays) // _MOST_COMPARED]
        rows = np.concatenate([strays, np.flatnonzero(np.isin(images, owners[strays]))])
        bounds = shape.bounds(geometry[rows])
        if not shape.has_area:
            bounds = _grown(bounds, np.full(len(rows), reach / 2))
        firsts, seconds = _meeting(_outer_bounds(self._to_plane, images[rows], bounds))
        is_seen = (firsts < len(strays)) & (owners[rows[firsts]] == images[rows[seconds]])
        return len(np.unique(firsts[is_seen])) / len(strays)

    # All scenes are laid side by side on one plane, each in the pixels of its first tile. So tiles that are turned
    # alike stand upright there, and axes in hours and kilometres have one unit.

    @cached_property
    def _to_plane(self) -> Floats:
        _, first_tiles = np.unique(self.scenes, return_index=True)
        matrices = (_square(_inverse(self.to_scene[first_tiles]))[self.scenes] @ _square(self.to_scene))[:, :2]
        bounds = _outer_bounds(matrices, np.arange(len(matrices)), self._whole)
        left = np.full(len(first_tiles), np.inf)
        right = np.full(len(first_tiles), -np.inf)
        np.minimum.at(left, self.scenes, bounds[:, 0])
        np.maximum.at(right, self.scenes, bounds[:, 2])
        room = np.ceil(2 * (right - left))
        matrices[:, 0, 2] += np.rint(np.cumsum(room) - room / 2 - (left + right) / 2)[self.scenes]
        return np.ascontiguousarray(matrices)

    @property
    def _whole(self) -> Floats:
        return np.hstack([np.zeros_like(self.sizes), self.sizes])

    @cached_property
    def _bounds(self) -> Floats:
        return _outer_bounds(self._to_plane, np.arange(len(self.sizes)), self._whole)

    @cached_property
    def _pixel_sizes(self) -> Floats:
        return np.asarray(np.sqrt(np.abs(np.linalg.det(self._to_plane[:, :, :2]))))

    @cached_property
    def _neighbours(self) -> tuple[Integers, Integers]:
        """Each tile with each other that it overlaps or touches, by the first."""
        return _meeting(_grown(self._bounds, self._pixel_sizes))

    def _owners_and_leads(self, images: Integers, pixels: Floats) -> tuple[Integers, Floats]:
        inside = np.clip(pixels, _JUST_INSIDE, self.sizes[images] - _JUST_INSIDE)
        tiles, others = self._neighbours
        starts = starts_of(np.bincount(tiles, minlength=len(self.sizes)))
        owners = np.empty(len(images), np.int64)
        leads = np.empty(len(images))
        places = _transformed(self._to_plane, images, inside)
        sizes = np.ascontiguousarray(self.sizes)
        to_pixels = _inverse(self._to_plane)
        find_owners(places, images.astype(np.int64), to_pixels, sizes, self._pixel_sizes, starts, others, owners, leads)
        return owners, leads

    def _seen_to(self, images: Integers, bounds: Floats, slack: Floats) -> Floats:
        """The bounds beyond which each object may go on unseen: its tile's border, on each side where it ends there."""
        borders = self._bounds[images]
        overshoots = (bounds - borders) * _OUTWARDS / slack[:, None]
        ends_at_border = (overshoots > -1) & (overshoots < 2)
        return np.where(ends_at_border, borders, np.inf * _OUTWARDS)


def _linked(
    images: Integers, bounds: Floats, seen_to: Floats, slack: Floats, outlines: NDArray[Any] | None
) -> Integers:
    """Each sighting's thing, numbered from 0. The best pairs link first. But for `_arms`, a tile sees a thing once."""
    firsts, seconds = _meeting(_grown(bounds, slack))
    is_pair = (firsts < seconds) & (images[firsts] != images[seconds])
    firsts = firsts[is_pair]
    seconds = seconds[is_pair]

    # Only what was seen of both is compared, so the parts of a cut object agree however large it is.
    widening = np.maximum(slack[firsts], slack[seconds])
    shown = _grown(_intersection(seen_to[firsts], seen_to[seconds]), widening)
    overlaps = _overlaps(bounds[firsts], bounds[seconds], shown, widening)
    if outlines is not None:
        # The parts of a slanting outline have unlike bounds, and agree only where they meet.
        one = shapely.bounds(_clipped(outlines[firsts], _intersection(bounds[firsts], shown)))
        other = shapely.bounds(_clipped(outlines[seconds], _intersection(bounds[seconds], shown)))
        overlaps = np.fmax(overlaps, _overlaps(one, other, shown, widening))
    best_first = np.argsort(-overlaps, kind="stable")[: np.count_nonzero(overlaps >= _LEAST_OVERLAP)]

    one_side = firsts[best_first]
    other_side = seconds[best_first]
    things = np.arange(len(images))
    if outlines is None:
        # Most pairs have no rival, and need no turn.
        pairs_of = np.bincount(np.append(one_side, other_side), minlength=len(images))
        is_alone = (pairs_of[one_side] == 1) & (pairs_of[other_side] == 1)
        things[other_side[is_alone]] = one_side[is_alone]
        one_side = one_side[~is_alone]
        other_side = other_side[~is_alone]

    image_of = images.tolist()
    set_of: dict[int, list[int]] = {}
    for first, second in zip(one_side.tolist(), other_side.tolist(), strict=True):
        own = set_of.get(first, [first])
        theirs = set_of.get(second, [second])
        if {image_of[row] for row in own}.isdisjoint(image_of[row] for row in theirs):
            set_of.update(dict.fromkeys(own + theirs, own + theirs))

    if outlines is not None:
        partnered = {(row, image_of[other]) for row, linked in set_of.items() for other in linked}
        for arm, trunk in _arms(np.append(firsts, seconds), np.append(seconds, firsts), outlines, seen_to, slack):
            if (arm, image_of[trunk]) not in partnered:
                partnered.add((arm, image_of[trunk]))
                joined = list({*set_of.get(arm, [arm]), *set_of.get(trunk, [trunk])})
                set_of.update(dict.fromkeys(joined, joined))
    things[list(set_of)] = [min(linked) for linked in set_of.values()]
    return np.unique(things, return_inverse=True)[1]


def _best_of_each(things: Integers, *merits: NDArray[Any]) -> Integers:
    """For each thing, its sighting with the most of the last merit. Earlier merits settle a tie, and then the order."""
    order = np.lexsort((-np.arange(len(things)), *merits, things))
    return np.asarray(order[np.cumsum(np.bincount(things)) - 1])


def _arms(
    arms: Integers, trunks: Integers, outlines: NDArray[Any], seen_to: Floats, slack: Floats
) -> list[tuple[int, int]]:
    """Of these pairs of cut outlines, those where the first goes on in the second, the surest first.

    A branching outline may cross a border several times, so that one tile has several parts of it.
    """
    is_cut = np.asarray(np.isfinite(seen_to).any(axis=1))
    are_cut = is_cut[arms] & is_cut[trunks]
    arms = arms[are_cut]
    trunks = trunks[are_cut]
    widening = np.minimum(slack[arms], slack[trunks])
    shown = _grown(_intersection(seen_to[arms], seen_to[trunks]), widening)
    ends = _clipped(outlines[arms], _intersection(shapely.bounds(outlines[arms]), shown))
    covered = shapely.intersection(ends, shapely.buffer(outlines[trunks], 2 * widening, quad_segs=2))
    shares = shapely.area(covered) / np.maximum(shapely.area(ends), np.finfo(float).tiny)
    best_first = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= _LEAST_COVERED)]
    return list(zip(arms[best_first].tolist(), trunks[best_first].tolist(), strict=True))


def _overlaps(first: Floats, second: Floats, shown: Floats, slack: Floats) -> Floats:
    """The IoU of each two bounds, once they are widened, as far as they are `shown`."""
    one = _intersection(_grown(first, slack), shown)
    other = _intersection(_grown(second, slack), shown)
    common = _area(_intersection(one, other))
    return np.asarray(common / np.maximum(_area(one) + _area(other) - common, np.finfo(float).tiny))


def _clipped(outlines: NDArray[Any], windows: Floats) -> NDArray[Any]:
    """What each outline has inside its window, which may be None."""
    boxes = np.where(_area(windows) > 0, shapely.box(*windows.T), np.array(None))
    return np.asarray(shapely.intersection(outlines, boxes))


def _moved(matrices: Floats, rows: Integers, drawn: NDArray[Any]) -> NDArray[Any]:
    """Each Shapely geometry, under the matrix of its row."""
    points, places = shapely.get_coordinates(drawn, return_index=True)
    return np.asarray(shapely.set_coordinates(drawn.copy(), _transformed(matrices, rows[places], points)))


def _square(matrices: Floats) -> Floats:
    last_rows = np.broadcast_to([[0.0, 0.0, 1.0]], (len(matrices), 1, 3))
    return np.concatenate([matrices, last_rows], axis=1)


def _inverse(matrices: Floats) -> Floats:
    return np.ascontiguousarray(np.linalg.inv(_square(matrices))[:, :2])


def _transformed(matrices: Floats, rows: Integers, points: Floats) -> Floats:
    """Each point, under the matrix of its row."""
    moved = np.empty((len(rows), 2))
    for axis in range(2):
        from_x, from_y, offset = matrices[:, axis].T
        moved[:, axis] = from_x[rows] * points[:, 0] + from_y[rows] * points[:, 1] + offset[rows]
    return moved


def _outer_bounds(matrices: Floats, rows: Integers, bounds: Floats) -> Floats:
    corners = [_transformed(matrices, rows, bounds[:, columns]) for columns in ([0, 1], [0, 3], [2, 1], [2, 3])]
    return np.hstack([np.min(corners, axis=0), np.max(corners, axis=0)])


def _grown(bounds: Floats, margins: Floats) -> Floats:
    return np.asarray(bounds + margins[:, None] * _OUTWARDS)


def _intersection(first: Floats, second: Floats) -> Floats:
    return np.hstack([np.maximum(first[:, :2], second[:, :2]), np.minimum(first[:, 2:], second[:, 2:])])


def _area(bounds: Floats) -> Floats:
    return np.asarray(np.maximum(bounds[:, 2:] - bounds[:, :2], 0).prod(axis=1))


def _meeting(bounds: Floats) -> tuple[Integers, Integers]:
    """Each row with each other whose bounds it meets, by the first."""
    # A diagonal has the same bounds as its box, and is quicker to make.
    diagonals = shapely.linestrings(bounds.reshape(-1, 2, 2))
    firsts, seconds = shapely.STRtree(diagonals).query(diagonals)
    return firsts[firsts != seconds], seconds[firsts != seconds]


def _rows_of(table: TileTable, names: Sequence[str]) -> Integers:
    row_of: dict[str, int] = {}
    for row, name in enumerate(table.names):
        first = row_of.setdefault(name, row)
        if name and first != row and not _are_alike(table, first, row):
            raise InputError(f"{table.place(row)}: line {table.lines[first]} puts this image in another place.")
    spelling_of = matches(names, row_of)
    if lacking := [name for name in names if name not in spelling_of]:
        raise InputError(
            f"{table.source} has no tile for {counted(len(lacking), 'image')} of the volunteers' table: "
            f"{name_some(lacking, 3)}. Its own are named like {name_some(table.names, 3)}."
        )
    return np.array([row_of[spelling_of[name]] for name in names], np.int64)


def _are_alike(table: TileTable, first: int, second: int) -> bool:
    same_place = np.array_equal(table.to_scene[first], table.to_scene[second], equal_nan=True)
    return same_place and table.scenes[first] == table.scenes[second]


def _check_places(table: TileTable, rows: Integers) -> None:
    matrices = table.to_scene[rows]
    areas = matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]
    lacks_place = "its place is blank" if table.lines else "it has no world file, and is no GeoTIFF"
    problems = {
        "its width or its height is blank": ~np.isfinite(table.sizes[rows]).all(axis=1),
        lacks_place: ~np.isfinite(matrices).all(axis=(1, 2)),
        "its corners leave it no size in the scene": areas == 0,
        "its scene is blank": np.array(table.scenes, object)[rows] == "",
    }
    for problem, is_bad in problems.items():
        if is_bad.any():
            raise InputError(f"{table.place(rows[is_bad].min())}: {problem}.")


def _check_marks(table: TileTable, rows: Integers, marks: Marks) -> None:
    images = np.flatnonzero(marks.sizes)
    if not len(images):
        return
    sizes = table.sizes[rows[images]]
    least = np.minimum.reduceat(marks.xy, marks.starts[images])
    most = np.maximum.reduceat(marks.xy, marks.starts[images])
    outside = (np.maximum(-least, most - sizes) / sizes).max(axis=1)
    worst = outside.argmax()
    if outside[worst] > _FARTHEST_OUTSIDE:
        width, height = sizes[worst]
        raise InputError(
            f"{table.place(rows[images[worst]])}: the tile is {width:g} by {height:g} pixels, but its marks have x "
            f"from {least[worst, 0]:g} to {most[worst, 0]:g} and y from {least[worst, 1]:g} to {most[worst, 1]:g}. "
            "Give the size of the image as the volunteers saw it, or drop the marks that lie outside it."
        )


def _systems(table: TileTable, rows: Integers, scenes: Integers) -> tuple[Any, ...]:
    """Each scene's. Two spellings of one system are the same."""
    parsed: dict[str, Any] = {"": None}
    first_row_of: dict[int, int] = {}
    for row, scene in zip(rows.tolist(), scenes.tolist(), strict=True):
        text = table.systems[row]
        if text not in parsed:
            parsed[text] = _parse_system(text, table.place(row))
        first = first_row_of.setdefault(scene, row)
        if text != table.systems[first] and parsed[text] != parsed[table.systems[first]]:
            raise InputError(
                f"{table.place(row)}: its crs is {text[:80]!r}, but {table.names[first]!r}, in the same scene, has "
                f"{table.systems[first][:80]!r}. A scene has one system."
            )
    return tuple(parsed[table.systems[first_row_of[scene]]] for scene in range(len(first_row_of)))


def _parse_system(text: str, place: str) -> Any:
    pyproj = geo_library("pyproj", "A table of tiles with a `crs`")
    try:
        # pandas writes a column of EPSG codes that has blanks as 32617.0.
        return pyproj.CRS.from_user_input(text.removesuffix(".0"))
    except pyproj.exceptions.CRSError:
        raise InputError(f"{place}: {text[:80]!r} is no crs that pyproj knows. Write it as EPSG:32617.") from None

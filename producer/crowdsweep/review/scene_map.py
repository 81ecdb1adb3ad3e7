"""What the page is told under --tiles: the part of a tile that others own, and a whole scene as a map."""

from collections.abc import Collection, Mapping
from itertools import groupby

import numpy as np

from crowdsweep.catalogue.groups import Groups
from crowdsweep.catalogue.tiles import Tiles
from crowdsweep.catalogue.verdicts import Ruling
from crowdsweep.review.image_view import Json, corrected_objects
from crowdsweep_common.arrays import Floats, Integers

# The owner is sampled at so many places along each side of a tile.
_SAMPLES = 300
# A map of more objects shows every second one, or every third, and so on.
_MOST_OBJECTS = 100_000
_UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def owned_by_others(tiles: Tiles, image: int) -> list[list[float]]:
    """Rectangles that cover that part of a tile. Each is its left, top, right and bottom, in pixels."""
    step = tiles.sizes[image] / _SAMPLES
    rows, columns = np.indices((_SAMPLES, _SAMPLES)).reshape(2, -1)
    samples = (np.column_stack([columns, rows]) + 0.5) * step
    is_others = ~tiles.owns(np.full(len(samples), image), samples).reshape(_SAMPLES, _SAMPLES)
    # For each row of samples, the columns at which such a stretch begins and ends, in turn.
    edges_of_rows = [np.flatnonzero(np.diff(row, prepend=False, append=False)).tolist() for row in is_others]

    rectangles = []
    top = 0
    for edges, alike_rows in groupby(edges_of_rows):
        bottom = top + len(list(alike_rows))
        for left, right in zip(edges[::2], edges[1::2], strict=True):
            rectangles.append((np.tile(step, 2) * [left, top, right, bottom]).tolist())
        top = bottom
    return rectangles


def describe_scene(
    tiles: Tiles, scene: int, groups: Groups, rulings: Mapping[int, list[Ruling]], signed_off: Collection[str]
) -> Json:
    """Its tiles, and each of its objects once, as the rulings on each image leave them.

    The map is in the pixels of the scene's first tile. So it stands as the pictures do, whatever the scene's units.
    """
    shape = groups.shape
    names = groups.members.marks.names
    own_tiles = np.flatnonzero(tiles.scenes == scene)
    rows = np.flatnonzero(tiles.scenes[groups.members.images] == scene)
    images, geometry, labels = corrected_objects(groups, rows, rulings)
    counted = np.flatnonzero(tiles.count_once(images, shape, geometry, groups.reach).counted)
    counts = np.bincount(images[counted], minlength=len(names))
    shown = counted[:: 1 + len(counted) // _MOST_OBJECTS]
    places = _on_map(tiles, own_tiles[0], images[shown], shape.centres(geometry[shown]))

    corner_pixels = (tiles.sizes[own_tiles, None] * _UNIT_SQUARE).reshape(-1, 2)
    corners = _on_map(tiles, own_tiles[0], np.repeat(own_tiles, len(_UNIT_SQUARE)), corner_pixels)
    described = []
    for image, own_corners in zip(own_tiles.tolist(), corners.reshape(-1, 4, 2).tolist(), strict=True):
        state = {"objects": int(counts[image]), "signedOff": names[image] in signed_off}
        described.append({"image": image, "name": names[image], "corners": own_corners, **state})
    return {
        "tiles": described,
        "count": len(counted),
        "objects": [{"place": place, "class": labels[row]} for place, row in zip(places.tolist(), shown, strict=True)],
    }


def _on_map(tiles: Tiles, first_tile: int, images: Integers, pixels: Floats) -> Floats:
    matrix = tiles.to_scene[first_tile]
    from_its_corner = tiles.in_scene(images, pixels) - matrix[:, 2]
    return np.asarray(np.linalg.solve(matrix[:, :2], from_its_corner.T).T.round(1))

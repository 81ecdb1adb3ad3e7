"""Which marks may be near each other, found from their bounds, and the table of the distances between them."""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, starts_of
from crowdsweep_common.lazy import LateModule
from crowdsweep_common.memory import require_memory
from crowdsweep_common.shapes.shape import Geometry, Shape

shapely = LateModule("shapely")
# Rounding must never hide a pair that is within reach.
_MARGIN = 1.001
_MARKS_AT_ONCE = 1000
_BYTES_PER_PAIR = 120


def reach_boxes(shape: Shape, geometry: Geometry, reach: float) -> Floats:
    """Bounds that meet if the marks are within reach. For shapes with an area, that is if they overlap at all."""
    if shape.has_area:
        return shape.bounds(geometry)
    centres = shape.centres(geometry)
    half = _MARGIN * reach / 2 + 4 * np.spacing(np.abs(centres))
    return np.hstack([centres - half, centres + half])


def meeting(boxes: Floats, images: Integers, others: Floats, other_images: Integers) -> tuple[Integers, Integers]:
    """The pairs of a box and another on the same image that meet, sorted."""
    both, keys = np.vstack([boxes, others]), np.concatenate([images, other_images]).repeat(2)
    # In place of coordinates, their ranks by image and value: one tree then serves all images, and loses no digit.
    ranks = np.empty((len(keys), 2))
    for axis in range(2):
        ranks[:, axis] = np.unique(
            np.column_stack([keys, both[:, axis::2].ravel()]).view(complex), return_inverse=True
        )[1].ravel()
    own, theirs = np.split(shapely.box(*ranks.reshape(-1, 4).T), [len(boxes)])
    tree, found = shapely.STRtree(theirs), [np.empty(0, np.int64)]
    pairs = 0
    for first in range(0, len(own), _MARKS_AT_ONCE):
        rows, columns = tree.query(own[first : first + _MARKS_AT_ONCE])
        found.append(np.sort((first + rows) * len(theirs) + columns))
        pairs += len(rows)
        require_memory(_BYTES_PER_PAIR * pairs, f"Keeping {pairs:,} pairs of near marks", "Split the table by image.")
    return np.divmod(np.concatenate(found), max(len(theirs), 1))


class DistanceTable(NamedTuple):
    """Mark i is within reach of others[starts[i]:starts[i + 1]], which rise. It is not listed for itself.

    Marks with an area that do not overlap are never listed.
    """

    starts: Integers
    others: Integers
    distances: Floats


def distance_table(shape: Shape, geometry: Geometry, images: Integers, reach: float, compiled: bool) -> DistanceTable:
    """The same to the bit, compiled or not. `reach` may be infinite."""
    boxes = reach_boxes(shape, geometry, reach)
    firsts, seconds = meeting(boxes, images, boxes, images)
    firsts, seconds = firsts[firsts < seconds], seconds[firsts < seconds]
    distances = shape.between_marks(geometry, firsts, seconds, compiled)
    near = (distances <= reach) & (distances < shape.farthest)
    rows, others = np.concatenate([seconds[near], firsts[near]]), np.concatenate([firsts[near], seconds[near]])
    order = rows.argsort(kind="stable")
    return DistanceTable(
        starts_of(np.bincount(rows, minlength=len(images))), others[order], np.tile(distances[near], 2)[order]
    )

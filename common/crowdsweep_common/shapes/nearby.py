"""Which marks may be near each other, found from their bounds, and the table of the distances between them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, starts_of
from crowdsweep_common.lazy import LateModule
from crowdsweep_common.memory import require_memory
from crowdsweep_common.shapes.distances import DistanceTable
from crowdsweep_common.shapes.shape import Geometry, Shape

shapely = LateModule("shapely")

# Rounding must never hide a pair that is within reach.
_MARGIN = 1.001
_BOXES_PER_QUERY = 1000
_SAMPLE_STEP = 97
_MARKS_PER_BATCH = 20_000
# While a pair is found and measured, and once it is in a table that an algorithm is using.
_BYTES_PER_PAIR = 120
_BYTES_PER_ENTRY = 40


def distance_table(
    shape: Shape, geometry: Geometry, images: Integers, reach: float, compiled: bool, names: Sequence[str] = ()
) -> DistanceTable:
    """The distances between the marks of each image that are within reach, which may be infinite.

    They are the same to the bit, compiled or not. `images` has each mark's image, rising. A refusal takes an
    image's name from `names`.
    """
    sizes = np.zeros(len(geometry), np.int64)
    others = [np.zeros(0, np.int64)]
    distances = [np.zeros(0)]
    entries = 0
    for rows in _batches_of_images(images):
        table = _table_of_batch(shape, geometry[rows], images[rows], reach, compiled, names)
        sizes[rows] = np.diff(table.starts)
        others.append(table.others + rows.start)
        distances.append(table.distances)
        entries += len(table.others)
        require_memory(
            _BYTES_PER_ENTRY * entries,
            f"Keeping {entries:,} distances between near marks",
            "Split the table by image.",
        )
    return DistanceTable(starts_of(sizes), np.concatenate(others), np.concatenate(distances))


def _batches_of_images(images: Integers) -> Iterator[slice]:
    """Runs of rows, each of whole images."""
    starts = np.unique(np.searchsorted(images, images[::_MARKS_PER_BATCH])).tolist()
    return (slice(start, end) for start, end in pairwise([*starts, len(images)]))


def _table_of_batch(
    shape: Shape, geometry: Geometry, images: Integers, reach: float, compiled: bool, names: Sequence[str]
) -> DistanceTable:
    boxes = reach_boxes(shape, geometry, reach)
    firsts, seconds = meeting(boxes, images, boxes, images, names)
    is_rising = firsts < seconds
    firsts = firsts[is_rising]
    seconds = seconds[is_rising]
    distances = shape.between_marks(geometry, firsts, seconds, compiled)
    is_near = (distances <= reach) & (distances < shape.farthest)

    # Each pair is listed for both of its marks, and a mark's earlier partners come first.
    rows = np.concatenate([seconds[is_near], firsts[is_near]])
    others = np.concatenate([firsts[is_near], seconds[is_near]])
    order = rows.argsort(kind="stable")
    starts = starts_of(np.bincount(rows, minlength=len(geometry)))
    return DistanceTable(starts, others[order], np.tile(distances[is_near], 2)[order])


def reach_boxes(shape: Shape, geometry: Geometry, reach: float) -> Floats:
    """Bounds that meet if the marks are within reach. For shapes with an area, that is if they overlap at all."""
    if shape.has_area:
        return shape.bounds(geometry)
    centres = shape.centres(geometry)
    half_side = _MARGIN * reach / 2 + 4 * np.spacing(np.abs(centres))
    return np.hstack([centres - half_side, centres + half_side])


def meeting(
    boxes: Floats, images: Integers, others: Floats, other_images: Integers, names: Sequence[str] = ()
) -> tuple[Integers, Integers]:
    """The rows of each box and each of the others on the same image that meet, sorted.

    Too many pairs are refused, with the name in `names` of the image that has the most.
    """
    ranks = _rank_by_image(np.vstack([boxes, others]), np.concatenate([images, other_images]))
    own_ranks, other_ranks = np.split(ranks, [len(boxes)])
    tree = shapely.STRtree(shapely.box(*other_ranks.T))

    # A sample tells at once whether the pairs will fit.
    sampled, _ = tree.query(shapely.box(*own_ranks[::_SAMPLE_STEP].T))
    _require_room(images[::_SAMPLE_STEP][sampled], names)

    found = [np.zeros(0, np.int64)]
    for first in range(0, len(boxes), _BOXES_PER_QUERY):
        rows, other_rows = tree.query(shapely.box(*own_ranks[first : first + _BOXES_PER_QUERY].T))
        found.append(np.sort((first + rows) * len(others) + other_rows))
    return np.divmod(np.concatenate(found), max(len(others), 1))


def _require_room(image_of_sampled_pair: Integers, names: Sequence[str]) -> None:
    pairs = _SAMPLE_STEP * len(image_of_sampled_pair)
    if not pairs:
        return
    worst = int(np.bincount(image_of_sampled_pair).argmax())
    image = f"image {names[worst]!r}" if names else "one image"
    require_memory(
        _BYTES_PER_PAIR * pairs,
        f"Keeping about {pairs:,} pairs of near marks, of which {image} has the most,",
        "Leave that image out, or use --algorithm consensus.",
    )


def _rank_by_image(boxes: Floats, images: Integers) -> Floats:
    """In place of coordinates, their ranks by image and value. One tree then serves all images, and loses no digit."""
    ranks = np.zeros(boxes.shape)
    for axis in range(2):
        sides = boxes[:, axis::2]
        keys = np.column_stack([images.repeat(2), sides.ravel()]).view(complex)  # These sort by the real part first.
        ranks[:, axis::2] = np.unique(keys, return_inverse=True)[1].reshape(sides.shape)
    return ranks

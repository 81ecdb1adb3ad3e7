"""Tables that give a box by its corners, or by its top left corner and its size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crowdsweep.reading.read_options import ReadOptions
from crowdsweep.reading.tables import Wanted, header_key
from crowdsweep_common.arrays import Floats

_BOX = ("x", "y", "width", "height")
# The names of the near corner's x and y, and then the far one's.
_NAMED = (
    ("x_min", "y_min", "x_max", "y_max"),
    ("min_x", "min_y", "max_x", "max_y"),
    ("left", "top", "right", "bottom"),
    ("xtl", "ytl", "xbr", "ybr"),
)
_NUMBERED = (("x1", "y1", "x2", "y2"), ("x0", "y0", "x1", "y1"))
_NEAR = [*(names[:2] for names in (*_NAMED, *_NUMBERED)), ("bbox_x", "bbox_y"), ("bx", "by")]
# What such tables call the image's column.
IMAGE_NAMES = ("filename", "image_name", "image_path", "image", "image_id")


class Corners(NamedTuple):
    names: Wanted
    # Whether the last two columns are the far corner, and not the size.
    has_far_corner: bool
    # Numbered corners may come in either order.
    any_order: bool = False

    def box(self, values: Sequence[Floats]) -> list[Floats]:
        """The centre and the size."""
        near, rest = np.array(values[:2]), np.array(values[2:])
        if not self.has_far_corner:
            return [*near + rest / 2, *rest]
        return [*(near + rest) / 2, *(np.abs(rest - near) if self.any_order else rest - near)]


def corner_forms(options: ReadOptions) -> list[Corners]:
    """For boxes and their centres. Two corners come first, since a width beside them is often the image's."""
    if not set(options.geometry_columns) <= set(_BOX):
        return []
    sizes = [
        [*filter(None, [options.width_column]), "width", "w", "bbox_width", "bbox_w"],
        [*filter(None, [options.height_column]), "height", "h", "bbox_height", "bbox_h"],
    ]
    two = [Corners([[name] for name in names], True, names in _NUMBERED) for names in (*_NAMED, *_NUMBERED)]
    return [*two, *(Corners([[x], [y], *sizes], False) for x, y in _NEAR)]


def is_corner_name(name: str) -> bool:
    return header_key(name) in {header_key(each) for names in (*_NAMED, *_NEAR) for each in names}

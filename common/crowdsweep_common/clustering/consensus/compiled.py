"""The grouping through its kernels, with the plain version's labels."""

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.consensus import kernels
from crowdsweep_common.geometry.shapes import POINT
from crowdsweep_common.study.marks import Marks

# Rounding must never put a partner outside the cells that are searched.
_MARGIN = 1.001


def _search(marks: Marks, rows: slice, radius: float, shape_weight: float) -> kernels.Search:
    if marks.shape == POINT:
        across, down = (_MARGIN * radius / weight + 1 for weight in (shape_weight, 2 - shape_weight))
        return kernels.Search(radius, shape_weight, across, down, 0.0, 2 * across, 2 * down)
    # A partner overlaps the group, and is at most 1 / IoU times as wide or as high.
    stretch = _MARGIN * (1 + 1 / (1 - radius))
    extents = marks.geometry[rows, 2:].mean(axis=0)
    return kernels.Search(radius, shape_weight, 1.0, 1.0, stretch, stretch * extents[0], stretch * extents[-1])


def group_images(marks: Marks, labels: Integers, images: range, radius: float, shape_weight: float) -> None:
    starts = marks.starts[images.start : images.stop + 1]
    most = int(np.diff(starts).max())
    if not most:
        return
    means = np.empty((most, len(marks.shape.columns)))
    scratch = kernels.Scratch(
        groups=np.empty(most, kernels.GROUP),
        totals=np.empty_like(means),
        means=means,
        records=marks.shape.records(means),
        buckets=np.empty(2 * most, np.int32),
        tournament=np.empty(2 * most, np.int32),
        present=np.zeros(len(marks.user_names), np.bool_),
    )
    search = _search(marks, slice(starts[0], starts[-1]), float(radius), float(shape_weight))
    kernels.group_images(starts, marks.geometry, marks.users, search, scratch, labels)

"""The grouping through its kernels, with the plain version's labels."""

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.consensus import kernels
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.twin import with_twin
from crowdsweep_common.study.marks import Marks

# Rounding must never put a partner outside the cells that are searched.
_MARGIN = 1.001
_FEW_VIEWERS = 20
_LEAST_PART = 1 / 64


def _search(marks: Marks, images: range, radius: float, shape_weight: float) -> kernels.Search:
    if marks.shape == POINT:
        across, down = (_MARGIN * radius / weight for weight in (shape_weight, 2 - shape_weight))
        # The more viewers, the nearer a mark's partner.
        viewers = np.diff(marks.viewers.starts[images.start : images.stop + 1]).mean()
        part = float(np.clip(_FEW_VIEWERS / viewers, _LEAST_PART, 1))
        return kernels.Search(radius, shape_weight, across, down, 0.0, part, 2 * part * across + 2, 2 * part * down + 2)
    # A partner overlaps the group, and is at most 1 / IoU times as wide or as high.
    stretch = _MARGIN * (1 + 1 / (1 - radius))
    extents = stretch * marks.geometry[marks.starts[images.start] : marks.starts[images.stop], 2:].mean(axis=0)
    return kernels.Search(radius, shape_weight, 0.0, 0.0, stretch, 1.0, extents[0], extents[-1])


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
        records=with_twin(marks.shape).twin.records(means),
        buckets=np.empty(2 * most, np.int32),
        tournament=np.empty(2 * most, np.int32),
        present=np.zeros(len(marks.user_names), np.bool_),
    )
    search = _search(marks, images, float(radius), float(shape_weight))
    kernels.group_images(starts, marks.geometry, marks.users, search, scratch, labels)

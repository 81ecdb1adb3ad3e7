"""The grouping through its kernels, with the plain version's labels."""

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.consensus import ward_kernels as kernels
from crowdsweep_common.clustering.consensus.group_kernels import GROUP
from crowdsweep_common.clustering.consensus.grouping import Rule
from crowdsweep_common.shapes.twin import with_twin
from crowdsweep_common.study.marks import Marks

_FEW_VIEWERS = 20
_LEAST_PART = 1 / 64


def _search(marks: Marks, images: range, rule: Rule) -> kernels.Search:
    rows = slice(marks.starts[images.start], marks.starts[images.stop])
    # The more viewers, the nearer a mark's partner.
    viewers = np.diff(marks.viewers.starts[images.start : images.stop + 1]).mean()
    part = float(np.clip(_FEW_VIEWERS / viewers, _LEAST_PART, 1))
    first = part * rule.radius
    cell = 2 * first / np.array([rule.shape_weight, 2 - rule.shape_weight])
    if marks.shape.has_area:
        bounds = marks.shape.bounds(marks.geometry[rows])
        cell = (bounds[:, 2:] - bounds[:, :2]).mean(axis=0) * first / (1 - first)
    radius, doubled, shape_weight = map(float, rule)
    return kernels.Search(radius, doubled, shape_weight, marks.shape.has_area, part, *(cell + 2).tolist())


def group_images(marks: Marks, labels: Integers, images: range, rule: Rule) -> None:
    starts = marks.starts[images.start : images.stop + 1]
    most = int(np.diff(starts).max())
    if not most:
        return
    means = np.empty((most, len(marks.shape.columns)))
    scratch = kernels.Scratch(
        groups=np.empty(most, GROUP),
        totals=np.empty_like(means),
        means=means,
        records=with_twin(marks.shape).twin.records(means),
        buckets=np.empty(2 * most, np.int32),
        tournament=np.empty(2 * most, np.int32),
        present=np.zeros(len(marks.user_names), np.bool_),
    )
    kernels.group_images(starts, marks.geometry, marks.users, _search(marks, images, rule), scratch, labels)

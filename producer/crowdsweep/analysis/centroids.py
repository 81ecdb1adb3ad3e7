"""All the clusters of a study at once."""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.reference import NOISE
from crowdsweep_common.study.marks import Marks


class Centroids(NamedTuple):
    """A row for each cluster, by image and then by label."""

    images: Integers
    labels: Integers
    sizes: Integers
    xy: Floats
    # For each mark that is not noise.
    row_of_mark: Integers


def find_centroids(marks: Marks, labels: Integers) -> Centroids:
    clustered, span = labels != NOISE, int(labels.max(initial=0)) + 1
    keys, row_of_mark, sizes = np.unique(
        (marks.image_of_mark() * span + labels)[clustered], return_inverse=True, return_counts=True
    )
    # bincount adds in file order, so these are the very centroids that a sweep scores.
    xy = np.column_stack([np.bincount(row_of_mark, values) / sizes for values in marks.xy[clustered].T])
    return Centroids(keys // span, keys % span, sizes, xy, row_of_mark)

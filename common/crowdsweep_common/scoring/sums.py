"""Named sums: what each image adds to the scores, so that any set of images can be pooled."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers

# The arrays share one shape: an entry for each image, say, or for each combination and fold.
Sums = Mapping[str, Floats]
# Each sum over all the images, then over each fold. This is what a worker answers and the journal keeps.
Aggregate = dict[str, list[float]]

# What matching an image with one expert's marks gives. delta and pair_f are 0 where they are undefined.
MATCHING_SUMS = (
    "images",
    "f1",
    "delta",
    "images_with_matches",
    "pair_f",
    "images_with_marks",
    "matches",
    "clusters",
    "experts",
)


class Matched(NamedTuple):
    """Objects against `Study.references`."""

    # The MATCHING_SUMS, with an entry for each reference.
    sums: Sums
    # For each mark of the references, the label of its object, or -1.
    partners: Integers


def mean_over_experts(sums: Sums, images: Integers) -> Sums:
    """From an entry for each reference to one for each image. `images` has each reference's image."""
    totals = {name: np.bincount(images, values) for name, values in sums.items()}
    matched = totals["images_with_matches"]
    means = {name: total / totals["images"] for name, total in totals.items()}
    return means | {"delta": totals["delta"] / np.maximum(matched, 1), "images_with_matches": np.sign(matched)}


def add_by_fold(sums: Floats, folds: Integers, table: Floats) -> None:
    """Fill a row of `table` for each of `sums`. bincount adds strictly in order, so the result never varies."""
    for values, row in zip(sums, table, strict=True):
        row[:1], row[1:] = np.bincount(np.zeros_like(folds), values), np.bincount(folds, values)


class Aggregator:
    """Adds up the images' sums, with `add_by_fold` or its compiled twin."""

    def __init__(self, names: Iterable[str], fold_of_image: Integers, add: Callable[..., None]) -> None:
        self._names, self._folds, self._add = tuple(names), fold_of_image, add
        self._shape = len(self._names), int(fold_of_image.max()) + 2

    def __call__(self, image_sums: Sums) -> Aggregate:
        table = np.zeros(self._shape)
        self._add(np.array([image_sums[name] for name in self._names], np.float64), self._folds, table)
        return dict(zip(self._names, table.tolist(), strict=True))


def parse_aggregate(stored: object, names: Iterable[str], folds: int) -> Aggregate | None:
    """These sums of an aggregate in its JSON form; None if that is not one, or lacks any of them."""
    try:
        aggregate = {name: stored[name] for name in names}  # type: ignore[index]
        whole = all(len(values) == 1 + folds and math.isfinite(sum(values)) for values in aggregate.values())
    except (KeyError, TypeError):
        return None
    return aggregate if whole else None

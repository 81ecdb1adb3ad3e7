"""Named sums: what each image adds to the scores, so that any set of images can be pooled. Folds are such sets."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.study.study import Study

# The arrays share one shape: an entry for each image, say, or for each combination and fold.
Sums = Mapping[str, Floats]
# Each sum over all the images, then over each fold. This is what a worker answers and the journal keeps.
Aggregate = dict[str, list[float]]

# What matching an image with one expert's marks gives. delta and pair_f are 0 where they are undefined.
# overlap is the sum of 1 - distance over the matches, which for shapes with an area is their IoU.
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
    "overlap",
)


class SumTable(Mapping[str, Floats]):
    """Sums as the rows of one array, which a sweep adds up without taking it apart."""

    def __init__(self, names: tuple[str, ...], rows: Floats) -> None:
        self.names = names
        self.rows = rows

    def __getitem__(self, name: str) -> Floats:
        if name not in self.names:
            raise KeyError(name)
        return np.asarray(self.rows[self.names.index(name)])

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


class Matched(NamedTuple):
    """What comes of matching objects with `Study.references`."""

    # The MATCHING_SUMS, with an entry for each reference.
    sums: Sums
    # For each mark of the references, the label of its object, or -1.
    partners: Integers


def mean_over_experts(sums: Sums, images: Integers) -> Sums:
    """From an entry for each reference to one for each image. `images` has each reference's image."""
    totals = {name: np.bincount(images, values) for name, values in sums.items()}
    means = {name: total / totals["images"] for name, total in totals.items()}
    # Only an expert who has a match has a delta.
    means["delta"] = totals["delta"] / np.maximum(totals["images_with_matches"], 1)
    means["images_with_matches"] = np.sign(totals["images_with_matches"])
    return means


# Folds


def possible_folds(study: Study, wanted: int) -> int:
    """Groups are few by nature, so each becomes a fold if need be. Too few images give 1: no validation."""
    if len(study.experts.names) < wanted:
        return 1
    return min(wanted, len(set(study.groups or study.experts.names)))


def assign_folds(study: Study, wanted: int, seed: int) -> Integers:
    """The fold of each expert image. The groups (or lone images) are shuffled, and each goes to the smallest fold.

    The shuffle is a hash, which no version of any library can change: workers on different
    machines, and a folder resumed years later, must all find the same folds.
    """
    groups = study.groups or study.experts.names
    group_sizes = Counter(groups)
    fold_sizes = [0] * possible_folds(study, wanted)
    fold_of_group = {}
    for group in sorted(group_sizes, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest()):
        smallest = fold_sizes.index(min(fold_sizes))
        fold_of_group[group] = smallest
        fold_sizes[smallest] += group_sizes[group]
    return np.array([fold_of_group[group] for group in groups])


def add_by_fold(sums: Floats, folds: Integers, table: Floats) -> None:
    """Fill a row of `table` for each of `sums`. bincount adds strictly in order, so the result never varies."""
    for values, row in zip(sums, table, strict=True):
        row[:1] = np.bincount(np.zeros_like(folds), values)
        row[1:] = np.bincount(folds, values)


class Aggregator:
    """Adds up the images' sums of these names to an aggregate, with `add_by_fold` or the kernel of that name."""

    def __init__(self, names: Iterable[str], fold_of_image: Integers, add: Callable[..., None]) -> None:
        self._names = tuple(names)
        self._folds = fold_of_image
        self._add = add
        self._columns = int(fold_of_image.max()) + 2

    def __call__(self, sums: Sums) -> Aggregate:
        if type(sums) is not SumTable:
            sums = SumTable(self._names, np.array([sums[name] for name in self._names], np.float64))
        table = np.zeros((len(sums.names), self._columns))
        self._add(sums.rows, self._folds, table)
        aggregate = dict(zip(sums.names, table.tolist(), strict=True))
        for name in aggregate.keys() - self._names:
            del aggregate[name]
        return aggregate


def parse_aggregate(stored: object, names: Iterable[str], folds: int) -> Aggregate | None:
    """These sums of an aggregate in its JSON form; None if that is not one, or lacks any of them."""
    try:
        aggregate = {name: stored[name] for name in names}  # type: ignore[index]
        is_whole = all(len(values) == 1 + folds and math.isfinite(sum(values)) for values in aggregate.values())
    except (KeyError, TypeError):
        return None
    return aggregate if is_whole else None

"""Scores over many images, backed by sums and counts so that any set of images can be pooled.

An aggregate is an array of shape (1 + folds, len(Sums)): all the images, then each fold.
"""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from crowdsweep_common.arrays import Floats, Integers

OBJECTIVES = ("F1", "pooled_F1", "pair_F")

Value = TypeVar("Value")


class Sums(NamedTuple, Generic[Value]):
    """The order of these fields is part of the journal's format and of the messages."""

    images: Value
    f1: Value
    delta: Value
    images_with_matches: Value
    pair_f: Value
    images_with_marks: Value
    matches: Value
    clusters: Value
    experts: Value


SUMS_WIDTH = len(Sums._fields)


def name_sums(sums: Floats) -> Sums[Floats]:
    return Sums(*np.moveaxis(sums, -1, 0))


def scores(sums: Floats) -> dict[str, Floats]:
    """Every score, for sums of shape (..., len(Sums))."""
    total = name_sums(sums)
    with np.errstate(invalid="ignore"):
        return {
            "F1": total.f1 / total.images,
            "delta": total.delta / total.images_with_matches,
            "precision": total.matches / np.maximum(total.clusters, 1),
            "recall": total.matches / np.maximum(total.experts, 1),
            "pooled_F1": 2 * total.matches / np.maximum(total.clusters + total.experts, 1),
            "pair_F": total.pair_f / total.images_with_marks,
        }


class Aggregator:
    """Adds up the images' rows. bincount adds strictly in order, so the result never varies."""

    def __init__(self, fold_of_image: Integers) -> None:
        columns = np.arange(SUMS_WIDTH)
        self._total_bins = np.tile(columns, len(fold_of_image))
        self._fold_bins = (fold_of_image[:, None] * SUMS_WIDTH + columns).ravel()

    def __call__(self, image_sums: Floats) -> Floats:
        values = image_sums.ravel()
        parts = np.bincount(self._total_bins, values), np.bincount(self._fold_bins, values)
        return np.concatenate(parts, dtype=np.float64).reshape(-1, SUMS_WIDTH)


def parse_aggregate(stored: object, folds: int) -> Floats | None:
    """An aggregate from its JSON form; None if that is not one."""
    try:
        aggregate = np.array(stored, dtype=np.float64)
    except (TypeError, ValueError):
        return None
    whole = aggregate.shape == (1 + folds, SUMS_WIDTH) and np.isfinite(aggregate).all()
    return aggregate if whole else None

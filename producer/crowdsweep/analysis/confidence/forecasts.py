"""How good the confidence is on images that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers

_BINS = 10


@dataclass(frozen=True)
class Calibration:
    objects: int
    brier: float
    # That of giving every object the share of the other folds' objects that match.
    constant_brier: float
    # The reliability curve: for each bin of objects, its mean confidence, the share that match, and its size.
    predicted: list[float]
    observed: list[float]
    sizes: list[int]


class Forecasts(NamedTuple):
    """An entry for each object on the expert's images, from the other folds."""

    confidence: Floats
    constant: Floats
    # The share of the image's experts who marked the object.
    marked: Floats
    weights: Floats
    images: Integers

    @classmethod
    def mixed(cls, parts: Sequence[tuple["Forecasts", float]]) -> "Forecasts":
        """Each part with its share."""
        weighted = (part._replace(weights=part.weights * share) for part, share in parts)
        return cls(*map(np.concatenate, zip(*weighted, strict=True)))

    def brier(self, predictions: Floats) -> float:
        """Against each of an image's experts in turn."""
        errors = self.marked * (1 - predictions) ** 2 + (1 - self.marked) * predictions**2
        return float(np.average(errors, weights=self.weights))

    def calibration(self) -> Calibration:
        _, bins = np.unique(np.minimum((self.confidence * _BINS).astype(int), _BINS - 1), return_inverse=True)
        sizes = np.bincount(bins, self.weights)
        predicted, observed = (
            (np.bincount(bins, values * self.weights) / sizes).tolist() for values in (self.confidence, self.marked)
        )
        briers, whole = (self.brier(self.confidence), self.brier(self.constant)), np.ceil(sizes).astype(int).tolist()
        return Calibration(sum(whole), *briers, predicted, observed, whole)

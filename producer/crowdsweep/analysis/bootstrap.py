"""How much the frontier's scores owe to the particular images: a paired percentile bootstrap."""

import warnings
from dataclasses import dataclass

import numpy as np

from crowdsweep.analysis.ranking import COMPARED_DECIMALS
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.scoring.aggregate import scores

RESAMPLES = 2000
MOST_ROWS = 50
FEWEST_IMAGES = 5

_PERCENTILES = (2.5, 97.5)
_RESAMPLES_AT_ONCE = 100


@dataclass(frozen=True)
class Uncertainty:
    """One entry for each of `positions`, of which the first is the best. Intervals are (low, high)."""

    positions: Integers
    score: Floats
    delta: Floats
    # Whether the interval of the best row's lead over this one includes 0.
    like_best: Flags


def bootstrap(positions: Integers, image_sums: Floats, objective: str, seed: int) -> Uncertainty:
    """`image_sums` has shape (images, rows, len(Sums)). All rows share the same resamples."""
    images = len(image_sums)
    random = np.random.default_rng(seed)
    resampled = []
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        draws = random.integers(images, size=(_RESAMPLES_AT_ONCE, images))
        times_drawn = np.array([np.bincount(draw, minlength=images) for draw in draws], dtype=np.float64)
        resampled.append(np.tensordot(times_drawn, image_sums, 1))
    values = scores(np.concatenate(resampled))
    lead = (values[objective][:, :1] - values[objective]).round(COMPARED_DECIMALS)
    return Uncertainty(positions, _interval(values[objective]), _interval(values["delta"]), _interval(lead)[:, 0] <= 0)


def _interval(values: Floats) -> Floats:
    """Resamples in which a score is undefined are left out; if all are, so is the interval."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.asarray(np.nanpercentile(values, _PERCENTILES, axis=0)).T

"""The images that show best how the best combination does: the worst, and some typical ones."""

import math

import numpy as np

from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep_common.arrays import Floats, Integers

_WORST, _TYPICAL = 6, 4


def choose_examples(sweep: FinishedSweep) -> dict[str, Integers]:
    """Only images on which a setting can be wrong: with volunteer marks, and something to find or found."""
    study, sums, objective = sweep.study.aligned, sweep.best_sums, sweep.ranking.objective
    found, expected = np.diff(sweep.best_objects.starts), sums["experts"] if study.counts is None else study.counts
    errors = found + expected - 2 * sums.get("matches", np.minimum(found, expected))
    losses = objective.loss(objective.of(sums))
    ranked = np.lexsort((-errors, -losses))
    ranked = ranked[((study.volunteers.sizes > 0) & (found + expected > 0))[ranked]]
    worst = ranked[: min(_WORST, math.ceil(len(ranked) / 2))]
    return {
        "worst": worst,
        "typical": _typical(ranked[expected[ranked] > 0], losses, np.asarray(expected, float), worst),
    }


def _typical(images: Integers, losses: Floats, expected: Floats, worst: Integers) -> Integers:
    """Those of `images` that are nearest the middle, both in their score and in their number of objects."""
    off = _from_middle(losses[images]) ** 2 + _from_middle(expected[images]) ** 2
    nearest = np.argsort(off, kind="stable")
    return images[np.sort(nearest[~np.isin(images[nearest], worst)][:_TYPICAL])]


def _from_middle(values: Floats) -> Integers:
    """How many more of the values lie below each than above it."""
    ordered = np.sort(values)
    return np.asarray(np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") - len(values))

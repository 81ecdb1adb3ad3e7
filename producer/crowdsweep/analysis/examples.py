"""The images that show best how the best combination does: the worst, and some typical ones."""

import math

import numpy as np

from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep_common.arrays import Integers

_WORST, _TYPICAL = 6, 4


def choose_examples(sweep: FinishedSweep) -> dict[str, Integers]:
    """Only images on which a setting can be wrong: with volunteer marks, and something to find or found."""
    study, sums, objective = sweep.study.aligned, sweep.best_sums, sweep.ranking.objective
    found, expected = np.diff(sweep.best_objects.starts), sums["experts"] if study.counts is None else study.counts
    errors = found + expected - 2 * sums.get("matches", np.minimum(found, expected))
    ranked = np.lexsort((-errors, -objective.loss(objective.of(sums))))
    ranked = ranked[((study.volunteers.sizes > 0) & (found + expected > 0))[ranked]]
    worst = ranked[: min(_WORST, math.ceil(len(ranked) / 2))]
    middle = max(len(worst), (len(ranked) - _TYPICAL) // 2)
    return {"worst": worst, "typical": ranked[middle : middle + _TYPICAL]}

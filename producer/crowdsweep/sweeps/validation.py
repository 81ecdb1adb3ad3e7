"""Cross-validation: what the best combination is worth on images that did not choose it, with a 95% interval.

A percentile bootstrap covers too seldom where images or groups are few, or scores are near 1: see the benchmark
`coverage`. So the standard error is a jackknife's, and the interval is built on it as for a proportion in a survey.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.frontier import best_of
from crowdsweep.sweeps.tables import SHOWN_DECIMALS
from crowdsweep.sweeps.units import add_by_unit, t_quantile
from crowdsweep_common.arrays import Integers
from crowdsweep_common.scoring.scores import Score
from crowdsweep_common.scoring.sums import Sums

# Completes "Its 95% interval is ..." in the report's methods paragraph.
METHOD = "based on Student's t and a jackknife standard error, with an allowance for the folds' differing choices"
# The share of the gap between the best and the held-out score that counts as a standard error of the choice.
_OF_THE_GAP = 0.5


def validate(sweep: FinishedSweep) -> dict[str, Any]:
    """The held-out score and each fold's choice, as validation.json has them. The journal's sums are enough."""
    wanted = sweep.manifest.plan.folds
    made = sweep.manifest.folds_made
    names = sweep.study.experts.names
    objective = sweep.ranking.objective
    validation: dict[str, Any] = {"objective": objective.name, "held_out": None, "folds": []}
    if made == 1:
        few = f"images ({len(names)})" if len(names) < wanted else "groups (1)"
        validation["note"] = f"Too few {few} for {wanted} folds, so there is no held-out score."
        return validation
    if made < wanted:
        validation["note"] = f"Too few groups for {wanted} folds, so each of the {made} is one fold."

    choices = fold_choices(sweep)
    held_out = {name: sums[choices, range(made)] for name, sums in sweep.outcomes.by_fold.items()}
    for fold, choice in enumerate(choices):
        images = [names[image] for image in np.flatnonzero(sweep.folds == fold)]
        score = _score_or_none(objective, {name: sums[fold] for name, sums in held_out.items()})
        validation["folds"].append({"images": images, "chosen": sweep.manifest.grid[choice], "score": score})
    validation["held_out"] = _score_or_none(objective, _add_in_order(held_out))
    return validation


def fold_choices(sweep: FinishedSweep) -> list[int]:
    """For each fold, the position of the combination that is best on the others."""
    folds = range(sweep.manifest.folds_made)
    choices = []
    for fold in folds:
        others = [other for other in folds if other != fold]
        elsewhere = {name: sums[:, others].cumsum(axis=1)[:, -1] for name, sums in sweep.outcomes.by_fold.items()}
        choices.append(best_of(elsewhere, sweep.ranking.objective, sweep.ranking.error))
    return choices


def held_out_sums(sweep: FinishedSweep, image_sums: Mapping[int, Sums]) -> Sums:
    """Each image's sums under its own fold's choice. `image_sums` has them under each of the `fold_choices`."""
    by_fold = [image_sums[choice] for choice in fold_choices(sweep)]
    return {name: np.choose(sweep.folds, [sums[name] for sums in by_fold]) for name in sweep.ranking.objective.needs}


def held_out_interval(
    image_sums: Sums, units: Integers, objective: Score, best: float, variance_times: float = 1
) -> list[float] | None:
    """From each image's sums under its own fold's choice, and the best row's score on all the images.

    None if the score rests on fewer than two units. With `variance_times` 2, it is for the score on as many new images.
    """
    by_unit = {name: add_by_unit(image_sums[name], units) for name in objective.needs}
    is_informative = np.any(list(by_unit.values()), axis=0)
    count = int(is_informative.sum())
    if count < 2:
        return None
    totals = _add_in_order(by_unit)
    score = float(objective.of(totals))
    without_one = objective.of({name: totals[name] - sums[is_informative] for name, sums in by_unit.items()})
    jackknife_variance = (count - 1) * float(np.var(without_one))
    # The jackknife takes the folds' choices as fixed. The gap to the best row shows how much those vary.
    error_of_choosing = _OF_THE_GAP * (best - score)
    error = math.sqrt(variance_times * jackknife_variance + error_of_choosing * error_of_choosing)

    interval_about = _about_a_share if objective.high_is_good else _about_a_size
    low, high = interval_about(score, error, t_quantile(count), images=int(is_informative[units].sum()))
    scale = 10**SHOWN_DECIMALS
    return [max(math.floor(low * scale), 0) / scale, math.ceil(high * scale) / scale]


def _about_a_share(score: float, error: float, t: float, images: int) -> tuple[float, float]:
    """Wilson's interval, for as many trials as would give this error. For a score of 0 or 1, one an image."""
    variance_of_a_trial = score * (1 - score)
    if variance_of_a_trial > 0:
        per_trial = error * error / variance_of_a_trial
    else:
        per_trial = 1 / images
    pull = t * t * per_trial
    centre = score + pull / 2
    half = math.sqrt(pull * variance_of_a_trial + pull * pull / 4)
    return (centre - half) / (1 + pull), min((centre + half) / (1 + pull), 1)


def _about_a_size(score: float, error: float, t: float, images: int) -> tuple[float, float]:
    """Even on a log scale. A sample often lacks the rare, large errors, so its own is not believed below a floor."""
    if not score:  # Some share of the images may yet be out by one.
        _, share = _about_a_share(0, 0, t, images)
        return 0, math.sqrt(share)
    relative = t * max(error / score, 1 / math.sqrt(images))
    factor = relative + math.sqrt(1 + relative * relative)
    return score / factor, score * factor


def _add_in_order(sums: Sums) -> Sums:
    """cumsum adds strictly in order, so every CPU gives the same totals."""
    return {name: values.cumsum()[-1] for name, values in sums.items()}


def _score_or_none(objective: Score, sums: Sums) -> float | None:
    score = float(objective.of(sums))
    return None if math.isnan(score) else score

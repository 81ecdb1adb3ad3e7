"""Cross-validation from the folds' sums: what the choice of the best combination is really worth."""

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

# The 95% interval of the held-out score.
#
# A percentile bootstrap covers too seldom where images or groups are few, or scores are near 1: see the benchmark
# `coverage`. So the standard error is a jackknife's, and the interval is built on it as for a proportion in a survey.

# Completes "Its 95% interval is ..." in the report's methods paragraph.
METHOD = "based on Student's t and a jackknife standard error, with an allowance for the folds' differing choices"
_OF_THE_GAP = 0.5


def held_out_interval(image_sums: Sums, units: Integers, objective: Score, best: float) -> list[float] | None:
    """From each image's sums under its own fold's choice, and the best row's score on all the images.

    None if the score rests on fewer than two units.
    """
    by_unit = {name: add_by_unit(image_sums[name], units) for name in objective.needs}
    totals = {name: sums.cumsum()[-1] for name, sums in by_unit.items()}
    informative = np.any(list(by_unit.values()), axis=0)
    without_one = objective.of({name: totals[name] - sums[informative] for name, sums in by_unit.items()})
    score, count = float(objective.of(totals)), len(without_one)
    if count < 2:
        return None
    # The jackknife takes the folds' choices as fixed. The gap to the best row shows how much those vary.
    choosing = _OF_THE_GAP * (best - score)
    error, t = math.sqrt((count - 1) * float(np.var(without_one)) + choosing * choosing), t_quantile(count)
    about = _about_a_share if objective.high_is_good else _about_a_size
    low, high = about(score, error, t, int(informative[units].sum()))
    scale = 10**SHOWN_DECIMALS
    return [max(math.floor(low * scale), 0) / scale, math.ceil(high * scale) / scale]


def _about_a_share(score: float, error: float, t: float, images: int) -> tuple[float, float]:
    """Wilson's interval, for as many trials as would give this error. For a score of 0 or 1, one an image."""
    spread = score * (1 - score)
    pull = t * t * (error * error / spread if spread > 0 else 1 / images)
    centre, half = score + pull / 2, math.sqrt(pull * spread + pull * pull / 4)
    return (centre - half) / (1 + pull), min((centre + half) / (1 + pull), 1)


def _about_a_size(score: float, error: float, t: float, images: int) -> tuple[float, float]:
    """Even on a log scale. A sample often lacks the rare, large errors, so its own is not believed below a floor."""
    if not score:  # Some share of the images may yet be out by one.
        return 0, math.sqrt(_about_a_share(0, 0, t, images)[1])
    relative = t * max(error / score, 1 / math.sqrt(images))
    factor = relative + math.sqrt(1 + relative * relative)
    return score / factor, score * factor


def fold_choices(sweep: FinishedSweep) -> list[int]:
    """For each fold, the position of the combination that is best on the others."""
    folds, ranking, by_fold = range(sweep.manifest.folds_made), sweep.ranking, sweep.outcomes.by_fold
    choices = []
    for fold in folds:
        others = [other for other in folds if other != fold]
        elsewhere = {name: np.asarray(sum(sums[:, other] for other in others)) for name, sums in by_fold.items()}
        choices.append(best_of(elsewhere, ranking.objective, ranking.error))
    return choices


def held_out_sums(sweep: FinishedSweep, image_sums: Mapping[int, Sums]) -> Sums:
    """Each image's sums under its own fold's choice. `image_sums` has them under each of the `fold_choices`."""
    by_fold = [image_sums[chosen] for chosen in fold_choices(sweep)]
    return {name: np.choose(sweep.folds, [sums[name] for sums in by_fold]) for name in sweep.ranking.objective.needs}


def validate(sweep: FinishedSweep) -> dict[str, Any]:
    plan, made, names = sweep.manifest.plan, sweep.manifest.folds_made, sweep.study.experts.names
    validation: dict[str, Any] = {"objective": sweep.ranking.objective.name, "held_out": None, "folds": []}
    if made == 1:
        few = f"images ({len(names)})" if len(names) < plan.folds else "groups (1)"
        return validation | {"note": f"Too few {few} for {plan.folds} folds, so there is no held-out score."}
    if made < plan.folds:
        validation["note"] = f"Too few groups for {plan.folds} folds, so each of the {made} is one fold."

    def objective(sums: Sums) -> float | None:
        value = float(sweep.ranking.objective.of(sums))
        return None if math.isnan(value) else value

    choices = fold_choices(sweep)
    held_out = {name: sums[choices, range(made)] for name, sums in sweep.outcomes.by_fold.items()}
    for fold, chosen in enumerate(choices):
        images = [names[image] for image in np.flatnonzero(sweep.folds == fold)]
        score = objective({name: sums[fold] for name, sums in held_out.items()})
        validation["folds"].append({"images": images, "chosen": sweep.manifest.grid[chosen], "score": score})
    return validation | {"held_out": objective({name: sums.cumsum()[-1] for name, sums in held_out.items()})}

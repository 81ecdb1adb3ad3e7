"""Cross-validation from the folds' sums: what the choice of the best combination is really worth."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.frontier import best_of
from crowdsweep_common.scoring.sums import Sums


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

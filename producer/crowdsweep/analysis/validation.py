"""Cross-validation from the folds' sums: what the choice of the best combination is really worth."""

import math
from typing import Any

import numpy as np

from crowdsweep.analysis.ranking import best_first
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.arrays import Floats
from crowdsweep_common.scoring.aggregate import scores
from crowdsweep_common.scoring.folds import assign_folds
from crowdsweep_common.study.study import Study


def possible_folds(study: Study, wanted: int) -> int:
    """Groups are few by nature, so each becomes a fold if need be. Too few images give 1: no validation."""
    if len(study.experts.names) < wanted:
        return 1
    return min(wanted, len(set(study.groups or study.experts.names)))


def validate(study: Study, manifest: Manifest, aggregates: Floats) -> dict[str, Any]:
    """The content of validation.json."""
    settings, made, names = manifest.settings, manifest.folds_made, study.experts.names
    validation: dict[str, Any] = {"objective": settings.objective, "held_out": None, "folds": []}
    if made == 1:
        few = f"images ({len(names)})" if len(names) < settings.folds else "groups (1)"
        return validation | {"note": f"Too few {few} for {settings.folds} folds, so there is no held-out score."}
    if made < settings.folds:
        validation["note"] = f"Too few groups for {settings.folds} folds, so each of the {made} is one fold."

    def objective(sums: Floats) -> float | None:
        value = float(scores(sums)[settings.objective])
        return None if math.isnan(value) else value

    fold_of_image = assign_folds(study, made, settings.seed)
    by_fold = aggregates[:, 1:]
    held_out = []
    for fold in range(made):
        elsewhere = scores(np.asarray(sum(by_fold[:, other] for other in range(made) if other != fold)))
        chosen = int(best_first(elsewhere[settings.objective], elsewhere["delta"])[0])
        held_out.append(by_fold[chosen, fold])
        images = [names[image] for image in np.flatnonzero(fold_of_image == fold)]
        validation["folds"].append(
            {"images": images, "chosen": manifest.grid[chosen], "score": objective(held_out[-1])}
        )
    return validation | {"held_out": objective(np.asarray(sum(held_out)))}

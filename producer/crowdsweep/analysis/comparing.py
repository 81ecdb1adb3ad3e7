"""Several sweeps against one reference, set against each other by their held-out scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crowdsweep.analysis.bootstrap import like_the_first, resample, side_by_side
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.units import widening
from crowdsweep_common.arrays import Flags
from crowdsweep_common.errors import option_name
from crowdsweep_common.scoring.sums import Sums


def _reference(sweep: FinishedSweep) -> list[Any]:
    study, references, classes = sweep.study, sweep.study.references, sweep.study.reference_classes
    named: Any = [] if classes is None else np.array(study.class_names)[classes]
    counts: Any = [] if study.counts is None else study.counts
    return [study.experts.names, references.images, references.marks.starts, references.marks.geometry, named, counts]


def _folds(sweep: FinishedSweep) -> list[Any]:
    return [sweep.folds, sweep.units]


def _scoring(sweep: FinishedSweep) -> list[Any]:
    plan = sweep.manifest.plan
    return [sweep.ranking.objective.name, plan.matching, plan.reach(sweep.study.volunteers.shape)]


# What must be the same, what it means if it is not, and the options that may be the cause.
_ALIKE = (
    (
        _reference,
        "their study: the experts' answers are not the same",
        ("shape", "only_class", "count_column", "class_column", "pool_experts"),
    ),
    (_folds, "their folds: the images are not split alike", ("folds", "seed", "group_by")),
    (_scoring, "their scoring: the scores mean different things", ("objective", "matching", "max_distance", "min_iou")),
)


def difference(first: FinishedSweep, second: FinishedSweep) -> str | None:
    """Why two sweeps' held-out scores cannot be compared. It completes "They differ in ..."."""
    one, other = _settings(first), _settings(second)
    for facts, words, options in _ALIKE:
        if not all(map(np.array_equal, facts(first), facts(second))):
            named = [f"{option_name(key)} {one[key]} and {other[key]}" for key in options if one[key] != other[key]]
            return f"{words} ({'; '.join(named)})" if named else words
    return None


def _settings(sweep: FinishedSweep) -> dict[str, object]:
    return vars(sweep.manifest.reading) | vars(sweep.manifest.plan) | vars(sweep.manifest.presentation)


def like_the_best(sweep: FinishedSweep, held_out: Sequence[Sums]) -> Flags:
    """From the `held_out_sums` of each rival, best first. `sweep` is any of them."""
    sums = side_by_side(held_out, sweep.units)
    resampled = resample(sums, sweep.manifest.plan.seed)
    return like_the_first(sweep.ranking.objective, sums, resampled, widening(sweep.unit_count))

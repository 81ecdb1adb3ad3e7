"""`rank`: which of several sweeps against one reference does best on images that it was not tuned on."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdsweep.sweeps.bootstrap import like_the_first, resample, side_by_side
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.frontier import best_first
from crowdsweep.sweeps.loading import finished_sweep, folder_of, load_sweep, warn_of_doubts
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.units import widening
from crowdsweep.sweeps.validation import fold_choices, held_out_sums
from crowdsweep.writing.files import PathLike
from crowdsweep_common.arrays import Flags
from crowdsweep_common.errors import InputError, option_name
from crowdsweep_common.log import log
from crowdsweep_common.scoring.sums import Sums

# Several sweeps against one reference, set against each other by their held-out scores.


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


def rank(*sweeps: PathLike | SweepResult) -> pd.DataFrame:
    """Order sweeps against one reference by their held-out scores, as `crowdsweep rank` does.

    Parameters
    ----------
    *sweeps : path or SweepResult
        Two or more, with the same reference, folds and scoring. The volunteers' table and the method may differ.

    Returns
    -------
    DataFrame
        A row for each sweep, best first: `folder`, `held_out`, its 95% `interval` as [low, high], and `like_best`,
        which is whether a paired bootstrap cannot tell it from the first. A sweep without a folder is named by its
        place among the arguments.

    Raises
    ------
    InputError
        If the sweeps cannot be compared.

    Examples
    --------
    >>> narrow = crowdsweep.sweep(volunteers, experts, epsilon=3, shape_weight=1)
    >>> wide = crowdsweep.sweep(volunteers, experts, epsilon=[3, 12], shape_weight=1)
    >>> crowdsweep.rank(narrow, wide)[["folder", "like_best"]].to_numpy().tolist()
    [['sweep 2', True], ['sweep 1', False]]
    """
    if len(sweeps) < 2:
        raise InputError("rank compares two or more sweeps. Give each as an argument of its own.")
    results = [load_sweep(each) for each in sweeps]
    names = [_name(each, place) for place, each in enumerate(sweeps, 1)]
    finished = [finished_sweep(result) for result in results]
    for name, sweep in zip(names, finished, strict=True):
        if differs := difference(finished[0], sweep):
            raise InputError(f"{names[0]} and {name} cannot be ranked, as they differ in {differs}.")
    for name, sweep, result in zip(names, finished, results, strict=True):
        _require_held_out(name, sweep, result)
        warn_of_doubts(name, result.validation["doubts"])

    objective, scores = finished[0].ranking.objective, np.array([each.validation["held_out"] for each in results])
    order = best_first(objective.loss(scores), np.zeros(len(scores))).tolist()
    # Each is a copy, so that its clusters are let go before the next one's are made.
    held_out = [held_out_sums(sweep, sweep.image_sums(fold_choices(sweep))) for sweep in map(replace, finished)]
    log.info(f"By held-out {objective.name}, over {finished[0].manifest.folds_made} folds:")
    return pd.DataFrame(
        {
            "folder": [names[at] for at in order],
            "held_out": scores[order],
            "interval": [results[at].validation["held_out_interval"] for at in order],
            "like_best": like_the_best(finished[0], [held_out[at] for at in order]),
        }
    )


def _name(sweep: PathLike, place: int) -> str:
    return os.fspath(sweep) if folder_of(sweep) else f"sweep {place}"


def _require_held_out(name: str, sweep: FinishedSweep, result: SweepResult) -> None:
    if sweep.is_outdated:
        raise InputError(
            f"The rows of {name} are from another release's {sweep.manifest.plan.algorithm}, so their held-out score "
            "cannot be resampled. Run that sweep into a new folder."
        )
    if result.validation["held_out_interval"] is None:
        raise InputError(f"{name} has too few images or groups for a held-out score, so it cannot be ranked.")

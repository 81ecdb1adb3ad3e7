"""`rank`: which of several sweeps against one reference does best on images that it was not tuned on."""

import itertools
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdsweep.sweeps.bootstrap import like_the_first, resample, side_by_side
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.frontier import best_first
from crowdsweep.sweeps.loading import load_sweep
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.units import widening
from crowdsweep.sweeps.validation import fold_choices, held_out_sums
from crowdsweep.writing.files import PathLike
from crowdsweep_common.arrays import Flags
from crowdsweep_common.errors import InputError, option_name
from crowdsweep_common.findings import warn
from crowdsweep_common.log import log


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
    entries = [_Entry.of(source, place) for place, source in enumerate(sweeps, 1)]
    first = entries[0]
    for entry in entries[1:]:
        difference = _difference(first.sweep, entry.sweep)
        if difference:
            raise InputError(f"{first.name} and {entry.name} cannot be ranked, as they differ in {difference}.")
    for entry in entries:
        _require_held_out(entry)
        if entry.result.doubts:
            warn(f"The scores of {entry.name} are in doubt. {' '.join(entry.result.statistics.doubts)}")

    objective = first.sweep.ranking.objective
    scores = np.array([entry.result.validation["held_out"] for entry in entries])
    order = best_first(objective.loss(scores), np.zeros(len(scores)))
    ranked = [entries[place] for place in order]
    log.info(f"By held-out {objective.name}, over {first.sweep.manifest.folds_made} folds:")
    return pd.DataFrame(
        {
            "folder": [entry.name for entry in ranked],
            "held_out": scores[order],
            "interval": [entry.result.validation["held_out_interval"] for entry in ranked],
            "like_best": _like_the_best([entry.sweep for entry in ranked]),
        }
    )


class _Entry(NamedTuple):
    name: str
    result: SweepResult
    sweep: FinishedSweep

    @classmethod
    def of(cls, source: PathLike, place: int) -> "_Entry":
        result = load_sweep(source)
        name = f"sweep {place}" if result.folder is None else os.fspath(source)
        return cls(name, result, result.reopen())


def _require_held_out(entry: _Entry) -> None:
    if entry.sweep.is_outdated:
        raise InputError(
            f"The rows of {entry.name} are from another release's {entry.sweep.manifest.plan.algorithm}, so their "
            "held-out score cannot be resampled. Run that sweep into a new folder, or `collect --recompute` on a copy."
        )
    if entry.result.validation["held_out_interval"] is None:
        raise InputError(f"{entry.name} has too few images or groups for a held-out score, so it cannot be ranked.")


def _like_the_best(sweeps: list[FinishedSweep]) -> Flags:
    """For each of the sweeps, whether a paired bootstrap cannot tell its held-out score from the first one's."""
    held_out = []
    for sweep in sweeps:
        scratch = replace(sweep)  # A copy, so that its clusters are let go before the next one's are made.
        held_out.append(held_out_sums(scratch, scratch.image_sums(fold_choices(scratch))))
    best = sweeps[0]
    sums = side_by_side(held_out, best.units)
    resampled = resample(sums, best.manifest.plan.seed)
    return like_the_first(best.ranking.objective, sums, resampled, widening(best.unit_count))


def _reference(sweep: FinishedSweep) -> list[Any]:
    study = sweep.study
    references = study.references
    facts: list[Any] = [study.experts.names, references.images, references.marks.starts, references.marks.geometry]
    if study.reference_classes is not None:
        facts.append(np.array([*study.class_names, ""])[study.reference_classes])
    if study.counts is not None:
        facts.append(study.counts)
    return facts


def _folds(sweep: FinishedSweep) -> list[Any]:
    return [sweep.folds, sweep.units]


def _scoring(sweep: FinishedSweep) -> list[Any]:
    plan = sweep.manifest.plan
    return [sweep.ranking.objective.name, plan.matching, plan.reach(sweep.study.volunteers.shape)]


class _Requirement(NamedTuple):
    """Something that must be the same in all the sweeps."""

    facts: Callable[[FinishedSweep], list[Any]]
    # Completes "They differ in ...".
    meaning: str
    # Those that may be the cause of a difference.
    options: tuple[str, ...]


_REQUIREMENTS = (
    _Requirement(
        _reference,
        "their study: the experts' answers are not the same",
        ("shape", "only_class", "count_column", "class_column", "pool_experts"),
    ),
    _Requirement(_folds, "their folds: the images are not split alike", ("folds", "seed", "group_by")),
    _Requirement(
        _scoring,
        "their scoring: the scores mean different things",
        ("objective", "matching", "max_distance", "min_iou"),
    ),
)


def _difference(first: FinishedSweep, second: FinishedSweep) -> str | None:
    """Why two sweeps' held-out scores cannot be compared, if they cannot."""
    one = _settings(first)
    other = _settings(second)
    for facts, meaning, options in _REQUIREMENTS:
        pairs = itertools.zip_longest(facts(first), facts(second))
        if all(np.array_equal(*pair) for pair in pairs):
            continue
        causes = [f"{option_name(name)} {one[name]} and {other[name]}" for name in options if one[name] != other[name]]
        return f"{meaning} ({'; '.join(causes)})" if causes else meaning
    return None


def _settings(sweep: FinishedSweep) -> dict[str, object]:
    return vars(sweep.manifest.reading) | vars(sweep.manifest.plan) | vars(sweep.manifest.presentation)

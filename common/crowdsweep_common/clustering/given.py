"""Another program's catalogue: each mark is an object already."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, starts_of
from crowdsweep_common.clustering.algorithm import Algorithm, Axes, Labeller
from crowdsweep_common.errors import InputError
from crowdsweep_common.grid import Axis, Combination, Ranges
from crowdsweep_common.scoring.objects import NOISE, Objects
from crowdsweep_common.shapes.shape import MAX_COORDINATE
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Fitted


@dataclass(frozen=True, eq=False)
class FittedCuts(Fitted):
    stored_as = "given"

    # A sweep's values of min_score. The first keeps every mark. There are none without scores.
    cuts: Floats


def _fit(marks: Marks, compiled: bool, given: Ranges, jobs: int) -> FittedCuts:
    """Even steps, and the deciles too, as most of a detector's scores may be tiny."""
    if marks.scores is None or not len(marks):
        return FittedCuts(np.empty(0))
    least = marks.scores.min()
    most = marks.scores.max()
    even_cuts = np.linspace(least, most, 20, endpoint=False)
    deciles = np.quantile(marks.scores, np.arange(1, 10) / 10)
    # They are rounded down, to two digits of the scores' range.
    decimals = 2 - math.ceil(math.log10(max(most - least, 1e-9)))
    steps = np.unique(np.floor(np.append(even_cuts, deciles) * 10.0**decimals))
    return FittedCuts(np.array([float(f"{step:.0f}e{-decimals}") for step in steps]))


MIN_SCORE = Axis(
    "min_score",
    "A mark with a lower number in --score-column is dropped",
    default=lambda fitted: fitted.cuts.tolist(),
    choose=lambda fitted, given: None,
    above=-2 * int(MAX_COORDINATE),
    below=2 * int(MAX_COORDINATE),
    keeps_point=True,
)


def _prepare(marks: Marks, ranges: Ranges, fitted: Any) -> Labeller:
    if "min_score" in ranges and marks.scores is None:
        raise InputError("--min-score needs --score-column, to say where the scores are.")

    def label(combination: Combination) -> Integers:
        is_kept = np.ones(len(marks), bool)
        if marks.scores is not None:
            is_kept = marks.scores >= combination.get("min_score", -np.inf)
        kept_before = starts_of(is_kept)
        numbers = kept_before[:-1] - np.repeat(kept_before[marks.starts[:-1]], marks.sizes)
        return np.where(is_kept, numbers, NOISE).astype(np.int32)

    return label


def scores_of(objects: Objects) -> Floats:
    """The score of each object's one mark. An object that an expert added has NaN."""
    assert objects.marks.scores is not None
    scores = np.full(len(objects), np.nan)
    scores[objects.owners] = objects.marks.scores[objects.clustered]
    return scores


GIVEN = Algorithm(
    name="given",
    title="the given objects",
    method="no merging at all: each mark was an object as given, unless its score was below any min_score",
    axes=Axes((MIN_SCORE,), (MIN_SCORE,)),
    prepare=_prepare,
    prepare_compiled=_prepare,
    fit=_fit,
    merges=False,
)

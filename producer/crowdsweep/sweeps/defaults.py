"""`--auto`: what a study says of the match distance and of the grid."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdsweep.sweeps.spacing import expert_spacing, neighbours, sample_rows
from crowdsweep_common.errors import InputError, option_name
from crowdsweep_common.grid import Crowd, Grid, two_digits
from crowdsweep_common.plan import Plan, Space, Values
from crowdsweep_common.shapes.shape import MAX_COORDINATE
from crowdsweep_common.study.study import Study

_MOST_PAIRS = 400_000
# Stray marks are far from their neighbours and may be many, so a typical mark stands below the median.
_TYPICAL = 0.4
# A match may be this many spreads long, but no longer than this share of the way to the expert's next mark.
_SPREADS, _OF_THE_SPACING = 5, 0.5


class Choice(NamedTuple):
    plan: Plan
    grid: Grid
    # The options that were taken from the study.
    chosen: Values

    def __str__(self) -> str:
        options = (
            f"{option_name(name)} {','.join(np.format_float_positional(value, trim='-') for value in values)}"
            for name, values in self.chosen.items()
        )
        return f"Taken from the study: {' '.join(options)}"


def measure_crowd(study: Study) -> Crowd:
    """Takes an aligned study. It needs no users, and of the reference only the number of objects."""
    marks = study.volunteers
    found = study.experts.sizes / np.bincount(study.references.images) if study.counts is None else study.counts
    telling = (found > 0) & (marks.sizes > 0)
    if not telling.any():
        raise InputError("--auto needs an image on which both the volunteers and the expert found something.")
    marks_per_object = float(np.median(marks.sizes[telling] / found[telling]))
    pairs = neighbours(marks, sample_rows(marks, marks, _MOST_PAIRS))
    distances = pairs.ranked(max(round(marks_per_object / 2), 1))
    if not len(apart := distances[(distances > 0) & np.isfinite(distances)]):
        raise InputError(
            "--auto measures how far apart the marks on one object lie, and these are alone or all in one place. "
            "Give the grid and the match distance instead."
        )
    spread = float(np.quantile(apart, _TYPICAL, method="lower"))
    across, down = np.abs(pairs.own - pairs.other)[pairs.distances <= 2 * spread].sum(axis=0)
    return Crowd(spread, marks_per_object, float(2 * down / (across + down)))


def match_distance(study: Study, crowd: Crowd) -> float:
    spacing = expert_spacing(study) or np.inf
    return two_digits(min(_SPREADS * crowd.spread, _OF_THE_SPACING * spacing, MAX_COORDINATE))


def choose_from_study(study: Study, plan: Plan, given: Values, distance_given: bool) -> Choice:
    crowd, shape = measure_crowd(study.aligned), study.volunteers.shape
    grid = Space(plan.algorithm, shape).with_defaults(given, study.fitted, crowd)
    chosen = {name: values for name, values in grid.axes.items() if name not in given}
    if not shape.has_area and study.counts is None and not distance_given:
        plan = replace(plan, max_distance=match_distance(study.aligned, crowd))
        chosen = {"max_distance": (plan.max_distance,)} | chosen
    return Choice(plan, grid, chosen)

"""What a sweep chooses for the options that were left out: the match distance, the grid and the objective.

The usual values, a distance of 100 and each axis's default, were made for marks like the Mars cloud study's. They stay
where they suit the study. Elsewhere, and under --auto, the values are measured in it, in whatever unit it has.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.settings import values_as_text
from crowdsweep.sweeps.spacing import dwarfs_the_spacing, expert_spacing, neighbours, sample_rows
from crowdsweep_common.clustering.consensus_learning import obstacle
from crowdsweep_common.clustering.consensus_scale import scale_of
from crowdsweep_common.errors import InputError
from crowdsweep_common.grid import Crowd, Grid, two_digits
from crowdsweep_common.plan import Plan, Space, Values
from crowdsweep_common.scoring.matching import DEFAULT_MAX_DISTANCE
from crowdsweep_common.scoring.scores import yardstick_for
from crowdsweep_common.shapes.shape import MAX_COORDINATE
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study

_MOST_PAIRS = 400_000
# Stray marks are far from their neighbours and may be many, so a typical mark stands below the median.
_TYPICAL = 0.4
# On the real studies the spread is 0.7 to 1.1 times the distance between two volunteers who agree.
_MOST_SCALES = 4
# A measured match may be this many spreads long, but no longer than this share of the way to the expert's next mark.
_SPREADS = 5
_OF_THE_SPACING = 0.5
# Where so many expert marks all lie within this span, the usual distance reaches from any one to most others.
_FEWEST_FOR_A_SPAN = 20
_LEAST_SPAN = 2 * DEFAULT_MAX_DISTANCE
_SEVERAL_MARKS = 1.5

# The crowds that the usual grid suits. On real studies within these limits it loses under 0.02 of F1 to a measured one.
_LEAST_SPREAD = 4
_MOST_SPREAD = 24
_FEWEST_MARKS_PER_OBJECT = 6.5
_MOST_MARKS_PER_OBJECT = 36
_LEAST_EVEN_WEIGHT = 0.9
# With fewer marks than this, epsilon must span a whole object, which takes twice its spread.
_MARKS_THAT_CHAIN = 12

# An empty image has an F1 of 0 whatever the crowd does. Beyond this share of them, the mean F1 misleads.
_MOST_EMPTY = 0.05


@dataclass(frozen=True)
class Choice:
    plan: Plan
    grid: Grid
    objective: str
    # The value of each option that was left out, as the user would type it.
    chosen: dict[str, Any]
    # Those of them that were measured in the study.
    measured: tuple[str, ...]


def choose_for_sweep(
    study: Study, plan: Plan, given_axes: Values, given: Mapping[str, Any], earlier: Manifest | None
) -> Choice:
    """Takes an aligned study, the options that were `given`, and the manifest of a folder that is being resumed."""
    auto = bool(given.get("auto"))
    space = Space(plan.algorithm, study.volunteers.shape)
    kept = _kept_choices(earlier, auto)
    crowd = _require_crowd(study) if auto else measure_crowd(study)
    chosen: dict[str, Any] = {}
    measured = []

    if matches_by_distance(study) and "max_distance" not in given:
        distance = kept.get("max_distance", _distance_for(study, crowd, auto))
        plan = replace(plan, max_distance=distance)
        chosen["max_distance"] = distance
        if auto or distance != DEFAULT_MAX_DISTANCE:
            measured.append("max_distance")

    measures_axes = crowd is not None and (auto or not _usual_grid_suits(study, crowd))
    kept_axes = space.parse({name: kept.get(name) for name in space.axes})
    grid = space.with_defaults({**kept_axes, **given_axes}, study.fitted, crowd if measures_axes else None)
    for name, values in grid.axes.items():
        if name in given_axes:
            continue
        chosen[name] = values_as_text(values)
        if name not in kept_axes and measures_axes:
            measured.append(name)
        if name in kept_axes and earlier and name in earlier.auto:
            measured.append(name)

    objective = given.get("objective")
    if objective is None:
        objective = kept.get("objective", _objective_for(study))
        chosen["objective"] = objective
    return Choice(plan, grid, objective, chosen, tuple(measured))


def _kept_choices(earlier: Manifest | None, auto: bool) -> dict[str, Any]:
    """A folder resumes under the choices that it began with, but --auto overrules those that were not measured."""
    if earlier is None:
        return {}
    if not auto:
        return earlier.chosen
    return {name: value for name, value in earlier.chosen.items() if name in (*earlier.auto, "objective")}


def matches_by_distance(study: Study) -> bool:
    """Shapes with an area match by their overlap instead, and counts do not match at all."""
    return study.counts is None and not study.volunteers.shape.has_area


def choose_distance(study: Study, auto: bool = False) -> float:
    """--max-distance, where it was left out. Takes an aligned study that `matches_by_distance`."""
    crowd = _require_crowd(study) if auto else measure_crowd(study)
    return _distance_for(study, crowd, auto)


def _distance_for(study: Study, crowd: Crowd | None, auto: bool) -> float:
    if not auto and _usual_distance_suits(study, crowd):
        return float(DEFAULT_MAX_DISTANCE)
    limits = [_OF_THE_SPACING * (expert_spacing(study) or np.inf), MAX_COORDINATE]
    if crowd:
        limits.append(_SPREADS * crowd.spread)
    return two_digits(min(limits))


def _usual_distance_suits(study: Study, crowd: Crowd | None) -> bool:
    if dwarfs_the_spacing(DEFAULT_MAX_DISTANCE, expert_spacing(study)):
        return False
    if crowd is None:
        return True
    # Marks that are alone on their image have no spacing. They can still be on small images, or in degrees.
    if len(study.experts) >= _FEWEST_FOR_A_SPAN:
        span = float(np.ptp(study.experts.xy, axis=0).max())
        if span < _LEAST_SPAN:
            return False
    # Where an object has one mark, the nearest other is another object's, and says nothing of the spread.
    return crowd.marks_per_object < _SEVERAL_MARKS or crowd.spread <= DEFAULT_MAX_DISTANCE


def _usual_grid_suits(study: Study, crowd: Crowd) -> bool:
    """Its epsilon is in pixels, its min_samples is for some 20 marks an object, and its shape_weight favours x."""
    if study.volunteers.shape.has_area:
        return False
    if study.counts is None and not _usual_distance_suits(study, crowd):
        return False
    most_spread = _MOST_SPREAD
    if crowd.marks_per_object < _MARKS_THAT_CHAIN:
        most_spread //= 2
    return (
        _LEAST_SPREAD <= crowd.spread <= most_spread
        and _FEWEST_MARKS_PER_OBJECT <= crowd.marks_per_object <= _MOST_MARKS_PER_OBJECT
        and crowd.even_weight >= _LEAST_EVEN_WEIGHT
    )


def _objective_for(study: Study) -> str:
    if study.counts is not None:
        return yardstick_for(counts=True).usual_objective.name
    usual = study.volunteers.shape.objective
    if usual == "F1" and np.mean(study.experts.sizes == 0) > _MOST_EMPTY:
        return "pooled_F1"
    return usual


def measure_crowd(study: Study) -> Crowd | None:
    """How many marks an object has, and how they scatter. None if they are alone, or all in one place.

    Takes an aligned study. It needs no users, and of the expert's answers only the number of objects.
    """
    marks = study.volunteers
    marks_per_expert = study.experts.sizes / np.bincount(study.references.images)
    objects = marks_per_expert if study.counts is None else study.counts
    has_both = (objects > 0) & (marks.sizes > 0)
    if not has_both.any():
        return None
    marks_per_object = float(np.median(marks.sizes[has_both] / objects[has_both]))

    pairs = neighbours(marks, sample_rows(marks, marks, _MOST_PAIRS))
    distances = pairs.distances
    to_half_the_object = pairs.ranked(max(round(marks_per_object / 2), 1), distances)
    usable = to_half_the_object[(to_half_the_object > 0) & np.isfinite(to_half_the_object)]
    if not len(usable):
        return None
    spread = float(np.quantile(usable, _TYPICAL, method="lower"))
    spread = min(spread, _widest_spread(marks))

    across, down = np.abs(pairs.own - pairs.other)[distances <= 2 * spread].sum(axis=0)
    return Crowd(spread, marks_per_object, even_weight=float(2 * down / (across + down)))


def _widest_spread(marks: Marks) -> float:
    """Among many strays, a typical mark's neighbours are far off, and only those who agree show the scatter."""
    if marks.shape.has_area or obstacle(marks):
        return np.inf
    return _MOST_SCALES * scale_of(marks)


def _require_crowd(study: Study) -> Crowd:
    crowd = measure_crowd(study)
    if crowd is None:
        raise InputError(
            "--auto measures how far apart the marks on one of the expert's objects lie, and these are alone or all "
            "in one place. Give the grid and the match distance instead."
        )
    return crowd

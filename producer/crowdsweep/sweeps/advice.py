"""What a sweep advises, short of a doubt: a wider grid, a shift that mends a steady offset, or another algorithm."""

import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from crowdsweep.sweeps.alignment import shift_text
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.matches import NONE
from crowdsweep.sweeps.settings import values_as_text
from crowdsweep.sweeps.units import add_by_unit, widening
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.registry import ALGORITHMS, find_algorithm
from crowdsweep_common.errors import option_name
from crowdsweep_common.findings import Finding, Severity
from crowdsweep_common.grid import Axis
from crowdsweep_common.plan import Space

# The topic of a note that suggests further work, and says nothing of this sweep.
ANOTHER_ALGORITHM = "another algorithm"

_MANY_TIES = 5
# A wider grid goes this many steps beyond the edge.
_FURTHER_STEPS = 4

# An offset is judged on at least so many matches. They count image by image if they are on at least so many.
_FEWEST_PAIRS = 10
_FEWEST_UNITS = 5
_STANDARD_ERRORS = 3
# A smaller offset, as a share of the median distance that it leaves, is not worth a second sweep.
_WORTH_MENDING = 0.5


@dataclass(frozen=True)
class Offset:
    """Where the objects lie, seen from their expert marks, over the best combination's matches."""

    pairs: int
    mean: list[float]
    # The value for --shift that mends it, any that was given included. None unless the offset is clear.
    shift: str | None


def advice_on(sweep: FinishedSweep, offset: Offset | None, *, is_doubted: bool) -> list[Finding]:
    """A sweep that is in doubt is advised nothing: the doubt comes first."""
    ranking = sweep.ranking
    warnings = []
    if len(ranking.tied) >= _MANY_TIES:
        warnings.append(
            f"{len(ranking.tied):,} of the {len(ranking.grid):,} combinations tie for the best "
            f"{ranking.objective.name}, so this study cannot choose between them."
        )
    elif not is_doubted:
        warnings += _wider_grids(sweep)
    if offset and offset.shift:
        dx, dy = shift_text(np.array(offset.mean), None).split(",")
        warnings.append(
            f"The objects lie a steady {dx} in x and {dy} in y from the expert's marks. "
            f"To move the volunteers' marks onto them, sweep into a new folder with --shift={offset.shift}"
        )
    findings = [Finding(Severity.WARNING, text) for text in warnings]
    if not is_doubted:
        findings += [Finding(Severity.NOTE, text, ANOTHER_ALGORITHM) for text in _other_algorithms(sweep)]
    return findings


def _other_algorithms(sweep: FinishedSweep) -> list[str]:
    used = find_algorithm(sweep.manifest.plan.algorithm)
    if not used.merges:
        return []
    suggestions = []
    for other in ALGORITHMS.values():
        if other is used or not other.appeal:
            continue
        reason = other.appeal(sweep.study.aligned.volunteers)
        if reason:
            suggestions.append(f"Also try --algorithm {other.name}, which {reason}.")
    return suggestions


def _wider_grids(sweep: FinishedSweep) -> list[str]:
    """For each axis of numbers on whose edge the best combination lies, as a better one may lie beyond."""
    axes = Space(sweep.manifest.plan.algorithm, sweep.study.volunteers.shape).axes
    warnings = []
    for name, best in sweep.best.items():
        values = sweep.manifest.grid.axes[name]
        is_numeric = not any(isinstance(value, str | bool) for value in values)
        if not is_numeric or len(values) == 1 or best not in (values[0], values[-1]):
            continue
        upward = best == values[-1]
        extreme = "highest" if upward else "lowest"
        edge = f"The best {name}, {best}, is the {extreme} on the grid, at its edge."
        if name not in axes:  # Only its author knows which values a user's own algorithm takes.
            warnings.append(f"{edge} If there are values beyond it, add some (finished rows are reused).")
            continue
        exact = [Decimal(str(value)) for value in values]
        further = _beyond_the_edge(axes[name], exact, upward)
        if further:
            wider = values_as_text(sorted([*exact, *further]))
            warnings.append(f"{edge} Try {option_name(name)} {wider} (finished rows are reused).")
    return warnings


def _beyond_the_edge(axis: Axis, values: list[Decimal], upward: bool) -> list[Decimal]:
    """A few further values, at the grid's last step. None where the axis itself ends."""
    inward = values[::-1] if upward else values
    edge = inward[0]
    step = edge - inward[1]
    further = [edge + count * step for count in range(1, _FURTHER_STEPS + 1)]
    allowed = [value for value in further if axis.allows(value)]
    if allowed:
        return allowed
    # A whole step does not fit, so try halfway to the axis's end.
    end = axis.below if upward else axis.above
    halfway = (edge + end) / 2
    if axis.whole:
        halfway = Decimal(math.ceil(halfway))
    return [] if halfway == edge else [halfway]


def matched_offsets(sweep: FinishedSweep) -> tuple[Floats, Integers]:
    """Object minus expert mark, of shape (matches, 2), and the image of each. The reference must be marks."""
    objects = sweep.best_objects
    references = sweep.study.aligned.references
    partners = sweep.evaluator.score.match(objects).partners
    is_matched = partners != NONE
    images = references.images[references.marks.image_of_mark()[is_matched]]
    centres = objects.marks.shape.centres(objects.geometry[objects.starts[images] + partners[is_matched]])
    return centres - references.marks.xy[is_matched], images


def find_offset(sweep: FinishedSweep, *, is_doubted: bool) -> Offset | None:
    """None against counts, or without a match."""
    if sweep.study.counts is not None:
        return None
    offsets, images = matched_offsets(sweep)
    if not len(offsets):
        return None
    mean = offsets.mean(axis=0)
    shift = None
    if not is_doubted and _is_clear(mean, offsets - mean, sweep.units[images]):
        shift = shift_text(-mean, sweep.manifest.reading.shift)
    return Offset(len(offsets), mean.tolist(), shift)


def _is_clear(mean: Floats, residuals: Floats, units: Integers) -> bool:
    """An image's matches may all err alike, so they count as one, unless the images are too few to tell."""
    if len(residuals) < _FEWEST_PAIRS:
        return False
    if len(np.unique(units)) < _FEWEST_UNITS:
        units = np.arange(len(residuals))
    squares = sum((add_by_unit(column, units) ** 2).sum() for column in residuals.T)
    standard_error = widening(len(np.unique(units))) * math.sqrt(squares) / len(residuals)
    distance_left = float(np.median(np.hypot(*residuals.T)))
    return math.hypot(*mean) > max(_STANDARD_ERRORS * standard_error, _WORTH_MENDING * distance_left)

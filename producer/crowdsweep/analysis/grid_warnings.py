"""Warns when many combinations tie, or else when the best lies on the grid's edge, where a better may lie beyond."""

import math
from decimal import Decimal

from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep_common.axes import Axis
from crowdsweep_common.errors import option_name
from crowdsweep_common.space import Space

_FURTHER_STEPS = 4
_MANY_TIES = 5


def grid_warnings(sweep: FinishedSweep, doubted: bool) -> list[str]:
    ranking = sweep.ranking
    if len(ranking.tied) >= _MANY_TIES:
        return [
            f"{len(ranking.tied):,} of the {len(ranking.grid):,} combinations tie for the best "
            f"{ranking.objective.name}, so this study cannot choose between them."
        ]
    return [] if doubted else _edge_warnings(sweep)


def _edge_warnings(sweep: FinishedSweep) -> list[str]:
    ranking, axes = sweep.ranking, Space(sweep.manifest.plan.algorithm, sweep.study.volunteers.shape).axes
    warnings = []
    for name, best in ranking.grid[ranking.best].items():
        values = ranking.grid.axes[name]
        if len(values) > 1 and best in (values[0], values[-1]):
            upward = best == values[-1]
            if wider := _wider_range(axes[name], [Decimal(str(value)) for value in values], upward):
                warnings.append(
                    f"The best {name}, {best}, is the {'highest' if upward else 'lowest'} on the grid, at its edge. "
                    f"Try {option_name(name)} {wider} (finished rows are reused)."
                )
    return warnings


def _wider_range(axis: Axis, values: list[Decimal], upward: bool) -> str | None:
    """The same values and a few beyond, as an option's text; None where the axis itself ends."""
    edge, inner = (values[-1], values[-2]) if upward else (values[0], values[1])
    step = edge - inner
    further = [value for i in range(1, _FURTHER_STEPS + 1) if axis.allows(value := edge + i * step)]
    if not further:  # A whole step does not fit, so try halfway to the axis's end.
        halfway = (edge + (axis.below if upward else axis.above)) / 2
        further = [Decimal(math.ceil(halfway)) if axis.whole else halfway]
    wider = sorted({*values, *further})
    if wider == values:
        return None
    if all(value == wider[0] + i * abs(step) for i, value in enumerate(wider)):
        return ":".join(f"{number.normalize():f}" for number in (wider[0], wider[-1], abs(step)))
    return ",".join(f"{number.normalize():f}" for number in wider)

"""Warns when the best combination lies on the edge of the grid, where a better one may lie beyond."""

import math
from decimal import Decimal

from crowdsweep.analysis.ranking import Ranking
from crowdsweep_common.clustering.registry import AXES
from crowdsweep_common.grid import option_name

_FURTHER_STEPS = 4


def edge_warnings(ranking: Ranking) -> list[str]:
    if not ranking.score[ranking.best] > 0:  # All tie, so the first row is best only by its place.
        return []
    warnings = []
    for name, best in ranking.grid[ranking.best].items():
        values = ranking.grid.axes[name]
        if len(values) > 1 and best in (values[0], values[-1]):
            upward = best == values[-1]
            if wider := _wider_range(name, [Decimal(str(value)) for value in values], upward):
                warnings.append(
                    f"The best {name}, {best}, is the {'highest' if upward else 'lowest'} on the grid, at its edge. "
                    f"Try {option_name(name)} {wider} (finished rows are reused)."
                )
    return warnings


def _wider_range(name: str, values: list[Decimal], upward: bool) -> str | None:
    """The same values and a few beyond, as an option's text; None where the axis itself ends."""
    axis = AXES[name]
    edge, inner = (values[-1], values[-2]) if upward else (values[0], values[1])
    step = edge - inner
    further = [value for i in range(1, _FURTHER_STEPS + 1) if axis.above < (value := edge + i * step) < axis.below]
    if not further:  # A whole step does not fit, so try halfway to the axis's end.
        halfway = (edge + (axis.below if upward else axis.above)) / 2
        further = [Decimal(math.ceil(halfway)) if axis.whole else halfway]
    wider = sorted({*values, *further})
    if wider == values:
        return None
    if all(value == wider[0] + i * abs(step) for i, value in enumerate(wider)):
        return ":".join(f"{number.normalize():f}" for number in (wider[0], wider[-1], abs(step)))
    return ",".join(f"{number.normalize():f}" for number in wider)

"""The sweep's tables, as columns of the very values that their files show."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crowdsweep.sweeps.bootstrap import Uncertainty
from crowdsweep.sweeps.frontier import Ranking
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.grid import Grid

if TYPE_CHECKING:
    import pandas as pd

SHOWN_DECIMALS = 5
_DIGITS_OF_A_SMALL_DELTA = 4

Columns = dict[str, list[Any]]


def shown_decimals(name: str, value: float) -> int:
    """delta is in the unit of the marks, which may be a small one, such as degrees."""
    if name != "delta" or not value > 0:
        return SHOWN_DECIMALS
    return max(SHOWN_DECIMALS, _DIGITS_OF_A_SMALL_DELTA - 1 - math.floor(math.log10(value)))


def score_text(name: str, value: float) -> str:
    return f"{value:.{shown_decimals(name, value)}f}"


def _shown(name: str, values: Floats) -> list[float]:
    return [round(value, shown_decimals(name, value)) for value in values.tolist()]


def _axis_columns(grid: Grid, positions: Integers) -> Columns:
    steps = np.unravel_index(positions, grid.shape) if grid.axes else ()
    return {
        name: np.array(values, dtype=object)[step].tolist()
        for (name, values), step in zip(grid.axes.items(), steps, strict=True)
    }


def all_table(ranking: Ranking) -> Columns:
    scores = [(name, values.tolist()) for name, values in ranking.scores.items()]
    return dict(scores[:2]) | _axis_columns(ranking.grid, np.arange(len(ranking.grid))) | dict(scores[2:])


def ranked_table(ranking: Ranking, positions: Integers) -> Columns:
    names = ranking.objective.name, ranking.error.name
    scores = {name: _shown(name, ranking.scores[name][positions]) for name in names}
    return scores | _axis_columns(ranking.grid, positions)


def interval_table(ranking: Ranking, uncertainty: Uncertainty) -> Columns:
    columns = ranked_table(ranking, uncertainty.positions)
    for name, intervals in ((ranking.objective.name, uncertainty.score), (ranking.error.name, uncertainty.error)):
        for end, values in zip(("low", "high"), intervals.T, strict=True):
            columns[f"{name}_{end}"] = _shown(name, values)
    return columns | {"like_best": uncertainty.like_best.tolist()}


def as_frame(columns: Columns) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame({name: values or np.empty(0) for name, values in columns.items()})


def named(names: Sequence[str], numbers: Integers) -> Any:
    """A column of text. The number -1 is a blank."""
    import pandas as pd

    return pd.array([*names, ""], dtype="str").take(numbers)

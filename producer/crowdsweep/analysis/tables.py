"""The sweep's tables as CSV text."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from crowdsweep.analysis.ranking import Ranking
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.grid import Grid

SHOWN_DECIMALS = 5


def number_cells(values: Floats, decimals: int | None = None) -> Iterable[str]:
    return (
        "" if math.isnan(value) else repr(round(value, decimals) if decimals else value) for value in values.tolist()
    )


def csv_text(columns: Mapping[str, Iterable[str]]) -> str:
    return "\n".join([",".join(columns), *map(",".join, zip(*columns.values(), strict=True))]) + "\n"


def _axis_columns(grid: Grid, positions: Integers) -> dict[str, Iterable[str]]:
    steps = np.unravel_index(positions, grid.shape)
    return {
        name: np.array([repr(value) for value in values], dtype=object)[step]
        for (name, values), step in zip(grid.axes.items(), steps, strict=True)
    }


def all_table(ranking: Ranking) -> str:
    columns = {name: number_cells(values) for name, values in ranking.scores.items()}
    leading = {name: columns.pop(name) for name in ("F1", "delta")}
    return csv_text(leading | _axis_columns(ranking.grid, np.arange(len(ranking.grid))) | columns)


def ranked_columns(ranking: Ranking, positions: Integers) -> dict[str, Iterable[str]]:
    return {
        ranking.objective: number_cells(ranking.score[positions], SHOWN_DECIMALS),
        "delta": number_cells(ranking.delta[positions], SHOWN_DECIMALS),
        **_axis_columns(ranking.grid, positions),
    }


def ranked_table(ranking: Ranking, positions: Integers) -> str:
    return csv_text(ranked_columns(ranking, positions))

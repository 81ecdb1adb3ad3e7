"""A sweep's tables, as columns of the very values that their files show."""

import csv
import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.bootstrap import Uncertainty
from crowdsweep.sweeps.frontier import Ranking
from crowdsweep.writing.tables import unprotect
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.grid import Grid

SHOWN_DECIMALS = 5
_NAMES_AT_A_TIME = 200_000
_DIGITS_OF_A_SMALL_DELTA = 4

Columns = dict[str, list[Any]]


def all_table(ranking: Ranking) -> Columns:
    """all.csv: every combination in grid order, unrounded. The axes stand after the first two scores."""
    scores = [(name, values.tolist()) for name, values in ranking.scores.items()]
    axes = _axis_columns(ranking.grid, np.arange(len(ranking.grid)))
    return dict(scores[:2]) | axes | dict(scores[2:])


def ranking_from_table(manifest: Manifest, content: bytes) -> Ranking | None:
    """From a stored all.csv. None if it no longer has a row for each combination in turn, as after a sort."""
    grid = manifest.grid
    try:
        header, *rows = csv.reader(io.StringIO(content.decode(), newline=""))
        cells = dict(zip(header, zip(*rows, strict=True), strict=True))
        for name, values in _axis_columns(grid, np.arange(len(grid))).items():
            if [unprotect(cell) for cell in cells.pop(name)] != [str(value) for value in values]:
                return None
        scores = {name: np.array([float(cell or "nan") for cell in column]) for name, column in cells.items()}
        return Ranking(manifest, scores)
    except (ValueError, KeyError, csv.Error):
        return None


def ranked_table(ranking: Ranking, positions: Integers) -> Columns:
    """results.csv or pareto.csv: the objective, the error and the axes of these rows."""
    names = (ranking.objective.name, ranking.error.name)
    scores = {name: _rounded(name, ranking.scores[name][positions]) for name in names}
    return scores | _axis_columns(ranking.grid, positions)


def interval_table(ranking: Ranking, uncertainty: Uncertainty) -> Columns:
    """intervals.csv: the frontier's rows, with the ends of their intervals."""
    columns = ranked_table(ranking, uncertainty.positions)
    intervals = {ranking.objective.name: uncertainty.score, ranking.error.name: uncertainty.error}
    for name, ends in intervals.items():
        columns[f"{name}_low"] = _rounded(name, ends[:, 0])
        columns[f"{name}_high"] = _rounded(name, ends[:, 1])
    columns["like_best"] = uncertainty.like_best.tolist()
    return columns


def _axis_columns(grid: Grid, positions: Integers) -> Columns:
    if not grid.axes:
        return {}
    steps = np.unravel_index(positions, grid.shape)
    # As objects, each value keeps its own type: 8 stays 8 beside 12.5, and a word stays a word.
    return {
        name: np.array(values, dtype=object)[step].tolist()
        for (name, values), step in zip(grid.axes.items(), steps, strict=True)
    }


def _rounded(name: str, values: Floats) -> list[float]:
    return [round(value, _decimals(name, value)) for value in values.tolist()]


def _decimals(name: str, value: float) -> int:
    """delta is in the unit of the marks, which may be a small one, such as degrees."""
    if name != "delta" or not value > 0:
        return SHOWN_DECIMALS
    return max(SHOWN_DECIMALS, _DIGITS_OF_A_SMALL_DELTA - 1 - math.floor(math.log10(value)))


def named(names: Sequence[str], numbers: Integers) -> Any:
    """A DataFrame's column of text, from places among `names`. The number -1 is a blank."""
    import pandas as pd

    texts = pd.Series([*names, ""], dtype="str")
    # While it takes them, Arrow needs far more room than the result does.
    pieces = np.array_split(numbers, len(numbers) // _NAMES_AT_A_TIME + 1)
    return pd.concat([texts.take(piece) for piece in pieces], ignore_index=True).array

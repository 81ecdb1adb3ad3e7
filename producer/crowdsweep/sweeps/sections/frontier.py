"""The frontier's rows, with their intervals."""

from typing import Any

import numpy as np

from crowdsweep.sweeps.bootstrap import Uncertainty
from crowdsweep.sweeps.frontier import Ranking

_MOST_ROWS = 500
# A frontier with more rows than this opens on a few, about a step of its length apart.
_SHORT, _STEPS = 8, 6


def frontier(ranking: Ranking, uncertainty: Uncertainty | None) -> list[dict[str, Any]]:
    rows, few = [], _rows_that_matter(ranking, uncertainty)
    for row, position in enumerate(ranking.frontier[:_MOST_ROWS].tolist()):
        cells: dict[str, Any] = {name: values[position] for name, values in ranking.scores.items()}
        if uncertainty and row < len(uncertainty.positions):
            cells["intervals"] = uncertainty.score[row], uncertainty.error[row]
            cells["like_best"] = uncertainty.like_best[row]
        rows.append(cells | {"settings": ranking.grid[position], "matters": row in few})
    return rows


def _rows_that_matter(ranking: Ranking, uncertainty: Uncertainty | None) -> set[int]:
    """The two ends, the last row that is like the best, and between them rows that clearly differ."""
    positions = ranking.frontier[:_MOST_ROWS]
    if len(positions) <= _SHORT:
        return set(range(len(positions)))
    points = np.abs([ranking.score[positions], ranking.scores[ranking.error.name][positions]])
    spans = np.ptp(points, axis=1, keepdims=True)
    along = (np.abs(points - points[:, :1]) / np.where(spans, spans, 1)).mean(axis=0)
    spaced = np.abs(along - np.linspace(0, 1, _STEPS + 1)[:, None]).argmin(axis=1)
    return {*spaced.tolist(), *(np.flatnonzero(uncertainty.like_best)[-1:].tolist() if uncertainty else ())}

"""The frontier's rows, with their intervals."""

from typing import Any

from crowdsweep.analysis.bootstrap import Uncertainty
from crowdsweep.analysis.frontier import Ranking

_MOST_ROWS = 500


def frontier(ranking: Ranking, uncertainty: Uncertainty | None) -> list[dict[str, Any]]:
    rows = []
    for row, position in enumerate(ranking.frontier[:_MOST_ROWS].tolist()):
        cells: dict[str, Any] = {name: values[position] for name, values in ranking.scores.items()}
        if uncertainty and row < len(uncertainty.positions):
            cells["intervals"] = uncertainty.score[row], uncertainty.error[row]
            cells["like_best"] = uncertainty.like_best[row]
        rows.append(cells | {"settings": ranking.grid[position]})
    return rows

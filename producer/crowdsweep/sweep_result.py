"""What a finished sweep gives back."""

import io
import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

from crowdsweep.analysis.bootstrap import Uncertainty
from crowdsweep.analysis.ranking import Ranking
from crowdsweep.analysis.tables import ranked_columns
from crowdsweep_common.arrays import Floats
from crowdsweep_common.grid import describe

if TYPE_CHECKING:
    import pandas as pd

_FRONTIER_ROWS_SHOWN = 30


class SweepResult:
    """The tables of a finished sweep, as in its folder. `print(result)` gives the summary.

    `validation` is the content of validation.json.
    """

    def __init__(
        self,
        tables: tuple[str, str, str],
        ranking: Ranking,
        validation: dict[str, Any],
        uncertainty: Uncertainty | None,
    ) -> None:
        self._all, self._results, self._pareto = tables
        self._ranking, self._uncertainty = ranking, uncertainty
        self.validation = validation

    @cached_property
    def all(self) -> "pd.DataFrame":
        """Every combination in grid order, unrounded."""
        return _frame(self._all)

    @cached_property
    def results(self) -> "pd.DataFrame":
        """The combinations that pass the filter, best first."""
        return _frame(self._results)

    @cached_property
    def pareto(self) -> "pd.DataFrame":
        """The rows of `results` that no other row beats on both the score and delta."""
        return _frame(self._pareto)

    def __str__(self) -> str:
        ranking, name = self._ranking, self._ranking.objective
        passing = ranking.passing
        lines = [f"Combinations: {len(ranking.grid):,}", f"With {name} > {ranking.min_f1:g}: {len(passing):,}"]
        if len(passing):
            lines.append(f"{name} range: {_span(ranking.score[passing])}")
            lines.append(f"delta range: {_span(ranking.delta[passing])}")
        else:
            lines.append("No combination passes the filter. A lower --min-f1 shows the best of them.")
        lines.append(f"Best {name}: {ranking.score[ranking.best]:.5f}, at {describe(ranking.grid[ranking.best])}")
        if self.validation["held_out"] is not None:
            folds = len(self.validation["folds"])
            lines.append(f"Held-out {name}: {self.validation['held_out']:.5f} ({folds} folds)")
        if len(ranking.frontier):
            lines += ["", "Pareto frontier:", *self._frontier_lines()]
        return "\n".join(lines)

    def _frontier_lines(self) -> list[str]:
        frontier = self._ranking.frontier
        shown = frontier[:_FRONTIER_ROWS_SHOWN]
        columns = {"row": [str(row + 1) for row in range(len(shown))]}
        columns |= {name: list(cells) for name, cells in ranked_columns(self._ranking, shown).items()}
        for name in (self._ranking.objective, "delta"):
            columns[name] = [f"{float(cell):.5f}" for cell in columns[name]]
        if self._uncertainty:
            intervals = self._uncertainty.score[: len(shown)]
            columns["95% interval"] = [f"{low:.3f} to {high:.3f}" for low, high in intervals]
            columns["like the best"] = ["yes" if like else "no" for like in self._uncertainty.like_best[: len(shown)]]
        padded = [
            [cell.rjust(max(map(len, [name, *cells]))) for cell in [name, *cells]] for name, cells in columns.items()
        ]
        more = [f"... and {len(frontier) - len(shown):,} more, in pareto.csv"] * (len(frontier) > len(shown))
        return ["  ".join(row) for row in zip(*padded, strict=True)] + more


def _span(values: Floats) -> str:
    known = [value for value in values.tolist() if not math.isnan(value)]
    return f"{min(known):.5f} to {max(known):.5f}" if known else "none, as nothing matched"


def _frame(table: str) -> "pd.DataFrame":
    import pandas as pd

    # pyarrow's parser gives back every float to the last bit; pandas' own may not.
    frame = pd.read_csv(io.BytesIO(table.encode()), engine="pyarrow")
    return frame.astype({name: float for name in frame if not pd.api.types.is_numeric_dtype(frame[name])})

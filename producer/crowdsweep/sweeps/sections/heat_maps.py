"""For each pair of axes that vary, the best score over the other axes."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from crowdsweep.report.figures import INK, WHITE, Figure, axis, colour_scale, dots, every_nth, figure
from crowdsweep.sweeps.frontier import Ranking
from crowdsweep.sweeps.tables import SHOWN_DECIMALS

_MOST_CELLS_A_SIDE = 40
_MOST_TICKS = 12


class _Side(NamedTuple):
    name: str
    # The place among the axis's values at which each cell starts, and what the cell holds.
    starts: range
    labels: list[str]
    best: int


def heat_maps(ranking: Ranking) -> dict[str, Any] | None:
    varying = [name for name, values in ranking.grid.axes.items() if len(values) > 1]
    sides = [_side(ranking, name) for name in varying]
    if not sides:
        return None
    pairs = list(itertools.combinations(sides, 2)) or [(_Side("", range(1), [""], 0), sides[0])]
    return {
        "figures": {"-".join(filter(None, (y.name, x.name))): _heat_map(ranking, y, x) for y, x in pairs},
        "has_ranges": any(side.starts.step > 1 for side in sides),
    }


def _side(ranking: Ranking, name: str) -> _Side:
    values = ranking.grid.axes[name]
    stride = math.ceil(len(values) / _MOST_CELLS_A_SIDE)
    starts = range(0, len(values), stride)
    held = [values[start : start + stride] for start in starts]
    labels = [f"{own[0]} to {own[-1]}" if len(own) > 1 else str(own[0]) for own in held]
    return _Side(name, starts, labels, values.index(ranking.grid[ranking.best][name]) // stride)


def _heat_map(ranking: Ranking, y: _Side, x: _Side) -> Figure:
    """The cells are bars, since Plotly's own heat map is a bitmap, which blurs in an SVG file and in print."""
    scores = ranking.best_in_cells({y.name: y.starts, x.name: x.starts}).reshape(len(y.labels), len(x.labels))
    objective = ranking.objective
    rows, columns = (places.tolist() for places in np.nonzero(~np.isnan(scores)))
    values = scores[rows, columns].round(SHOWN_DECIMALS).tolist()
    settings = [f"<br>{side.name} %{{customdata[{place}]}}" for place, side in enumerate((x, y)) if side.name]
    cells = {
        "type": "bar",
        "x": columns,
        "base": [row - 0.5 for row in rows],
        "y": [1] * len(rows),
        "width": 1,
        "marker": colour_scale(values, objective.name, high_is_good=objective.high_is_good),
        "customdata": [[x.labels[column], y.labels[row]] for row, column in zip(rows, columns, strict=True)],
        "hovertemplate": f"{objective.name} %{{marker.color}}{''.join(settings)}<extra></extra>",
    }
    ring = dots(
        "best", np.array([[x.best, y.best]], float), {"size": 9, "color": WHITE, "line": {"color": INK, "width": 2}}
    )
    layout = {"showlegend": False, "barmode": "overlay", "bargap": 0, "margin": {"l": 20, "r": 0, "t": 8, "b": 40}}
    return figure([cells, ring], 300 if y.name else 170, xaxis=_axis(x), yaxis=_axis(y), **layout)


def _axis(side: _Side) -> dict[str, Any]:
    count = len(side.labels)
    shown = every_nth(count, _MOST_TICKS)
    ticks = {"tickvals": list(range(count))[shown], "ticktext": side.labels[shown]}
    return axis(side.name, range=[-0.5, count - 0.5], showgrid=False, **ticks)

"""For each pair of axes that vary, the best score over the other axes."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from crowdsweep.report.figures import (
    HOVERED_SIZE,
    INK,
    SKY,
    VERMILION,
    WHITE,
    Figure,
    Trace,
    axis,
    colour_scale,
    dots,
    every_nth,
    figure,
)
from crowdsweep.sweeps.bootstrap import Uncertainty
from crowdsweep.sweeps.frontier import COMPARED_DECIMALS, Ranking
from crowdsweep.sweeps.tables import SHOWN_DECIMALS, ranked_table
from crowdsweep_common.arrays import Floats, Integers

# The objective against the error, with a dot for each combination.

# Above this many, dots that would cover each other are drawn once, to keep the page quick.
_MOST_DOTS = 6000
_DOT_CELLS = 52
# Around the frontier, as a share of its span.
_MARGIN = 0.2


def trade_off(ranking: Ranking) -> dict[str, Any] | None:
    drawable = len(_drawable(ranking))
    if drawable < 2:
        return None
    return {
        "figure": trade_off_figure(ranking),
        "opens_zoomed": _view(ranking) is not None,
        "thinned": drawable > _MOST_DOTS,
        "undrawable": len(ranking.grid) - drawable,
    }


def trade_off_figure(ranking: Ranking) -> Figure:
    points, best, view = _points(ranking), np.array([ranking.best]), _view(ranking)
    others = _thinned(points, _drawable(ranking), view)
    steps = {"color": INK, "width": 1, "shape": "vh"}
    diamond = {"color": INK, "size": 8, "symbol": "diamond"}
    star = {"color": VERMILION, "size": 16, "symbol": "star", "line": {"color": WHITE, "width": 1}}
    # The large symbols would lose the pointer to the dots beneath, so small unseen ones answer for them.
    on_top = np.append(ranking.frontier[::-1], best)
    traces = [
        _hovered(ranking, "combinations", others, {"color": SKY, "size": HOVERED_SIZE - 1, "opacity": 0.65}),
        dots("frontier", points[ranking.frontier], diamond, mode="lines+markers", line=steps),
        dots("best", points[best], star),
        _hovered(ranking, "", on_top, {"color": INK, "size": HOVERED_SIZE, "opacity": 0}) | {"showlegend": False},
    ]
    across, up = ({}, {}) if view is None else ({"range": ends} for ends in view.T.tolist())
    error = ranking.error.name if ranking.objective.high_is_good else f"size of {ranking.error.name}"
    return figure(
        traces, 420, xaxis=axis(error, **across), yaxis=axis(ranking.objective.name, **up), shapes=_filter(ranking)
    )


def _points(ranking: Ranking) -> Floats:
    return np.column_stack([ranking.error.loss(ranking.scores[ranking.error.name]), ranking.score])


def _drawable(ranking: Ranking) -> Integers:
    return np.flatnonzero(~np.isnan(_points(ranking)).any(axis=1))


def _view(ranking: Ranking) -> Floats | None:
    """The low and the high corner of the part to open on. None, for the whole, unless the frontier has some extent."""
    points = _points(ranking)[ranking.frontier]
    if not (len(points) and np.ptp(points.round(COMPARED_DECIMALS), axis=0).all()):
        return None
    margin = _MARGIN * np.ptp(points, axis=0)
    return np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])


def _thinned(points: Floats, positions: Integers, view: Floats | None) -> Integers:
    """The part in view keeps as many dots as the whole."""
    if len(positions) <= _MOST_DOTS:
        return positions
    parts = [positions]
    if view is not None:
        parts.append(positions[((view[0] <= points[positions]) & (points[positions] <= view[1])).all(axis=1)])
    return np.unique(np.concatenate([own[_one_to_a_cell(points[own])] for own in parts]))


def _one_to_a_cell(points: Floats) -> Integers:
    span = np.ptp(points, axis=0)
    cells = ((points - points.min(axis=0)) / np.where(span > 0, span, 1) * _DOT_CELLS).astype(int)
    return np.unique(cells[:, 0] * (_DOT_CELLS + 1) + cells[:, 1], return_index=True)[1]


def _hovered(ranking: Ranking, name: str, positions: Integers, marker: dict[str, Any]) -> Trace:
    columns = ranked_table(ranking, positions)
    lines = "<br>".join(f"{column} %{{customdata[{place}]}}" for place, column in enumerate(columns))
    rows = [list(map(str, row)) for row in zip(*columns.values(), strict=True)]
    return dots(name, _points(ranking)[positions], marker, lines, customdata=rows)


def _filter(ranking: Ranking) -> list[dict[str, Any]]:
    if ranking.min_f1 is None or len(ranking.passing) == len(ranking.grid):
        return []
    place = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": ranking.min_f1, "y1": ranking.min_f1}
    return [place | {"line": {"color": VERMILION, "width": 1.5, "dash": "dash"}}]


# The frontier's rows, with their intervals.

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

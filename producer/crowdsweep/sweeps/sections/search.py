"""The sections on the search: the trade-off between the two scores, the frontier, and the score over the axes."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from crowdsweep.report import words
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
    escaped,
    every_nth,
    figure,
)
from crowdsweep.sweeps.bootstrap import Uncertainty
from crowdsweep.sweeps.frontier import COMPARED_DECIMALS, Ranking
from crowdsweep.sweeps.tables import SHOWN_DECIMALS, ranked_table
from crowdsweep_common.arrays import Floats, Integers

# Above this many, dots that would cover each other are drawn once, to keep the page quick.
_MOST_DOTS = 6000
_DOT_CELLS = 52
# Around the frontier, as a share of its span.
_MARGIN = 0.2

_MOST_FRONTIER_ROWS = 500
# A longer frontier opens on a few rows, which cut its length into so many steps.
_SHORT_FRONTIER = 8
_STEPS = 6

_MOST_CELLS_A_SIDE = 40
_MOST_TICKS = 12


def trade_off(ranking: Ranking) -> dict[str, Any] | None:
    drawable = len(_drawable(_points(ranking)))
    if drawable < 2:
        return None
    return {
        "figure": trade_off_figure(ranking),
        "opens_zoomed": _opening_view(ranking) is not None,
        "thinned": drawable > _MOST_DOTS,
        "undrawable": len(ranking.grid) - drawable,
    }


def trade_off_figure(ranking: Ranking) -> Figure:
    """The objective against the error, with a dot for each combination."""
    points = _points(ranking)
    view = _opening_view(ranking)
    faint = {"color": SKY, "size": HOVERED_SIZE - 1, "opacity": 0.65}
    steps = {"color": INK, "width": 1, "shape": "vh"}
    diamond = {"color": INK, "size": 8, "symbol": "diamond"}
    star = {"color": VERMILION, "size": 16, "symbol": "star", "line": {"color": WHITE, "width": 1}}
    # The large symbols would lose the pointer to the dots beneath, so small unseen ones answer for them.
    unseen = {"color": INK, "size": HOVERED_SIZE, "opacity": 0}
    on_top = np.append(ranking.frontier[::-1], ranking.best)
    traces = [
        _hovered_dots(ranking, "combinations", _thinned(points, view), faint),
        dots("frontier", points[ranking.frontier], diamond, mode="lines+markers", line=steps),
        dots("best", points[[ranking.best]], star),
        _hovered_dots(ranking, "", on_top, unseen) | {"showlegend": False},
    ]

    error_title = ranking.error.name
    if not ranking.objective.high_is_good:
        error_title = f"size of {error_title}"
    across = axis(error_title)
    up = axis(ranking.objective.name)
    if view is not None:
        across["range"] = view[:, 0].tolist()
        up["range"] = view[:, 1].tolist()
    return figure(traces, 420, xaxis=across, yaxis=up, shapes=_filter_line(ranking))


def _points(ranking: Ranking) -> Floats:
    return np.column_stack([ranking.error.loss(ranking.scores[ranking.error.name]), ranking.score])


def _drawable(points: Floats) -> Integers:
    """A combination without a match has no delta."""
    return np.flatnonzero(~np.isnan(points).any(axis=1))


def _opening_view(ranking: Ranking) -> Floats | None:
    """The low and the high corner around the frontier. None, for the whole, unless the frontier has some extent."""
    points = _points(ranking)[ranking.frontier]
    if not len(points) or not np.ptp(points.round(COMPARED_DECIMALS), axis=0).all():
        return None
    margin = _MARGIN * np.ptp(points, axis=0)
    return np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])


def _thinned(points: Floats, view: Floats | None) -> Integers:
    """The positions to draw. The part in view keeps as many dots as the whole."""
    positions = _drawable(points)
    if len(positions) <= _MOST_DOTS:
        return positions
    kept = _one_to_a_cell(points, positions)
    if view is not None:
        in_view = np.flatnonzero(((view[0] <= points) & (points <= view[1])).all(axis=1))
        kept = np.append(kept, _one_to_a_cell(points, in_view))
    return np.unique(kept)


def _one_to_a_cell(points: Floats, positions: Integers) -> Integers:
    own = points[positions]
    span = np.ptp(own, axis=0)
    cells = ((own - own.min(axis=0)) / np.where(span > 0, span, 1) * _DOT_CELLS).astype(int)
    _, firsts = np.unique(cells[:, 0] * (_DOT_CELLS + 1) + cells[:, 1], return_index=True)
    return positions[firsts]


def _hovered_dots(ranking: Ranking, name: str, positions: Integers, marker: dict[str, Any]) -> Trace:
    """Dots that tell their scores and their setting."""
    columns = {}
    for heading, values in ranked_table(ranking, positions).items():
        if heading in ranking.scores:
            columns[heading] = [words.score(value, heading) for value in values]
        else:
            columns[heading] = [escaped(str(value)) for value in values]
    says = "<br>".join(f"{heading} %{{customdata[{place}]}}" for place, heading in enumerate(columns))
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return dots(name, _points(ranking)[positions], marker, says, customdata=rows)


def _filter_line(ranking: Ranking) -> list[dict[str, Any]]:
    if ranking.min_f1 is None or len(ranking.passing) == len(ranking.grid):
        return []
    place = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": ranking.min_f1, "y1": ranking.min_f1}
    return [place | {"line": {"color": VERMILION, "width": 1.5, "dash": "dash"}}]


def frontier(ranking: Ranking, uncertainty: Uncertainty | None) -> list[dict[str, Any]]:
    """The frontier's rows, with their intervals."""
    shown_at_first = _rows_that_matter(ranking, uncertainty)
    rows = []
    for row, position in enumerate(ranking.frontier[:_MOST_FRONTIER_ROWS].tolist()):
        cells: dict[str, Any] = {name: values[position] for name, values in ranking.scores.items()}
        cells["settings"] = ranking.grid[position]
        cells["matters"] = row in shown_at_first
        if uncertainty and row < len(uncertainty.positions):
            cells["intervals"] = (uncertainty.score[row], uncertainty.error[row])
            cells["like_best"] = uncertainty.like_best[row]
        rows.append(cells)
    return rows


def _rows_that_matter(ranking: Ranking, uncertainty: Uncertainty | None) -> set[int]:
    """The two ends, the last row that is like the best, and between them rows that clearly differ."""
    positions = ranking.frontier[:_MOST_FRONTIER_ROWS]
    if len(positions) <= _SHORT_FRONTIER:
        return set(range(len(positions)))
    points = np.abs(_points(ranking)[positions])
    spans = np.ptp(points, axis=0)
    share_of_the_way = (np.abs(points - points[0]) / np.where(spans, spans, 1)).mean(axis=1)
    rows = {int(np.abs(share_of_the_way - share).argmin()) for share in np.linspace(0, 1, _STEPS + 1)}
    if uncertainty:
        rows.update(np.flatnonzero(uncertainty.like_best)[-1:].tolist())
    return rows


class _Side(NamedTuple):
    """An axis of the grid, as one side of a heat map."""

    name: str
    # The place among the axis's values at which each cell starts, and what the cell holds.
    starts: range
    labels: list[str]
    # The cell of the best combination.
    best: int


_NO_SIDE = _Side("", range(1), [""], 0)


def heat_maps(ranking: Ranking) -> dict[str, Any] | None:
    """For each pair of axes that vary, the best score over the other axes."""
    sides = [_side(ranking, name) for name, values in ranking.grid.axes.items() if len(values) > 1]
    if not sides:
        return None
    if len(sides) == 1:
        figures = {sides[0].name: _heat_map(ranking, _NO_SIDE, sides[0])}
    else:
        figures = {f"{y.name}-{x.name}": _heat_map(ranking, y, x) for y, x in itertools.combinations(sides, 2)}
    return {"figures": figures, "has_ranges": any(side.starts.step > 1 for side in sides)}


def _side(ranking: Ranking, name: str) -> _Side:
    values = ranking.grid.axes[name]
    stride = math.ceil(len(values) / _MOST_CELLS_A_SIDE)
    starts = range(0, len(values), stride)
    labels = []
    for start in starts:
        held = values[start : start + stride]
        labels.append(escaped(f"{held[0]} to {held[-1]}" if len(held) > 1 else str(held[0])))
    best_steps = np.unravel_index(ranking.best, ranking.grid.shape)
    best_step = int(best_steps[list(ranking.grid.axes).index(name)])
    return _Side(name, starts, labels, best_step // stride)


def _heat_map(ranking: Ranking, y: _Side, x: _Side) -> Figure:
    """The cells are bars, since Plotly's own heat map is a bitmap, which blurs in an SVG file and in print."""
    objective = ranking.objective
    scores = ranking.best_in_cells({y.name: y.starts, x.name: x.starts}).reshape(len(y.labels), len(x.labels))
    rows, columns = np.nonzero(~np.isnan(scores))
    values = scores[rows, columns].round(SHOWN_DECIMALS).tolist()
    settings = [f"<br>{side.name} %{{customdata[{place}]}}" for place, side in enumerate((x, y)) if side.name]
    cells = {
        "type": "bar",
        "x": columns.tolist(),
        "base": (rows - 0.5).tolist(),
        "y": [1] * len(rows),
        "width": 1,
        "marker": colour_scale(values, objective.name, high_is_good=objective.high_is_good),
        "customdata": [[x.labels[column], y.labels[row]] for row, column in zip(rows, columns, strict=True)],
        "hovertemplate": f"{objective.name} %{{marker.color:.3r}}{''.join(settings)}<extra></extra>",
    }
    ring = {"size": 9, "color": WHITE, "line": {"color": INK, "width": 2}}
    best = dots("best", np.array([[x.best, y.best]], float), ring)
    layout = {"showlegend": False, "barmode": "overlay", "bargap": 0, "margin": {"l": 20, "r": 0, "t": 8, "b": 40}}
    height = 170 if y is _NO_SIDE else 300
    return figure([cells, best], height, xaxis=_labelled_axis(x), yaxis=_labelled_axis(y), **layout)


def _labelled_axis(side: _Side) -> dict[str, Any]:
    count = len(side.labels)
    shown = every_nth(count, _MOST_TICKS)
    ticks = {"tickvals": list(range(count))[shown], "ticktext": side.labels[shown]}
    return axis(side.name, range=[-0.5, count - 0.5], showgrid=False, **ticks)

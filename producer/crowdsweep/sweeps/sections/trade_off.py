"""The objective against the error, with a dot for each combination."""

from typing import Any

import numpy as np

from crowdsweep.report.figures import HOVERED_SIZE, INK, SKY, VERMILION, WHITE, Figure, Trace, axis, dots, figure
from crowdsweep.sweeps.frontier import COMPARED_DECIMALS, Ranking
from crowdsweep.sweeps.tables import ranked_table
from crowdsweep_common.arrays import Floats, Integers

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

"""The objective against the error, with a dot for each combination."""

from typing import Any

import numpy as np

from crowdsweep.analysis.ranking import Ranking
from crowdsweep.analysis.tables import ranked_table
from crowdsweep.report.figures import HOVERED_SIZE, INK, SKY, VERMILION, WHITE, Figure, Trace, axis, dots, figure
from crowdsweep_common.arrays import Floats, Integers

# Above this many, dots that would cover each other are drawn once, to keep the page quick.
_MOST_DOTS = 6000
_DOT_CELLS = 52
# As shares of the frontier's span, and of the span of all the dots.
_MARGIN, _LEAST_VIEW = 0.2, 0.02


def trade_off(ranking: Ranking) -> dict[str, Any] | None:
    drawable = len(_drawable(ranking))
    if drawable < 2:
        return None
    return {
        "figure": trade_off_figure(ranking),
        "thinned": drawable > _MOST_DOTS,
        "undrawable": len(ranking.grid) - drawable,
    }


def trade_off_figure(ranking: Ranking) -> Figure:
    """It opens on the frontier."""
    points, drawable, best = _points(ranking), _drawable(ranking), np.array([ranking.best])
    chosen = np.intersect1d(np.append(ranking.frontier, best), drawable)
    view = _view(points[chosen], points[drawable]) if len(chosen) else None
    others = drawable if view is None else _thinned(points, drawable, view)
    steps = {"color": INK, "width": 1, "shape": "hv"}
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


def _view(chosen: Floats, everything: Floats) -> Floats:
    """The low corner, then the high one."""
    span = np.maximum(np.ptp(chosen, axis=0), _LEAST_VIEW * np.ptp(everything, axis=0))
    margin = _MARGIN * np.array([own or abs(value) or 1 for own, value in zip(span, chosen[0], strict=True)])
    middle, half = (chosen.min(axis=0) + chosen.max(axis=0)) / 2, span / 2 + margin
    return np.array([middle - half, middle + half])


def _thinned(points: Floats, positions: Integers, view: Floats) -> Integers:
    if len(positions) <= _MOST_DOTS:
        return positions
    in_view = ((view[0] <= points[positions]) & (points[positions] <= view[1])).all(axis=1)
    return np.union1d(*(own[_one_to_a_cell(points[own])] for own in (positions, positions[in_view])))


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
    label = {"text": f"filter: above {ranking.min_f1:g}", "textposition": "end", "font": {"color": VERMILION}}
    return [place | {"label": label, "line": {"color": VERMILION, "width": 1.5, "dash": "dash"}}]

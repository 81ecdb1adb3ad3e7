"""The data of the report's charts of the whole grid."""

import itertools
import warnings
from typing import Any

import numpy as np

from crowdsweep.analysis.ranking import Ranking
from crowdsweep_common.arrays import Floats, Integers

# Above this many, dots that would cover each other are drawn once, to keep the page quick.
_MOST_DOTS = 6000
_DOT_CELLS = 110
_MOST_HEAT_CELLS_A_SIDE = 200


def plain(values: Floats, decimals: int = 5) -> Any:
    """Lists for JSON, with null for NaN."""
    return np.where(np.isnan(values), None, values.round(decimals)).tolist()  # type: ignore[call-overload]


def _thinned(ranking: Ranking, positions: Integers) -> Integers:
    if len(positions) <= _MOST_DOTS:
        return positions
    points = np.column_stack([ranking.score[positions], ranking.scores[ranking.error.name][positions]])
    cells = ((points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-12) * _DOT_CELLS).astype(int)
    return positions[np.sort(np.unique(cells, axis=0, return_index=True)[1])]


def _dots(ranking: Ranking, positions: Integers) -> dict[str, Any]:
    shown = _thinned(ranking, positions)
    return {
        "score": plain(ranking.score[shown]),
        "delta": plain(ranking.scores[ranking.error.name][shown]),
        "settings": [list(ranking.grid[position].values()) for position in shown.tolist()],
    }


def trade_off(ranking: Ranking) -> dict[str, Any]:
    drawable = np.flatnonzero(~np.isnan(ranking.scores[ranking.error.name] + ranking.score))
    return {
        "all": _dots(ranking, drawable),
        "frontier": _dots(ranking, ranking.frontier),
        "best": _dots(ranking, np.array([ranking.best])),
        "thinned": len(drawable) > _MOST_DOTS,
        "undrawable": len(ranking.grid) - len(drawable),
    }


def heat_maps(ranking: Ranking) -> list[dict[str, Any]]:
    """For each pair of axes that vary, the best score over the other axes."""
    grid = ranking.grid
    names, best = list(grid.axes), grid[ranking.best]
    by_size = sorted(range(len(names)), key=lambda axis: -grid.shape[axis])
    varying = sorted(by_size[: max(2, sum(size > 1 for size in grid.shape))])
    maps = []
    for pair in itertools.combinations(varying, 2):
        others = tuple(axis for axis in range(len(names)) if axis not in pair)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A cell may be all NaN.
            scores = np.nanmax(ranking.score.reshape(grid.shape), axis=others)
        sides = []
        for side, axis in enumerate(pair):
            name, values = names[axis], grid.axes[names[axis]]
            stride = -(-len(values) // _MOST_HEAT_CELLS_A_SIDE)
            scores = np.fmax.reduceat(scores, range(0, len(values), stride), axis=side)
            labels = [str(value) for value in values[::stride]]
            sides.append({"name": name, "labels": labels, "best": labels[values.index(best[name]) // stride]})
        maps.append({"y": sides[0], "x": sides[1], "scores": plain(scores)})
    return maps


def trade_off_figure(ranking: Ranking) -> dict[str, Any]:
    dots = trade_off(ranking)
    traces = [
        {"name": name, "x": dots[name]["delta"], "y": dots[name]["score"], "mode": "markers"}
        for name in ("all", "frontier", "best")
    ]
    titles = {"xaxis": {"title": {"text": ranking.error.name}}, "yaxis": {"title": {"text": ranking.objective.name}}}
    return {"data": traces, "layout": titles}

"""The report's section on confidence: how far it is to be trusted, and what a cut on it keeps."""

from typing import Any

import numpy as np

from crowdsweep.report.figures import BLUE, Figure, axis, diagonal, dot_sizes, dots, every_nth, figure
from crowdsweep.sweeps.confidence import Calibration, PurityCurve, best_forecasts
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.statistics import Statistics

# A share of fewer objects is mostly luck, so the lines pass it by.
_FEWEST_ON_A_LINE = 10
_PURITIES = (0.9, 0.95, 0.99)
_MOST_CUTS = 200
_HEIGHT = 340


def reliability(sweep: FinishedSweep, statistics: Statistics) -> dict[str, Any] | None:
    if statistics.doubts:
        return None
    forecasts = best_forecasts(sweep)
    if forecasts is None:
        return None
    calibration = forecasts.calibration()
    curve = PurityCurve(forecasts, sweep)
    return {
        "calibration": calibration,
        "figure": _reliability_figure(calibration),
        "purity": _purity_figure(curve),
        "cuts": {purity: curve.cut_for(purity) for purity in _PURITIES},
    }


def _reliability_figure(calibration: Calibration) -> Figure:
    points = np.column_stack([calibration.predicted, calibration.observed])
    sizes = np.array(calibration.sizes)
    says = "%{customdata:,} objects<br>confidence %{x:.3f}<br>marked %{y:.3f}"
    traces = [
        dots("curve", points[sizes >= _FEWEST_ON_A_LINE], {}, mode="lines", line={"color": BLUE, "width": 1}),
        dots("objects", points, {"color": BLUE, "size": dot_sizes(sizes)}, says, customdata=calibration.sizes),
    ]
    square = {"range": [-0.06, 1.06], "constrain": "domain"}
    return figure(
        traces,
        _HEIGHT,
        xaxis=axis("confidence", **square),
        yaxis=axis("share that the expert marked", scaleanchor="x", **square),
        shapes=[diagonal(1)],
        showlegend=False,
    )


def _purity_figure(curve: PurityCurve) -> Figure:
    """The purity as it was counted, from the cut that keeps all to the strictest that keeps enough to tell."""
    cuts = np.flatnonzero(curve.kept >= min(_FEWEST_ON_A_LINE, curve.kept[-1]))[::-1]
    cuts = cuts[every_nth(len(cuts), _MOST_CUTS)]
    points = np.column_stack([curve.completeness[cuts], curve.marked[cuts] / curve.kept[cuts]])
    says = "confidence %{customdata} or more<br>purity %{y:.3f}<br>completeness %{x:.3f}"
    marker = {"color": BLUE, "size": 4}
    line = dots("cuts", points, marker, says, mode="lines+markers", customdata=curve.confidence[cuts].tolist())
    return figure([line], _HEIGHT, xaxis=axis("completeness", range=[0, 1.02]), yaxis=axis("purity"), showlegend=False)

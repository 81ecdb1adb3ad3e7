"""How far the confidence that `apply` can give each object is to be trusted."""

from typing import Any

import numpy as np

from crowdsweep.report.figures import BLUE, Figure, axis, diagonal, dot_sizes, dots, every_nth, figure
from crowdsweep.sweeps.confidence import PurityCurve, best_forecasts
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.statistics import Statistics

# The share in a smaller bin is mostly luck, so the line passes it by.
_FEWEST_ON_THE_CURVE = 10
_PURITIES, _MOST_CUTS = (0.9, 0.95, 0.99), 200


def reliability(sweep: FinishedSweep, statistics: Statistics) -> dict[str, Any] | None:
    forecasts = None if statistics.doubts else best_forecasts(sweep)
    if forecasts is None:
        return None
    found = forecasts.calibration()
    says = "%{customdata:,} objects<br>confidence %{x:.3f}<br>marked %{y:.3f}"
    points, sizes = np.column_stack([found.predicted, found.observed]), np.array(found.sizes)
    traces = [
        dots("curve", points[sizes >= _FEWEST_ON_THE_CURVE], {}, mode="lines", line={"color": BLUE, "width": 1}),
        dots("objects", points, {"color": BLUE, "size": dot_sizes(sizes)}, says, customdata=found.sizes),
    ]
    square = {"range": [-0.06, 1.06], "constrain": "domain"}
    across, up = axis("confidence", **square), axis("share that the expert marked", scaleanchor="x", **square)
    layout = {"xaxis": across, "yaxis": up, "shapes": [diagonal(1)], "showlegend": False}
    curve = PurityCurve(forecasts, sweep)
    cuts = {purity: curve.cut_for(purity) for purity in _PURITIES}
    return {"calibration": found, "figure": figure(traces, 340, **layout), "purity": _purity(curve), "cuts": cuts}


def _purity(curve: PurityCurve) -> Figure:
    shown = every_nth(len(curve.purity), _MOST_CUTS)
    confidence, purity, completeness = (
        each[::-1][shown] for each in (curve.confidence, curve.purity, curve.completeness)
    )
    says = "confidence %{customdata} or more<br>purity %{y:.3f}<br>completeness %{x:.3f}"
    points, marker = np.column_stack([completeness, purity]), {"color": BLUE, "size": 4}
    line = dots("cuts", points, marker, says, mode="lines+markers", customdata=confidence.tolist())
    return figure([line], 340, xaxis=axis("completeness", range=[0, 1.02]), yaxis=axis("purity"), showlegend=False)

"""How far the confidence that `apply` can give each object is to be trusted."""

from typing import Any

import numpy as np

from crowdsweep.analysis.confidence import best_forecasts
from crowdsweep.analysis.findings import Findings
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.report.figures import BLUE, axis, diagonal, dot_sizes, dots, figure

# The share in a smaller bin is mostly luck, so the line passes it by.
_FEWEST_ON_THE_CURVE = 10


def reliability(sweep: FinishedSweep, findings: Findings) -> dict[str, Any] | None:
    forecasts = None if findings.validation["doubts"] else best_forecasts(sweep)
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
    return {"calibration": found, "figure": figure(traces, 340, **layout)}

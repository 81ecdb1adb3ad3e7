"""How far the confidence that `apply` can give each object is to be trusted."""

from typing import Any

import numpy as np

from crowdsweep.analysis.confidence import calibration
from crowdsweep.analysis.findings import Findings
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.report.figures import BLUE, axis, diagonal, dot_sizes, dots, figure


def reliability(sweep: FinishedSweep, findings: Findings) -> dict[str, Any] | None:
    found = None if findings.validation["doubts"] else calibration(sweep)
    if found is None:
        return None
    says = "%{customdata:,} objects<br>confidence %{x:.3f}<br>marked %{y:.3f}"
    curve = dots(
        "objects",
        np.column_stack([found.predicted, found.observed]),
        {"color": BLUE, "size": dot_sizes(np.array(found.sizes))},
        says,
        customdata=found.sizes,
        mode="lines+markers",
        line={"color": BLUE, "width": 1},
    )
    square = {"range": [-0.06, 1.06], "constrain": "domain"}
    across, up = axis("confidence", **square), axis("share that the expert marked", scaleanchor="x", **square)
    return {"calibration": found, "figure": figure([curve], 340, xaxis=across, yaxis=up, shapes=[diagonal(1)])}

"""Where the objects lie, seen from their expert marks."""

import numpy as np

from crowdsweep.report.figures import INK, SKY, VERMILION, WHITE, Figure, axis, dots, every_nth, figure
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.offsets import Offset, matched_offsets

_MOST_DOTS = 1500


def offsets(sweep: FinishedSweep, offset: Offset | None) -> Figure | None:
    if offset is None:
        return None
    points, _ = matched_offsets(sweep)
    reach = 1.3 * float(np.percentile(np.abs(points), 98)) or 1.0
    centred = {"zeroline": True, "zerolinecolor": INK, "constrain": "domain"}
    cross = {"color": VERMILION, "size": 14, "symbol": "cross", "line": {"color": WHITE, "width": 1}}
    traces = [
        dots("matches", points[every_nth(len(points), _MOST_DOTS)], {"color": SKY, "size": 4, "opacity": 0.6}),
        dots("mean", np.array([offset.mean]), cross, hoverinfo="x+y"),
    ]
    across = axis("x offset", range=[-reach, reach], **centred)
    return figure(traces, 340, xaxis=across, yaxis=axis("y offset", range=[reach, -reach], scaleanchor="x", **centred))

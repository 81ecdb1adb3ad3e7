"""Where the objects lie, seen from their expert marks."""

from typing import Any

import numpy as np

from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.matches import NONE, find_matches
from crowdsweep.report.figures import INK, SKY, VERMILION, WHITE, axis, dots, every_nth, figure

_MOST_DOTS = 3000


def offsets(sweep: FinishedSweep) -> dict[str, Any] | None:
    study, objects = sweep.study.aligned, sweep.best_objects
    if study.counts is not None:
        return None
    matches = find_matches(sweep.evaluator.score, objects)
    paired = (matches.objects != NONE) & (matches.experts != NONE)
    if not paired.any():
        return None
    points = objects.geometry[matches.objects[paired], :2] - study.references.marks.xy[matches.experts[paired]]
    mean = points.mean(axis=0)
    reach = 1.3 * float(np.percentile(np.abs(points), 98)) or 1.0
    centred = {"zeroline": True, "zerolinecolor": INK, "constrain": "domain"}
    cross = {"color": VERMILION, "size": 14, "symbol": "cross", "line": {"color": WHITE, "width": 1}}
    traces = [
        dots("matches", points[every_nth(len(points), _MOST_DOTS)], {"color": SKY, "size": 4, "opacity": 0.6}),
        dots("mean", mean[None], cross, hoverinfo="x+y"),
    ]
    across = axis("x offset", range=[-reach, reach], **centred)
    down = axis("y offset", range=[reach, -reach], scaleanchor="x", **centred)
    return {"pairs": len(points), "mean": mean.tolist(), "figure": figure(traces, 380, xaxis=across, yaxis=down)}

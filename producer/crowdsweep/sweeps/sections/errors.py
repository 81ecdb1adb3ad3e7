"""Where the objects lie, seen from their expert marks."""

from typing import Any

import numpy as np

from crowdsweep.report.figures import (
    INK,
    SKY,
    VERMILION,
    WHITE,
    Figure,
    axis,
    counts_figure,
    dots,
    every_nth,
    figure,
)
from crowdsweep.report.words import rows_of
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.offsets import Offset, matched_offsets
from crowdsweep.sweeps.statistics import Findings, confusion

# The crowd's count of each image against the expert's.


def counts(sweep: FinishedSweep) -> Figure | None:
    study = sweep.study.aligned
    if study.counts is None:
        return None
    return counts_figure(study.experts.names, np.column_stack([study.counts, np.diff(sweep.best_objects.starts)]))


# Each class's scores, and which classes are taken for which.

_MOST_CONFUSED = 20
# A phone has room for the matrix of this many classes. With more, it lists the commonest mistakes.
_MOST_ON_A_PHONE, _MISTAKES = 5, 12


def classes(sweep: FinishedSweep, findings: Findings) -> dict[str, Any] | None:
    if not findings.classes:
        return None
    names, amounts, shares = confusion(sweep.study.aligned, sweep.manifest.plan, sweep.best_objects, _MOST_CONFUSED)
    cells, wrong = np.dstack([amounts, shares]).tolist(), np.where(np.eye(len(amounts)), 0, amounts)
    commonest = [divmod(at, len(wrong)) for at in np.argsort(-wrong, axis=None, kind="stable")[:_MISTAKES].tolist()]
    mistakes = [cell for cell in commonest if wrong[cell]] if len(names) > _MOST_ON_A_PHONE else []
    return {"rows": rows_of(findings.classes), "names": names, "cells": cells, "mistakes": mistakes}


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

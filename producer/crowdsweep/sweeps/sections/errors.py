"""The sections on how the crowd differs from the expert: in its counts, in its classes, and in where it lands."""

from typing import Any

import numpy as np

from crowdsweep.report.figures import INK, SKY, VERMILION, WHITE, Figure, axis, counts_figure, dots, every_nth, figure
from crowdsweep.report.words import rows_of
from crowdsweep.sweeps.advice import Offset, matched_offsets
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.matches import confusion
from crowdsweep.sweeps.statistics import Statistics
from crowdsweep_common.arrays import Floats

_MOST_CONFUSED = 20
# A phone has room for the matrix of this many classes. With more, it lists so many of the commonest mistakes.
_MOST_ON_A_PHONE = 5
_MISTAKES = 12
_MOST_OFFSETS = 1500


def counts(sweep: FinishedSweep) -> Figure | None:
    """The crowd's count of each image against the expert's."""
    study = sweep.study
    if study.counts is None:
        return None
    found = np.diff(sweep.best_objects.starts)
    return counts_figure(study.experts.names, np.column_stack([study.counts, found]))


def classes(sweep: FinishedSweep, statistics: Statistics) -> dict[str, Any] | None:
    """Each class's scores, and which classes are taken for which."""
    if not statistics.classes:
        return None
    matrix = confusion(sweep.study.aligned, sweep.manifest.plan, sweep.best_objects, _MOST_CONFUSED)
    return {
        "rows": rows_of(statistics.classes),
        "names": matrix.names,
        "cells": np.dstack([matrix.amounts, matrix.shares]).tolist(),
        "mistakes": _commonest_mistakes(matrix.amounts) if len(matrix.names) > _MOST_ON_A_PHONE else [],
    }


def _commonest_mistakes(amounts: Floats) -> list[tuple[int, int]]:
    """The row and the column of the fullest cells off the diagonal."""
    wrong = np.where(np.eye(len(amounts)), 0, amounts)
    fullest = np.argsort(-wrong, axis=None, kind="stable")[:_MISTAKES]
    cells = [divmod(place, len(wrong)) for place in fullest.tolist()]
    return [cell for cell in cells if wrong[cell]]


def offsets(sweep: FinishedSweep, offset: Offset | None) -> Figure | None:
    """Where the objects lie, seen from their expert marks."""
    if offset is None:
        return None
    points, _ = matched_offsets(sweep)
    reach = 1.3 * float(np.percentile(np.abs(points), 98)) or 1.0
    cross = {"color": VERMILION, "size": 14, "symbol": "cross", "line": {"color": WHITE, "width": 1}}
    traces = [
        dots("matches", points[every_nth(len(points), _MOST_OFFSETS)], {"color": SKY, "size": 4, "opacity": 0.6}),
        dots("mean", np.array([offset.mean]), cross, hoverinfo="x+y"),
    ]
    centred = {"zeroline": True, "zerolinecolor": INK, "constrain": "domain"}
    across = axis("x offset", range=[-reach, reach], **centred)
    down = axis("y offset", range=[reach, -reach], scaleanchor="x", **centred)
    return figure(traces, 340, xaxis=across, yaxis=down)

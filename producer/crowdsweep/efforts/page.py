"""An effort's report.html. It is drawn from the stored tables alone."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdsweep.efforts.summary import methods
from crowdsweep.report.figures import BLUE, GREY, PALETTE, VERMILION, Figure, Trace, axis, dots, figure, plain
from crowdsweep.report.page import write_html
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.effort.replay import FIXED, SETTLED
from crowdsweep_common.findings import Finding

_IMAGES_SHOWN = 10
_LINES = {FIXED: ("a fixed number", BLUE), SETTLED: ("until settled", PALETTE[1])}


def write_effort_page(
    path: Path,
    manifest: Manifest,
    summary: Mapping[str, Any],
    curve: pd.DataFrame,
    images: pd.DataFrame,
    findings: Sequence[Finding],
    details: Sequence[str],
) -> None:
    """`summary` is the content of effort.json, and `details` are the lines that follow its answer."""
    has_expert = summary["score"] != "agreement"
    key_rows = {}
    if not summary["doubts"]:
        key_rows["Recommended"] = summary["recommended"]
        if summary.get("fewest_fixed") not in (None, summary["recommended"], summary["all_viewers"]):
            key_rows["A fixed number"] = summary["fewest_fixed"]
    key_rows["All the viewers"] = summary["all_viewers"]
    write_html(
        path,
        "efforts/templates/page.html",
        manifest=manifest,
        summary=summary,
        has_expert=has_expert,
        details=details,
        findings=findings,
        key_rows=key_rows,
        curves=curve_figure(manifest, summary, curve),
        rows=curve.to_dict("records"),
        images=images.head(_IMAGES_SHOWN).to_dict("records"),
        methods=methods(manifest, len(images), has_expert, findings),
    )


def curve_figure(manifest: Manifest, summary: Mapping[str, Any], curve: pd.DataFrame) -> Figure:
    bands = []
    lines = []
    for name, (label, colour) in _LINES.items():
        rows = curve[curve["rule"] == name]
        if len(rows):
            points = rows[["views", "score"]].to_numpy(float)
            says = "limit %{customdata}<br>%{x:.1f} viewers<br>%{y:.3f}"
            limits = rows["limit"].tolist()
            lines.append(dots(label, points, {"color": colour}, says, mode="lines+markers", customdata=limits))
            bands.append(_band(rows, colour))
    if not summary["doubts"]:
        ring = {"color": VERMILION, "size": 16, "symbol": "circle-open", "line": {"width": 2}}
        recommended = summary["recommended"]
        lines.append(dots("recommended", np.array([[recommended["views"], recommended["score"]]]), ring))

    is_an_error = bool(manifest.reading.count_column)
    best = summary["all_viewers"]["score"] or 0
    worst_tolerated = best + summary["tolerance"] if is_an_error else best - summary["tolerance"]
    dashed = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": worst_tolerated, "y1": worst_tolerated}
    dashed["line"] = {"color": GREY, "width": 1, "dash": "dash"}
    across = axis("viewers an image, on average", rangemode="tozero")
    return figure(bands + lines, 440, xaxis=across, yaxis=axis(summary["score"]), shapes=[dashed])


def _band(rows: pd.DataFrame, colour: str) -> Trace:
    """The intervals as one outline: along their low ends, and back along their high ones."""
    views = rows["views"].to_numpy(float)
    ends = np.append(rows["low"].to_numpy(float), rows["high"].to_numpy(float)[::-1])
    return {
        "x": plain(np.append(views, views[::-1])),
        "y": plain(ends),
        "mode": "none",
        "fill": "toself",
        "fillcolor": colour,
        "opacity": 0.13,
        "hoverinfo": "skip",
        "showlegend": False,
    }

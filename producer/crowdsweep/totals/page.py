"""The page that `total --report` draws."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from crowdsweep.report.figures import BLUE, GREY, Figure, axis, counts_figure, dots, escaped, figure
from crowdsweep.report.page import write_html
from crowdsweep.totals.sample import Sample
from crowdsweep.totals.summary import rounded, shown_columns
from crowdsweep.totals.table import ALL
from crowdsweep_common.findings import Finding

_MOST_DRAWN = 100
_LONGEST_LABEL = 18
_ROW_HEIGHT = 22


def write_total_page(
    path: Path, table: pd.DataFrame, sample: Sample | None, sources: Sequence[object], findings: Sequence[Finding]
) -> None:
    """`table` has the answer and the methods in its `attrs`. `sources` are the names of the tables."""
    counts = None
    if sample is not None:
        pairs = np.column_stack([sample.expert.on_each(), sample.survey.counts[sample.design.checked]])
        counts = counts_figure(sample.study.experts.names, pairs)

    # Each figure leaves out the whole study, which would squeeze its parts into a corner.
    in_groups = table["group"] != ALL
    in_classes = table.get("class", pd.Series(ALL, table.index)) != ALL
    groups = table[in_groups & ~in_classes]
    classes = table[in_classes & ~in_groups]
    columns = shown_columns(table)
    write_html(
        path,
        "totals/templates/page.html",
        sources=sources,
        answer=table.attrs["answer"],
        methods=table.attrs["methods"],
        findings=findings,
        groups=_totals_figure(groups, "group"),
        classes=_totals_figure(classes, "class"),
        is_cut=max(len(groups), len(classes)) > _MOST_DRAWN,
        most_drawn=_MOST_DRAWN,
        names=list(columns),
        rows=zip(*columns.values(), strict=True),
        counts=counts,
    )


def _totals_figure(table: pd.DataFrame, label: str) -> Figure | None:
    """The largest totals, in the table's order."""
    if table.empty:
        return None
    table = table.nlargest(_MOST_DRAWN, "total").sort_index()
    places = np.arange(len(table))
    names = [escaped(name) for name in table[label]]
    ring = {"color": GREY, "size": 9, "symbol": "circle-open", "line": {"width": 2}}
    crowd = np.column_stack([table["crowd"], places]).astype(float)
    traces = [dots("the crowd's count", crowd, ring, "%{text}<br>the crowd found %{x:,}", text=names)]
    if table["low"].notna().all():
        bars = {
            "array": (table["high"] - table["total"]).tolist(),
            "arrayminus": (table["total"] - table["low"]).tolist(),
            "color": BLUE,
            "thickness": 1.5,
        }
        totals = np.column_stack([table["total"], places])
        estimates = [rounded(row) for row in table.to_dict("records")]
        says = "%{text}<br>%{customdata[0]} (%{customdata[1]})"
        dot = {"color": BLUE, "size": 8}
        traces.append(dots("total", totals, dot, says, error_x=bars, customdata=estimates, text=names))
    ticks = [escaped(_shortened(name)) for name in table[label]]
    down = axis("", tickvals=places.tolist(), ticktext=ticks, range=[len(table) - 0.5, -0.5], ticklabelstandoff=6)
    across = axis("objects", rangemode="tozero", side="top")  # A long figure is read from its top.
    legend = {"orientation": "h", "x": 0, "y": 0, "yanchor": "top"}
    return figure(traces, 120 + _ROW_HEIGHT * len(table), xaxis=across, yaxis=down, legend=legend)


def _shortened(name: str) -> str:
    """It keeps both ends, as sites often differ only in their last characters."""
    if len(name) <= _LONGEST_LABEL:
        return name
    half = _LONGEST_LABEL // 2
    return f"{name[: half - 1]}…{name[-half:]}"

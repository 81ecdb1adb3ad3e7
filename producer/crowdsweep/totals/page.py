"""What `total` says, and the page that it draws."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.reading.study import crowd_in_words
from crowdsweep.report.figures import BLUE, GREY, Figure, axis, dots, escaped, figure
from crowdsweep.report.words import amount, rows_of
from crowdsweep.sweeps.tables import Columns
from crowdsweep.totals import estimator
from crowdsweep.totals.sample import Sample
from crowdsweep.totals.table import more_to_halve
from crowdsweep_common import __version__
from crowdsweep_common.errors import counted

_MOST_DRAWN = 60


def _estimate(row: dict[str, Any]) -> str:
    if row["checked"] == row["images"]:
        return f"exactly {amount(row['total'])} objects"
    return f"about {row['total']:,.0f} objects (95% interval {row['low']:,.0f} to {row['high']:,.0f})"


def answer(table: Columns) -> list[str]:
    """The first sentence is the total."""
    row = rows_of(table)[-1]
    images, checked, crowd = row["images"], row["checked"], f"The crowd found {row['crowd']:,}."
    if checked == images:
        return [f"The expert checked all {counted(images, 'image')}, and counted {_estimate(row)}.", crowd]
    more = counted(more_to_halve(images, checked), "more image")
    return [
        f"On all {counted(images, 'image')}, the expert would have counted {_estimate(row)}.",
        f"{crowd} Checking about {more}, beyond the {checked:,} so far, would halve the interval.",
    ]


def methods(sample: Sample, table: Columns, made: str, by: str | None) -> Iterator[str]:
    """`made` says how the marks became objects."""
    row, study, counts = rows_of(table)[-1], sample.study, sample.counts()
    yield (
        f"With crowdsweep {__version__}, {crowd_in_words(study.volunteers)} on {counted(row['images'], 'image')} gave "
        f"{counted(row['crowd'], 'object')} ({made})."
    )
    experts = "Experts, whose counts we averaged on each image," if study.has_several_experts else "An expert"
    yield (
        f"{experts} checked {row['checked']:,} of the images, and counted {amount(counts.expert.sum())} "
        f"objects where the crowd had {counts.crowd[sample.checked].sum():,.0f}."
    )
    if row["checked"] < row["images"]:
        yield f"Taking those as a random sample, we predicted the others from the crowd's counts by {estimator.METHOD}."
        if by:
            yield f"Each {by} had a further correction, shrunk towards the others' where it had few checked images."
        if sample.class_names:
            yield "Each class was predicted alone, and the classes were scaled to add up to the total."
        yield f"The 95% interval {estimator.INTERVAL}."
        if sample.tuning:
            yield "As the setting was tuned on checked images, we widened it by way of their cross-validated counts."
    yield f"The total was {_estimate(row)}."


def write_total_page(path: Path, sample: Sample, table: Columns, said: dict[str, Any]) -> None:
    """`said` has the `answer`, the `methods`, the `warnings` and the `names` of the two tables."""
    from crowdsweep.report.figures import counts_figure
    from crowdsweep.report.page import write_html

    (crowd, expert, _), rows = sample.counts(), rows_of(table)
    counts = counts_figure(sample.study.experts.names, np.column_stack([expert, crowd[sample.checked]]))
    write_html(
        path, "total.html", rows=rows, totals=_totals_figure(rows), counts=counts, most_drawn=_MOST_DRAWN, **said
    )


def _totals_figure(rows: list[dict[str, Any]]) -> Figure:
    """The largest totals, in the table's order."""
    rows = [rows[at] for at in np.sort(np.argsort([row["total"] for row in rows], kind="stable")[-_MOST_DRAWN:])]
    names = [escaped(", ".join(row[part][:40] for part in ("group", "class") if part in row)) for row in rows]
    crowd, total, low, high = (
        np.array([row[name] for row in rows], float) for name in ("crowd", "total", "low", "high")
    )
    places = np.arange(len(rows))
    bars = {"array": (high - total).tolist(), "arrayminus": (total - low).tolist(), "color": BLUE, "thickness": 1.5}
    ring = {"color": GREY, "size": 9, "symbol": "circle-open", "line": {"width": 2}}
    says, ends = "%{x:,.0f} (%{customdata[0]:,.0f} to %{customdata[1]:,.0f})", np.column_stack([low, high]).tolist()
    traces = [
        dots("the crowd's count", np.column_stack([crowd, places]), ring, "the crowd found %{x:,}"),
        dots(
            "total", np.column_stack([total, places]), {"color": BLUE, "size": 8}, says, error_x=bars, customdata=ends
        ),
    ]
    down = axis("", tickvals=places.tolist(), ticktext=names, range=[len(rows) - 0.5, -0.5])
    return figure(traces, 120 + 26 * len(rows), xaxis=axis("objects", rangemode="tozero"), yaxis=down)

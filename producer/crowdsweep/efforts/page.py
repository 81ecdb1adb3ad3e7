"""An effort's report.html."""

from pathlib import Path

import numpy as np

from crowdsweep.efforts import summary as effort_words
from crowdsweep.efforts.statistics import Effort
from crowdsweep.report.figures import BLUE, GREY, PALETTE, VERMILION, Figure, axis, dots, figure, plain
from crowdsweep.report.page import write_html
from crowdsweep.report.words import rows_of
from crowdsweep_common.effort.replay import FIXED, SETTLED

_IMAGES_SHOWN = 10
_LINES = {FIXED: ("a fixed number", BLUE), SETTLED: ("until settled", PALETTE[1])}


def curve_figure(effort: Effort) -> Figure:
    points, bands, lines = np.column_stack([effort.views, effort.scores]), [], []
    for name, (label, colour) in _LINES.items():
        if rows := [at for at, rule in enumerate(effort.rules) if rule.name == name]:
            says = "limit %{customdata}<br>%{x:.1f} viewers<br>%{y:.3f}"
            limits = [effort.rules[at].limit for at in rows]
            lines.append(dots(label, points[rows], {"color": colour}, says, mode="lines+markers", customdata=limits))
            around = np.append(effort.intervals[rows, 0], effort.intervals[rows[::-1], 1])
            band = {"x": plain(effort.views[rows + rows[::-1]]), "y": plain(around), "fill": "toself", "mode": "none"}
            bands.append(band | {"fillcolor": colour, "opacity": 0.13, "hoverinfo": "skip", "showlegend": False})
    if not effort.doubts:
        ring = {"color": VERMILION, "size": 16, "symbol": "circle-open", "line": {"width": 2}}
        lines.append(dots("recommended", points[[effort.recommended]], ring))
    least = float(effort.scores[effort.everyone]) + effort.tolerance * (-1 if effort.measure.high_is_good else 1)
    dashed = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": least, "y1": least}
    dashed["line"] = {"color": GREY, "width": 1, "dash": "dash"}
    across = axis("viewers an image, on average", rangemode="tozero")
    return figure(bands + lines, 440, xaxis=across, yaxis=axis(effort.score_name), shapes=[dashed])


def write_effort_page(path: Path, effort: Effort) -> None:
    write_html(
        path,
        "efforts/templates/page.html",
        manifest=effort.manifest,
        effort=effort,
        answer=effort_words.answer(effort),
        notes=effort_words.notes(effort),
        methods=effort_words.methods(effort),
        curves=curve_figure(effort),
        rows=rows_of(effort.curve_table()),
        images=rows_of({name: values[:_IMAGES_SHOWN] for name, values in effort.image_table().items()}),
    )

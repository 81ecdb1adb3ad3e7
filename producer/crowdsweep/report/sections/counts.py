"""The crowd's count of each image against the expert's."""

import numpy as np

from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.report.figures import BLUE, Figure, as_text, axis, diagonal, dots, figure

_SMALLEST_DOT, _LARGEST_DOT = 8, 26


def counts(sweep: FinishedSweep) -> Figure | None:
    study = sweep.study.aligned
    if study.counts is None:
        return None
    pairs = np.column_stack([study.counts, np.diff(sweep.best_objects.starts)])
    points, firsts, images = np.unique(pairs, axis=0, return_index=True, return_counts=True)
    names = [
        as_text(study.experts.names[first]) + (f" and {alike - 1:,} more" if alike > 1 else "")
        for first, alike in zip(firsts.tolist(), images.tolist(), strict=True)
    ]
    sizes = np.sqrt(images) * min(_SMALLEST_DOT, _LARGEST_DOT / np.sqrt(images.max()))
    marker = {"color": BLUE, "opacity": 0.65, "size": np.maximum(sizes, 4).round(1).tolist()}
    hover = {"text": names, "hovertemplate": "%{text}<br>expert %{x}, crowd %{y}<extra></extra>", "hoverinfo": "all"}
    most = max(int(points.max()), 1)
    square = {"range": [-0.06 * most, 1.06 * most], "constrain": "domain"}
    return figure(
        [dots("images", points.astype(float), marker, **hover)],
        440,
        xaxis=axis("the expert's count", **square),
        yaxis=axis("the crowd's count", scaleanchor="x", **square),
        shapes=[diagonal(most)],
    )

"""The crowd's count of each image against the expert's."""

from collections.abc import Sequence

import numpy as np

from crowdsweep.report.figures import BLUE, Figure, axis, diagonal, dot_sizes, dots, escaped, figure
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep_common.arrays import Floats, Integers


def counts(sweep: FinishedSweep) -> Figure | None:
    study = sweep.study.aligned
    if study.counts is None:
        return None
    return counts_figure(study.experts.names, np.column_stack([study.counts, np.diff(sweep.best_objects.starts)]))


def counts_figure(image_names: Sequence[str], pairs: Floats | Integers) -> Figure:
    """From the expert's count and the crowd's on each image."""
    points, firsts, images = np.unique(pairs, axis=0, return_index=True, return_counts=True)
    names = [
        escaped(image_names[first]) + (f" and {alike - 1:,} more" if alike > 1 else "")
        for first, alike in zip(firsts.tolist(), images.tolist(), strict=True)
    ]
    marker = {"color": BLUE, "opacity": 0.65, "size": dot_sizes(images)}
    most = max(float(points.max()), 1)
    square = {"range": [-0.06 * most, 1.06 * most], "constrain": "domain"}
    return figure(
        [dots("images", points.astype(float), marker, "%{text}<br>expert %{x}, crowd %{y}", text=names)],
        440,
        xaxis=axis("the expert's count", **square),
        yaxis=axis("the crowd's count", scaleanchor="x", **square),
        shapes=[diagonal(most)],
    )

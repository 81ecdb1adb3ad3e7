"""What all the figures share. A figure is Plotly's JSON, which the page draws as it is."""

import html
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from crowdsweep_common.arrays import Floats, Integers

Figure = dict[str, Any]
Trace = dict[str, Any]

# Okabe and Ito's colours, for colour-blind readers. Vermilion is kept for what is wrong or best.
BLUE = "#0072b2"
SKY = "#56b4e9"
VERMILION = "#d55e00"
GREY = "#9aa3ad"
INK = "#1b2430"
WHITE = "#ffffff"
PALETTE = (BLUE, "#e69f00", "#009e73", "#cc79a7", SKY, "#d2c520", "#5d3a9b", "#7a4b1e")

# Of the dots under the pointer, Plotly prefers the smallest, down to this size; among these, the last drawn.
HOVERED_SIZE = 6
_SMALLEST_SIZE = 5
_SIZE_OF_ONE = 8
_LARGEST_SIZE = 24
_DIGITS_OF_A_SPAN = 6


def figure(traces: list[Trace], height: int, **layout: Any) -> Figure:
    """`layout` overrides the look that all figures have."""
    shared = {
        "height": height,
        "margin": {"l": 58, "r": 12, "t": 12, "b": 46},
        "font": {"family": "Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "hovermode": "closest",
        "plot_bgcolor": WHITE,
    }
    return {"data": traces, "layout": shared | layout}


def axis(title: str, **more: Any) -> dict[str, Any]:
    shared = {"gridcolor": "#eceff2", "zeroline": False, "automargin": True, "exponentformat": "e", "minexponent": 6}
    return shared | {"title": {"text": title, "font": {"size": 13}, "standoff": 8}} | more


def dots(name: str, points: Floats, marker: dict[str, Any], says: str | None = None, **more: Any) -> Trace:
    """`says` is the template of what hovering shows."""
    hover = {"hovertemplate": f"{says}<extra></extra>"} if says else {"hoverinfo": "skip"}
    place = {"x": plain(points[:, 0]), "y": plain(points[:, 1])}
    return {"name": name, "mode": "markers", "marker": marker} | place | hover | more


def dot_sizes(counts: Integers) -> Any:
    """Areas in proportion to the counts, as far as a dot stays visible."""
    of_one = min(_SIZE_OF_ONE, _LARGEST_SIZE / math.sqrt(counts.max()))
    return np.maximum(of_one * np.sqrt(counts), _SMALLEST_SIZE).round(1).tolist()


def colour_scale(values: list[float], title: str, *, high_is_good: bool = True) -> dict[str, Any]:
    """For a marker. The better a value, the brighter."""
    bar = {"title": {"text": title, "side": "right"}, "thickness": 10, "outlinewidth": 0}
    return {"color": values, "colorscale": "Viridis", "reversescale": not high_is_good, "colorbar": bar}


def diagonal(end: float) -> dict[str, Any]:
    """The dashed line on which both axes agree."""
    line = {"color": GREY, "width": 1, "dash": "dash"}
    return {"type": "line", "x0": 0, "y0": 0, "x1": end, "y1": end, "line": line, "layer": "below"}


def plain(values: Floats) -> Any:
    """Lists for JSON, with null for NaN, and no more decimals than the values' own scale calls for."""
    known = values[~np.isnan(values)]
    span = float(np.ptp(known)) if known.size else 0
    if span:
        decimals = _DIGITS_OF_A_SPAN - math.floor(math.log10(span))
        values = values.round(min(decimals, 300))  # Any more would overflow.
    return np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]


def escaped(name: str) -> str:
    """Plotly reads its text as markup, so a name from a user's table must pass through here."""
    return html.escape(name, quote=False)


def every_nth(count: int, most: int) -> slice:
    """An even sample of at most `most` among `count` things."""
    return slice(None, None, max(1, math.ceil(count / most)))


def counts_figure(image_names: Sequence[str], pairs: Floats | Integers) -> Figure:
    """From the expert's count and the crowd's on each image."""
    points, firsts, images = np.unique(pairs, axis=0, return_index=True, return_counts=True)
    names = []
    for first, alike in zip(firsts.tolist(), images.tolist(), strict=True):
        others = f" and {alike - 1:,} more" if alike > 1 else ""
        names.append(escaped(image_names[first]) + others)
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

"""One image as a figure: the volunteers' marks, the objects made of them, and the expert's marks."""

from typing import Any

import numpy as np

from crowdsweep.analysis.matches import NONE
from crowdsweep.report.backdrop import Picture
from crowdsweep.report.figures import (
    GREY,
    PALETTE,
    VERMILION,
    Figure,
    Trace,
    axis,
    dots,
    escaped,
    every_nth,
    figure,
)
from crowdsweep.report.pens import Pen, key
from crowdsweep.report.scene import Drawn, Scene
from crowdsweep_common.arrays import Floats
from crowdsweep_common.scoring.objects import NOISE

# With more objects and expert marks than this, the symbols are drawn smaller.
_CROWDED = 60
_LONGEST_NAME = 24
_SYMBOLS = {"object": "cross-thin", "expert mark": "circle-open", "false object": "x-thin", "missed": "square-open"}


def panel_figure(scene: Scene) -> Figure:
    scale = 0.65 if len(scene.objects.geometry) + len(scene.partners) > _CROWDED else 1
    pen, outcomes = Pen(scene.shape, scale, on_picture=scene.picture is not None), _outcomes(scene)
    verdicts = [trace for name, drawn in outcomes.items() for trace in _verdict(scene, pen, name, drawn)]
    traces = _marks(scene, pen) + _matches(scene, pen) + verdicts + _class_key(scene)
    (left, top), (right, bottom) = _frame(scene).tolist()
    bare = {"showgrid": False, "constrain": "domain", "tickfont": {"size": 10}}
    return figure(
        [*traces, _hover_targets(scene, outcomes)],
        480,
        meta={
            "aspect": (bottom - top) / (right - left),
            "keys": sum(trace.get("showlegend", True) for trace in traces),
        },
        margin={"l": 30, "r": 8, "t": 8, "b": 22},
        showlegend=True,
        legend={"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "font": {"size": 11}, "tracegroupgap": 0},
        plot_bgcolor="#f4f6f8",
        xaxis=axis("", range=[left, right], constraintoward="left", **bare),
        yaxis=axis("", range=[bottom, top], scaleanchor="x", constraintoward="top", **bare),
        images=[_backdrop(scene.picture)] if scene.picture else [],
    )


def _outcomes(scene: Scene) -> dict[str, Drawn]:
    if scene.experts is None:
        return {"object": scene.sample(scene.objects)}
    found, taken = scene.partners != NONE, np.isin(np.arange(len(scene.objects.geometry)), scene.partners)
    outcomes = {
        "object": scene.objects.take(taken),
        "expert mark": scene.experts.take(found),
        "false object": scene.objects.take(~taken),
        "missed": scene.experts.take(~found),
    }
    return {name: scene.sample(drawn) for name, drawn in outcomes.items()}


def _marks(scene: Scene, pen: Pen) -> list[Trace]:
    marks, labels = scene.sample(scene.marks), scene.labels[every_nth(len(scene.labels), scene.most_drawn)]
    noise, clustered = marks.take(labels == NOISE), marks.take(labels != NOISE)
    by_object = [PALETTE[label % len(PALETTE)] for label in labels[labels != NOISE].tolist()]
    colours = scene.colours(clustered) if scene.class_names else by_object
    return [
        *pen.faint("noise", noise.geometry, [GREY] * len(noise.geometry), size=4),
        *pen.faint("clustered", clustered.geometry, colours, size=6),
    ]


def _matches(scene: Scene, pen: Pen) -> list[Trace]:
    if scene.experts is None or scene.shape.has_area:  # Outlines that match overlap, which is plain to see.
        return []
    found = np.flatnonzero(scene.partners != NONE)
    found = found[every_nth(len(found), scene.most_drawn)]
    ends = scene.experts.geometry[found], scene.objects.geometry[scene.partners[found]]
    return pen.links("match", *map(scene.shape.centres, ends))


def _verdict(scene: Scene, pen: Pen, name: str, drawn: Drawn) -> list[Trace]:
    """Colour tells the class, so an error has a vermilion symbol on top of what it is."""
    geometry, colours, of_expert = drawn.geometry, scene.colours(drawn), name in ("expert mark", "missed")
    if name in ("object", "expert mark"):
        if not scene.shape.is_position:
            return pen.bold(name, geometry, colours, dashed=of_expert, keyed=True)
        return pen.symbols(name, geometry, colours, _SYMBOLS[name], keyed=True)
    errors, beneath = [VERMILION] * len(colours), []
    if not scene.shape.is_position:
        beneath = pen.bold(name, geometry, colours if scene.class_names else errors, dashed=of_expert, keyed=False)
    elif of_expert and scene.class_names:
        beneath = pen.symbols(name, geometry, colours, _SYMBOLS["expert mark"], keyed=False)
    return beneath + pen.symbols(name, geometry, errors, _SYMBOLS[name], keyed=True)


def _class_key(scene: Scene) -> list[Trace]:
    keys = []
    for place, colour in scene.class_colours.items():
        name = scene.class_names[place]
        short = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
        keys.append(key(escaped(short), mode="markers", marker={"symbol": "square", "size": 10, "color": colour}))
    return keys


def _hover_targets(scene: Scene, outcomes: dict[str, Drawn]) -> Trace:
    """Only on the points of a line does Plotly hover by plain distance. A tie goes to the later, so to an error."""
    texts = [
        name if place == NONE else f"{name}: {escaped(scene.class_names[place])}"
        for name, drawn in outcomes.items()
        for place in drawn.classes.tolist()
    ]
    centres = scene.shape.centres(np.concatenate([drawn.geometry for drawn in outcomes.values()]))
    unseen = {"mode": "lines", "line": {"width": 0}, "showlegend": False}
    return dots("", centres, {}, "%{text}<br>x %{x}, y %{y}", text=texts, **unseen)


def _frame(scene: Scene) -> Floats:
    """The top left corner, then the bottom right."""
    points = scene.shape.bounds(scene.everyones_marks.geometry).reshape(-1, 2)
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    if scene.picture:
        return np.array([np.minimum(low, 0), np.maximum(high, [scene.picture.width, scene.picture.height])])
    longest = max(float((high - low).max()), scene.least_width) or float(np.abs(low).max()) or 1
    half = np.maximum(high - low, [longest, longest / 3]) / 2 + longest / 25
    return np.array([(low + high) / 2 - half, (low + high) / 2 + half])


def _backdrop(picture: Picture) -> dict[str, Any]:
    place = {"xref": "x", "yref": "y", "x": 0, "y": 0, "sizex": picture.width, "sizey": picture.height}
    return place | {"source": picture.source, "sizing": "stretch", "layer": "below"}

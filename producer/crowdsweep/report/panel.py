"""One image as a figure: the volunteers' marks, the objects made of them, and the expert's marks."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from crowdsweep.analysis.matches import NONE
from crowdsweep.report.figures import (
    GREY,
    INK,
    PALETTE,
    VERMILION,
    Figure,
    Trace,
    as_text,
    axis,
    dots,
    every_nth,
    figure,
)
from crowdsweep.report.pens import Pen, key, outlines
from crowdsweep.report.pictures import Picture
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.clustering.algorithm import NOISE
from crowdsweep_common.geometry.shapes import Shape

_MOST_POINTS, _MOST_OUTLINES = 3000, 600
# With more objects and expert marks than this, the symbols are drawn smaller.
_CROWDED = 60
_LONGEST_NAME = 24


class Drawn(NamedTuple):
    geometry: Floats
    # Places among the class names, or NONE.
    classes: Integers

    @classmethod
    def of(cls, geometry: Floats, classes: Integers | None, rows: slice) -> "Drawn":
        return cls(geometry[rows], np.full(len(geometry[rows]), NONE) if classes is None else classes[rows])

    def take(self, rows: Flags | Integers | slice) -> "Drawn":
        return Drawn(self.geometry[rows], self.classes[rows])


@dataclass(frozen=True)
class Scene:
    shape: Shape
    class_names: tuple[str, ...]
    marks: Drawn
    labels: Integers
    objects: Drawn
    # None where the expert only counted.
    experts: Drawn | None
    # For each expert mark, its object or NONE.
    partners: Integers
    picture: Picture | None

    @property
    def most_drawn(self) -> int:
        return _MOST_OUTLINES if self.shape.extents else _MOST_POINTS

    @property
    def is_thinned(self) -> bool:
        return max(len(self.labels), len(self.partners)) > self.most_drawn

    def sample(self, drawn: Drawn) -> Drawn:
        return drawn.take(every_nth(len(drawn.geometry), self.most_drawn))


def panel_figure(scene: Scene) -> Figure:
    scale = 0.65 if len(scene.objects.geometry) + len(scene.partners) > _CROWDED else 1
    pen, outcomes = Pen(scene.shape, scale, on_picture=scene.picture is not None), _outcomes(scene)
    traces = _marks(scene, pen) + _matches(scene, pen) + _verdicts(scene, pen, outcomes) + _class_key(scene)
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


def _colours(places: Integers) -> list[str]:
    return [INK if place == NONE else PALETTE[place % len(PALETTE)] for place in places.tolist()]


def _marks(scene: Scene, pen: Pen) -> list[Trace]:
    marks, labels = scene.sample(scene.marks), scene.labels[every_nth(len(scene.labels), scene.most_drawn)]
    noise, clustered = marks.take(labels == NOISE), marks.take(labels != NOISE)
    colours = _colours(clustered.classes if scene.class_names else labels[labels != NOISE])
    return [
        *pen.faint("noise", noise.geometry, [GREY] * len(noise.geometry), size=4),
        *pen.faint("clustered", clustered.geometry, colours, size=6),
    ]


def _matches(scene: Scene, pen: Pen) -> list[Trace]:
    if scene.experts is None or scene.shape.extents:  # Outlines that match overlap, which is plain to see.
        return []
    found = np.flatnonzero(scene.partners != NONE)
    found = found[every_nth(len(found), scene.most_drawn)]
    return pen.links("match", scene.experts.geometry[found], scene.objects.geometry[scene.partners[found]])


def _verdicts(scene: Scene, pen: Pen, outcomes: dict[str, Drawn]) -> list[Trace]:
    """Colour tells the class, so an error has a vermilion symbol on top of its own drawing."""
    symbols = {"object": "cross-thin", "expert mark": "circle-open", "false object": "x-thin", "missed": "square-open"}
    traces = []
    for name, drawn in outcomes.items():
        colours, wrong = _colours(drawn.classes), name in ("false object", "missed")
        errors = [VERMILION] * len(colours)
        if scene.shape.extents:
            dash = "dash" if name in ("expert mark", "missed") else "solid"
            traces += pen.bold(
                name, drawn.geometry, errors if wrong and not scene.class_names else colours, dash, keyed=not wrong
            )
        elif name == "missed" and scene.class_names:
            traces += pen.symbols(name, drawn.geometry, colours, symbols["expert mark"], keyed=False)
        if wrong or not scene.shape.extents:
            traces += pen.symbols(name, drawn.geometry, errors if wrong else colours, symbols[name], keyed=True)
    return traces


def _class_key(scene: Scene) -> list[Trace]:
    classes = np.union1d(scene.marks.classes, (scene.experts or scene.marks).classes)
    classes = classes[classes != NONE][: len(PALETTE)]
    names = (scene.class_names[place] for place in classes.tolist())
    short = [name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…" for name in names]
    return [
        key(as_text(name), mode="markers", marker={"symbol": "square", "size": 10, "color": colour})
        for name, colour in zip(short, _colours(classes), strict=True)
    ]


def _hover_targets(scene: Scene, outcomes: dict[str, Drawn]) -> Trace:
    """Only on the points of a line does Plotly hover by plain distance. A tie goes to the later, so to an error."""
    texts = [
        name if place == NONE else f"{name}: {as_text(scene.class_names[place])}"
        for name, drawn in outcomes.items()
        for place in drawn.classes.tolist()
    ]
    centres = np.concatenate([drawn.geometry for drawn in outcomes.values()])
    unseen = {"mode": "lines", "line": {"width": 0}, "showlegend": False}
    return dots("", centres, {}, "%{text}<br>x %{x}, y %{y}", text=texts, **unseen)


def _frame(scene: Scene) -> Floats:
    """The top left corner, then the bottom right."""
    if scene.picture:
        return np.array([[0, 0], [scene.picture.width, scene.picture.height]], float)
    geometry = np.concatenate([scene.marks.geometry, (scene.experts or scene.marks).geometry])
    points = outlines(scene.shape, geometry) if scene.shape.extents else geometry
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    longest = float((high - low).max()) or float(np.abs(low).max()) or 1
    half = np.maximum(high - low, longest / 3) / 2 + longest / 25
    return np.array([(low + high) / 2 - half, (low + high) / 2 + half])


def _backdrop(picture: Picture) -> dict[str, Any]:
    place = {"xref": "x", "yref": "y", "x": 0, "y": 0, "sizex": picture.width, "sizey": picture.height}
    return place | {"source": picture.source, "sizing": "stretch", "layer": "below"}

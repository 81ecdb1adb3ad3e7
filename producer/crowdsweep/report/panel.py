"""One image as a figure: the volunteers' marks, the objects made of them, and the expert's marks."""

import base64
import io
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crowdsweep.reading.pictures import NoPictureError, Pictures, misfit
from crowdsweep.report.figures import (
    GREY,
    INK,
    PALETTE,
    VERMILION,
    WHITE,
    Figure,
    Trace,
    axis,
    dots,
    escaped,
    every_nth,
    figure,
)
from crowdsweep.sweeps.matches import NONE
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.log import log
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.shapes.shape import Geometry, Shape

# Embeds an image's real picture in the page.

_LONGEST_SIDE = 1400


class Picture(NamedTuple):
    # A data URL, and the picture's size in the marks' coordinates.
    source: str
    width: int
    height: int
    # Whether the marks lie on it.
    fits: bool


def embed(pictures: Pictures, image: str, centres: Floats) -> Picture | None:
    """`centres` are those of the image's marks."""
    try:
        picture = pictures.read(image)
    except NoPictureError as error:
        log.warning(str(error))
        return None
    width, height = picture.size
    if warning := misfit(image, picture.size, centres):
        log.warning(warning)
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return Picture(
        "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode(), width, height, not warning
    )


# Traces that draw marks of any shape, so that they show on any ground.

_HALO = 2.5
# In one trace, beyond which each path is drawn more coarsely, down to the second number.
_MOST_VERTICES, _FEWEST_VERTICES = 8000, 16


def outlines(shape: Shape, geometry: Geometry) -> Floats:
    """The points of one line that draws each mark in turn, with NaN for the gaps."""
    paths = [path for own in shape.outlines(geometry) for path in own]
    most = max(_MOST_VERTICES // len(paths), _FEWEST_VERTICES)
    return np.vstack(
        [part for path in paths for part in (path[:-1][every_nth(len(path) - 1, most)], path[-1], [np.nan] * 2)]
    )


def key(name: str, **style: Any) -> Trace:
    """An entry in the legend. A click on it hides the traces of that name."""
    return {"name": name, "legendgroup": name, "x": [None], "y": [None], "hoverinfo": "skip"} | style


@dataclass(frozen=True)
class Pen:
    """Each method takes a colour for each mark, and draws nothing at all, not even a key, without marks."""

    shape: Shape
    scale: float
    on_picture: bool

    def faint(self, name: str, geometry: Geometry, colours: list[str], size: int) -> list[Trace]:
        if not colours:
            return []
        if not self.shape.is_position:
            lines = self._outlines(name, geometry, colours, {"width": 1})
            entry = key(name, mode="lines", line={"color": colours[0], "width": 1})
            return [*(line | {"opacity": 0.55} for line in lines), entry]
        marks = _layer(name, geometry, {"color": colours, "size": size * self.scale})
        return [marks, key(name, mode="markers", marker={"color": colours[0], "size": size})]

    def bold(self, name: str, geometry: Geometry, colours: list[str], *, dashed: bool, keyed: bool) -> list[Trace]:
        if not colours:
            return []
        line = {"width": 2 * self.scale, "dash": "4px,3px" if dashed else "solid"}
        halo = self._outlines(name, geometry, [WHITE] * len(colours), line | {"width": 2 * self.scale + _HALO})
        entries = [key(name, mode="lines", line=line | {"color": INK})] if keyed else []
        return [*(halo if self.on_picture else []), *self._outlines(name, geometry, colours, line), *entries]

    def symbols(self, name: str, geometry: Geometry, colours: list[str], symbol: str, *, keyed: bool) -> list[Trace]:
        if not colours:
            return []
        size, centres = (9 if symbol == "cross-thin" else 14) * self.scale, self.shape.centres(geometry)

        def marker(colour: str | list[str], width: float) -> dict[str, Any]:
            return {"symbol": symbol, "size": size, "color": colour, "line": {"color": colour, "width": width}}

        halo = [_layer(name, centres, marker(WHITE, 1.5 + _HALO))] if self.on_picture else []
        entries = [key(name, mode="markers", marker=marker(colours[0], 1.5))] if keyed else []
        return [*halo, _layer(name, centres, marker(colours, 1.5)), *entries]

    def links(self, name: str, starts: Floats, ends: Floats) -> list[Trace]:
        points = np.stack([starts, ends, np.full_like(starts, np.nan)], axis=1).reshape(-1, 2)
        halo = [{"color": WHITE, "width": 1 + _HALO}] if self.on_picture else []
        return [_layer(name, points, {}, mode="lines", line=line) for line in (*halo, {"color": INK, "width": 1})]

    def _outlines(self, name: str, geometry: Geometry, colours: list[str], line: dict[str, Any]) -> list[Trace]:
        """A line has one colour, so each colour is a trace."""
        traces = []
        for colour in dict.fromkeys(colours):
            points = outlines(self.shape, geometry[np.array(colours) == colour])
            traces.append(_layer(name, points, {}, mode="lines", line=line | {"color": colour, "simplify": False}))
        return traces


def _layer(name: str, points: Floats, marker: dict[str, Any], **more: Any) -> Trace:
    return dots(name, points, marker, legendgroup=name, showlegend=False, **more)


# What there is to draw of one image.

_MOST_POINTS, _MOST_OUTLINES = 3000, 600


class Drawn(NamedTuple):
    geometry: Geometry
    # Places among the class names, or NONE.
    classes: Integers

    @classmethod
    def of(cls, geometry: Geometry, classes: Integers | None, rows: slice) -> "Drawn":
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
    # Without a picture, the view is at least this wide, or a lone object's scatter would fill it.
    least_width: float

    @property
    def most_drawn(self) -> int:
        return _MOST_POINTS if self.shape.is_position else _MOST_OUTLINES

    @property
    def is_thinned(self) -> bool:
        return max(len(self.labels), len(self.partners)) > self.most_drawn

    def sample(self, drawn: Drawn) -> Drawn:
        return drawn.take(every_nth(len(drawn.geometry), self.most_drawn))

    @cached_property
    def everyones_marks(self) -> Drawn:
        if self.experts is None:
            return self.marks
        geometry = np.concatenate([self.marks.geometry, self.experts.geometry])
        return Drawn(geometry, np.concatenate([self.marks.classes, self.experts.classes]))

    @cached_property
    def class_colours(self) -> dict[int, str]:
        """The same on every image, unless the classes outnumber the colours: then this image's commonest get them."""
        classes = self.everyones_marks.classes
        present, sizes = np.unique(classes[classes != NONE], return_counts=True)
        if len(self.class_names) <= len(PALETTE):
            return {place: PALETTE[place] for place in present.tolist()}
        return dict(zip(present[np.argsort(-sizes, kind="stable")].tolist(), PALETTE, strict=False))

    def colours(self, drawn: Drawn) -> list[str]:
        return [self.class_colours.get(place, INK) for place in drawn.classes.tolist()]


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

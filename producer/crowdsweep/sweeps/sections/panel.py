"""One image as a figure: the volunteers' marks, the objects made of them, and how those match the expert's marks."""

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
from crowdsweep.report.image import NO_CLASS, Drawings, ImageContents
from crowdsweep.sweeps.matches import NONE
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.findings import warn
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.shapes.shape import Geometry, Shape

_LONGEST_SIDE_OF_A_PICTURE = 1400
# Beyond so many, an even sample is drawn.
_MOST_POINTS = 3000
_MOST_OUTLINES = 600
# A trace with more vertices has each path drawn more coarsely, down to the second number.
_MOST_VERTICES = 8000
_FEWEST_VERTICES = 16
# With more objects and expert marks than this, the symbols are drawn smaller.
_CROWDED = 60
# On a picture, a white line that is this much wider lies beneath each one, so that it shows on any ground.
_HALO = 2.5
_LONGEST_CLASS_NAME = 24
_SYMBOLS = {"object": "cross-thin", "expert mark": "circle-open", "false object": "x-thin", "missed": "square-open"}


class Picture(NamedTuple):
    # A data URL, and the picture's size in the marks' coordinates.
    source: str
    width: int
    height: int
    # Whether the marks lie on it.
    fits: bool


def embed(pictures: Pictures, image: str, centres: Floats) -> Picture | None:
    """An image's real picture, in a form that the page can hold. `centres` are those of the image's marks."""
    try:
        picture = pictures.read(image)
    except NoPictureError as error:
        warn(str(error))
        return None
    width, height = picture.size
    problem = misfit(image, picture.size, centres)
    if problem:
        warn(problem)
    picture.thumbnail((_LONGEST_SIDE_OF_A_PICTURE, _LONGEST_SIDE_OF_A_PICTURE))
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    source = "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
    return Picture(source, width, height, fits=not problem)


@dataclass(frozen=True)
class Panel:
    """An image beside the expert's answer."""

    image: ImageContents
    # None where the expert only counted.
    experts: Drawings | None
    # For each expert mark, its object or NONE.
    partners: Integers
    picture: Picture | None
    least_width: float

    @property
    def is_thinned(self) -> bool:
        return max(len(self.image.labels), len(self.partners)) > self._most_drawn

    def figure(self) -> Figure:
        outcomes = self._outcomes()
        traces = self._mark_traces() + self._match_traces()
        for name, drawings in outcomes.items():
            traces += self._outcome_traces(name, drawings)
        traces += self._class_keys()

        picture_size = (self.picture.width, self.picture.height) if self.picture else None
        expert_marks = self.experts.geometry if self.experts else None
        frame = self.image.frame(picture_size, self.least_width, expert_marks)
        bare = {"showgrid": False, "constrain": "domain", "tickfont": {"size": 10}}
        legend = {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "font": {"size": 11}, "tracegroupgap": 0}
        # The page works out the figure's height from these.
        meta = {
            "aspect": (frame.bottom - frame.top) / (frame.right - frame.left),
            "keys": sum(trace.get("showlegend", True) for trace in traces),
        }
        return figure(
            [*traces, self._hover_targets(outcomes)],
            480,
            meta=meta,
            margin={"l": 30, "r": 8, "t": 8, "b": 22},
            showlegend=True,
            legend=legend,
            plot_bgcolor="#f4f6f8",
            xaxis=axis("", range=[frame.left, frame.right], constraintoward="left", **bare),
            yaxis=axis("", range=[frame.bottom, frame.top], scaleanchor="x", constraintoward="top", **bare),
            images=[_backdrop(self.picture)] if self.picture else [],
        )

    @property
    def _most_drawn(self) -> int:
        return _MOST_POINTS if self.image.shape.is_position else _MOST_OUTLINES

    def _sample(self, count: int) -> slice:
        return every_nth(count, self._most_drawn)

    @cached_property
    def _pen(self) -> "_Pen":
        is_crowded = len(self.image.objects.geometry) + len(self.partners) > _CROWDED
        return _Pen(self.image.shape, scale=0.65 if is_crowded else 1, on_picture=self.picture is not None)

    @cached_property
    def _class_colours(self) -> dict[int, str]:
        """The same on every image, unless the classes outnumber the colours: then this image's commonest get them."""
        classes = self.image.marks.classes
        if self.experts:
            classes = np.concatenate([classes, self.experts.classes])
        present, sizes = np.unique(classes[classes != NO_CLASS], return_counts=True)
        if len(self.image.class_names) <= len(PALETTE):
            return {place: PALETTE[place] for place in present.tolist()}
        commonest_first = present[np.argsort(-sizes, kind="stable")]
        return dict(zip(commonest_first.tolist(), PALETTE, strict=False))

    def _colours(self, drawings: Drawings) -> list[str]:
        return [self._class_colours.get(place, INK) for place in drawings.classes.tolist()]

    def _outcomes(self) -> dict[str, Drawings]:
        """The objects and the expert's marks, by what became of them."""
        objects = self.image.objects
        outcomes = {"object": objects}
        if self.experts:
            is_found = self.partners != NONE
            is_matched = np.isin(np.arange(len(objects.geometry)), self.partners)
            outcomes = {
                "object": objects.take(is_matched),
                "expert mark": self.experts.take(is_found),
                "false object": objects.take(~is_matched),
                "missed": self.experts.take(~is_found),
            }
        return {name: drawings.take(self._sample(len(drawings.geometry))) for name, drawings in outcomes.items()}

    def _mark_traces(self) -> list[Trace]:
        sample = self._sample(len(self.image.labels))
        marks = self.image.marks.take(sample)
        labels = self.image.labels[sample]
        noise = marks.take(labels == NOISE)
        clustered = marks.take(labels != NOISE)
        if self.image.class_names:
            colours = self._colours(clustered)
        else:
            colours = [PALETTE[label % len(PALETTE)] for label in labels[labels != NOISE].tolist()]
        return [
            *self._pen.faint("noise", noise.geometry, [GREY] * len(noise.geometry), size=4),
            *self._pen.faint("clustered", clustered.geometry, colours, size=6),
        ]

    def _match_traces(self) -> list[Trace]:
        shape = self.image.shape
        if self.experts is None or shape.has_area:  # Outlines that match overlap, which is plain to see.
            return []
        found = np.flatnonzero(self.partners != NONE)
        found = found[self._sample(len(found))]
        starts = shape.centres(self.experts.geometry[found])
        ends = shape.centres(self.image.objects.geometry[self.partners[found]])
        return self._pen.links("match", starts, ends)

    def _outcome_traces(self, name: str, drawings: Drawings) -> list[Trace]:
        """Colour tells the class, so an error has a vermilion symbol on top of what it is."""
        pen = self._pen
        geometry = drawings.geometry
        colours = self._colours(drawings)
        is_point = self.image.shape.is_position
        of_expert = name in ("expert mark", "missed")
        if name in ("object", "expert mark"):
            if is_point:
                return pen.symbols(name, geometry, colours, _SYMBOLS[name], keyed=True)
            return pen.bold(name, geometry, colours, dashed=of_expert, keyed=True)

        vermilion = [VERMILION] * len(colours)
        has_classes = bool(self.image.class_names)
        beneath = []
        if not is_point:
            beneath = pen.bold(name, geometry, colours if has_classes else vermilion, dashed=of_expert, keyed=False)
        elif of_expert and has_classes:
            beneath = pen.symbols(name, geometry, colours, _SYMBOLS["expert mark"], keyed=False)
        return beneath + pen.symbols(name, geometry, vermilion, _SYMBOLS[name], keyed=True)

    def _class_keys(self) -> list[Trace]:
        keys = []
        for place, colour in self._class_colours.items():
            name = self.image.class_names[place]
            if len(name) > _LONGEST_CLASS_NAME:
                name = name[: _LONGEST_CLASS_NAME - 1] + "…"
            keys.append(_key(escaped(name), mode="markers", marker={"symbol": "square", "size": 10, "color": colour}))
        return keys

    def _hover_targets(self, outcomes: dict[str, Drawings]) -> Trace:
        """Only on the points of a line does Plotly hover by plain distance. A tie goes to the later, so to an error."""
        texts = []
        for name, drawings in outcomes.items():
            texts += [f"{name}: {escaped(label)}" if label else name for label in self.image.classes_of(drawings)]
        centres = self.image.shape.centres(np.concatenate([drawings.geometry for drawings in outcomes.values()]))
        unseen = {"mode": "lines", "line": {"width": 0}, "showlegend": False}
        return dots("", centres, {}, "%{text}<br>x %{x}, y %{y}", text=texts, **unseen)


@dataclass(frozen=True)
class _Pen:
    """Makes the traces that draw marks of any shape.

    Each method takes a colour for each mark. Without marks it draws nothing at all, not even a key in the legend.
    """

    shape: Shape
    scale: float
    on_picture: bool

    def faint(self, name: str, geometry: Geometry, colours: list[str], size: int) -> list[Trace]:
        """Small dots, or thin outlines."""
        if not colours:
            return []
        if self.shape.is_position:
            marks = _layer(name, geometry, {"color": colours, "size": size * self.scale})
            return [marks, _key(name, mode="markers", marker={"color": colours[0], "size": size})]
        lines = [line | {"opacity": 0.55} for line in self._outlines(name, geometry, colours, {"width": 1})]
        return [*lines, _key(name, mode="lines", line={"color": colours[0], "width": 1})]

    def bold(self, name: str, geometry: Geometry, colours: list[str], *, dashed: bool, keyed: bool) -> list[Trace]:
        """Thick outlines."""
        if not colours:
            return []
        width = 2 * self.scale
        line = {"width": width, "dash": "4px,3px" if dashed else "solid"}
        traces = []
        if self.on_picture:
            traces += self._outlines(name, geometry, [WHITE] * len(colours), line | {"width": width + _HALO})
        traces += self._outlines(name, geometry, colours, line)
        if keyed:
            traces.append(_key(name, mode="lines", line=line | {"color": INK}))
        return traces

    def symbols(self, name: str, geometry: Geometry, colours: list[str], symbol: str, *, keyed: bool) -> list[Trace]:
        """One of Plotly's symbols at each centre."""
        if not colours:
            return []
        size = (9 if symbol == "cross-thin" else 14) * self.scale
        centres = self.shape.centres(geometry)

        def marker(colour: str | list[str], width: float) -> dict[str, Any]:
            return {"symbol": symbol, "size": size, "color": colour, "line": {"color": colour, "width": width}}

        traces = []
        if self.on_picture:
            traces.append(_layer(name, centres, marker(WHITE, 1.5 + _HALO)))
        traces.append(_layer(name, centres, marker(colours, 1.5)))
        if keyed:
            traces.append(_key(name, mode="markers", marker=marker(colours[0], 1.5)))
        return traces

    def links(self, name: str, starts: Floats, ends: Floats) -> list[Trace]:
        """A thin line from each start to its end."""
        gaps = np.full_like(starts, np.nan)
        points = np.stack([starts, ends, gaps], axis=1).reshape(-1, 2)
        traces = []
        if self.on_picture:
            traces.append(_layer(name, points, {}, mode="lines", line={"color": WHITE, "width": 1 + _HALO}))
        traces.append(_layer(name, points, {}, mode="lines", line={"color": INK, "width": 1}))
        return traces

    def _outlines(self, name: str, geometry: Geometry, colours: list[str], line: dict[str, Any]) -> list[Trace]:
        """A line has one colour, so each colour is a trace."""
        traces = []
        for colour in dict.fromkeys(colours):
            points = _one_line(self.shape, geometry[np.array(colours) == colour])
            traces.append(_layer(name, points, {}, mode="lines", line=line | {"color": colour, "simplify": False}))
        return traces


def _one_line(shape: Shape, geometry: Geometry) -> Floats:
    """The points of one line that draws each mark in turn, with NaN for the gaps."""
    paths = [path for own in shape.outlines(geometry) for path in own]
    most = max(_MOST_VERTICES // len(paths), _FEWEST_VERTICES)
    parts = []
    for path in paths:
        parts += [path[:-1][every_nth(len(path) - 1, most)], path[-1], np.full(2, np.nan)]
    return np.vstack(parts)


def _layer(name: str, points: Floats, marker: dict[str, Any], **more: Any) -> Trace:
    return dots(name, points, marker, legendgroup=name, showlegend=False, **more)


def _key(name: str, **style: Any) -> Trace:
    """An entry in the legend. A click on it hides the layers of that name."""
    return {"name": name, "legendgroup": name, "x": [None], "y": [None], "hoverinfo": "skip"} | style


def _backdrop(picture: Picture) -> dict[str, Any]:
    place = {"xref": "x", "yref": "y", "x": 0, "y": 0, "sizex": picture.width, "sizey": picture.height}
    return place | {"source": picture.source, "sizing": "stretch", "layer": "below"}

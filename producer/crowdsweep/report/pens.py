"""Traces that draw marks of any shape, so that they show on any ground."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdsweep.report.figures import INK, WHITE, Trace, dots, every_nth
from crowdsweep_common.arrays import Floats
from crowdsweep_common.shapes.shape import Geometry, Shape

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

"""Traces that draw marks of any shape, so that they show on any ground."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdsweep.report.figures import INK, WHITE, Trace, dots
from crowdsweep_common.arrays import Floats
from crowdsweep_common.shapes.box import BOX
from crowdsweep_common.shapes.shape import Shape

_BOX = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) / 2
# A closed spline through a dozen points cannot be told from a circle.
_ANGLES = np.arange(13) % 12 * np.pi / 6
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_HALO = 2.5


def outlines(shape: Shape, geometry: Floats) -> Floats:
    """The points of one line that goes round each box or circle in turn, with NaN for the gaps."""
    unit = np.vstack([_BOX if shape == BOX else _CIRCLE, [np.nan, np.nan]])
    return np.asarray((geometry[:, None, :2] + unit * geometry[:, None, 2:]).reshape(-1, 2))


def key(name: str, **style: Any) -> Trace:
    """An entry in the legend. A click on it hides the traces of that name."""
    return {"name": name, "legendgroup": name, "x": [None], "y": [None], "hoverinfo": "skip"} | style


@dataclass(frozen=True)
class Pen:
    """Each method takes a colour for each mark, and draws nothing at all, not even a key, without marks."""

    shape: Shape
    scale: float
    on_picture: bool

    def faint(self, name: str, geometry: Floats, colours: list[str], size: int) -> list[Trace]:
        if not colours:
            return []
        if self.shape.extents:
            lines = self._outlines(name, geometry, colours, {"width": 1})
            entry = key(name, mode="lines", line={"color": colours[0], "width": 1})
            return [*(line | {"opacity": 0.55} for line in lines), entry]
        marks = _layer(name, geometry, {"color": colours, "size": size * self.scale})
        return [marks, key(name, mode="markers", marker={"color": colours[0], "size": size})]

    def bold(self, name: str, geometry: Floats, colours: list[str], *, dashed: bool, keyed: bool) -> list[Trace]:
        if not colours:
            return []
        line = {"width": 2 * self.scale, "dash": "4px,3px" if dashed else "solid"}
        halo = self._outlines(name, geometry, [WHITE] * len(colours), line | {"width": 2 * self.scale + _HALO})
        entries = [key(name, mode="lines", line=line | {"color": INK})] if keyed else []
        return [*(halo if self.on_picture else []), *self._outlines(name, geometry, colours, line), *entries]

    def symbols(self, name: str, geometry: Floats, colours: list[str], symbol: str, *, keyed: bool) -> list[Trace]:
        if not colours:
            return []
        size = (9 if symbol == "cross-thin" else 14) * self.scale

        def marker(colour: str | list[str], width: float) -> dict[str, Any]:
            return {"symbol": symbol, "size": size, "color": colour, "line": {"color": colour, "width": width}}

        halo = [_layer(name, geometry, marker(WHITE, 1.5 + _HALO))] if self.on_picture else []
        entries = [key(name, mode="markers", marker=marker(colours[0], 1.5))] if keyed else []
        return [*halo, _layer(name, geometry, marker(colours, 1.5)), *entries]

    def links(self, name: str, starts: Floats, ends: Floats) -> list[Trace]:
        points = np.stack([starts, ends, np.full_like(starts, np.nan)], axis=1).reshape(-1, 2)
        halo = [{"color": WHITE, "width": 1 + _HALO}] if self.on_picture else []
        return [_layer(name, points, {}, mode="lines", line=line) for line in (*halo, {"color": INK, "width": 1})]

    def _outlines(self, name: str, geometry: Floats, colours: list[str], line: dict[str, Any]) -> list[Trace]:
        """A line has one colour, so each colour is a trace."""
        line = line | {"shape": "linear" if self.shape == BOX else "spline", "simplify": False}
        traces = []
        for colour in dict.fromkeys(colours):
            points = outlines(self.shape, geometry[np.array(colours) == colour])
            traces.append(_layer(name, points, {}, mode="lines", line=line | {"color": colour}))
        return traces


def _layer(name: str, points: Floats, marker: dict[str, Any], **more: Any) -> Trace:
    return dots(name, points, marker, legendgroup=name, showlegend=False, **more)

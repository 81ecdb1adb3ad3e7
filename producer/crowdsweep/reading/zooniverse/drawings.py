"""What a volunteer drew, and with which tool. The geometry tells the shape: tool labels mislead."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from crowdsweep.reading.coordinates import MAX_COORDINATE

POINT, CIRCLE, ELLIPSE, RECTANGLE = "point", "circle", "ellipse", "rectangle"
EXTENTS = {CIRCLE: ("r",), ELLIPSE: ("rx", "ry"), RECTANGLE: ("width", "height")}

_SIGNS_OF_A_DRAWING = ("tool", "toolIndex", "toolType", "x", "x_center")
# On a video. An extract's names are read in lower case.
_TIMES = ("displayTime", "displaytime")
_BOOKKEEPING = {"tool", "tool_label", "toolIndex", "toolType", "frame", "details", "id", "markId", "sourceIndex"}
# Classifier 2.0 names the tool's type, and these are other names for a shape.
_SHAPE_OF_TYPE = {"temporalPoint": POINT, "rotateRectangle": RECTANGLE, "temporalRotateRectangle": RECTANGLE}

# The tool's place in the toolbox, the centre, and the values of the tool's `parameters`; NaN for what is no number.
# A plain tuple, as there are millions.
Drawing = tuple[int, float, float, tuple[float, ...]]


class Version(NamedTuple):
    workflow: str
    # Empty if the file has no versions.
    number: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Tool:
    """All that drawings can have in common, so that it is worked out once for them all."""

    version: Version
    task: str
    index: int
    label: str
    frame: int
    shape: str
    x_key: str
    y_key: str
    # The extents, then any angle, then any time.
    parameters: tuple[str, ...]
    # The first classifier gives a rectangle's top left corner.
    by_corner: bool

    @property
    def name(self) -> str:
        """Classifier 2.0 and extracts may give no labels."""
        return self.label or f"tool {self.index}"


def _shape(mark: dict[str, Any]) -> str:
    if "toolType" in mark:
        return _SHAPE_OF_TYPE.get(str(mark["toolType"]), str(mark["toolType"]))
    geometry = {key for key in mark if not key.startswith(("_", *_TIMES))} - _BOOKKEEPING
    if geometry == {"x", "y"}:
        return POINT
    extent = geometry - {"x", "y", "x_center", "y_center", "angle"}
    unread = "polygon" if "points" in geometry else "line" if "x1" in geometry else "other shape"
    return next((shape for shape, names in EXTENTS.items() if extent == set(names)), unread)


def _tool_of(version: Version, task: str, mark: dict[str, Any]) -> Tool:
    shape, by_centre = _shape(mark), "x_center" in mark
    optional = ("angle", *_TIMES) if shape in (ELLIPSE, RECTANGLE) else _TIMES
    return Tool(
        version=version,
        task=task,
        index=int(mark.get("toolIndex", mark.get("tool")) or 0),
        label=str(mark.get("tool_label") or "").strip(),
        frame=int(mark.get("frame") or 0),
        shape=shape,
        x_key="x_center" if by_centre else "x",
        y_key="y_center" if by_centre else "y",
        parameters=(*EXTENTS.get(shape, ()), *(key for key in optional if key in mark)),
        by_corner=shape == RECTANGLE and not by_centre,
    )


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if abs(number) <= MAX_COORDINATE else math.nan


class Toolbox:
    """Reads drawings, and keeps each tool that it meets."""

    def __init__(self) -> None:
        self.tools: list[Tool] = []
        self._places: dict[Tool, int] = {}
        self._layouts: defaultdict[tuple[Version, str], dict[tuple[Any, ...], int]] = defaultdict(dict)

    def read(self, version: Version, task: str, values: Iterable[Any]) -> list[Drawing]:
        """The drawings among the values of one answer. Survey and dropdown choices are dictionaries too."""
        drawings: list[Drawing] = []
        layouts, tools = self._layouts[version, task], self.tools
        for mark in values:
            if not isinstance(mark, dict):
                continue
            layout = (
                tuple(mark),
                mark.get("tool"),
                mark.get("toolIndex"),
                mark.get("toolType"),
                mark.get("tool_label"),
                mark.get("frame"),
            )
            if (place := layouts.get(layout)) is None:
                if mark.keys().isdisjoint(_SIGNS_OF_A_DRAWING):
                    continue
                place = layouts[layout] = self._place(_tool_of(version, task, mark))
            tool = tools[place]
            x, y = mark.get(tool.x_key), mark.get(tool.y_key)
            if not (type(x) is float and type(y) is float and abs(x) + abs(y) <= MAX_COORDINATE):
                x, y = _number(x), _number(y)
            rest: tuple[float, ...] = ()
            for key in tool.parameters:
                rest += (_number(mark.get(key)),)
            if tool.by_corner:
                x, y = x + rest[0] / 2, y + rest[1] / 2
            drawings.append((place, x, y, rest))
        return drawings

    def _place(self, tool: Tool) -> int:
        if tool not in self._places:
            self._places[tool] = len(self.tools)
            self.tools.append(tool)
        return self._places[tool]

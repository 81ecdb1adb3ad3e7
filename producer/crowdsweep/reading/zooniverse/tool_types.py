"""Zooniverse's drawing tools, an entry for each. A mark's keys tell its type, as labels mislead."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from crowdsweep_common.shapes.shape import MAX_COORDINATE

Mark = dict[str, Any]

_BOOKKEEPING = {"tool", "tool_label", "toolIndex", "frame", "details", "id", "markId", "sourceIndex"}
_PLACING = {"x", "y", "x_center", "y_center", "angle"}


class ToolType(NamedTuple):
    # As `--list` shows it, and then any other names that classifier 2.0 has for it.
    names: tuple[str, ...]
    # The values of `--shape` that take its marks.
    shapes: tuple[str, ...] = ()
    # The first classifier names no type. These keys, beside those that place a mark, tell it.
    keys: tuple[str, ...] = ()
    # What `read` gives, as tables name it: the centre comes first. NaN stands for what is no number.
    columns: tuple[str, ...] = ()
    read: Callable[[Mark], tuple[Any, ...]] = lambda mark: ()


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if abs(number) <= MAX_COORDINATE else math.nan


def _centre(mark: Mark) -> tuple[float, float]:
    x, y = (mark["x_center"], mark.get("y_center")) if "x_center" in mark else (mark.get("x"), mark.get("y"))
    if type(x) is float and type(y) is float and 0.0 <= x <= MAX_COORDINATE and 0.0 <= y <= MAX_COORDINATE:
        return x, y
    return _number(x), _number(y)


def _circle(mark: Mark) -> tuple[float, ...]:
    return *_centre(mark), _number(mark.get("r"))


def _ellipse(mark: Mark) -> tuple[float, ...]:
    return *_centre(mark), _number(mark.get("rx")), _number(mark.get("ry")), _number(mark.get("angle", 0))


def _rectangle(mark: Mark) -> tuple[float, ...]:
    (x, y), width, height = _centre(mark), _number(mark.get("width")), _number(mark.get("height"))
    if "x_center" not in mark:  # The first classifier gives the top left corner, before any turn about the centre.
        x, y = x + width / 2, y + height / 2
    return x, y, width, height, _number(mark.get("angle", 0))


TOOL_TYPES = (
    ToolType(("point", "temporalPoint"), ("point",), ("x", "y"), ("x", "y"), _centre),
    ToolType(("circle",), ("circle",), ("r",), ("x", "y", "r"), _circle),
    ToolType(("ellipse",), (), ("rx", "ry"), ("x", "y", "rx", "ry", "angle"), _ellipse),
    ToolType(
        ("rectangle", "rotateRectangle", "temporalRotateRectangle"),
        ("box",),
        ("width", "height"),
        ("x", "y", "width", "height", "angle"),
        _rectangle,
    ),
    ToolType(("line",), (), ("x1", "y1", "x2", "y2")),
    ToolType(("polygon",), (), ("points",)),
)


def type_of(mark: Mark) -> ToolType:
    if "toolType" in mark:
        name = str(mark["toolType"])
        return next((each for each in TOOL_TYPES if name in each.names), ToolType((name,)))
    keys = {key for key in mark if not key.startswith(("_", "displayTime")) and not key.endswith("closed")}
    keys = keys - _BOOKKEEPING - _PLACING or keys - _BOOKKEEPING
    return next((each for each in TOOL_TYPES if keys == set(each.keys)), ToolType(("other shape",)))

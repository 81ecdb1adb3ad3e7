"""Zooniverse's drawing tools, an entry for each. A mark's keys tell its type, as labels mislead."""

import math
from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from crowdsweep_common.shapes.polygon import MAX_VERTICES, POLYGON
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
    # What `read` gives, as tables name it. The centre comes first, and NaN stands for what is no number.
    # A last value named "fault" says why the mark cannot serve as its shape, if it cannot.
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


def _ellipse(mark: Mark) -> tuple[Any, ...]:
    rx, ry, angle = _number(mark.get("rx")), _number(mark.get("ry")), _number(mark.get("angle", 0))
    if "toolIndex" not in mark:  # The first classifier turns ellipses, and nothing else, from +x towards -y.
        angle = 0.0 - angle
    # Classifier 2.0 starts one as a line, with ry = rx / 10,000. Its author may change rx, and never open it.
    return *_centre(mark), rx, ry, angle, "ellipse left flat" if ry < rx / 1000 else None


def _rectangle(mark: Mark) -> tuple[float, ...]:
    (x, y), width, height = _centre(mark), _number(mark.get("width")), _number(mark.get("height"))
    if "x_center" not in mark:  # The first classifier gives the top left corner, before any turn about the centre.
        x, y = x + width / 2, y + height / 2
    return x, y, width, height, _number(mark.get("angle", 0))


def _line(mark: Mark) -> tuple[Any, ...]:
    x1, y1, x2, y2 = (_number(mark.get(key)) for key in _ENDS)
    return (x1 + x2) / 2, (y1 + y2) / 2, x1, y1, x2, y2, "no extent" if (x1, y1) == (x2, y2) else None


def _outline(mark: Mark) -> tuple[Any, ...]:
    """Closed, but otherwise as it was drawn: whoever reads the table repairs one that crosses itself."""
    if "points" in mark:
        pairs: Iterable[Any] = ((point.get("x"), point.get("y")) for point in mark["points"] or ())
    else:
        pairs = zip_longest(mark.get("pathX") or (), mark.get("pathY") or ())
    ring = [(_number(x), _number(y)) for x, y in pairs]
    ring += ring[:1] if ring[:1] != ring[-1:] else []
    if math.isnan(sum(map(sum, ring))):
        return math.nan, math.nan, "", None
    text = f"POLYGON (({', '.join(f'{x!r} {y!r}' for x, y in ring)}))"
    geometry, problems, _ = POLYGON.build([np.array([text], object)])
    if any(problem.rows[0] for problem in problems):
        return math.nan, math.nan, "", "too many vertices" if len(ring) > MAX_VERTICES else "no area"
    return *POLYGON.centres(geometry)[0].tolist(), text, None


_ENDS, _OUTLINE = ("x1", "y1", "x2", "y2"), ("x", "y", "polygon", "fault")
TOOL_TYPES = (
    ToolType(("point", "temporalPoint"), ("point",), ("x", "y"), ("x", "y"), _centre),
    ToolType(("circle",), ("circle",), ("r",), ("x", "y", "r"), _circle),
    ToolType(("ellipse",), ("ellipse",), ("rx", "ry"), ("x", "y", "rx", "ry", "angle", "fault"), _ellipse),
    ToolType(
        ("rectangle", "rotateRectangle", "temporalRotateRectangle"),
        ("box", "rotated-box"),
        ("width", "height"),
        ("x", "y", "width", "height", "angle"),
        _rectangle,
    ),
    ToolType(("line",), ("line",), _ENDS, ("x", "y", *_ENDS, "fault"), _line),
    ToolType(("polygon",), ("polygon",), ("points",), _OUTLINE, _outline),
    ToolType(("freehandLine",), ("polygon",), ("pathX", "pathY"), _OUTLINE, _outline),
)


def type_of(mark: Mark) -> ToolType:
    if "toolType" in mark:
        name = str(mark["toolType"])
        return next((each for each in TOOL_TYPES if name in each.names), ToolType((name,)))
    keys = {key for key in mark if not key.startswith(("_", "displayTime")) and not key.endswith("closed")}
    keys = keys - _BOOKKEEPING - _PLACING or keys - _BOOKKEEPING
    return next((each for each in TOOL_TYPES if keys == set(each.keys)), ToolType(("other shape",)))

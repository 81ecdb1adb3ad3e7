"""What a volunteer drew, and where its centre is. The geometry tells the shape: tool labels mislead."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from crowdsweep.reading.coordinates import MAX_COORDINATE

POINT = "point"
CENTRED = "centred"
OTHER = "other"

_BOOKKEEPING = {"tool", "tool_label", "toolIndex", "toolType", "frame", "details", "id", "markId", "sourceIndex"}
_ROUND = ({"r"}, {"rx", "ry"})
_BOX = {"width", "height"}
# Classifier 2.0 names the tool's type.
_KIND_OF_TYPE = {"point": POINT} | dict.fromkeys(("circle", "ellipse", "rectangle", "rotateRectangle"), CENTRED)


class Drawing(NamedTuple):
    task: str
    tool: int
    frame: int
    kind: str
    # NaN where a coordinate is missing or is no number.
    x: float
    y: float


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if abs(number) <= MAX_COORDINATE else math.nan


def read_drawing(task: str, mark: Mapping[str, Any]) -> Drawing:
    geometry = {key for key in mark if key not in _BOOKKEEPING and not key.startswith("_")}
    by_centre = "x_center" in geometry
    x, y = (_number(mark.get(f"{axis}_center" if by_centre else axis)) for axis in "xy")
    extent = geometry - {"x", "y", "x_center", "y_center", "angle"}
    if "toolType" in mark:
        kind = _KIND_OF_TYPE.get(str(mark["toolType"]), OTHER)
    elif geometry == {"x", "y"}:
        kind = POINT
    else:
        kind = CENTRED if extent in (*_ROUND, _BOX) else OTHER
    if extent >= _BOX and not by_centre:  # The first classifier gives a rectangle's top left corner.
        x, y = x + _number(mark["width"]) / 2, y + _number(mark["height"]) / 2
    tool = mark.get("toolIndex", mark.get("tool"))
    return Drawing(task, int(tool or 0), int(mark.get("frame") or 0), kind, x, y)


def is_drawing(value: object) -> bool:
    """Survey answers and dropdown choices are dictionaries too."""
    return isinstance(value, dict) and not value.keys().isdisjoint(("tool", "toolIndex", "toolType", "x", "x_center"))

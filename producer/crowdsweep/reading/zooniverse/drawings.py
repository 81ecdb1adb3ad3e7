"""What a volunteer drew: Zooniverse's types of drawing tool, and how their marks become rows of our shapes.

Zooniverse has had two classifiers, which write a mark differently. The first gives a tool's number as `tool`, and names
no type. Classifier 2.0 gives `toolIndex` and `toolType`. A tool's label is never trusted to tell its shape.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import groupby, pairwise, zip_longest
from typing import Any, NamedTuple

import msgspec
import numpy as np

from crowdsweep.reading.zooniverse.options import Choices
from crowdsweep.reading.zooniverse.values import Sizes, Version, joined, picked, text_of
from crowdsweep_common.shapes.polygon import MAX_VERTICES, POLYGON
from crowdsweep_common.shapes.shape import MAX_COORDINATE

Mark = dict[str, Any]

# Reasons to drop a mark, in the words of the account.
ANOTHER_TOOL = "another tool"
HAS_A_CENTRE = "circle, ellipse or rectangle (see --centres)"
ROTATED = "rotated rectangle"
INCOMPLETE = "missing coordinate"
NO_EXTENT = "no extent"
NO_AREA = "no area"
TOO_MANY_VERTICES = "too many vertices"
OPEN_LINE = "open line"
OUTSIDE = "outside the image"
COPY = "copy of another mark"


# The types of tool


class ToolType(NamedTuple):
    """A kind of drawing tool, such as the ellipse: how its marks are recognised and read."""

    # As `--list` shows it, and then any other names that classifier 2.0 has for it.
    names: tuple[str, ...]
    # The values of `--shape` that take its marks. The first is its own.
    shapes: tuple[str, ...] = ()
    # In the first classifier these keys, beside those that place a mark, tell the type.
    keys: tuple[str, ...] = ()
    # What `read` gives, as tables name it. The centre comes first, and NaN stands for what is no number.
    # After these it gives the reason why the mark cannot serve as its shape, or None.
    columns: tuple[str, ...] = ()
    read: Callable[[Mark], tuple[Any, ...]] = lambda mark: ()


def _number(value: Any) -> float:
    if type(value) is float and -MAX_COORDINATE <= value <= MAX_COORDINATE:
        return value
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if abs(number) <= MAX_COORDINATE else math.nan


def _position(mark: Mark) -> tuple[float, float]:
    if "x_center" in mark:
        return _number(mark["x_center"]), _number(mark.get("y_center"))
    return _number(mark.get("x")), _number(mark.get("y"))


def _point(mark: Mark) -> tuple[Any, ...]:
    return *_position(mark), None


def _circle(mark: Mark) -> tuple[Any, ...]:
    r = _number(mark.get("r"))
    return *_position(mark), r, None if r > 0 else NO_EXTENT


def _ellipse(mark: Mark) -> tuple[Any, ...]:
    rx = _number(mark.get("rx"))
    ry = _number(mark.get("ry"))
    angle = _number(mark.get("angle", 0))
    if "toolIndex" not in mark:  # The first classifier turns ellipses, and nothing else, from +x towards -y.
        angle = 0.0 - angle
    fault = _fault_of_extents(rx, ry, angle)
    # Classifier 2.0 starts one as a line, with ry = rx / 10,000. Its author may change rx, and never open it.
    if not fault and ry < rx / 1000:
        fault = "ellipse left flat"
    return *_position(mark), rx, ry, angle, fault


def _rectangle(mark: Mark) -> tuple[Any, ...]:
    x, y = _position(mark)
    width = _number(mark.get("width"))
    height = _number(mark.get("height"))
    if "x_center" not in mark:  # The first classifier gives the top left corner, before any turn about the centre.
        x += width / 2
        y += height / 2
    angle = _number(mark.get("angle", 0.0))
    fault = _fault_of_extents(width, height, angle)
    if not fault and angle % 180:
        fault = ROTATED
    return x, y, width, height, angle, fault


def _fault_of_extents(across: float, down: float, angle: float) -> str | None:
    if not (across > 0 and down > 0):
        return NO_EXTENT
    return INCOMPLETE if math.isnan(angle) else None


def _line(mark: Mark) -> tuple[Any, ...]:
    x1, y1, x2, y2 = (_number(mark.get(key)) for key in _ENDS)
    fault = NO_EXTENT if (x1, y1) == (x2, y2) else None
    return (x1 + x2) / 2, (y1 + y2) / 2, x1, y1, x2, y2, fault


def _outline(mark: Mark) -> tuple[Any, ...]:
    """Closed, but otherwise as it was drawn: whoever reads the table repairs one that crosses itself."""
    path = _path(mark)
    if math.isnan(sum(map(sum, path))):
        return math.nan, math.nan, "", None
    ring = path if path[:1] == path[-1:] else [*path, path[0]]
    vertices = ", ".join(f"{x!r} {y!r}" for x, y in ring)
    text = f"POLYGON (({vertices}))"
    built = POLYGON.build([np.array([text], object)])
    if any(problem.rows[0] for problem in built.problems):
        fault = TOO_MANY_VERTICES if len(ring) > MAX_VERTICES else NO_AREA
        return math.nan, math.nan, "", fault
    x, y = POLYGON.centres(built.geometry)[0].tolist()
    return x, y, text, OPEN_LINE if _is_open(mark, path) else None


def _path(mark: Mark) -> list[tuple[float, float]]:
    if "points" in mark:
        return [(_number(point.get("x")), _number(point.get("y"))) for point in mark["points"] or ()]
    pairs = zip_longest(mark.get("pathX") or (), mark.get("pathY") or ())
    return [(_number(x), _number(y)) for x, y in pairs]


def _is_open(mark: Mark, path: list[tuple[float, float]]) -> bool:
    """A freehand outline often stops short of its start. A crack or a river ends far from it."""
    if mark.get("closed") or mark.get("toolType") == "polygon":
        return False
    length = sum(math.dist(start, end) for start, end in pairwise(path))
    return math.dist(path[0], path[-1]) > length / 2


_ENDS = ("x1", "y1", "x2", "y2")
_OUTLINE = ("x", "y", "polygon")
_RECTANGLE = ToolType(
    ("rectangle", "rotateRectangle", "temporalRotateRectangle"),
    ("box", "rotated-box"),
    ("width", "height"),
    ("x", "y", "width", "height", "angle"),
    _rectangle,
)
_RECTANGLE_THAT_TURNS = _RECTANGLE._replace(shapes=("rotated-box", "box"))
TOOL_TYPES = (
    ToolType(("point", "temporalPoint"), ("point",), ("x", "y"), ("x", "y"), _point),
    ToolType(("circle",), ("circle",), ("r",), ("x", "y", "r"), _circle),
    ToolType(("ellipse",), ("ellipse",), ("rx", "ry"), ("x", "y", "rx", "ry", "angle"), _ellipse),
    _RECTANGLE,
    ToolType(("line",), ("line",), _ENDS, ("x", "y", *_ENDS), _line),
    ToolType(("polygon",), ("polygon",), ("points",), _OUTLINE, _outline),
    ToolType(("freehandLine",), ("polygon",), ("pathX", "pathY"), _OUTLINE, _outline),
)

_BOOKKEEPING = {"tool", "tool_label", "toolIndex", "frame", "details", "id", "markId", "sourceIndex"}
_POSITION_KEYS = {"x", "y", "x_center", "y_center", "angle"}


def type_of(mark: Mark) -> ToolType:
    """The type of the tool that drew it. One that we do not know has a name, and no shapes."""
    if "toolType" in mark:
        name = str(mark["toolType"])
        known = [tool_type for tool_type in TOOL_TYPES if name in tool_type.names]
    else:
        name = "other shape"
        keys = _keys_that_tell_type(mark)
        known = [tool_type for tool_type in TOOL_TYPES if keys == set(tool_type.keys)]
    if not known:
        return ToolType((name,))
    if known[0] is _RECTANGLE and "angle" in mark:
        return _RECTANGLE_THAT_TURNS
    return known[0]


def _keys_that_tell_type(mark: Mark) -> set[str]:
    keys = {key for key in mark if not key.startswith(("_", "displayTime")) and not key.endswith("closed")}
    keys -= _BOOKKEEPING
    return (keys - _POSITION_KEYS) or keys


# The tools of a workflow, and their marks


class Tool(NamedTuple):
    """A drawing tool of one task and workflow version, on one frame. Its marks share what is worked out for it."""

    version: Version
    task: str
    number: int
    label: str
    frame: int
    type: ToolType

    @property
    def name(self) -> str:
        """Classifier 2.0 and extracts may give no labels."""
        return self.label or f"tool {self.number}"

    def is_named(self, name: str) -> bool:
        """Whether `--tool NAME` means it. Digits are its number, and anything else its label."""
        name = name.strip()
        if name.isdecimal():
            return int(name) == self.number
        return name.casefold() == self.name.casefold()

    def is_in_reach(self, choices: Choices) -> bool:
        """Whether the options leave its marks to be taken, whatever their shape."""
        return (
            self.version.number >= choices.oldest_version
            and choices.workflow in (None, self.version.workflow)
            and (not choices.task or self.task in choices.task)
            and self.objection(choices) != ANOTHER_TOOL
        )

    def objection(self, choices: Choices) -> str | None:
        """Why its marks are dropped, if they are."""
        if choices.tool and not any(map(self.is_named, choices.tool)):
            return ANOTHER_TOOL
        return _objection_to(self.type, choices)


def _objection_to(drawn: ToolType, choices: Choices) -> str | None:
    if choices.shape in drawn.shapes:
        return None
    if choices.shape != "point":
        return "another shape"
    if drawn.names[0] not in ("circle", "ellipse", "rectangle"):
        return "line, polygon or other shape"
    return None if choices.centres else HAS_A_CENTRE


class Run(msgspec.Struct, array_like=True, gc=False):
    """Marks of a classification that follow one another, and share all but their geometry."""

    # A place in `Toolbox.tools`.
    tool: int
    fault: str | None
    # The answers to their sub-tasks.
    answers: tuple[str, ...]
    marks: int
    # Their geometry, one mark's cells after another's. The shapes that were not asked for are not read.
    cells: list[Any]


# The geometry that one classification has drawn so far, by its tool's place and its time in a video.
Drawn = dict[tuple[int, object], set[tuple[Any, ...]]]

_SIGNS_OF_A_DRAWING = ("tool", "toolIndex", "toolType", "x", "x_center")
_KEYS_OF_A_TOOL = ("tool", "toolIndex", "toolType", "tool_label", "frame")


class Toolbox:
    """Reads drawings, and keeps each tool that it meets."""

    def __init__(self, choices: Choices) -> None:
        self.tools: list[Tool] = []
        self._choices = choices
        self._shape = choices.table_shape
        self._place_of_tool: dict[Tool, int] = {}
        # The same, by what its marks say of it.
        self._places: dict[tuple[object, ...], int] = {}
        # For each tool: which of a mark's values the table takes, or None if its shape is not asked for.
        self._parts: list[slice | None] = []

    def read(self, version: Version, task: str, values: list[Any], sizes: Sizes, drawn: Drawn) -> list[Run]:
        """The drawings among the values of an answer. Those that repeat one in `drawn` are copies."""
        runs = []
        marks = [value for value in values if type(value) is dict]
        for _, alike in groupby(marks, _all_but_geometry):
            runs += self._read_alike(version, task, list(alike), sizes, drawn)
        return runs

    def share_labels(self) -> None:
        """Classifier 2.0 may give no label, where other rows of that version give the same tool's."""
        labels = defaultdict(set)
        for tool in self.tools:
            if tool.label:
                labels[tool.version, tool.task, tool.number].add(tool.label)
        for place, tool in enumerate(self.tools):
            known = labels[tool.version, tool.task, tool.number]
            if len(known) == 1:
                self.tools[place] = tool._replace(label=min(known))

    def place_of(self, version: Version, task: str, mark: Mark) -> int:
        """The place in `tools` of the tool that drew this mark."""
        signs = (version, task, tuple(mark), *map(mark.get, _KEYS_OF_A_TOOL))
        place = self._places.get(signs)
        if place is None:
            place = self._places[signs] = self._register(version, task, mark)
        return place

    def _register(self, version: Version, task: str, mark: Mark) -> int:
        """Add this mark's tool, unless it is there already, and give its place."""
        number = int(mark.get("toolIndex", mark.get("tool")) or 0)
        tool = Tool(version, task, number, text_of(mark.get("tool_label")), int(mark.get("frame") or 0), type_of(mark))
        place = self._place_of_tool.setdefault(tool, len(self.tools))
        if place < len(self.tools):
            return place
        self.tools.append(tool)
        if _objection_to(tool.type, self._choices):
            self._parts.append(None)
        else:
            first = tool.type.columns.index(self._shape.columns[0])
            self._parts.append(slice(first, first + len(self._shape.columns)))
        return place

    def _read_alike(self, version: Version, task: str, marks: list[Mark], sizes: Sizes, drawn: Drawn) -> list[Run]:
        """Marks that differ only in their geometry make one run, unless some have a fault."""
        first = marks[0]
        if first.keys().isdisjoint(_SIGNS_OF_A_DRAWING):  # A survey's choices are dictionaries too.
            return []
        place = self.place_of(version, task, first)
        answers = sub_task_answers(first.get("details"))
        part = self._parts[place]
        if part is None:
            return [Run(place, None, answers, len(marks), [])]
        tool = self.tools[place]
        size = sizes.get(tool.frame)
        earlier = drawn.setdefault((place, first.get("displayTime")), set())
        runs: list[Run] = []
        for values in map(tool.type.read, marks):
            fault = self._fault(values, size)
            if values in earlier and fault in (None, OUTSIDE) and not self._choices.keep_repeats:
                fault = COPY
            earlier.add(values)
            if not runs or runs[-1].fault != fault:
                runs.append(Run(place, fault, answers, 0, []))
            runs[-1].marks += 1
            runs[-1].cells += values[part]
        return runs

    def _fault(self, values: tuple[Any, ...], size: tuple[float, float] | None) -> str | None:
        """Why the mark is dropped, if it is. `values` are those of `ToolType.read`, and `size` is the image's."""
        x = values[0]
        y = values[1]
        fault: str | None = values[-1]
        if math.isnan(x + y):
            return fault if fault in (NO_AREA, TOO_MANY_VERTICES) else INCOMPLETE
        is_the_turn_lost = fault == ROTATED and self._shape.name == "box"
        if is_the_turn_lost or (fault not in (None, ROTATED) and not self._shape.is_position):
            return fault
        if size and not (0 <= x <= size[0] and 0 <= y <= size[1]):
            return OUTSIDE
        return None


def _all_but_geometry(mark: Mark) -> tuple[object, ...]:
    get = mark.get
    tool = (get("tool"), get("toolIndex"), get("toolType"), get("tool_label"))
    return tuple(mark), tool, get("frame"), get("details"), get("displayTime")


def sub_task_answers(details: Any) -> tuple[str, ...]:
    if not details or not isinstance(details, list):
        return ()
    answers = (detail.get("value") if isinstance(detail, dict) else detail for detail in details)
    return tuple(joined(picked(answer)) for answer in answers)

"""What a volunteer drew: Zooniverse's types of drawing tool, and how their marks become rows of our shapes.

Zooniverse has had two classifiers, which write a mark differently. The first gives a tool's number as `tool`, and names
no type. Classifier 2.0 gives `toolIndex` and `toolType`. A tool's label is never trusted to tell its shape.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import chain, groupby, pairwise, zip_longest
from operator import itemgetter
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
OPEN_LINE = "open line"
OUTSIDE = "outside the image"
COPY = "copy of another mark"


# The types of tool


class ToolType(NamedTuple):
    # As `--list` shows it, and then any other names that classifier 2.0 has for it.
    names: tuple[str, ...]
    # The values of `--shape` that take its marks. The first is its own.
    shapes: tuple[str, ...] = ()
    # In the first classifier these keys, beside those that place a mark, tell the type.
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


def _position(mark: Mark) -> tuple[float, float]:
    if "x_center" in mark:
        return _number(mark["x_center"]), _number(mark.get("y_center"))
    return _number(mark.get("x")), _number(mark.get("y"))


def _circle(mark: Mark) -> tuple[float, ...]:
    return *_position(mark), _number(mark.get("r"))


def _ellipse(mark: Mark) -> tuple[Any, ...]:
    rx = _number(mark.get("rx"))
    ry = _number(mark.get("ry"))
    angle = _number(mark.get("angle", 0))
    if "toolIndex" not in mark:  # The first classifier turns ellipses, and nothing else, from +x towards -y.
        angle = 0.0 - angle
    # Classifier 2.0 starts one as a line, with ry = rx / 10,000. Its author may change rx, and never open it.
    fault = "ellipse left flat" if ry < rx / 1000 else None
    return *_position(mark), rx, ry, angle, fault


def _rectangle(mark: Mark) -> tuple[float, ...]:
    x, y = _position(mark)
    width = _number(mark.get("width"))
    height = _number(mark.get("height"))
    if "x_center" not in mark:  # The first classifier gives the top left corner, before any turn about the centre.
        x += width / 2
        y += height / 2
    return x, y, width, height, _number(mark.get("angle", 0))


def _line(mark: Mark) -> tuple[Any, ...]:
    x1, y1, x2, y2 = (_number(mark.get(key)) for key in _ENDS)
    fault = "no extent" if (x1, y1) == (x2, y2) else None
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
        fault = "too many vertices" if len(ring) > MAX_VERTICES else "no area"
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
_OUTLINE = ("x", "y", "polygon", "fault")
_POINT = ToolType(("point", "temporalPoint"), ("point",), ("x", "y"), ("x", "y"), _position)
_RECTANGLE = ToolType(
    ("rectangle", "rotateRectangle", "temporalRotateRectangle"),
    ("box", "rotated-box"),
    ("width", "height"),
    ("x", "y", "width", "height", "angle"),
    _rectangle,
)
_RECTANGLE_THAT_TURNS = _RECTANGLE._replace(shapes=("rotated-box", "box"))
TOOL_TYPES = (
    _POINT,
    ToolType(("circle",), ("circle",), ("r",), ("x", "y", "r"), _circle),
    ToolType(("ellipse",), ("ellipse",), ("rx", "ry"), ("x", "y", "rx", "ry", "angle", "fault"), _ellipse),
    _RECTANGLE,
    ToolType(("line",), ("line",), _ENDS, ("x", "y", *_ENDS, "fault"), _line),
    ToolType(("polygon",), ("polygon",), ("points",), _OUTLINE, _outline),
    ToolType(("freehandLine",), ("polygon",), ("pathX", "pathY"), _OUTLINE, _outline),
)

_BOOKKEEPING = {"tool", "tool_label", "toolIndex", "frame", "details", "id", "markId", "sourceIndex"}
_PLACING = {"x", "y", "x_center", "y_center", "angle"}


def type_of(mark: Mark) -> ToolType:
    if "toolType" in mark:
        name = str(mark["toolType"])
        known = [tool_type for tool_type in TOOL_TYPES if name in tool_type.names]
    else:
        name = "other shape"
        keys = _telling_keys(mark)
        known = [tool_type for tool_type in TOOL_TYPES if keys == set(tool_type.keys)]
    if not known:
        return ToolType((name,))
    if known[0] is _RECTANGLE and "angle" in mark:
        return _RECTANGLE_THAT_TURNS
    return known[0]


def _telling_keys(mark: Mark) -> set[str]:
    keys = {key for key in mark if not key.startswith(("_", "displayTime")) and not key.endswith("closed")}
    keys -= _BOOKKEEPING
    return (keys - _PLACING) or keys


# The tools of a workflow, and their marks


class Tool(NamedTuple):
    """All that drawings can have in common, so that it is worked out once for them all."""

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
    # To their sub-tasks.
    answers: tuple[str, ...]
    marks: int
    # Their geometry, one mark's cells after another's. The shapes that were not asked for are not read.
    cells: list[Any]


# The geometry that one classification has drawn so far, by its tool's place and its time in a video.
Drawn = dict[tuple[int, object], set[tuple[Any, ...]]]

_SIGNS_OF_A_DRAWING = ("tool", "toolIndex", "toolType", "x", "x_center")
_KEYS_OF_A_TOOL = ("tool", "toolIndex", "toolType", "tool_label", "frame")
_LARGEST_SIZE = (MAX_COORDINATE, MAX_COORDINATE)
_X_AND_Y = itemgetter("x", "y")


class _Layout(NamedTuple):
    """How to tell apart the marks that have the same keys."""

    tool_of: Callable[[Mark], object]
    # All that a run has in common.
    run_of: Callable[[Mark], object]


class Toolbox:
    """Reads drawings, and keeps each tool that it meets."""

    def __init__(self, choices: Choices) -> None:
        self.tools: list[Tool] = []
        self._choices = choices
        self._shape = choices.table_shape
        self._layouts: dict[tuple[str, ...], _Layout | None] = {}
        # The place of the tool, by what its marks say of it.
        self._places: dict[tuple[object, ...], int] = {}
        # For each tool: which of a mark's values the table takes, or None if its shape is not asked for.
        self._parts: list[slice | None] = []

    def read(self, version: Version, task: str, values: list[Any], sizes: Sizes, drawn: Drawn) -> list[Run]:
        """The drawings among the values of an answer."""
        runs = []
        # An export has millions of marks, so they are sorted into runs without a Python call for each.
        for keys, with_these_keys in groupby([value for value in values if type(value) is dict], tuple):
            layout = self._layout_of(keys)
            if layout is None:
                continue
            for _, alike in groupby(with_these_keys, layout.run_of):
                marks = list(alike)
                signs = (version, task, keys, layout.tool_of(marks[0]))
                place = self._places.get(signs)
                if place is None:
                    place = self._places[signs] = self._meet(version, task, marks[0])
                runs += self._runs(place, marks, sizes, drawn)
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

    def _layout_of(self, keys: tuple[str, ...]) -> _Layout | None:
        """None for what is no drawing: a survey's choices are dictionaries too."""
        if keys not in self._layouts:
            self._layouts[keys] = None
            if not set(keys).isdisjoint(_SIGNS_OF_A_DRAWING):
                of_run = (*_KEYS_OF_A_TOOL, "details", "displayTime")
                self._layouts[keys] = _Layout(_getter(_KEYS_OF_A_TOOL, keys), _getter(of_run, keys))
        return self._layouts[keys]

    def _meet(self, version: Version, task: str, mark: Mark) -> int:
        number = int(mark.get("toolIndex", mark.get("tool")) or 0)
        tool = Tool(version, task, number, text_of(mark.get("tool_label")), int(mark.get("frame") or 0), type_of(mark))
        if tool in self.tools:
            return self.tools.index(tool)
        self.tools.append(tool)
        if _objection_to(tool.type, self._choices):
            self._parts.append(None)
        else:
            first = tool.type.columns.index(self._shape.columns[0])
            self._parts.append(slice(first, first + len(self._shape.columns)))
        return len(self.tools) - 1

    def _runs(self, place: int, marks: list[Mark], sizes: Sizes, drawn: Drawn) -> list[Run]:
        """Marks that are alike make one run, unless some have a fault."""
        tool = self.tools[place]
        part = self._parts[place]
        answers = _sub_task_answers(marks[0].get("details"))
        if part is None:
            return [Run(place, None, answers, len(marks), [])]
        earlier = drawn.setdefault((place, marks[0].get("displayTime")), set())
        if tool.type is _POINT:
            cells = _sound_points(marks, sizes.get(tool.frame, _LARGEST_SIZE), earlier)
            if cells:
                return [Run(place, None, answers, len(marks), cells)]
        runs: list[Run] = []
        for mark in marks:
            values = tool.type.read(mark)
            fault = self._fault(tool, values, sizes)
            if values in earlier and fault in (None, OUTSIDE) and not self._choices.keep_repeats:
                fault = COPY
            earlier.add(values)
            if not runs or runs[-1].fault != fault:
                runs.append(Run(place, fault, answers, 0, []))
            runs[-1].marks += 1
            runs[-1].cells += values[part]
        return runs

    def _fault(self, tool: Tool, values: tuple[Any, ...], sizes: Sizes) -> str | None:
        named = dict(zip(tool.type.columns, values, strict=True))
        own_fault: str | None = named.get("fault")
        if math.isnan(named["x"] + named["y"]):
            return own_fault or INCOMPLETE
        if not self._shape.is_position:
            if not all(named[extent] > 0 for extent in self._shape.extents):
                return "no extent"
            if "angle" in self._shape.columns and math.isnan(named["angle"]):
                return INCOMPLETE
            if "angle" not in self._shape.columns and named.get("angle", 0) % 180 > 0:
                return ROTATED
            if own_fault:
                return own_fault
        if tool.frame in sizes:
            width, height = sizes[tool.frame]
            if not (0 <= named["x"] <= width and 0 <= named["y"] <= height):
                return OUTSIDE
        return None


def _getter(wanted: tuple[str, ...], keys: tuple[str, ...]) -> Callable[[Mark], object]:
    """A function that gives a mark's values under those of the wanted keys that it has."""
    present = [key for key in wanted if key in keys]
    if not present:
        return lambda mark: None
    return itemgetter(*present)


def _sound_points(marks: list[Mark], size: tuple[float, float], earlier: set[tuple[Any, ...]]) -> list[float] | None:
    """Most marks are points inside their image, and no copies. If all of these are, gives their cells at one go."""
    try:
        cells = list(map(float, chain.from_iterable(map(_X_AND_Y, marks))))
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    xs = cells[::2]
    ys = cells[1::2]
    if math.isnan(sum(cells)) or min(cells) < 0 or max(xs) > size[0] or max(ys) > size[1]:
        return None
    points = set(zip(xs, ys, strict=True))
    if len(points) < len(marks) or not earlier.isdisjoint(points):
        return None
    earlier |= points
    return cells


def _sub_task_answers(details: Any) -> tuple[str, ...]:
    if not details or not isinstance(details, list):
        return ()
    answers = (detail.get("value") if isinstance(detail, dict) else detail for detail in details)
    return tuple(joined(picked(answer)) for answer in answers)

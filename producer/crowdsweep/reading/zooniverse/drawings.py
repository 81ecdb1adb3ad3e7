"""How a classification answered each task, from its annotations."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import zip_longest
from math import inf, isnan
from typing import Any, NamedTuple

import msgspec
import numpy as np

from crowdsweep.reading.zooniverse.options import Choices
from crowdsweep.reading.zooniverse.values import Sizes, Version, joined, text_of
from crowdsweep_common.shapes.polygon import MAX_VERTICES, POLYGON
from crowdsweep_common.shapes.shape import MAX_COORDINATE

# Zooniverse's drawing tools, an entry for each. A mark's keys tell its type, as labels mislead.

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


# The answers that come with marks: to a workflow's questions, and to the sub-tasks of each mark.

_MOST_KEPT, _MOST_SHOWN, _LONGEST_SHOWN = 100, 8, 60


class Tally:
    """How often each answer was given. Typed ones may all differ, so it only tells the first hundred apart."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self.total = 0

    def add(self, text: str, count: int = 1) -> None:
        self.total += count
        if len(self._counts) < _MOST_KEPT or text in self._counts:
            self._counts[text] += count

    @classmethod
    def of(cls, tallies: Iterable["Tally"]) -> "Tally":
        whole = cls()
        for tally in tallies:
            whole._counts += tally._counts
            whole.total += tally.total
        return whole

    def __str__(self) -> str:
        shown = self._counts.most_common(_MOST_SHOWN)
        words = ", ".join(f"{shortened(text)} ({count:,})" for text, count in shown)
        others = self.total - sum(count for _, count in shown)
        return f"{words}, others ({others:,})" if others else words or "no answers"


def shortened(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "...")


def picked(value: Any) -> list[str]:
    """Each thing that was chosen or typed. A survey gives its choices, and a dropdown its labels or values."""
    if isinstance(value, list):
        return [text for each in value for text in picked(each)]
    if isinstance(value, dict):
        return [] if "task" in value else picked(value.get("choice") or value.get("label") or value.get("value"))
    # Half of an emoji could not be written.
    return [text.encode(errors="replace").decode()] if (text := text_of(value)) else []


def sub_task_answers(details: Any) -> tuple[str, ...]:
    if not isinstance(details, list):
        return ()
    return tuple([joined(picked(each.get("value") if isinstance(each, dict) else each)) for each in details])


def put_into_details(marks: list[Mark], apart: dict[tuple[str, int], Any]) -> None:
    """Classifier 2.0 keeps sub-tasks' answers apart, by their key and their mark's index. `details` only names them."""
    for index, mark in enumerate(marks):
        for detail in (isinstance(mark, dict) and mark.get("details")) or ():
            if isinstance(detail, dict) and "task" in detail:
                detail["value"] = apart.get((detail["task"], index))


# What a volunteer drew, with which tool, and what may be wrong with it.

HAS_A_CENTRE, ROTATED = "circle, ellipse or rectangle (see --centres)", "rotated rectangle"
ANOTHER_TOOL, INCOMPLETE, OUTSIDE = "another tool", "missing coordinate", "outside the image"

_DRAWN_ABOUT_A_CENTRE = "circle", "ellipse", "rectangle"
_SIGNS_OF_A_DRAWING = "tool", "toolIndex", "toolType", "x", "x_center"
_UNKNOWN_SIZE = inf, inf
_UNREAD: tuple[Any, ...] = ()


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
        return int(name) == self.number if name.isdecimal() else name.casefold() == self.name.casefold()

    def objection(self, choices: Choices) -> str | None:
        """Why its marks are dropped."""
        if choices.tool and not any(map(self.is_named, choices.tool)):
            return ANOTHER_TOOL
        return _objection_to(self.type, choices)


# A tool's place in the toolbox, the tool, and the part of a mark's values that the table takes, if any.
_Reader = tuple[int, Tool, slice | None]
# What one classification has drawn so far, to tell copies.
Seen = dict[object, Mark]


def _objection_to(drawn: ToolType, choices: Choices) -> str | None:
    if choices.shape in drawn.shapes:
        return None
    if choices.shape != "point":
        return "another shape"
    if drawn.names[0] in _DRAWN_ABOUT_A_CENTRE:
        return None if choices.centres else HAS_A_CENTRE
    return "line, polygon or other shape"


class Drawings(msgspec.Struct, array_like=True, gc=False):
    """Marks that follow one another, and share all but their geometry."""

    # A place in the toolbox.
    tool: int
    fault: str | None
    # To their sub-tasks.
    answers: tuple[str, ...]
    marks: int
    # For the table, one mark's after another's. The shapes that were not asked for are not read.
    cells: list[Any]


class Toolbox:
    """Reads drawings, and keeps each tool that it meets."""

    def __init__(self, choices: Choices) -> None:
        self.tools: list[Tool] = []
        self._choices, self._shape = choices, choices.table_shape
        self._places: dict[Tool, int] = {}
        self._readers: dict[tuple[object, ...], _Reader] = {}

    def read(self, version: Version, task: str, marks: list[Any], sizes: Sizes, seen: Seen) -> list[Drawings]:
        """The drawings among an answer's values."""
        runs: list[Drawings] = []
        last, is_point = None, self._shape.is_position
        for mark in marks:
            if type(mark) is not dict:
                continue
            layout = (
                tuple(mark),
                mark.get("tool"),
                mark.get("toolIndex"),
                mark.get("toolType"),
                mark.get("tool_label"),
                mark.get("frame"),
            )
            if layout != last:
                if (reader := self._readers.get(key := (version, task, layout))) is None:
                    if mark.keys().isdisjoint(_SIGNS_OF_A_DRAWING):  # A survey's choices are dictionaries too.
                        continue
                    reader = self._readers[key] = self._meet(version, task, mark)
                last, run, (place, tool, part) = layout, None, reader
                read, (width, height) = tool.type.read, sizes.get(tool.frame, _UNKNOWN_SIZE)
            fault, values = None, _UNREAD
            if part:
                values = read(mark)
                # Most drawings are points inside their image, and need no closer look.
                if not (is_point and 0.0 <= values[0] <= width and 0.0 <= values[1] <= height):
                    fault = self._fault(tool, values, sizes)
                first = seen.setdefault((place, values, mark.get("displayTime")), mark)
                if first is not mark and fault in (None, OUTSIDE) and not self._choices.keep_repeats:
                    fault = "copy of another mark"
                values = values[part]
            answers = sub_task_answers(details) if (details := mark.get("details")) else ()
            if run is None or run.fault != fault or run.answers != answers:
                runs.append(run := Drawings(place, fault, answers, 0, []))
            run.marks += 1
            run.cells += values
        return runs

    def share_labels(self) -> None:
        """Classifier 2.0 may give no label, where other rows of that version give the same tool's."""
        labels = defaultdict(set)
        for tool in self.tools:
            if tool.label:
                labels[tool.version, tool.task, tool.number].add(tool.label)
        for place, tool in enumerate(self.tools):
            if len(known := labels[tool.version, tool.task, tool.number]) == 1:
                self.tools[place] = tool._replace(label=min(known))

    def _meet(self, version: Version, task: str, mark: Mark) -> _Reader:
        number, label = int(mark.get("toolIndex", mark.get("tool")) or 0), str(mark.get("tool_label") or "").strip()
        tool = Tool(version, task, number, label, int(mark.get("frame") or 0), type_of(mark))
        if (place := self._places.setdefault(tool, len(self.tools))) == len(self.tools):
            self.tools.append(tool)
        if _objection_to(tool.type, self._choices):
            return place, tool, None
        first = tool.type.columns.index(self._shape.columns[0])
        return place, tool, slice(first, first + len(self._shape.columns))

    def _fault(self, tool: Tool, values: tuple[Any, ...], sizes: Sizes) -> str | None:
        (x, y, *_), (width, height) = values, sizes.get(tool.frame, _UNKNOWN_SIZE)
        named, shape = dict(zip(tool.type.columns, values, strict=True)), self._shape
        fault: str | None = named.get("fault")
        if isnan(x + y):
            return fault or INCOMPLETE
        if not shape.is_position:
            if not all(named[extent] > 0 for extent in shape.extents):
                return "no extent"
            if "angle" in shape.columns:
                fault = INCOMPLETE if isnan(named["angle"]) else fault
            elif named.get("angle", 0) % 180 > 0:
                fault = ROTATED
            if fault:
                return fault
        return OUTSIDE if tool.frame in sizes and not (0 <= x <= width and 0 <= y <= height) else None


# The kinds of answer. Where a task is answered several times, the greatest stands.
EMPTY, FOREIGN, DRAWN = range(3)
Kinds = dict[str, int]
# A question's key and wording, and one thing that was chosen or typed.
Reply = tuple[str, str, str]


def read_annotations(
    annotations: Any, version: Version, sizes: Sizes, toolbox: Toolbox
) -> tuple[Kinds, list[Drawings], list[Reply]]:
    kinds: Kinds = {}
    drawings: list[Drawings] = []
    replies: list[Reply] = []
    seen: Seen = {}
    pending, apart = [], {}
    for annotation in annotations[::-1]:
        if "markIndex" in annotation:
            apart[annotation.get("task"), annotation["markIndex"]] = annotation.get("value")
        else:
            pending.append(annotation)
    while pending:
        annotation = pending.pop()
        values, kind = annotation.get("value"), FOREIGN
        task = str(annotation["task"] if isinstance(values, list) else annotation.get("task"))
        if values == []:
            kind = EMPTY
        elif isinstance(values, list):
            if apart:
                put_into_details(values, apart)
            if drawn := toolbox.read(version, task, values, sizes, seen):
                kind = DRAWN
                drawings += drawn
            else:  # A combo task holds other tasks.
                pending += [value for value in reversed(values) if isinstance(value, dict) and "task" in value]
        if kind == FOREIGN:
            replies += [(task, text_of(annotation.get("task_label")), text) for text in picked(values)]
        if kind >= kinds.get(task, EMPTY):
            kinds[task] = kind
    return kinds, drawings, replies

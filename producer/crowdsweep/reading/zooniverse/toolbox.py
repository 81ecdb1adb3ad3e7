"""What a volunteer drew, with which tool, and what may be wrong with it."""

from collections import defaultdict
from math import inf, isnan
from typing import Any, NamedTuple

import msgspec

from crowdsweep.reading.zooniverse.answers import sub_task_answers
from crowdsweep.reading.zooniverse.choices import Choices
from crowdsweep.reading.zooniverse.tool_types import Mark, ToolType, type_of
from crowdsweep.reading.zooniverse.values import Sizes, Version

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

"""A classification's annotations: how it answered each task, with marks or otherwise.

`read_annotations` takes whatever the classifiers write. Most of a large export is far simpler, and `UsualAnnotations`
reads that part far more quickly, with the same result.
"""

from itertools import groupby
from operator import attrgetter
from typing import Any, Literal

import msgspec

from crowdsweep.reading.zooniverse.drawings import Drawn, Run, Toolbox, sub_task_answers
from crowdsweep.reading.zooniverse.inventory import DRAWN, EMPTY, FOREIGN, Answers
from crowdsweep.reading.zooniverse.values import Sizes, Version, picked, text_of
from crowdsweep_common.shapes.shape import MAX_COORDINATE


def read_annotations(annotations: Any, version: Version, sizes: Sizes, toolbox: Toolbox) -> Answers:
    """Any annotations, from their parsed JSON."""
    answers = Answers({}, [], [])
    drawn: Drawn = {}
    # The annotations still to read, with the next one last.
    pending = []
    # Classifier 2.0 keeps the answers to sub-tasks apart, by their key and their mark's index.
    of_sub_tasks = {}
    for annotation in annotations[::-1]:
        if "markIndex" in annotation:
            of_sub_tasks[annotation.get("task"), annotation["markIndex"]] = annotation.get("value")
        else:
            pending.append(annotation)
    while pending:
        annotation = pending.pop()
        value = annotation.get("value")
        kind = FOREIGN
        if isinstance(value, list):
            task = str(annotation["task"])
            if of_sub_tasks:
                _put_into_details(value, of_sub_tasks)
            runs = toolbox.read(version, task, value, sizes, drawn)
            if runs:
                kind = DRAWN
                answers.runs.extend(runs)
            elif not value:
                kind = EMPTY
            else:  # A combo task holds other tasks.
                pending += [inner for inner in reversed(value) if isinstance(inner, dict) and "task" in inner]
        else:
            task = str(annotation.get("task"))
        if kind == FOREIGN:
            answers.add_replies(task, text_of(annotation.get("task_label")), picked(value))
        if kind >= answers.kinds.get(task, EMPTY):
            answers.kinds[task] = kind
    return answers


def _put_into_details(marks: list[Any], of_sub_tasks: dict[tuple[str, int], Any]) -> None:
    """A mark's `details` in classifier 2.0 only name its sub-tasks. Give them their values, as in the first."""
    for index, mark in enumerate(marks):
        if not isinstance(mark, dict):
            continue
        for detail in mark.get("details") or ():
            if isinstance(detail, dict) and "task" in detail:
                detail["value"] = of_sub_tasks.get((detail["task"], index))


class _Point(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """Any further key would make it another shape, or a point in a video."""

    x: float
    y: float
    tool: int | None = None
    tool_index: int | None = msgspec.field(default=None, name="toolIndex")
    tool_type: Literal["point"] = msgspec.field(default="point", name="toolType")
    tool_label: str | None = None
    frame: int = 0
    details: Any = None
    id: Any = None


class _Annotation(msgspec.Struct, gc=False):
    task: str
    task_label: str | None = None
    value: list[_Point | str] | str | int | None = None
    # Only the answer to a sub-task in classifier 2.0 has one, and that is not usual.
    mark_index: None = msgspec.field(default=None, name="markIndex")


_decode_usual = msgspec.json.Decoder(list[_Annotation]).decode
_RUN_OF_POINT = attrgetter("tool", "tool_index", "tool_label", "frame", "details")
_LARGEST_SIZE = (MAX_COORDINATE, MAX_COORDINATE)


class UsualAnnotations:
    """Reads a classification in which each task is answered once: by a choice, or by points that have no fault."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        # The place of each tool in the toolbox, by what its points say of it.
        self._places: dict[tuple[object, ...], int] = {}

    def read(self, text: str, version: Version, sizes: Sizes) -> Answers | None:
        """None if it is not of that kind."""
        try:
            annotations = _decode_usual(text)
        except msgspec.DecodeError:
            return None
        answers = Answers({}, [], [])
        for annotation in annotations:
            task = annotation.task
            value: Any = annotation.value
            if task in answers.kinds:
                return None
            types = set(map(type, value)) if isinstance(value, list) else {str}
            if not types:
                answers.kinds[task] = EMPTY
            elif _Point not in types:
                answers.kinds[task] = FOREIGN
                answers.add_replies(task, text_of(annotation.task_label), picked(value))
            elif len(types) == 1 and self._add_points(answers.runs, version, task, value, sizes):
                answers.kinds[task] = DRAWN
            else:
                return None
        return answers

    def _add_points(self, runs: list[Run], version: Version, task: str, points: list[_Point], sizes: Sizes) -> bool:
        """False if any lies outside its image, or may be a copy of another."""
        positions = set()
        for shared, alike in groupby(points, _RUN_OF_POINT):
            tool, tool_index, label, frame, details = shared
            width, height = sizes.get(frame, _LARGEST_SIZE)
            cells = []
            for point in alike:
                x = point.x
                y = point.y
                if not (0.0 <= x <= width and 0.0 <= y <= height):
                    return False
                cells.append(x)
                cells.append(y)
                positions.add((x, y))
            signs = (version, task, tool, tool_index, label, frame)
            place = self._places.get(signs)
            if place is None:
                number = tool if tool_index is None else tool_index
                mark = {"toolType": "point", "tool": number, "tool_label": label, "frame": frame}
                place = self._places[signs] = self._toolbox.place_of(version, task, mark)
            runs.append(Run(place, None, sub_task_answers(details), len(cells) // 2, cells))
        return len(positions) == len(points)

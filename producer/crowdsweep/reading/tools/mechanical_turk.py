"""Mechanical Turk's batch results: a row for each assignment, with the marks as JSON in its answers."""

import json
from collections.abc import Iterator
from typing import Any

from crowdsweep.reading.tables import Table, header_key
from crowdsweep.reading.tools.drawings import (
    Drawing,
    Fields,
    Look,
    UnreadableError,
    box_from_corner,
    line,
    point,
    polygon,
)
from crowdsweep.reading.tools.tabulating import File, Format
from crowdsweep_common.errors import InputError


def _vertices(mark: Fields) -> list[tuple[Any, Any]]:
    return [(vertex["x"], vertex["y"]) for vertex in mark["vertices"]]


def _box(mark: Fields) -> Drawing:
    return box_from_corner(mark["left"], mark["top"], mark["width"], mark["height"])


# By the end of an answer's name. The last is that of the older template for boxes.
_KINDS = {
    "boundingBoxes": _box,
    "keypoints": lambda mark: point(mark["x"], mark["y"]),
    "polygons": lambda mark: polygon([_vertices(mark)]),
    "lines": lambda mark: line(_vertices(mark)),
    "polylines": lambda mark: line(_vertices(mark)),
    "annotation_data": _box,
}
# A form that is not flattened has all its answers in this one.
_ALL_ANSWERS = "taskAnswers"
_STARTS = ("input.", "answer.")


def _looks(table: Table, file: File) -> Iterator[Look]:
    inputs, answers = ([name for name in table.header if header_key(name).startswith(start)] for start in _STARTS)
    ends = {header_key(end): end for end in (*_KINDS, _ALL_ANSWERS)}
    drawn = {name: ends[end] for name in answers if (end := header_key(name).split(".")[-1]) in ends}
    status = ["AssignmentStatus"] if table.column("AssignmentStatus") is not None else []
    key, has_marks = None, False

    def drawings(row: Fields) -> Iterator[Drawing]:
        nonlocal has_marks
        found = [each for name, end in drawn.items() for each in _answers(end, json.loads(row[name] or "[]"))]
        if len(dict(found)) < len(found):
            raise UnreadableError("it has marks on several images, and a task must show one")
        has_marks = has_marks or bool(found)
        yield from (_KINDS[kind](mark).named(mark.get("label")) for kind, marks in found for mark in marks)

    for number, row in table.records(["WorkerId", *status, *inputs, *answers]):
        if row.get("AssignmentStatus", "").casefold() == "rejected":
            file.notes.dropped["rejected assignments"] += 1
            continue
        key = key or file.image_key({name: row[name] for name in inputs})
        fields = {name.strip(): row[name] for name in (*inputs, *answers) if name not in drawn}
        yield Look(table.sheet.place(number), row[key], row["WorkerId"], drawings(row), fields)
    if key and not has_marks:
        raise InputError(
            f"{file.name} holds Mechanical Turk's results, but no answer of the elements crowd-bounding-box, "
            "crowd-keypoint, crowd-polygon or crowd-line. Make a table of its marks, with file_rad, user, x and y."
        )


def _answers(key: str, answer: Any) -> Iterator[tuple[str, Any]]:
    """Each list of marks, however deep it lies, with its kind."""
    if key in _KINDS:
        yield key, json.loads(answer or "[]") if isinstance(answer, str) else answer
    elif isinstance(answer, list | dict):
        for name, inner in answer.items() if isinstance(answer, dict) else ((key, each) for each in answer):
            yield from _answers(name, inner)


MECHANICAL_TURK = Format("Mechanical Turk", ("WorkerId AssignmentStatus", "WorkerId Input.image_url"), _looks)

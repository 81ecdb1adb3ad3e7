"""Mechanical Turk's batch results: a row for each assignment, with the marks as JSON in its answers."""

import json
from collections.abc import Iterator
from typing import Any

from crowdsweep.reading.tables import Table, header_key
from crowdsweep.reading.tools.drawings import Drawing, Fields, Look, box_from_corner, line, point, polygon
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


def _looks(table: Table, file: File) -> Iterator[Look]:
    names = [name for name in map(str.strip, table.header) if name.lower().startswith(("input.", "answer."))]
    ends = {header_key(end): end for end in (*_KINDS, _ALL_ANSWERS)}
    drawn = {name: ends[end] for name in names if (end := header_key(name).split(".")[-1]) in ends and name[0] in "Aa"}
    key, has_marks = None, False
    for line_number, row in table.records(["WorkerId", "AssignmentStatus", *names]):
        has_marks = has_marks or any(end != _ALL_ANSWERS or _names_a_kind(row[name]) for name, end in drawn.items())
        if row["AssignmentStatus"].casefold() == "rejected":
            file.notes.dropped["rejected assignments"] += 1
            continue
        key = key or file.image_key({name: row[name] for name in names if name[0] in "Ii"})
        drawings = (each for name, end in drawn.items() for each in _drawings(end, json.loads(row[name] or "[]")))
        fields = {name: row[name] for name in names if name not in drawn}
        yield Look(table.sheet.place(line_number), row[key], row["WorkerId"], drawings, fields)
    if key and not has_marks:
        raise InputError(
            f"{file.name} holds Mechanical Turk's results, but no answer of the elements crowd-bounding-box, "
            "crowd-keypoint, crowd-polygon or crowd-line. Make a table of its marks, with file_rad, user, x and y."
        )


def _names_a_kind(cell: str) -> bool:
    return any(f'"{kind}"' in cell for kind in _KINDS)


def _drawings(key: str, answer: Any) -> Iterator[Drawing]:
    if key in _KINDS:
        for mark in json.loads(answer or "[]") if isinstance(answer, str) else answer:
            yield _KINDS[key](mark).named(mark.get("label"))
    elif isinstance(answer, list | dict):
        for name, inner in answer.items() if isinstance(answer, dict) else ((key, each) for each in answer):
            yield from _drawings(name, inner)


MECHANICAL_TURK = Format("Mechanical Turk", ("WorkerId AssignmentStatus",), _looks)

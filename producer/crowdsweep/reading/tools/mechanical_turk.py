"""Mechanical Turk's batch results: a row for each assignment, with the marks as JSON in its answers."""

from collections.abc import Iterator
from typing import Any

from crowdsweep.reading.formats.documents import parse_json
from crowdsweep.reading.sheets import Asked
from crowdsweep.reading.tables import BLANKS, Table, header_key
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
_SIDES = ("inputimageproperties.width", "inputimageproperties.height")


def _looks(table: Table, file: File) -> Iterator[Look]:
    inputs = [name for name in table.header if header_key(name).startswith("input.")]
    answers = [name for name in table.header if header_key(name).startswith("answer.")]
    kind_of_answer = _answers_with_marks(answers)
    size_columns = [name for side in _SIDES for name in answers if header_key(name).endswith(side)]
    image_key = None
    # The kinds of marks that any answer has held so far.
    kinds_found: set[str] = set()
    for number, row in _records(table, ["WorkerId", *inputs, *answers]):
        if _is_rejected(row):
            file.notes.dropped["rejected assignments"] += 1
            continue
        image_key = image_key or file.image_key({name: row[name] for name in inputs})
        yield Look(
            table.sheet.place(number),
            row[image_key],
            row["WorkerId"],
            _drawings(row, kind_of_answer, kinds_found),
            {name.strip(): row[name] for name in (*inputs, *answers) if name not in kind_of_answer},
            size=(row[size_columns[0]], row[size_columns[1]]) if len(size_columns) == 2 else None,
            serial=row.get("AssignmentId"),
        )
    if image_key and not kinds_found:
        raise InputError(
            f"{file.name} holds Mechanical Turk's results, but no answer of the elements crowd-bounding-box, "
            "crowd-keypoint, crowd-polygon or crowd-line. Make a table of its marks, with file_rad, user, x and y."
        )


def _records(table: Table, needed: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """A batch's rows end before its last two columns, Approve and Reject, until the requester fills those in."""
    columns = {name: table.required_column(name, True) for name in needed}
    optional = {name: table.column(name) for name in ("AssignmentId", "AssignmentStatus", "Reject")}
    present = {name: at for name, at in optional.items() if at is not None}
    for rows in table.read(Asked(list(columns.values()), [], list(present.values()), lambda: None)):
        for row, number in enumerate(rows.lines.tolist()):
            record = {name: table.text(rows.texts[at].cell(row)) for name, at in (columns | present).items()}
            if any(record.values()):
                yield number, record


def _is_rejected(row: Fields) -> bool:
    """The requester rejects an assignment by writing the reason in the column Reject."""
    return bool(
        row.get("AssignmentStatus", "").casefold() == "rejected" or row.get("Reject", "").casefold() not in BLANKS
    )


def _answers_with_marks(answers: list[str]) -> dict[str, str]:
    """The columns that may hold marks, each with the last part of its name."""
    kind_of_end = {header_key(kind): kind for kind in (*_KINDS, _ALL_ANSWERS)}
    ends = {name: header_key(name).split(".")[-1] for name in answers}
    return {name: kind_of_end[end] for name, end in ends.items() if end in kind_of_end}


def _drawings(row: Fields, kind_of_answer: dict[str, str], kinds_found: set[str]) -> Iterator[Drawing]:
    lists = []
    for name, kind in kind_of_answer.items():
        lists += _lists_of_marks(kind, parse_json(row[name] or "[]"))
    kinds = [kind for kind, _ in lists]
    if len(set(kinds)) < len(kinds):
        raise UnreadableError("it has marks on several images, and a task must show one")
    kinds_found.update(kinds)
    for kind, marks in lists:
        for mark in marks:
            yield _KINDS[kind](mark).named(mark.get("label"))


def _lists_of_marks(key: str, answer: Any) -> list[tuple[str, Any]]:
    """Each list of marks in an answer, however deep it lies, with its kind."""
    if key in _KINDS:
        marks = parse_json(answer or "[]") if isinstance(answer, str) else answer
        return [(key, marks)]
    found = []
    if isinstance(answer, dict):
        for name, inner in answer.items():
            found += _lists_of_marks(name, inner)
    elif isinstance(answer, list):
        for inner in answer:
            found += _lists_of_marks(key, inner)
    return found


MECHANICAL_TURK = Format("Mechanical Turk", ("WorkerId AssignmentStatus", "WorkerId Input.image_url"), _looks)

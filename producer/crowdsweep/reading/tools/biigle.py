"""BIIGLE's CSV report of image annotations: a row for each label that someone gave to a shape."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from crowdsweep.reading.formats.documents import parse_json
from crowdsweep.reading.tables import Table
from crowdsweep.reading.tools import drawings
from crowdsweep.reading.tools.drawings import Drawing, Fields, Look, joined_labels
from crowdsweep.reading.tools.tabulating import File, Format

_NEEDED = ("filename", "user_id", "label_name", "shape_name", "points")
_IDS = {"user_id", "image_id", "annotation_id"}
_OPTIONAL = ("label_hierarchy", "annotation_id", "image_id", "attributes")


def _looks(table: Table, file: File) -> Iterator[Look]:
    if not (file.request.of_experts or file.options.viewers_column):
        file.notes.warnings.add(
            "is a BIIGLE report, which records no looks. Those who marked nothing on an image are unknown, so shares "
            "may be too high."
        )
    file.notes.facts.ignores_exif = True
    for line, rows in _rows_of_marks(table):
        first = rows[0]
        yield Look(
            table.sheet.place(line),
            first["filename"],
            first["user_id"],
            _drawings(rows),
            size=_size_in(first.get("attributes", "")),
            image_id=first.get("image_id"),
            serial=first.get("annotation_id") and (first.get("image_id"), first["annotation_id"]),
            revision=first["points"],
        )


def _rows_of_marks(table: Table) -> list[tuple[int, list[Fields]]]:
    """All the labels that one person gave to one shape are one mark. Gives the first line of each, and its rows."""
    columns = [*_NEEDED, *(name for name in _OPTIONAL if table.column(name) is not None)]
    rows_of_mark: defaultdict[object, list[Fields]] = defaultdict(list)
    first_line: dict[object, int] = {}
    for line, row in table.records(columns):
        for name in row.keys() & _IDS:
            row[name] = row[name].removesuffix(".0")  # pandas saves 12 as 12.0 in a column that has blanks.
        mark: object = line
        if row.get("annotation_id"):
            mark = (row["annotation_id"], row["user_id"], row["filename"], row["points"])
        first_line.setdefault(mark, line)
        rows_of_mark[mark].append(row)
    return [(first_line[mark], rows) for mark, rows in rows_of_mark.items()]


@lru_cache(maxsize=256)
def _size_in(attributes: str) -> tuple[Any, Any] | None:
    try:
        found = parse_json(attributes)
        return found["width"], found["height"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def _drawings(rows: list[Fields]) -> Iterator[Drawing]:
    kept = [name for name in ("label_hierarchy", "annotation_id") if name in rows[0]]
    fields = {name: joined_labels(row[name] for row in rows) for name in kept}
    yield _geometry(rows[0]).named(joined_labels(row["label_name"] for row in rows), fields)


def _geometry(row: Fields) -> Drawing:
    numbers = parse_json(row["points"])
    match row["shape_name"].casefold():
        case "point":
            return drawings.point(*numbers)
        case "circle":
            return drawings.circle(*numbers)
        case "rectangle":
            return drawings.box_of_corners(drawings.pairs(numbers))
        case "ellipse":
            return _ellipse(numbers)
        case "polygon":
            return drawings.polygon([drawings.pairs(numbers)])
        case "linestring":
            return drawings.line(drawings.pairs(numbers))
    return Drawing(row["shape_name"])


def _ellipse(numbers: list[float]) -> Drawing:
    """From the ends of its axes, in order around it."""
    start, side, end, other_side = drawings.pairs(numbers)
    x = sum(numbers[::2]) / 4
    y = sum(numbers[1::2]) / 4
    rx = math.dist(start, end) / 2
    ry = math.dist(side, other_side) / 2
    return drawings.ellipse(x, y, rx, ry, drawings.bearing(start, end))


BIIGLE = Format("BIIGLE", (" ".join(_NEEDED),), _looks)

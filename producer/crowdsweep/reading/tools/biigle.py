"""BIIGLE's CSV report of image annotations: a row for each label that someone gave to a shape."""

import json
import math
from collections.abc import Iterator

from crowdsweep.reading.tables import Table
from crowdsweep.reading.tools import drawings
from crowdsweep.reading.tools.drawings import Drawing, Fields, Look
from crowdsweep.reading.tools.tabulating import File, Format

_READ = ("filename", "user_id", "label_name", "shape_name", "points")


def _looks(table: Table, file: File) -> Iterator[Look]:
    if not (file.request.of_experts or file.options.viewers_column):
        file.notes.warnings.add(
            "is a BIIGLE report, which records no looks. Those who marked nothing on an image are unknown, so shares "
            "may be too high."
        )
    fields = [name for name in ("label_hierarchy", "annotation_id") if table.column(name) is not None]
    for line, row in table.records([*_READ, *fields]):
        yield Look(table.sheet.place(line), row["filename"], row["user_id"], _drawings(row, fields))


def _drawings(row: Fields, fields: list[str]) -> Iterator[Drawing]:
    yield _geometry(row).named(row["label_name"], {name: row[name] for name in fields})


def _geometry(row: Fields) -> Drawing:
    numbers = json.loads(row["points"])
    match row["shape_name"].casefold():
        case "point":
            return drawings.point(*numbers)
        case "circle":
            return drawings.circle(*numbers)
        case "rectangle":
            return drawings.box_of_corners(drawings.pairs(numbers))
        case "ellipse":
            # The ends of its axes, in order around it.
            start, side, end, other_side = drawings.pairs(numbers)
            radii = math.dist(start, end) / 2, math.dist(side, other_side) / 2
            return drawings.ellipse(sum(numbers[::2]) / 4, sum(numbers[1::2]) / 4, *radii, drawings.bearing(start, end))
        case "polygon":
            return drawings.polygon([drawings.pairs(numbers)])
        case "linestring":
            return drawings.line(drawings.pairs(numbers))
    return Drawing(row["shape_name"])


BIIGLE = Format("BIIGLE", (" ".join(_READ),), _looks)

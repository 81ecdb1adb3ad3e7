"""ImageJ's tables that are no plain tables of marks: the ROI Manager's list, and Results after Summarize."""

from collections.abc import Iterator

import numpy as np

from crowdsweep.reading.notes import Notes
from crowdsweep.reading.sheets import Rows
from crowdsweep.reading.tables import Table, header_key
from crowdsweep.reading.tools.drawings import Drawing, Fields, Look, UnreadableError, box_from_corner, ellipse, point
from crowdsweep.reading.tools.tabulating import File, Format

_READ = ("Type", "X", "Y", "Width", "Height", "Points")
_SUMMARY = ["Mean", "SD", "Min", "Max"]


def _looks(table: Table, file: File) -> Iterator[Look]:
    read = {table.column(name) for name in _READ}
    others = [name.strip() for at, name in enumerate(table.header) if name.strip() and at not in read]
    for line, row in table.records([*_READ, *others]):
        yield Look(table.sheet.place(line), None, None, _drawings(row, file.options.shape, others))


def _drawings(row: Fields, shape: str, fields: list[str]) -> Iterator[Drawing]:
    yield _roi(row, shape).named(None, {name: row[name] for name in fields})


def _roi(row: Fields, shape: str) -> Drawing:
    """The list has only the bounds of each, by their top left corner."""
    if row["Type"] == "Point" and float(row["Points"]) > 1:
        raise UnreadableError(f"the list gives only the bounds of these {row['Points']} points. Save them with Measure")
    if row["Type"] in ("Point", "Arrow"):
        return point(row["X"], row["Y"])
    bounds = box_from_corner(row["X"], row["Y"], row["Width"], row["Height"])
    x, y, width, height = bounds.cells.values()
    if shape == "ellipse" and row["Type"] == "Oval":
        return ellipse(x, y, width / 2, height / 2)
    return point(x, y) if shape == "point" else bounds


ROI_LIST = Format("ImageJ", (" ".join(["Index", "Name", *_READ]),), _looks)


def label_column(table: Table) -> int | None:
    return next((at for at, name in enumerate(table.header) if header_key(name) == "label"), None)


def without_summary(parts: Iterator[Rows], label: int, notes: Notes) -> Iterator[Rows]:
    for rows in parts:
        if "Mean" not in map(str.strip, rows.texts[label].cells):
            yield rows
            continue
        # The four rows may lie across two parts.
        rest = [rows, *parts]
        labels = [each.texts[label].cell(row).strip() for each in rest for row in range(len(each.lines))]
        kept = np.ones(len(labels), bool)
        for row in (row for row in range(len(labels)) if labels[row : row + 4] == _SUMMARY):
            kept[row : row + 4] = False
            notes.dropped["rows of ImageJ's summary"] += 4
        for each in rest:
            yield each.take(np.flatnonzero(kept[: len(each.lines)]))
            kept = kept[len(each.lines) :]

"""ImageJ's tables that are no plain tables of marks: the ROI Manager's list, and Results after Summarize."""

from collections.abc import Iterator

import numpy as np

from crowdsweep.reading.notes import Notes
from crowdsweep.reading.sheets import Rows
from crowdsweep.reading.tables import Table, header_key
from crowdsweep.reading.tools.drawings import (
    Drawing,
    Fields,
    Look,
    UnreadableError,
    box_from_corner,
    ellipse,
    point,
)
from crowdsweep.reading.tools.tabulating import File, Format

_READ = ("Type", "X", "Y", "Width", "Height", "Points")
_SUMMARY = ["Mean", "SD", "Min", "Max"]


def _looks(table: Table, file: File) -> Iterator[Look]:
    read = {table.column(name) for name in _READ}
    others = [name.strip() for at, name in enumerate(table.header) if name.strip() and at not in read]
    for line, row in table.records([*_READ, *others]):
        yield Look(table.sheet.place(line), None, None, _drawings(row, file.options.shape, others))


def _drawings(row: Fields, shape: str, others: list[str]) -> Iterator[Drawing]:
    fields = {name: row[name] for name in others}
    yield _roi(row, shape).named(None, fields | _plane_of(fields))


def _plane_of(fields: Fields) -> dict[str, int]:
    """As a table of Results names it. The list has Z and T in a hyperstack, Pos in a plain stack, and 0 for none."""
    z, t, position = (int(float(fields.get(name) or 0)) for name in ("Z", "T", "Pos"))
    if z or t:
        return {"Slice": z or 1, "Frame": t or 1}
    return {"Slice": position} if position else {}


def _roi(row: Fields, shape: str) -> Drawing:
    """The list has only the bounds of each, by their top left corner."""
    kind = row["Type"]
    if kind == "Point" and float(row["Points"]) > 1:
        raise UnreadableError(f"the list gives only the bounds of these {row['Points']} points. Save them with Measure")
    if kind in ("Point", "Arrow"):
        return point(row["X"], row["Y"])
    bounds = box_from_corner(row["X"], row["Y"], row["Width"], row["Height"])
    x, y, width, height = bounds.cells.values()
    if shape == "point":
        return bounds._replace(as_asked=point(x, y).cells)
    if kind == "Oval" and shape in ("ellipse", "polygon"):
        return ellipse(x, y, width / 2, height / 2)
    if kind != "Rectangle" and shape == "polygon":
        return Drawing("bounds of an outline")
    return bounds


ROI_LIST = Format("ImageJ", (" ".join(["Index", "Name", *_READ]),), _looks)


def label_column(table: Table) -> int | None:
    """The column in which Summarize would name its rows."""
    return next((at for at, name in enumerate(table.header) if header_key(name) == "label"), None)


def without_summary(batches: Iterator[Rows], label: int, notes: Notes) -> Iterator[Rows]:
    """Without the four rows that Summarize adds, whose X and Y are no marks."""
    for rows in batches:
        if _SUMMARY[0] not in map(str.strip, rows.texts[label].cells):
            yield rows
            continue
        # The four rows may lie across two batches.
        rest = [rows, *batches]
        labels = [batch.texts[label].cell(row).strip() for batch in rest for row in range(len(batch.lines))]
        kept = np.ones(len(labels), bool)
        for first in range(len(labels)):
            summary = slice(first, first + len(_SUMMARY))
            if labels[summary] == _SUMMARY:
                kept[summary] = False
                notes.dropped["rows of ImageJ's summary"] += len(_SUMMARY)
        for batch in rest:
            yield batch.take(np.flatnonzero(kept[: len(batch.lines)]))
            kept = kept[len(batch.lines) :]

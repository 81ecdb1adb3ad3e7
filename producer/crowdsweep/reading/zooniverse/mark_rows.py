"""Looks as the rows of a table of marks: for a DataFrame, or as the lines of a file."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from math import nan
from typing import IO, Any

import msgspec

from crowdsweep.reading.zooniverse.selection import Look, Selection
from crowdsweep.writing.tables import protect

Row = tuple[Any, ...]
# Takes an image, the cells of some marks, and the names and the fields that follow in each of their rows.
Store = Callable[[str, list[Any], Row, Row], object]

_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_NEGATIVE_NUMBER = re.compile(r"-\d*\.?\d+([eE][+-]?\d+)?")
_encode_lines = msgspec.json.Encoder().encode_lines


def add_look(store: Store, look: Look, user: Row, selection: Selection) -> None:
    (row, image, marks), choices, answers = look, selection.choices, selection.answer_columns
    for run in marks:
        names = (*user, selection.classes[run.tool]) if choices.classes else user
        fields = row.fields + (run.answers + ("",) * answers)[:answers] if answers else row.fields
        store(image, run.cells, names, fields)
    if not marks:
        blank = [""] * len(choices.table_shape.columns)
        store(image, blank, user + ("",) * choices.classes, row.fields + ("",) * answers)


def in_list(rows: list[Row], width: int) -> Store:
    """`width` is the number of a mark's cells."""

    def store(image: str, cells: list[Any], names: Row, fields: Row) -> None:
        for first in range(0, len(cells), width):
            row = image, *cells[first : first + width], *names, *fields
            rows.append(tuple([nan if cell == "" else cell for cell in row]))

    return store


def in_file(file: IO[bytes], columns: dict[str, type], width: int) -> Store:
    """A look's marks share most of their cells, which csv.writer would examine for each."""
    geometry = b",%b" * width

    def store(image: str, cells: list[Any], names: Row, fields: Row) -> None:
        line = _text_cell(image).replace(b"%", b"%%") + geometry
        for name in names:
            line += b",%d" % name if type(name) is int else b"," + _text_cell(name).replace(b"%", b"%%")
        for text in fields:
            line += b"," + _field_cell(text).replace(b"%", b"%%")
        file.write((line + b"\n") * (len(cells) // width) % tuple(_geometry_cells(cells)))

    file.write(b",".join(map(_text_cell, columns)) + b"\n")
    return store


def _geometry_cells(values: list[Any]) -> Iterable[bytes]:
    if type(values[0]) is str:
        return map(_text_cell, values)
    # msgspec finds the digits of `repr` in a fifth of the time, but spells tiny numbers otherwise.
    lines = _encode_lines(values)
    return [b"%r" % value for value in values] if b"e" in lines or b"0.0000" in lines else lines.split()


@lru_cache(maxsize=256)
def _text_cell(text: str) -> bytes:
    text = protect(text)
    return ('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text).encode()


def _field_cell(text: str) -> bytes:
    """A latitude or a declination stays a number."""
    return text.encode() if _NEGATIVE_NUMBER.fullmatch(text) else _text_cell(text)

"""Looks as the rows of a table of marks: for a DataFrame, or as the lines of a file."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain
from math import nan
from typing import IO, Any

import msgspec

from crowdsweep.reading.zooniverse.selection import Look, Selection
from crowdsweep.writing.spreadsheet_text import protect

Row = tuple[Any, ...]
# Takes an image, the cells of some marks, and the names and the fields that follow in each of their rows.
Store = Callable[[str, list[Row], Row, Row], object]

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
        blank = ("",) * len(choices.table_shape.columns)
        store(image, [blank], user + ("",) * choices.classes, row.fields + ("",) * answers)


def in_list(rows: list[Row]) -> Store:
    return lambda image, marks, names, fields: rows.extend(
        tuple([nan if cell == "" else cell for cell in (image, *cells, *names, *fields)]) for cells in marks
    )


def in_file(file: IO[str], columns: dict[str, type]) -> Store:
    """A look's marks share most of their cells, which csv.writer would examine for each."""

    def store(image: str, marks: list[Row], names: Row, fields: Row) -> None:
        line = _text_cell(image).replace("%", "%%") + ",%s" * len(marks[0])
        for name in names:
            line += f",{_text_cell(name).replace('%', '%%') if type(name) is str else name}"
        for text in fields:
            line += f",{_field_cell(text).replace('%', '%%')}"
        file.write(f"{line}\n" * len(marks) % tuple(_geometry_cells([*chain.from_iterable(marks)])))

    file.write(",".join(map(_text_cell, columns)) + "\n")
    return store


def _geometry_cells(values: list[Any]) -> Iterable[str]:
    if type(values[0]) is str:
        return map(_text_cell, values)
    # msgspec finds the digits of `repr` in a fifth of the time, but spells tiny numbers otherwise.
    lines = _encode_lines(values).decode()
    return map(repr, values) if "e" in lines or "0.0000" in lines else lines.split()


@lru_cache(maxsize=256)
def _text_cell(text: str) -> str:
    text = protect(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _field_cell(text: str) -> str:
    """A latitude or a declination stays a number."""
    return text if _NEGATIVE_NUMBER.fullmatch(text) else _text_cell(text)

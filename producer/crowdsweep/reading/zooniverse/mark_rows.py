"""Looks as the rows of a table of marks: for a DataFrame, or as the lines of a file."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain
from math import nan
from typing import IO, Any

from msgspec.json import encode

from crowdsweep.reading.zooniverse.selection import Look, Selection
from crowdsweep.writing.spreadsheet_text import protect

Row = tuple[Any, ...]
# Takes an image, the cells of some marks, and the names and the fields that follow in each of their rows.
Store = Callable[[str, list[Row], Row, Row], object]

_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_NEGATIVE_NUMBER = re.compile(r"-\d*\.?\d+([eE][+-]?\d+)?")


def add_look(store: Store, look: Look, user: Row, selection: Selection) -> None:
    (row, image, marks), choices = look, selection.choices
    answers = selection.answer_columns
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
        rest = ",".join(["", *map(_cell, names), *map(_field_cell, fields)])
        line = _text_cell(image).replace("%", "%%") + ",%s" * len(marks[0]) + rest.replace("%", "%%") + "\n"
        file.write(line * len(marks) % tuple(_geometry_cells([*chain.from_iterable(marks)])))

    file.write(",".join(map(_cell, columns)) + "\n")
    return store


def _geometry_cells(values: list[Any]) -> Iterator[str]:
    """msgspec finds the digits of `repr` in a fifth of the time, but spells tiny numbers otherwise."""
    if type(values[0]) is float and min(map(abs, values)) >= 1e-4:
        return map(bytes.decode, map(encode, values))
    return map(_cell, values)


def _cell(value: object) -> str:
    return _text_cell(value) if type(value) is str else repr(value)


@lru_cache(maxsize=256)
def _text_cell(text: str) -> str:
    text = protect(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _field_cell(text: str) -> str:
    """A latitude or a declination stays a number."""
    return text if _NEGATIVE_NUMBER.fullmatch(text) else _text_cell(text)

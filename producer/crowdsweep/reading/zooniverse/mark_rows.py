"""Looks as the lines of a table of marks."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import IO

import msgspec

from crowdsweep.reading.zooniverse.choices import Choices
from crowdsweep.reading.zooniverse.drawings import Drawing, Tool
from crowdsweep.writing.spreadsheet_text import protect

_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_NEGATIVE_NUMBER = re.compile(r"-\d*\.?\d+([eE][+-]?\d+)?")
_encode = msgspec.json.Encoder().encode


@lru_cache(maxsize=4096)
def text_cell(text: str) -> str:
    text = protect(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _number_cells(rows: list[tuple[float, ...]]) -> list[str]:
    """As `repr` writes them. msgspec finds the same digits many times faster, but spells tiny numbers otherwise."""
    text = _encode(rows).decode()
    if "e" in text or "0.0000" in text:
        return [",".join(map(repr, row)) for row in rows]
    return text[2:-2].split("],[")


def _field_cell(text: str) -> str:
    """A latitude or a declination stays a number."""
    return text if _NEGATIVE_NUMBER.fullmatch(text) else text_cell(text)


class MarkWriter:
    """Joins the cells itself: most are shared by a look's marks, and csv.writer would examine them for each."""

    def __init__(self, file: IO[str], choices: Choices, tools: list[Tool], columns: Collection[str]) -> None:
        self._write, self._with_users, self._extents = file.write, "user" in columns, len(choices.extents)
        self._classes = [text_cell(tool.name) for tool in tools] if choices.classes else []
        self._write(",".join(map(text_cell, columns)) + "\n")

    def write(self, image: str, marks: list[Drawing], user_cell: str, fields: list[str]) -> None:
        image, user = text_cell(image), f",{user_cell}" if self._with_users else ""
        end = "".join([f",{_field_cell(value)}" for value in fields]) + "\n" if fields else "\n"
        if not marks:
            self._write(f"{image},,{',' * self._extents}{user}{',' if self._classes else ''}{end}")
            return
        extents = self._extents
        cells = _number_cells([(x, y, *rest[:extents]) if extents else (x, y) for _, x, y, rest in marks])
        if self._classes:
            cells = [f"{each}{user},{self._classes[mark[0]]}" for each, mark in zip(cells, marks, strict=True)]
        else:
            end = user + end
        self._write(f"{image}," + f"{end}{image},".join(cells) + end)

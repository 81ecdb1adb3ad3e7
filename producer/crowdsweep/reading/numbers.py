"""Numbers as people write them. One table uses one decimal sign, and a doubt is never guessed."""

import math
import re
from collections.abc import Sequence

from crowdsweep.reading.sheets import TypedNumber
from crowdsweep.reading.tables import BLANKS, Table
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.shape import MAX_COORDINATE

PAST_THE_LIMIT = f"is past the limit of {MAX_COORDINATE:g}"

_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([.,' ])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?", re.ASCII)
_PLAIN_CHARACTERS, _WHOLE_CHARACTERS = re.compile("[0-9.-]*"), re.compile("[0-9-]*")
_UNIT = re.compile(r"(?<=[\d.,]) ?(px|pixels?)$", re.IGNORECASE)
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '")
_OTHER_SIGN = {".": ",", ",": "."}


def _usual_sign(table: Table) -> str:
    return "," if table.separator == ";" else "."


class NumberReader:
    def __init__(self, decimal: str | None) -> None:
        self._decimal = decimal
        # For each decimal sign, the first cell that proves it, and the first that could group thousands.
        self._proofs: dict[str, str] = {}
        self._doubts: dict[str, str] = {}
        self._takes_points = decimal == "."
        self._has_unusual_sign = False

    def read(self, cell: str, table: Table, line: int, column: int) -> float:
        """NaN for a blank. Raises ValueError, with the problem, for what is no coordinate."""
        if (self._takes_points or "." not in cell or type(cell) is TypedNumber) and "_" not in cell:
            try:
                if abs(value := float(cell)) <= MAX_COORDINATE:
                    return value
            except ValueError:
                pass
        return self._read_carefully(cell, table, line, column)

    def read_plain(self, cells: Sequence[str]) -> list[float] | None:
        """All at once; None unless each is a plain number or empty."""
        if not (_PLAIN_CHARACTERS if self._takes_points else _WHOLE_CHARACTERS).fullmatch("".join(cells)):
            return None
        try:
            return [float(cell or "nan") for cell in cells]
        except ValueError:
            return None

    def _read_carefully(self, cell: str, table: Table, line: int, column: int) -> float:
        text = _UNIT.sub("", cell.translate(_TYPOGRAPHY).strip())
        if text.casefold() in BLANKS:
            return math.nan
        plain, grouped = _PLAIN.fullmatch(text), _GROUPED.fullmatch(text)
        if grouped and (not plain or grouped[2] == _OTHER_SIGN.get(self._decimal or "")):
            sign = grouped[3] or _OTHER_SIGN.get(grouped[2])
            value, plain = float(f"{grouped[1].replace(grouped[2], '')}.{grouped[4] or 0}"), None
        elif plain:
            sign = next((sign for sign in _OTHER_SIGN if sign in text), None)
            value = float(text.replace(",", "."))
        else:
            raise ValueError("is not a number")
        if abs(value) > MAX_COORDINATE:
            raise ValueError(PAST_THE_LIMIT)
        if sign and self._decimal and sign != self._decimal:
            raise ValueError(f"does not have the decimal sign {self._decimal!r}")
        if sign:
            seen = self._doubts if plain and grouped else self._proofs
            if sign not in seen:
                seen[sign] = f"{table.place(line, column)} has {cell.strip()!r}"
            self._has_unusual_sign |= sign != _usual_sign(table)
            self._takes_points = self.settled_sign(table) == "."
        return value

    def settled_sign(self, table: Table) -> str | None:
        """The decimal sign, once plain numbers that have it can teach nothing more."""
        usual = _usual_sign(table)
        return self._decimal or next(iter(self._proofs), usual if usual in self._doubts else None)

    def check_decimal_sign(self) -> None:
        """Call after the last row: only the whole table can show what 1,234 means."""
        if self._decimal:
            return
        seen = self._doubts | self._proofs
        advice = "Say which sign is the decimal one with --decimal '.' or --decimal ','."
        if len(seen) > 1:
            raise InputError(f"Points and commas are mixed in numbers: {seen['.']}, but {seen[',']}. {advice}")
        if self._has_unusual_sign and not self._proofs:
            raise InputError(f"{next(iter(seen.values()))}, which is ambiguous: a decimal, or thousands? {advice}")

"""Numbers, lists and tables as the page writes them."""

import math
from collections.abc import Iterable
from typing import Any

from crowdsweep.sweeps.tables import Columns, shown_decimals

_UNDEFINED = "none"


def fixed(value: float | None, places: int = 3) -> str:
    return _UNDEFINED if value is None or math.isnan(value) else f"{value:.{places}f}"


def significant(value: float, sign: str = "") -> str:
    """With three significant digits or more, as the marks may be in any unit."""
    if math.isnan(value):
        return _UNDEFINED
    places = max(2, 2 - math.floor(math.log10(abs(value)))) if value else 2
    return f"{value:{sign}.{places}f}" if places < 10 else f"{value:{sign}.2e}"


def score(value: float, name: str) -> str:
    return significant(value) if name == "delta" else fixed(value)


def as_in_tables(value: float, name: str) -> str:
    return fixed(value, shown_decimals(name, value))


def interval(ends: Iterable[float], name: str = "") -> str:
    return " to ".join(score(end, name) for end in ends)


def amount(value: float) -> str:
    """A count, or a mean of counts."""
    return f"{value:,.1f}".removesuffix(".0")


def percent(share: float) -> str:
    return _UNDEFINED if math.isnan(share) else f"{share:+.1%}"


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def rows_of(columns: Columns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

"""Numbers and lists as people read them, in a summary or on a page: to two or three digits. Files keep all theirs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_UNDEFINED = "none"
# These scores are in the unit of the marks, or are numbers of objects. The others run from 0 to 1.
_SIZES = ("delta", "error", "count_rmse", "count_bias", "count_mae")
_MOST_DECIMALS = 9


def fixed(value: float | None, places: int = 3) -> str:
    if value is None or math.isnan(value):
        return _UNDEFINED
    return f"{value:.{places}f}"


def significant(value: float | None, sign: str = "") -> str:
    """With three significant digits, as the marks may be in any unit."""
    if value is None or math.isnan(value):
        return _UNDEFINED
    if not value:
        return f"{value:{sign}.2f}"
    places = max(2 - math.floor(math.log10(abs(value))), 0)
    if places > _MOST_DECIMALS:
        return f"{value:{sign}.2e}"
    return f"{value:{sign}.{places}f}"


def score(value: float | None, name: str) -> str:
    """A value of the score with this name."""
    return significant(value) if name in _SIZES else fixed(value)


def interval(ends: Iterable[float], name: str = "") -> str:
    return " to ".join(score(end, name) for end in ends)


def amount(value: float) -> str:
    """A count, or a mean of counts."""
    return f"{value:,.1f}".removesuffix(".0")


def percent(share: float) -> str:
    """A change, with its sign."""
    return _UNDEFINED if math.isnan(share) else f"{share:+.1%}"


def listed(words: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *others, last = words
    if not others:
        return last
    return f"{', '.join(others)} and {last}"


def rows_of(columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """A table's rows, for a template to loop over."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

"""Keeps names as text in a spreadsheet, in a way that reading undoes."""

import re

# Names that already start with apostrophes get one more, so that no two names collide.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def protect(name: str) -> str:
    return "'" + name if _FORMULA.match(name) else name


def unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell

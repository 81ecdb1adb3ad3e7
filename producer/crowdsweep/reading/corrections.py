"""Tables of verdicts, as `apply --doubtful` and `review` write them, and as a spreadsheet saves them again."""

from typing import NamedTuple

import numpy as np

from crowdsweep.reading.cells import Cells, NumberReader
from crowdsweep.reading.sheets import FORMATS, Asked, Rows
from crowdsweep.reading.tables import BLANKS, Skipped, Source, Table, open_table
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.shape import Geometry, Shape

# A spreadsheet may turn yes and no into its own truth values.
_TRUTHS = dict.fromkeys(("yes", "y", "true"), True) | dict.fromkeys(("no", "n", "false"), False)
_VERDICTS = {word: "yes" if truth else "no" for word, truth in _TRUTHS.items()} | dict.fromkeys(BLANKS, "")
_WANTED = "Verdicts are read from a table such as --doubtful writes, or from the folder of a review."


class Correction(NamedTuple):
    image: str
    # One row of a `Geometry`.
    geometry: Geometry
    # "yes", "no" or blank.
    verdict: str
    # Its class, or blank.
    label: str = ""
    # Whether it was an object when the row was written, if the table says.
    kept: bool | None = None
    reviewer: str = ""
    time: str = ""
    # Rises through a table, and tells its rows apart.
    number: int = 0


class _NoSkipping(Skipped):
    """A verdict is too dear to drop, whatever --skip-bad-rows says of the marks."""

    def add(self, table: str, line: int, message: str, rows: int = 1) -> None:
        raise InputError(message)


def read_corrections(source: Source, shape: Shape) -> list[Correction]:
    """The marks' --encoding and --decimal would misread a table that crowdsweep wrote, so they do not apply."""
    try:
        return _read(source, shape)
    except InputError as error:
        if "--encoding" in str(error) or "--decimal" in str(error):
            raise InputError(f"{error} That option is for the marks alone, so save the verdicts as xlsx.") from None
        raise InputError(str(error).replace(FORMATS, _WANTED)) from None


def _read(source: Source, shape: Shape) -> list[Correction]:
    required, numbers, corrections = ["file_rad", *shape.columns, "verdict"], NumberReader(None), list[Correction]()
    wanted, name = [[each] for each in required], "The corrections DataFrame"
    with open_table(source, wanted, skipped=_NoSkipping(False), frame_name=name) as table:
        image, *place, verdict = map(table.required_column, required)
        others = [table.column(each) for each in ("class", "kept", "reviewer", "time")]
        texts = [image, verdict, *(at for at in others if at is not None), *(place if shape.is_text else ())]
        for rows in table.read(Asked(texts, () if shape.is_text else place, (), lambda: None)):
            cells = Cells(table, rows, numbers)
            geometry = cells.marks(place, None, shape, np.zeros(len(rows.lines), bool)).geometry
            names, words, labels, kept, reviewers, times = (_texts(table, rows, at) for at in (image, verdict, *others))
            verdicts = np.array([_VERDICTS.get(word.casefold(), "?") for word in words], str)
            is_placed, is_said = ~shape.is_blank(geometry), verdicts != ""
            cells.note(verdicts == "?", verdict, "is no verdict. Write yes or no, or leave it blank")
            cells.note(is_said & ~is_placed, place[0], "is blank, where the place of the verdict should be")
            cells.note(is_said & (np.array(names, object) == ""), image, "is blank, where the image's name should be")
            for row in np.flatnonzero(cells.good() & is_placed).tolist():
                more = class_named(labels[row]), _TRUTHS.get(kept[row].casefold()), reviewers[row], times[row]
                corrections.append(Correction(names[row], geometry[row], str(verdicts[row]), *more, len(corrections)))
        numbers.check_decimal_sign()
    return corrections


def class_named(text: str) -> str:
    """As in a table of marks, R's NA is a blank."""
    return "" if text.strip() == "NA" else text.strip()


def _texts(table: Table, rows: Rows, column: int | None) -> list[str]:
    if column is None:
        return [""] * len(rows.lines)
    cells, codes = rows.texts[column]
    return list(map([*table.texts(cells)].__getitem__, codes.tolist()))

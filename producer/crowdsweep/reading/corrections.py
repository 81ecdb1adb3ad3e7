"""Tables of verdicts, as `apply --doubtful` and `review` write them, and as a spreadsheet saves them again."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from crowdsweep.reading.cells import Cells, NumberReader
from crowdsweep.reading.sheets import FORMATS, Asked, Rows
from crowdsweep.reading.tables import BLANKS, Source, Table, open_table
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.shape import Geometry, Shape

# A spreadsheet may turn yes and no into its own truth values.
_TRUTHS = dict.fromkeys(("yes", "y", "true"), True) | dict.fromkeys(("no", "n", "false"), False)
_VERDICTS = {word: "yes" if truth else "no" for word, truth in _TRUTHS.items()} | dict.fromkeys(BLANKS, "")
_OPTIONAL_COLUMNS = "class", "kept", "volunteers", "marks_shown", "marks_beside", "reviewer", "time"
_WANTED = "Verdicts are read from a table such as --doubtful writes, or from the folder of a review."


class Correction(NamedTuple):
    """One row of a table of verdicts."""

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
    # Rises from the earliest verdict to the latest, and tells the rows apart.
    number: int = 0
    # The codes of the marks that the expert was asked about, and of those beside them. See `catalogue.verdicts`.
    marks_shown: str = ""
    marks_beside: str = ""
    # How many had marked it when the row was written, if the table says.
    volunteers: int | None = None
    # Where it stands, for a message.
    line: int = 0
    table: str = ""


def read_corrections(source: Source, shape: Shape) -> list[Correction]:
    """The marks' --encoding and --decimal would misread a table that crowdsweep wrote, so they do not apply."""
    try:
        return _read(source, shape)
    except InputError as error:
        if "--encoding" in str(error) or "--decimal" in str(error):
            raise InputError(f"{error} That option is for the marks alone, so save the verdicts as xlsx.") from None
        raise InputError(str(error).replace(FORMATS, _WANTED)) from None


def _read(source: Source, shape: Shape) -> list[Correction]:
    required = ["file_rad", *shape.columns, "verdict"]
    wanted = [[name] for name in required]
    numbers = NumberReader(None)
    corrections: list[Correction] = []
    with open_table(source, wanted, frame_name="The corrections DataFrame") as table:
        columns = {name: table.required_column(name) for name in ("file_rad", "verdict")}
        columns |= {name: at for name in _OPTIONAL_COLUMNS if (at := table.column(name)) is not None}
        place = [table.required_column(name) for name in shape.columns]
        if shape.is_text:
            asked = Asked([*columns.values(), *place], (), (), lambda: None)
        else:
            asked = Asked([*columns.values()], place, (), lambda: None)
        for rows in table.read(asked):
            cells = Cells(table, rows, numbers)
            geometry = cells.marks(place, None, shape, np.zeros(len(rows.lines), bool)).geometry
            texts = {name: _texts(table, rows, columns.get(name)) for name in (*columns, *_OPTIONAL_COLUMNS)}
            verdicts = np.array([_VERDICTS.get(word.casefold(), "?") for word in texts["verdict"]], str)
            is_placed = ~shape.is_blank(geometry)
            is_said = verdicts != ""
            is_nameless = np.array(texts["file_rad"], object) == ""
            cells.note(verdicts == "?", columns["verdict"], "is no verdict. Write yes or no, or leave it blank")
            cells.note(is_said & ~is_placed, place[0], "is blank, where the place of the verdict should be")
            cells.note(is_said & is_nameless, columns["file_rad"], "is blank, where the image's name should be")
            if "time" in columns:
                is_unreadable = np.array([_moment(text) is None for text in texts["time"]], bool)
                cells.note(is_unreadable, columns["time"], "is no time. Write it as 2026-01-31T14:05:00Z")
            for row in np.flatnonzero(cells.good() & is_placed).tolist():
                own = {name: column[row] for name, column in texts.items()}
                corrections.append(_correction(own, geometry[row], str(verdicts[row]), int(rows.lines[row])))
        numbers.check_decimal_sign()
    # A table may have been sorted, so it is the time that says which verdict is the later.
    corrections.sort(key=lambda row: _moment(row.time) or 0)
    return [row._replace(number=number) for number, row in enumerate(corrections)]


def _correction(cells: Mapping[str, str], geometry: Geometry, verdict: str, line: int) -> Correction:
    volunteers = cells["volunteers"].removesuffix(".0")
    return Correction(
        image=cells["file_rad"],
        geometry=geometry,
        verdict=verdict,
        label=class_named(cells["class"]),
        kept=_TRUTHS.get(cells["kept"].casefold()),
        reviewer=cells["reviewer"],
        time=cells["time"],
        marks_shown=class_named(cells["marks_shown"]),
        marks_beside=class_named(cells["marks_beside"]),
        volunteers=int(volunteers) if volunteers.isdecimal() else None,
        line=line,
    )


def _moment(time: str) -> float | None:
    """In seconds, or None if it cannot be read. A row without a time was typed by hand, after all the others."""
    if time.casefold() in BLANKS:
        return math.inf
    try:
        moment = datetime.fromisoformat(time)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def class_named(text: str) -> str:
    """As in a table of marks, R's NA is a blank."""
    return "" if text.strip() == "NA" else text.strip()


def _texts(table: Table, rows: Rows, column: int | None) -> list[str]:
    if column is None:
        return [""] * len(rows.lines)
    cells, codes = rows.texts[column]
    return list(map([*table.texts(cells)].__getitem__, codes.tolist()))

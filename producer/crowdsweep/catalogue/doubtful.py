"""`apply --doubtful`: every group, the most doubtful first, as a table to write verdicts in."""

from pathlib import Path
from typing import Any

import pandas as pd

from crowdsweep.analysis.tables import SHOWN_DECIMALS, named
from crowdsweep.catalogue.groups import Groups
from crowdsweep.reading.tables import BLANKS, open_table
from crowdsweep.writing.files import PathLike
from crowdsweep_common.errors import InputError


def doubtful_table(groups: Groups) -> pd.DataFrame:
    members, marks, order = groups.members, groups.members.marks, groups.by_doubt
    columns: dict[str, Any] = {"file_rad": named(marks.names, members.images[order])}
    columns |= marks.shape.cells(groups.geometry[order])
    if members.classes is not None:
        columns["class"] = named(marks.class_names, members.classes[order])
    columns["volunteers"] = members.volunteers[order] if marks.users_are_known else None
    columns |= {"kept": groups.kept[order], "doubt": groups.doubt[order].round(SHOWN_DECIMALS), "verdict": ""}
    return pd.DataFrame(columns)


def require_no_verdicts(path: PathLike) -> None:
    """Running the same command again must not wipe out what has been written in its table since."""
    if not (Path(path).is_file() and Path(path).stat().st_size):
        return
    loss = "verdicts, which would be lost. Choose another name, or delete it first."
    try:
        with open_table(path, [["verdict"]]) as table:
            column = table.required_column("verdict")
            has_verdicts = any(cells[column].strip().casefold() not in BLANKS for _, cells in table.rows([column]))
    except InputError as error:
        raise InputError(f"{path} is no longer as --doubtful writes it, and may have {loss}") from error
    if has_verdicts:
        raise InputError(f"{path} has {loss}")

"""`extract`: a Zooniverse export becomes volunteers.csv and experts.csv."""

import csv
import logging
import sqlite3
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from crowdsweep.output import PathLike, replacing, require_distinct
from crowdsweep.progress import progress_bar
from crowdsweep.reading.spreadsheet_text import protect
from crowdsweep.reading.tables import MissingColumnsError, Source, Table, open_table
from crowdsweep.reading.zooniverse.classifications import WANTED_COLUMNS, ClassificationReader, parse_version
from crowdsweep.reading.zooniverse.selection import Account, Choices, Selection
from crowdsweep.reading.zooniverse.spool import Spool
from crowdsweep_common.errors import InputError, WorkStoppedError

log = logging.getLogger("crowdsweep")

_ROWS_PER_UPDATE = 1000


def extract(
    export: Source,
    *,
    out: PathLike,
    workflow: int | str | None = None,
    min_version: str | None = None,
    task: str | None = None,
    tool: int | Iterable[int] | None = None,
    expert: str | None = None,
    image_field: str | None = None,
    separate_frames: bool = False,
    keep_repeats: bool = False,
    centres: bool = False,
    encoding: str | None = None,
    skip_bad_rows: bool = False,
    progress: bool = False,
) -> Account:
    """Write `out`/volunteers.csv and, if an expert marked anything, experts.csv, as `crowdsweep extract` does.

    The result counts what was read (`rows`, `marks`), kept (`volunteer_rows`, `volunteer_marks`,
    `expert_rows`, `expert_marks`) and dropped (`dropped_rows` and `dropped_marks`, by reason).
    """
    try:
        version = None if min_version is None else parse_version(str(min_version))
    except ValueError as error:
        raise InputError(f"--min-version {min_version}: {error}.") from None
    choices = Choices(
        workflow=None if workflow is None else str(workflow),
        min_version=version,
        task=task,
        tools=frozenset(tool if isinstance(tool, Iterable) else [tool] if tool is not None else []),
        expert=None if expert is None else str(expert),
        separate_frames=separate_frames,
        keep_repeats=keep_repeats,
        centres=centres,
    )
    volunteers, experts = Path(out, "volunteers.csv"), Path(out, "experts.csv")
    require_distinct([export], [volunteers, experts])
    try:
        with closing(Spool()) as spool:
            selection = Selection(choices, spool)
            with open_table(
                export, WANTED_COLUMNS, encoding=encoding, skip_bad_rows=skip_bad_rows, limited=False
            ) as table:
                _read(table, ClassificationReader(table, image_field), choices, selection, progress)
            selection.choose_task()
            _write(selection, volunteers, experts, progress)
    except MissingColumnsError as error:
        raise InputError(f"{error} Is it a classification export, or a panoptes_aggregation extract?") from None
    except sqlite3.OperationalError as error:
        raise WorkStoppedError(f"Cannot use a temporary file ({error}). TMPDIR can name a larger disk.") from None
    if selection.shared_image_name:
        log.warning(f"Different subjects share an image name, such as {selection.shared_image_name!r}, and are merged.")
    if not selection.account.expert_rows:
        left = f" {experts} is from an earlier time, and is left as it is." * experts.exists()
        log.warning(f"No gold-standard rows, so no experts.csv is written; --expert USER names an expert.{left}")
    return selection.account


def _read(table: Table, reader: ClassificationReader, choices: Choices, selection: Selection, progress: bool) -> None:
    if choices.min_version and not reader.has_versions:
        raise InputError(f"--min-version needs a column 'workflow_version', which {table.name} lacks.")
    with progress_bar("Reading (%)", 100, 0, shown=progress) as show:
        for count, classification in enumerate(reader):
            selection.take_in(classification)
            if count % _ROWS_PER_UPDATE == 0:
                show(int(100 * table.fraction_read()))
        show(100)
    if table.skipped:
        selection.account.rows += table.skipped
        selection.account.dropped_rows["bad row"] = table.skipped


def _write(selection: Selection, volunteers: Path, experts: Path, progress: bool) -> None:
    account = selection.account
    with ExitStack() as stack:

        def start(path: Path, *header: str) -> Any:
            writer = csv.writer(stack.enter_context(replacing(path)), lineterminator="\n")
            writer.writerow(header)
            return writer

        show = stack.enter_context(progress_bar("Writing rows", account.rows, 0, shown=progress))
        volunteer_rows, expert_rows = start(volunteers, "file_rad", "x", "y", "user"), None
        for count, (image, user, points) in enumerate(selection.looks()):
            rows: list[tuple[object, ...]] = [(protect(image), *point) for point in points] or [
                (protect(image), "", "")
            ]
            if user is None:
                expert_rows = expert_rows or start(experts, "file_rad", "x", "y")
                expert_rows.writerows(rows)
            else:
                volunteer_rows.writerows((*row, user) for row in rows)
            if count % _ROWS_PER_UPDATE == 0:
                show(account.volunteer_rows + account.expert_rows + account.dropped_rows.total())
        show(account.rows)

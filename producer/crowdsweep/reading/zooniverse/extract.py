"""`extract`: a Zooniverse export becomes volunteers.csv and experts.csv."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from crowdsweep.options import verb
from crowdsweep.progress import progress_bar
from crowdsweep.reading.extract_record import RECORD_NAME, sha256_of
from crowdsweep.reading.tables import MissingColumnsError, Source, header_key, open_table
from crowdsweep.reading.zooniverse.classifications import WANTED_COLUMNS, Classification, ClassificationReader
from crowdsweep.reading.zooniverse.drawings import Reply
from crowdsweep.reading.zooniverse.inventory import Inventory, list_inventory
from crowdsweep.reading.zooniverse.mark_rows import Row, Store, add_look, in_file, in_list
from crowdsweep.reading.zooniverse.notices import notices
from crowdsweep.reading.zooniverse.options import Choices, ExtractOptions
from crowdsweep.reading.zooniverse.result import Account, ExtractResult, WrittenTable, frame_of
from crowdsweep.reading.zooniverse.selection import Selection
from crowdsweep.reading.zooniverse.spool import Spool
from crowdsweep.store.review_folder import review_at
from crowdsweep.writing.files import PathLike, replacing, require_distinct, together, write_json
from crowdsweep.writing.tables import table_paths, write_table
from crowdsweep_common import __version__
from crowdsweep_common.errors import InputError, WorkStoppedError, name_some
from crowdsweep_common.log import log

# The steps of one extraction: read, select, write, and keep a record.

_ROWS_PER_UPDATE = 1000


class Extraction:
    def __init__(self, export: Source, choices: Choices, progress: bool, user_key: PathLike | None) -> None:
        self._export, self._choices, self._progress = export, choices, progress
        self._inventory, self._result = Inventory(choices), ExtractResult()
        self._user_keys, self._width = table_paths(user_key), len(choices.table_shape.columns)

    def list_only(self) -> ExtractResult:
        self._read(lambda row, replies: None, listing=True)
        self._result.listing = list_inventory(self._inventory)
        return self._result

    def into_frames(self) -> ExtractResult:
        require_distinct([self._export], self._user_keys)
        with self._selected() as (selection, columns):
            rows: dict[str, list[Row]] = {name: [] for name in columns}
            self._fill({name: in_list(rows[name], self._width) for name in columns}, selection)
        for name in columns:
            setattr(self._result, name, frame_of(rows[name], columns[name]))
        return self._result

    def into_folder(self, out: Path) -> ExtractResult:
        result = self._result
        paths = {name: out / f"{name}.csv" for name in ("volunteers", "experts")}
        outputs = [*paths.values(), out / RECORD_NAME, *self._user_keys]
        require_distinct([self._export], outputs)
        with self._selected() as (selection, columns), together(outputs):
            with ExitStack() as stack:
                files = {name: stack.enter_context(replacing(paths[name], "wb")) for name in columns}
                self._fill({name: in_file(files[name], columns[name], self._width) for name in files}, selection)
            for name, own in columns.items():
                result.tables[name] = WrittenTable(paths[name].resolve(), sha256_of(Path(files[name].name)), own)
            write_json(out / RECORD_NAME, self._record())
        if not result.expert_rows:
            experts = paths["experts"]
            left = f" {experts} is from an earlier time, and is left as it is." if experts.exists() else ""
            log.warning(f"No gold-standard rows, so no experts.csv is written; --expert USER names an expert.{left}")
        return result

    @contextmanager
    def _selected(self) -> Iterator[tuple[Selection, dict[str, dict[str, type]]]]:
        """With each table's columns."""
        choices = self._choices
        try:
            with closing(Spool()) as spool:
                selection = Selection(choices, self._inventory, spool, self._result)
                self._read(selection.take_in)
                self._require_fields()
                selection.settle()
                users: dict[str, type | None] = {"volunteers": int}
                if selection.experts:
                    users["experts"] = str if selection.tells_experts_apart else None
                yield selection, {name: choices.columns(user, selection.answer_columns) for name, user in users.items()}
        except sqlite3.OperationalError as error:
            raise WorkStoppedError(f"Cannot use a temporary file ({error}). TMPDIR can name a larger disk.") from None
        for notice in notices(selection):
            log.warning(notice)

    def _read(self, take_in: Callable[[Classification, list[Reply]], None], listing: bool = False) -> None:
        choices, inventory = self._choices, self._inventory
        export, encoding, skip = self._export, choices.encoding, choices.skip_bad_rows
        try:
            with open_table(export, WANTED_COLUMNS, encoding=encoding, skip_bad_rows=skip, limited=False) as table:
                reader = ClassificationReader(table, choices, inventory, listing)
                with progress_bar("Reading (%)", 100, 0, shown=self._progress) as show:
                    for count, (row, replies) in enumerate(reader):
                        take_in(row, replies)
                        if count % _ROWS_PER_UPDATE == 0:
                            show(int(100 * table.sheet.fraction_read()))
                    show(100)
        except MissingColumnsError as error:
            raise InputError(f"{error} Is it a classification export, or a panoptes_aggregation extract?") from None
        bad = table.skipped.count
        if not inventory.routes:
            raise InputError(f"The export is empty: it has a header, and no {'good ' if bad else ''}rows.")
        inventory.toolbox.share_labels()
        self._result.rows = sum(route.rows for route in inventory.routes) + bad
        self._result.marks = sum(inventory.drawn.values())
        self._result.drop("bad row", bad, 0)

    def _require_fields(self) -> None:
        known = self._inventory.fields
        for name in self._choices.field:
            if header_key(name) not in map(header_key, known):
                others = f" They have {name_some(known, 30)}." if known else ""
                raise InputError(f"--field {name}: no subject has this field.{others}")

    def _fill(self, stores: dict[str, Store], selection: Selection) -> None:
        result = self._result
        numbers: dict[str, int] = {}
        with progress_bar("Writing rows", result.rows, 0, shown=self._progress) as show:
            for count, look in enumerate(selection.looks()):
                if (row := look[0]).gold:
                    add_look(stores["experts"], look, (row.user,) * selection.tells_experts_apart, selection)
                else:
                    add_look(stores["volunteers"], look, (numbers.setdefault(row.user, len(numbers) + 1),), selection)
                if count % _ROWS_PER_UPDATE == 0:
                    show(result.volunteer_rows + result.expert_rows + result.dropped_rows.total())
            show(result.rows)
        for path in self._user_keys:
            key = [(number, name, selection.rows_of_volunteer[name]) for name, number in numbers.items()]
            write_table(frame_of(key, {"user": int, "name": str, "classifications": int}), path)

    def _record(self) -> dict[str, object]:
        return {
            "crowdsweep_version": __version__,
            "export": Path(self._export).name if isinstance(self._export, str | os.PathLike) else None,
            "from_extract": self._inventory.is_extract,
            "options": asdict(self._choices) | {"task": ", ".join(self._choices.task) or None},
            **{count.name: getattr(self._result, count.name) for count in fields(Account)},
            "sha256": {f"{name}.csv": table.sha256 for name, table in self._result.tables.items()},
        }


@verb(ExtractOptions)
def extract(options: ExtractOptions) -> ExtractResult:
    """Turn a Zooniverse export into tables of marks.

    Without `out`, nothing is stored. With `list`, print the result to see what the export holds.

    Returns
    -------
    ExtractResult
        The DataFrames `volunteers` and `experts`, and the counts of what was read (`rows`, `marks`), kept
        (`volunteer_rows`, `volunteer_marks`, `expert_rows`, `expert_marks`) and dropped (`dropped_rows` and
        `dropped_marks`, by reason).

    Examples
    --------
    >>> import pandas as pd
    >>> nest = '[{"task": "T0", "value": [{"x": 10, "y": 20, "tool": 0, "tool_label": "Nest"}]}]'
    >>> export = pd.DataFrame({"user_name": ["ann", "bo", "bo"], "subject_ids": 501, "annotations": nest})
    >>> result = extract(export, expert="ann", classes=True)
    >>> result.volunteers
      file_rad     x     y  user class
    0      501  10.0  20.0     1  Nest
    >>> result.expert_marks, dict(result.dropped_rows)
    (1, {'repeat classification': 1})
    """
    ids: dict[str, Any] = {
        name: str(options.given[name]) for name in options.given.keys() & {"workflow", "min_version"}
    }
    run = Extraction(options.export, Choices(**options.among(Choices) | ids), options.progress, options.user_key)
    if options.list:
        return run.list_only()
    if review_at(options.out):
        raise InputError(f"{options.out} holds a review, whose experts.csv would be lost. Choose another --out.")
    return run.into_frames() if options.out is None else run.into_folder(Path(options.out))

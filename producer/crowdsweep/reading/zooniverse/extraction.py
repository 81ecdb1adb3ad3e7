"""The steps of one extraction: read, select, write, and keep a record."""

import logging
import os
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict, fields
from pathlib import Path
from tempfile import TemporaryDirectory

from crowdsweep.progress import progress_bar
from crowdsweep.reading.extract_record import RECORD_NAME, sha256_of
from crowdsweep.reading.tables import MissingColumnsError, Source, header_key, open_table
from crowdsweep.reading.zooniverse.account import Account
from crowdsweep.reading.zooniverse.choices import Choices
from crowdsweep.reading.zooniverse.classifications import WANTED_COLUMNS, Classification, ClassificationReader
from crowdsweep.reading.zooniverse.inventory import Contents
from crowdsweep.reading.zooniverse.listing import list_contents
from crowdsweep.reading.zooniverse.mark_rows import MarkWriter, text_cell
from crowdsweep.reading.zooniverse.notices import notices
from crowdsweep.reading.zooniverse.result import ExtractResult, WrittenTable
from crowdsweep.reading.zooniverse.selection import Selection
from crowdsweep.reading.zooniverse.spool import Spool
from crowdsweep.writing.files import replacing, require_distinct, write_json
from crowdsweep_common import __version__
from crowdsweep_common.errors import InputError, WorkStoppedError, name_some

log = logging.getLogger("crowdsweep")

_ROWS_PER_UPDATE = 1000


class Run:
    def __init__(self, export: Source, choices: Choices, progress: bool) -> None:
        self._export, self._choices, self._progress = export, choices, progress
        self._contents, self._result = Contents(), ExtractResult()

    def list_only(self) -> ExtractResult:
        self._read(lambda row: None, listing=True)
        self._result.listing = list_contents(self._contents)
        return self._result

    def into_frames(self) -> ExtractResult:
        with TemporaryDirectory() as folder:
            self._extract(Path(folder))
            _ = self._result.volunteers, self._result.experts  # Loaded now, before their files go.
        return self._result

    def into_folder(self, out: Path) -> ExtractResult:
        experts = out / "experts.csv"
        require_distinct([self._export], [out / "volunteers.csv", experts, out / RECORD_NAME])
        self._extract(out)
        write_json(out / RECORD_NAME, self._record())
        if not self._result.expert_rows:
            left = f" {experts} is from an earlier time, and is left as it is." if experts.exists() else ""
            log.warning(f"No gold-standard rows, so no experts.csv is written; --expert USER names an expert.{left}")
        return self._result

    def _extract(self, out: Path) -> None:
        try:
            with closing(Spool()) as spool:
                selection = Selection(self._choices, self._contents, spool, self._result)
                self._read(selection.take_in)
                self._require_fields()
                selection.settle()
                self._write(selection, out)
        except sqlite3.OperationalError as error:
            raise WorkStoppedError(f"Cannot use a temporary file ({error}). TMPDIR can name a larger disk.") from None
        for notice in notices(selection.doubts, self._result, self._choices, self._contents):
            log.warning(notice)

    def _read(self, take_in: Callable[[Classification], None], listing: bool = False) -> None:
        choices, result = self._choices, self._result
        try:
            with open_table(
                self._export,
                WANTED_COLUMNS,
                encoding=choices.encoding,
                skip_bad_rows=choices.skip_bad_rows,
                limited=False,
            ) as table:
                reader = ClassificationReader(table, choices, self._contents, listing)
                with progress_bar("Reading (%)", 100, 0, shown=self._progress) as show:
                    for count, row in enumerate(reader):
                        take_in(row)
                        if count % _ROWS_PER_UPDATE == 0:
                            show(int(100 * table.fraction_read()))
                    show(100)
        except MissingColumnsError as error:
            raise InputError(f"{error} Is it a classification export, or a panoptes_aggregation extract?") from None
        if not self._contents.routes:
            raise InputError(
                f"The export is empty: it has a header, and no {'good rows' if table.skipped else 'rows'}."
            )
        result.rows = sum(route.rows for route in self._contents.routes) + table.skipped
        result.marks = sum(self._contents.drawn.values())
        result.drop("bad row", table.skipped, 0)

    def _require_fields(self) -> None:
        known = self._contents.fields
        for name in self._choices.field:
            if header_key(name) not in map(header_key, known):
                others = f" They have {name_some(known, 30)}." if known else ""
                raise InputError(f"--field {name}: no subject has this field.{others}")

    def _write(self, selection: Selection, out: Path) -> None:
        choices, result, tools = self._choices, self._result, self._contents.toolbox.tools
        columns = {"volunteers": choices.columns(user=int)}
        if selection.has_experts:
            columns["experts"] = choices.columns(user=str if selection.tells_experts_apart else None)
        paths = {name: out / f"{name}.csv" for name in columns}
        numbers: dict[str, str] = {}
        with ExitStack() as stack:
            writers = {
                name: MarkWriter(stack.enter_context(replacing(path)), choices, tools, columns[name])
                for name, path in paths.items()
            }
            show = stack.enter_context(progress_bar("Writing rows", result.rows, 0, shown=self._progress))
            for count, (row, image, marks) in enumerate(selection.looks()):
                if row.gold:
                    writers["experts"].write(image, marks, text_cell(row.user), row.fields)
                else:
                    user = numbers.get(row.user) or numbers.setdefault(row.user, str(len(numbers) + 1))
                    writers["volunteers"].write(image, marks, user, row.fields)
                if count % _ROWS_PER_UPDATE == 0:
                    show(result.volunteer_rows + result.expert_rows + result.dropped_rows.total())
            show(result.rows)
        result.tables = {
            name: WrittenTable(path.resolve(), sha256_of(path), columns[name]) for name, path in paths.items()
        }

    def _record(self) -> dict[str, object]:
        return {
            "crowdsweep_version": __version__,
            "export": Path(self._export).name if isinstance(self._export, str | os.PathLike) else None,
            "from_extract": self._contents.is_extract,
            "options": asdict(self._choices),
            **{count.name: getattr(self._result, count.name) for count in fields(Account)},
            "sha256": {f"{name}.csv": table.sha256 for name, table in self._result.tables.items()},
        }

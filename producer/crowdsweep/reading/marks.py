"""From a source to its marks."""

import logging
import shlex
from collections.abc import Container
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from crowdsweep.reading import sheets
from crowdsweep.reading.cells import Cells
from crowdsweep.reading.collection import Collection
from crowdsweep.reading.folders import Member, is_folder, list_folder
from crowdsweep.reading.layout import Layout, Request, find_layout
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.read_options import ReadOptions
from crowdsweep.reading.rows import Asked
from crowdsweep.reading.sheets import require_at_most
from crowdsweep.reading.tables import EmptyTableError, MissingColumnsError, Skipped, Source, Table, open_table
from crowdsweep.reading.tools.registry import adapt
from crowdsweep_common.errors import InputError, name_some, option_name

log = logging.getLogger("crowdsweep")

# Columns that only a Zooniverse export, or a panoptes_aggregation extract, has.
_EXPORT_COLUMNS = ({"annotations", "subjectids"}, {"annotations", "subjectdata"}, {"subjectid", "username", "task"})
_USUAL = ReadOptions()


def read_marks(
    source: Source,
    options: ReadOptions = _USUAL,
    *,
    of_experts: bool = False,
    inherited: Container[str] = (),
    keep_columns: bool = False,
    frame_name: str = "The DataFrame",
) -> MarkTable:
    """All that the source holds: `only_class` and `shift` are not yet applied."""
    name = str(source) if not hasattr(source, "iloc") else frame_name
    reader = _Reader(name, Request(options, of_experts, inherited), keep_columns)
    if is_folder(source):
        members, others = list_folder(Path(name))
        for member in members:
            reader.read(member.path, member)
        if others:
            log.warning(f"These files in {name} are not read, as they are no tables: {name_some(others, 3)}.")
    else:
        reader.read(source)
    return reader.finish()


class _Reader:
    def __init__(self, name: str, request: Request, keep_columns: bool) -> None:
        self._name, self._request, self._keep_columns = name, request, keep_columns
        self._collection, self._skipped = Collection(request), Skipped(request.options.skip_bad_rows)
        # For each table, its other columns, or the number of its rows.
        self._others: list[Any] = []
        self._header: tuple[str, ...] = ()
        self._lacks: dict[str, str] = {}

    def read(self, source: Source, member: Member | None = None) -> None:
        options, wanted = self._request.options, self._request.wanted(in_folder=member is not None)
        before, is_an_image = (self._collection.rows, self._skipped.count), True
        try:
            with open_table(
                source,
                wanted,
                encoding=options.encoding,
                skipped=self._skipped,
                frame_name=self._name,
                adapter=partial(adapt, options=options),
            ) as table:
                layout = find_layout(table, self._request, member)
                self._read_rows(table, layout)
                is_an_image = isinstance(layout.image, str)
        except EmptyTableError:
            if member is None:
                raise
        except MissingColumnsError as error:
            raise _with_advice(error, source, options) from None
        if member and is_an_image and before == (self._collection.rows, self._skipped.count):
            self._collection.add_unmarked(member.stem, member.subfolder if self._request.has_users else None)
            self._others.append(1)
        require_at_most(self._name, self._collection.rows, sheets.MAX_ROWS, "rows")

    def _read_rows(self, table: Table, layout: Layout) -> None:
        if not self._header or layout.lacks:
            self._header, self._lacks = tuple(table.header), self._lacks | layout.lacks
        others = sorted({*range(len(table.header))} - {*layout.texts, *layout.numbers}) if self._keep_columns else []
        numbers, read = self._collection.numbers, []
        for rows in table.read(Asked(layout.texts, layout.numbers, others, partial(numbers.settled_sign, table))):
            kept = self._collection.add(Cells(table, rows, numbers), layout)
            if self._keep_columns and kept.any():
                read.append((rows._replace(numbers={}), kept))
        if read:
            from crowdsweep.reading.other_columns import other_columns

            self._others.append(other_columns(table, others, read))

    def finish(self) -> MarkTable:
        if not self._collection.rows:
            rows = "good rows" if self._skipped.count else "rows"
            raise InputError(f"{self._name} is empty: it has a header, and no {rows}.")
        table = self._collection.finish(self._name, self._header, self._lacks)
        self._skipped.report()
        if not self._keep_columns:
            return table
        from crowdsweep.reading.other_columns import join_columns

        return replace(table, other_columns=join_columns(self._others))


def _with_advice(error: MissingColumnsError, source: Source, options: ReadOptions) -> InputError:
    if any(columns <= error.found for columns in _EXPORT_COLUMNS):
        return InputError(
            "This is a Zooniverse export, not a table of marks. Turn it into one first:\n"
            f"  crowdsweep extract {shlex.quote(str(source))} --out marks"
        )
    if list(error.missing) == [options.image_column or "file_rad"] and not hasattr(source, "iloc"):
        return InputError(
            f"{error} If it holds one image's marks, as ImageJ and napari save them, name it after the image, "
            "put it in a folder, and give that folder instead. Otherwise name the images' column with --image-column."
        )
    whose = dict.fromkeys(("group_by", "count_column"), "expert")
    whose |= dict.fromkeys(("viewers_column", "class_column"), "volunteers'")
    for field, table in whose.items():
        if getattr(options, field) in error.missing:
            return InputError(f"{error} {option_name(field)} names a column of the {table} table.")
    flags = ", ".join(option_name(f"{name}_column") for name in ["image", *options.geometry_columns])
    return InputError(f"{error} Other names can be given with {flags} and --user-column.")

"""From a source to its marks."""

import logging
import shlex
from collections.abc import Container
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from crowdsweep.reading import sheets
from crowdsweep.reading.columnar.batcher import Batcher
from crowdsweep.reading.columnar.collection import Collection
from crowdsweep.reading.folders import Member, is_folder, list_folder
from crowdsweep.reading.formats.coco import open_coco
from crowdsweep.reading.layout import Layout, Request, find_layout
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.read_options import ReadOptions
from crowdsweep.reading.sheets import require_at_most
from crowdsweep.reading.tables import EmptyTableError, MissingColumnsError, Skipped, Source, Table, open_table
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
        self._name, self._request = name, request
        self._collection, self._skipped = Collection(request), Skipped(request.options.skip_bad_rows)
        self._others: list[Any] | None = [] if keep_columns else None
        self._header: tuple[str, ...] = ()
        self._lacks: dict[str, str] = {}

    def read(self, source: Source, member: Member | None = None) -> None:
        request, options = self._request, self._request.options
        try:
            with open_table(
                source,
                request.wanted(in_folder=member is not None),
                encoding=options.encoding,
                skipped=self._skipped,
                frame_name=self._name,
                open_json=partial(open_coco, class_column=options.class_column),
            ) as table:
                layout = find_layout(table, request, member)
                if not self._header or layout.lacks:
                    self._header, self._lacks = tuple(table.header), self._lacks | layout.lacks
                before = len(self._collection), self._skipped.count
                self._read_rows(table, layout)
                if before == (len(self._collection), self._skipped.count) and isinstance(layout.image, str):
                    self._add_unmarked(member)
        except EmptyTableError:
            if member is None:
                raise
            self._add_unmarked(member)
        except MissingColumnsError as error:
            raise _with_advice(error, source, options) from None

    def _read_rows(self, table: Table, layout: Layout) -> None:
        others, before = None, len(self._collection)
        if self._others is not None:
            from crowdsweep.reading.columnar.other_columns import OtherColumns

            others = OtherColumns(table, layout)
        batcher = Batcher(table, layout.texts, layout.numbers, others.extras if others else ())
        for batch in batcher.batches(self._collection.numbers):
            rows = self._collection.add(batch, layout)
            if others:
                others.add(batch, rows)
        require_at_most(self._name, len(self._collection), sheets.MAX_ROWS, "rows")
        if self._others is not None and others and len(self._collection) > before:
            self._others.append(others.frame())

    def _add_unmarked(self, member: Member | None) -> None:
        assert member is not None
        self._collection.add_unmarked(member.stem, member.subfolder if self._request.has_users else None)
        if self._others is not None:
            self._others.append(1)

    def finish(self) -> MarkTable:
        if not len(self._collection):
            rows = "good rows" if self._skipped.count else "rows"
            raise InputError(f"{self._name} is empty: it has a header, and no {rows}.")
        table = self._collection.finish(self._name, self._header, self._lacks)
        self._skipped.report()
        if self._others is None:
            return table
        from crowdsweep.reading.columnar.other_columns import join_columns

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

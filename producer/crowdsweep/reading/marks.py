"""From a source to its marks."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from crowdsweep.reading import sheets
from crowdsweep.reading.cells import Cells
from crowdsweep.reading.collection import Collection
from crowdsweep.reading.folders import Member, is_folder, list_folder, unpacked_name
from crowdsweep.reading.formats.typed import Typed
from crowdsweep.reading.layout import Layout, Request, find_layout
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.notes import Notes
from crowdsweep.reading.opening import open_marks
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.sheets import Asked, UnknownFormatError, require_at_most
from crowdsweep.reading.tables import EmptyTableError, Skipped, Source, Table
from crowdsweep.reading.tools.imagej import label_column, without_summary
from crowdsweep.reading.tools.tabulating import File
from crowdsweep.writing.coco import CocoIds
from crowdsweep_common.errors import InputError, name_some
from crowdsweep_common.log import log

_USUAL = ReadOptions()


def read_marks(
    source: Source,
    options: ReadOptions = _USUAL,
    *,
    of_experts: bool = False,
    inherited: Container[str] = (),
    carried: Sequence[str] = (),
    experts_ids: CocoIds | None = None,
    mean_counts: bool = False,
    keep_columns: bool = False,
    frame_name: str = "The DataFrame",
) -> MarkTable:
    """All that the source holds: `only_class` and `shift` are not yet applied."""
    name = str(source) if not hasattr(source, "iloc") else frame_name
    request = Request(options, of_experts, inherited, carried, experts_ids or CocoIds(), mean_counts)
    reader = _Reader(name, request, keep_columns)
    if is_folder(source):
        _read_folder(Path(name), reader)
    else:
        reader.read(source, name)
    return reader.finish()


def _read_folder(folder: Path, reader: "_Reader") -> None:
    (members, others), refusals = list_folder(folder), []
    for member in members:
        try:
            reader.read(member.path, str(member.path), member)
        except UnknownFormatError as error:
            refusals.append(error)
            if not member.is_optional or len(refusals) == len(members):
                raise
    if others:
        log.warning(f"These files in {folder} are not read, as they are no tables: {name_some(others, 3)}.")
    if refusals:
        log.warning(f"Of the files in {folder}, {len(refusals):,} could not be read as marks. The first: {refusals[0]}")


class _Reader:
    def __init__(self, name: str, request: Request, keep_columns: bool) -> None:
        self._name, self._request, self._keep_columns = name, request, keep_columns
        self._collection, self._skipped = Collection(request), Skipped(request.options.skip_bad_rows)
        self._notes = Notes()
        # For each table, its other columns, or the number of its rows.
        self._others: list[Any] = []
        self._header: tuple[str, ...] = ()
        self._lacks: dict[str, str] = {}

    def read(self, source: Source, name: str, member: Member | None = None) -> None:
        file = File(name, unpacked_name(Path(name)).stem, member, self._request, self._notes, self._skipped)
        before, is_an_image = (self._collection.rows, self._skipped.count), True
        try:
            with open_marks(source, file) as tables:
                for table in tables:
                    layout = find_layout(table, self._request, None if member and member.partition else member)
                    self._read_rows(table, layout)
                    is_an_image = isinstance(layout.image, str)
        except EmptyTableError:
            if member is None:
                raise
        if member and is_an_image and before == (self._collection.rows, self._skipped.count):
            self._collection.add_unmarked(member.stem, member.subfolder if self._request.has_users else None)
            self._others.append(1)
        require_at_most(self._name, self._collection.rows, sheets.MAX_ROWS, "rows")

    def _read_rows(self, table: Table, layout: Layout) -> None:
        if not self._header or layout.lacks:
            self._header, self._lacks = tuple(table.header), self._lacks | layout.lacks
        texts, numbers = layout.texts(self._request.shape), layout.numbers(self._request.shape)
        read_here = {*replace(layout, carried={}, frame=None).texts(self._request.shape), *numbers}
        others = sorted({*range(len(table.header))} - read_here) if self._keep_columns else []
        reader, label, read = self._collection.numbers, label_column(table), []
        # A typed table's other columns are taken as they are stored.
        optional = [*(() if isinstance(table.sheet, Typed) else others), *(() if label is None else [label])]
        parts = table.read(Asked(texts, numbers, optional, partial(reader.settled_sign, table)))
        for rows in parts if label is None else without_summary(parts, label, self._notes):
            kept = self._collection.add(Cells(table, rows, reader), layout)
            if self._keep_columns and kept.any():
                read.append((rows._replace(numbers={}), kept))
        if read:
            from crowdsweep.reading.other_columns import other_columns

            self._others.append(other_columns(table, others, read))

    def finish(self) -> MarkTable:
        if not self._collection.rows:
            self._notes.report(self._name, self._request.shape, has_marks=False)
            self._skipped.report()
            raise InputError(
                f"{self._name} is empty: it has a header, and no {'good rows' if self._skipped.count else 'rows'}."
            )
        table = replace(self._collection.finish(self._name, self._header, self._lacks), coco=self._notes.coco)
        self._skipped.report()
        self._notes.report(self._name, table.shape, table.object_counts is not None or bool(table.marked.any()))
        if not self._keep_columns:
            return table
        from crowdsweep.reading.other_columns import join_columns

        return replace(table, other_columns=join_columns(self._others))

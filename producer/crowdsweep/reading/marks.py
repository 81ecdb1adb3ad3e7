"""Reads one source of marks, which may be a table, a tool's file or a folder of them, into a `MarkTable`."""

import itertools
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.reading import sheets
from crowdsweep.reading.cells import Cells
from crowdsweep.reading.collection import Collection
from crowdsweep.reading.folders import Member, is_folder, list_folder, unpacked_name
from crowdsweep.reading.formats.typed import Typed
from crowdsweep.reading.image_names import one_name_each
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
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.findings import note, warn

_USUAL = ReadOptions()
_MANY_ROWS = 1_000_000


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
    skipped: Skipped | None = None,
) -> MarkTable:
    """All that the source holds: `only_class` and `shift` are not yet applied. `Request` explains the keywords.

    `keep_columns` also keeps the columns that are not read, and `frame_name` is what messages call a DataFrame.
    `skipped` takes the bad rows, which otherwise go by the options.
    """
    name = frame_name if hasattr(source, "iloc") else str(source)
    request = Request(options, of_experts, inherited, carried, experts_ids or CocoIds(), mean_counts)
    reader = _Reader(name, request, keep_columns, skipped or Skipped(options.skip_bad_rows))
    if is_folder(source):
        reader.read_folder(Path(name))
    else:
        reader.read_file(source, name)
    return reader.finish()


class _Reader:
    """Reads the files of one source in turn, and says what there is to say of them once, at the end."""

    def __init__(self, name: str, request: Request, keep_columns: bool, skipped: Skipped) -> None:
        self._name = name
        self._request = request
        self._keep_columns = keep_columns
        self._notes = Notes()
        self._skipped = skipped
        self._collection = Collection(request, self._notes.planes)
        # For messages: the header of the first table, or of one that lacks a named column.
        self._header: tuple[str, ...] = ()
        self._lacks: dict[str, str] = {}
        # For each table, a DataFrame of its other columns, or only the number of its rows.
        self._other_columns: list[Any] = []
        # In a folder, the first row of each file.
        self._file_starts: list[int] = []

    def read_folder(self, folder: Path) -> None:
        members, others = list_folder(folder)
        refusals = []
        read = []
        for member in members:
            self._file_starts.append(self._collection.rows)
            try:
                self.read_file(member.path, str(member.path), member)
                read.append(member)
            except UnknownFormatError as error:
                refusals.append(error)
                if not member.is_optional or len(refusals) == len(members):
                    raise
        self._add_viewers_of_planes(read)
        if others:
            warn(f"These files in {folder} are not read, as they are no tables: {name_some(others, 3)}.")
        if refusals:
            warn(f"Of the files in {folder}, {len(refusals):,} could not be read as marks. The first: {refusals[0]}")

    def read_file(self, source: Source, name: str, member: Member | None = None) -> None:
        file = File(name, unpacked_name(Path(name)).stem, member, self._request, self._notes, self._skipped)
        rows_before = self._collection.rows + self._skipped.count
        is_of_one_image = True
        try:
            with open_marks(source, file) as tables:
                for table in tables:
                    layout = find_layout(table, self._request, None if member and member.partition else member)
                    self._read_rows(table, layout)
                    is_of_one_image = isinstance(layout.image, str)
        except EmptyTableError:
            if member is None:
                raise
        is_empty = self._collection.rows + self._skipped.count == rows_before
        if member and is_of_one_image and is_empty:
            self._add_look(member.stem, member)
        require_at_most(self._name, self._collection.rows, sheets.MAX_ROWS, "rows")

    def _add_look(self, image: str, member: Member) -> None:
        """The author of this file saw this image."""
        self._collection.add_unmarked(image, member.subfolder if self._request.has_users else None)
        self._other_columns.append(1)

    def _add_viewers_of_planes(self, members: Sequence[Member]) -> None:
        """Whoever has a file for a stack went through it, and so saw every plane that anyone marked."""
        planes_of: defaultdict[str, set[str]] = defaultdict(set)
        for plane, stack in self._notes.planes.items():
            planes_of[stack].add(plane)
        for member in members:
            stack = member.stem.strip()
            if member.subfolder and planes_of[stack] - {stack}:
                for plane in sorted(filter(self._collection.has_image, planes_of[stack] | {stack})):
                    self._add_look(plane, member)

    def _read_rows(self, table: Table, layout: Layout) -> None:
        if not self._header or layout.lacks:
            self._header = tuple(table.header)
            self._lacks |= layout.lacks
        texts = layout.texts(self._request.shape)
        numbers = layout.numbers(self._request.shape)
        optional = layout.optional_texts()
        others = []
        if self._keep_columns:
            in_the_labels = {*texts, *numbers, layout.label} - set(layout.planes.values())
            others = [at for at in range(len(table.header)) if at not in in_the_labels]
        if not isinstance(table.sheet, Typed):  # A typed table's other columns are taken as they are stored.
            optional += others
        imagej_label = label_column(table)
        if imagej_label is not None:
            optional.append(imagej_label)

        reader = self._collection.numbers
        batches = table.read(Asked(texts, numbers, optional, partial(reader.settled_sign, table)))
        if imagej_label is not None:
            batches = without_summary(batches, imagej_label, self._notes)
        with_other_columns = []
        for rows in batches:
            kept = self._collection.add(Cells(table, rows, reader), layout)
            if self._keep_columns and kept.any():
                with_other_columns.append((rows._replace(numbers={}), kept))
        if with_other_columns:
            from crowdsweep.reading.other_columns import other_columns  # It needs pandas.

            self._other_columns.append(other_columns(table, others, with_other_columns))

    def finish(self) -> MarkTable:
        if not self._collection.rows:
            self._notes.report(self._name, self._request.shape, has_marks=False, skip_bad_rows=False)
            self._skipped.report()
            rows = "good rows" if self._skipped.count else "rows"
            raise InputError(f"{self._name} is empty: it has a header, and no {rows}.")
        if self._collection.rows > _MANY_ROWS:
            from crowdsweep.reading.formats.arrow import release_memory

            release_memory()
        table = self._collection.finish(self._name, self._header, self._lacks)
        table = replace(table, coco=self._notes.coco, facts=self._notes.facts)
        self._skipped.report()
        has_marks = self._request.is_of_counts or bool(table.marked.any())
        self._notes.report(self._name, table.shape, has_marks, self._request.options.skip_bad_rows)
        longer_names = self._notes.new_names()
        if longer_names:
            table = _renamed(table, longer_names)
        if len(self._file_starts) > 1:
            table = _with_one_name_each(table, self._file_starts)
        if self._keep_columns:
            from crowdsweep.reading.other_columns import join_columns

            table = replace(table, other_columns=join_columns(self._other_columns))
        return table


def _with_one_name_each(table: MarkTable, file_starts: Sequence[int]) -> MarkTable:
    """The files of a folder may spell one image in several ways."""
    # Which file has which name takes long to list, and matters only for the names that agree with another.
    alike = one_name_each([name] for name in table.image_names)
    if not alike:
        return table
    names_of_files = []
    for start, end in itertools.pairwise([*file_starts, len(table.images)]):
        names = (table.image_names[image] for image in np.unique(table.images[start:end]).tolist())
        names_of_files.append([name for name in names if name in alike])
    new_names = one_name_each(names_of_files)
    if not new_names:
        return table
    spelling = min(name for name, new_name in new_names.items() if name != new_name)
    note(
        f"The files of {table.source} spell {counted(len(set(new_names.values())), 'image')} in several ways: "
        f"{spelling!r} is taken as {new_names[spelling]!r}."
    )
    return _renamed(table, new_names)


def _renamed(table: MarkTable, new_names: dict[str, str]) -> MarkTable:
    table.coco.rename_images(new_names)
    table.facts.rename(new_names)
    return table.renamed(new_names)

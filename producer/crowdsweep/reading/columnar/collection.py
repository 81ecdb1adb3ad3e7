"""Gathers the marks of a source's batches, and checks each row and each image."""

from collections.abc import Callable
from typing import Any

import numpy as np

from crowdsweep.reading.columnar.batch import BadRows, Batch
from crowdsweep.reading.columnar.names import NO_NAME, Names
from crowdsweep.reading.columnar.numbers import read_counts, read_geometry
from crowdsweep.reading.coordinates import CoordinateReader
from crowdsweep.reading.layout import Layout, Request
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.registry import find_shape

# How programs write a missing value. Letter case counts here, as Nan and Na are people's names.
_NO_USER = ("NA", "<NA>", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None")
_NOT_GIVEN = -1


class _ValueOfImage:
    """A whole number that any of an image's rows may give, and on which they must agree."""

    def __init__(self, conflict: Callable[[int, int, int], str], once: bool = False) -> None:
        self._conflict, self._once = conflict, once
        self.values: dict[int, int] = {}

    def add(self, batch: Batch, column: int, rows: Integers, images: Integers, values: Integers) -> None:
        given = np.flatnonzero(values != _NOT_GIVEN)
        if not self._once:
            pairs = images[given].astype(np.int64) << 32 | values[given]
            given = given[np.sort(np.unique(pairs, return_index=True)[1])]
        for row, image, value in zip(*(each[given].tolist() for each in (rows, images, values)), strict=True):
            if image in self.values and (self._once or self.values[image] != value):
                raise InputError(f"{batch.place(row, column)}: {self._conflict(image, self.values[image], value)}")
            self.values[image] = value


class Collection:
    def __init__(self, request: Request) -> None:
        self._options, self._of_experts = request.options, request.of_experts
        self._shape = find_shape(request.options.shape)
        self.numbers = CoordinateReader(request.options.decimal)
        self._images, self._users, self._classes, self._groups = Names(), Names(_NO_USER), Names(["NA"]), Names()
        self._group_of = _ValueOfImage(self._two_groups)
        self._count_of = _ValueOfImage(self._two_counts, once=request.of_experts)
        self._parts: list[tuple[Any, ...]] = []
        self._rows = 0
        self._has_classes = bool(request.options.class_column) and not request.of_experts
        self._first_without_user = ""

    def __len__(self) -> int:
        return self._rows

    def add(self, batch: Batch, layout: Layout) -> Integers:
        """Gives the rows that are kept."""
        bad = BadRows(batch)
        columns = layout.geometry
        geometry = read_geometry(batch, columns, self.numbers, bad) if columns else self._no_marks(len(batch.lines))
        marked = ~np.isnan(geometry[:, 0])
        images = self._images.read(batch, layout.image)
        if isinstance(layout.image, int):
            bad.note(images == NO_NAME, layout.image, "is blank, where the image's name should be")
        users = self._users.read(batch, layout.user)
        classes = np.where(marked, self._classes.read(batch, layout.label), NO_NAME)
        if layout.label is not None:
            self._has_classes = True
            bad.note(marked & (classes == NO_NAME), layout.label, "is blank, where the mark's class should be")
        if layout.count is not None:
            counts = read_counts(batch, layout.count, self.numbers, bad)
            if self._of_experts:
                bad.note(np.isnan(counts), layout.count, "is blank, where the image's count should be")

        good = bad.reject()
        rows = np.arange(len(images))[good]
        if layout.group is not None:
            self._group_of.add(batch, layout.group, rows, images[good], self._groups.read(batch, layout.group)[good])
        if layout.count is not None:
            whole = np.nan_to_num(counts[good], nan=_NOT_GIVEN).astype(np.int64)
            self._count_of.add(batch, layout.count, rows, images[good], whole)
        if not self._first_without_user and (unknown := (marked & (users == NO_NAME))[good]).any():
            self._first_without_user = batch.place(rows[unknown.argmax()])
        self._parts.append((images[good], users[good], classes[good], geometry[good]))
        self._rows += len(rows)
        return rows

    def add_unmarked(self, image: str, user: str | None) -> None:
        names = self._images.repeat(image, 1), self._users.repeat(user, 1), self._classes.repeat(None, 1)
        self._parts.append((*names, self._no_marks(1)))
        self._rows += 1

    def _no_marks(self, rows: int) -> Floats:
        return np.full((rows, len(self._shape.columns)), np.nan)

    def finish(self, source: str, header: tuple[str, ...], lacks: dict[str, str]) -> MarkTable:
        self.numbers.check_decimal_sign()
        options = self._options
        images, users, classes, geometry = map(np.concatenate, zip(*self._parts, strict=True))
        geometry += 0.0  # Turns -0.0 into 0.0, for the hash's sake.
        image_names, images = self._images.sort(images)
        user_names, users = self._users.sort(users)
        class_names, classes = self._classes.sort(classes)
        groups: tuple[str, ...] = ()
        counts = None
        if self._of_experts and options.group_by:
            met = self._groups.met
            groups = tuple(met[each] for each in self._for_all(self._group_of, image_names, source, options.group_by))
        counted = options.count_column if self._of_experts else options.viewers_column
        if counted and counted not in lacks:
            counts = np.array(self._for_all(self._count_of, image_names, source, counted), np.int64)
        if self._has_classes and ((classes == NO_NAME) & ~np.isnan(geometry[:, 0])).any():
            raise InputError(f"Only some of the tables in {source} have the column {options.class_column!r}.")
        return MarkTable(
            source=source,
            image_names=image_names,
            user_names=user_names,
            class_names=class_names,
            images=images,
            users=users,
            classes=classes if self._has_classes else None,
            geometry=geometry,
            shape=self._shape,
            groups=groups,
            viewer_counts=None if self._of_experts else counts,
            object_counts=counts if self._of_experts else None,
            header=header,
            lacks=lacks,
            first_without_user=self._first_without_user,
        )

    def _for_all(self, found: _ValueOfImage, names: tuple[str, ...], source: str, column: str) -> list[int]:
        met = self._images.met
        value_of = {met[image]: value for image, value in found.values.items()}
        if lacking := [name for name in names if name not in value_of]:
            raise InputError(f"{source}: image {lacking[0]!r} has no value in the column {column!r}.")
        return [value_of[name] for name in names]

    def _two_groups(self, image: int, first: int, second: int) -> str:
        groups = self._groups.met
        return f"image {self._images.met[image]!r} is in two groups, {groups[first]!r} and {groups[second]!r}."

    def _two_counts(self, image: int, first: int, second: int) -> str:
        name = self._images.met[image]
        if self._of_experts:
            return f"image {name!r} has two counts, {first} and {second}. Keep one row for each image."
        return f"image {name!r} has two numbers of viewers, {first} and {second}."

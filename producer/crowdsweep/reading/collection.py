"""The one place where rows, of whatever format, are checked and become marks."""

from collections.abc import Callable
from statistics import mean
from typing import Any

import numpy as np

from crowdsweep.reading.cells import NO_NAME, Cells, Names, NumberReader
from crowdsweep.reading.layout import Layout, Request
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep_common.arrays import Flags, Integers
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.findings import note
from crowdsweep_common.log import log

# How programs write a missing value. Letter case counts here, as Nan and Na are people's names.
_NO_USER = ("NA", "<NA>", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None")


class _ValueOfImage:
    """A whole number that any of an image's rows may give, and on which they must agree."""

    def __init__(self, images: Names, conflict: Callable[[int, int], str]) -> None:
        self._images, self._conflict = images, conflict
        self._values: dict[int, int] = {}

    def add(self, cells: Cells, column: int, given: Flags, images: Integers, values: Any) -> None:
        rows = np.flatnonzero(given & (values >= 0))
        pairs = images[rows].astype(np.int64) << 32 | values[rows].astype(np.int64)
        rows = rows[np.sort(np.unique(pairs, return_index=True)[1])]
        for row, image, value in zip(rows.tolist(), images[rows].tolist(), map(int, values[rows]), strict=True):
            if self._values.get(image, value) != value:
                conflict = self._conflict(self._values[image], value)
                raise InputError(f"{cells.place(row, column)}: image {self._images.met[image]!r} {conflict}.")
            self._values[image] = value

    def of(self, names: tuple[str, ...], source: str, column: str) -> list[int]:
        values = [self._values.get(self._images.number_of[name], -1) for name in names]
        if -1 in values:
            raise InputError(f"{source}: image {names[values.index(-1)]!r} has no value in the column {column!r}.")
        return values


class _ExpertsCounts:
    """Each image has one count, or one from each of the experts that the rows name."""

    def __init__(self, images: Names) -> None:
        self._images, self._counts = images, dict[int, dict[int, int]]()

    def add(self, cells: Cells, column: int, given: Flags, images: Integers, users: Integers, values: Any) -> None:
        for row in np.flatnonzero(given).tolist():
            image, user, count = int(images[row]), int(users[row]), int(values[row])
            counts = self._counts.setdefault(image, {})
            if rivals := [other for other in counts if other == user or NO_NAME in (other, user)]:
                raise InputError(
                    f"{cells.place(row, column)}: image {self._images.met[image]!r} has two counts, "
                    f"{counts[rivals[0]]} and {count}. Keep one row for each image. Only `total` takes one from each "
                    "of several experts, named in the column `user`."
                )
            counts[user] = count

    def of(self, names: tuple[str, ...], source: str, column: str) -> list[float]:
        counts = [self._counts.get(self._images.number_of[name], {}) for name in names]
        if {} in counts:
            raise InputError(f"{source}: image {names[counts.index({})]!r} has no value in the column {column!r}.")
        return [mean(own.values()) for own in counts]  # Unlike NumPy's, this mean of one whole number is whole.


class Collection:
    def __init__(self, request: Request) -> None:
        self._request, self._shape = request, request.shape
        self.numbers = NumberReader(request.options.decimal)
        self._images, self._users, self._classes, self._groups = Names(), Names(_NO_USER), Names(["NA"]), Names()
        self._frames = Names(["NA"])
        self._group_of = _ValueOfImage(self._images, self._two_groups)
        self._viewers_of = _ValueOfImage(self._images, "has two numbers of viewers, {} and {}".format)
        self._count_of = _ExpertsCounts(self._images)
        self._carried = {name: Names(["NA"]) for name in request.carried}
        self._absent = set(request.carried)
        # The images, users, classes, geometry, scores and carried columns of the rows so far.
        self._parts: list[tuple[Any, ...]] = []
        self._has_classes = False
        self._first_without_user = self._first_repaired = ""
        self.rows = self._repaired = 0

    def add(self, cells: Cells, layout: Layout) -> Flags:
        """Gives the rows that are kept."""
        shape, images = self._shape, cells.names(layout.image, self._images)
        users, classes = cells.names(layout.user, self._users), cells.names(layout.label, self._classes)
        groups = cells.names(layout.group, self._groups)
        frames = cells.names(layout.frame, self._frames)
        carried = [cells.names(layout.carried.get(name), names) for name, names in self._carried.items()]
        self._absent -= layout.carried.keys()
        unmarked = np.isin(classes, self._of_blank_classes() if layout.label is not None else [])
        geometry, _, repaired = cells.marks(layout.geometry, layout.corners, shape, unmarked)
        marked = ~shape.is_blank(geometry)
        filled = marked | (images != NO_NAME) | (users != NO_NAME) | (classes != NO_NAME)
        if layout.count is not None:
            counts = cells.counts(layout.count)
            filled |= ~np.isnan(counts)
        if isinstance(layout.image, int):
            cells.note(filled & (images == NO_NAME), layout.image, "is blank, where the image's name should be")
        if layout.label is not None:
            self._has_classes, classes = True, np.where(marked, classes, NO_NAME)
        if layout.count is not None and self._request.of_experts:
            cells.note(filled & np.isnan(counts), layout.count, "is blank, where the image's count should be")
        scores = np.zeros(len(images), bool) if layout.score is None else cells.numbers(layout.score)
        if layout.score is not None:
            cells.note(marked & np.isnan(scores), layout.score, "is blank, where the mark's score should be")

        kept: Flags = cells.good() & filled
        if layout.group is not None:
            self._group_of.add(cells, layout.group, kept, images, groups)
        if layout.count is not None and self._request.of_experts:
            self._count_of.add(cells, layout.count, kept, images, users, counts)
        elif layout.count is not None:
            self._viewers_of.add(cells, layout.count, kept, images, counts)
        if (repaired := repaired & kept).any():
            self._repaired += int(repaired.sum())
            self._first_repaired = self._first_repaired or cells.place(int(repaired.argmax()))
        if not self._first_without_user and (unknown := kept & marked & (users == NO_NAME)).any():
            self._first_without_user = cells.place(int(unknown.argmax()))
        columns = images, users, classes, geometry, scores, np.where(marked, frames, NO_NAME), *carried
        self._keep(*(columns if kept.all() else (each[kept] for each in columns)))
        return kept

    def _of_blank_classes(self) -> list[int]:
        met = self._classes.number_of
        return [met[name] for name in self._request.options.blank_class if name in met]

    def add_unmarked(self, image: str, user: str | None) -> None:
        numbers = self._images.number_of[image.strip()], self._users.number_of[(user or "").strip()], NO_NAME
        images, users, classes = np.array(numbers, np.int32)[:, None]
        self._keep(images, users, classes, self._shape.blanks(1), [False], *[[NO_NAME]] * (1 + len(self._carried)))

    def _keep(self, *columns: Any) -> None:
        self._parts.append(columns)
        self.rows += len(columns[0])

    def finish(self, source: str, header: tuple[str, ...], lacks: dict[str, str]) -> MarkTable:
        self.numbers.check_decimal_sign()
        options, of_experts, of_counts = self._request.options, self._request.of_experts, self._request.count_column
        columns = map(np.concatenate, zip(*self._parts, strict=True))
        images, users, classes, geometry, scores, frames, *carried = columns
        frame_names, frames = self._frames.sort(frames)
        image_names, images = self._images.sort(images)
        user_names, users = self._users.sort(users)
        class_names, classes = self._classes.sort(classes)
        groups = self._group_of.of(image_names, source, options.group_by) if of_experts and options.group_by else []
        has_counts = of_counts and of_counts not in lacks
        count_of = self._count_of if of_experts else self._viewers_of
        counts = np.array(count_of.of(image_names, source, str(of_counts))) if has_counts else None
        if options.class_column and not of_experts and not self._has_classes:
            self._absent.add(options.class_column)
        if self._has_classes and (unclassed := int(((classes == NO_NAME) & ~self._shape.is_blank(geometry)).sum())):
            note(f"{source} has {counted(unclassed, 'mark')} without a class. Such a mark casts no vote for one.")
        if self._absent:
            raise InputError(f"{source} has no column {min(self._absent)!r}. Its columns are {name_some(header, 30)}.")
        if self._repaired:
            log.info(
                f"Repaired {counted(self._repaired, 'self-crossing outline')}. The first is in {self._first_repaired}."
            )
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
            scores=scores if options.score_column and not of_experts else None,
            frames=frames if len(frame_names) > 1 else None,
            carried={name: names.sort(own) for (name, names), own in zip(self._carried.items(), carried, strict=True)},
            groups=tuple(map(self._groups.met.__getitem__, groups)),
            viewer_counts=None if of_experts else counts,
            object_counts=counts if of_experts else None,
            blank_classes=self._classes.number_of.keys() & options.blank_class,
            header=header,
            lacks=lacks,
            first_without_user=self._first_without_user,
        )

    def _two_groups(self, first: int, second: int) -> str:
        return f"is in two groups, {self._groups.met[first]!r} and {self._groups.met[second]!r}"

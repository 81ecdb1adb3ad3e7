"""The one place where rows, of whatever format, are checked and become marks."""

from collections.abc import Callable, Mapping
from functools import partial
from statistics import mean
from typing import Any

import numpy as np

from crowdsweep.reading.cells import NO_NAME, Cells, Names, NumberReader
from crowdsweep.reading.image_names import name_of_plane
from crowdsweep.reading.layout import Layout, Request
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.findings import note

# How R writes a missing value.
MISSING = ("NA",)
# How programs write a missing user. Letter case counts here, as Nan and Na are people's names.
_MISSING_USER = ("NA", "<NA>", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None")
_NO_VALUE = -1


class _Column:
    """An array that grows in place, so that a large table is never in memory twice."""

    def __init__(self, blank: Any) -> None:
        """`blank` is an array of one row, which stands wherever no value is put."""
        self._blank = blank
        self._values = blank[:0].copy()
        self.is_used = False

    def put(self, start: int, values: Any) -> None:
        """Append these rows. In a folder, the tables before this one may have lacked the column."""
        self._grow(start)
        self._values.resize((start + len(values), *self._blank.shape[1:]), refcheck=False)
        self._values[start:] = values
        self.is_used = True

    def array(self, length: int) -> Any:
        """Of so many rows. It is valid until the next `put`."""
        self._grow(length)
        return self._values

    def _grow(self, length: int) -> None:
        filled = len(self._values)
        if filled < length:
            self._values.resize((length, *self._blank.shape[1:]), refcheck=False)
            self._values[filled:] = self._blank


class _NameColumn(_Column):
    """A column of text, as a number for each row."""

    def __init__(self, blanks: tuple[str, ...] = ()) -> None:
        super().__init__(np.array([NO_NAME], np.int32))
        self.names = Names(blanks)

    def sorted(self, length: int) -> tuple[tuple[str, ...], Integers]:
        """Call once, at the end: the names, and each row's place among them."""
        numbers = self.array(length)
        return self.names.sort(numbers), numbers


class _ValueOfImage:
    """A whole number that any of an image's rows may give, and on which they must agree."""

    def __init__(self, images: Names, conflict: Callable[[int, int], str]) -> None:
        """`conflict` says of an image that it has these two values."""
        self._images = images
        self._conflict = conflict
        self._values = _Column(np.array([_NO_VALUE]))

    def add(self, cells: Cells, column: int, kept: Flags, images: Integers, values: Floats | Integers) -> None:
        rows = np.flatnonzero(kept & (values >= 0))
        images = images[rows]
        given = values[rows].astype(np.int64)
        known = self._values.array(len(self._images.number_of))
        unknown = np.flatnonzero(known[images] == _NO_VALUE)
        new_images, firsts = np.unique(images[unknown], return_index=True)
        known[new_images] = given[unknown[firsts]]

        differing = np.flatnonzero(known[images] != given)
        if len(differing):
            at = differing[0]
            conflict = self._conflict(known[images[at]], given[at])
            raise InputError(f"{cells.place(rows[at], column)}: image {self._images.met[images[at]]!r} {conflict}.")

    def of(self, names: tuple[str, ...], source: str, column: str) -> Integers:
        numbers = [self._images.number_of[name] for name in names]
        values: Integers = self._values.array(len(self._images.number_of))[numbers]
        if (values == _NO_VALUE).any():
            raise InputError(f"{source}: image {names[values.argmin()]!r} has no value in the column {column!r}.")
        return values


class _ExpertsCounts:
    """Each image has one count, or one from each of the experts that the rows name."""

    def __init__(self, images: Names) -> None:
        self._images = images
        # By image, and then by expert.
        self._counts: dict[int, dict[int, int]] = {}

    def add(self, cells: Cells, column: int, kept: Flags, images: Integers, users: Integers, values: Floats) -> None:
        for row in np.flatnonzero(kept).tolist():
            user = int(users[row])
            counts = self._counts.setdefault(int(images[row]), {})
            rivals = [other for other in counts if other == user or NO_NAME in (other, user)]
            if rivals:
                raise InputError(
                    f"{cells.place(row, column)}: image {self._images.met[images[row]]!r} has two counts, "
                    f"{counts[rivals[0]]} and {int(values[row])}. Keep one row for each image. Only `total` takes one "
                    "from each of several experts, named in the column `user`."
                )
            counts[user] = int(values[row])

    def of(self, names: tuple[str, ...], source: str, column: str) -> Any:
        counts = [self._counts.get(self._images.number_of[name], {}) for name in names]
        if {} in counts:
            raise InputError(f"{source}: image {names[counts.index({})]!r} has no value in the column {column!r}.")
        return np.array([mean(own.values()) for own in counts])  # Unlike NumPy's, this mean of whole numbers is whole.


class Collection:
    """Gathers the batches of a source's tables into one `MarkTable`."""

    def __init__(self, request: Request, planes: dict[str, str]) -> None:
        """`planes` receives the name of each plane of a stack that is met, with the stack's."""
        self._request = request
        self._shape = request.shape
        self._planes = planes
        self.numbers = NumberReader(request.options.decimal)
        self.rows = 0

        self._images = _NameColumn()
        self._users = _NameColumn(_MISSING_USER)
        self._classes = _NameColumn(MISSING)
        self._frames = _NameColumn(MISSING)
        self._carried = {name: _NameColumn(MISSING) for name in request.carried}
        self._geometry = _Column(self._shape.blanks(1))
        self._scores = _Column(np.zeros(1))

        self._groups = Names()
        self._group_of = _ValueOfImage(self._images.names, partial(_in_two_groups, self._groups))
        self._viewers_of = _ValueOfImage(self._images.names, "has two numbers of viewers, {} and {}".format)
        self._count_of = _ExpertsCounts(self._images.names)

        self._repaired = 0
        self._first_repaired = ""
        self._first_without_user = ""

    def add(self, cells: Cells, layout: Layout) -> Flags:
        """Check a batch and keep its rows, but for bad and empty ones. Gives those that are kept."""
        images = self._images_of(cells, layout)
        users = cells.names(layout.user, self._users.names)
        filled = (images != NO_NAME) | (users != NO_NAME)
        columns: dict[_Column, Any] = {self._images: images, self._users: users}
        for name, column in layout.carried.items():
            columns[self._carried[name]] = cells.names(column, self._carried[name].names)

        unmarked = np.zeros_like(filled)
        if layout.label is not None:
            columns[self._classes] = cells.names(layout.label, self._classes.names)
            unmarked = np.isin(columns[self._classes], self._numbers_of_blank_classes())
            filled |= columns[self._classes] != NO_NAME
        if layout.frame is not None:
            columns[self._frames] = cells.names(layout.frame, self._frames.names)

        geometry, _, repaired = cells.marks(layout.geometry, layout.corners, self._shape, unmarked)
        if layout.counts_from_centres:
            geometry = self._shape.moved(geometry, np.array([0.5, 0.5]))
        columns[self._geometry] = geometry
        marked = ~self._shape.is_blank(geometry)
        filled |= marked
        for of_marks in columns.keys() & {self._classes, self._frames}:
            columns[of_marks][~marked] = NO_NAME
        if layout.score is not None:
            columns[self._scores] = cells.numbers(layout.score)
            is_unscored = marked & np.isnan(columns[self._scores])
            cells.note(is_unscored, layout.score, "is blank, where the mark's score should be")

        kept = self._check_rows(cells, layout, filled, images, users)
        self._note_firsts(cells, repaired=repaired & kept, without_user=kept & marked & (users == NO_NAME))
        if not kept.all():
            columns = {column: values[kept] for column, values in columns.items()}
        self._keep(columns)
        return kept

    def add_unmarked(self, image: str, user: str | None) -> None:
        """A row that says only that this user saw this image."""
        image_number = self._images.names.number_of[image.strip()]
        user_number = self._users.names.number_of[(user or "").strip()]
        self._keep({self._images: [image_number], self._users: [user_number]})

    def has_image(self, name: str) -> bool:
        return name in self._images.names.number_of

    def _keep(self, columns: Mapping[_Column, Any]) -> None:
        for column, values in columns.items():
            column.put(self.rows, values)
        self.rows += len(columns[self._images])

    def _images_of(self, cells: Cells, layout: Layout) -> Integers:
        """Each plane of a stack is an image."""
        if not layout.planes:
            return cells.names(layout.image, self._images.names)
        stack = str(layout.image).strip()
        from_one = np.column_stack([cells.counts(column) for column in layout.planes.values()])
        from_zero = np.nan_to_num(from_one - 1).clip(0, 2**31).astype(np.int64)
        planes, plane_of_row = np.unique(from_zero, axis=0, return_inverse=True)
        names = [name_of_plane(stack, **dict(zip(layout.planes, plane, strict=True))) for plane in planes.tolist()]
        self._planes.update(dict.fromkeys(names, stack))
        numbers = np.array([self._images.names.number_of[name] for name in names], np.int32)
        return numbers[plane_of_row.ravel()]

    def _numbers_of_blank_classes(self) -> list[int]:
        number_of = self._classes.names.number_of
        return [number_of[name] for name in self._request.options.blank_class if name in number_of]

    def _check_rows(self, cells: Cells, layout: Layout, filled: Flags, images: Integers, users: Integers) -> Flags:
        """Read what the rows say of whole images, and give the rows to keep."""
        of_experts = self._request.of_experts
        if layout.count is not None:
            counts = cells.counts(layout.count)
            filled = filled | ~np.isnan(counts)
        if isinstance(layout.image, int):
            cells.note(filled & (images == NO_NAME), layout.image, "is blank, where the image's name should be")
        if layout.count is not None and of_experts:
            cells.note(filled & np.isnan(counts), layout.count, "is blank, where the image's count should be")
        if layout.group is not None:
            groups = cells.names(layout.group, self._groups)

        kept = cells.good() & filled
        if layout.group is not None:
            self._group_of.add(cells, layout.group, kept, images, groups)
        if layout.count is not None and of_experts:
            self._count_of.add(cells, layout.count, kept, images, users, counts)
        elif layout.count is not None:
            self._viewers_of.add(cells, layout.count, kept, images, counts)
        return kept

    def _note_firsts(self, cells: Cells, repaired: Flags, without_user: Flags) -> None:
        self._repaired += int(np.count_nonzero(repaired))
        if self._repaired and not self._first_repaired:
            self._first_repaired = cells.place(int(repaired.argmax()))
        if not self._first_without_user and without_user.any():
            self._first_without_user = cells.place(int(without_user.argmax()))

    def finish(self, source: str, header: tuple[str, ...], lacks: dict[str, str]) -> MarkTable:
        request = self._request
        options = request.options
        self.numbers.check_decimal_sign()
        self._require_columns(source, header)
        if self._repaired:
            outlines = counted(self._repaired, "self-crossing outline")
            note(f"Repaired {outlines}. The first is in {self._first_repaired}.")

        image_names, images = self._images.sorted(self.rows)
        user_names, users = self._users.sorted(self.rows)
        class_names: tuple[str, ...] = ()
        classes = frames = viewer_counts = object_counts = None
        groups: list[str] = []
        if self._classes.is_used:
            class_names, classes = self._classes.sorted(self.rows)
        if len(self._frames.names.met) > 1:
            frame_names, frame_of_row = self._frames.sorted(self.rows)
            frames = frame_of_row if len(frame_names) > 1 else None
        if request.of_experts and options.group_by:
            groups = self._groups.of_numbers(self._group_of.of(image_names, source, options.group_by))
        if request.of_experts and options.count_column:
            object_counts = self._count_of.of(image_names, source, options.count_column)
        if not request.of_experts and options.viewers_column and options.viewers_column not in lacks:
            viewer_counts = self._viewers_of.of(image_names, source, options.viewers_column)

        geometry = self._geometry.array(self.rows)
        return MarkTable(
            source=source,
            image_names=image_names,
            user_names=user_names,
            class_names=class_names,
            images=images,
            users=users,
            classes=classes,
            geometry=geometry,
            marked=~self._shape.is_blank(geometry),
            shape=self._shape,
            scores=self._scores.array(self.rows) if options.score_column and not request.of_experts else None,
            frames=frames,
            carried={name: column.sorted(self.rows) for name, column in self._carried.items()},
            groups=tuple(groups),
            viewer_counts=viewer_counts,
            object_counts=object_counts,
            blank_classes=self._classes.names.number_of.keys() & options.blank_class,
            header=header,
            lacks=lacks,
            first_without_user=self._first_without_user,
        )

    def _require_columns(self, source: str, header: tuple[str, ...]) -> None:
        """These columns may be missing from some tables of a folder, but not from all."""
        needed: dict[str, _Column] = dict(self._carried)
        class_column = self._request.options.class_column
        if class_column and not self._request.of_experts:
            needed[class_column] = self._classes
        for name, column in needed.items():
            if not column.is_used:
                raise InputError(f"{source} has no column {name!r}. Its columns are {name_some(header, 30)}.")


def _in_two_groups(groups: Names, first: int, second: int) -> str:
    """As a method, it would make a cycle of references, which keeps the columns in memory long after their use."""
    return f"is in two groups, {groups.met[first]!r} and {groups.met[second]!r}"

"""Marks as the rows of their table, and how they are put in the order of their images."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from crowdsweep.reading.cells import NO_NAME
from crowdsweep.reading.notes import ImageFacts
from crowdsweep.writing.coco import CocoIds
from crowdsweep_common.arrays import Flags, Floats, Integers, starts_of
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.shape import MAX_COORDINATE, Geometry, Shape
from crowdsweep_common.study.marks import UNKNOWN_USER, Marks, Viewers

# To sort by two numbers at once, each pair is packed into 64 bits. NumPy sorts those in place, and far faster than
# it finds an order.
_LOW_BITS = 32


@dataclass(frozen=True, eq=False)
class MarkTable:
    """The rows of a table, in file order. A row that marks nothing has the shape's blank."""

    source: str
    # Sorted; `images`, `users` and `classes` point into them, and have -1 for a blank.
    image_names: tuple[str, ...]
    user_names: tuple[str, ...]
    class_names: tuple[str, ...]
    images: Integers
    users: Integers
    # None without a class column.
    classes: Integers | None
    geometry: Geometry
    # Whether each row marks something.
    marked: Flags
    shape: Shape
    # With --score-column, a number for each row that marks something.
    scores: Floats | None
    # Where the column `frame` has several values, each row's place among them.
    frames: Integers | None
    # For each further column that was asked for: its sorted values, and each row's place among them.
    carried: dict[str, tuple[tuple[str, ...], Integers]]
    # Each image's value in the column of --group-by, --viewers-column and --count-column, if one was named.
    groups: tuple[str, ...]
    viewer_counts: Integers | None
    # Under `Request.mean_counts` these may have fractions.
    object_counts: Integers | None
    # Those of --blank-class that some row has.
    blank_classes: set[str]
    header: tuple[str, ...]
    # Columns that an option names and this table lacks, with what is read in their place.
    lacks: dict[str, str]
    # The file and line of the first mark that has no user, if any.
    first_without_user: str
    # With `keep_columns`, the columns that were not read, with a value for each row.
    other_columns: dict[str, Any] = field(default_factory=dict)
    # The ids and sizes in the COCO files that were read, if any.
    coco: CocoIds = field(default_factory=CocoIds)
    # What a tool's files say of the images, such as their sizes.
    facts: ImageFacts = field(default_factory=ImageFacts)

    @cached_property
    def viewers(self) -> Viewers:
        """Everyone who has a row on an image saw it."""
        # One row is enough of each run by the same user on the same image.
        rows = (_differs_from_last(self.images) | _differs_from_last(self.users)) & (self.users != UNKNOWN_USER)
        pairs = _sorted_pairs(self.images[rows], self.users[rows])
        pairs = pairs[_differs_from_last(pairs)]
        starts = _starts_among(pairs, len(self.image_names))
        counts = np.diff(starts) if self.viewer_counts is None else self.viewer_counts
        return Viewers(starts, pairs.astype(np.int32), counts)

    @cached_property
    def grouped_rows(self) -> Integers:
        """The row of the table for each row of `by_image()`."""
        return self._order_by_image()[1].astype(np.int32)

    def by_image(self) -> Marks:
        """The marks without the blank rows. If the table is in that order already, they share its arrays."""
        viewers = self.viewers  # First, while the most memory is free.
        if self.marked.all() and (self.images[:-1] <= self.images[1:]).all():
            starts: Integers = np.searchsorted(self.images, np.arange(len(self.image_names) + 1, dtype=np.int32))
            rows = None
        else:
            starts, rows = self._order_by_image()

        def arranged(column: Any) -> Any:
            if column is None or rows is None:
                return column
            return column.take(rows, axis=0)

        return Marks(
            names=self.image_names,
            starts=starts,
            geometry=arranged(self.geometry),
            users=arranged(self.users),
            viewers=viewers,
            shape=self.shape,
            classes=arranged(self.classes),
            user_names=self.user_names,
            class_names=self.class_names,
            scores=arranged(self.scores),
            frames=arranged(self.frames),
        )

    def _order_by_image(self) -> tuple[Integers, Integers]:
        """Where each image's marks start, and the rows of those marks, with each image's in file order."""
        marked = self.marked
        rows = np.arange(len(marked), dtype=np.int32)
        pairs = _sorted_pairs(self.images[marked], rows[marked])
        starts = _starts_among(pairs, len(self.image_names))
        pairs &= 2**_LOW_BITS - 1
        return starts, pairs

    def only(self, class_name: str | None) -> "MarkTable":
        """With the marks of the other classes as blank rows, so that those who made them stay viewers."""
        if class_name is None or self.classes is None:
            return self
        is_the_class = np.array([*(name == class_name for name in self.class_names), False])
        kept = is_the_class[self.classes]
        return replace(
            self,
            geometry=np.where(kept[:, None], self.geometry, self.shape.blanks(1)),
            marked=self.marked & kept,
            classes=np.where(kept, np.int32(0), np.int32(NO_NAME)),
            class_names=(class_name,),
        )

    def without_marks(self) -> "MarkTable":
        """For one who has `by_image()`, and should not hold a large study twice. The rest still has every row."""
        return replace(self.without_classes(), geometry=self.shape.blanks(0), scores=None, frames=None)

    def split(self) -> tuple[Marks, "MarkTable"]:
        """The marks, and what else the table holds. The caller then need not keep this table."""
        return self.by_image(), self.without_marks()

    def without_classes(self) -> "MarkTable":
        return replace(self, classes=None, class_names=())

    def as_points(self) -> "MarkTable":
        """With each mark's centre in its place."""
        marked = self.marked
        centres = POINT.blanks(len(marked))
        centres[marked] = self.shape.centres(self.geometry[marked])
        return replace(self, geometry=centres, shape=POINT)

    def renamed(self, new_names: Mapping[str, str]) -> "MarkTable":
        """With other names for some images. Those that then share a name are one image."""
        names = [new_names.get(name, name) for name in self.image_names]
        image_names = sorted(set(names))
        number_of = {name: number for number, name in enumerate(image_names)}
        numbers = np.array([number_of[name] for name in names], np.int32)
        _, firsts = np.unique(numbers, return_index=True)

        def of_new_images(values: Any, plural: str) -> Any:
            if values is None or not len(values):
                return values
            values = np.asarray(values)
            differing = np.flatnonzero(values != values[firsts][numbers])
            if len(differing):
                raise InputError(f"{self.source}: the files of the image {names[differing[0]]!r} give two {plural}.")
            return values[firsts]

        return replace(
            self,
            image_names=tuple(image_names),
            images=numbers[self.images],
            groups=tuple(map(str, of_new_images(self.groups, "groups"))),
            viewer_counts=of_new_images(self.viewer_counts, "numbers of viewers"),
            object_counts=of_new_images(self.object_counts, "counts"),
        )

    def with_stand_ins(self) -> "MarkTable":
        """With a user for every mark, where the table names one for only some.

        A mark without a user is nobody else's. But each cannot be one more viewer, or a deleted account's 50 marks
        would outvote everyone. So an image gets as many stand-ins as it would take to make those marks at the rate of
        its known viewers. The marks are dealt to them from left to right, so that those on one object differ.
        """
        marked = self.marked
        is_known = self.users != UNKNOWN_USER
        rows = np.flatnonzero(marked & ~is_known)
        x, y = self.shape.centres(self.geometry[rows]).T
        rows = rows[np.lexsort((y, x, self.images[rows]))]
        images = self.images[rows]

        unknown_marks = np.bincount(images, minlength=len(self.image_names))
        known_marks = np.bincount(self.images[marked & is_known], minlength=len(self.image_names))
        known_viewers = np.diff(self.viewers.starts)
        usual_rate = known_marks.sum() / known_viewers.sum()
        rate = np.where(known_marks > 0, known_marks / np.maximum(known_viewers, 1), usual_rate)
        stand_ins = np.round(unknown_marks / np.maximum(rate, 1)).astype(np.int64)
        viewer_counts = self.viewer_counts
        if viewer_counts is not None:
            stand_ins = np.minimum(stand_ins, viewer_counts - known_viewers)
            viewer_counts = np.maximum(viewer_counts, known_viewers + (unknown_marks > 0))
        place_on_image = np.arange(len(rows)) - starts_of(unknown_marks)[images]
        stand_in_of_row = place_on_image % np.maximum(stand_ins, 1)[images]

        prefix = "unknown"
        while any(name.startswith(f"{prefix} ") for name in self.user_names):
            prefix += "_"
        names = [*self.user_names, *(f"{prefix} {number + 1}" for number in range(stand_in_of_row.max() + 1))]
        place_of = {name: place for place, name in enumerate(sorted(names))}
        places = np.array([*(place_of[name] for name in names), UNKNOWN_USER], np.int32)
        users = places[self.users]
        users[rows] = places[len(self.user_names) + stand_in_of_row]
        return replace(self, users=users, user_names=tuple(place_of), viewer_counts=viewer_counts)

    def shifted(self, shift: tuple[float, float] | None) -> "MarkTable":
        if shift is None:
            return self
        moved = self.shape.moved(self.geometry, np.array(shift))
        # An outline that rounding has flattened has no centre.
        is_within_limit = (np.abs(self.shape.centres(moved)) <= MAX_COORDINATE).all(axis=1)
        if (self.marked & ~is_within_limit).any():
            raise InputError(
                f"--shift {shift[0]:g},{shift[1]:g} is too large for {self.source}: it takes a mark past the limit of "
                f"{MAX_COORDINATE:g}, or so far that rounding leaves nothing of it."
            )
        return replace(self, geometry=moved)


def _differs_from_last(values: Integers) -> Flags:
    differs = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=differs[1:])
    return differs


def _sorted_pairs(images: Integers, seconds: Integers) -> Integers:
    """Each image's number in the high bits and its second number in the low ones, in rising order."""
    pairs = images.astype(np.int64)
    pairs <<= _LOW_BITS
    pairs |= seconds
    if not (pairs[:-1] <= pairs[1:]).all():
        pairs.sort()
    return pairs


def _starts_among(pairs: Integers, image_count: int) -> Integers:
    return np.searchsorted(pairs, np.arange(image_count + 1) << _LOW_BITS)

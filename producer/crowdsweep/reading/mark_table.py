"""Marks as the rows of their table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from crowdsweep.reading.cells import NO_NAME
from crowdsweep.writing.coco import CocoIds
from crowdsweep_common.arrays import Flags, Floats, Integers, starts_of
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.shape import MAX_COORDINATE, Geometry, Shape
from crowdsweep_common.study.marks import Marks, Viewers


@dataclass(frozen=True, eq=False)
class MarkTable:
    """The rows of a table, in file order. A row that marks nothing has the shape's blank."""

    source: str
    # Sorted; `images`, `users` and `classes` point into them.
    image_names: tuple[str, ...]
    user_names: tuple[str, ...]
    class_names: tuple[str, ...]
    images: Integers
    users: Integers
    # None without a class column.
    classes: Integers | None
    geometry: Geometry
    shape: Shape
    # With --score-column, a number for each row that marks something.
    scores: Floats | None
    # Where the column `frame` has several values, each row's place among them, or -1 if blank.
    frames: Integers | None
    # For each further column that was asked for: its sorted values, and each row's place among them, or -1 if blank.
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

    @cached_property
    def viewers(self) -> Viewers:
        listed = Viewers.of_rows(self.images, self.users, len(self.image_names))
        return listed if self.viewer_counts is None else replace(listed, counts=self.viewer_counts)

    @property
    def marked(self) -> Flags:
        return ~self.shape.is_blank(self.geometry)

    @cached_property
    def grouped_rows(self) -> Integers:
        """The row of the table for each row of `by_image()`."""
        marked = np.flatnonzero(self.marked)
        # NumPy sorts 16 bits or fewer in linear time.
        images = self.images.astype(np.min_scalar_type(len(self.image_names)))
        return marked[np.argsort(images[marked], kind="stable")]

    def by_image(self) -> Marks:
        rows, images = self.grouped_rows, len(self.image_names)
        return Marks(
            names=self.image_names,
            starts=starts_of(np.bincount(self.images[rows], minlength=images)),
            geometry=self.geometry.take(rows, axis=0),
            users=self.users[rows],
            viewers=self.viewers,
            shape=self.shape,
            classes=None if self.classes is None else self.classes[rows],
            user_names=self.user_names,
            class_names=self.class_names,
            scores=None if self.scores is None else self.scores[rows].astype(float),
            frames=None if self.frames is None else self.frames[rows],
        )

    def only(self, class_name: str | None) -> "MarkTable":
        """With the marks of the other classes as blank rows, so that those who made them stay viewers."""
        if class_name is None or self.classes is None:
            return self
        kept = np.array([*(name == class_name for name in self.class_names), False])[self.classes]
        return replace(
            self,
            geometry=np.where(kept[:, None], self.geometry, self.shape.blanks(1)),
            classes=np.where(kept, 0, NO_NAME).astype(np.int32),
            class_names=(class_name,),
        )

    def renamed(self, names: Sequence[str]) -> "MarkTable":
        """An expert's table, with these names in the place of `image_names`."""
        order = sorted(range(len(names)), key=names.__getitem__)
        return replace(
            self,
            image_names=tuple(sorted(names)),
            images=np.argsort(order).astype(np.int32)[self.images],
            groups=self.groups and tuple(self.groups[image] for image in order),
            object_counts=None if self.object_counts is None else self.object_counts[order],
        )

    def shifted(self, shift: tuple[float, float] | None) -> "MarkTable":
        if shift is None:
            return self
        moved = self.shape.moved(self.geometry, np.array(shift))
        # An outline that rounding has flattened has no centre.
        if not (np.abs(self.shape.centres(moved[self.marked])) <= MAX_COORDINATE).all():
            raise InputError(
                f"--shift {shift[0]:g},{shift[1]:g} is too large for {self.source}: it takes a mark past the limit of "
                f"{MAX_COORDINATE:g}, or so far that rounding leaves nothing of it."
            )
        return replace(self, geometry=moved)

"""Marks in memory, grouped by image."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdsweep_common.arrays import Floats, Integers

UNKNOWN_USER = -1


@dataclass(frozen=True, eq=False)
class Marks:
    """Images in the order of their sorted names; within an image, marks in file order."""

    names: tuple[str, ...]
    # Image i has the rows starts[i]:starts[i + 1] of `xy` and `users`.
    starts: Integers
    xy: Floats
    users: Integers

    @cached_property
    def sizes(self) -> Integers:
        return np.diff(self.starts)

    @cached_property
    def volunteer_count(self) -> int:
        """Distinct users with a mark; 0 if users are not known."""
        return int(np.count_nonzero(np.bincount(self.users[self.users != UNKNOWN_USER])))

    def image_of_mark(self) -> Integers:
        return np.repeat(np.arange(len(self.names)), self.sizes)

    def rows(self, image: int) -> slice:
        return slice(self.starts[image], self.starts[image + 1])

    def points(self, image: int) -> Floats:
        return self.xy[self.rows(image)]

    def within_image(self, rows: Integers) -> Integers:
        """The same rows, each counted from the start of its own image."""
        return (rows - np.repeat(self.starts[:-1], self.sizes)[rows]).astype(np.uint32)

    def order_by(self, values: Floats | Integers) -> Integers:
        """For each image in turn, the order of its marks by rising value."""
        order = np.empty(len(values), np.uint32)
        for image in range(len(self.names)):
            rows = self.rows(image)
            order[rows] = values[rows].argsort()
        return order

    def select(self, names: Sequence[str]) -> "Marks":
        """These images, given in sorted order. One that is unknown has no marks."""
        size_of, wanted = dict(zip(self.names, self.sizes.tolist(), strict=True)), set(names)
        kept = np.repeat([name in wanted for name in self.names], self.sizes)
        starts = np.cumsum([0, *(size_of.get(name, 0) for name in names)], dtype=np.int64)
        return Marks(tuple(names), starts, self.xy[kept], self.users[kept])

    @cached_property
    def content_hash(self) -> str:
        """The same for the same marks, however their file was saved. Stored in sweep folders."""
        digest = hashlib.sha256(json.dumps(self.names).encode())
        for array, layout in ((self.starts, "<i8"), (self.xy, "<f8"), (self.users, "<i4")):
            digest.update(np.ascontiguousarray(array, layout).ravel().data)
        return digest.hexdigest()

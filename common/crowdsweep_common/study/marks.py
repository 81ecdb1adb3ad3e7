"""Marks in memory, grouped by image."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, run_of_item, starts_of, take_runs
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.shape import Geometry, Shape

# Who saw which image, whether or not they marked anything on it.

UNKNOWN_USER = -1


@dataclass(frozen=True, eq=False)
class Viewers:
    # Image i was seen by users[starts[i]:starts[i + 1]], in rising order.
    starts: Integers
    users: Integers
    # How many saw each image: those listed, unless --viewers-column says that there were more. 0 if unknown.
    counts: Integers

    @classmethod
    def of_rows(cls, images: Integers, users: Integers, image_count: int) -> "Viewers":
        """From the image and the user of each row of a table."""
        known, span = users != UNKNOWN_USER, int(users.max(initial=0)) + 1
        pairs = np.sort(images[known].astype(np.int64) * span + users[known])
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        counts = np.bincount(pairs // span, minlength=image_count)
        return cls(starts_of(counts), (pairs % span).astype(np.int32), counts)

    @classmethod
    def unknown(cls, image_count: int) -> "Viewers":
        return cls.of_rows(np.empty(0, np.int32), np.empty(0, np.int32), image_count)

    def of_image(self, image: int) -> Integers:
        return self.users[self.starts[image] : self.starts[image + 1]]

    def take(self, images: Integers) -> "Viewers":
        """Image -1 has no viewers."""
        starts, rows = take_runs(self.starts, images)
        return Viewers(starts, self.users[rows], np.append(self.counts, 0)[images])


_NO_NUMBERS = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Marks:
    """Images in the order of their sorted names; within an image, marks in file order."""

    names: tuple[str, ...]
    # Image i has the rows starts[i]:starts[i + 1] of `geometry`, `users` and `classes`.
    starts: Integers
    geometry: Geometry
    users: Integers
    viewers: Viewers
    shape: Shape = POINT
    # None without --class-column.
    classes: Integers | None = None
    # Sorted; `users` and `classes` point into them.
    user_names: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()
    # None without --score-column.
    scores: Floats | None = None
    # Where an image was shown as several frames: a number that two marks share if they are on the same one.
    frames: Integers | None = None

    def __len__(self) -> int:
        return len(self.geometry)

    @cached_property
    def xy(self) -> Floats:
        return self.shape.centres(self.geometry)

    @cached_property
    def sizes(self) -> Integers:
        return np.diff(self.starts)

    @cached_property
    def volunteer_count(self) -> int:
        """Distinct users with a mark; 0 if users are not known."""
        return int(np.count_nonzero(np.bincount(self.users[self.users != UNKNOWN_USER])))

    @cached_property
    def without_user(self) -> int:
        return int(np.count_nonzero(self.users == UNKNOWN_USER))

    @property
    def users_are_known(self) -> bool:
        return bool(self.user_names) and not self.without_user

    def image_of_mark(self) -> Integers:
        return run_of_item(self.starts)

    def rows(self, image: int) -> slice:
        return slice(self.starts[image], self.starts[image + 1])

    def of_image(self, image: int) -> Geometry:
        return self.geometry[self.rows(image)]

    def within_image(self, rows: Integers) -> Integers:
        """The same rows, each counted from the start of its own image."""
        return (rows - np.repeat(self.starts[:-1], self.sizes)[rows]).astype(np.uint32)

    def order_by(self, values: Floats | Integers) -> Integers:
        """For each image in turn, the order of its marks by rising value. Equal values come in any order."""
        order = np.empty(len(values), np.uint32)
        for image in range(len(self.names)):
            rows = self.rows(image)
            order[rows] = values[rows].argsort()
        return order

    @cached_property
    def by_user(self) -> Integers:
        """`order_by` the users, with each user's marks in file order."""
        key = self.image_of_mark() * (int(self.users.max(initial=0)) + 2) + self.users
        return self.within_image(np.argsort(key, kind="stable"))

    @cached_property
    def voters(self) -> Integers:
        """Each mark's user or, where that is unknown, a number that no other mark has."""
        return np.where(self.users == UNKNOWN_USER, self.users.max(initial=0) + 1 + np.arange(len(self)), self.users)

    @cached_property
    def by_class(self) -> Integers:
        """`order_by` the classes."""
        assert self.classes is not None
        return self.within_image(np.lexsort((self.classes, self.image_of_mark())))

    @cached_property
    def by_voter(self) -> Integers:
        """`order_by` the voters, and then the classes."""
        assert self.classes is not None
        return self.within_image(np.lexsort((self.classes, self.voters, self.image_of_mark())))

    def select(self, names: Sequence[str]) -> "Marks":
        """These images, given in sorted order. One that is unknown has no marks."""
        number_of = {name: image for image, name in enumerate(self.names)}
        images = np.array([number_of.get(name, -1) for name in names], np.int64)
        return self._rearranged(tuple(names), images, *take_runs(self.starts, images))

    def take(self, images: Integers) -> "Marks":
        """These images, in any order and any number of times."""
        names = tuple(self.names[image] for image in images.tolist())
        return self._rearranged(names, images, *take_runs(self.starts, images))

    def keeping(self, kept: Flags) -> "Marks":
        """These marks, on the same images with the same viewers."""
        images = np.arange(len(self.names))
        return self._rearranged(self.names, images, starts_of(kept)[self.starts], np.flatnonzero(kept))

    def pooled(self, *, with_classes: bool) -> "Marks":
        """The same marks, as if by one person."""
        users, viewers = np.full_like(self.users, UNKNOWN_USER), Viewers.unknown(len(self.names))
        classes = self.classes if with_classes else None
        return replace(self, users=users, viewers=viewers, user_names=(), classes=classes)

    def split(
        self, keys: Integers, empty_images: Integers = _NO_NUMBERS, empty_keys: Integers = _NO_NUMBERS
    ) -> "Parts":
        """A part for each image and key of a mark, and for each pair that is given even if it has no mark."""
        span = int(max(keys.max(initial=0), empty_keys.max(initial=0))) + 2
        of_mark = self.image_of_mark() * span + keys + 1
        parts = np.union1d(of_mark, empty_images * span + empty_keys + 1)
        starts = starts_of(np.bincount(np.searchsorted(parts, of_mark), minlength=len(parts)))
        images, rows = parts // span, np.argsort(of_mark, kind="stable")
        names = tuple(self.names[image] for image in images.tolist())
        return Parts(self._rearranged(names, images, starts, rows), images, parts % span - 1, rows)

    def _rearranged(self, names: tuple[str, ...], images: Integers, starts: Integers, rows: Integers) -> "Marks":
        return replace(
            self,
            names=names,
            starts=starts,
            geometry=self.geometry[rows],
            users=self.users[rows],
            viewers=self.viewers.take(images),
            classes=None if self.classes is None else self.classes[rows],
            scores=None if self.scores is None else self.scores[rows],
            frames=None if self.frames is None else self.frames[rows],
        )

    @cached_property
    def content_hash(self) -> str:
        """The same for the same marks, however their file was saved. Stored in sweep folders."""
        digest = hashlib.sha256(json.dumps(self.names).encode())
        for array in (np.asarray(self.starts, "<i8"), self.shape.packed(self.geometry), np.asarray(self.users, "<i4")):
            digest.update(array.ravel().data)
        if self.classes is not None:
            digest.update(np.ascontiguousarray(self.classes, "<i4").data)
        if self.scores is not None:
            digest.update(np.ascontiguousarray(self.scores, "<f8").data)
        if self.frames is not None:
            digest.update(b"frames")
            digest.update(np.ascontiguousarray(self.frames, "<i4").data)
        return digest.hexdigest()


class Parts(NamedTuple):
    """Marks split within their images, by expert or by class."""

    # Each part stands as an image of its own.
    marks: Marks
    # For each part, its image, and its user or class. Both rise.
    images: Integers
    keys: Integers
    # For each of `marks`, its row before the split.
    rows: Integers

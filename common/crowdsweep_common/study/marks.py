"""Marks in memory, grouped by image, and the viewers who saw each image."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, run_of_item, starts_of, take_runs
from crowdsweep_common.lazy import lazy
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.shape import Geometry, Shape

# The user, and the class, of a mark whose cell is blank.
UNKNOWN_USER = -1
NO_CLASS = -1

_EMPTY = np.zeros(0, np.int32)


@dataclass(frozen=True, eq=False)
class Viewers:
    """Who saw which image, whether or not they marked anything on it."""

    # Image i was seen by users[starts[i]:starts[i + 1]], in rising order.
    starts: Integers
    users: Integers
    # How many saw each image: those listed, unless --viewers-column says that there were more. 0 if unknown.
    counts: Integers

    @classmethod
    def of_rows(cls, images: Integers, users: Integers, image_count: int) -> "Viewers":
        """From the image and the user of each row of a table."""
        known = users != UNKNOWN_USER
        user_count = int(users.max(initial=0)) + 1
        pairs = np.sort(images[known].astype(np.int64) * user_count + users[known])
        distinct = pairs[np.diff(pairs, prepend=-1) != 0]
        counts = np.bincount(distinct // user_count, minlength=image_count)
        return cls(starts_of(counts), (distinct % user_count).astype(np.int32), counts)

    @classmethod
    def unknown(cls, image_count: int) -> "Viewers":
        return cls.of_rows(_EMPTY, _EMPTY, image_count)

    def of_image(self, image: int) -> Integers:
        return self.users[self.starts[image] : self.starts[image + 1]]

    def take(self, images: Integers) -> "Viewers":
        """The viewers of these images. Image -1 has none."""
        starts, rows = take_runs(self.starts, images)
        return Viewers(starts, self.users[rows], np.append(self.counts, 0)[images])

    def batch(self, first: int, end: int) -> "Viewers":
        """The viewers of the images first:end, without a copy."""
        starts = self.starts[first : end + 1]
        return Viewers(starts - starts[0], self.users[starts[0] : starts[-1]], self.counts[first:end])


@dataclass(frozen=True, eq=False)
class Marks:
    """One table's marks, as columns. Images come in the order of their sorted names, and their marks in file order."""

    names: tuple[str, ...]
    # Image i has the rows starts[i]:starts[i + 1] of `geometry`, `users`, `classes`, `scores` and `frames`.
    starts: Integers
    geometry: Geometry
    users: Integers
    viewers: Viewers
    shape: Shape = POINT
    # None where classes play no part.
    classes: Integers | None = None
    # Sorted. `users` and `classes` are places in them, or else UNKNOWN_USER and NO_CLASS.
    user_names: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()
    # None without --score-column.
    scores: Floats | None = None
    # Where an image was shown as several frames: a number that two marks share if they are on the same one.
    frames: Integers | None = None

    def __len__(self) -> int:
        return len(self.geometry)

    @lazy
    def xy(self) -> Floats:
        """The centre of each mark."""
        return self.shape.centres(self.geometry)

    @lazy
    def sizes(self) -> Integers:
        """The number of marks on each image."""
        return np.diff(self.starts)

    @cached_property
    def volunteer_count(self) -> int:
        """The number of distinct users with a mark; 0 if users are not known."""
        has_marked = np.zeros(int(self.users.max(initial=0)) + 2, bool)
        has_marked[self.users] = True  # UNKNOWN_USER falls on the spare last entry.
        return int(np.count_nonzero(has_marked[:-1]))

    @lazy
    def without_user(self) -> int:
        """The number of marks whose user is unknown."""
        return int(np.count_nonzero(self.users == UNKNOWN_USER))

    @property
    def users_are_known(self) -> bool:
        return bool(self.user_names) and not self.without_user

    @lazy
    def voters(self) -> Integers:
        """Each mark's user or, where that is unknown, a number that no other mark has."""
        unused_numbers = self.users.max(initial=0) + 1 + np.arange(len(self))
        return np.where(self.users == UNKNOWN_USER, unused_numbers, self.users)

    @cached_property
    def content_hash(self) -> str:
        """The same for the same marks, however their file was saved. Sweep folders store it."""
        digest = hashlib.sha256(json.dumps(self.names).encode())
        digest.update(np.ascontiguousarray(self.starts, "<i8").data)
        digest.update(self.shape.packed(self.geometry).ravel().data)
        digest.update(np.ascontiguousarray(self.users, "<i4").data)
        if self.classes is not None:
            digest.update(np.ascontiguousarray(self.classes, "<i4").data)
        if self.scores is not None:
            digest.update(np.ascontiguousarray(self.scores, "<f8").data)
        if self.frames is not None:
            digest.update(b"frames")
            digest.update(np.ascontiguousarray(self.frames, "<i4").data)
        return digest.hexdigest()

    # Marks and their images

    def image_of_mark(self) -> Integers:
        return run_of_item(self.starts)

    def rows(self, image: int) -> slice:
        return slice(self.starts[image], self.starts[image + 1])

    def of_image(self, image: int) -> Geometry:
        return self.geometry[self.rows(image)]

    def within_image(self, rows: Integers) -> Integers:
        """The same rows, each counted from the start of its own image."""
        image_starts = np.repeat(self.starts[:-1], self.sizes)
        return (rows - image_starts[rows]).astype(np.uint32)

    # Orders in which kernels go through an image's marks. Each has, for each image in turn, places within that image.

    def order_by(self, values: Floats | Integers) -> Integers:
        """By rising value. Equal values come in any order."""
        order = np.empty(len(values), np.uint32)
        for image in range(len(self.names)):
            rows = self.rows(image)
            order[rows] = values[rows].argsort()
        return order

    @lazy
    def by_user(self) -> Integers:
        """By user, and each user's marks in file order."""
        keys = self.image_of_mark() * (int(self.users.max(initial=0)) + 2) + self.users
        return self.within_image(np.argsort(keys, kind="stable"))

    @lazy
    def by_class(self) -> Integers:
        assert self.classes is not None
        return self.within_image(np.lexsort((self.classes, self.image_of_mark())))

    @lazy
    def by_voter(self) -> Integers:
        """By voter, and each voter's marks by class."""
        assert self.classes is not None
        return self.within_image(np.lexsort((self.classes, self.voters, self.image_of_mark())))

    # Some of the marks, or the same marks arranged in another way

    def batch(self, first: int, end: int) -> "Marks":
        """The images first:end. Their columns are views, so this copies no mark."""
        starts = self.starts[first : end + 1]
        rows = slice(starts[0], starts[-1])
        return self._with_rows(self.names[first:end], starts - starts[0], rows, self.viewers.batch(first, end))

    def select(self, names: Sequence[str]) -> "Marks":
        """These images, given in sorted order. One that is unknown has no marks."""
        number_of = {name: image for image, name in enumerate(self.names)}
        images = np.array([number_of.get(name, -1) for name in names], np.int64)
        starts, rows = take_runs(self.starts, images)
        return self._with_rows(tuple(names), starts, rows, self.viewers.take(images))

    def take(self, images: Integers) -> "Marks":
        """These images, in any order and any number of times."""
        starts, rows = take_runs(self.starts, images)
        return self._with_rows(self._names_of(images), starts, rows, self.viewers.take(images))

    def keeping(self, kept: Flags) -> "Marks":
        """These marks, on the same images with the same viewers."""
        return self._with_rows(self.names, starts_of(kept)[self.starts], np.flatnonzero(kept), self.viewers)

    def pooled(self, *, with_classes: bool) -> "Marks":
        """The same marks, as if by one person."""
        return replace(
            self,
            users=np.full_like(self.users, UNKNOWN_USER),
            viewers=Viewers.unknown(len(self.names)),
            user_names=(),
            classes=self.classes if with_classes else None,
        )

    def split(self, keys: Integers, empty_images: Integers = _EMPTY, empty_keys: Integers = _EMPTY) -> "Parts":
        """Split each image by a key of its marks, such as the class. Keys are -1 or more.

        Each pair of `empty_images` and `empty_keys` also gets a part, even if it has no mark.
        """
        key_count = int(max(keys.max(initial=0), empty_keys.max(initial=0))) + 2
        code_of_mark = self.image_of_mark() * key_count + keys + 1
        empty_codes = empty_images.astype(np.int64) * key_count + empty_keys + 1
        codes = np.union1d(code_of_mark, empty_codes)
        images = codes // key_count
        sizes = np.bincount(np.searchsorted(codes, code_of_mark), minlength=len(codes))
        rows = np.argsort(code_of_mark, kind="stable")
        marks = self._with_rows(self._names_of(images), starts_of(sizes), rows, self.viewers.take(images))
        return Parts(marks, images, codes % key_count - 1, rows)

    def _names_of(self, images: Integers) -> tuple[str, ...]:
        return tuple(self.names[image] for image in images.tolist())

    def _with_rows(self, names: tuple[str, ...], starts: Integers, rows: Integers | slice, viewers: Viewers) -> "Marks":
        return replace(
            self,
            names=names,
            starts=starts,
            geometry=self.geometry[rows],
            users=self.users[rows],
            viewers=viewers,
            classes=None if self.classes is None else self.classes[rows],
            scores=None if self.scores is None else self.scores[rows],
            frames=None if self.frames is None else self.frames[rows],
        )


class Parts(NamedTuple):
    """Marks that were split within their images, by expert or by class."""

    # Each part stands as an image of its own.
    marks: Marks
    # For each part, its image, and its user or class. Both rise.
    images: Integers
    keys: Integers
    # For each of `marks`, its row before the split.
    rows: Integers

"""Marks as the rows of their table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, starts_of
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.viewers import Viewers


@dataclass(frozen=True, eq=False)
class MarkTable:
    """The rows of a table, in file order. A row that marks nothing has NaN coordinates."""

    source: str
    # Sorted; `images` and `users` point into them.
    image_names: tuple[str, ...]
    user_names: tuple[str, ...]
    images: Integers
    users: Integers
    geometry: Floats
    # Each image's value in the --group-by column, if one was named.
    groups: tuple[str, ...]
    header: tuple[str, ...]
    # Columns that an option names and this table lacks, with the standard ones read in their place.
    lacks: dict[str, str]

    @cached_property
    def grouped_rows(self) -> Integers:
        """The row of the table for each row of `by_image()`."""
        marked = np.flatnonzero(~np.isnan(self.geometry[:, 0]))
        return marked[np.argsort(self.images[marked], kind="stable")]

    def by_image(self) -> Marks:
        rows, images = self.grouped_rows, len(self.image_names)
        return Marks(
            names=self.image_names,
            starts=starts_of(np.bincount(self.images[rows], minlength=images)),
            geometry=self.geometry[rows],
            users=self.users[rows],
            viewers=Viewers.of_rows(self.images, self.users, images),
            user_names=self.user_names,
        )

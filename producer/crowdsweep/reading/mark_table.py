"""Marks as the rows of their table."""

from dataclasses import dataclass

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.study.marks import Marks


@dataclass(frozen=True, eq=False)
class MarkTable:
    """The rows of a table, in file order. A row that marks nothing has NaN coordinates."""

    source: str
    # Sorted; `images` and `users` point into them.
    image_names: tuple[str, ...]
    user_names: tuple[str, ...]
    images: Integers
    users: Integers
    xy: Floats
    # Each image's value in the --group-by column, if one was named.
    groups: tuple[str, ...]
    header: tuple[str, ...]
    # Columns that an option names and this table lacks, with the standard ones read in their place.
    lacks: dict[str, str]

    def grouped_rows(self) -> Integers:
        """The row of the table for each row of `by_image()`."""
        marked = np.flatnonzero(~np.isnan(self.xy[:, 0]))
        return marked[np.argsort(self.images[marked], kind="stable")]

    def by_image(self) -> Marks:
        rows = self.grouped_rows()
        sizes = np.bincount(self.images[rows], minlength=len(self.image_names))
        return Marks(self.image_names, np.concatenate([[0], sizes.cumsum()]), self.xy[rows], self.users[rows])

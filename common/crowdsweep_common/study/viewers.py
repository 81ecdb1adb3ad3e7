"""Who saw which image, whether or not they marked anything on it."""

from dataclasses import dataclass

import numpy as np

from crowdsweep_common.arrays import Integers, starts_of, take_runs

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

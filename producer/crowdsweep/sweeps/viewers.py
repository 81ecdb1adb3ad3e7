"""How many viewers a sweep's images had, and which other images are like them.

Three marks are strong evidence on an image that three people saw, and weak where 25 did. So a setting, and the
confidence that is learned with it, hold only for images with about as many viewers.
"""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.errors import counted
from crowdsweep_common.study.marks import Marks

# This share of the images, at each end, is too small to count.
_RARE = 0.1
# A setting is taken to suit images with up to this many times more viewers, or fewer.
_TOLERATED_RATIO = 1.5
# Confidence is calibrated anew for every number of viewers up to 8, and then in steps of about a fifth.
_STEP = 1.2
_LEVELS = np.unique(np.rint(_STEP ** np.arange(120))).astype(np.int64)
# The level of an image that is like the sweep's own, so that none of their viewers need be left out.
UNCUT = 0


class UsualViewers(NamedTuple):
    """The viewers of a sweep's images with marks: the 10th percentile, the median and the 90th."""

    few: int
    typical: int
    many: int

    @classmethod
    def of(cls, marks: Marks) -> "UsualViewers | None":
        """None if the viewers are not known."""
        counts = _known_counts(marks)
        if not len(counts):
            return None
        return cls(*np.quantile(counts, [_RARE, 0.5, 1 - _RARE], method="nearest").tolist())

    def levels(self, counts: Integers) -> Integers:
        """For each count of viewers, how many of the sweep's to keep so that its images are alike. UNCUT keeps all."""
        levels = _LEVELS[np.searchsorted(_LEVELS, counts, side="right") - 1]
        has_fewer = (counts > 0) & (counts * _STEP < self.few)
        return np.where(has_fewer, levels, UNCUT)

    def warning(self, marks: Marks) -> str | None:
        """What to tell someone who uses the sweep's setting on `marks`, if those have far fewer or more viewers."""
        counts = _known_counts(marks)
        with_fewer = counts[counts * _TOLERATED_RATIO < self.few]
        with_more = counts[counts > self.many * _TOLERATED_RATIO]
        if len(with_fewer) > _RARE * len(counts):
            unlike = with_fewer
            effect = "it may miss most objects, or keep lone marks"
        elif len(with_more) > _RARE * len(counts):
            unlike = with_more
            effect = "it may keep stray marks, and its confidence is not calibrated"
        else:
            return None
        return (
            f"This setting was tuned on images with about {counted(self.typical, 'viewer')}, but {len(unlike):,} of "
            f"the {counted(len(counts), 'image')} with marks here have about {round(np.median(unlike)):,}. On those "
            f"{effect}. Sweep on images with as many viewers, or leave out --from: consensus then takes its setting "
            "from this table."
        )


def _known_counts(marks: Marks) -> Integers:
    """The viewers of each image with marks. Where a mark has no user, they are known only from --viewers-column."""
    counts = marks.viewers.counts
    has_viewers_column = (counts > np.diff(marks.viewers.starts)).any()
    if marks.without_user and not has_viewers_column:
        return counts[:0]
    return counts[(marks.sizes > 0) & (counts > 0)]

"""How many viewers a sweep's images had, and which other images are like them."""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.errors import counted
from crowdsweep_common.study.marks import Marks

# This share of the images, at each end, is too small to count.
_RARE = 0.1
# A setting is taken to suit images with up to this many times more viewers, or fewer.
_TRANSFERS = 1.5
# Confidence is calibrated anew for every number of viewers up to 8, and then in steps of about a fifth.
_STEP = 1.2
_LEVELS = np.unique(np.rint(_STEP ** np.arange(120))).astype(np.int64)
UNCUT = 0


class UsualViewers(NamedTuple):
    """Of the images with marks."""

    few: int
    typical: int
    many: int

    @classmethod
    def of(cls, marks: Marks) -> "UsualViewers | None":
        if not len(counts := _known_counts(marks)):
            return None
        return cls(*np.quantile(counts, [_RARE, 0.5, 1 - _RARE], method="nearest").tolist())

    def levels(self, counts: Integers) -> Integers:
        """To how many viewers these images must be cut, to be like ones with `counts`; UNCUT if they need not."""
        levels = _LEVELS[np.searchsorted(_LEVELS, counts, side="right") - 1]
        return np.where((counts > 0) & (counts * _STEP < self.few), levels, UNCUT)

    def warning(self, marks: Marks) -> str | None:
        """For a setting that was tuned on these images, and is used on `marks`."""
        counts = _known_counts(marks)
        for unlike, effect in (
            (counts[counts * _TRANSFERS < self.few], "it may miss most objects, or keep lone marks"),
            (counts[counts > self.many * _TRANSFERS], "it may keep stray marks, and its confidence is not calibrated"),
        ):
            if len(unlike) > _RARE * len(counts):
                return (
                    f"This setting was tuned on images with about {counted(self.typical, 'viewer')}, but "
                    f"{len(unlike):,} of the {counted(len(counts), 'image')} with marks here have about "
                    f"{round(np.median(unlike)):,}. On those {effect}. Sweep on images with as many viewers, or give "
                    "--algorithm consensus in place of --from: it takes its setting from this table."
                )
        return None


def _known_counts(marks: Marks) -> Integers:
    """Where a mark has no user, the viewers are known only from --viewers-column."""
    counts = marks.viewers.counts
    known = not marks.without_user or (counts > np.diff(marks.viewers.starts)).any()
    return counts[(marks.sizes > 0) & (counts > 0) & known]

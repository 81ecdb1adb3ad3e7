"""Scores a labelling of a whole study with the compiled kernels."""

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.scoring import kernels
from crowdsweep_common.scoring.aggregate import SUMS_WIDTH
from crowdsweep_common.study.study import Study


class CompiledScorer:
    """Takes an aligned study. Threads may share one."""

    def __init__(self, study: Study, max_distance: float) -> None:
        marks, experts = study.volunteers, study.experts
        self._max_distance = float(max_distance)
        self._most_marks, self._most_experts = int(marks.sizes.max()), int(experts.sizes.max())
        both = marks.starts, marks.xy, experts.starts, experts.xy
        nearest = np.empty(len(marks.xy), np.int64)
        kernels.find_nearest_experts(*both, self._max_distance, nearest)
        followers = np.bincount(nearest, minlength=len(experts.xy) + 1)[:-1]
        by_expert = marks.within_image(np.argsort(nearest, kind="stable")[: followers.sum()])
        self._layout = kernels.Layout(*both, by_expert, followers)

    def score(self, labels: Integers) -> tuple[Floats, Integers]:
        """A row of `Sums` for each image, and the cluster (or -1) matched to each expert mark."""
        rows = self._most_marks + 1
        scratch = kernels.Scratch(
            np.empty((rows, 3)), np.empty((rows, 2)), np.empty(self._most_experts), np.zeros(rows, np.int64)
        )
        matched = np.empty(len(self._layout.experts), np.int64)
        sums = np.empty((len(self._layout.starts) - 1, SUMS_WIDTH))
        kernels.score_images(self._layout, labels, self._max_distance, scratch, matched, sums)
        return sums, matched

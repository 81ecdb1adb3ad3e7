"""Matches a whole study's objects with the compiled kernels."""

import numpy as np

from crowdsweep_common.scoring import kernels
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.sums import MATCHING_SUMS, Matched
from crowdsweep_common.study.study import Study


class CompiledScorer:
    """Takes an aligned study of points, with one expert and no classes. Threads may share one."""

    def __init__(self, study: Study, matching: str, reach: float) -> None:
        marks, experts = study.volunteers, study.experts
        self._reach = float(reach)
        self._most_marks, self._most_experts = int(marks.sizes.max()), int(experts.sizes.max())
        both = marks.starts, marks.geometry, experts.starts, experts.geometry
        nearest = np.empty(len(marks), np.int64)
        kernels.find_nearest_experts(*both, self._reach, nearest)
        followers = np.bincount(nearest, minlength=len(experts) + 1)[:-1]
        by_expert = marks.within_image(np.argsort(nearest, kind="stable")[: followers.sum()])
        self._layout = kernels.Layout(*both, by_expert, followers)

    def __call__(self, objects: Objects) -> Matched:
        rows = self._most_marks + 1
        scratch = kernels.Scratch(
            np.empty((rows, 3)), np.empty((rows, 2)), np.empty(self._most_experts), np.zeros(rows, np.int64)
        )
        partners = np.empty(len(self._layout.experts), np.int64)
        sums = np.empty((len(self._layout.starts) - 1, len(MATCHING_SUMS)))
        kernels.score_images(self._layout, objects.labels, self._reach, scratch, partners, sums)
        return Matched(dict(zip(MATCHING_SUMS, sums.T, strict=True)), partners)

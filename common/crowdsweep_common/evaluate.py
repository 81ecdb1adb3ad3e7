"""One combination in, one aggregate out. Both executors run exactly this."""

from dataclasses import dataclass

import numpy as np

from crowdsweep_common import reference
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.labelling import make_labeller
from crowdsweep_common.grid import Combination, Ranges
from crowdsweep_common.scoring.aggregate import Aggregator
from crowdsweep_common.scoring.folds import assign_folds
from crowdsweep_common.study.study import Study


@dataclass(frozen=True)
class Plan:
    """What all the combinations of a sweep have in common."""

    algorithm: str
    engine: str
    max_distance: float
    # These bound what the fast engine prepares.
    ranges: Ranges
    # Never more than there are groups, so that no fold is empty.
    folds: int = 1
    seed: int = 0


class Evaluator:
    """Takes an aligned study. Threads may share one."""

    def __init__(self, study: Study, plan: Plan) -> None:
        self._study, self._plan = study, plan
        self.label = make_labeller(study.volunteers, plan.algorithm, plan.engine, plan.ranges)
        self._add_up = Aggregator(assign_folds(study, plan.folds, plan.seed))
        self._scorer = None
        if plan.engine == "fast":
            from crowdsweep_common.scoring.compiled_scorer import CompiledScorer

            self._scorer = CompiledScorer(study, plan.max_distance)

    def image_sums(self, combination: Combination) -> Floats:
        """A row of `Sums` for each image."""
        labels = self.label(combination)
        return self._scorer.score(labels)[0] if self._scorer else self._score_plainly(labels)

    def aggregate(self, combination: Combination) -> Floats:
        return self._add_up(self.image_sums(combination))

    def _score_plainly(self, labels: Integers) -> Floats:
        marks, experts = self._study.volunteers, self._study.experts
        rows = [
            reference.score_image(
                marks.of_image(image),
                labels[marks.rows(image)].astype(np.int64),
                experts.of_image(image),
                self._plan.max_distance,
            )
            for image in range(len(experts.names))
        ]
        return np.array(rows, dtype=np.float64)

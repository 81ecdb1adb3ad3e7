"""A sweep whose every combination is in."""

from dataclasses import dataclass, replace
from functools import cached_property

from crowdsweep.analysis.ranking import Ranking
from crowdsweep.store.journal import Outcomes
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.evaluate import Evaluator
from crowdsweep_common.grid import Combination
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.study import Study


@dataclass(frozen=True)
class FinishedSweep:
    manifest: Manifest
    # With all the volunteers' images. The scores are those of `study.aligned`.
    study: Study
    outcomes: Outcomes

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.manifest, self.outcomes)

    @property
    def best(self) -> Combination:
        return self.manifest.grid[self.ranking.best]

    @property
    def is_outdated(self) -> bool:
        """Whether the algorithm has been corrected since these rows were computed."""
        return self.outcomes.version != self.manifest.scoring_version

    @cached_property
    def evaluator(self) -> Evaluator:
        """Both engines give the same labels, so the quick one serves."""
        return Evaluator(self.study.aligned, replace(self.manifest.plan, engine="fast"), self.manifest.grid.ranges)

    @cached_property
    def best_objects(self) -> Objects:
        return self.evaluator.objects(self.best)

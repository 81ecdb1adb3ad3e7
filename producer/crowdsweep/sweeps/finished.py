"""The plain facts of a finished sweep, none of which needs anything clustered again."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdsweep.store.journal import Outcomes
from crowdsweep.store.manifest import VOTE_VERSION, Manifest
from crowdsweep.sweeps.frontier import Ranking
from crowdsweep_common.arrays import Integers
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.grid import Combination
from crowdsweep_common.plan import in_working_order
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.sums import Sums, assign_folds
from crowdsweep_common.study.study import Study

# A sweep whose every combination is in.


@dataclass(frozen=True)
class FinishedSweep:
    manifest: Manifest
    # With all the volunteers' images. The scores are those of `study.aligned`.
    study: Study
    outcomes: Outcomes
    # The sweep's own, if it has just run: its last indexes need not be built again.
    warm: Evaluator | None = None

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.manifest, self.outcomes)

    @property
    def best(self) -> Combination:
        return self.manifest.grid[self.ranking.best]

    @cached_property
    def folds(self) -> Integers:
        """Each scored image's."""
        return assign_folds(self.study, self.manifest.plan.folds, self.manifest.plan.seed)

    @cached_property
    def units(self) -> Integers:
        """Each scored image's independent draw, numbered from 0: itself or, under --group-by, its group."""
        groups = self.study.groups or self.study.experts.names
        number_of = {group: number for number, group in enumerate(dict.fromkeys(groups))}
        return np.array([number_of[group] for group in groups])

    @property
    def unit_count(self) -> int:
        return int(self.units.max()) + 1

    @cached_property
    def is_outdated(self) -> bool:
        """Whether the algorithm has been corrected since these rows were computed."""
        behind = self.manifest.scoring_version - self.outcomes.version
        if behind == VOTE_VERSION:  # In most studies, that correction changes no object's class.
            return not math.isclose(self.best_sums["matches"].sum(), self.outcomes.totals["matches"][self.ranking.best])
        return behind != 0

    @cached_property
    def evaluator(self) -> Evaluator:
        """Both engines give the same labels, so the quick one serves."""
        if self.warm and self.warm.plan.compiled:
            return self.warm
        return Evaluator(self.study.aligned, replace(self.manifest.plan, engine="fast"), self.manifest.grid.ranges)

    @cached_property
    def best_objects(self) -> Objects:
        return self.evaluator.objects(self.best)

    @cached_property
    def best_sums(self) -> Sums:
        return self.evaluator.score(self.best_objects)

    def image_sums(self, positions: Iterable[int]) -> Mapping[int, Sums]:
        """Each image's sums for the objective and the error, under each of these combinations."""
        ranking, found = self.ranking, {}
        for at in in_working_order(self.manifest.plan.algorithm, ranking.grid, set(positions)):
            sums = self.best_sums if at == ranking.best else self.evaluator.image_sums(ranking.grid[at])
            found[at] = {name: sums[name].copy() for name in (*ranking.objective.needs, *ranking.error.needs)}
        return found


class Spread(NamedTuple):
    least: int
    median: float
    most: int


@dataclass(frozen=True)
class Overview:
    # The images that are scored, those of them that the experts found empty, and those that no expert saw.
    images: int
    empty_images: int
    left_out: int
    # Over the scored images that volunteers saw; None unless the viewers are known.
    viewers: Spread | None
    # The scored images that only the experts saw.
    unseen: int
    # Of the best row.
    scores: dict[str, float]
    # What the best row finds, and what there is to find: with several experts, their mean on each image.
    objects: int
    expected: float

    @property
    def relative_bias(self) -> float:
        return self.objects / self.expected - 1 if self.expected else math.nan


def overview(sweep: FinishedSweep) -> Overview:
    study, best = sweep.study.aligned, sweep.ranking.best
    totals = {name: float(values[best]) for name, values in sweep.outcomes.totals.items()}
    to_find = study.experts.sizes if study.counts is None else study.counts
    expected = totals["experts"] if study.counts is None else float(to_find.sum())
    viewers = study.volunteers.viewers.counts[study.volunteers.viewers.counts > 0]
    known = viewers.any() and (sweep.manifest.reading.viewers_column or not study.volunteers.without_user)
    return Overview(
        images=len(to_find),
        empty_images=int(np.count_nonzero(to_find == 0)),
        left_out=len(set(sweep.study.volunteers.names).difference(study.experts.names)),
        viewers=Spread(int(viewers.min()), float(np.median(viewers)), int(viewers.max())) if known else None,
        unseen=len(set(study.experts.names).difference(sweep.study.volunteers.names)),
        scores={name: float(values[best]) for name, values in sweep.ranking.scores.items()},
        objects=round(totals["clusters"] if study.counts is None else expected + totals["error"]),
        expected=expected,
    )

"""A sweep whose every combination is in, with its study: what its statistics and its report are made from."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdsweep.store.journal import Outcomes
from crowdsweep.store.kept_labels import KeptLabels
from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.frontier import Ranking
from crowdsweep_common.arrays import Integers
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.grid import Combination
from crowdsweep_common.plan import in_working_order
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.sums import Sums, assign_folds
from crowdsweep_common.study.study import Study


@dataclass(frozen=True)
class FinishedSweep:
    """The journal has only each fold's sums. Whatever needs more clusters a combination again, and is cached here."""

    manifest: Manifest
    # As the folder keeps it. The scores are those of `study.aligned`.
    study: Study
    outcomes: Outcomes
    # The sweep's own evaluator, if it has just run: its last indexes need not be built again.
    warm: Evaluator | None = None
    # What a user's own algorithm gave, which is then not run again.
    labels: KeptLabels | None = None

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of_rows(self.manifest, self.outcomes)

    @property
    def best(self) -> Combination:
        return self.manifest.grid[self.ranking.best]

    @cached_property
    def folds(self) -> Integers:
        """Each scored image's fold."""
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

    @property
    def is_outdated(self) -> bool:
        """Whether the algorithm has been corrected since these rows were computed."""
        return self.outcomes.version != self.manifest.scoring_version

    @cached_property
    def evaluator(self) -> Evaluator:
        """Both engines give the same labels, so the quick one serves."""
        plan = replace(self.manifest.plan, engine="fast")
        if plan.code and self.labels:
            return Evaluator(self.study.aligned, plan, self.manifest.grid.ranges, self.labels.recall)
        if self.warm and self.warm.plan.compiled:
            return self.warm
        return Evaluator(self.study.aligned, plan, self.manifest.grid.ranges)

    @cached_property
    def best_objects(self) -> Objects:
        return self.evaluator.objects(self.best)

    @cached_property
    def best_sums(self) -> Sums:
        """Each image's sums under the best combination."""
        return self.evaluator.score(self.best_objects)

    def image_sums(self, positions: Iterable[int]) -> Mapping[int, Sums]:
        """Each image's sums for the objective and the error, under each of these combinations."""
        ranking = self.ranking
        needed = (*ranking.objective.needs, *ranking.error.needs)
        found = {}
        for position in in_working_order(self.manifest.plan.algorithm, ranking.grid, set(positions)):
            is_best = position == ranking.best
            sums = self.best_sums if is_best else self.evaluator.image_sums(ranking.grid[position])
            found[position] = {name: sums[name].copy() for name in needed}
        return found


class ViewerRange(NamedTuple):
    least: int
    median: float
    most: int


@dataclass(frozen=True)
class Overview:
    """The plain facts of a sweep, for its report. None of them needs anything clustered again."""

    # The images that are scored, those of them that the experts found empty, and those that no expert saw.
    images: int
    empty_images: int
    left_out: int
    # Over the scored images that volunteers saw; None unless the viewers are known.
    viewers: ViewerRange | None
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
    study = sweep.study
    best = sweep.ranking.best
    totals = {name: float(values[best]) for name, values in sweep.outcomes.totals.items()}
    if study.counts is None:
        to_find = study.experts.sizes
        expected = totals["experts"]
        found = totals["clusters"]
    else:
        to_find = study.counts
        expected = float(to_find.sum())
        found = expected + totals["error"]
    of_volunteers = set(study.volunteers.names)
    of_experts = set(study.experts.names)
    return Overview(
        images=len(to_find),
        empty_images=int(np.count_nonzero(to_find == 0)),
        left_out=sweep.manifest.images_dropped + len(of_volunteers - of_experts),
        viewers=_viewer_range(sweep),
        unseen=len(of_experts - of_volunteers),
        scores={name: float(values[best]) for name, values in sweep.ranking.scores.items()},
        objects=round(found),
        expected=expected,
    )


def _viewer_range(sweep: FinishedSweep) -> ViewerRange | None:
    marks = sweep.study.aligned.volunteers
    counts = marks.viewers.counts[marks.viewers.counts > 0]
    some_are_unknown = marks.without_user and not sweep.manifest.reading.viewers_column
    if some_are_unknown or not len(counts):
        return None
    return ViewerRange(int(counts.min()), float(np.median(counts)), int(counts.max()))

"""One rule and one order of the viewers in, one aggregate out."""

import threading
from dataclasses import replace
from functools import cached_property

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.effort import rules
from crowdsweep_common.effort.catalogues import as_reference, catalogue
from crowdsweep_common.effort.gain import Gains
from crowdsweep_common.effort.rules import FIXED, Rule
from crowdsweep_common.evaluator import Scorer
from crowdsweep_common.grid import Combination
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.folds import assign_folds
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.scores import AGAINST_COUNTS, AGAINST_MARKS, Score
from crowdsweep_common.scoring.sums import Aggregate, Aggregator, add_by_fold
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study
from crowdsweep_common.study.turns import first_viewers, random_turns

# The sums are kept for so many blocks of images, which the intervals resample.
_MOST_BLOCKS = 100


def score_for(*, counts: bool) -> Score:
    return AGAINST_COUNTS.objectives["count_rmse"] if counts else AGAINST_MARKS.objectives["pooled_F1"]


class Replayer:
    """Takes a study with all its images and their `turns`, whose experts may have no image. Threads may share one."""

    def __init__(self, study: Study, plan: Plan) -> None:
        self.study, self.plan, self.viewers = study, plan, study.volunteers.viewers.counts
        self.score = score_for(counts=study.counts is not None)
        self.sums = tuple(dict.fromkeys(("images", "views", *self.score.needs)))
        self._gains_in_order: dict[int, dict[int, Floats]] = {}
        self._lock = threading.Lock()

    @cached_property
    def final(self) -> Objects:
        """The catalogue from all the viewers."""
        return catalogue(self.study.volunteers, self.plan)

    @cached_property
    def scored(self) -> Study:
        """With no expert, the final catalogue takes their place."""
        return self.study if self.study.experts.names else replace(self.study, experts=as_reference(self.final))

    @cached_property
    def blocks(self) -> Integers:
        """Of each scored image."""
        return assign_folds(self.scored, min(_MOST_BLOCKS, len(self.scored.experts.names)), self.plan.seed)

    @cached_property
    def gains(self) -> Gains:
        return Gains(self.study.volunteers, self.plan)

    def turns(self, order: int) -> Integers:
        if order == 1 and self.study.turns is not None:
            return self.study.turns
        return random_turns(self.study.volunteers.viewers, np.random.default_rng([self.plan.seed, order]))

    def _gains_in(self, order: int) -> dict[int, Floats]:
        with self._lock:  # All the limits share them.
            if order not in self._gains_in_order:
                turns, checkpoints = self.turns(order), rules.checkpoints(int(self.viewers.max()))
                self._gains_in_order[order] = {viewers: self.gains.after(turns, viewers) for viewers in checkpoints}
            return self._gains_in_order[order]

    def choose_rules(self) -> list[Rule]:
        return rules.fixed_rules(int(self.viewers.max())) + rules.settled_rules(self._gains_in(1), self.viewers)

    def stops(self, rule: Rule, order: int) -> Integers:
        """The viewers that each image keeps."""
        if rule.name == FIXED:
            return np.minimum(self.viewers, int(rule.limit))
        return rules.stops(self._gains_in(order), self.viewers, rule.limit)

    def aggregate(self, combination: Combination) -> Aggregate:
        order, marks = int(combination["order"]), self.study.volunteers
        stops = self.stops(Rule.parse(combination["rule"]), order)
        if np.array_equal(stops, self.viewers):
            return self._of_everyone
        return self._replay(first_viewers(marks, self.turns(order), stops))

    @cached_property
    def _of_everyone(self) -> Aggregate:
        """The dearest replay is the same in every order."""
        return self._replay(self.study.volunteers)

    def _replay(self, marks: Marks) -> Aggregate:
        objects = catalogue(marks, self.plan, self.scored.experts.names)
        sums = Scorer(replace(self.scored, volunteers=objects.marks), self.plan)(objects)
        views = objects.marks.viewers.counts.astype(np.float64)
        return Aggregator(self.sums, self.blocks, add_by_fold)({**sums, "views": views})

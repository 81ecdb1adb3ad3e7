"""One rule and one order of the viewers in, one aggregate out."""

import itertools
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.effort.gain import Gains, as_reference, catalogue
from crowdsweep_common.evaluator import Scorer
from crowdsweep_common.grid import Combination, Grid
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.scores import AGAINST_COUNTS, AGAINST_MARKS, Score
from crowdsweep_common.scoring.sums import Aggregate, Aggregator, add_by_fold, assign_folds
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study
from crowdsweep_common.study.turns import first_viewers, random_turns

# When an image stops, and the grid of an effort's replays.

FIXED, SETTLED = "fixed", "settled"

_SETTLED_LIMITS = 8
# Round numbers, so that one week's limits are mostly the next week's.
_GAINS = [float(f"{digits}e{power}") for power in range(-6, 5) for digits in (1, 1.5, 2, 3, 5, 7)]


class Rule(NamedTuple):
    name: str
    limit: float

    def __str__(self) -> str:
        return f"{self.name} {self.limit}"

    @classmethod
    def parse(cls, text: Any) -> "Rule":
        name, limit = text.split()
        return cls(name, {FIXED: int, SETTLED: float}[name](limit))


def grid_of(orders: Iterable[int], rules: Iterable[Any]) -> Grid:
    """Its second axis is text, so that a task and a journal's line say in words which rule they are for."""
    return Grid({"order": tuple(orders), "rule": tuple(map(str, rules))})  # type: ignore[arg-type]


def rules_of(grid: Grid) -> list[Rule]:
    return [Rule.parse(text) for text in grid.axes["rule"]]


def _rising(first: Iterable[int], then: Iterable[int], below: int) -> list[int]:
    """The first numbers, then the others, then those times ten, and so on."""
    further: Iterator[int] = (number * 10**power for power in itertools.count() for number in then)
    return list(itertools.takewhile(lambda number: number < below, itertools.chain(first, further)))


def fixed_rules(most: int) -> list[Rule]:
    return [
        Rule(FIXED, limit)
        for limit in (*_rising((1, 2, 3, 4, 5, 6, 8), (10, 12, 15, 20, 25, 30, 40, 50, 60, 80), most), most)
    ]


def checkpoints(most: int) -> list[int]:
    """The numbers of viewers at which the gain is looked at. To look at every one would cost their square."""
    return _rising(range(1, 10), (10, 12, 14, 16, 18, 21, 24, 28, 32, 37, 43, 50, 60, 70, 85), most)


def stops(gains: dict[int, Floats], viewers: Integers, limit: float) -> Integers:
    """From the gains at each checkpoint, and all the viewers that each image has, to those that it keeps."""
    kept = viewers.copy()
    for checkpoint in sorted(gains, reverse=True):
        kept[gains[checkpoint] < limit] = checkpoint
    return kept


def settled_rules(gains: dict[int, Floats], viewers: Integers) -> list[Rule]:
    """Spread over the curve, more closely where it is steep, and the fewest views first."""
    views = {limit: stops(gains, viewers, limit).mean() for limit in _GAINS}
    useful = [limit for limit in _GAINS if views[_GAINS[-1]] < views[limit] < viewers.mean()]
    targets = np.linspace(np.sqrt(1.5), np.sqrt(0.9 * viewers.mean()), _SETTLED_LIMITS) ** 2
    limits = {min(useful, key=lambda limit: abs(views[limit] - target)) for target in targets if useful}
    return [Rule(SETTLED, limit) for limit in sorted(limits, reverse=True)]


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
                turns, looks = self.turns(order), checkpoints(int(self.viewers.max()))
                self._gains_in_order[order] = {viewers: self.gains.after(turns, viewers) for viewers in looks}
            return self._gains_in_order[order]

    def choose_rules(self) -> list[Rule]:
        return fixed_rules(int(self.viewers.max())) + settled_rules(self._gains_in(1), self.viewers)

    def stops(self, rule: Rule, order: int) -> Integers:
        """The viewers that each image keeps."""
        if rule.name == FIXED:
            return np.minimum(self.viewers, int(rule.limit))
        return stops(self._gains_in(order), self.viewers, rule.limit)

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

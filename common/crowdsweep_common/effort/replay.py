"""Replays: a study as it would have been had each image been retired sooner.

A rule says when an image stops: after a fixed number of viewers, or once it is settled. One rule and one order of the
viewers go in, and one aggregate comes out. Both executors run exactly this.
"""

import itertools
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.consensus_learning import obstacle
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.effort.gain import Gains, as_reference, own_setting
from crowdsweep_common.evaluator import Scorer, find_objects, make_objects
from crowdsweep_common.grid import Combination, Grid
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.scores import AGAINST_COUNTS, AGAINST_MARKS, Score
from crowdsweep_common.scoring.sums import Aggregate, Aggregator, Sums, add_by_fold, assign_folds
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study
from crowdsweep_common.study.turns import first_viewers, random_turns

FIXED = "fixed"
SETTLED = "settled"

_SETTLED_RULES = 8
# Round numbers, so that one week's limits are mostly the next week's.
_GAIN_LIMITS = [float(f"{digits}e{power}") for power in range(-6, 5) for digits in (1, 1.5, 2, 3, 5, 7)]
# The sums are kept for so many blocks of images, which the intervals resample.
_MOST_BLOCKS = 100


class Rule(NamedTuple):
    """An image stops after `limit` viewers if the rule is FIXED, and at a gain below `limit` if it is SETTLED."""

    name: str
    limit: float

    def __str__(self) -> str:
        return f"{self.name} {self.limit}"

    @classmethod
    def parse(cls, text: Any) -> "Rule":
        name, limit = text.split()
        number = {FIXED: int, SETTLED: float}[name]
        return cls(name, number(limit))


def grid_of(orders: Iterable[int], rules: Iterable[Any]) -> Grid:
    """Its second axis is text, so that a task and a journal's line say in words which rule they are for."""
    axes: dict[str, Any] = {"order": tuple(orders), "rule": tuple(map(str, rules))}
    return Grid(axes)


def rules_of(grid: Grid) -> list[Rule]:
    return [Rule.parse(text) for text in grid.axes["rule"]]


def fixed_rules(most_viewers: int) -> list[Rule]:
    fewer = _rising((1, 2, 3, 4, 5, 6, 8), (10, 12, 15, 20, 25, 30, 40, 50, 60, 80), below=most_viewers)
    return [Rule(FIXED, limit) for limit in [*fewer, most_viewers]]


def checkpoints(most_viewers: int) -> list[int]:
    """The numbers of viewers at which the gain is looked at. To look at every one would cost their square."""
    return _rising(range(1, 10), (10, 12, 14, 16, 18, 21, 24, 28, 32, 37, 43, 50, 60, 70, 85), below=most_viewers)


def _rising(first: Sequence[int], then: Sequence[int], below: int) -> list[int]:
    """The first numbers, then the others, then those times ten, and so on."""
    further = (number * 10**power for power in itertools.count() for number in then)
    return list(itertools.takewhile(lambda number: number < below, itertools.chain(first, further)))


def _settled_rules(gains: dict[int, Floats], viewers: Integers) -> list[Rule]:
    """Spread over the curve, more closely where it is steep, and the fewest views first."""
    views = {limit: _settled_stops(gains, viewers, limit).mean() for limit in _GAIN_LIMITS}
    fewest_views = views[_GAIN_LIMITS[-1]]
    useful = [limit for limit in _GAIN_LIMITS if fewest_views < views[limit] < viewers.mean()]
    if not useful:
        return []
    targets = np.linspace(np.sqrt(1.5), np.sqrt(0.9 * viewers.mean()), _SETTLED_RULES) ** 2
    limits = {min(useful, key=lambda limit: abs(views[limit] - target)) for target in targets}
    return [Rule(SETTLED, limit) for limit in sorted(limits, reverse=True)]


def _settled_stops(gains: dict[int, Floats], viewers: Integers, limit: float) -> Integers:
    """From the gains at each checkpoint, and all the viewers that each image has, to those that it keeps."""
    kept = viewers.copy()
    for checkpoint in sorted(gains, reverse=True):
        kept[gains[checkpoint] < limit] = checkpoint
    return kept


def score_for(*, counts: bool) -> Score:
    """What replays are scored by, against an expert's counts or against marks."""
    if counts:
        return AGAINST_COUNTS.objectives["count_rmse"]
    return AGAINST_MARKS.objectives["pooled_F1"]


def catalogue(marks: Marks, plan: Plan, images: tuple[str, ...] | None = None) -> Objects:
    """What `apply` gives by consensus: fitted to all the marks, and found on these images.

    Where nobody can be compared with anybody, each mark is an object.
    """
    marks = _without_absent_users(marks)
    shown = marks
    if images is not None and images != marks.names:
        shown = marks.select(images)
    if obstacle(marks):
        return make_objects(shown, shown.within_image(np.arange(len(shown))), None, plan)
    fitted = fit(marks, plan)
    return find_objects(shown, plan, fitted, own_setting(marks.shape, plan, fitted))


def _without_absent_users(marks: Marks) -> Marks:
    """A table of just these rows would not name them."""
    present, viewers = np.unique(marks.viewers.users, return_inverse=True)
    return replace(
        marks,
        users=np.searchsorted(present, marks.users).astype(np.int32),
        viewers=replace(marks.viewers, users=viewers.astype(np.int32)),
        user_names=tuple(marks.user_names[user] for user in present.tolist()),
    )


class Replayer:
    """Takes a study with all its images and their `turns`, whose experts may have no image. Threads may share one."""

    def __init__(self, study: Study, plan: Plan) -> None:
        self.study = study
        self.plan = plan
        self.viewers = study.volunteers.viewers.counts
        self.score = score_for(counts=study.counts is not None)
        self.sums = tuple(dict.fromkeys(("images", "views", *self.score.needs)))
        self._gains_by_order: dict[int, dict[int, Floats]] = {}
        self._lock = threading.Lock()

    @cached_property
    def final(self) -> Objects:
        """The catalogue from all the viewers."""
        return catalogue(self.study.volunteers, self.plan)

    @cached_property
    def scored(self) -> Study:
        """The study that replays are scored on. With no expert, the final catalogue takes their place."""
        if self.study.experts.names:
            return self.study
        return replace(self.study, experts=as_reference(self.final))

    @cached_property
    def blocks(self) -> Integers:
        """The block of each scored image."""
        return assign_folds(self.scored, min(_MOST_BLOCKS, len(self.scored.experts.names)), self.plan.seed)

    @cached_property
    def gains(self) -> Gains:
        return Gains(self.study.volunteers, self.plan)

    def choose_rules(self) -> list[Rule]:
        return fixed_rules(int(self.viewers.max())) + _settled_rules(self._gains_at_checkpoints(1), self.viewers)

    def turns(self, order: int) -> Integers:
        """The first order is the table's own, and the others are random."""
        if order == 1 and self.study.turns is not None:
            return self.study.turns
        return random_turns(self.study.volunteers.viewers, np.random.default_rng([self.plan.seed, order]))

    def stops(self, rule: Rule, order: int) -> Integers:
        """The number of viewers that each image keeps."""
        if rule.name == FIXED:
            return np.minimum(self.viewers, int(rule.limit))
        return _settled_stops(self._gains_at_checkpoints(order), self.viewers, rule.limit)

    def image_sums(self, rule: Rule, order: int) -> Sums:
        """What each scored image adds to the score, and its `views`."""
        stops = self.stops(rule, order)
        if np.array_equal(stops, self.viewers):
            return self.sums_of_everyone
        return self._replay(first_viewers(self.study.volunteers, self.turns(order), stops))

    @cached_property
    def sums_of_everyone(self) -> Sums:
        """The dearest replay is the same in every order."""
        return self._replay(self.study.volunteers)

    def aggregate(self, combination: Combination) -> Aggregate:
        sums = self.image_sums(Rule.parse(combination["rule"]), int(combination["order"]))
        return Aggregator(self.sums, self.blocks, add_by_fold)(sums)

    def _replay(self, marks: Marks) -> Sums:
        objects = catalogue(marks, self.plan, self.scored.experts.names)
        sums = Scorer(replace(self.scored, volunteers=objects.marks), self.plan)(objects)
        return {**sums, "views": objects.marks.viewers.counts.astype(np.float64)}

    def _gains_at_checkpoints(self, order: int) -> dict[int, Floats]:
        with self._lock:  # All the limits share them.
            if order not in self._gains_by_order:
                turns = self.turns(order)
                looks = checkpoints(int(self.viewers.max()))
                self._gains_by_order[order] = {viewers: self.gains.after(turns, viewers) for viewers in looks}
            return self._gains_by_order[order]

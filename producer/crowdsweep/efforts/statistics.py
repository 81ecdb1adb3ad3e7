"""What an effort's replays say: the curve, the row to follow, and the reasons not to follow it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from crowdsweep.efforts.options import TOLERANCE, TOLERANCE_OF_COUNTS
from crowdsweep.shared_options import DEFAULT_MIN_F1
from crowdsweep.store.journal import Outcomes
from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.bootstrap import FEWEST_IMAGES, RESAMPLES, percentile_interval, resample
from crowdsweep.sweeps.doubts import doubts_about_match_distance, doubts_about_tables
from crowdsweep.sweeps.tables import SHOWN_DECIMALS, Columns
from crowdsweep.sweeps.units import widening
from crowdsweep_common.arrays import Flags, Floats
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.effort.gain import as_reference, matching_by_radius, own_setting
from crowdsweep_common.effort.replay import FIXED, SETTLED, Replayer, Rule, catalogue, rules_of, score_for
from crowdsweep_common.errors import counted
from crowdsweep_common.evaluator import Scorer
from crowdsweep_common.findings import Finding, doubt
from crowdsweep_common.scoring.scores import Score
from crowdsweep_common.scoring.sums import Sums
from crowdsweep_common.study.study import Study
from crowdsweep_common.study.turns import first_viewers

# A fixed number is simpler to run, so a settled rule must need at most this share of its views.
_WORTH_THE_TROUBLE = 0.9
# A curve still rises if it does so beyond luck after this share of the views ...
_EARLIER = 0.7
# ... and if, at its pace after this share, twice the viewers would gain so many usual tolerances.
_LATE = 0.85
_WORTH_DOUBLING = 2
# To lose so many usual tolerances is to lose much.
_MUCH = 5


@dataclass(frozen=True)
class Curve:
    """The score against the viewers an image. Its arrays have an entry for each of `rules`, which is a row."""

    manifest: Manifest
    outcomes: Outcomes
    has_expert: bool
    # What a rule costs on the images that put it to the test. None if too few do.
    cost_where_tested: Callable[[Rule], float | None] = field(repr=False)

    @cached_property
    def rules(self) -> list[Rule]:
        return rules_of(self.manifest.grid)

    @property
    def everyone(self) -> int:
        """The row of all the viewers, which is the last of the fixed ones."""
        return sum(rule.name == FIXED for rule in self.rules) - 1

    @property
    def measure(self) -> Score:
        return self.manifest.yardstick.objectives[self.manifest.presentation.objective]

    @property
    def score_name(self) -> str:
        return self.measure.name if self.has_expert else "agreement"

    @cached_property
    def views(self) -> Floats:
        """The mean viewers of a scored image."""
        views = self.outcomes.totals["views"].reshape(self.manifest.grid.shape)
        images = self.outcomes.totals["images"].reshape(self.manifest.grid.shape)
        return np.asarray(views.sum(axis=0) / images.sum(axis=0))

    @cached_property
    def scores(self) -> Floats:
        """Means over the orders."""
        by_order = self.measure.of(self.outcomes.totals).reshape(self.manifest.grid.shape)
        return np.asarray(by_order[0] + (by_order - by_order[0]).mean(axis=0))  # Exact where the orders agree.

    @cached_property
    def intervals(self) -> Floats:
        return self._interval(self._resampled, self.scores).clip(*self.measure.bounds)

    @cached_property
    def costs(self) -> Floats:
        """How much worse each row scores than all the viewers."""
        return self._costs_of(self.scores)

    @cached_property
    def cost_intervals(self) -> Floats:
        return self._interval(self._costs_of(self._resampled), self.costs)

    @property
    def usual_tolerance(self) -> float:
        if self.measure.high_is_good:
            return TOLERANCE
        return TOLERANCE_OF_COUNTS * float(self.scores[self.everyone])

    @property
    def tolerance(self) -> float:
        given = self.manifest.presentation.tolerance
        return self.usual_tolerance if given is None else given

    def within_tolerance(self, name: str) -> list[int]:
        """The rows of this rule that save views and cost little, the fewest views first."""
        is_cheaper = self.views < self.views[self.everyone]
        rows = np.flatnonzero(is_cheaper & (self.costs <= self.tolerance)).tolist()
        return sorted((row for row in rows if self.rules[row].name == name), key=lambda row: self.views[row])

    @cached_property
    def fewest_fixed(self) -> int:
        """The row of the smallest fixed number of viewers that is enough."""
        return self._cheapest(FIXED)

    @cached_property
    def recommended(self) -> int:
        """The row to follow. It is that of all the viewers if no fewer are shown to be enough."""
        settled = self._cheapest(SETTLED)
        if self.views[settled] <= _WORTH_THE_TROUBLE * self.views[self.fewest_fixed]:
            return settled
        return self.fewest_fixed

    @cached_property
    def rising_from(self) -> int | None:
        """The fixed row near the curve's end, if the curve still rises from there."""
        shares = self.views[: self.everyone] / self.views[self.everyone]
        earlier = int((shares <= _EARLIER).sum()) - 1
        late = int((shares <= _LATE).sum()) - 1
        if not self.has_expert or earlier < 0:
            return None
        is_beyond_luck = self.cost_intervals[earlier, 0] > 0
        gain_of_doubling = self.costs[late] / -np.log2(shares[late])
        if is_beyond_luck and gain_of_doubling > _WORTH_DOUBLING * self.usual_tolerance:
            return late
        return None

    def table(self) -> Columns:
        return {
            "rule": [rule.name for rule in self.rules],
            "limit": [rule.limit for rule in self.rules],
            "views": self.views.tolist(),
            "score": self.scores.tolist(),
            "low": self.intervals[:, 0].tolist(),
            "high": self.intervals[:, 1].tolist(),
        }

    def row(self, row: int) -> dict[str, Any]:
        """Of the table, with None for what is unknown."""
        cells = {name: values[row] for name, values in self.table().items()}
        unknown = [name for name in ("score", "low", "high") if np.isnan(cells[name])]
        return cells | dict.fromkeys(unknown)

    def _cheapest(self, name: str) -> int:
        """An image that a rule does not cut short loses nothing by it, so a row must also hold where it is tested."""
        most = max(self.tolerance, _MUCH * self.usual_tolerance)
        for row in self.within_tolerance(name):
            cost = self.cost_where_tested(self.rules[row])
            if cost is not None and cost <= most:
                return row
        return self.everyone

    @cached_property
    def _resampled(self) -> Floats:
        """Scores of shape (RESAMPLES, rules). Each draws blocks of images and orders, the same for all rules."""
        seed = self.manifest.plan.seed
        orders, rules = self.manifest.grid.shape
        sums = resample({name: self.outcomes.by_fold[name].T for name in self.measure.needs}, seed)
        scores = self.measure.of(sums).reshape(-1, orders, rules)
        drawn_orders = np.random.default_rng([seed, 1]).integers(orders, size=(RESAMPLES, orders, 1))
        return np.asarray(np.take_along_axis(scores, drawn_orders, axis=1).mean(axis=1))

    def _interval(self, resampled: Floats, estimates: Floats) -> Floats:
        blocks = self.manifest.folds_made
        if blocks < FEWEST_IMAGES:
            return np.full((len(estimates), 2), np.nan)
        return percentile_interval(resampled, estimates, widening(blocks)).round(SHOWN_DECIMALS)

    def _costs_of(self, scores: Floats) -> Floats:
        losses = self.measure.loss(scores)
        return np.asarray(losses - losses[..., self.everyone, None])


def cost_where_tested(replayer: Replayer, rule: Rule) -> float | None:
    """What a rule costs on the images that it cuts short, in the table's own order. None if those are too few.

    With no expert, an image's later viewers are the only judges of its first, so it must have had twice as many.
    """
    cut = replayer.image_sums(rule, 1)
    whole = replayer.sums_of_everyone
    is_tested = cut["views"] < whole["views"]
    if not replayer.study.experts.names:
        is_tested &= 2 * cut["views"] <= whole["views"]
    if is_tested.sum() < FEWEST_IMAGES:
        return None
    score = replayer.score
    cost = score.loss(_score_on(is_tested, cut, score)) - score.loss(_score_on(is_tested, whole, score))
    return float(np.nan_to_num(cost))  # Images with no object at all have no F1.


def _score_on(images: Flags, sums: Sums, score: Score) -> Floats:
    return score.of({name: sums[name][images].sum() for name in score.needs})


def find_doubts(curve: Curve, replayer: Replayer) -> list[Finding]:
    """Reasons not to follow the recommended row: those that a sweep would have, and an effort's own."""
    plan = replayer.plan
    if curve.has_expert:
        study = replayer.study
        objects = catalogue(study.volunteers, plan, study.experts.names)
        aligned = Study(objects.marks, study.experts, study.groups, study.counts)
        doubts = doubts_about_tables(aligned, objects, plan, curve.manifest.reading.shift)
    else:
        doubts = doubts_about_match_distance(replayer.scored, plan.max_distance, "the objects")
    return [*(doubts or doubts_about_score(curve, replayer.study)), *doubts_about_size(curve)]


def doubts_about_score(curve: Curve, study: Study) -> list[Finding]:
    best = curve.scores[curve.everyone]
    remedy = "Find out why with `crowdsweep sweep`."
    if study.counts is None and best <= DEFAULT_MIN_F1:
        cause = remedy if curve.has_expert else "They agree on no object."
        return [doubt(f"Even all the viewers score only {best:.3f}. {cause}")]
    if study.counts is not None and best > 0 and best**2 >= (study.counts**2).mean():
        return [doubt(f"Even all the viewers are {best:.3g} out, which is no better than finding nothing. {remedy}")]
    return []


def doubts_about_size(curve: Curve) -> list[Finding]:
    blocks = curve.manifest.folds_made
    if blocks < FEWEST_IMAGES:
        units = counted(blocks, "group" if curve.manifest.reading.group_by else "scored image")
        text = f"The study is too small to tell: it has {units}, and an interval needs {FEWEST_IMAGES}."
        return [doubt(f"{text} Score more images.")]
    worst_cost = curve.cost_intervals[curve.recommended, 1]
    if worst_cost <= curve.tolerance + _MUCH * curve.usual_tolerance:
        return []
    most = "anything" if np.isnan(worst_cost) else f"as much as {worst_cost:.2g}"
    return [doubt(f"The study is too small to tell: the recommended row may cost {most}. Score more images.")]


def image_table(curve: Curve, replayer: Replayer, *, is_doubted: bool) -> Columns:
    """The images as they stand, the greatest gain first."""
    gains = replayer.gains.now()
    rule = curve.rules[curve.recommended]
    if is_doubted or curve.recommended == curve.everyone:  # Nothing then shows that any number of viewers is enough.
        is_settled = np.zeros(len(gains), bool)
    elif rule.name == FIXED:
        is_settled = replayer.viewers >= rule.limit
    else:
        is_settled = gains < rule.limit
    columns = {
        "file_rad": np.array(replayer.study.volunteers.names, object),
        "viewers": replayer.viewers,
        "objects": np.diff(replayer.final.starts),
        "gain": gains,
        "settled": is_settled,
    }
    order = np.argsort(-gains, kind="stable")
    return {name: values[order].tolist() for name, values in columns.items()}


def stop_table(curve: Curve, replayer: Replayer) -> Columns:
    """Where each image stops under each settled limit, in the table's own order of its viewers."""
    names = replayer.study.volunteers.names
    rules = [rule for rule in curve.rules if rule.name == SETTLED]
    stops = np.array([replayer.stops(rule, 1) for rule in rules], int)
    return {
        "file_rad": [name for name in names for _ in rules],
        "limit": [rule.limit for rule in rules] * len(names),
        "viewers": stops.T.ravel().tolist(),
    }


def split_half(replayer: Replayer) -> float:
    """The F1 between the catalogues of two random halves of each image's viewers. An odd one is in neither."""
    marks = replayer.study.volunteers
    plan = replayer.plan
    if replayer.study.counts is not None:  # There is no match distance.
        plan = matching_by_radius(plan, own_setting(marks.shape, plan, fit(marks, plan))["radius"])
    turns = replayer.turns(2)
    backwards = np.repeat(replayer.viewers, np.diff(marks.viewers.starts)) - 1 - turns
    half = replayer.viewers // 2
    first = catalogue(first_viewers(marks, turns, half), plan)
    last = catalogue(first_viewers(marks, backwards, half), plan)
    sums = Scorer(Study(first.marks, as_reference(last)), plan)(first)
    return float(score_for(counts=False).of({name: values.sum() for name, values in sums.items()}))

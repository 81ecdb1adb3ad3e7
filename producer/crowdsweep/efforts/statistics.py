"""What an effort's replays say: the curve, the row to follow, and how far that can be trusted."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.efforts.options import TOLERANCE, TOLERANCE_OF_COUNTS
from crowdsweep.shared_options import DEFAULT_MIN_F1
from crowdsweep.store.journal import Outcomes, read_sealed
from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.bootstrap import FEWEST_IMAGES, RESAMPLES, percentile_interval, resample
from crowdsweep.sweeps.doubts import doubts_about_match_distance
from crowdsweep.sweeps.tables import SHOWN_DECIMALS, Columns
from crowdsweep.sweeps.units import widening
from crowdsweep_common.arrays import Floats
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.effort.gain import as_reference, matching_by_radius, own_setting
from crowdsweep_common.effort.replay import FIXED, SETTLED, Replayer, Rule, catalogue, rules_of, score_for
from crowdsweep_common.errors import counted
from crowdsweep_common.evaluator import Scorer
from crowdsweep_common.scoring.scores import Score
from crowdsweep_common.study.study import Study
from crowdsweep_common.study.turns import first_viewers

# What an effort says of the study as it stands, beside its replays. The folder keeps it, as it keeps their rows.


@dataclass(frozen=True)
class Standing:
    # The version of the rows that it goes with, and their rules.
    stamp: list[object]
    # These three have an entry for each image. `stops` has such a list for each settled limit.
    objects: list[int]
    gains: list[float | None]
    stops: list[list[int]]
    split_half: float
    doubts: list[str]


def _stamp(manifest: Manifest, version: int) -> list[object]:
    return [version, *manifest.grid.axes["rule"]]


def recall_standing(manifest: Manifest, version: int, path: Path) -> Standing | None:
    stored = read_sealed(path)
    return Standing(**stored) if stored and stored["stamp"] == _stamp(manifest, version) else None


def find_standing(manifest: Manifest, replayer: Replayer) -> Standing:
    doubts = []
    if replayer.study.counts is None:
        doubts = doubts_about_match_distance(replayer.scored, manifest.plan.max_distance, "the objects")
    return Standing(
        stamp=_stamp(manifest, manifest.scoring_version),
        objects=np.diff(replayer.final.starts).tolist(),
        gains=[None if math.isnan(gain) else gain for gain in replayer.gains.now().tolist()],
        stops=[replayer.stops(rule, 1).tolist() for rule in rules_of(manifest.grid) if rule.name == SETTLED],
        split_half=_split_half(replayer),
        doubts=[each.text for each in doubts],
    )


def _split_half(replayer: Replayer) -> float:
    """The halves are drawn at random. With an odd number of viewers, one is in neither."""
    marks, plan, turns = replayer.study.volunteers, replayer.plan, replayer.turns(2)
    if replayer.study.counts is not None:  # The user has named no match.
        plan = matching_by_radius(plan, own_setting(marks.shape, plan, fit(marks, plan))["radius"])
    backwards = np.repeat(replayer.viewers, np.diff(marks.viewers.starts)) - 1 - turns
    one, other = (catalogue(first_viewers(marks, each, replayer.viewers // 2), plan) for each in (turns, backwards))
    sums = Scorer(Study(one.marks, as_reference(other)), plan)(one)
    return float(score_for(counts=False).of({name: values.sum() for name, values in sums.items()}))


# A number of viewers is simpler to run than `settled`, which must therefore need at most this part of its views.
_WORTH_THE_TROUBLE = 0.9
# A curve still rises if it does so beyond luck after the second part of the views and, at its pace after the first,
# twice the viewers would gain so many usual tolerances.
_LATE, _EARLIER, _WORTH_DOUBLING = 0.85, 0.7, 2
# In usual tolerances: a recommendation that may cost more than this says nothing.
_UNTELLING = 5


@dataclass(frozen=True)
class Effort:
    """A finished one. Its arrays have an entry for each of `rules`."""

    manifest: Manifest
    study: Study
    outcomes: Outcomes
    standing: Standing

    @cached_property
    def rules(self) -> list[Rule]:
        return rules_of(self.manifest.grid)

    @property
    def has_expert(self) -> bool:
        return bool(self.study.experts.names)

    @property
    def measure(self) -> Score:
        return self.manifest.yardstick.objectives[self.manifest.presentation.objective]

    @property
    def score_name(self) -> str:
        return self.measure.name if self.has_expert else "agreement"

    @cached_property
    def views(self) -> Floats:
        views, images = (self.outcomes.totals[name].reshape(self.manifest.grid.shape) for name in ("views", "images"))
        return np.asarray(views.sum(axis=0) / images.sum(axis=0))

    @cached_property
    def scores(self) -> Floats:
        by_order = self.measure.of(self.outcomes.totals).reshape(self.manifest.grid.shape)
        return np.asarray(by_order[0] + (by_order - by_order[0]).mean(axis=0))  # Exact where the orders agree.

    @cached_property
    def _resampled(self) -> Floats:
        """Of shape (RESAMPLES, rules). Each draws blocks of images and orders, the same for all rules."""
        seed, shape = self.manifest.plan.seed, self.manifest.grid.shape
        sums = resample({name: self.outcomes.by_fold[name].T for name in self.measure.needs}, seed)
        orders = np.random.default_rng([seed, 1]).integers(shape[0], size=(RESAMPLES, shape[0], 1))
        return np.asarray(np.take_along_axis(self.measure.of(sums).reshape(-1, *shape), orders, axis=1).mean(axis=1))

    def _interval(self, resampled: Floats, estimates: Floats) -> Floats:
        if (blocks := self.manifest.folds_made) < FEWEST_IMAGES:
            return np.full((len(estimates), 2), np.nan)
        return percentile_interval(resampled, estimates, widening(blocks)).round(SHOWN_DECIMALS)

    @cached_property
    def intervals(self) -> Floats:
        return self._interval(self._resampled, self.scores).clip(*self.measure.bounds)

    def _lost(self, scores: Floats) -> Floats:
        losses = self.measure.loss(scores)
        return np.asarray(losses - losses[..., self.everyone, None])

    @cached_property
    def costs(self) -> Floats:
        """How much worse each rule scores than all the viewers."""
        return self._lost(self.scores)

    @cached_property
    def cost_intervals(self) -> Floats:
        return self._interval(self._lost(self._resampled), self.costs)

    @property
    def everyone(self) -> int:
        """The row of all the viewers, which is the last of the fixed ones."""
        return sum(rule.name == FIXED for rule in self.rules) - 1

    @property
    def _usual_tolerance(self) -> float:
        return TOLERANCE if self.measure.high_is_good else TOLERANCE_OF_COUNTS * float(self.scores[self.everyone])

    @property
    def tolerance(self) -> float:
        given = self.manifest.presentation.tolerance
        return self._usual_tolerance if given is None else given

    def cheapest(self, name: str) -> int | None:
        """The row of this rule with the fewest views within the tolerance."""
        within = (at for at, rule in enumerate(self.rules) if rule.name == name and self.costs[at] <= self.tolerance)
        return min(within, key=self.views.__getitem__, default=None)

    @cached_property
    def recommended(self) -> int:
        fixed, settled = self.cheapest(FIXED) or 0, self.cheapest(SETTLED)
        return settled if settled and self.views[settled] <= _WORTH_THE_TROUBLE * self.views[fixed] else fixed

    @cached_property
    def rising_from(self) -> int | None:
        """The fixed row near the curve's end, if the curve still rises from there."""
        parts = self.views[: self.everyone] / self.views[self.everyone]
        late, earlier = (int((parts <= part).sum()) - 1 for part in (_LATE, _EARLIER))
        if not self.has_expert or earlier < 0 or not self.cost_intervals[earlier, 0] > 0:
            return None
        return late if self.costs[late] / -np.log2(parts[late]) > _WORTH_DOUBLING * self._usual_tolerance else None

    @cached_property
    def doubts(self) -> list[str]:
        """Reasons not to follow the recommended row."""
        return [*self.standing.doubts, *self._doubts_of_the_score(), *self._doubts_of_the_size()]

    def _doubts_of_the_score(self) -> Iterator[str]:
        best, counts, remedy = self.scores[self.everyone], self.study.counts, "Find out why with `crowdsweep sweep`."
        if self.measure.high_is_good and best <= DEFAULT_MIN_F1:
            cause = remedy if self.has_expert else "They agree on no object."
            yield f"Even all the viewers score only {best:.3f}. {cause}"
        if counts is not None and best > 0 and best**2 >= (counts**2).mean():
            yield f"Even all the viewers are {best:.3f} out, which is no better than finding nothing. {remedy}"

    def _doubts_of_the_size(self) -> Iterator[str]:
        blocks, cost = self.manifest.folds_made, self.cost_intervals[self.recommended, 1]
        if blocks < FEWEST_IMAGES:
            units = counted(blocks, "group" if self.study.groups else "scored image")
            yield f"The study is too small to tell: it has {units}, and an interval needs {FEWEST_IMAGES}."
        elif not cost <= self.tolerance + _UNTELLING * self._usual_tolerance:
            most = "anything" if np.isnan(cost) else f"as much as {cost:.3f}"
            yield f"The study is too small to tell: the recommended row may cost {most}. Score more images."

    @cached_property
    def settled(self) -> list[bool]:
        rule, gains = self.rules[self.recommended], np.array(self.standing.gains, float)
        settled = self.study.volunteers.viewers.counts >= rule.limit if rule.name == FIXED else gains < rule.limit
        return list(settled.tolist())

    def curve_table(self) -> Columns:
        names, limits = map(list, zip(*self.rules, strict=True))
        views, scores, (low, high) = self.views.tolist(), self.scores.tolist(), self.intervals.T.tolist()
        return {"rule": names, "limit": limits, "views": views, "score": scores, "low": low, "high": high}

    def stop_table(self) -> Columns:
        names, limits = self.study.volunteers.names, [rule.limit for rule in self.rules if rule.name == SETTLED]
        return {
            "file_rad": [name for name in names for _ in limits],
            "limit": limits * len(names),
            "viewers": np.array(self.standing.stops, int).T.ravel().tolist(),
        }

    def image_table(self) -> Columns:
        marks, gains = self.study.volunteers, np.array(self.standing.gains, float)
        columns: dict[str, Any] = {
            "file_rad": marks.names,
            "viewers": marks.viewers.counts.tolist(),
            "objects": self.standing.objects,
            "gain": gains.tolist(),
            "settled": self.settled,
        }
        order = np.argsort(-gains, kind="stable").tolist()
        return {name: [values[at] for at in order] for name, values in columns.items()}

    def row(self, at: int) -> dict[str, Any]:
        """Of the curve, with None for what is unknown."""
        return {name: values[at] if values[at] == values[at] else None for name, values in self.curve_table().items()}

"""Reasons to believe that a sweep's scores mean nothing."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from crowdsweep.analysis.causes import Alignment
from crowdsweep.analysis.chance import Chance
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.nearness import expert_spacing
from crowdsweep.analysis.units import t_quantile
from crowdsweep_common.arrays import Flags, Floats
from crowdsweep_common.axes import two_digits
from crowdsweep_common.errors import counted, name_some
from crowdsweep_common.study.study import Study

_STANDARD_ERRORS = 3
# Matches are clearly above chance if they go this share of the way from chance to the most that there could be ...
_LEAST_HEADWAY = 0.3
_LEAST_RATIO = 1.1
# ... or if, on a hard task, they are many times as many.
_HARD_TASK_HEADWAY, _HARD_TASK_RATIO, _HARD_TASK_LEAD = 0.1, 4, 10
# One image can be judged alone if it could have so many more matches than by chance.
_ROOM_TO_TELL = 10
_MUCH_OF_A_STUDY, _FEWEST_FAILING = 0.05, 2
# A grid is suspect if its best objects are this many times too few, or too many.
_FAR_OFF = 3
# A count's error is clearly below chance at this share of it; or at the second, if that is beyond luck.
_SURELY_LESS_ERROR, _LESS_ERROR = 0.5, 0.9
_MOST_SPACINGS = 3
# The expert's marks may lie this many times as far from the volunteers' as those do from their own objects.
_WITHIN_THE_CROWD = 3
# For a score from 0 to 1. A count's error may be as unsure as chance's is large. Half as wide is good enough.
_WIDEST_INTERVAL = 0.45
# A wide interval that lies above this score still shows that the setting works.
_POOR = 0.35

_NOT_IN_LINE = "The two tables' marks do not line up. The likely cause is that {}."


def find_doubts(
    sweep: FinishedSweep, chance: Chance, held_out: float | None, interval: list[float] | None
) -> list[str]:
    return _of_the_scores(sweep, chance, held_out) + (_of_the_size(sweep, chance.score, *interval) if interval else [])


def doubts_of_outdated_rows(sweep: FinishedSweep, validation: dict[str, Any]) -> list[str]:
    """Those that their own release had, and the later ones that need nothing clustered again."""
    study, doubts, interval = sweep.study.aligned, list(validation["doubts"]), validation["held_out_interval"]
    if (study.volunteers.sizes * study.experts.sizes).any():
        cause = Alignment(study, sweep.manifest.reading.shift).cause(near=0)
        doubts += [_NOT_IN_LINE.format(cause.words)] if cause and cause.grave else []
    doubts += _of_the_size(sweep, validation["chance"] or 0, *interval) if interval else []
    return list(dict.fromkeys(doubts))


def _of_the_size(sweep: FinishedSweep, chance: float, low: float, high: float) -> list[str]:
    counts, units = sweep.study.counts, sweep.unit_count
    widest = _WIDEST_INTERVAL if counts is None else max(chance, counts.mean(), 1)
    if high - low <= widest or (counts is None and low > _POOR):
        return []
    # An interval narrows as the root of the number, and as Student's t falls.
    enough = next(
        more
        for more in itertools.count(units + 1)
        if (high - low) * t_quantile(more) / t_quantile(units) * math.sqrt(units / more) <= widest / 2
    )
    noun = "groups of images" if sweep.study.groups else "images"
    return [
        f"There are too few {noun} to tell a good setting from a poor one: with {units:,}, the held-out "
        f"{sweep.ranking.objective.name} may be anything from {low:.2f} to {high:.2f}. About {two_digits(enough):,.0f} "
        f"{noun} with an expert's answer would do."
    ]


def _of_the_scores(sweep: FinishedSweep, chance: Chance, held_out: float | None) -> list[str]:
    study, ranking = sweep.study.aligned, sweep.ranking
    score = float(ranking.score[ranking.best]) if held_out is None else held_out
    scored = f"The {'best' if held_out is None else 'held-out'} {ranking.objective.name}, {score:.3f},"
    if study.counts is not None:
        if _counts_beat_chance(sweep, chance, score):
            return []
        return [
            f"{scored} is not clearly below the {chance.score:.3f} that the same objects get by chance, against the "
            "counts of other images. Check that both tables name the images alike, and that the grid suits the marks."
        ]
    if not (study.volunteers.sizes * study.experts.sizes).any():
        return ["No image has marks in both tables, so nothing could match."]
    tally, doubts = _Tally.of(sweep, chance), []
    if not (score > chance.score and tally.beats_chance()):
        doubts.append(
            f"{scored} is not clearly above the {chance.score:.3f} that the same objects get by chance, against "
            "expert marks moved at random."
        )
    else:
        doubts += _of_some_images(study, tally)
    causes = of_the_match_distance(study, sweep.manifest.plan.max_distance)
    causes += _of_the_tables(sweep, already_doubted=bool(doubts))
    return doubts + causes if causes or not doubts else [*doubts, _what_to_check(sweep)]


class _Tally(NamedTuple):
    """Matches are judged, whatever the objective: empty images and a poor grid lower a score, but not its meaning."""

    matches: Floats
    lucky: Floats
    # The most matches that so many objects and expert marks allow.
    most: Floats

    @classmethod
    def of(cls, sweep: FinishedSweep, chance: Chance) -> "_Tally":
        sums = sweep.best_sums
        return cls(sums["matches"], chance.image_sums["matches"], np.minimum(sums["clusters"], sums["experts"]))

    @property
    def room(self) -> Floats:
        return np.maximum(self.most - self.lucky, 0)

    @property
    def beyond_luck(self) -> Flags:
        error = np.sqrt(self.lucky * self.room / np.maximum(self.most, 1))
        return np.asarray(self.matches > self.lucky + _STANDARD_ERRORS * error)

    def beats_chance(self) -> bool:
        total = _Tally(*(values.sum() for values in self))
        matches, lucky, lead, room = total.matches, total.lucky, total.matches - total.lucky, total.room
        far = lead >= _LEAST_HEADWAY * room and matches > _LEAST_RATIO * lucky
        hard = lead >= _HARD_TASK_HEADWAY * room and lead >= _HARD_TASK_LEAD and matches >= _HARD_TASK_RATIO * lucky
        return bool(total.beyond_luck and (far or hard))


def _of_some_images(study: Study, tally: _Tally) -> list[str]:
    """A good total can hide images whose names or axes are wrong."""
    failing = (tally.room >= np.maximum(_ROOM_TO_TELL, 2 * tally.lucky)) & ~tally.beyond_luck
    if failing.sum() < _FEWEST_FAILING or tally.most[failing].sum() < _MUCH_OF_A_STUDY * tally.most.sum():
        return []
    names = [study.experts.names[image] for image in np.flatnonzero(failing)]
    return [
        f"On {len(names):,} of the {len(failing):,} images the objects match the expert's marks no more often than by "
        f"chance, though both are many: {name_some(names, 3)}."
    ]


def _what_to_check(sweep: FinishedSweep) -> str:
    objects, marks = (round(sweep.best_sums[name].sum()) for name in ("clusters", "experts"))
    if not marks / _FAR_OFF <= objects <= marks * _FAR_OFF:
        return (
            f"The best combination finds {counted(objects, 'object')} for {counted(marks, 'expert mark')}. Either the "
            "grid does not suit these marks, which --auto mends, or the tables do not name the images alike."
        )
    return "Check that both tables name the images alike, and that the match distance suits the objects."


def _counts_beat_chance(sweep: FinishedSweep, chance: Chance, score: float) -> bool:
    counts = sweep.study.counts
    assert counts is not None
    if counts.min() == counts.max():  # No shuffle changes anything, so the rival is to find nothing at all.
        return bool(score <= _SURELY_LESS_ERROR * counts.max())
    beyond_luck = chance.score - _STANDARD_ERRORS * float(chance.scores.std())
    return score <= max(_SURELY_LESS_ERROR * chance.score, min(_LESS_ERROR * chance.score, beyond_luck))


def of_the_match_distance(study: Study, reach: float, marks: str = "the expert's marks") -> list[str]:
    if study.experts.shape.has_area or not 0 < _MOST_SPACINGS * (spacing := expert_spacing(study)) < reach:
        return []
    return [
        f"The match distance, {reach:g}, dwarfs the spacing of {marks}, which are typically {spacing:.3g} "
        "apart: an object can match a mark that is not its own. Give a smaller --max-distance, or use --auto."
    ]


def _of_the_tables(sweep: FinishedSweep, already_doubted: bool) -> list[str]:
    alignment = Alignment(sweep.study.aligned, sweep.manifest.reading.shift)
    near = _WITHIN_THE_CROWD * _scatter(sweep)
    if (cause := alignment.cause(near)) and (cause.grave or already_doubted):
        return [_NOT_IN_LINE.format(cause.words)]
    # Objects of one mark each show no scatter to judge by.
    if alignment.other_images_fit_as_well and alignment.gap > near and (near or already_doubted):
        return [
            "The volunteers' marks are no nearer to the expert's marks on their own image than to those on another. "
            "Check that both tables name the images alike."
        ]
    return []


def _scatter(sweep: FinishedSweep) -> float:
    """The typical distance from a mark to its object's centre, on the first marks that have one."""
    objects, most = sweep.best_objects, 10_000
    if not len(objects):
        return 0
    marks, centres = objects.marks, objects.marks.shape.centres(objects.geometry[objects.owners[:most]])
    offsets = marks.xy[np.flatnonzero(objects.clustered)[:most]] - centres
    return math.sqrt(np.median((offsets * offsets).sum(axis=1)))

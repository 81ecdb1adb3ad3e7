"""Reasons to believe that scores against an expert mean nothing.

A doubt stops `apply --from` and `total --from`, so a sound study must raise none. The benchmark `doubts` measures that.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdsweep.report import words
from crowdsweep.sweeps.alignment import Alignment, Shift
from crowdsweep.sweeps.chance import Chance, by_chance
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.spacing import dwarfs_the_spacing, expert_spacing
from crowdsweep.sweeps.units import t_quantile
from crowdsweep_common.arrays import Flags, Floats
from crowdsweep_common.errors import counted, name_some
from crowdsweep_common.evaluator import Scorer
from crowdsweep_common.findings import Finding, doubt
from crowdsweep_common.grid import two_digits
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.scores import Score
from crowdsweep_common.scoring.sums import Sums
from crowdsweep_common.study.study import Study

# The topic of the one doubt that concerns only the score. The setting may still be used.
TOO_FEW_IMAGES = "too few images"

_STANDARD_ERRORS = 3
# Matches are clearly above chance if they go this share of the way from chance to the most that there could be ...
_LEAST_HEADWAY = 0.3
_LEAST_RATIO = 1.1
# ... or if, on a hard task, they go a shorter way but are many times as many, and this many more.
_HARD_TASK_HEADWAY = 0.1
_HARD_TASK_RATIO = 4
_HARD_TASK_LEAD = 10
# One image can be judged alone if it could have so many more matches than by chance.
_ROOM_TO_TELL = 10
# Images at chance are a doubt if they are so many, and hold this share of what could match.
_FEWEST_FAILING = 2
_MUCH_OF_A_STUDY = 0.05
# A grid is suspect if its best objects are this many times too few, or too many.
_FAR_OFF = 3
# A count's error is clearly below chance at this share of it; or at the second, if that is beyond luck.
_SURELY_LESS_ERROR = 0.5
_LESS_ERROR = 0.9
# The expert's marks may lie this many times as far from the volunteers' as those do from their own objects.
_WITHIN_THE_CROWD = 3
_MARKS_FOR_THE_SCATTER = 10_000
# For a score from 0 to 1. A count's error may be as unsure as chance's is large. Half as wide is good enough.
_WIDEST_INTERVAL = 0.45
# A wide interval that lies above this score still shows that the setting works.
_POOR = 0.35


def doubts_about_tables(study: Study, objects: Objects, plan: Plan, shift: Shift | None) -> list[Finding]:
    """The doubts that a sweep would have if these objects were its best. Takes an aligned study."""
    scorer = Scorer(study, plan)
    objective = scorer.yardstick.objectives.get("pooled_F1", scorer.yardstick.usual_objective)
    return BestObjects(scorer, objects, plan, objective).doubts(shift)


def doubts_about_match_distance(study: Study, distance: float, marks: str = "the expert's marks") -> list[Finding]:
    """`marks` names what the objects are matched with."""
    if study.experts.shape.has_area:
        return []
    spacing = expert_spacing(study)
    if not dwarfs_the_spacing(distance, spacing):
        return []
    text = (
        f"The match distance, {distance:g}, dwarfs the spacing of {marks}, which are typically {spacing:.3g} apart: "
        "an object can match a mark that is not its own. Begin a new folder, without --max-distance."
    )
    return [doubt(text)]


def doubts_about_sample_size(sweep: FinishedSweep, chance: float, interval: list[float]) -> list[Finding]:
    """From the objective's score by chance, and the held-out score's interval."""
    low, high = interval
    counts = sweep.study.counts
    if counts is None and low > _POOR:
        return []
    widest = _WIDEST_INTERVAL if counts is None else max(chance, counts.mean(), 1)
    if high - low <= widest:
        return []
    units = sweep.unit_count
    enough = two_digits(_units_needed(units, high - low, widest / 2))
    noun = "groups of images" if sweep.study.groups else "images"
    text = (
        f"There are too few {noun} to tell a good setting from a poor one: with {units:,}, the held-out "
        f"{sweep.ranking.objective.name} may be anything from {low:.2f} to {high:.2f}. About {enough:,.0f} "
        f"{noun} with an expert's answer would do."
    )
    return [doubt(text, TOO_FEW_IMAGES)]


def _units_needed(units: int, width: float, wanted_width: float) -> int:
    """An interval narrows as the root of the number of units, and as Student's t falls."""
    spread = width * math.sqrt(units) / t_quantile(units)
    needed = units + 1
    while spread * t_quantile(needed) / math.sqrt(needed) > wanted_width:
        needed += 1
    return needed


@dataclass(frozen=True)
class BestObjects:
    """The best objects that the crowd's marks give, to be tested against the expert's answers and against chance."""

    scorer: Scorer
    objects: Objects
    plan: Plan
    objective: Score

    @property
    def study(self) -> Study:
        return self.scorer.study

    @cached_property
    def sums(self) -> Sums:
        """Each image's."""
        return self.scorer(self.objects)

    @cached_property
    def chance(self) -> Chance:
        return by_chance(self.study, self.plan, self.objects, self.objective)

    def doubts(self, shift: Shift | None, held_out: float | None = None) -> list[Finding]:
        """`shift` was added to the volunteers' marks. Without a held-out score, the objects' own is judged."""
        name = self.objective.name
        if held_out is None:
            score = float(self.objective.of({each: sums.sum() for each, sums in self.sums.items()}))
            subject = f"The best {name}, {words.score(score, name)},"
        else:
            score = held_out
            subject = f"The held-out {name}, {words.score(score, name)},"
        if self.study.counts is not None:
            return self._doubts_about_counts(score, subject)
        return self._doubts_about_marks(score, subject, shift)

    def _doubts_about_counts(self, error: float, subject: str) -> list[Finding]:
        if self._counts_beat_chance(error):
            return []
        text = (
            f"{subject} is not clearly below the {words.significant(self.chance.score)} that the same objects get by "
            "chance, against the counts of other images. Check that both tables name the images alike, and that the "
            "grid suits the marks."
        )
        return [doubt(text)]

    def _counts_beat_chance(self, error: float) -> bool:
        counts = self.study.counts
        assert counts is not None
        if counts.min() == counts.max():  # No shuffle changes anything, so the rival is to find nothing at all.
            return bool(error <= _SURELY_LESS_ERROR * counts.max())
        chance = self.chance.score
        if error <= _SURELY_LESS_ERROR * chance:
            return True
        beyond_luck = chance - _STANDARD_ERRORS * float(self.chance.scores.std())
        return error <= min(_LESS_ERROR * chance, beyond_luck)

    def _doubts_about_marks(self, score: float, subject: str, shift: Shift | None) -> list[Finding]:
        """First what is seen in the scores, and then its likely cause."""
        study = self.study
        if not (study.volunteers.sizes * study.experts.sizes).any():
            return [doubt("No image has marks in both tables, so nothing could match.")]
        most = np.minimum(self.sums["clusters"], self.sums["experts"])
        tally = _Tally(self.sums["matches"], self.chance.image_sums["matches"], most)
        if score > self.chance.score and tally.beats_chance():
            symptoms = _images_at_chance(study, tally)
        else:
            text = (
                f"{subject} is not clearly above the {self.chance.score:.3f} that the same objects get by chance, "
                "against expert marks moved at random."
            )
            symptoms = [doubt(text)]
        causes = doubts_about_match_distance(study, self.plan.max_distance)
        causes += self._misalignment(shift, has_symptoms=bool(symptoms))
        if symptoms and not causes:
            causes = [doubt(self._what_to_check())]
        return symptoms + causes

    def _misalignment(self, shift: Shift | None, has_symptoms: bool) -> list[Finding]:
        alignment = Alignment(self.study, shift)
        near = _WITHIN_THE_CROWD * self._scatter()
        move = alignment.better_move(near)
        if move and (has_symptoms or not move.is_shift):
            return [doubt(f"The two tables' marks do not line up. The likely cause is that {move.cause}.")]
        if not near and not has_symptoms:  # Objects of one mark each show no scatter to judge by.
            return []
        if alignment.other_images_fit_as_well and alignment.gap > near:
            text = (
                "The volunteers' marks are no nearer to the expert's marks on their own image than to those on "
                "another. Check that both tables name the images alike."
            )
            return [doubt(text)]
        return []

    def _scatter(self) -> float:
        """The typical distance from a mark to its object's centre, on the first marks that have one."""
        objects = self.objects
        if not len(objects):
            return 0
        rows = np.flatnonzero(objects.clustered)[:_MARKS_FOR_THE_SCATTER]
        centres = objects.marks.shape.centres(objects.geometry[objects.owners[:_MARKS_FOR_THE_SCATTER]])
        offsets = objects.marks.xy[rows] - centres
        return math.sqrt(np.median((offsets * offsets).sum(axis=1)))

    def _what_to_check(self) -> str:
        objects = round(self.sums["clusters"].sum())
        marks = round(self.sums["experts"].sum())
        if marks / _FAR_OFF <= objects <= marks * _FAR_OFF:
            return "Check that both tables name the images alike, and that the match distance suits the objects."
        return (
            f"The best combination finds {counted(objects, 'object')} for {counted(marks, 'expert mark')}. Either the "
            "grid does not suit these marks, and is better left out, or the tables do not name the images alike."
        )


class _Tally(NamedTuple):
    """Each image's matches, beside those by chance.

    Matches are judged whatever the objective: empty images and a poor grid lower a score, but not its meaning.
    """

    matches: Floats
    lucky: Floats
    # The most matches that so many objects and expert marks allow.
    most: Floats

    @property
    def room(self) -> Floats:
        """How many more matches there could be than by chance."""
        return np.maximum(self.most - self.lucky, 0)

    @property
    def is_beyond_luck(self) -> Flags:
        standard_error = np.sqrt(self.lucky * self.room / np.maximum(self.most, 1))
        return np.asarray(self.matches > self.lucky + _STANDARD_ERRORS * standard_error)

    def beats_chance(self) -> bool:
        """Over all the images."""
        total = _Tally(*(values.sum() for values in self))
        if not total.is_beyond_luck:
            return False
        lead = total.matches - total.lucky
        if lead >= _LEAST_HEADWAY * total.room and total.matches > _LEAST_RATIO * total.lucky:
            return True
        least_lead = max(_HARD_TASK_HEADWAY * float(total.room), _HARD_TASK_LEAD)
        return bool(lead >= least_lead and total.matches >= _HARD_TASK_RATIO * total.lucky)


def _images_at_chance(study: Study, tally: _Tally) -> list[Finding]:
    """A good total can hide images whose names or axes are wrong."""
    can_be_judged = tally.room >= np.maximum(_ROOM_TO_TELL, 2 * tally.lucky)
    is_failing = can_be_judged & ~tally.is_beyond_luck
    if is_failing.sum() < _FEWEST_FAILING or tally.most[is_failing].sum() < _MUCH_OF_A_STUDY * tally.most.sum():
        return []
    names = [study.experts.names[image] for image in np.flatnonzero(is_failing)]
    text = (
        f"On {len(names):,} of the {len(is_failing):,} images the objects match the expert's marks no more often than "
        f"by chance, though both are many: {name_some(names, 3)}."
    )
    return [doubt(text)]

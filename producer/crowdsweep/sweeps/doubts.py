"""Reasons to believe that scores against an expert mean nothing.

A doubt stops `apply --from` and `total --from`, so a sound study must raise none. The benchmark `doubts` measures that.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdsweep.report import words
from crowdsweep.sweeps.alignment import Alignment, Shift
from crowdsweep.sweeps.chance import Chance, by_chance
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.spacing import Pairs, dwarfs_the_spacing, expert_spacing
from crowdsweep.sweeps.units import t_quantile
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.errors import counted, name_some
from crowdsweep_common.evaluator import Scorer
from crowdsweep_common.findings import Finding, Severity, doubt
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
# An error within this share of the mean count is good, however little the counts vary.
_SMALL_ERROR = 0.1
# With fewer counts, or fewer possible matches, a sound study often cannot be told from chance.
_FEWEST_COUNTS = 12
_FEWEST_MATCHES = 20
_NEARLY_ALL = 0.9
# The expert's marks may lie this many times as far from the volunteers' as those do from their own objects.
_WITHIN_THE_CROWD = 3
_MARKS_FOR_THE_SCATTER = 10_000
_OBJECTS_FOR_THE_GAP = 300
# For a score from 0 to 1. A count's error may be as unsure as chance's is large. Half as wide is good enough.
_WIDEST_INTERVAL = 0.45
# A wide interval that lies above this score still shows that the setting works.
_POOR = 0.35


def doubts_about_tables(study: Study, objects: Objects, plan: Plan, shift: Shift | None) -> list[Finding]:
    """The doubts that a sweep would have if these objects were its best. Takes an aligned study."""
    scorer = Scorer(study, plan)
    objective = scorer.yardstick.objectives.get("pooled_F1", scorer.yardstick.usual_objective)
    findings = BestObjects(scorer, objects, plan, objective).findings(shift)
    return [finding for finding in findings if finding.severity is Severity.DOUBT]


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

    @cached_property
    def tally(self) -> "_Tally":
        most = np.minimum(self.sums["clusters"], self.sums["experts"])
        return _Tally(self.sums["matches"], self.chance.image_sums["matches"], most)

    @cached_property
    def _without_classes(self) -> "BestObjects":
        """The same objects, matched by place alone."""
        if not self.study.scores_classes:
            return self
        study = replace(self.study, experts=replace(self.study.experts, classes=None))
        return replace(self, scorer=Scorer(study, self.plan))

    def findings(self, shift: Shift | None, held_out: float | None = None) -> list[Finding]:
        """`shift` was added to the volunteers' marks. Without a held-out score, the objects' own is judged."""
        name = self.objective.name
        if held_out is None:
            score = float(self.objective.of({each: sums.sum() for each, sums in self.sums.items()}))
            subject = f"The best {name}, {words.score(score, name)},"
        else:
            score = held_out
            subject = f"The held-out {name}, {words.score(score, name)},"
        if self.study.counts is not None:
            return self._judge_counts(score, subject)
        return self._judge_marks(subject, shift)

    def _judge_counts(self, error: float, subject: str) -> list[Finding]:
        counts = self.study.counts
        assert counts is not None
        if self._counts_beat_chance(error, counts):
            return []
        text = (
            f"{subject} is not clearly below the {words.significant(self.chance.score)} that the same objects get by "
            "chance, against the counts of other images."
        )
        # So few images allow few shuffles, one of which is the right one.
        if len(counts) < _FEWEST_COUNTS and error <= counts.mean():
            return [doubt(f"{text} There are too few images to tell.", TOO_FEW_IMAGES)]
        return [doubt(f"{text} Check that both tables name the images alike, and that the grid suits the marks.")]

    def _counts_beat_chance(self, error: float, counts: Integers) -> bool:
        if counts.min() == counts.max():  # No shuffle changes anything, so the rival is to find nothing at all.
            return bool(error <= _SURELY_LESS_ERROR * counts.max())
        chance = self.chance.score
        if error <= max(_SURELY_LESS_ERROR * chance, _SMALL_ERROR * counts.mean()):
            return True
        luck = _STANDARD_ERRORS * float(self.chance.scores.std())
        return error <= min(_LESS_ERROR * chance, chance - luck)

    def _judge_marks(self, subject: str, shift: Shift | None) -> list[Finding]:
        """First what is seen in the scores, and then its likely cause."""
        study = self.study
        if not (study.volunteers.sizes * study.experts.sizes).any():
            return [doubt("No image has marks in both tables, so nothing could match.")]
        beats_chance = self.tally.total.beats_chance()
        # An image on which the crowd mistook a whole flock for another species is in the right place all the same.
        symptoms = _images_at_chance(study, self.tally) if beats_chance else []
        if symptoms:
            symptoms = _images_at_chance(study, self._without_classes.tally)
        causes = doubts_about_match_distance(study, self.plan.max_distance)
        causes += self._misalignment(shift, has_symptoms=bool(symptoms) or not beats_chance)
        if not beats_chance:
            text = (
                f"{subject} is not clearly above the {self.chance.score:.3f} that the same objects get by chance, "
                "against expert marks moved at random."
            )
            excuse = None if causes else self._why_the_test_is_weak(text)
            if excuse:
                return [excuse]
            symptoms = [doubt(text)]
        if symptoms and not causes:
            causes = [doubt(self._what_to_check())]
        return symptoms + causes

    def _why_the_test_is_weak(self, text: str) -> Finding | None:
        """Sound objects fail to beat chance where they are very few, or where nearly any place would match."""
        total = self.tally.total
        if not total.matches:
            return None
        if total.most < _FEWEST_MATCHES and total.matches - total.lucky >= _LEAST_HEADWAY * total.room:
            return doubt(f"{text} There are too few objects to tell.", TOO_FEW_IMAGES)
        if total.matches < _NEARLY_ALL * total.most or self._gap > self._near:
            return None
        remedy = "--min-iou" if self.study.experts.shape.has_area else "--max-distance"
        text += (
            " The objects do lie on the expert's marks, but those are so alike that nearly any place would match. "
            f"A stricter {remedy} tells more."
        )
        return Finding(Severity.WARNING, text)

    def _misalignment(self, shift: Shift | None, has_symptoms: bool) -> list[Finding]:
        alignment = Alignment(self.study, shift)
        move = alignment.better_move(self._near)
        if move and (has_symptoms or not move.is_shift):
            return [doubt(f"The two tables' marks do not line up. The likely cause is that {move.cause}.")]
        if not self._near and not has_symptoms:  # Objects of one mark each show no scatter to judge by.
            return []
        if alignment.other_images_fit_as_well and self._gap > self._near:
            text = (
                "The volunteers' marks are no nearer to the expert's marks on their own image than to those on "
                "another. Check that both tables name the images alike."
            )
            return [doubt(text)]
        return []

    @cached_property
    def _gap(self) -> float:
        """The median distance from an object to the nearest expert mark. Stray marks, however many, have no say."""
        objects = self.objects
        experts = self.study.experts
        rows = np.flatnonzero(experts.sizes[objects.images] > 0)
        if not len(rows):
            return math.inf
        rows = rows[:: math.ceil(len(rows) / _OBJECTS_FOR_THE_GAP)]
        centres = objects.marks.shape.centres(objects.geometry[rows])
        return float(np.median(Pairs.between(centres, experts, objects.images[rows]).nearest()))

    @cached_property
    def _near(self) -> float:
        """How far from an expert's mark a mark may lie, and be on the same thing."""
        return _WITHIN_THE_CROWD * self._scatter()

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
        if not self.tally.total.beats_chance() and self._without_classes.tally.total.beats_chance():
            return (
                "By place alone they do match, so it is their classes that differ. Check that both tables name the "
                "classes alike, or give --ignore-classes."
            )
        if self.plan.code:
            return (
                f"Check that {self.plan.algorithm} returns its labels in the order in which it got the marks, that its "
                "grid suits them, and that both tables name the images alike."
            )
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

    @property
    def total(self) -> "_Tally":
        """Over all the images."""
        return _Tally(*(values.sum() for values in self))

    def beats_chance(self) -> bool:
        """Of a total."""
        if not self.is_beyond_luck:
            return False
        lead = self.matches - self.lucky
        if lead >= _LEAST_HEADWAY * self.room and self.matches > _LEAST_RATIO * self.lucky:
            return True
        least_lead = max(_HARD_TASK_HEADWAY * float(self.room), _HARD_TASK_LEAD)
        return bool(lead >= least_lead and self.matches >= _HARD_TASK_RATIO * self.lucky)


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

"""Reasons to believe that a sweep's scores mean nothing."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from crowdsweep.sweeps.chance import Chance
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.offsets import shift_text
from crowdsweep.sweeps.spacing import Pairs, expert_spacing, images_of, sample_rows
from crowdsweep.sweeps.units import t_quantile
from crowdsweep_common.arrays import Flags, Floats
from crowdsweep_common.errors import counted, name_some, option_name
from crowdsweep_common.grid import Axis, two_digits
from crowdsweep_common.plan import Space
from crowdsweep_common.study.study import Study

# Cheap tests of whether the two tables speak of the same places. They use the raw marks, and no match distance.

# Marks count as lying on an expert's mark within the distance that this share of them reach on a wrong image.
_BY_LUCK = 0.1
# A closer look goes down to this share of that distance.
_CLOSEST_LOOK = 1 / 16
# Where this share of the marks do, nothing could fit twice as well.
_SURELY_RIGHT = 0.5
_FEWEST_HITS, _FEWEST_EXPERT_MARKS = 0.25, 6
_BEYOND_A_SHIFT = 1.25
_LEAST_RESCALING = 0.03
_FEWEST_TO_SEE_A_LINK = 20

_MIRRORS = {
    "y is flipped: one table counts it from the top, and the other from the bottom": ([0, 1], [1, -1]),
    "x is flipped: one table counts it from the left, and the other from the right": ([0, 1], [-1, 1]),
    "both x and y are flipped": ([0, 1], [-1, -1]),
    "x and y are swapped in one table": ([1, 0], [1, 1]),
    "one table is turned by a quarter, clockwise where y counts downwards": ([1, 0], [1, -1]),
    "one table is turned by a quarter, anticlockwise where y counts downwards": ([1, 0], [-1, 1]),
}


class Cause(NamedTuple):
    """A way to move the volunteers' marks."""

    # Completes "The likely cause is that ...".
    words: str
    # Each pair's mark, once moved.
    moved: Floats
    # Whether it is a fault even if the score is good. A small, steady offset is not.
    grave: bool = True


class Alignment:
    """Takes an aligned study in which some image has marks in both tables."""

    def __init__(self, study: Study, given_shift: tuple[float, float] | None) -> None:
        marks, experts, self._given_shift = study.volunteers, study.experts, given_shift
        rows = sample_rows(marks, experts)
        self._images, marked = images_of(marks, rows), np.flatnonzero(experts.sizes)
        self._pairs = Pairs.between(marks.xy[rows], experts, self._images)
        self._gaps = self._pairs.ranked(0)
        # Neighbours in name are often alike, so the wrong image is one from far down the list.
        wrong = marked[(np.searchsorted(marked, self._images) + len(marked) // 2) % len(marked)]
        self._wrong_gaps = Pairs.between(marks.xy[rows], experts, wrong).ranked(0)

    @property
    def gap(self) -> float:
        """The median distance from a volunteer's mark to the nearest expert mark."""
        return float(np.median(self._gaps))

    @property
    def other_images_fit_as_well(self) -> bool:
        """A sign test of whether marks are nearer to their own image's expert marks than to a wrong image's."""
        leads = np.bincount(self._images, np.sign(self._wrong_gaps - self._gaps))[np.unique(self._images)]
        enough = len(leads) >= _FEWEST_TO_SEE_A_LINK
        return bool(enough and leads.sum() <= 2 * math.sqrt((leads * leads).sum()))

    def cause(self, near: float) -> Cause | None:
        """`near` is how far a mark may lie from its object.

        Where objects are few, a wrong move also brings marks nearer than luck does, so a close look comes first.
        """
        pairs = self._pairs
        # From the experts' own marks, which a fault of the volunteers' table leaves as they are.
        spread = np.subtract(*np.quantile(pairs.other, [0.75, 0.25], axis=0)).mean()
        lucky = float(2 * spread * math.sqrt(_BY_LUCK / math.pi * len(self._gaps) / len(pairs.rows)))
        close = max(near, _CLOSEST_LOOK * lucky)
        return (self._cause_within(close) if close < lucky else None) or self._cause_within(lucky)

    def _cause_within(self, radius: float) -> Cause | None:
        """The move, if any, that puts at least twice as many marks on expert marks, and clearly beats the others."""
        as_given = self._hits(self._pairs.own, radius)
        if not radius or as_given >= _SURELY_RIGHT * len(self._gaps):
            return None
        shifted, *others = ((self._hits(each.moved, radius), each) for each in self._moves(radius))
        rival = max(others, key=lambda tried: tried[0])
        # Every other move includes a shift, so it must explain more than the shift alone.
        hits, best = rival if rival[0] > _BEYOND_A_SHIFT * shifted[0] else shifted
        by_luck = max(as_given, float(np.median([count for count, _ in others])))
        many = hits >= max(2 * by_luck, _FEWEST_HITS * len(self._gaps))
        marks_hit = np.unique(self._pairs.rows[replace(self._pairs, own=best.moved).distances <= radius])
        return best if many and len(marks_hit) >= _FEWEST_EXPERT_MARKS else None

    def _hits(self, moved: Floats, radius: float) -> int:
        return int(np.count_nonzero(replace(self._pairs, own=moved).ranked(0) <= radius))

    def _moves(self, radius: float) -> Iterator[Cause]:
        own, other = self._pairs.own, self._pairs.other
        shift = _commonest(other - own, np.full(2, radius))
        remedy = shift_text(shift, self._given_shift)
        yield Cause(f"the tables have different origins: try --shift={remedy}", own + shift, grave=False)
        for words, (columns, signs) in _MIRRORS.items():
            mirrored = own[:, columns] * signs
            yield Cause(words, mirrored + _commonest(other - mirrored, np.full(2, radius)))
        usable, typical = (own != 0).all(axis=1), np.median(np.abs(own), axis=0)
        if usable.any() and typical.all():
            scale = _commonest(other[usable] / own[usable], radius / typical)
            if np.abs(np.abs(scale) - 1).max() > _LEAST_RESCALING:  # A scale of -1 is a flip.
                x, y = (f"{factor:.3g}" for factor in scale)
                words = f"the tables have another scale: the experts' x is {x} times the volunteers', and y {y} times"
                yield Cause(words, own * scale)


def _commonest(points: Floats, cell: Floats) -> Floats:
    """The middle of the fullest cell's points and of those near them."""
    cells = np.floor(points / cell)
    distinct, counts = np.unique(cells[:, 0] * 2**26 + cells[:, 1], return_counts=True)
    centre = np.median(points[cells[:, 0] * 2**26 + cells[:, 1] == distinct[counts.argmax()]], axis=0)
    return np.asarray(np.median(points[(np.abs(points - centre) <= cell).all(axis=1)], axis=0))


# Warns when many combinations tie, or else when the best lies on the grid's edge, where a better may lie beyond.

_FURTHER_STEPS = 4
_MANY_TIES = 5


def grid_warnings(sweep: FinishedSweep, doubted: bool) -> list[str]:
    ranking = sweep.ranking
    if len(ranking.tied) >= _MANY_TIES:
        return [
            f"{len(ranking.tied):,} of the {len(ranking.grid):,} combinations tie for the best "
            f"{ranking.objective.name}, so this study cannot choose between them."
        ]
    return [] if doubted else _edge_warnings(sweep)


def _edge_warnings(sweep: FinishedSweep) -> list[str]:
    ranking, axes = sweep.ranking, Space(sweep.manifest.plan.algorithm, sweep.study.volunteers.shape).axes
    warnings = []
    for name, best in ranking.grid[ranking.best].items():
        values = ranking.grid.axes[name]
        if len(values) > 1 and best in (values[0], values[-1]):
            upward = best == values[-1]
            if wider := _wider_range(axes[name], [Decimal(str(value)) for value in values], upward):
                warnings.append(
                    f"The best {name}, {best}, is the {'highest' if upward else 'lowest'} on the grid, at its edge. "
                    f"Try {option_name(name)} {wider} (finished rows are reused)."
                )
    return warnings


def _wider_range(axis: Axis, values: list[Decimal], upward: bool) -> str | None:
    """The same values and a few beyond, as an option's text; None where the axis itself ends."""
    edge, inner = (values[-1], values[-2]) if upward else (values[0], values[1])
    step = edge - inner
    further = [value for i in range(1, _FURTHER_STEPS + 1) if axis.allows(value := edge + i * step)]
    if not further:  # A whole step does not fit, so try halfway to the axis's end.
        halfway = (edge + (axis.below if upward else axis.above)) / 2
        further = [Decimal(math.ceil(halfway)) if axis.whole else halfway]
    wider = sorted({*values, *further})
    if wider == values:
        return None
    if all(value == wider[0] + i * abs(step) for i, value in enumerate(wider)):
        return ":".join(f"{number.normalize():f}" for number in (wider[0], wider[-1], abs(step)))
    return ",".join(f"{number.normalize():f}" for number in wider)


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

"""The score by chance: what objects score once their link with the expert's answers is broken, and its density kept."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from crowdsweep_common.arrays import Floats
from crowdsweep_common.evaluator import Scorer
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.scores import Score
from crowdsweep_common.scoring.sums import Sums
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study

# Rounds go on until about so many expert marks, or counts, have been scored.
_ENOUGH_MARKS = 3000
_MOST_SHIFTS = 20
_ENOUGH_COUNTS = 100_000
_MOST_SHUFFLES = 200
# With fewer expert marks, the box around an image's marks says little of the image's size.
_FEWEST_FOR_A_FRAME = 5
# On each side, this share of the volunteers' marks may be wild, and lies outside the study's frame.
_WILD = 0.001
_MOST_SAMPLED = 20_000


@dataclass(frozen=True)
class Chance:
    # The objective in each round.
    scores: Floats
    # Each image's sums, as means over the rounds.
    image_sums: Sums

    @property
    def score(self) -> float:
        return float(self.scores.mean())


def method(study: Study) -> str:
    """Completes "By chance, ..., the same objects scored 0.1" in the report's methods paragraph."""
    if study.counts is not None:
        return "against the expert's counts shuffled among the images"
    return "against expert marks that were shifted at random on each image, wrapping round at its edges"


def by_chance(study: Study, plan: Plan, objects: Objects, objective: Score) -> Chance:
    """Takes an aligned study, and the objects that were found on its images."""
    random = np.random.default_rng(plan.seed)
    unlink = _with_shifted_marks if study.counts is None else _with_shuffled_counts
    scores = []
    totals: dict[str, Floats] = {}
    for unlinked in unlink(study, random):
        sums = Scorer(unlinked, plan)(objects)
        # cumsum adds strictly in order, so every CPU gives the same score.
        scores.append(objective.of({name: values.cumsum()[-1] for name, values in sums.items()}))
        for name, values in sums.items():
            totals[name] = totals.get(name, 0) + values
    return Chance(np.array(scores), {name: total / len(scores) for name, total in totals.items()})


def _rounds(enough: int, in_each: int, most: int) -> range:
    return range(min(math.ceil(enough / max(in_each, 1)), most))


def _with_shuffled_counts(study: Study, random: np.random.Generator) -> Iterator[Study]:
    assert study.counts is not None
    for _ in _rounds(_ENOUGH_COUNTS, len(study.counts), _MOST_SHUFFLES):
        yield replace(study, counts=random.permutation(study.counts))


def _with_shifted_marks(study: Study, random: np.random.Generator) -> Iterator[Study]:
    """All the expert marks of an image move together, and so keep their distances from each other."""
    experts = study.experts
    images = experts.image_of_mark()
    corners, sizes = _frames(study)
    corner = corners[images]
    size = sizes[images]
    for _ in _rounds(_ENOUGH_MARKS, len(experts), _MOST_SHIFTS):
        moved = experts.xy - corner + random.random(sizes.shape)[images] * size
        wrapped = np.where(moved > size, moved - size, moved)
        geometry = experts.shape.moved(experts.geometry, corner + wrapped - experts.xy)
        yield replace(study, experts=replace(experts, geometry=geometry))


def _frames(study: Study) -> tuple[Floats, Floats]:
    """The lower corner and the size of each image: the box around its expert's marks, or around the whole study's."""
    experts = study.experts
    least, most = _box_around(study)
    low = np.tile(least, (len(experts.names), 1))
    high = np.tile(most, (len(experts.names), 1))

    marks_per_expert = experts.sizes / np.bincount(study.references.images)
    has_frame = marks_per_expert >= _FEWEST_FOR_A_FRAME
    first = _on_each_image(np.minimum, experts)[has_frame]
    last = _on_each_image(np.maximum, experts)[has_frame]
    # Evenly scattered marks fall short of each edge by their mean gap.
    margin = (last - first) / (marks_per_expert[has_frame, None] - 1)
    low[has_frame] = np.maximum(first - margin, least)
    high[has_frame] = np.minimum(last + margin, most)
    return low, high - low


def _box_around(study: Study) -> tuple[Floats, Floats]:
    """The corners of the box around all the expert's marks, and all but the wildest of the volunteers'."""
    points = study.experts.xy
    marks = study.volunteers
    if len(marks):
        sample = marks.xy[:: len(marks) // _MOST_SAMPLED + 1]
        points = np.concatenate([np.quantile(sample, [_WILD, 1 - _WILD], axis=0, method="nearest"), points])
    if not len(points):
        return np.zeros(2), np.zeros(2)
    return points.min(axis=0), points.max(axis=0)


def _on_each_image(extreme: np.ufunc, marks: Marks) -> Floats:
    found = np.zeros((len(marks.names), 2))
    is_marked = marks.sizes > 0
    found[is_marked] = extreme.reduceat(marks.xy, marks.starts[:-1][is_marked])
    return found

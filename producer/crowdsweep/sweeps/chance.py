"""What the best combination's objects score once their link with the reference is broken, and its density kept."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep_common.arrays import Floats
from crowdsweep_common.evaluator import Scorer
from crowdsweep_common.scoring.sums import Sums
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study

# Rounds go on until about so many expert marks, or counts, have been scored.
_ENOUGH_MARKS, _MOST_SHIFTS = 3000, 20
_ENOUGH_COUNTS, _MOST_SHUFFLES = 100_000, 200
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
    """Completes "The same objects scored 0.1 ..." in the report's methods paragraph."""
    if study.counts is not None:
        return "against the expert's counts shuffled among the images"
    return "against expert marks that were shifted at random on each image, wrapping round at its edges"


def by_chance(sweep: FinishedSweep) -> Chance:
    study, plan = sweep.study.aligned, sweep.manifest.plan
    random = np.random.default_rng(plan.seed)
    scores, totals = [], dict.fromkeys(sweep.best_sums, np.zeros(len(study.experts.names)))
    for unlinked in (_shifted if study.counts is None else _shuffled)(study, random):
        sums = Scorer(unlinked, sweep.evaluator.plan)(sweep.best_objects)
        scores.append(sweep.ranking.objective.of({name: values.cumsum()[-1] for name, values in sums.items()}))
        totals = {name: total + sums[name] for name, total in totals.items()}
    return Chance(np.array(scores), {name: total / len(scores) for name, total in totals.items()})


def _rounds(enough: int, each: int, most: int) -> range:
    return range(min(math.ceil(enough / max(each, 1)), most))


def _shuffled(study: Study, random: np.random.Generator) -> Iterator[Study]:
    assert study.counts is not None
    for _ in _rounds(_ENOUGH_COUNTS, len(study.counts), _MOST_SHUFFLES):
        yield replace(study, counts=random.permutation(study.counts))


def _shifted(study: Study, random: np.random.Generator) -> Iterator[Study]:
    """All the expert marks of an image move together, and so keep their distances from each other."""
    experts, (corners, sizes) = study.experts, _frames(study)
    images = experts.image_of_mark()
    corner, size = corners[images], sizes[images]
    for _ in _rounds(_ENOUGH_MARKS, len(experts), _MOST_SHIFTS):
        moved = experts.xy - corner + random.random(sizes.shape)[images] * size
        offsets = corner + np.where(moved > size, moved - size, moved) - experts.xy
        yield replace(study, experts=replace(experts, geometry=experts.shape.moved(experts.geometry, offsets)))


def _frames(study: Study) -> tuple[Floats, Floats]:
    """The lower corner and the size of each image: the box around its expert's marks, or around the whole study's."""
    marks, experts = study.volunteers, study.experts
    sample = marks.xy[:: len(marks) // _MOST_SAMPLED + 1]
    tame = np.quantile(sample, [_WILD, 1 - _WILD], axis=0, method="nearest") if len(sample) else sample
    everything = np.concatenate([tame, experts.xy])
    least, most = (everything.min(axis=0), everything.max(axis=0)) if len(everything) else np.zeros((2, 2))
    low, high = np.tile(least, (len(experts.names), 1)), np.tile(most, (len(experts.names), 1))

    counts = experts.sizes / np.bincount(study.references.images)
    own = counts >= _FEWEST_FOR_A_FRAME
    first, last = _each_image(np.minimum, experts)[own], _each_image(np.maximum, experts)[own]
    margin = (last - first) / (counts[own, None] - 1)  # The mean gap, by which even marks fall short of each edge.
    low[own], high[own] = np.maximum(first - margin, least), np.minimum(last + margin, most)
    return low, high - low


def _each_image(extreme: np.ufunc, marks: Marks) -> Floats:
    found, marked = np.zeros((len(marks.names), 2)), marks.sizes > 0
    found[marked] = extreme.reduceat(marks.xy, marks.starts[:-1][marked])
    return found

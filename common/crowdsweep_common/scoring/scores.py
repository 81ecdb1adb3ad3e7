"""Scores: each is finished from named sums, so it can be had for any set of images."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crowdsweep_common.arrays import Floats
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.sums import Sums
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.study.study import Study


@dataclass(frozen=True)
class Score:
    """A column of a sweep's tables, and how it follows from the sums."""

    name: str
    # For the report's methods paragraph.
    meaning: str
    needs: tuple[str, ...]
    # Takes the sums that it needs, in that order.
    finish: Callable[..., Floats] = np.divide
    # Otherwise it is an error, of which the size should be small.
    high_is_good: bool = True
    # Whether it can be below 0.
    signed: bool = False
    # Whether a sweep can be ranked by it.
    can_be_objective: bool = False
    # If so, a sweep's tables show it only when they are ranked by it.
    on_request: bool = False
    # Gives each image's sums, for those that matching does not give.
    measure: Callable[[Study, Objects], Sums] | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest that it can be."""
        least = -np.inf if self.signed else 0
        most = 1 if self.high_is_good else np.inf
        return least, most

    def of(self, sums: Sums) -> Floats:
        """NaN where it is undefined."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.finish(*(sums[name] for name in self.needs)))

    def loss(self, values: Floats) -> Floats:
        """Least for the best of the values."""
        return -values if self.high_is_good else np.abs(values)


@dataclass(frozen=True)
class Yardstick:
    """The scores against one kind of reference, in column order."""

    reference: str
    scores: tuple[Score, ...]

    @property
    def usual_objective(self) -> Score:
        return self.scores[0]

    @property
    def error(self) -> Score:
        """What breaks the objective's ties, and is traded against it on the frontier."""
        return self.scores[1]

    @property
    def objectives(self) -> dict[str, Score]:
        return {score.name: score for score in self.scores if score.can_be_objective}

    @property
    def sums(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for score in self.scores for name in score.needs))

    def finish(self, sums: Sums) -> dict[str, Floats]:
        """Every score that these sums allow: a folder may be older than a score."""
        return {score.name: score.of(sums) for score in self.scores if sums.keys() >= set(score.needs)}


def _ratio(part: Floats, whole: Floats) -> Floats:
    """0 where there is no whole."""
    return part / np.where(whole > 0, whole, 1)


def _count_errors(study: Study, objects: Objects) -> Sums:
    assert study.counts is not None
    found = np.diff(objects.starts).astype(np.float64)
    error = found - study.counts
    return {"images": np.ones(len(error)), "error": error, "absolute_error": np.abs(error), "squared_error": error**2}


AGAINST_MARKS = Yardstick(
    "marks",
    (
        Score("F1", "the mean over images of the F1 score", ("f1", "images"), can_be_objective=True),
        Score(
            "delta",
            "the mean over images of the mean distance between matched pairs",
            ("delta", "images_with_matches"),
            high_is_good=False,
        ),
        Score("precision", "the share of the objects that match", ("matches", "clusters"), _ratio),
        Score("recall", "the share of the expert marks that are matched", ("matches", "experts"), _ratio),
        Score(
            "pooled_F1",
            "the F1 score of the counts pooled over images",
            ("matches", "clusters", "experts"),
            lambda matches, clusters, experts: _ratio(2 * matches, clusters + experts),
            can_be_objective=True,
        ),
        Score(
            "pair_F",
            "the mean over images of the pair-counting F-measure between the clusters and a grouping of the marks by "
            "their nearest expert mark",
            ("pair_f", "images_with_marks"),
            can_be_objective=True,
        ),
    ),
)
AGAINST_COUNTS = Yardstick(
    "counts",
    (
        Score(
            "count_rmse",
            "the root mean square over images of the number of objects minus the expert's count",
            ("squared_error", "images"),
            lambda squares, images: np.sqrt(squares / images),
            high_is_good=False,
            can_be_objective=True,
            measure=_count_errors,
        ),
        Score(
            "count_bias",
            "the mean over images of the number of objects minus the expert's count",
            ("error", "images"),
            high_is_good=False,
            signed=True,
            measure=_count_errors,
        ),
        Score(
            "count_mae",
            "the mean over images of the absolute difference between the number of objects and the expert's count",
            ("absolute_error", "images"),
            high_is_good=False,
            can_be_objective=True,
            measure=_count_errors,
        ),
    ),
)
_PQ = Score(
    "PQ",
    "panoptic quality (Kirillov et al. 2019), which is the sum of the matches' IoU over half the sum of the "
    "objects and the expert marks",
    ("overlap", "clusters", "experts"),
    lambda overlap, clusters, experts: _ratio(2 * overlap, clusters + experts),
    can_be_objective=True,
    on_request=True,
)
_AGAINST_AREAS = Yardstick(AGAINST_MARKS.reference, (*AGAINST_MARKS.scores, _PQ))
OBJECTIVES = _AGAINST_AREAS.objectives | AGAINST_COUNTS.objectives


def yardstick_for(*, counts: bool, shape: Shape = POINT) -> Yardstick:
    """The scores of a study whose expert gave counts, or else marks of this shape."""
    if counts:
        return AGAINST_COUNTS
    if shape.has_area:
        return _AGAINST_AREAS
    return AGAINST_MARKS

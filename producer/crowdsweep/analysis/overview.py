"""The plain facts of a finished sweep, none of which needs anything clustered again."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdsweep.analysis.finished import FinishedSweep


class Spread(NamedTuple):
    least: int
    median: float
    most: int


@dataclass(frozen=True)
class Overview:
    # The images that are scored, those of them that the experts found empty, and those that no expert saw.
    images: int
    empty_images: int
    left_out: int
    # Over the scored images that volunteers saw; None unless the viewers are known.
    viewers: Spread | None
    # The scored images that only the experts saw.
    unseen: int
    # Of the best row.
    scores: dict[str, float]
    # What the best row finds, and what there is to find: with several experts, their mean on each image.
    objects: int
    expected: float

    @property
    def relative_bias(self) -> float:
        return self.objects / self.expected - 1 if self.expected else math.nan


def overview(sweep: FinishedSweep) -> Overview:
    study, best = sweep.study.aligned, sweep.ranking.best
    totals = {name: float(values[best]) for name, values in sweep.outcomes.totals.items()}
    to_find = study.experts.sizes if study.counts is None else study.counts
    expected = totals["experts"] if study.counts is None else float(to_find.sum())
    viewers = study.volunteers.viewers.counts[study.volunteers.viewers.counts > 0]
    known = viewers.any() and (sweep.manifest.reading.viewers_column or not study.volunteers.without_user)
    return Overview(
        images=len(to_find),
        empty_images=int(np.count_nonzero(to_find == 0)),
        left_out=len(set(sweep.study.volunteers.names).difference(study.experts.names)),
        viewers=Spread(int(viewers.min()), float(np.median(viewers)), int(viewers.max())) if known else None,
        unseen=len(set(study.experts.names).difference(sweep.study.volunteers.names)),
        scores={name: float(values[best]) for name, values in sweep.ranking.scores.items()},
        objects=round(totals["clusters"] if study.counts is None else expected + totals["error"]),
        expected=expected,
    )

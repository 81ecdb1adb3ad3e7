"""The studies on which consensus is judged, and the two figures that judge it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import crowdsweep
from tests.support.studies import SHARED


class Trial(NamedTuple):
    name: str
    files: tuple[Path, Path]
    options: dict[str, Any]
    # The least held-out score, and the least with no expert: tuned DBSCAN's, less 0.015.
    to_reach: float | None = None
    to_reach_alone: float | None = None

    def held_out(self, **grid):
        result = crowdsweep.sweep(*self.files, objective="pooled_F1", **self.options, **grid)
        return result.validation["held_out"]

    def without_expert(self, volunteers=None, **options):
        """Pooled F1 under the setting that consensus chooses by itself, on the study's volunteers or on these."""
        tables = self.files if volunteers is None else (volunteers, self.files[1])
        options = {"algorithm": "consensus"} | self.options | options
        totals = crowdsweep.evaluate(*tables, **options).sum(numeric_only=True)
        return 2 * totals.matches / (totals.clusters + totals.experts)


def cut_to(volunteers, viewers, seed=0):
    """With so many of each image's viewers, at random."""
    views = volunteers[["file_rad", "user"]].drop_duplicates().sample(frac=1, random_state=seed)
    return volunteers.merge(views.groupby("file_rad").head(viewers))


def with_idle_viewers(volunteers, kind, evenly=False):
    """With three more viewers for each, who mark nothing; unless `evenly`, from one to five, by the image.

    Newcomers never mark. Regulars mark other images: each volunteer becomes several, of whom one marks this image.
    The counted are only in the column `viewers`.
    """
    random = np.random.default_rng(0)
    views = volunteers[["file_rad", "user"]].drop_duplicates()
    images, names = pd.factorize(views.file_rad)
    idle = np.full(len(views), 3) if evenly else random.integers(1, 6, len(names))[images]
    if kind == "counted":
        viewers = pd.Series(1 + idle).groupby(views.file_rad.to_numpy()).sum()
        return volunteers.assign(viewers=volunteers.file_rad.map(viewers))
    rows = views.assign(twin=random.integers(6, size=len(views)) if kind == "regulars" else 0)
    marks = volunteers.merge(rows)
    blanks = rows.loc[rows.index.repeat(idle)]
    further = blanks.groupby(level=0).cumcount().to_numpy() + 1
    blanks = blanks.assign(twin=(blanks.twin + further) % 6 if kind == "regulars" else 1 + np.arange(len(blanks)))
    both = pd.concat([marks, blanks], ignore_index=True)
    return both.assign(user=both.user.astype(str) + "/" + both.pop("twin").astype(str))


def _trial(name, experts, options, *targets):
    folder = SHARED / "data" / name
    return Trial(name, (folder / "volunteers.csv", folder / f"{experts}.csv"), options, *targets)


TRIALS = [
    _trial("pedestrians", "experts_with_empty_images", {"max_distance": 100}, 0.955, 0.933),
    _trial("spots_microscope", "experts", {"max_distance": 4}, 0.875, 0.781),
    _trial("spots_dense", "experts", {"max_distance": 4}, 0.885, 0.827),
    _trial("spots_three_experts", "first_expert", {"max_distance": 10}, 0.775, 0.724),
    _trial("mitoses", "experts", {"max_distance": 25}, 0.795, 0.793),
    _trial("pedestrian_boxes", "experts", {"shape": "box"}, 0.925),
    _trial("cell_boxes", "experts", {"shape": "box", "ignore_classes": True}, 0.965),
    _trial("mars_simulated", "experts", {"max_distance": 100}, 0.840, 0.824),
]

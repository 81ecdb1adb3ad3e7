"""The studies on which consensus is judged, and the two figures that judge it."""

from pathlib import Path
from typing import Any, NamedTuple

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

    def without_expert(self):
        """Pooled F1 under the setting that consensus chooses by itself."""
        totals = crowdsweep.evaluate(*self.files, algorithm="consensus", **self.options).sum(numeric_only=True)
        return 2 * totals.matches / (totals.clusters + totals.experts)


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
    _trial("cell_boxes", "experts", {"shape": "box"}, 0.965),
    _trial("mars_simulated", "experts", {"max_distance": 100}, 0.840, 0.824),
]

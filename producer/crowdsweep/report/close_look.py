"""The best combination seen closely: where its centroids fall, and on which images it fails."""

from typing import Any

import numpy as np

from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.report.charts import plain
from crowdsweep.report.pictures import Pictures
from crowdsweep_common.clustering.algorithm import NOISE

_WORST, _TYPICAL = 6, 4
_MOST_DRAWN = 3000


def _every_nth(count: int) -> slice:
    return slice(None, None, max(1, -(-count // _MOST_DRAWN)))


class CloseLook:
    def __init__(self, sweep: FinishedSweep) -> None:
        scorer, self._objects = sweep.evaluator.score, sweep.best_objects
        self._marks, self._experts, self._labels = self._objects.marks, scorer.study.experts, self._objects.labels
        self._counts, self._matched = scorer(self._objects), scorer.match(self._objects).partners
        self._scores, self._objective = scorer.yardstick.finish(self._counts), sweep.ranking.objective.name

    @property
    def clusters(self) -> int:
        return len(self._objects)

    def offsets(self) -> dict[str, Any] | None:
        """Centroid minus expert mark, over all matched pairs."""
        matched = self._matched != NOISE
        if not matched.any():
            return None
        partners = (self._objects.starts[self._experts.image_of_mark()] + self._matched)[matched]
        offsets = self._objects.geometry[partners, :2] - self._experts.xy[matched]
        return {
            "pairs": len(offsets),
            "mean": offsets.mean(axis=0).tolist(),
            "points": plain(offsets[_every_nth(len(offsets))].T, 3),
            "reach": 1.3 * float(np.percentile(np.abs(offsets), 98)) or 1.0,
        }

    def examples(self, pictures: Pictures | None) -> dict[str, list[dict[str, Any]]]:
        """Only images on which a setting can be wrong: with volunteer marks, and something to find or found."""
        counts = self._counts
        errors = counts["clusters"] + counts["experts"] - 2 * counts["matches"]
        candidates = np.flatnonzero((self._marks.sizes > 0) & (counts["clusters"] + counts["experts"] > 0))
        ranked = candidates[np.lexsort((-errors[candidates], self._scores[self._objective][candidates]))].tolist()
        worst = ranked[: min(_WORST, -(-len(ranked) // 2))]
        middle = max(len(worst), (len(ranked) - _TYPICAL) // 2)
        chosen = {"worst": worst, "typical": ranked[middle : middle + _TYPICAL]}
        return {kind: [self._panel(image, pictures) for image in images] for kind, images in chosen.items()}

    def _panel(self, image: int, pictures: Pictures | None) -> dict[str, Any]:
        points, labels = self._marks.of_image(image), self._labels[self._marks.rows(image)]
        shown, name = _every_nth(len(points)), self._marks.names[image]
        return {
            "name": name,
            "scores": {key: plain(values[image]) for key, values in self._scores.items()},
            "counts": {key: int(self._counts[key][image]) for key in ("clusters", "experts", "matches")},
            "thinned": shown.step > 1,
            "marks": plain(points[shown]),
            "labels": labels[shown].tolist(),
            "centroids": plain(self._objects.geometry[self._objects.images == image]),
            "experts": plain(self._experts.of_image(image)),
            "matched": self._matched[self._experts.rows(image)].tolist(),
            "picture": pictures.embed(name) if pictures else None,
        }

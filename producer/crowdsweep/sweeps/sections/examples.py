"""The worst images under the best combination, and some typical ones."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.reading.pictures import Pictures
from crowdsweep.report.figures import every_nth
from crowdsweep.report.panel import Drawn, Scene, embed, panel_figure
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.matches import NONE
from crowdsweep_common.arrays import Floats, Integers

# The images that show best how the best combination does: the worst, and some typical ones.

_WORST, _TYPICAL = 6, 4


def choose_examples(sweep: FinishedSweep) -> dict[str, Integers]:
    """Only images on which a setting can be wrong: with volunteer marks, and something to find or found."""
    study, sums, objective = sweep.study.aligned, sweep.best_sums, sweep.ranking.objective
    found, expected = np.diff(sweep.best_objects.starts), sums["experts"] if study.counts is None else study.counts
    errors = found + expected - 2 * sums.get("matches", np.minimum(found, expected))
    losses = objective.loss(objective.of(sums))
    ranked = np.lexsort((-errors, -losses))
    ranked = ranked[((study.volunteers.sizes > 0) & (found + expected > 0))[ranked]]
    worst = ranked[: min(_WORST, math.ceil(len(ranked) / 2))]
    return {
        "worst": worst,
        "typical": _typical(ranked[expected[ranked] > 0], losses, np.asarray(expected, float), worst),
    }


def _typical(images: Integers, losses: Floats, expected: Floats, worst: Integers) -> Integers:
    """Those of `images` that are nearest the middle, both in their score and in their number of objects."""
    off = _from_middle(losses[images]) ** 2 + _from_middle(expected[images]) ** 2
    nearest = np.argsort(off, kind="stable")
    return images[np.sort(nearest[~np.isin(images[nearest], worst)][:_TYPICAL])]


def _from_middle(values: Floats) -> Integers:
    """How many more of the values lie below each than above it."""
    ordered = np.sort(values)
    return np.asarray(np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") - len(values))


# Of the span of most of the study's marks.
_LEAST_SHARE_SHOWN = 0.06
_MOST_SAMPLED = 10_000


def examples(sweep: FinishedSweep) -> dict[str, list[dict[str, Any]]]:
    look, chosen = _CloseLook(sweep), choose_examples(sweep)
    return {kind: [look.panel(image) for image in images.tolist()] for kind, images in chosen.items() if len(images)}


class _CloseLook:
    def __init__(self, sweep: FinishedSweep) -> None:
        self._study, self._objects = sweep.study.aligned, sweep.best_objects
        self._scores, folder = sweep.ranking.objective.of(sweep.best_sums), sweep.manifest.presentation.images
        self._matched = sweep.evaluator.score.match(self._objects) if self._study.counts is None else None
        self._pictures = Pictures(Path(folder)) if folder else None

    @cached_property
    def _least_width(self) -> float:
        xy = self._study.volunteers.xy
        low, high = np.percentile(xy[every_nth(len(xy), _MOST_SAMPLED)], [5, 95], axis=0)
        return _LEAST_SHARE_SHOWN * float((high - low).max())

    def panel(self, image: int) -> dict[str, Any]:
        objects, marks = self._objects, self._objects.marks
        name, own = marks.names[image], slice(*objects.starts[image : image + 2])
        experts, partners, caption = self._reference(image)
        scene = Scene(
            shape=marks.shape,
            class_names=self._study.class_names if marks.classes is not None else (),
            marks=Drawn.of(marks.geometry, marks.classes, marks.rows(image)),
            labels=objects.labels[marks.rows(image)],
            objects=Drawn.of(objects.geometry, objects.classes, own),
            experts=experts,
            partners=partners,
            picture=embed(self._pictures, name, marks.xy[marks.rows(image)]) if self._pictures else None,
            least_width=self._least_width,
        )
        caption |= {"name": name, "score": self._scores[image], "objects": len(scene.objects.geometry)}
        return caption | {"thinned": scene.is_thinned, "picture": scene.picture, "figure": panel_figure(scene)}

    def _reference(self, image: int) -> tuple[Drawn | None, Integers, dict[str, Any]]:
        """Of several experts, the one with whom the crowd agrees least."""
        study = self._study
        if self._matched is None:
            assert study.counts is not None
            return None, np.empty(0, int), {"count": study.counts[image]}
        references = study.references
        own = np.flatnonzero(references.images == image)
        chosen = int(own[self._matched.sums["f1"][own].argmin()])
        rows = references.marks.rows(chosen)
        partners = self._matched.partners[rows]
        caption = {"experts": len(partners), "matches": np.count_nonzero(partners != NONE)}
        if len(own) > 1:
            caption["expert"] = study.experts.user_names[references.keys[chosen]]
        return Drawn.of(references.marks.geometry, study.reference_classes, rows), partners, caption

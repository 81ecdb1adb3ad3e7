"""The worst images under the best combination, and some typical ones."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.analysis.examples import choose_examples
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.matches import NONE
from crowdsweep.reading.pictures import Pictures
from crowdsweep.report.backdrop import embed
from crowdsweep.report.figures import every_nth
from crowdsweep.report.panel import panel_figure
from crowdsweep.report.scene import Drawn, Scene
from crowdsweep_common.arrays import Integers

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

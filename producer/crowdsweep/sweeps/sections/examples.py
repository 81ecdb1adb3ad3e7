"""The section that shows how the best combination does on single images: the worst, and some typical ones."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.reading.notes import ImageFacts
from crowdsweep.reading.pictures import Pictures
from crowdsweep.report.figures import every_nth
from crowdsweep.report.image import Drawings, ImageContents
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.matches import NONE
from crowdsweep.sweeps.sections.panel import Panel, embed
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.study.marks import Marks

_WORST = 6
_TYPICAL = 4
# A panel is at least this share as wide as the span of most of the study's marks.
_LEAST_SHARE_SHOWN = 0.06
_MOST_SAMPLED = 10_000


def examples(sweep: FinishedSweep) -> dict[str, list[dict[str, Any]]]:
    """The panels of the "worst" images and of "typical" ones, each with what its caption says."""
    chosen = {kind: images for kind, images in choose_examples(sweep).items() if len(images)}
    if not chosen:
        return {}
    gallery = _Gallery(sweep)
    return {kind: [gallery.example(image) for image in images.tolist()] for kind, images in chosen.items()}


def choose_examples(sweep: FinishedSweep) -> dict[str, Integers]:
    """Only images on which a setting can be wrong: with volunteer marks, and something to find or found."""
    study = sweep.study.aligned
    sums = sweep.best_sums
    found = np.diff(sweep.best_objects.starts)
    if study.counts is None:
        expected = sums["experts"]
        right = sums["matches"]
    else:
        expected = study.counts.astype(float)
        right = np.minimum(found, expected)
    objective = sweep.ranking.objective
    losses = objective.loss(objective.of(sums))
    errors = found + expected - 2 * right

    worst_first = np.lexsort((-errors, -losses))
    can_be_wrong = (study.volunteers.sizes > 0) & (found + expected > 0)
    worst_first = worst_first[can_be_wrong[worst_first]]
    worst = worst_first[: min(_WORST, math.ceil(len(worst_first) / 2))]
    with_objects = worst_first[expected[worst_first] > 0]
    return {"worst": worst, "typical": _typical(with_objects, losses, expected, worst)}


def _typical(images: Integers, losses: Floats, expected: Floats, worst: Integers) -> Integers:
    """Those of `images` that are nearest the middle, both in their score and in their number of objects."""
    distances = _from_middle(losses[images]) ** 2 + _from_middle(expected[images]) ** 2
    nearest_first = np.argsort(distances, kind="stable")
    not_shown_yet = nearest_first[~np.isin(images[nearest_first], worst)]
    return images[np.sort(not_shown_yet[:_TYPICAL])]


def _from_middle(values: Floats) -> Integers:
    """How many more of the values lie below each than above it."""
    ordered = np.sort(values)
    below = np.searchsorted(ordered, values)
    above = len(values) - np.searchsorted(ordered, values, "right")
    return np.asarray(below - above)


class _Gallery:
    """What all the examples of one sweep share."""

    def __init__(self, sweep: FinishedSweep) -> None:
        self._study = sweep.study.aligned
        self._objects = sweep.best_objects
        self._scores = sweep.ranking.objective.of(sweep.best_sums)
        self._matched = None
        if self._study.counts is None:
            self._matched = sweep.evaluator.score.match(self._objects)
        folder = sweep.manifest.presentation.images
        facts = ImageFacts(ignores_exif="ignores_exif" in sweep.manifest.inputs["volunteers"])
        self._pictures = None
        if folder:
            self._pictures = Pictures(Path(folder), self._study.volunteers.names, facts)
        self._least_width = _LEAST_SHARE_SHOWN * _span_of_most(self._study.volunteers)

    def example(self, image: int) -> dict[str, Any]:
        contents = ImageContents.of(self._objects, image)
        if contents.class_names:  # The expert may have further classes.
            contents = replace(contents, class_names=self._study.class_names)
        picture = None
        if self._pictures:
            picture = embed(self._pictures, contents.name, contents.shape.centres(contents.marks.geometry))
        experts, partners, about_the_expert = self._answer_of_the_expert(image)
        panel = Panel(contents, experts, partners, picture, self._least_width)
        return about_the_expert | {
            "name": contents.name,
            "score": self._scores[image],
            "objects": len(contents.objects.geometry),
            "thinned": panel.is_thinned,
            "picture": picture,
            "figure": panel.figure(),
        }

    def _answer_of_the_expert(self, image: int) -> tuple[Drawings | None, Integers, dict[str, Any]]:
        """The expert's marks, each one's object, and the caption's facts.

        Of several experts, it is the one with whom the crowd agrees least.
        """
        study = self._study
        if self._matched is None:
            assert study.counts is not None
            return None, np.empty(0, int), {"count": study.counts[image]}
        references = study.references
        own = np.flatnonzero(references.images == image)
        least_alike = int(own[self._matched.sums["f1"][own].argmin()])
        rows = references.marks.rows(least_alike)
        partners = self._matched.partners[rows]
        facts: dict[str, Any] = {"experts": len(partners), "matches": np.count_nonzero(partners != NONE)}
        if len(own) > 1:
            facts["expert"] = study.experts.user_names[references.keys[least_alike]]
        return Drawings.of(references.marks.geometry, study.reference_classes, rows), partners, facts


def _span_of_most(marks: Marks) -> float:
    sample = marks.xy[every_nth(len(marks), _MOST_SAMPLED)]
    low, high = np.percentile(sample, [5, 95], axis=0)
    return float((high - low).max())

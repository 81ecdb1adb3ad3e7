"""The definition of matching's sums, written plainly. This is the `sklearn` engine, and the oracle of the kernels."""

import math
from collections.abc import Iterable

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.memory import require_matrix
from crowdsweep_common.scoring.matching import MATCHINGS
from crowdsweep_common.scoring.objects import NOISE, Objects
from crowdsweep_common.scoring.sums import MATCHING_SUMS, Matched
from crowdsweep_common.study.study import Study


def f1_score(clusters: int, experts: int, matches: int) -> float:
    if not (clusters and experts and matches):
        return 0.0
    precision, recall = matches / clusters, matches / experts
    return 2 * precision * recall / (precision + recall)


def mean_in_order(values: Iterable[float]) -> float:
    """The mean of the values that are not NaN, added in order."""
    numbers = [value for value in values if not math.isnan(value)]
    return float(np.cumsum(numbers, dtype=np.float64)[-1] / len(numbers)) if numbers else math.nan


def pair_f(labels: Integers, distances: Floats, reach: float) -> float:
    """Against a grouping of the marks by their nearest expert mark, given the (marks, expert marks) distances."""
    nearest = np.full(len(labels), NOISE)
    if distances.size:
        nearest = np.where(distances.min(axis=1) <= reach, distances.argmin(axis=1), NOISE)

    def pairs(groups: Integers, noise: Flags) -> int:
        return int((np.unique(groups[~noise], return_counts=True)[1] ** 2).sum() + noise.sum())

    in_both = pairs(labels.astype(np.int64) * distances.shape[1] + nearest, (labels == NOISE) | (nearest == NOISE))
    return 2 * in_both / sum(pairs(groups, groups == NOISE) for groups in (nearest, labels))


class PlainScorer:
    """Takes an aligned study. Threads may share one."""

    def __init__(self, study: Study, matching: str, reach: float) -> None:
        self._study, self._match, self._reach = study, MATCHINGS[matching], reach

    def __call__(self, objects: Objects) -> Matched:
        references = self._study.references
        partners = np.full(len(references.marks), NOISE)
        rows = [self._score(objects, reference, partners) for reference in range(len(references.images))]
        return Matched({name: np.array([row[name] for row in rows], np.float64) for name in MATCHING_SUMS}, partners)

    def _score(self, objects: Objects, reference: int, partners: Integers) -> dict[str, float]:
        marks, references, classes = objects.marks, self._study.references, self._study.reference_classes
        image, rows = references.images[reference], references.marks.rows(reference)
        own, experts = slice(*objects.starts[image : image + 2]), references.marks.geometry[rows]
        labels, clusters = objects.labels[marks.rows(image)], len(objects.geometry[own])
        require_matrix(math.isqrt(len(labels) * len(experts)), marks.names[image])

        distances = marks.shape.distances(objects.geometry[own], experts)
        if classes is not None and objects.classes is not None:
            distances[objects.classes[own, None] != classes[rows]] = np.inf
        pairs = self._match(distances, self._reach)
        for label, expert in pairs:
            partners[rows.start + expert] = label
        delta = mean_in_order(distances[pair] for pair in pairs) if pairs else 0
        to_experts = marks.shape.distances(marks.of_image(image), experts)
        return {
            "images": 1,
            "f1": f1_score(clusters, len(experts), len(pairs)),
            "delta": delta,
            "images_with_matches": bool(pairs),
            "pair_f": pair_f(labels, to_experts, self._reach) if len(labels) else 0,
            "images_with_marks": bool(len(labels)),
            "matches": len(pairs),
            "clusters": clusters,
            "experts": len(experts),
            "overlap": len(pairs) * (1 - delta),
        }

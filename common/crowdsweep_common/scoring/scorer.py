"""From objects to what matching them adds to the scores, for each reference: one expert's marks on one image.

`PlainScorer` is the definition, and so the `sklearn` engine. `CompiledScorer` gives the same from kernels.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, run_of_item, starts_of, take_runs
from crowdsweep_common.lazy import LateModule
from crowdsweep_common.memory import require_matrix
from crowdsweep_common.scoring.matching import MATCHINGS, ForestMatching, TableMatching, classes_agree
from crowdsweep_common.scoring.objects import NOISE, Objects
from crowdsweep_common.scoring.sums import MATCHING_SUMS, Matched, SumTable
from crowdsweep_common.study.study import Study

if TYPE_CHECKING:
    from crowdsweep_common.scoring import scorer_kernels as kernels
else:
    kernels = LateModule("crowdsweep_common.scoring.scorer_kernels")

# NumPy sorts the distances of a reference with more marks than this, for which the kernel's sort is too simple.
_SORTED_IN_KERNEL = 48


class PlainScorer:
    """Takes an aligned study. Threads may share one."""

    def __init__(self, study: Study, matching: str, reach: float) -> None:
        self._study = study
        self._match = MATCHINGS[matching]
        self._reach = reach

    def __call__(self, objects: Objects) -> Matched:
        references = self._study.references
        partners = np.full(len(references.marks), NOISE)
        rows = [self._score(objects, reference, partners) for reference in range(len(references.images))]
        sums = {name: np.array([row[name] for row in rows], np.float64) for name in MATCHING_SUMS}
        return Matched(sums, partners)

    def _score(self, objects: Objects, reference: int, partners: Integers) -> dict[str, float]:
        """One reference's sums. It also fills in that reference's `partners`."""
        marks = objects.marks
        references = self._study.references
        image = references.images[reference]
        expert_rows = references.marks.rows(reference)
        experts = references.marks.geometry[expert_rows]
        object_rows = slice(objects.starts[image], objects.starts[image + 1])
        found = objects.geometry[object_rows]
        labels = objects.labels[marks.rows(image)]
        require_matrix(math.isqrt(len(labels) * len(experts)), marks.names[image])

        distances = marks.shape.distances(found, experts)
        expert_classes = self._study.reference_classes
        if expert_classes is not None and objects.classes is not None:
            distances[~classes_agree(objects.classes[object_rows, None], expert_classes[expert_rows])] = np.inf
        pairs = self._match(distances, self._reach)
        for label, expert in pairs:
            partners[expert_rows.start + expert] = label

        delta = mean_in_order(distances[pair] for pair in pairs) if pairs else 0
        marks_to_experts = marks.shape.distances(marks.of_image(image), experts)
        return {
            "images": 1,
            "f1": f1_score(len(found), len(experts), len(pairs)),
            "delta": delta,
            "images_with_matches": bool(pairs),
            "pair_f": pair_f(labels, marks_to_experts, self._reach) if len(labels) else 0,
            "images_with_marks": bool(len(labels)),
            "matches": len(pairs),
            "clusters": len(found),
            "experts": len(experts),
            "overlap": len(pairs) * (1 - delta),
        }


def f1_score(clusters: int, experts: int, matches: int) -> float:
    if not (clusters and experts and matches):
        return 0.0
    precision = matches / clusters
    recall = matches / experts
    return 2 * precision * recall / (precision + recall)


def mean_in_order(values: Iterable[float]) -> float:
    """The mean of the values that are not NaN, added in order. It is NaN if there are none."""
    numbers = [value for value in values if not math.isnan(value)]
    if not numbers:
        return math.nan
    return float(np.cumsum(numbers, dtype=np.float64)[-1] / len(numbers))


def pair_f(labels: Integers, distances: Floats, reach: float) -> float:
    """The pair-counting F-measure of the labels, against a grouping of the marks by their nearest expert mark.

    `distances` has a row for each mark, and a column for each expert mark.
    """
    nearest = np.full(len(labels), NOISE)
    if distances.size:
        nearest = np.where(distances.min(axis=1) <= reach, distances.argmin(axis=1), NOISE)
    both = labels.astype(np.int64) * distances.shape[1] + nearest
    in_both = _count_pairs(both, (labels == NOISE) | (nearest == NOISE))
    return 2 * in_both / (_count_pairs(nearest, nearest == NOISE) + _count_pairs(labels, labels == NOISE))


def _count_pairs(groups: Integers, is_noise: Flags) -> int:
    """The ordered pairs within each group. Every mark pairs with itself, and noise only so."""
    _, sizes = np.unique(groups[~is_noise], return_counts=True)
    return int((sizes**2).sum() + is_noise.sum())


class CompiledScorer:
    """Takes an aligned study. Threads may share one."""

    def __init__(self, study: Study, matching: str, reach: float) -> None:
        experts = study.references.marks
        kind = ForestMatching if experts.shape.formulas else TableMatching
        self._matching = kind(study, matching, float(reach))
        self._followers = _find_followers(study, self._matching)
        large_references = np.flatnonzero(experts.sizes > _SORTED_IN_KERNEL).tolist()
        self._sorted_by_numpy = [experts.rows(reference) for reference in large_references]

    def __call__(self, objects: Objects) -> Matched:
        _, holders, gaps = self._matching(objects)
        for rows in self._sorted_by_numpy:
            gaps[rows].sort()
        sums = np.empty((len(MATCHING_SUMS), len(self._followers.images)))
        partners = np.empty(len(holders), np.int64)
        sizes = objects.sizes
        seen = np.zeros((len(sizes) + 1) * kernels.LANES, np.uint32)
        kernels.add_up(objects.labels, objects.starts, sizes, seen, holders, gaps, self._followers, sums, partners)
        return Matched(SumTable(MATCHING_SUMS, sums), partners)


def _find_followers(study: Study, matching: ForestMatching | TableMatching) -> kernels.Followers:
    """The side of pair_F that no combination changes."""
    images = study.references.images
    experts = study.references.marks
    _, marks = take_runs(study.volunteers.starts, images)
    nearest = matching.nearest()
    counts = np.bincount(nearest + 1, minlength=len(experts) + 1)
    out_of_reach = counts[0]
    sizes = counts[1:]
    group_starts = starts_of(sizes)
    pairs_before = starts_of(sizes * (sizes - 1))
    marks = marks[nearest.argsort()[out_of_reach:]]

    # Within each reference, deal the marks of each LANES groups in turn.
    groups = run_of_item(group_starts)
    leaders = group_starts[groups]
    lanes = (np.arange(len(experts)) - np.repeat(experts.starts[:-1], experts.sizes)) % kernels.LANES
    deal_starts = group_starts[np.arange(len(experts)) - lanes]
    order = np.argsort(deal_starts[groups] + np.arange(len(groups)) - leaders, kind="stable")
    return kernels.Followers(
        starts=group_starts[experts.starts],
        marks=marks[order].astype(np.uint32),
        leaders=leaders[order].astype(np.uint32),
        lanes=lanes[groups[order]].astype(np.uint8),
        target_starts=experts.starts,
        target_rows=matching.rows,
        images=images,
        image_marks=study.volunteers.sizes[images],
        pairs=np.diff(pairs_before[experts.starts]).astype(np.float64),
    )

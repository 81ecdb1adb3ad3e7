"""Matching for shapes that kernels cannot measure. Only near pairs are measured, and each object only once."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from crowdsweep_common.arrays import Integers, take_runs
from crowdsweep_common.lazy import Memo
from crowdsweep_common.scoring.matching import MATCHINGS
from crowdsweep_common.scoring.matching_kernels import NOBODY, Targets
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.shapes.nearby import meeting, reach_boxes
from crowdsweep_common.shapes.shape import Geometry
from crowdsweep_common.study.study import Study

# For each mark or object, the rows of the expert marks within reach, and their distances.
Candidates = list[list[tuple[int, float]]]


class TabledMatching:
    """Takes an aligned study. Its targets are the marks of the references, in their own order."""

    def __init__(self, study: Study, matching: str, reach: float) -> None:
        self._study, self._experts, self._match, self._reach = study, study.references.marks, MATCHINGS[matching], reach
        self._references = self._experts.image_of_mark()
        self._boxes = reach_boxes(self._experts.shape, self._experts.geometry, reach)
        self._memo = Memo(len(study.volunteers))
        self.rows = np.arange(len(self._experts))

    def _measure(self, geometry: Geometry, images: Integers) -> tuple[Integers, Integers, np.ndarray]:
        shape, expert_images = self._experts.shape, self._study.references.images[self._references]
        own, targets = meeting(reach_boxes(shape, geometry, self._reach), images, self._boxes, expert_images)
        gaps = shape.distance(geometry[own], self._experts.geometry[targets])
        near = gaps <= self._reach
        return own[near], targets[near], gaps[near]

    def nearest(self) -> Integers:
        """For the volunteers' marks on each reference's image in turn, the nearest target within reach, or -1."""
        marks, images = self._study.volunteers, self._study.references.images
        own, targets, gaps = self._measure(marks.geometry, marks.image_of_mark())
        starts, references = take_runs(marks.starts, images)[0], self._references[targets]
        places = starts[references] + own - marks.starts[images[references]]
        order, nearest = np.lexsort((gaps, places)), np.full(starts[-1], -1)
        firsts = order[np.diff(places[order], prepend=-1) > 0]
        nearest[places[firsts]] = targets[firsts]
        return nearest

    def _candidates(self, objects: Objects) -> list[tuple[int, int, float]]:
        """Each target, object and distance that could be a match."""

        def measure(new: Sequence[int]) -> Candidates:
            found: Candidates = [[] for _ in new]
            own, targets, gaps = self._measure(objects.geometry[new], objects.images[new])
            for at, target, gap in zip(own.tolist(), targets.tolist(), gaps.tolist(), strict=True):
                found[at].append((target, gap))
            return found

        keys = [
            (image, *cells) for image, cells in zip(objects.images.tolist(), objects.geometry.tolist(), strict=True)
        ]
        pairs = [(target, own, gap) for own, near in enumerate(self._memo(keys, measure)) for target, gap in near]
        ours, theirs = objects.classes, self._study.reference_classes
        return pairs if ours is None or theirs is None else [pair for pair in pairs if theirs[pair[0]] == ours[pair[1]]]

    def __call__(self, objects: Objects) -> Targets:
        pairs = np.array(sorted(self._candidates(objects))).reshape(-1, 3)
        (targets, own), gaps = pairs.T[:2].astype(np.int64), pairs[:, 2]
        # An object may be matched once for each of its image's experts.
        seats = np.unique(own * len(self._experts.names) + self._references[targets], return_inverse=True)[1]
        matched = (np.bincount(targets)[targets] == 1) & (np.bincount(seats)[seats] == 1)
        for _, contested in groupby(np.flatnonzero(~matched).tolist(), lambda pair: self._references[targets[pair]]):
            rivals = np.array(list(contested))
            rows, columns = (np.unique(side[rivals], return_inverse=True)[1] for side in (own, targets))
            places = np.full((rows.max() + 1, columns.max() + 1), -1)
            places[rows, columns] = rivals
            for pair in self._match(np.where(places < 0, np.inf, gaps[places]), self._reach):
                matched[places[pair]] = True
        held = Targets(self.rows, np.full(len(self.rows), NOBODY), np.full(len(self.rows), self._reach))
        held.holders[targets[matched]], held.gaps[targets[matched]] = own[matched], gaps[matched]
        return held

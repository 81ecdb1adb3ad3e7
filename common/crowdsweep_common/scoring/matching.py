"""Matching: pairing objects with an expert's marks, one to one, greedily or optimally.

`match_greedily` and `match_optimally` are the definitions, for one image's distances. The fast engine matches a whole
study at once: by `ForestMatching` for shapes that kernels can measure, and by `TableMatching` for the rest.
"""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, starts_of, take_runs
from crowdsweep_common.lazy import LateModule, Memo
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.shapes.nearby import meeting, reach_boxes
from crowdsweep_common.shapes.shape import Geometry, formulas_of
from crowdsweep_common.study.marks import NO_CLASS
from crowdsweep_common.study.study import Study

if TYPE_CHECKING:
    from crowdsweep_common.scoring import matching_kernels as kernels
    from crowdsweep_common.shapes import search_kernels
else:
    kernels = LateModule("crowdsweep_common.scoring.matching_kernels")
    search_kernels = LateModule("crowdsweep_common.shapes.search_kernels")

DEFAULT_MAX_DISTANCE = 100

# With so few targets, no search is long enough to be worth a second forest.
_FEW_TARGETS = 32
_NO_ROOM = np.zeros(0, np.int32)

# The (object, expert mark) pairs within reach, closest first.
Pairs = list[tuple[int, int]]


def match_greedily(distances: Floats, reach: float) -> Pairs:
    """The closest pair, then the closest of the rest. A tie goes to the lower object, then the earlier expert mark.

    `distances` has a row for each object, and a column for each expert mark.
    """
    objects, experts = np.nonzero(distances <= reach)
    order = np.argsort(distances[objects, experts], kind="stable")
    partners: dict[int, int] = {}
    taken = set()
    for own, expert in zip(objects[order].tolist(), experts[order].tolist(), strict=True):
        if own not in partners and expert not in taken:
            partners[own] = expert
            taken.add(expert)
    return list(partners.items())


def match_optimally(distances: Floats, reach: float) -> Pairs:
    """As many pairs as possible and, of those, the ones with the least total distance."""
    from scipy.optimize import linear_sum_assignment

    is_within = distances <= reach
    dearer_than_all = (min(distances.shape) + 1) * distances[is_within].max(initial=0) or 1
    objects, experts = linear_sum_assignment(np.where(is_within, distances, dearer_than_all))
    pairs = [pair for pair in zip(objects.tolist(), experts.tolist(), strict=True) if is_within[pair]]
    return sorted(pairs, key=lambda pair: float(distances[pair]))


MATCHINGS = {"greedy": match_greedily, "optimal": match_optimally}


def classes_agree(object_classes: Integers, expert_classes: Integers) -> Flags:
    """Whether their classes let an object and an expert's mark match. A mark without a class takes any object."""
    return np.asarray((object_classes == expert_classes) | (expert_classes == NO_CLASS))


class ForestMatching:
    """Matches an aligned study's objects by searching a tree over each reference's marks, with no table of distances.

    The objects are the *seekers*, and the references' marks are the *targets*, which come in the order `rows`.
    """

    def __init__(self, study: Study, matching: str, reach: float) -> None:
        experts = study.references.marks
        self._study = study
        self._is_greedy = matching == "greedy"
        self._reach = reach
        self._formulas = formulas_of(experts.shape)
        self._forest = search_kernels.plant_forest(self._formulas, experts.starts, experts.geometry)
        self.rows = self._forest.rows
        self._one_class = np.zeros(len(study.volunteers), np.int32)
        self._images = study.references.images if study.has_several_experts else slice(None)
        classes: Integers = np.zeros(len(experts), np.int32)
        if study.reference_classes is not None:
            classes = study.reference_classes[self.rows]
            classes[classes == NO_CLASS] = kernels.ANY_CLASS
        self._free = kernels.make_targets(classes, reach)

    def __call__(self, objects: Objects) -> kernels.Targets:
        """Gives the targets, each with the object that holds it."""
        classes = objects.classes if self._study.scores_classes else None
        seekers = self._seekers(objects.geometry, classes, objects.starts)
        if not self._is_greedy:
            return self._match_optimally(seekers)
        targets = kernels.Targets(self._free.classes, self._free.holders.copy(), self._free.gaps.copy())
        kernels.match_greedily(seekers, self._forest, targets, self._reach, _NO_ROOM)
        return targets

    def nearest(self) -> Integers:
        """For the volunteers' marks on each reference's image in turn, the nearest target within reach, or -1."""
        volunteers = self._study.volunteers
        seekers = self._seekers(volunteers.geometry, None, volunteers.starts)
        targets = kernels.make_targets(np.zeros(len(self.rows), np.int32), self._reach)
        nearest = np.empty((seekers.ends - seekers.firsts).sum(), np.int32)
        kernels.match_greedily(seekers, self._forest, targets, self._reach, nearest)
        return nearest

    def _seekers(self, geometry: Geometry, classes: Integers | None, starts: Integers) -> kernels.Seekers:
        if classes is None:
            classes = self._one_class
        records = self._formulas.records(geometry)
        return kernels.Seekers(records, classes, starts[:-1][self._images], starts[1:][self._images])

    def _match_optimally(self, seekers: kernels.Seekers) -> kernels.Targets:
        """A search goes on until it meets a free target. So that one is near, the side with fewer marks seeks."""
        target_counts = np.diff(self._forest.starts)
        seeker_counts = seekers.ends - seekers.firsts
        is_turned = (seeker_counts > target_counts) & (target_counts > _FEW_TARGETS)
        unturned = seekers._replace(ends=np.where(is_turned, seekers.firsts, seekers.ends))
        targets = self._solve(unturned, self._forest, self._free)
        if not is_turned.any():
            return targets

        # On the other images, the expert's marks seek in a forest of the objects.
        starts = starts_of(seeker_counts * is_turned)
        rows = np.arange(starts[-1]) + np.repeat(seekers.firsts - starts[:-1], np.diff(starts))
        forest = search_kernels.plant_forest(self._formulas, starts, self._formulas.geometry(seekers.marks[rows]))
        rows = rows[forest.rows]
        firsts = self._forest.starts[:-1]
        experts = kernels.Seekers(self._forest.marks, self._free.classes, firsts, firsts + target_counts * is_turned)
        objects = self._solve(experts, forest, kernels.make_targets(seekers.classes[rows], self._reach))
        is_held = objects.holders != kernels.NOBODY
        targets.holders[objects.holders[is_held]] = rows[is_held]
        targets.gaps[objects.holders[is_held]] = objects.gaps[is_held]
        return targets

    def _solve(self, seekers: kernels.Seekers, forest: search_kernels.Forest, free: kernels.Targets) -> kernels.Targets:
        targets = kernels.make_targets(free.classes, self._reach)
        market = kernels.make_market(len(free.classes), len(seekers.marks))
        kernels.match_optimally(seekers, forest, targets, free, self._reach, market)
        return targets


class _Candidates(NamedTuple):
    """Pairs that are within reach: the row of an object or a mark, that of a reference's mark, and their distance."""

    rows: Integers
    targets: Integers
    gaps: Floats


class TableMatching:
    """Matches an aligned study's objects where measuring is costly: only near pairs are measured, and each just once.

    Its targets are the references' marks, in their own order.
    """

    def __init__(self, study: Study, matching: str, reach: float) -> None:
        self._study = study
        self._experts = study.references.marks
        self._match = MATCHINGS[matching]
        self._reach = reach
        self._reference_of_target = self._experts.image_of_mark()
        self._boxes = reach_boxes(self._experts.shape, self._experts.geometry, reach)
        self._memo = Memo(len(study.volunteers))
        self.rows = np.arange(len(self._experts))

    def __call__(self, objects: Objects) -> kernels.Targets:
        """Gives the targets, each with the object that holds it."""
        rows, targets, gaps = self._candidates(objects)
        references = self._reference_of_target[targets]

        # A pair without a rival is a match. An object may be matched once for each of its image's experts.
        _, seats = np.unique(rows * len(self._experts.names) + references, return_inverse=True)
        is_match = (np.bincount(targets)[targets] == 1) & (np.bincount(seats)[seats] == 1)

        for _, pairs in groupby(np.flatnonzero(~is_match).tolist(), lambda pair: references[pair]):
            rivals = np.array(list(pairs))
            _, matrix_rows = np.unique(rows[rivals], return_inverse=True)
            _, matrix_columns = np.unique(targets[rivals], return_inverse=True)
            pair_at = np.full((matrix_rows.max() + 1, matrix_columns.max() + 1), -1)
            pair_at[matrix_rows, matrix_columns] = rivals
            for cell in self._match(np.where(pair_at < 0, np.inf, gaps[pair_at]), self._reach):
                is_match[pair_at[cell]] = True

        held = kernels.make_targets(self.rows, self._reach)
        held.holders[targets[is_match]] = rows[is_match]
        held.gaps[targets[is_match]] = gaps[is_match]
        return held

    def nearest(self) -> Integers:
        """For the volunteers' marks on each reference's image in turn, the nearest target within reach, or -1."""
        marks = self._study.volunteers
        images = self._study.references.images
        rows, targets, gaps = self._measure(marks.geometry, marks.image_of_mark())
        references = self._reference_of_target[targets]
        starts, _ = take_runs(marks.starts, images)
        places = starts[references] + rows - marks.starts[images[references]]
        order = np.lexsort((gaps, places))
        closest = order[np.diff(places[order], prepend=-1) > 0]
        nearest = np.full(starts[-1], -1)
        nearest[places[closest]] = targets[closest]
        return nearest

    def _candidates(self, objects: Objects) -> _Candidates:
        """The pairs that could be a match, by target and then by object."""

        def measure(new_rows: list[int]) -> list[list[tuple[int, float]]]:
            found: list[list[tuple[int, float]]] = [[] for _ in new_rows]
            near = self._measure(objects.geometry[new_rows], objects.images[new_rows])
            for place, target, gap in zip(near.rows.tolist(), near.targets.tolist(), near.gaps.tolist(), strict=True):
                found[place].append((target, gap))
            return found

        keys = list(zip(objects.images.tolist(), *objects.geometry.T.tolist(), strict=True))
        triples = [(target, row, gap) for row, near in enumerate(self._memo(keys, measure)) for target, gap in near]
        table = np.array(sorted(triples)).reshape(-1, 3)
        pairs = _Candidates(rows=table[:, 1].astype(np.int64), targets=table[:, 0].astype(np.int64), gaps=table[:, 2])
        expert_classes = self._study.reference_classes
        if expert_classes is None or objects.classes is None:
            return pairs
        agree = classes_agree(objects.classes[pairs.rows], expert_classes[pairs.targets])
        return _Candidates(pairs.rows[agree], pairs.targets[agree], pairs.gaps[agree])

    def _measure(self, geometry: Geometry, images: Integers) -> _Candidates:
        shape = self._experts.shape
        target_images = self._study.references.images[self._reference_of_target]
        boxes = reach_boxes(shape, geometry, self._reach)
        rows, targets = meeting(boxes, images, self._boxes, target_images, self._study.experts.names)
        gaps = shape.distance(geometry[rows], self._experts.geometry[targets])
        is_near = gaps <= self._reach
        return _Candidates(rows[is_near], targets[is_near], gaps[is_near])

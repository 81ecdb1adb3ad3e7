"""Both matchings, for a whole study at once. Each gives the targets with their holders."""

import numpy as np

from crowdsweep_common.arrays import Integers, starts_of
from crowdsweep_common.scoring import matching_kernels as greedy_kernels
from crowdsweep_common.scoring import matching_kernels as optimal_kernels
from crowdsweep_common.scoring.matching_kernels import NOBODY, Seekers, Targets
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.shapes.search_kernels import Forest, plant_forest
from crowdsweep_common.shapes.shape import CompiledShape, Geometry, with_twin
from crowdsweep_common.study.study import Study

_NO_ROOM = np.empty(0, np.int32)
# With so few targets, no search is long enough to be worth a second forest.
_FEW_TARGETS = 32


def _unheld(classes: Integers, reach: float) -> Targets:
    return Targets(classes, np.full(len(classes), NOBODY), np.full(len(classes), reach))


def match_greedily(shape: CompiledShape, seekers: Seekers, forest: Forest, free: Targets, reach: float) -> Targets:
    targets = Targets(free.classes, free.holders.copy(), free.gaps.copy())
    greedy_kernels.match_greedily(seekers, forest, targets, reach, _NO_ROOM)
    return targets


def match_optimally(shape: CompiledShape, seekers: Seekers, forest: Forest, free: Targets, reach: float) -> Targets:
    """A search goes on until it meets a free target. So that one is near, the side with fewer marks seeks."""
    sizes, seeker_counts = np.diff(forest.starts), seekers.ends - seekers.firsts
    turned = (seeker_counts > sizes) & (sizes > _FEW_TARGETS)
    targets = _solve(seekers._replace(ends=np.where(turned, seekers.firsts, seekers.ends)), forest, free, reach)
    if turned.any():
        starts = starts_of(seeker_counts * turned)
        rows = np.arange(starts[-1]) + np.repeat(seekers.firsts - starts[:-1], np.diff(starts))
        sought = plant_forest(shape, starts, shape.twin.geometry(seekers.marks[rows]))
        rows = rows[sought.rows]
        firsts = forest.starts[:-1]
        seeking = Seekers(forest.marks, free.classes, firsts, firsts + sizes * turned)
        _, holders, gaps = _solve(seeking, sought, _unheld(seekers.classes[rows], reach), reach)
        held = holders != NOBODY
        targets.holders[holders[held]], targets.gaps[holders[held]] = rows[held], gaps[held]
    return targets


def _solve(seekers: Seekers, forest: Forest, free: Targets, reach: float) -> Targets:
    targets, market = _unheld(free.classes, reach), optimal_kernels.open_market(len(free.classes), len(seekers.marks))
    optimal_kernels.match_optimally(seekers, forest, targets, free, reach, market)
    return targets


MATCHINGS = {"greedy": match_greedily, "optimal": match_optimally}


def _one_class(count: int) -> Integers:
    return np.zeros(count, np.int32)


class CompiledMatching:
    """Takes an aligned study. Its targets are the marks of the references, in the order `rows`."""

    def __init__(self, study: Study, matching: str, reach: float) -> None:
        experts, classes = study.references.marks, study.reference_classes
        self._study, self._shape, self._match, self._reach = study, with_twin(experts.shape), MATCHINGS[matching], reach
        self._forest = plant_forest(self._shape, experts.starts, experts.geometry)
        self.rows, self._no_classes = self._forest.rows, _one_class(len(study.volunteers))
        self._images = study.references.images if study.has_several_experts else slice(None)
        self._free = _unheld(_one_class(len(experts)) if classes is None else classes[self.rows], reach)

    def _seekers(self, geometry: Geometry, classes: Integers | None, starts: Integers) -> Seekers:
        records, classes = self._shape.twin.records(geometry), self._no_classes if classes is None else classes
        return Seekers(records, classes, starts[:-1][self._images], starts[1:][self._images])

    def nearest(self) -> Integers:
        """For the volunteers' marks on each reference's image in turn, the nearest target within reach, or -1."""
        seekers = self._seekers(self._study.volunteers.geometry, None, self._study.volunteers.starts)
        nearest = np.empty((seekers.ends - seekers.firsts).sum(), np.int32)
        free = self._free._replace(classes=_one_class(len(self.rows)))
        greedy_kernels.match_greedily(seekers, self._forest, free, self._reach, nearest)
        return nearest

    def __call__(self, objects: Objects) -> Targets:
        seekers = self._seekers(
            objects.geometry, objects.classes if self._study.scores_classes else None, objects.starts
        )
        return self._match(self._shape, seekers, self._forest, self._free, self._reach)

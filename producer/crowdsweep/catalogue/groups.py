"""All that a verdict can be about: the objects, and the near misses, each with the doubt that it is rightly so."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdsweep.catalogue.model import Model, ObjectTable
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.clustering.consensus_learning import obstacle
from crowdsweep_common.clustering.consensus_scale import scale_of
from crowdsweep_common.clustering.given import MIN_SCORE
from crowdsweep_common.clustering.labelling import close_ranks
from crowdsweep_common.grid import Combination
from crowdsweep_common.scoring.filters import FILTERS
from crowdsweep_common.scoring.objects import NOISE, Objects
from crowdsweep_common.shapes.shape import Geometry, Shape
from crowdsweep_common.study.marks import Marks

# How far apart two places of one thing may lie: in scales, and in 1 - IoU for shapes with an area.
_REACH_IN_SCALES = 2
_REACH_OF_OVERLAPS = 0.5
# The axes that ask for a number of marks, with the least that each allows. A looser setting halves them.
_SIZE_AXES = {"min_samples": 1, "min_cluster_size": 2}


@dataclass(frozen=True, eq=False)
class Groups:
    # In each image the objects come first, under their own numbers.
    members: ObjectTable
    # Whether each group is an object of the catalogue.
    kept: Flags
    combination: Combination
    # Each one's, if a sweep gives it.
    confidence: Floats | None = None
    # Under --tiles, whether each lies where its own tile is the owner. Nobody is asked about the others.
    owned: Flags | None = None

    @property
    def shape(self) -> Shape:
        return self.members.marks.shape

    @property
    def geometry(self) -> Geometry:
        return self.members.geometry

    def of_image(self, image: int) -> slice:
        return slice(*self.members.starts[image : image + 2].tolist())

    def class_names_of(self, groups: Integers | slice) -> list[str]:
        """Blank in a study without classes, and for a group in which nobody gave one."""
        if self.members.classes is None:
            return [""] * len(self.kept[groups])
        names = (*self.members.marks.class_names, "")
        return [names[each] for each in self.members.classes[groups].tolist()]

    @cached_property
    def doubt(self) -> Floats:
        """From 0 to 1: the chance that the catalogue has a group wrong, or else its nearness to the cut."""
        return self._doubt() if self.owned is None else self._doubt() * self.owned

    def _doubt(self) -> Floats:
        if self.confidence is not None:
            return np.where(self.kept, 1 - self.confidence, self.confidence)
        if MIN_SCORE.name in self.combination:
            return _nearness_in_rank(self.members.columns["score"], self.combination[MIN_SCORE.name])
        margin = _margins(self.members, self.combination)
        return np.where(margin > 1, 1 / np.maximum(margin, 1), margin)

    @cached_property
    def by_doubt(self) -> Integers:
        """The groups to ask about, the most doubtful first."""
        order = np.argsort(-self.doubt, kind="stable")
        return order if self.owned is None else order[self.owned[order]]

    @cached_property
    def reach(self) -> float:
        return reach_of(self.members)


def find_groups(objects: ObjectTable, model: Model) -> Groups:
    """A near miss is a group that a filter or a cut dropped, or one that a looser setting finds among the noise."""
    unfiltered = {name: value for name, value in model.combination.items() if name not in FILTERS}
    looser = {name: value for name, value in unfiltered.items() if name != MIN_SCORE.name}
    # Another library's estimator may give these names another meaning.
    if model.plan.algorithm in ("dbscan", "hdbscan"):
        looser |= {name: max(looser[name] // 2, least) for name, least in _SIZE_AXES.items() if name in looser}

    def with_near_misses(marks: Marks, rows: slice) -> Objects:
        every_group = model.label(marks, unfiltered)
        labels = _filled_in(objects.labels[rows], every_group.labels)
        is_noise = labels == NOISE
        if looser != unfiltered and is_noise.any():
            among_noise = np.full(len(marks), NOISE)
            among_noise[is_noise] = model.label(marks.keeping(is_noise), looser).labels
            labels = _filled_in(labels, among_noise)
        return replace(every_group, labels=close_ranks(labels, marks.image_of_mark()))

    members = model.in_batches(objects.marks, with_near_misses)
    return Groups(members, members.numbers < objects.counts[members.images], model.combination)


def _filled_in(labels: Integers, others: Integers) -> Integers:
    """Marks that are noise take their other label, numbered after all the first."""
    after = int(labels.max(initial=NOISE)) + 1
    return np.where((labels == NOISE) & (others != NOISE), others.astype(np.int64) + after, labels)


def _margins(groups: Objects, combination: Combination) -> Floats:
    """Each group's support, as a multiple of the cut that it is nearest to failing."""
    sizes = [combination[name] for name in _SIZE_AXES if isinstance(combination.get(name), int | float)]
    # Between whole numbers the cut lies halfway, so that what just fails is as doubtful as what just passes.
    margins = [groups.sizes / (max([1, *sizes]) - 0.5)]
    if combination.get("min_volunteers", 1) > 1:
        margins.append(groups.volunteers / (combination["min_volunteers"] - 0.5))
    if combination.get("min_share"):
        margins.append(groups.share / combination["min_share"])
    return np.asarray(np.min(margins, axis=0))


def _nearness_in_rank(scores: Floats, cut: float) -> Floats:
    """Another program's scores may be on any scale."""
    rising = np.sort(scores)
    ranks = np.searchsorted(rising, scores) + 0.5
    return np.asarray(1 - np.abs(ranks - np.searchsorted(rising, cut)) / len(scores))


def reach_of(objects: ObjectTable) -> float:
    """The longest distance at which two places are taken to be of one thing."""
    if objects.marks.shape.has_area:
        return _REACH_OF_OVERLAPS
    return _REACH_IN_SCALES * _scale(objects.sample)


def _scale(groups: Objects) -> float:
    """The typical distance between two marks on one thing. Where each group is one mark, a hair's breadth."""
    marks = groups.marks
    if len(marks) < 2:
        return 1.0
    if not obstacle(marks):
        return scale_of(marks)
    scatter = marks.shape.distance(marks.geometry[groups.clustered], groups.geometry[groups.owners])
    if scatter.any():
        return float(np.sqrt(2) * np.median(scatter[scatter > 0]))
    return 1e-3 * float(np.ptp(marks.xy, axis=0).max())

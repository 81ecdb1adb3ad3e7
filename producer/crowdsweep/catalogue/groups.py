"""All that a verdict can be about: the objects, and the near misses, each with the doubt that it is rightly so."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.clustering.consensus_learning import obstacle, scale_of
from crowdsweep_common.clustering.given import MIN_SCORE
from crowdsweep_common.clustering.labelling import close_ranks
from crowdsweep_common.evaluator import find_objects
from crowdsweep_common.grid import Combination
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.filters import FILTERS
from crowdsweep_common.scoring.objects import NOISE, Objects
from crowdsweep_common.shapes.shape import Geometry, Shape
from crowdsweep_common.study.study import Fitted

# How far a row may lie from its group: in scales, and in 1 - IoU for shapes with an area.
_REACH_IN_SCALES, _REACH_OF_OVERLAPS = 2, 0.5
# The axes that ask for a number of marks, with the least that each allows. A looser setting halves them.
_SIZE_AXES = {"min_samples": 1, "min_cluster_size": 2}


@dataclass(frozen=True, eq=False)
class Groups:
    # In each image the objects come first, under their own numbers.
    members: Objects
    kept: Flags
    combination: Combination
    # Each one's, if a sweep gives it.
    confidence: Floats | None = None

    @property
    def shape(self) -> Shape:
        return self.members.marks.shape

    @property
    def geometry(self) -> Geometry:
        return self.members.geometry

    def of_image(self, image: int) -> slice:
        return slice(*self.members.starts[image : image + 2].tolist())

    def class_names_of(self, groups: Integers | slice) -> list[str]:
        """Blank in a study without classes."""
        names, classes = self.members.marks.class_names, self.members.classes
        return [""] * len(self.kept[groups]) if classes is None else [names[each] for each in classes[groups].tolist()]

    @cached_property
    def doubt(self) -> Floats:
        """From 0 to 1: the chance that the catalogue has a group wrong, or else its nearness to the cut."""
        if self.confidence is not None:
            return np.where(self.kept, 1 - self.confidence, self.confidence)
        if MIN_SCORE.name in self.combination and (scores := self.members.marks.scores) is not None:
            cut = self.combination[MIN_SCORE.name]
            return _nearness_in_rank(scores[self.members.clustered], self.members.owners, cut)
        margin = _margins(self.members, self.combination)
        return np.where(margin > 1, 1 / np.maximum(margin, 1), margin)

    @cached_property
    def by_doubt(self) -> Integers:
        return np.argsort(-self.doubt, kind="stable")

    @cached_property
    def reach(self) -> float:
        """The longest distance at which a row and a group are one thing."""
        return _REACH_OF_OVERLAPS if self.shape.has_area else _REACH_IN_SCALES * _scale(self.members)


def find_groups(objects: Objects, plan: Plan, combination: Combination, fitted: Fitted | None) -> Groups:
    """A near miss is a group that a filter or a cut dropped, or one that a looser setting finds among the noise."""
    marks, labels = objects.marks, objects.labels.astype(np.int64)
    own = {name: value for name, value in combination.items() if name not in FILTERS}
    looser = {name: value for name, value in own.items() if name != MIN_SCORE.name}
    looser |= {name: max(own[name] // 2, least) for name, least in _SIZE_AXES.items() if name in own}

    def add_groups(setting: Combination, among: Flags) -> None:
        """Those of their marks that are in no group so far."""
        if among.any():
            found = find_objects(marks.keeping(among), plan, fitted, setting).labels
            later = np.where(found == NOISE, NOISE, found + labels.max() + 1)
            labels[among] = np.where(labels[among] == NOISE, later, labels[among])

    add_groups(own, np.ones(len(marks), bool))
    if looser != own:
        add_groups(looser, labels == NOISE)
    members = Objects(marks, close_ranks(labels, marks.image_of_mark()), objects.weights, objects.mean)
    return Groups(members, members.numbers < np.diff(objects.starts)[members.images], combination)


def _margins(groups: Objects, combination: Combination) -> Floats:
    """Each group's support, as a multiple of the cut that it is nearest to failing."""
    # Between whole numbers the cut lies halfway, so that what just fails is as doubtful as what just passes.
    margins = [groups.sizes / (max(combination.get(name, 1) for name in _SIZE_AXES) - 0.5)]
    if combination.get("min_volunteers", 1) > 1:
        margins.append(groups.volunteers / (combination["min_volunteers"] - 0.5))
    if combination.get("min_share"):
        margins.append(groups.share / combination["min_share"])
    return np.asarray(np.min(margins, axis=0))


def _nearness_in_rank(scores: Floats, owners: Integers, cut: float) -> Floats:
    """Another program's scores may be on any scale. Each group is one mark."""
    ranks = np.searchsorted(np.sort(scores), [*scores[owners.argsort()], cut])
    return np.asarray(1 - np.abs(ranks[:-1] + 0.5 - ranks[-1]) / len(scores))


def _scale(groups: Objects) -> float:
    """The typical distance between two marks on one thing. Where each group is one mark, a hair's breadth."""
    marks = groups.marks
    if len(marks) and not obstacle(marks):
        return scale_of(marks)
    scatter = marks.shape.distance(marks.geometry[groups.clustered], groups.geometry[groups.owners])
    if scatter.any():
        return float(np.sqrt(2) * np.median(scatter[scatter > 0]))
    return 1e-3 * float(np.ptp(marks.shape.centres(marks.geometry), axis=0).max()) if len(marks) > 1 else 1.0

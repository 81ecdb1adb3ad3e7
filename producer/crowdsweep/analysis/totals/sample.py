"""What the crowd found on every image, and the expert on some."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.study import Study


class Counted(NamedTuple):
    """Things on images, each with the weight under which it is counted."""

    images: Integers
    weights: Floats
    classes: Integers | None = None
    class_names: Sequence[str] = ()

    @classmethod
    def of_objects(cls, objects: Objects, weight_of_image: Floats | float = 1) -> "Counted":
        weights = np.broadcast_to(weight_of_image, len(objects.marks.names))[objects.images].astype(float)
        return cls(objects.images, weights, objects.classes, objects.marks.class_names)

    @classmethod
    def of_experts(cls, study: Study) -> "Counted":
        """Several experts on an image give their mean count."""
        if study.counts is not None:
            return cls(np.arange(len(study.counts)), study.counts.astype(float))
        experts, images = study.experts, study.experts.image_of_mark()
        return cls(images, 1 / np.bincount(study.references.images)[images], experts.classes, experts.class_names)

    def on_each(self, images: int, class_name: str | None = None) -> Floats:
        own: slice | Integers = slice(None)
        if class_name is not None:
            number = self.class_names.index(class_name) if class_name in self.class_names else -1
            own = np.flatnonzero(self.classes == number)
        # A mean of several counts is added up in fractions.
        return np.bincount(self.images[own], self.weights[own], images).astype(float).round(9)


class Counts(NamedTuple):
    # On every image, and then on the checked ones.
    crowd: Floats
    expert: Floats
    held_out: Floats | None


@dataclass(frozen=True, eq=False)
class Sample:
    # The crowd's, on all the volunteers' images.
    objects: Objects
    # With only those of the expert's images that a volunteer saw, which are the images `checked` of `objects`.
    study: Study
    checked: Integers
    # Each image's group. Without names, all are in one.
    groups: Integers
    group_names: Sequence[str] = ()
    # How the counts of the checked images would change, had the setting been tuned without each.
    tuning: Sequence[Counted] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.objects.marks.names

    @property
    def class_names(self) -> list[str]:
        """None, unless both the crowd and the expert gave classes."""
        both = {*self.objects.marks.class_names, *self.study.experts.class_names}
        return sorted(both) if self.study.scores_classes else []

    def counts(self, class_name: str | None = None) -> Counts:
        crowd = Counted.of_objects(self.objects).on_each(len(self.names), class_name)
        expert = Counted.of_experts(self.study).on_each(len(self.checked), class_name)
        changes = [each.on_each(len(self.checked), class_name) for each in self.tuning]
        return Counts(crowd, expert, crowd[self.checked] + np.sum(changes, axis=0) if changes else None)

"""A catalogue beside the expert's sample of its images, and what is known of how that sample was made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crowdsweep.catalogue.catalogue import Catalogue
from crowdsweep.catalogue.votes import field_of_images
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study

# What the crowd found on every image, and the expert on some.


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


MAX_GROUPS = 1000
_NO_GROUP = "(blank)"


def sample_of(catalogue: Catalogue, study: Study, by: str | None) -> Sample:
    """The expert's images that no volunteer saw are left out."""
    place = {name: image for image, name in enumerate(catalogue.marks.names)}
    places = np.array([place.get(name, -1) for name in study.experts.names])
    seen = np.flatnonzero(places >= 0)
    counts = None if study.counts is None else study.counts[seen]
    study = replace(study, experts=study.experts.take(seen), counts=counts)
    groups, names = _groups(catalogue, by) if by else (np.zeros(len(place), int), ())
    tuning = list(_tuning(catalogue, study.aligned.volunteers))
    return Sample(catalogue.objects, study, places[seen], groups, names, tuning)


def _groups(catalogue: Catalogue, by: str) -> tuple[Integers, list[str]]:
    texts, places = field_of_images(catalogue.table, by)
    used, groups = np.unique(places, return_inverse=True)
    if len(used) > MAX_GROUPS:
        raise InputError(
            f"--by {by} makes {len(used):,} groups, and the limit is {MAX_GROUPS:,}. For each image's own count, use "
            "`apply --counts`."
        )
    return groups, [(*texts, _NO_GROUP)[each] for each in used.tolist()]


def _tuning(catalogue: Catalogue, checked: Marks) -> Iterator[Counted]:
    """On each fold of the sweep, the objects of that fold's own choice come in, and those of the setting go out."""
    for fold in catalogue.setting.folds:
        inside = np.isin(checked.names, fold["images"]).astype(float)
        if inside.any() and fold["chosen"] != catalogue.model.combination:
            for combination, sign in (fold["chosen"], 1), (catalogue.model.combination, -1):
                objects = catalogue.model.label(checked, combination)
                yield Counted.of_objects(objects, sign * inside)

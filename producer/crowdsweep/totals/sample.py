"""What a total is made from: the crowd's count on every image, and the expert's on a sample of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from crowdsweep.catalogue.catalogue import Catalogue
from crowdsweep.catalogue.groups import reach_of
from crowdsweep.catalogue.votes import image_field
from crowdsweep.store.draw import Draw
from crowdsweep.totals.estimator import Design
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.errors import InputError, name_some
from crowdsweep_common.grid import Combination
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.study import Study

MAX_GROUPS = 1000
# Stands for the group of an image that has none, and for the class of an object that has none.
BLANK = "(blank)"
# Under --tiles, --by takes this for the scenes, whatever their column is called.
SCENE = "scene"


@dataclass(frozen=True, eq=False)
class Tally:
    """A count for each class on each image."""

    # Of shape (classes + 1, images). The last row has whatever is of no class.
    counts: sparse.csr_array
    class_names: Sequence[str] = ()

    @classmethod
    def of(
        cls, size: int, images: Integers, amounts: Floats, classes: Integers | None = None, names: Sequence[str] = ()
    ) -> Self:
        """From the image of each thing, what it counts for, and its place in `names` or -1. `size` is the images'."""
        rows = np.full(len(images), len(names)) if classes is None else classes % (len(names) + 1)
        return cls(sparse.csr_array((amounts, (rows, images)), shape=(len(names) + 1, size)), names)

    @classmethod
    def of_objects(cls, objects: Objects, is_counted: Flags | bool = True) -> Self:
        marks = objects.marks
        amounts = np.ones(len(objects)) * is_counted
        return cls.of(len(marks.names), objects.images, amounts, objects.classes, marks.class_names)

    @classmethod
    def of_experts(cls, study: Study, is_counted: Flags | bool = True) -> Self:
        """Several experts on an image give their mean count. `is_counted` is for each mark of `study.references`."""
        size = len(study.experts.names)
        if study.counts is not None:
            return cls.of(size, np.arange(size), study.counts.astype(float))
        marks = study.references.marks
        images = study.references.images[marks.image_of_mark()]
        experts_on_image = np.bincount(study.references.images)
        return cls.of(size, images, is_counted / experts_on_image[images], marks.classes, marks.class_names)

    @property
    def classes_held(self) -> set[str]:
        """With BLANK, if anything is of no class."""
        blank = [BLANK] if self.counts[[-1]].sum() else []
        return {*self.class_names, *blank}

    def on_each(self, class_name: str | None = None) -> Floats:
        """Each image's count of this class, or of all classes together."""
        rows = [row for row, name in enumerate([*self.class_names, BLANK]) if class_name in (None, name)]
        return np.asarray(self.counts[rows].sum(axis=0)).round(9)  # A mean of counts is added up in fractions.


@dataclass(frozen=True, eq=False)
class Survey:
    """The crowd's objects on all the volunteers' images."""

    names: tuple[str, ...]
    crowd: Tally
    # Each image's place in `group_names`. Without --by there are no names, and all images are in group 0.
    groups: Integers
    group_names: Sequence[str] = ()

    @classmethod
    def of(cls, catalogue: Catalogue, by: str | None) -> Self:
        names = catalogue.marks.names
        crowd = Tally.of_objects(catalogue.objects)
        if by is None:
            return cls(names, crowd, np.zeros(len(names), int))
        texts: Sequence[str]
        if catalogue.tiles and by == SCENE:
            texts = catalogue.tiles.scene_names
            places = catalogue.tiles.scenes
        else:
            texts, places = image_field(catalogue, by)
        used, groups = np.unique(places, return_inverse=True)
        if len(used) > MAX_GROUPS:
            raise InputError(
                f"--by {by} makes {len(used):,} groups, and the limit is {MAX_GROUPS:,}. For each image's own count, "
                "use `apply --counts`."
            )
        labels = [text or BLANK for text in [*texts, ""]]
        return cls(names, crowd, groups, [labels[place] for place in used.tolist()])

    @cached_property
    def counts(self) -> Floats:
        return self.crowd.on_each()

    @property
    def class_names(self) -> list[str]:
        return sorted(self.crowd.classes_held) if self.crowd.class_names else []


class Fold(NamedTuple):
    """Checked images that the setting was tuned on, with their objects under one that was tuned without them."""

    images: Integers
    untuned: Tally
    tuned: Tally


@dataclass(frozen=True, eq=False)
class Sample:
    """The images of a survey that an expert checked."""

    survey: Survey
    design: Design
    # With only the checked images on the expert's side, in the order of `design.checked`.
    study: Study
    expert: Tally
    # Those of the sweep's folds that hold checked images, and chose another setting.
    folds: Sequence[Fold] = ()

    @classmethod
    def of(cls, survey: Survey, catalogue: Catalogue, study: Study, draw: Draw) -> Self:
        """The expert's images that no volunteer saw are left out."""
        place_of = {name: image for image, name in enumerate(survey.names)}
        places = np.array([place_of.get(name, -1) for name in study.experts.names])
        seen = np.flatnonzero(places >= 0)
        counts = None if study.counts is None else study.counts[seen]
        study = replace(study, experts=study.experts.take(seen), counts=counts)
        # An image that came after the review's last export is weighed as the review would weigh it now.
        weights = draw.including(survey.names, survey.counts).weights_of(survey.names)
        design = Design.of(survey.counts, places[seen], survey.groups, weights)
        expert = Tally.of_experts(study, _counted_marks_of_experts(catalogue, study, design.checked))
        return cls(survey, design, study, expert, _folds(catalogue, study, design.checked))

    @property
    def is_complete(self) -> bool:
        return len(self.design.checked) == len(self.survey.names)

    @property
    def class_names(self) -> list[str]:
        """None, unless both the crowd and the expert gave classes."""
        if not (self.survey.crowd.class_names and self.expert.class_names):
            return []
        return sorted(self.survey.crowd.classes_held | self.expert.classes_held)

    def held_out(self, crowd: Floats, class_name: str | None) -> Floats | None:
        """The crowd's counts on the checked images, had the setting been tuned without each. None if it was not."""
        if not self.folds:
            return None
        counts = crowd[self.design.checked]
        for images, untuned, tuned in self.folds:
            counts[images] += untuned.on_each(class_name) - tuned.on_each(class_name)
        return np.maximum(counts, 0)


def _counted_marks_of_experts(catalogue: Catalogue, study: Study, checked: Integers) -> Flags | bool:
    """Which marks of `study.references` count on their tile. Without tiles, all do.

    An object on a border is counted by whichever tile has the better view of it. The expert has seldom seen both, so
    the crowd's objects stand in on the tiles that are not checked.
    """
    tiles = catalogue.tiles
    if tiles is None or catalogue.tile_by_tile is None:
        return True
    if study.counts is not None:
        overlapping = [study.experts.names[image] for image in np.flatnonzero(tiles.overlap[checked])]
        if overlapping:
            raise InputError(
                f"The expert gave bare counts of tiles that overlap others, such as {name_some(overlapping, 3)}. "
                "A count does not say which of its objects belong to a neighbour. Give the expert's marks instead."
            )
        return True

    crowd = catalogue.tile_by_tile.objects
    elsewhere = ~np.isin(crowd.images, checked)
    marks = study.references.marks
    image_of_part = study.references.images
    # Each part is one expert's marks on one image. An image's first expert has the turn 0, its second 1, and so on.
    turn_of_part = np.arange(len(image_of_part)) - np.searchsorted(image_of_part, image_of_part)
    images = image_of_part[marks.image_of_mark()]
    turns = turn_of_part[marks.image_of_mark()]
    last_turns = np.bincount(image_of_part)[images] - 1

    is_counted = np.zeros(len(marks), bool)
    for turn in np.unique(turns):
        rows = np.flatnonzero(turns == np.minimum(turn, last_turns))  # One expert on every checked tile.
        all_images = np.concatenate([checked[images[rows]], crowd.images[elsewhere]])
        geometry = np.concatenate([marks.geometry[rows], crowd.geometry[elsewhere]])
        counted = tiles.count_once(all_images, marks.shape, geometry, reach_of(crowd)).counted[: len(rows)]
        is_counted[rows[counted & (turns[rows] == turn)]] = True
    return is_counted


def _folds(catalogue: Catalogue, study: Study, checked: Integers) -> list[Fold]:
    model = catalogue.model

    def tally(images: Integers, combination: Combination) -> Tally:
        objects = model.label(study.aligned.volunteers.take(images), combination)
        if catalogue.tiles is None:
            return Tally.of_objects(objects)
        centres = objects.marks.shape.centres(objects.geometry)
        return Tally.of_objects(objects, catalogue.tiles.owns(checked[images][objects.images], centres))

    folds = []
    for fold in catalogue.setting.folds:
        images = np.flatnonzero(np.isin(study.experts.names, fold["images"]))
        if len(images) and fold["chosen"] != model.combination:
            folds.append(Fold(images, untuned=tally(images, fold["chosen"]), tuned=tally(images, model.combination)))
    return folds

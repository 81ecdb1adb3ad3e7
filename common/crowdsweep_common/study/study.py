"""A study: the volunteers' marks, the reference that they are scored against, and what was learned from them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from crowdsweep_common.arrays import Integers, run_of_item
from crowdsweep_common.study.marks import NO_CLASS, UNKNOWN_USER, Marks, Parts

# The name of each stored array of a `Fitted` has this between the algorithm's name and the field's.
LEARNED = "_learned_"


@dataclass(frozen=True, eq=False)
class Fitted:
    """What an algorithm learns from all the volunteers' images, before it labels any.

    An algorithm that learns has its own subclass, whose fields are numbers and arrays of numbers.
    """

    # Changed whenever what is learned does. A study that was stored under another name is fitted again.
    stored_as: ClassVar[str]

    def arrays(self) -> dict[str, Any]:
        """Its fields, under the names that they have in a stored study."""
        prefix = self.stored_as + LEARNED
        return {prefix + field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def restored(cls, arrays: Mapping[str, Any]) -> "Fitted | None":
        """The reverse of `arrays`. None if they belong to no algorithm of this release."""
        for subclass in cls.__subclasses__():
            prefix = subclass.stored_as + LEARNED
            values = {}
            for name, array in arrays.items():
                if name.startswith(prefix):
                    values[name.removeprefix(prefix)] = array if array.ndim else array.item()
            if values:
                return subclass(**values)
        return None


@dataclass(frozen=True, eq=False)
class Study:
    """Both tables. Only the images of the expert table are scored."""

    volunteers: Marks
    # Their viewers are the experts of each image. Pooled experts have no users.
    experts: Marks
    # For each expert image, the group that must stay in one fold; empty without --group-by.
    groups: tuple[str, ...] = ()
    # With --count-column, each expert image's count. `experts` then has no marks.
    counts: Integers | None = None
    # From all the volunteers' images, also where only some are scored.
    fitted: Fitted | None = None
    # For an effort: the turn of each of `volunteers.viewers.users` in the table.
    turns: Integers | None = None

    @cached_property
    def aligned(self) -> "Study":
        """What is scored: the expert table's images, in the same order on both sides."""
        volunteers = self.volunteers
        if volunteers.names != self.experts.names:
            volunteers = volunteers.select(self.experts.names)
        return replace(self, volunteers=volunteers)

    @cached_property
    def references(self) -> Parts:
        """What objects are matched with: each expert's marks on each image. Every image has at least one part.

        Where an image has several experts, each mark must have a user. Elsewhere a part's key is UNKNOWN_USER.
        """
        experts = self.experts
        has_several = np.diff(experts.viewers.starts) > 1
        keys = np.where(has_several[experts.image_of_mark()], experts.users, UNKNOWN_USER)

        # An expert who found an image empty is a reference too.
        image_of_viewer = run_of_item(experts.viewers.starts)
        among_several = has_several[image_of_viewer]
        other_images = np.flatnonzero(~has_several)
        images = np.concatenate([image_of_viewer[among_several], other_images])
        users = np.concatenate([experts.viewers.users[among_several], np.full(len(other_images), UNKNOWN_USER)])
        return experts.split(keys, images, users)

    @cached_property
    def expert_of_reference(self) -> Integers:
        """The user of each of `references`; UNKNOWN_USER where the table names none."""
        viewers = self.experts.viewers
        has_one = np.diff(viewers.starts) == 1
        only_expert = np.full(len(has_one), UNKNOWN_USER)
        only_expert[has_one] = viewers.users[viewers.starts[:-1][has_one]]
        keys = self.references.keys
        return np.where(keys == UNKNOWN_USER, only_expert[self.references.images], keys)

    @cached_property
    def has_several_experts(self) -> bool:
        """Whether any one image has."""
        return len(self.references.images) > len(self.experts.names)

    @cached_property
    def scores_classes(self) -> bool:
        """Whether an object must have an expert mark's class to match it."""
        return self.volunteers.classes is not None and self.experts.classes is not None

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        """The volunteers' classes, which so keep their numbers, then those that only the experts have."""
        return tuple(dict.fromkeys(self.volunteers.class_names + self.experts.class_names))

    @cached_property
    def reference_classes(self) -> Integers | None:
        """The place in `class_names` of each mark of `references`; None where the scores ignore classes.

        A mark with NO_CLASS keeps that, and matches an object of any class.
        """
        classes = self.references.marks.classes
        if classes is None or not self.scores_classes:
            return None
        place_of = {name: place for place, name in enumerate(self.class_names)}
        places = [place_of[name] for name in self.experts.class_names]
        return np.array([*places, NO_CLASS], np.int32)[classes]

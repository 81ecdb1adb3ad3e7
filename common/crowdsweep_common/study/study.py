"""A study: the volunteers' marks, and the reference that their objects are scored against."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from crowdsweep_common.arrays import Integers, run_of_item
from crowdsweep_common.study.marks import UNKNOWN_USER, Marks, Parts

# What an algorithm learns from all the volunteers' images, before it labels any.

# In the name of each of its stored arrays.
LEARNED = "_learned_"


@dataclass(frozen=True, eq=False)
class Fitted:
    """An algorithm that learns has its own subclass, whose fields are numbers and arrays of numbers."""

    # Changed whenever what is learned does. A study that was stored under another name is fitted again.
    stored_as: ClassVar[str]

    def arrays(self) -> dict[str, Any]:
        return {self.stored_as + LEARNED + each.name: np.asarray(getattr(self, each.name)) for each in fields(self)}

    @classmethod
    def restored(cls, arrays: Mapping[str, Any]) -> "Fitted | None":
        for kind in cls.__subclasses__():
            prefix = kind.stored_as + LEARNED
            if own := {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}:
                return kind(**{name: array if array.ndim else array.item() for name, array in own.items()})
        return None


@dataclass(frozen=True, eq=False)
class Study:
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
        same = self.volunteers.names == self.experts.names
        return replace(self, volunteers=self.volunteers if same else self.volunteers.select(self.experts.names))

    @cached_property
    def references(self) -> Parts:
        """What objects are matched with: each expert's marks on each image. Every image has at least one part.

        Where an image has several experts, each mark must have a user. Elsewhere a part's key is UNKNOWN_USER.
        """
        experts = self.experts
        several = np.diff(experts.viewers.starts) > 1
        keys = np.where(several[experts.image_of_mark()], experts.users, UNKNOWN_USER)
        viewed = run_of_item(experts.viewers.starts)
        alone = np.flatnonzero(~several)
        images = np.concatenate([viewed[several[viewed]], alone])
        users = np.concatenate([experts.viewers.users[several[viewed]], np.full(len(alone), UNKNOWN_USER)])
        return experts.split(keys, images, users)

    @cached_property
    def expert_of_reference(self) -> Integers:
        """The user of each of `references`; UNKNOWN_USER where the table names none."""
        viewers, references = self.experts.viewers, self.references
        only = np.append(viewers.users, UNKNOWN_USER)[np.where(np.diff(viewers.starts) == 1, viewers.starts[:-1], -1)]
        return np.where(references.keys == UNKNOWN_USER, only[references.images], references.keys)

    @property
    def has_several_experts(self) -> bool:
        return len(self.references.images) > len(self.experts.names)

    @property
    def scores_classes(self) -> bool:
        return self.volunteers.classes is not None and self.experts.classes is not None

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        """The volunteers' classes, which so keep their numbers, then those that only the experts have."""
        return tuple(dict.fromkeys(self.volunteers.class_names + self.experts.class_names))

    @cached_property
    def reference_classes(self) -> Integers | None:
        """The place in `class_names` of each mark of `references`; None where the scores ignore classes."""
        classes = self.references.marks.classes
        if classes is None or not self.scores_classes:
            return None
        place = {name: number for number, name in enumerate(self.class_names)}
        return np.array([place[name] for name in self.experts.class_names], np.int32)[classes]

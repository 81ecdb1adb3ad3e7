"""What there is to show of one image: its marks, the objects made of them, and the frame around them.

A sweep's report and the review's page both draw from this, so they show an image alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from crowdsweep_common.arrays import Flags, Integers
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.shapes.shape import Geometry, Shape

NO_CLASS = -1
# Without a picture, so much of the frame's longer side is added all round, and the shorter is at least so much of it.
_MARGIN = 0.04
_LEAST_ASPECT = 1 / 3


class Drawings(NamedTuple):
    """Some marks, or some objects, of one image."""

    geometry: Geometry
    # Places among the class names, or NO_CLASS.
    classes: Integers

    @classmethod
    def of(cls, geometry: Geometry, classes: Integers | None, rows: slice) -> Self:
        """These rows of a whole study's."""
        own = geometry[rows]
        if classes is None:
            return cls(own, np.full(len(own), NO_CLASS))
        return cls(own, classes[rows])

    def take(self, rows: Flags | Integers | slice) -> "Drawings":
        return Drawings(self.geometry[rows], self.classes[rows])


class Frame(NamedTuple):
    """The part of the plane to show, in the marks' coordinates."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class ImageContents:
    name: str
    shape: Shape
    class_names: tuple[str, ...]
    marks: Drawings
    # For each mark: who made it, or a blank; and its place among `objects`, or NOISE.
    users: list[str]
    labels: Integers
    objects: Drawings

    @classmethod
    def of(cls, objects: Objects, image: int) -> Self:
        """One of the images that these objects were found on."""
        marks = objects.marks
        rows = marks.rows(image)
        own_objects = slice(objects.starts[image], objects.starts[image + 1])
        return cls(
            name=marks.names[image],
            shape=marks.shape,
            class_names=marks.class_names,
            marks=Drawings.of(marks.geometry, marks.classes, rows),
            users=_names_at(marks.user_names, marks.users[rows]),
            labels=objects.labels[rows],
            objects=Drawings.of(objects.geometry, objects.classes, own_objects),
        )

    def classes_of(self, drawings: Drawings) -> list[str]:
        """The name of each one's class, or a blank."""
        return _names_at(self.class_names, drawings.classes)

    def frame(self, picture_size: tuple[int, int] | None, least_width: float, also: Geometry | None = None) -> Frame:
        """With room for the picture, for every mark, and for `also`.

        Without a picture it is at least `least_width` wide, or a lone object's scatter would fill it.
        """
        geometry = self.marks.geometry
        if also is not None:
            geometry = np.concatenate([geometry, also])
        corners = self.shape.bounds(geometry).reshape(-1, 2)
        if picture_size or not len(corners):
            corners = np.vstack([corners, (0, 0), picture_size or (1, 1)])
        low = np.nanmin(corners, axis=0)
        high = np.nanmax(corners, axis=0)
        if picture_size:
            return Frame(*low.tolist(), *high.tolist())

        # Marks that are all in one place have no extent to go by.
        longest = max(float((high - low).max()), least_width) or float(np.abs(low).max()) or 1
        size = np.maximum(high - low, [longest, longest * _LEAST_ASPECT]) + 2 * _MARGIN * longest
        centre = (low + high) / 2
        return Frame(*(centre - size / 2).tolist(), *(centre + size / 2).tolist())


def _names_at(names: Sequence[str], numbers: Integers) -> list[str]:
    """A folder of format 1 has numbers for its users, but no names."""
    return [names[number] if 0 <= number < len(names) else "" for number in numbers.tolist()]

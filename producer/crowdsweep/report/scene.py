"""What there is to draw of one image."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdsweep.analysis.matches import NONE
from crowdsweep.report.backdrop import Picture
from crowdsweep.report.figures import INK, PALETTE, every_nth
from crowdsweep_common.arrays import Flags, Integers
from crowdsweep_common.shapes.shape import Geometry, Shape

_MOST_POINTS, _MOST_OUTLINES = 3000, 600


class Drawn(NamedTuple):
    geometry: Geometry
    # Places among the class names, or NONE.
    classes: Integers

    @classmethod
    def of(cls, geometry: Geometry, classes: Integers | None, rows: slice) -> "Drawn":
        return cls(geometry[rows], np.full(len(geometry[rows]), NONE) if classes is None else classes[rows])

    def take(self, rows: Flags | Integers | slice) -> "Drawn":
        return Drawn(self.geometry[rows], self.classes[rows])


@dataclass(frozen=True)
class Scene:
    shape: Shape
    class_names: tuple[str, ...]
    marks: Drawn
    labels: Integers
    objects: Drawn
    # None where the expert only counted.
    experts: Drawn | None
    # For each expert mark, its object or NONE.
    partners: Integers
    picture: Picture | None
    # Without a picture, the view is at least this wide, or a lone object's scatter would fill it.
    least_width: float

    @property
    def most_drawn(self) -> int:
        return _MOST_POINTS if self.shape.is_position else _MOST_OUTLINES

    @property
    def is_thinned(self) -> bool:
        return max(len(self.labels), len(self.partners)) > self.most_drawn

    def sample(self, drawn: Drawn) -> Drawn:
        return drawn.take(every_nth(len(drawn.geometry), self.most_drawn))

    @cached_property
    def everyones_marks(self) -> Drawn:
        if self.experts is None:
            return self.marks
        geometry = np.concatenate([self.marks.geometry, self.experts.geometry])
        return Drawn(geometry, np.concatenate([self.marks.classes, self.experts.classes]))

    @cached_property
    def class_colours(self) -> dict[int, str]:
        """The same on every image, unless the classes outnumber the colours: then this image's commonest get them."""
        classes = self.everyones_marks.classes
        present, sizes = np.unique(classes[classes != NONE], return_counts=True)
        if len(self.class_names) <= len(PALETTE):
            return {place: PALETTE[place] for place in present.tolist()}
        return dict(zip(present[np.argsort(-sizes, kind="stable")].tolist(), PALETTE, strict=False))

    def colours(self, drawn: Drawn) -> list[str]:
        return [self.class_colours.get(place, INK) for place in drawn.classes.tolist()]

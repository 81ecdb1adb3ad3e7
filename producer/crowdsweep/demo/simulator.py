"""A seeded, simulated study, for the demo, the tests and the benchmarks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats
from crowdsweep_common.shapes.registry import find_shape

Row = tuple[object, ...]

_SIZE = (1000, 400)
_VIEWERS = 20
# Volunteers are less sure of y than of x, so that the best shape_weight is not 1.
_SCATTER = (3.5, 8.0)
_STRAY_MARKS_PER_VIEW = 1.2
_SPAM_MARKS_PER_VIEW = 8
_EXTENTS = {"point": (0, 0), "box": (40, 90), "circle": (20, 45)}
# How far an extent is off, as a share of it, and how often a class is a guess.
_EXPERT_ERROR = 0.02
_VOLUNTEER_ERROR = 0.15
# How often each further expert finds what the first has found.
_EXPERT_AGREEMENT = 0.9


@dataclass(frozen=True)
class Design:
    """What a simulated study has. Its volunteers are numbered from 1, the spammers first."""

    shape: str = "point"
    classes: int = 0
    experts: int = 1
    # Of whom 20 see each image.
    volunteers: int = 400
    # They click at random, whatever the image shows.
    spammers: int = 0

    def columns(self, of_experts: bool) -> list[str]:
        names = ["file_rad", *find_shape(self.shape).columns]
        if self.classes:
            names.append("class")
        if not of_experts or self.experts > 1:
            names.append("user")
        return names


_PLAIN = Design()


class _Things(NamedTuple):
    """What volunteers may mark on one image."""

    centres: Floats
    # For each, the chance that a volunteer marks it.
    visibility: Floats
    # For each, its extents and then the number of its class.
    traits: Floats

    def to_show(self) -> Floats:
        return np.column_stack([self.centres, self.visibility])


def simulate_study(
    images: int = 120, seed: int = 0, design: Design = _PLAIN, show: Callable[[str, Floats, Floats], None] | None = None
) -> tuple[list[Row], list[Row]]:
    """The simulated rows of the volunteers and of the experts, with the design's `columns`.

    `show` is given each image's name, its objects and its lookalikes, each as an x, a y and a visibility.
    """
    simulator = _Simulator(design, seed)
    volunteers: list[Row] = []
    experts: list[Row] = []
    for number in range(images):
        image = f"simulated_{number:05d}"
        objects = simulator.objects()
        experts += [(image, *mark) for mark in simulator.expert_marks(objects)]
        lookalikes = simulator.lookalikes()
        if show:
            show(image, objects.to_show(), lookalikes.to_show())
        things = _Things(*map(np.concatenate, zip(objects, lookalikes, strict=True)))
        for user in simulator.viewers():
            volunteers += [(image, *mark, user) for mark in simulator.volunteer_marks(things, user)]
    return volunteers, experts


def as_csv(header: str, rows: Iterable[Row]) -> str:
    lines = [",".join(map(str, row)) for row in rows]
    return "\n".join([header, *lines]) + "\n"


class _Simulator:
    """Draws the parts of a study. A mark is a list of its cells, without the image."""

    def __init__(self, design: Design, seed: int) -> None:
        self._design = design
        self._extent_count = len(find_shape(design.shape).extents)
        self._random = np.random.default_rng(seed)
        # Extents, classes and further experts have numbers of their own, so a seed gives any design the same centres.
        self._trait_random = np.random.default_rng([seed, 1])

    def objects(self) -> _Things:
        """Some have a close companion, which too large an epsilon swallows."""
        centres = self._anywhere(1 + self._random.poisson(4))
        paired = centres[self._random.random(len(centres)) < 0.25]
        centres = np.concatenate([centres, paired + self._random.normal(0, 35, paired.shape)])
        return _Things(centres, self._random.beta(4, 2, len(centres)), self._traits(len(centres)))

    def lookalikes(self) -> _Things:
        """They fool a few volunteers each, which too small a min_samples takes for objects."""
        count = self._random.poisson(3)
        return _Things(self._anywhere(count), self._random.beta(2, 12, count), self._traits(count))

    def viewers(self) -> list[int]:
        count = min(_VIEWERS, self._design.volunteers)
        return [int(user) + 1 for user in self._random.choice(self._design.volunteers, count, replace=False)]

    def volunteer_marks(self, things: _Things, user: int) -> list[list[object]]:
        is_spammer = user <= self._design.spammers
        is_noticed = (self._random.random(len(things.centres)) < things.visibility) & (not is_spammer)
        noticed = self._random.normal(things.centres[is_noticed], _SCATTER)
        stray_count = self._random.poisson(_SPAM_MARKS_PER_VIEW if is_spammer else _STRAY_MARKS_PER_VIEW)
        centres = np.concatenate([noticed, self._anywhere(stray_count)])
        traits = np.concatenate([things.traits[is_noticed], self._traits(stray_count)])
        return self._marks(centres, traits, _VOLUNTEER_ERROR)

    def expert_marks(self, objects: _Things) -> list[list[object]]:
        """The first expert finds every object. If there are several, each mark ends with its expert's name."""
        centres = self._random.normal(objects.centres, 1.0)
        first_marks = self._marks(centres, objects.traits, _EXPERT_ERROR)
        if self._design.experts == 1:
            return first_marks
        marks = [[*mark, "expert_1"] for mark in first_marks]
        for expert in range(2, self._design.experts + 1):
            is_found = self._trait_random.random(len(centres)) < _EXPERT_AGREEMENT
            own_centres = self._trait_random.normal(centres[is_found], 1.5)
            own_marks = self._marks(own_centres, objects.traits[is_found], _EXPERT_ERROR)
            marks += [[*mark, f"expert_{expert}"] for mark in own_marks]
        return marks

    def _anywhere(self, count: int) -> Floats:
        return self._random.uniform(0, _SIZE, (count, 2))

    def _traits(self, count: int) -> Floats:
        extents = self._trait_random.uniform(*_EXTENTS[self._design.shape], (count, self._extent_count))
        classes = self._trait_random.integers(max(self._design.classes, 1), size=count)
        return np.column_stack([extents, classes])

    def _marks(self, centres: Floats, traits: Floats, error: float) -> list[list[object]]:
        """Marks at these centres, whose extents are a little off, and whose class is sometimes a guess."""
        extents = traits[:, :-1] * self._trait_random.lognormal(0, error, (len(traits), self._extent_count))
        marks: list[list[object]] = np.column_stack([centres, extents]).round(2).tolist()
        if not self._design.classes:
            return marks
        is_guess = self._trait_random.random(len(traits)) < error
        classes = np.where(is_guess, self._traits(len(traits))[:, -1], traits[:, -1])
        return [[*mark, f"class_{number + 1:.0f}"] for mark, number in zip(marks, classes, strict=True)]

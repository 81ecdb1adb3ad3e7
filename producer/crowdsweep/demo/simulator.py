"""A seeded, simulated study, for the demo, the tests and the benchmarks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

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
        return names if of_experts and self.experts == 1 else [*names, "user"]


_PLAIN = Design()


class _Traits:
    """Extents and classes. Their random numbers are their own, so that a seed gives the same centres to any shape."""

    def __init__(self, design: Design, seed: int) -> None:
        self._design, self.random = design, np.random.default_rng([seed, 1])
        self._extents = len(find_shape(design.shape).extents)

    def invent(self, count: int) -> Floats:
        """A row for each object: its extents, then the number of its class."""
        extents = self.random.uniform(*_EXTENTS[self._design.shape], (count, self._extents))
        return np.column_stack([extents, self.random.integers(max(self._design.classes, 1), size=count)])

    def mark(self, centres: Floats, traits: Floats, error: float) -> list[list[object]]:
        extents = traits[:, :-1] * self.random.lognormal(0, error, (len(traits), self._extents))
        marks: list[list[object]] = np.column_stack([centres, extents]).round(2).tolist()
        if not self._design.classes:
            return marks
        classes = np.where(self.random.random(len(traits)) < error, self.invent(len(traits))[:, -1], traits[:, -1])
        return [[*mark, f"class_{number + 1:.0f}"] for mark, number in zip(marks, classes, strict=True)]


def simulate_study(
    images: int = 120, seed: int = 0, design: Design = _PLAIN, show: Callable[[str, Floats, Floats], None] | None = None
) -> tuple[list[Row], list[Row]]:
    """The simulated rows of the volunteers and of the experts, with the design's `columns`.

    `show` is given each image's name, its objects and its lookalikes, each as an x, a y and a visibility.
    """
    random, traits = np.random.default_rng(seed), _Traits(design, seed)
    volunteers: list[Row] = []
    experts: list[Row] = []
    for number in range(images):
        image = f"simulated_{number:05d}"
        objects = random.uniform(0, _SIZE, (1 + random.poisson(4), 2))
        # Some objects have a close companion, which too large an epsilon swallows.
        paired = objects[random.random(len(objects)) < 0.25]
        objects = np.concatenate([objects, paired + random.normal(0, 35, paired.shape)])
        visibility, kinds = random.beta(4, 2, len(objects)), traits.invent(len(objects))
        experts += [(image, *mark) for mark in _expert_marks(random.normal(objects, 1.0), kinds, traits, design)]
        # Lookalikes fool a few volunteers each, which too small a min_samples takes for objects.
        lookalikes = random.uniform(0, _SIZE, (random.poisson(3), 2))
        objects, kinds = np.concatenate([objects, lookalikes]), np.concatenate([kinds, traits.invent(len(lookalikes))])
        visibility = np.concatenate([visibility, random.beta(2, 12, len(lookalikes))])
        if show:
            show(image, *np.split(np.column_stack([objects, visibility]), [len(objects) - len(lookalikes)]))
        for user in random.choice(design.volunteers, min(_VIEWERS, design.volunteers), replace=False).tolist():
            spams = user < design.spammers
            noticed = (random.random(len(objects)) < visibility) & (not spams)
            seen = random.normal(objects[noticed], _SCATTER)
            strays = random.poisson(_SPAM_MARKS_PER_VIEW if spams else _STRAY_MARKS_PER_VIEW)
            centres = np.concatenate([seen, random.uniform(0, _SIZE, (strays, 2))])
            marks = traits.mark(centres, np.concatenate([kinds[noticed], traits.invent(strays)]), _VOLUNTEER_ERROR)
            volunteers += [(image, *mark, user + 1) for mark in marks]
    return volunteers, experts


def _expert_marks(centres: Floats, kinds: Floats, traits: _Traits, design: Design) -> list[list[object]]:
    first = traits.mark(centres, kinds, _EXPERT_ERROR)
    if design.experts == 1:
        return first
    marks = [[*mark, "expert_1"] for mark in first]
    for expert in range(2, design.experts + 1):
        found = traits.random.random(len(centres)) < _EXPERT_AGREEMENT
        own = traits.mark(traits.random.normal(centres[found], 1.5), kinds[found], _EXPERT_ERROR)
        marks += [[*mark, f"expert_{expert}"] for mark in own]
    return marks


def as_csv(header: str, rows: Iterable[Row]) -> str:
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"

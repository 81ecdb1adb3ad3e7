"""Shapes that kernels can measure for themselves."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.grid import Axis
from crowdsweep_common.lazy import Memo

# What a shape provides. Outside this package, geometry is only indexed by row and concatenated.

# Of shape (marks, len(Shape.columns)), in C order. Its cells are floats, unless the shape has objects of its own.
Geometry = NDArray[Any]
# Far below the size at which a squared distance would overflow, and far above that at which an area would underflow.
MAX_COORDINATE, MIN_EXTENT = 1e15, 1e-15


class Problem(NamedTuple):
    rows: Flags
    # A place in `Shape.columns`.
    column: int
    # Completes "The cell ...".
    text: str


class Built(NamedTuple):
    geometry: Geometry
    problems: list[Problem]
    # The rows that were faulty, and have been mended.
    repaired: Flags


class Members(NamedTuple):
    """The marks of some objects, in file order. Every object has at least one."""

    geometry: Geometry
    owners: Integers
    objects: int
    # Without them, each mark counts as a volunteer's own.
    voters: Integers | None = None
    weights: Floats | None = None

    def mean_of(self, values: Floats) -> Floats:
        """Each object's mean, column by column. bincount adds in file order; sum is free to add in pairs."""
        if self.weights is not None:
            values = values * self.weights[:, None]
        totals = np.column_stack([np.bincount(self.owners, column, self.objects) for column in values.T])
        return np.asarray(totals / np.bincount(self.owners, self.weights, self.objects)[:, None])


class Shape(ABC):
    """What is not abstract suits a row of numbers that starts with the centre's x and y."""

    name: str
    plural: str
    # As tables name them.
    columns: tuple[str, ...]
    # Those that must be above 0.
    extents: tuple[str, ...] = ()
    # Whether its columns hold text, rather than numbers.
    is_text = False
    # If so, its distance is 1 - IoU. Otherwise that is a length, and never less than the one between the centres.
    has_area = True
    # Whether it is a bare position: there is nothing to outline, and its distance takes a `shape_weight`.
    is_position = False
    # With it, kernels work on the marks themselves. Without, they work on a table of the distances between them.
    twin: "Twin | None" = None
    # Optional axes of every algorithm, which `mean` takes.
    axes: tuple[Axis, ...] = ()
    # The score that ranks a sweep unless another is asked for.
    objective = "F1"
    # What the report's methods paragraph must say of its distance and its mean.
    method = ""

    @property
    def farthest(self) -> float:
        """Marks with an area that do not overlap are all 1 apart."""
        return 1.0 if self.has_area else sys.float_info.max

    @abstractmethod
    def distance(self, first: Geometry, second: Geometry, shape_weight: float = 1.0) -> Floats:
        """Between each mark and its counterpart. All but the last axis broadcast. It is NaN for a blank."""

    @abstractmethod
    def outlines(self, geometry: Geometry) -> Sequence[Sequence[Floats]]:
        """For each mark, the paths that draw it, each of shape (vertices, 2). A closed one ends where it began."""

    def distances(self, first: Geometry, second: Geometry, shape_weight: float = 1.0) -> Floats:
        """The (n, m) distances between n and m marks."""
        return self.distance(first[:, None], second[None], shape_weight)

    def between_marks(self, geometry: Geometry, firsts: Integers, seconds: Integers, compiled: bool) -> Floats:
        """The distances by which these pairs of rows are grouped. Kernels may help, but must not change a bit."""
        return self.distance(geometry[firsts], geometry[seconds])

    def build(self, cells: Sequence[NDArray[Any]]) -> Built:
        """From each column's cells. A row that marks nothing has NaN in all of them or, for text, None."""
        problems = []
        for column in map(self.columns.index, self.extents):
            problems += [
                Problem(cells[column] <= 0, column, "is not above 0, as an extent must be"),
                Problem(cells[column] < MIN_EXTENT, column, f"is below the least extent, {MIN_EXTENT:g}"),
            ]
        # Adding turns -0.0 into 0.0, for the hash's sake.
        return Built(np.column_stack(cells) + 0.0, problems, np.zeros(len(cells[0]), bool))

    def cells(self, geometry: Geometry) -> dict[str, NDArray[Any]]:
        """The columns of a table, from which `build` gives the same geometry."""
        return dict(zip(self.columns, geometry.T, strict=True))

    def measures(self, geometry: Geometry) -> dict[str, Floats]:
        """The further columns of a catalogue."""
        return {}

    def as_geojson(self, geometry: Geometry) -> list[dict[str, Any]]:
        """This suits a shape that one path draws."""
        paths = [path.tolist() for [path] in self.outlines(geometry)]
        if self.has_area:
            return [{"type": "Polygon", "coordinates": [ring]} for ring in paths]
        kind = "Point" if self.is_position else "LineString"
        return [{"type": kind, "coordinates": path[0] if self.is_position else path} for path in paths]

    def packed(self, geometry: Geometry) -> NDArray[Any]:
        """As plain numbers, to store and to hash."""
        return np.ascontiguousarray(geometry, "<f8")

    def unpacked(self, stored: NDArray[Any]) -> Geometry:
        return stored

    def blanks(self, rows: int) -> Geometry:
        return np.full((rows, len(self.columns)), np.nan)

    def is_blank(self, geometry: Geometry) -> Flags:
        return np.asarray(np.isnan(geometry[:, 0]))

    def centres(self, geometry: Geometry) -> Floats:
        return geometry[:, :2]

    def bounds(self, geometry: Geometry) -> Floats:
        """For each mark, the least x and y that it covers, then the greatest."""
        vertices = map(np.concatenate, self.outlines(geometry))
        return np.array([[*own.min(axis=0), *own.max(axis=0)] for own in vertices]).reshape(-1, 4)

    def moved(self, geometry: Geometry, offsets: Floats) -> Geometry:
        """`offsets` has an x and a y, for all the marks or for each."""
        return np.hstack([geometry[:, :2] + offsets, geometry[:, 2:]])

    def mean(self, members: Members, memo: Memo | None = None, **axes: float) -> Geometry:
        """Each object's geometry. One that is costly may be kept in the memo, for the sweep's other combinations."""
        return members.mean_of(members.geometry)

    def libraries(self) -> dict[str, str]:
        """The versions of those that could give other bits in another version. A fleet's workers must agree on them."""
        return {}

    def __repr__(self) -> str:
        return f"<{self.plural}>"


def overlap_distance(overlap: Any, first_area: Any, second_area: Any) -> Any:
    """1 - IoU. Rounding can make the overlap of equal shapes a little larger than either."""
    return 1 - np.minimum(overlap / (first_area + second_area - overlap), 1.0)


@dataclass(frozen=True)
class Twin:
    """Its formulas read a mark's columns as attributes, and serve NumPy's arrays and the kernels' records alike.

    They use only +, -, *, / and the square root, which every CPU rounds alike.
    """

    columns: tuple[str, ...]
    # Of two marks and a shape_weight.
    distance: Callable[[Any, Any, float], Any]
    # Half the width and half the height of a box around a mark.
    half_extents: Callable[[Any], tuple[Any, Any]]
    # The functions that those call.
    helpers: tuple[Callable[..., Any], ...]
    # The most marks of an image that HDBSCAN walks by scanning. Past about this many, searching is faster.
    most_scanned: int

    def named(self, geometry: Geometry) -> Any:
        return SimpleNamespace(**{name: geometry[..., at] for at, name in enumerate(self.columns)})

    @cached_property
    def record(self) -> np.dtype[np.void]:
        """A type for which numba compiles just this shape's code."""
        return np.dtype([(column, np.float64) for column in self.columns], align=True)

    def records(self, geometry: Geometry) -> NDArray[np.void]:
        """The same memory, as kernels take it."""
        return np.ndarray(len(geometry), self.record, geometry)

    def geometry(self, records: NDArray[np.void]) -> Geometry:
        return records.view(np.float64).reshape(len(records), len(self.columns))


class CompiledShape(Shape):
    """A row of numbers that starts with the centre, and whose mean is that of each column."""

    twin: Twin

    def distance(self, first: Geometry, second: Geometry, shape_weight: float = 1.0) -> Floats:
        return np.asarray(self.twin.distance(self.twin.named(first), self.twin.named(second), shape_weight))

    def bounds(self, geometry: Geometry) -> Floats:
        x, y = geometry.T[:2]
        across, down = self.twin.half_extents(self.twin.named(geometry))
        return np.column_stack([x - across, y - down, x + across, y + down])


def with_twin(shape: Shape) -> CompiledShape:
    """For code that only such shapes reach."""
    assert isinstance(shape, CompiledShape)
    return shape

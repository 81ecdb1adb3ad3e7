"""What a shape provides: how its marks are read, compared, averaged, drawn and stored.

Outside this package, geometry is only indexed by row and concatenated.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.grid import Axis
from crowdsweep_common.lazy import LateModule, Memo
from crowdsweep_common.shapes.distances import Formulas

shapely = LateModule("shapely")

# Of shape (marks, len(Shape.columns)), in C order. Its cells are floats, unless the shape has objects of its own.
Geometry = NDArray[Any]
# Far below the size at which a squared distance would overflow, and far above that at which an area would underflow.
MAX_COORDINATE = 1e15
MIN_EXTENT = 1e-15


class Problem(NamedTuple):
    """What is wrong with some rows of a table."""

    rows: Flags
    # A place in `Shape.columns`.
    column: int
    # Completes "The cell ...".
    text: str


class Built(NamedTuple):
    """The geometry that a table's cells give."""

    geometry: Geometry
    problems: list[Problem]
    # The rows that were faulty, and have been mended.
    repaired: Flags


class Members(NamedTuple):
    """The marks of some objects, in file order. Every object has at least one."""

    geometry: Geometry
    # The object of each mark, and the number of objects.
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
    """A kind of mark. What is not abstract suits a row of numbers that starts with the centre's x and y."""

    name: str
    plural: str
    # As tables name them.
    columns: tuple[str, ...]
    # The columns that must be above 0.
    extents: tuple[str, ...] = ()
    # Whether its columns hold text, rather than numbers.
    is_text = False
    # If so, its distance is 1 - IoU. Otherwise that is a length, and never less than the one between the centres.
    has_area = True
    # Whether it is a bare position: there is nothing to outline, and its distance takes a `shape_weight`.
    is_position = False
    # With them, kernels work on the marks themselves. Without, they work on a table of the distances between them.
    formulas: Formulas | None = None
    # Optional axes of every algorithm, which `mean` takes.
    axes: tuple[Axis, ...] = ()
    # The score that ranks a sweep unless another is asked for.
    objective = "F1"
    # What the report's methods paragraph must say of its distance and its mean.
    method = ""

    def __repr__(self) -> str:
        return f"<{self.plural}>"

    # Comparing and averaging

    @abstractmethod
    def distance(self, first: Geometry, second: Geometry, shape_weight: float = 1.0) -> Floats:
        """Between each mark and its counterpart. All but the last axis broadcast. It is NaN for a blank."""

    def distances(self, first: Geometry, second: Geometry, shape_weight: float = 1.0) -> Floats:
        """The (n, m) distances between n and m marks."""
        return self.distance(first[:, None], second[None], shape_weight)

    def between_marks(self, geometry: Geometry, firsts: Integers, seconds: Integers, compiled: bool) -> Floats:
        """The distances by which these pairs of rows are grouped. Kernels may help, but must not change a bit."""
        return self.distance(geometry[firsts], geometry[seconds])

    @property
    def farthest(self) -> float:
        """No two marks are further apart. Marks with an area that do not overlap are all exactly so far."""
        return 1.0 if self.has_area else sys.float_info.max

    def mean(self, members: Members, memo: Memo | None = None, **axes: float) -> Geometry:
        """Each object's geometry. One that is costly may be kept in the memo, for the sweep's other combinations."""
        return members.mean_of(members.geometry)

    def libraries(self) -> dict[str, str]:
        """The versions of those that could give other bits in another version. A fleet's workers must agree on them."""
        return {}

    # Where a mark lies

    @abstractmethod
    def outlines(self, geometry: Geometry) -> Sequence[Sequence[Floats]]:
        """For each mark, the paths that draw it, each of shape (vertices, 2). A closed one ends where it began."""

    def centres(self, geometry: Geometry) -> Floats:
        return geometry[:, :2]

    def bounds(self, geometry: Geometry) -> Floats:
        """For each mark, the least x and y that it covers, then the greatest."""
        return np.asarray(shapely.bounds(self.as_shapely(geometry)))

    def areas(self, geometry: Geometry) -> Floats:
        """Each mark's area, in the squared units of x and y. It is 0 unless the shape `has_area`."""
        return np.asarray(shapely.area(self.as_shapely(geometry)))

    def moved(self, geometry: Geometry, offsets: Floats) -> Geometry:
        """`offsets` has an x and a y, for all the marks or for each."""
        return np.hstack([geometry[:, :2] + offsets, geometry[:, 2:]])

    # Reading, writing and storing

    def build(self, cells: Sequence[NDArray[Any]]) -> Built:
        """From each column's cells. A row that marks nothing has NaN in all of them or, for text, None."""
        problems = []
        for column in map(self.columns.index, self.extents):
            problems.append(Problem(cells[column] <= 0, column, "is not above 0, as an extent must be"))
            problems.append(Problem(cells[column] < MIN_EXTENT, column, f"is below the least extent, {MIN_EXTENT:g}"))
        geometry = np.column_stack(cells) + 0.0  # Adding turns -0.0 into 0.0, for the hash's sake.
        return Built(geometry, problems, np.zeros(len(geometry), bool))

    def cells(self, geometry: Geometry) -> dict[str, NDArray[Any]]:
        """The columns of a table, from which `build` gives the same geometry."""
        return dict(zip(self.columns, geometry.T, strict=True))

    def measures(self, geometry: Geometry) -> dict[str, Floats]:
        """The further columns of a catalogue."""
        return {}

    def blanks(self, rows: int) -> Geometry:
        """The geometry of rows that mark nothing."""
        return np.full((rows, len(self.columns)), np.nan)

    def is_blank(self, geometry: Geometry) -> Flags:
        return np.asarray(np.isnan(geometry[:, 0]))

    def as_shapely(self, geometry: Geometry) -> NDArray[Any]:
        """A Shapely object for each mark. This suits a shape that one path draws, always with as many vertices."""
        if not len(geometry):
            return np.full(0, None)
        paths = np.array([path for [path] in self.outlines(geometry)])
        if self.has_area:
            return np.asarray(shapely.polygons(paths))
        if self.is_position:
            return np.asarray(shapely.points(paths[:, 0]))
        return np.asarray(shapely.linestrings(paths))

    def as_geojson(self, geometry: Geometry) -> list[dict[str, Any]]:
        """A GeoJSON geometry for each mark. This suits a shape that one path draws."""
        paths = [path.tolist() for [path] in self.outlines(geometry)]
        if self.has_area:
            return [{"type": "Polygon", "coordinates": [ring]} for ring in paths]
        if self.is_position:
            return [{"type": "Point", "coordinates": place} for [place] in paths]
        return [{"type": "LineString", "coordinates": path} for path in paths]

    def packed(self, geometry: Geometry) -> NDArray[Any]:
        """As plain numbers, to store and to hash."""
        return np.ascontiguousarray(geometry, "<f8")

    def unpacked(self, stored: NDArray[Any]) -> Geometry:
        return stored


class CompiledShape(Shape):
    """A shape that kernels can measure for themselves. An object's mean is that of each column."""

    formulas: Formulas

    def distance(self, first: Geometry, second: Geometry, shape_weight: float = 1.0) -> Floats:
        formulas = self.formulas
        return np.asarray(formulas.distance(formulas.named(first), formulas.named(second), shape_weight))

    def bounds(self, geometry: Geometry) -> Floats:
        return self.formulas.bounds(geometry)


def formulas_of(shape: Shape) -> Formulas:
    """For code that only shapes with formulas reach."""
    assert shape.formulas is not None
    return shape.formulas

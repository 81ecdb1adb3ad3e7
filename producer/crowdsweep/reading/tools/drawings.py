"""What an adapter gives: who looked at which image, and what they drew there, in pixels and degrees."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from crowdsweep_common.shapes.registry import SHAPES

Fields = Mapping[str, Any]
NO_FIELDS: Fields = {}
# Each vertex starts with its x and y, as numbers or as text.
Vertices = Iterable[Sequence[Any]]


class Drawing(NamedTuple):
    # The name of a shape, or the tool's word for what is none, such as "mask".
    kind: str
    # The shape's columns.
    cells: Fields = NO_FIELDS
    label: object = None
    # Whatever else the tool says of it. Numbers and text become columns.
    fields: Fields = NO_FIELDS
    # Drawings of a look that have the same group and label are parts of one object.
    group: object = None
    # Its cells as the shape that is asked for, where the tool keeps several forms of one drawing.
    # They are empty if it cannot serve as that shape. None leaves it to the rules for all tools.
    as_asked: Fields | None = None

    def named(self, label: object, fields: Fields = NO_FIELDS, group: object = None) -> "Drawing":
        return Drawing(self.kind, self.cells, label, fields, group, self.as_asked)

    @property
    def has_area(self) -> bool:
        return self.kind in SHAPES and SHAPES[self.kind].has_area


class Look(NamedTuple):
    """One person's work on one image. In a format that lists only drawings, each of them is a look."""

    # Where in the file, for messages.
    place: str
    # None leaves either to the file's own columns, or to its name and folder.
    image: object
    user: object
    # From a generator, so that a fault in them is a bad row at this place.
    drawings: Iterable[Drawing]
    fields: Fields = NO_FIELDS
    # The image's width and height, as numbers or as text.
    size: tuple[Any, Any] | None = None
    # The tool's own number for the image, if two images can have one name.
    image_id: object = None
    # What this piece of work is known by in every export, and what changes when it is edited.
    serial: object = None
    revision: object = None


class UnreadableError(ValueError):
    """Says what is wrong with a look."""


def _drawing(kind: str, **cells: float) -> Drawing:
    if not math.isfinite(sum(cells.values())):
        raise UnreadableError(f"a {kind} must have finite numbers")
    return Drawing(kind, cells)


def point(x: Any, y: Any) -> Drawing:
    return _drawing("point", x=float(x), y=float(y))


def circle(x: Any, y: Any, r: Any) -> Drawing:
    return _drawing("circle", x=float(x), y=float(y), r=float(r))


def ellipse(x: Any, y: Any, rx: Any, ry: Any, angle: Any = 0) -> Drawing:
    return _drawing("ellipse", x=float(x), y=float(y), rx=float(rx), ry=float(ry), angle=float(angle))


def box(x: float, y: float, width: float, height: float, angle: Any = 0) -> Drawing:
    """From its centre. At a multiple of a right angle it is upright."""
    angle = float(angle)
    if angle % 90:
        return _drawing("rotated-box", x=x, y=y, width=width, height=height, angle=angle)
    if angle % 180:
        return _drawing("box", x=x, y=y, width=height, height=width)
    return _drawing("box", x=x, y=y, width=width, height=height)


def box_from_corner(left: Any, top: Any, width: Any, height: Any, angle: Any = 0) -> Drawing:
    """It is then turned about its centre."""
    width = float(width)
    height = float(height)
    return box(float(left) + width / 2, float(top) + height / 2, width, height, angle)


def box_around(vertices: Vertices, angle: Any = 0) -> Drawing:
    xs, ys = zip(*_floats(vertices), strict=True)
    return box((min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2, max(xs) - min(xs), max(ys) - min(ys), angle)


def box_of_corners(vertices: Vertices) -> Drawing:
    """From its four corners in order, at any angle."""
    corners = _floats(vertices)
    first, second, third, _ = corners
    x = sum(corner[0] for corner in corners) / 4
    y = sum(corner[1] for corner in corners) / 4
    return box(x, y, math.dist(first, second), math.dist(second, third), bearing(first, second))


def line(vertices: Vertices) -> Drawing:
    ends = _floats(vertices)
    if len(ends) != 2:
        return Drawing("polyline")
    (x1, y1), (x2, y2) = ends
    return _drawing("line", x1=x1, y1=y1, x2=x2, y2=y2)


def polygon(*parts: Iterable[Vertices]) -> Drawing:
    """Each part is its outer ring and then its holes, closed or not."""
    texts = ["(" + ", ".join(map(_ring_as_wkt, part)) + ")" for part in parts]
    if len(texts) == 1:
        return Drawing("polygon", {"polygon": f"POLYGON {texts[0]}"})
    return Drawing("polygon", {"polygon": f"MULTIPOLYGON ({', '.join(texts)})"})


def _ring_as_wkt(vertices: Vertices) -> str:
    ring = _floats(vertices)
    if not math.isfinite(sum(map(sum, ring))):
        raise UnreadableError("a polygon must have finite numbers")
    texts = [f"{x!r} {y!r}" for x, y in ring]
    if texts[:1] != texts[-1:]:
        texts.append(texts[0])
    return f"({', '.join(texts)})"


def outline_of(drawing: Drawing) -> Drawing:
    """Any drawing with an area, as a polygon."""
    if drawing.kind == "polygon":
        return drawing
    shape = SHAPES[drawing.kind]
    geometry = np.array([[drawing.cells[column] for column in shape.columns]], float)
    return polygon(shape.outlines(geometry)[0])


def upright_box_around(rotated: Drawing) -> Drawing:
    x, y, width, height, angle = (rotated.cells[column] for column in SHAPES["rotated-box"].columns)
    cosine = abs(math.cos(math.radians(angle)))
    sine = abs(math.sin(math.radians(angle)))
    return box(x, y, width * cosine + height * sine, width * sine + height * cosine)


def is_upright_box(ring: Vertices) -> bool:
    """Whether a ring, closed or not, is four corners joined by level and upright sides."""
    corners = _floats(ring)
    if corners[:1] == corners[-1:]:
        corners = corners[:-1]
    sides = zip(corners, corners[1:] + corners[:1], strict=True)
    return len(corners) == 4 and all(start[0] == end[0] or start[1] == end[1] for start, end in sides)


def rotation_in(fields: Fields) -> float:
    """CVAT adds it to the formats that have no angle. A project's own field of this name may hold anything."""
    try:
        return float(fields.get("rotation", 0))
    except (TypeError, ValueError):
        return 0


def joined_labels(labels: Iterable[object]) -> str:
    """Several labels on one drawing make one class, in whatever order they were given."""
    return "; ".join(sorted(set(map(str, labels))))


def bearing(start: Sequence[float], end: Sequence[float]) -> float:
    """In degrees from +x towards +y."""
    return math.degrees(math.atan2(end[1] - start[1], end[0] - start[0]))


def pairs(flat: Sequence[Any]) -> list[tuple[Any, Any]]:
    """The vertices in a list of x, y, x, y and so on."""
    return list(zip(flat[::2], flat[1::2], strict=True))


def _floats(vertices: Vertices) -> list[tuple[float, float]]:
    return [(float(x), float(y)) for x, y, *_ in vertices]

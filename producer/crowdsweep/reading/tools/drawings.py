"""What an adapter gives: who looked at which image, and what they drew there, in pixels and degrees."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

Fields = Mapping[str, Any]
NO_FIELDS: Fields = {}
# Each vertex starts with its x and y, as numbers or as text.
Vertices = Iterable[Sequence[Any]]


class Drawing(NamedTuple):
    # The name of a shape, or the tool's word for what is none.
    kind: str
    # The shape's columns.
    cells: Fields = NO_FIELDS
    label: object = None
    # Whatever else the tool says of it. Numbers and text become columns.
    fields: Fields = NO_FIELDS

    def named(self, label: object, fields: Fields = NO_FIELDS) -> "Drawing":
        return Drawing(self.kind, self.cells, label, fields)


class Look(NamedTuple):
    # Where in the file, for messages.
    place: str
    # None leaves either to the file's own columns, or to its name and folder.
    image: object
    user: object
    # From a generator, so that a fault in them is a bad row at this place.
    drawings: Iterable[Drawing]
    fields: Fields = NO_FIELDS


class UnreadableError(ValueError):
    """Says what is wrong with a look."""


def _drawing(kind: str, **cells: float) -> Drawing:
    if not math.isfinite(sum(cells.values())):
        raise UnreadableError(f"a {kind} must have finite numbers")
    return Drawing(kind, cells)


def pairs(flat: Sequence[Any]) -> list[tuple[Any, Any]]:
    return list(zip(flat[::2], flat[1::2], strict=True))


def _floats(vertices: Vertices) -> list[tuple[float, float]]:
    return [(float(x), float(y)) for x, y, *_ in vertices]


def point(x: Any, y: Any) -> Drawing:
    return _drawing("point", x=float(x), y=float(y))


def circle(x: Any, y: Any, r: Any) -> Drawing:
    return _drawing("circle", x=float(x), y=float(y), r=float(r))


def ellipse(x: Any, y: Any, rx: Any, ry: Any, angle: Any = 0) -> Drawing:
    return _drawing("ellipse", x=float(x), y=float(y), rx=float(rx), ry=float(ry), angle=float(angle))


def box(x: float, y: float, width: float, height: float, angle: Any = 0) -> Drawing:
    """From its centre. At a multiple of a right angle it is upright."""
    if (angle := float(angle)) % 90:
        return _drawing("rotated-box", x=x, y=y, width=width, height=height, angle=angle)
    width, height = (height, width) if angle % 180 else (width, height)
    return _drawing("box", x=x, y=y, width=width, height=height)


def rotation_in(fields: Fields) -> float:
    """CVAT adds it to the formats that have no angle. A project's own field of this name may hold anything."""
    try:
        return float(fields.get("rotation", 0))
    except (TypeError, ValueError):
        return 0


def box_from_corner(left: Any, top: Any, width: Any, height: Any, angle: Any = 0) -> Drawing:
    """It is then turned about its centre."""
    width, height = float(width), float(height)
    return box(float(left) + width / 2, float(top) + height / 2, width, height, angle)


def box_around(vertices: Vertices, angle: Any = 0) -> Drawing:
    xs, ys = zip(*_floats(vertices), strict=True)
    return box((min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2, max(xs) - min(xs), max(ys) - min(ys), angle)


def box_of_corners(vertices: Vertices) -> Drawing:
    """From its four corners in order, at any angle."""
    first, second, third, _ = corners = _floats(vertices)
    x, y = (sum(own) / 4 for own in zip(*corners, strict=True))
    return box(x, y, math.dist(first, second), math.dist(second, third), bearing(first, second))


def bearing(start: Sequence[float], end: Sequence[float]) -> float:
    return math.degrees(math.atan2(end[1] - start[1], end[0] - start[0]))


def line(vertices: Vertices) -> Drawing:
    if len(ends := _floats(vertices)) != 2:
        return Drawing("polyline")
    return _drawing("line", x1=ends[0][0], y1=ends[0][1], x2=ends[1][0], y2=ends[1][1])


def polygon(*parts: Iterable[Vertices]) -> Drawing:
    """Each part is its outer ring and then its holes, closed or not."""

    def ring(vertices: Vertices) -> str:
        texts = [f"{x!r} {y!r}" for x, y in _floats(vertices)]
        return f"({', '.join(texts if texts[:1] == texts[-1:] else [*texts, texts[0]])})"

    text = ", ".join(f"({', '.join(map(ring, part))})" for part in parts)
    return Drawing("polygon", {"polygon": f"POLYGON {text}" if len(parts) == 1 else f"MULTIPOLYGON ({text})"})

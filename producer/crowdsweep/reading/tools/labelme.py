"""LabelMe: a JSON file for each image."""

import math
from collections.abc import Iterator
from pathlib import PureWindowsPath

from crowdsweep.reading.tools import drawings
from crowdsweep.reading.tools.drawings import Drawing, Fields, Look
from crowdsweep.reading.tools.tabulating import File, Format


def _looks(document: Fields, file: File) -> Iterator[Look]:
    image = PureWindowsPath(document["imagePath"]).name
    size = (document.get("imageWidth"), document.get("imageHeight"))
    yield file.only_look(image, _drawings(document["shapes"]), document.get("flags") or {}, size)


def _drawings(shapes: list[Fields]) -> Iterator[Drawing]:
    for shape in shapes:
        fields = {key: shape[key] for key in ("group_id", "description") if key in shape}
        fields |= shape.get("flags") or {}
        for drawing in _geometry(shape):
            yield drawing.named(shape["label"], fields, shape.get("group_id"))


def _geometry(shape: Fields) -> list[Drawing]:
    points = shape["points"]
    kind = shape.get("shape_type") or "polygon"  # The first versions drew polygons alone.
    match kind:
        case "point" | "points":
            return [drawings.point(*each) for each in points]
        case "rectangle":
            return [drawings.box_around(points)]
        case "oriented_rectangle":
            return [drawings.box_of_corners(points)]
        case "circle":
            (x, y), on_rim = points
            return [drawings.circle(x, y, math.dist((x, y), on_rim))]
        case "polygon":
            return [drawings.polygon([points])]
        case "line" | "linestrip":
            return [drawings.line(points)]
    return [Drawing(kind)]


LABELME = Format("LabelMe", ("shapes imagePath",), _looks)

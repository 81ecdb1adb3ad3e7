"""LabelMe: a JSON file for each image."""

import math
from collections.abc import Iterator
from pathlib import PureWindowsPath

from crowdsweep.reading.tools import drawings
from crowdsweep.reading.tools.drawings import Drawing, Fields, Look
from crowdsweep.reading.tools.tabulating import File, Format


def _looks(document: Fields, file: File) -> Iterator[Look]:
    found = (each.named(shape["label"], _fields(shape)) for shape in document["shapes"] for each in _geometry(shape))
    yield file.only_look(PureWindowsPath(document["imagePath"]).name, found, document.get("flags") or {})


def _fields(shape: Fields) -> Fields:
    return {key: shape[key] for key in ("group_id", "description") if key in shape} | (shape.get("flags") or {})


def _geometry(shape: Fields) -> list[Drawing]:
    points = shape["points"]
    # The first versions drew polygons alone.
    match kind := shape.get("shape_type") or "polygon":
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

"""GeoJSON in pixels: one image's, as QuPath saves it, or a catalogue, whose features name their images."""

import itertools
from collections.abc import Iterator
from typing import Any

from crowdsweep.reading.tools.drawings import Drawing, Fields, Look, box_around, ellipse, line, point, polygon
from crowdsweep.reading.tools.tabulating import File, Format


def _looks(document: Any, file: File) -> Iterator[Look]:
    features = document if isinstance(document, list) else document.get("features", [document])
    if not features:
        yield file.only_look(file.stem, ())
    for number, feature in enumerate(features, 1):
        properties = dict(feature.get("properties") or {})
        image = properties.pop("file_rad", None)
        user = properties.pop("user", file.subfolder if image is None else None)
        drawings = _drawings(feature["geometry"], properties, file, is_catalogue=image is not None)
        yield Look(f"feature {number}", file.stem if image is None else image, user, drawings)


def _drawings(geometry: Fields | None, properties: dict[str, Any], file: File, is_catalogue: bool) -> Iterator[Drawing]:
    label = properties.pop("class", None) or properties.get("classification")
    if isinstance(label, dict):
        label = label.get("name") or ": ".join(label.get("names", ()))
    shape = file.request.shape
    # GeoJSON can only trace a circle or the like, and a catalogue has its columns too.
    if is_catalogue and properties.keys() >= set(shape.columns):
        yield Drawing(shape.name, {name: properties.pop(name) for name in shape.columns}, label, properties)
    elif geometry:
        # QuPath has a tool for rectangles. Elsewhere one is also just an outline.
        has_boxes = shape.name != "polygon" or ("objectType" in properties and not is_catalogue)
        yield from (drawing.named(label, properties) for drawing in _geometry(geometry, has_boxes))


def _geometry(geometry: Fields, has_boxes: bool) -> list[Drawing]:
    places = geometry.get("coordinates", ())
    match geometry["type"]:
        case "Point":
            return [point(*places[:2])]
        case "MultiPoint":
            return [point(*each[:2]) for each in places]
        case "LineString":
            return [line(places)]
        case "MultiPolygon":
            return [polygon(*places)]
        case "Polygon" if geometry.get("isEllipse"):
            x, y, width, height = box_around(places[0]).cells.values()
            return [ellipse(x, y, width / 2, height / 2)]
        case "Polygon" if has_boxes and _is_upright_box(places):
            return [box_around(places[0])]
        case "Polygon":
            return [polygon(places)]
    return [Drawing(geometry["type"])]


def _is_upright_box(rings: Any) -> bool:
    ring = rings[0]
    sides = itertools.pairwise(ring)
    is_square_cornered = all(start[0] == end[0] or start[1] == end[1] for start, end in sides)
    return len(rings) == 1 and len(ring) == 5 and is_square_cornered


GEOJSON = Format("GeoJSON", ("type features", "type geometry", "[type] [geometry]", "[]"), _looks)

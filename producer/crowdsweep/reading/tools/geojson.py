"""GeoJSON in pixels: one image's, as QuPath saves it, or a catalogue, whose features name their images."""

import re
from collections.abc import Iterator
from typing import Any

from crowdsweep.reading.image_names import name_of_plane
from crowdsweep.reading.tools.drawings import (
    Drawing,
    Fields,
    Look,
    box_around,
    ellipse,
    is_upright_box,
    line,
    point,
    polygon,
)
from crowdsweep.reading.tools.tabulating import File, Format
from crowdsweep_common.shapes.registry import SHAPES


def _looks(document: Any, file: File) -> Iterator[Look]:
    features = document if isinstance(document, list) else document.get("features", [document])
    if not features:
        yield file.only_look(file.stem, ())
    for number, feature in enumerate(_with_descendants(features), 1):
        place = f"feature {number}"
        properties = dict(feature.get("properties") or {})
        image = properties.pop("file_rad", None)
        if image is not None:
            user = properties.pop("user", None)
            yield Look(place, image, user, _of_catalogue(feature["geometry"], properties, file.options.shape))
            continue
        if _is_of_qupath(feature, properties):
            file.notes.facts.ignores_exif = True
        image = _plane_of(feature["geometry"], file)
        user = properties.pop("user", file.subfolder)
        yield Look(place, image, user, _drawings(feature["geometry"], properties, file.options.shape))


def _is_of_qupath(feature: Fields, properties: Fields) -> bool:
    """It gives each object's type: in 0.2 as an id such as PathAnnotationObject, and later as a property."""
    is_typed_by_id = re.fullmatch(r"Path\w+Object", str(feature.get("id")))
    return bool(is_typed_by_id or properties.keys() & {"objectType", "object_type"})


def _with_descendants(features: list[Fields]) -> Iterator[Fields]:
    """QuPath can save its hierarchy, in which each object holds those that lie within it."""
    for feature in features:
        yield feature
        properties = feature.get("properties") or {}
        children = properties.get("childObjects") or properties.get("children")
        if isinstance(children, list):
            yield from _with_descendants([child for child in children if isinstance(child, dict)])


def _plane_of(geometry: Fields | None, file: File) -> str:
    """The image that a geometry is on. QuPath names no plane for the first. A channel shows the same objects."""
    plane = (geometry or {}).get("plane") or {}
    z = int(plane.get("z", 0))
    t = int(plane.get("t", 0))
    image = name_of_plane(file.stem, z=z, t=t)
    if z or t:
        file.notes.planes[image] = file.stem
        file.notes.facts.planes[image] = (z, t)
    return image


def _of_catalogue(geometry: Fields | None, properties: dict[str, Any], shape: str) -> Iterator[Drawing]:
    """GeoJSON can only trace a circle or the like, but a catalogue has its shape's columns too."""
    held = [name for name in SHAPES if properties.keys() >= set(SHAPES[name].columns)]
    if shape not in held or (shape == "polygon" and geometry):
        yield from _drawings(geometry, properties, shape)
        return
    own = max(held, key=lambda name: len(SHAPES[name].columns))
    if geometry and geometry["type"] == "Point":
        own = "point"
    elif geometry and own == "point":
        own = "polygon"  # Its x and y are the centroid.
    label = _label(properties)
    cells = {column: properties.pop(column) for column in SHAPES[shape].columns}
    yield Drawing(own, label=label, fields=properties, as_asked=cells)


def _drawings(geometry: Fields | None, properties: dict[str, Any], shape: str) -> Iterator[Drawing]:
    label = _label(properties)
    if not geometry:
        return
    if shape == "polygon" and geometry["type"] == "Polygon":
        # Even an ellipse or a rectangle is saved as its outline.
        yield polygon(geometry["coordinates"]).named(label, properties)
        return
    for drawing in _geometry(geometry):
        yield drawing.named(label, properties)


def _label(properties: dict[str, Any]) -> object:
    """Takes `class` out of the properties. QuPath's classes can be derived from others, as in "Tumor: Positive"."""
    label = properties.pop("class", None) or properties.get("classification")
    if isinstance(label, dict):
        return label.get("name") or ": ".join(label.get("names", ()))
    return label


def _geometry(geometry: Fields) -> list[Drawing]:
    places = geometry.get("coordinates", ())
    match geometry["type"]:
        case "Point":
            return [point(*places[:2])]
        case "MultiPoint":
            return [point(*place[:2]) for place in places]
        case "LineString":
            return [line(places)]
        case "MultiPolygon":
            return [polygon(*places)]
        case "Polygon" if geometry.get("isEllipse"):
            x, y, width, height = box_around(places[0]).cells.values()
            return [ellipse(x, y, width / 2, height / 2)]
        case "Polygon" if len(places) == 1 and is_upright_box(places[0]):
            return [box_around(places[0])]
        case "Polygon":
            return [polygon(places)]
    return [Drawing(geometry["type"])]


GEOJSON = Format("GeoJSON", ("type features", "type geometry", "[type] [geometry]", "[]"), _looks)

"""CVAT for images 1.1: one person's XML, which lists every image of the task."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from crowdsweep.reading.tools.drawings import Drawing, Look, box_around, ellipse, line, point, polygon
from crowdsweep.reading.tools.tabulating import File, Format
from crowdsweep_common.errors import InputError

# The group of a shape that is in none.
_NO_GROUP = "0"


def _looks(root: Element, file: File) -> Iterator[Look]:
    images = root.findall("image")
    file.note_if_idle(any(map(len, images)))
    file.notes.dropped["tags of whole images"] += len(root.findall("image/tag"))
    for name, times in Counter(image.attrib["name"] for image in images).items():
        if times > 1:
            raise InputError(f"{file.name} has two images named {name!r}. Export each person's task or job on its own.")
    for image in images:
        name = image.attrib["name"]
        yield Look(
            f"image {name!r}",
            name,
            file.subfolder or file.stem,
            _drawings(image),
            {"subset": image.get("subset")},
            size=(image.get("width"), image.get("height")),
        )


def _drawings(parent: Element) -> Iterator[Drawing]:
    for element in parent:
        if element.tag == "skeleton":
            yield from _drawings(element)
        elif element.tag not in ("attribute", "tag") and element.get("outside") != "1":
            fields = {attribute.attrib["name"]: attribute.text for attribute in element.findall("attribute")}
            group = element.get("group_id", _NO_GROUP)
            for drawing in _geometry(element):
                yield drawing.named(element.get("label"), fields, None if group == _NO_GROUP else group)


def _geometry(element: Element) -> list[Drawing]:
    given = element.attrib
    angle = element.get("rotation", 0)
    match element.tag:
        case "box":
            return [box_around([(given["xtl"], given["ytl"]), (given["xbr"], given["ybr"])], angle)]
        case "ellipse":
            return [ellipse(given["cx"], given["cy"], given["rx"], given["ry"], angle)]
        case "points":
            return [point(*vertex) for vertex in _vertices(element)]
        case "polygon":
            return [polygon([_vertices(element)])]
        case "polyline":
            return [line(_vertices(element))]
    return [Drawing(element.tag)]


def _vertices(element: Element) -> list[list[str]]:
    return [pair.split(",") for pair in element.attrib["points"].split(";")]


CVAT = Format("CVAT", ("<annotations> <image>",), _looks)

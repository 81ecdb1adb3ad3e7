"""CVAT for images 1.1: one person's XML, which lists every image of the task."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from crowdsweep.reading.tools.drawings import Drawing, Look, box_around, ellipse, line, point, polygon
from crowdsweep.reading.tools.tabulating import File, Format
from crowdsweep_common.errors import InputError


def _looks(root: Element, file: File) -> Iterator[Look]:
    images = root.findall("image")
    file.note_if_idle(any(map(len, images)))
    for name, times in Counter(image.attrib["name"] for image in images).items():
        if times > 1:
            raise InputError(f"{file.name} has two images named {name!r}. Export each person's task or job on its own.")
    for image in images:
        name = image.attrib["name"]
        yield Look(
            f"image {name!r}", name, file.subfolder or file.stem, _drawings(image), {"subset": image.get("subset")}
        )


def _drawings(parent: Element) -> Iterator[Drawing]:
    for element in parent:
        if element.tag == "skeleton":
            yield from _drawings(element)
        elif element.tag != "attribute" and element.get("outside") != "1":
            fields = {each.attrib["name"]: each.text for each in element.findall("attribute")}
            yield from (drawing.named(element.get("label"), fields) for drawing in _geometry(element))


def _geometry(element: Element) -> list[Drawing]:
    given, angle = element.attrib, element.get("rotation", 0)
    if element.tag == "box":
        return [box_around([(given["xtl"], given["ytl"]), (given["xbr"], given["ybr"])], angle)]
    if element.tag == "ellipse":
        return [ellipse(given["cx"], given["cy"], given["rx"], given["ry"], angle)]
    if element.tag not in ("points", "polygon", "polyline"):
        return [Drawing(element.tag)]
    vertices = [pair.split(",") for pair in given["points"].split(";")]
    if element.tag == "points":
        return [point(*vertex) for vertex in vertices]
    return [polygon([vertices]) if element.tag == "polygon" else line(vertices)]


CVAT = Format("CVAT", ("<annotations> <image>",), _looks)

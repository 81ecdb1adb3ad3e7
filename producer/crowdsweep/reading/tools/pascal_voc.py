"""Pascal VOC: an XML file for each image. Its numbers are taken as they are."""

import math
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

from crowdsweep.reading.tools.drawings import Drawing, Look, box, box_around, rotation_in
from crowdsweep.reading.tools.tabulating import File, Format

_FIELDS = ("pose", "truncated", "difficult", "occluded")


def _looks(root: Element, file: File) -> Iterator[Look]:
    image = root.findtext("filename", "").strip() or file.stem
    size = (root.findtext("size/width"), root.findtext("size/height"))
    yield file.only_look(image, map(_drawing, root.findall("object")), size=size)


def _drawing(found: Element) -> Drawing:
    """An object's parts have boxes too, which are no marks."""
    fields = {child.tag: child.text for child in found if child.tag in _FIELDS}
    for attribute in found.findall("attributes/attribute"):
        fields[attribute.findtext("name", "")] = attribute.findtext("value")
    upright = found.find("bndbox")
    rotated = found.find("robndbox")
    if rotated is not None:
        drawing = _rotated_box(_texts_in(rotated))
    elif upright is not None:
        sides = _texts_in(upright)
        drawing = box_around([(sides["xmin"], sides["ymin"]), (sides["xmax"], sides["ymax"])], rotation_in(fields))
    else:
        drawing = Drawing("object without a bndbox")
    return drawing.named(found.findtext("name"), fields)


def _rotated_box(given: dict[str, Any]) -> Drawing:
    """roLabelImg gives the centre, and radians from +x towards +y, to six decimals."""
    degrees = round(math.degrees(float(given["angle"])), 3)
    return box(float(given["cx"]), float(given["cy"]), float(given["w"]), float(given["h"]), degrees)


def _texts_in(element: Element) -> dict[str, Any]:
    return {child.tag: child.text for child in element}


PASCAL_VOC = Format("Pascal VOC", ("<annotation>",), _looks)

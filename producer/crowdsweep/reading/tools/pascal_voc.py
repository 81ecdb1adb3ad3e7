"""Pascal VOC: an XML file for each image. Its numbers are taken as they are."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from crowdsweep.reading.tools.drawings import Drawing, Look, box_around, rotation_in
from crowdsweep.reading.tools.tabulating import File, Format


def _looks(root: Element, file: File) -> Iterator[Look]:
    image = root.findtext("filename", "").strip() or file.stem
    yield file.only_look(image, map(_drawing, root.findall("object")))


def _drawing(found: Element) -> Drawing:
    """Its parts have boxes too, which are no marks."""
    if (bounds := found.find("bndbox")) is None:
        return Drawing("object without a bndbox")
    sides = {side.tag: side.text for side in bounds}
    fields = {each.tag: each.text for each in found if each.tag in ("pose", "truncated", "difficult", "occluded")}
    fields |= {each.findtext("name", ""): each.findtext("value") for each in found.findall("attributes/attribute")}
    corners = (sides["xmin"], sides["ymin"]), (sides["xmax"], sides["ymax"])
    return box_around(corners, rotation_in(fields)).named(found.findtext("name"), fields)


PASCAL_VOC = Format("Pascal VOC", ("<annotation>",), _looks)

"""The formats on offer, and how a file is known as one of them."""

from collections.abc import Collection
from typing import Any
from xml.etree.ElementTree import Element

from crowdsweep.reading.tables import header_key
from crowdsweep.reading.tools.biigle import BIIGLE
from crowdsweep.reading.tools.coco import COCO, COCO_RESULTS
from crowdsweep.reading.tools.cvat import CVAT
from crowdsweep.reading.tools.geojson import GEOJSON
from crowdsweep.reading.tools.imagej import ROI_LIST
from crowdsweep.reading.tools.label_studio import LABEL_STUDIO
from crowdsweep.reading.tools.labelme import LABELME
from crowdsweep.reading.tools.mechanical_turk import MECHANICAL_TURK
from crowdsweep.reading.tools.pascal_voc import PASCAL_VOC
from crowdsweep.reading.tools.tabulating import Format

DOCUMENTS = [COCO, COCO_RESULTS, LABEL_STUDIO, LABELME, GEOJSON, CVAT, PASCAL_VOC]
TABLES = [ROI_LIST, MECHANICAL_TURK, BIIGLE]

_BIIGLE_CSV = "Ask BIIGLE for the image annotation report, in the variant CSV."
# By their signs: what the file is, and what to do.
_UNSUPPORTED = {
    "[annotator] [annotation_id]": ("Label Studio's JSON-MIN", "Export as JSON."),
    "annotator annotation_id lead_time": ("Label Studio's CSV", "Export as JSON."),
    "<annotations> <track>": ("CVAT for video", 'Export as "CVAT for images 1.1".'),
    "categories items": ("Datumaro's JSON", 'Export from CVAT as "CVAT for images 1.1".'),
    "video_annotation_label_id": ("a BIIGLE report of videos", "Only annotations of images can be read."),
    "image_label_id label_hierarchy": ("a BIIGLE report of whole images' labels", _BIIGLE_CSV),
    "_via_img_metadata": ("a project of the VGG Image Annotator", "Export its annotations as COCO."),
    "region_shape_attributes": ("the VGG Image Annotator's CSV", "Export its annotations as COCO."),
    "size objects tags": ("Supervisely's JSON", "Export as COCO."),
    "<CellCounter_Marker_File>": ("the XML of ImageJ's Cell Counter", "Press Measure there, and save the table."),
}


def signs_of(document: Any) -> set[str]:
    """An object's keys; those of a list's first item, as [key]; the root and its children, as <tag>."""
    if isinstance(document, Element):
        return {f"<{element.tag}>" for element in (document, *document)}
    if isinstance(document, list):
        return {f"[{key}]" for key in signs_of(document[0])} if document else {"[]"}
    return set(document) if isinstance(document, dict) else set()


def _has(found: Collection[str], signs: str) -> bool:
    return all(sign in found or header_key(sign) in found for sign in signs.split())


def recognise(found: Collection[str]) -> Format | None:
    return next((form for form in DOCUMENTS if any(_has(found, signs) for signs in form.signs)), None)


def unsupported(found: Collection[str]) -> str | None:
    """Completes a sentence that starts with the file's name."""
    for signs, (what, remedy) in _UNSUPPORTED.items():
        if _has(found, signs):
            return f"is {what}, which cannot be read. {remedy}"
    return None

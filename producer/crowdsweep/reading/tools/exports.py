"""Opens a tool's export, which may be a document, a table or a zip of either, through its adapter."""

import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element

from crowdsweep.reading import sheets
from crowdsweep.reading.folders import HIDDEN, unpacked_name
from crowdsweep.reading.formats.documents import load_document
from crowdsweep.reading.formats.text import open_delimited
from crowdsweep.reading.sheets import DOCUMENT_SUFFIXES, FORMATS, Sheet, UnknownFormatError, open_bytes, require_at_most
from crowdsweep.reading.tables import MissingColumnsError, Table, header_key
from crowdsweep.reading.tools.biigle import BIIGLE
from crowdsweep.reading.tools.coco import COCO, COCO_RESULTS
from crowdsweep.reading.tools.cvat import CVAT
from crowdsweep.reading.tools.geojson import GEOJSON
from crowdsweep.reading.tools.imagej import ROI_LIST
from crowdsweep.reading.tools.label_studio import LABEL_STUDIO
from crowdsweep.reading.tools.labelme import LABELME
from crowdsweep.reading.tools.mechanical_turk import MECHANICAL_TURK
from crowdsweep.reading.tools.pascal_voc import PASCAL_VOC
from crowdsweep.reading.tools.tabulating import File, Format, tabulate
from crowdsweep_common.errors import InputError

# The formats on offer, and how a file is known as one of them.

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


HEADERS = [header for form in TABLES for header in form.headers]


def open_export(table: Table, file: File) -> Sheet:
    """The table has one of `HEADERS`."""
    return tabulate(next(form for form in TABLES if any(map(table.has, form.headers))), table, file)


def open_document(path: Path, raw: IO[bytes] | None, file: File) -> Sheet:
    suffix = unpacked_name(path).suffix.lower()
    document = load_document(path, file.options.encoding, raw, xml=suffix == ".xml")
    # An empty list could be anything, unless it stands for an image.
    signs = set() if document == [] and suffix == ".json" and not file.subfolder else signs_of(document)
    if known := unsupported(signs):
        raise UnknownFormatError(f"{path} {known}")
    if not (form := recognise(signs)):
        kind = "the XML of CVAT or Pascal VOC" if suffix == ".xml" else "COCO JSON, nor any other JSON of marks"
        raise UnknownFormatError(f"{path} is not {kind}. {FORMATS}")
    return tabulate(form, document, file)


def open_archive(path: Path, file: File) -> Iterator[tuple[str, Sheet]]:
    """As tools hand them out: one document, perhaps beside its pictures, or BIIGLE's tables."""
    refusal = UnknownFormatError(
        f"{path} is no zip of one tool's export, so it cannot be read. Unpack it, and give the file or the folder."
    )
    try:
        with open_bytes(path) as packed, zipfile.ZipFile(packed) as archive, ExitStack() as stack:
            parts = {path / each.filename.lstrip("/"): each for each in archive.infolist()}
            if any(inner.suffix == ".roi" for inner in parts):
                raise UnknownFormatError(f"{path} {sheets.UNREADABLE['.roi']}")
            suffixes = (".csv", *DOCUMENT_SUFFIXES)
            inners = [each for each in sorted(parts) if each.suffix in suffixes and not each.name.startswith(HIDDEN)]
            require_at_most(path, sum(parts[inner].file_size for inner in inners), sheets.MAX_ZIP_BYTES, "bytes")
            if len(inners) != 1 and {inner.suffix for inner in inners} != {".csv"}:
                raise refusal
            for inner in inners:
                raw, own = stack.enter_context(archive.open(parts[inner])), replace(file, name=str(inner))
                if inner.suffix != ".csv":
                    yield own.name, open_document(inner, raw, own)
                    continue
                text = open_delimited(inner, raw, file.options.encoding, False, stack)
                yield own.name, open_export(Table(own.name, text, HEADERS[0], file.skipped, HEADERS), own)
    except MissingColumnsError as error:
        known = unsupported(error.found)
        raise UnknownFormatError(f"{path} {known}") if known else refusal from None
    # The last two are for a password, and for a rare way of packing.
    except (zipfile.BadZipFile, RuntimeError, NotImplementedError) as error:
        raise InputError(f"{path} is not a readable zip file: {error}.") from None

"""Recognises a labelling tool's export, which is a document, a table or a zip of either, and opens it as a table."""

import io
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element

from crowdsweep.reading import sheets
from crowdsweep.reading.folders import HIDDEN, unpacked_name
from crowdsweep.reading.formats.documents import load_json, load_xml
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
from crowdsweep.reading.tools.tabulating import File, tabulate
from crowdsweep_common.errors import InputError

DOCUMENTS = [COCO, COCO_RESULTS, LABEL_STUDIO, LABELME, GEOJSON, CVAT, PASCAL_VOC]
TABLES = [ROI_LIST, MECHANICAL_TURK, BIIGLE]
HEADERS = [header for form in TABLES for header in form.headers]

_BIIGLE_CSV = "Ask BIIGLE for the image annotation report, in the variant CSV."
# Formats that are known but not read. By their signs: what the file is, and what to do.
_UNSUPPORTED = {
    "[annotator] [annotation_id]": ("Label Studio's JSON-MIN", "Export as JSON."),
    "annotator annotation_id lead_time": ("Label Studio's CSV", "Export as JSON."),
    "<annotations> <track>": ("CVAT for video", 'Export as "CVAT for images 1.1".'),
    "categories items": ("Datumaro's JSON", 'Export from CVAT as "CVAT for images 1.1".'),
    "<annotation> <object/polygon/pt>": ("the XML of the LabelMe web tool", "Convert it to COCO."),
    "video_annotation_label_id": ("a BIIGLE report of videos", "Only annotations of images can be read."),
    "image_label_id label_hierarchy": ("a BIIGLE report of whole images' labels", _BIIGLE_CSV),
    "_via_img_metadata": ("a project of the VGG Image Annotator", "Export its annotations as COCO."),
    "region_shape_attributes": ("the VGG Image Annotator's CSV", "Export its annotations as COCO."),
    "size objects tags": ("Supervisely's JSON", "Export as COCO."),
    "<CellCounter_Marker_File>": ("the XML of ImageJ's Cell Counter", "Press Measure there, and save the table."),
}
# The LabelMe web tool's files start as Pascal VOC's do, and differ only this far down.
_DEEP_SIGN = "object/polygon/pt"


def signs_of(document: Any) -> set[str]:
    """What tells a format: an object's keys; a list's first item's, as [key]; the root and its children, as <tag>."""
    if isinstance(document, Element):
        tags = [element.tag for element in (document, *document)]
        if document.find(_DEEP_SIGN) is not None:
            tags.append(_DEEP_SIGN)
        return {f"<{tag}>" for tag in tags}
    if isinstance(document, list):
        if not document:
            return {"[]"}
        return {f"[{key}]" for key in signs_of(document[0])}
    if isinstance(document, dict):
        return set(document)
    return set()


def unsupported(found: Collection[str]) -> str | None:
    """If these signs are those of a format that is not read: the end of a sentence that starts with the file's name."""
    for signs, (what, remedy) in _UNSUPPORTED.items():
        if _has(found, signs):
            return f"is {what}, which cannot be read. {remedy}"
    return None


def _has(found: Collection[str], signs: str) -> bool:
    return all(sign in found or header_key(sign) in found for sign in signs.split())


def open_export(table: Table, file: File) -> Sheet:
    """A tool's table, which has one of `HEADERS`."""
    form = next(form for form in TABLES if any(map(table.has, form.headers)))
    return tabulate(form, table, file)


def open_document(path: Path, raw: IO[bytes] | None, file: File) -> Sheet:
    """JSON or XML. `raw` is the content of a path that lies in an archive."""
    suffix = unpacked_name(path).suffix.lower()
    load = load_xml if suffix == ".xml" else load_json
    document = load(path, file.options.encoding, raw)
    signs = signs_of(document)
    # An empty list could be anything, unless it stands for an image.
    if document == [] and suffix == ".json" and not file.subfolder:
        signs = set()
    refusal = unsupported(signs)
    if refusal:
        raise UnknownFormatError(f"{path} {refusal}")
    for form in DOCUMENTS:
        if any(_has(signs, own_signs) for own_signs in form.signs):
            return tabulate(form, document, file)
    kind = "the XML of CVAT or Pascal VOC" if suffix == ".xml" else "COCO JSON, nor any other JSON of marks"
    raise UnknownFormatError(f"{path} is not {kind}. {FORMATS}")


def open_archive(path: Path, file: File) -> Iterator[tuple[str, Sheet]]:
    """A zip as tools hand them out: one document, perhaps beside its pictures; BIIGLE's tables; or zips of those."""
    try:
        with open_bytes(path) as packed, ExitStack() as stack:
            parts = _parts_of(path, stack.enter_context(zipfile.ZipFile(packed)), stack)
            if len(parts) != 1 and {inner.suffix for inner in parts} != {".csv"}:
                raise _no_export(path)
            for inner, (archive, entry) in parts.items():
                raw = stack.enter_context(archive.open(entry))
                yield str(inner), _open_part(inner, raw, replace(file, name=str(inner)), stack)
    except MissingColumnsError as error:
        refusal = unsupported(error.found)
        if refusal:
            raise UnknownFormatError(f"{path} {refusal}") from None
        raise _no_export(path) from None
    # The last two are for a password, and for a rare way of packing.
    except (zipfile.BadZipFile, RuntimeError, NotImplementedError) as error:
        raise InputError(f"{path} is not a readable zip file: {error}.") from None


_Parts = dict[Path, tuple[zipfile.ZipFile, zipfile.ZipInfo]]


def _parts_of(path: Path, archive: zipfile.ZipFile, stack: ExitStack) -> _Parts:
    """The files that may hold marks. BIIGLE's report of a project has a zip for each volume, which are looked into."""
    parts = _entries(path, archive, (".csv", *DOCUMENT_SUFFIXES))
    if not parts:
        inner_zips = _entries(path, archive, (".zip",))
        _require_small(path, inner_zips)
        for inner, (_, entry) in inner_zips.items():
            inner_archive = stack.enter_context(zipfile.ZipFile(io.BytesIO(archive.read(entry))))
            parts |= _entries(inner, inner_archive, (".csv",))
    _require_small(path, parts)
    return parts


def _entries(path: Path, archive: zipfile.ZipFile, suffixes: tuple[str, ...]) -> _Parts:
    entries = {path / entry.filename.lstrip("/"): entry for entry in archive.infolist()}
    if any(inner.suffix == ".roi" for inner in entries):
        raise UnknownFormatError(f"{path} {sheets.UNREADABLE['.roi']}")
    return {
        inner: (archive, entries[inner])
        for inner in sorted(entries)
        if inner.suffix in suffixes and not inner.name.startswith(HIDDEN)
    }


def _require_small(path: Path, parts: _Parts) -> None:
    require_at_most(path, sum(entry.file_size for _, entry in parts.values()), sheets.MAX_ZIP_BYTES, "bytes")


def _open_part(path: Path, raw: IO[bytes], file: File, stack: ExitStack) -> Sheet:
    if path.suffix != ".csv":
        return open_document(path, raw, file)
    text = open_delimited(path, raw, file.options.encoding, False, stack)
    return open_export(Table(file.name, text, HEADERS[0], file.skipped, HEADERS), file)


def _no_export(path: Path) -> UnknownFormatError:
    return UnknownFormatError(
        f"{path} is no zip of one tool's export, so it cannot be read. Unpack it, and give the file or the folder."
    )

"""COCO JSON, read as a table: a row for each annotation, then a blank one for each image that has none."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from crowdsweep.reading import sheets
from crowdsweep.reading.formats.typed import Typed
from crowdsweep.reading.read_options import ReadOptions
from crowdsweep.reading.sheets import FORMATS, as_text, is_name, load_json, require_at_most
from crowdsweep.reading.tables import header_key
from crowdsweep_common.errors import InputError

log = logging.getLogger("crowdsweep")

Entry = dict[str, Any]

_BOX = ("x", "y", "width", "height")
_ALREADY_READ = {"file_name", "image_id", "category_id"}


def open_coco(path: Path, options: ReadOptions) -> Typed:
    """The categories are the column `class_column`, unless the annotations have a field of that name."""
    document, class_column = load_json(path, options.encoding), options.class_column
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        raise InputError(f'{path} is not COCO JSON, which has the keys "images" and "annotations". {FORMATS}')
    images, annotations, categories = (_entries(path, document, key) for key in ("images", "annotations", "categories"))
    require_at_most(path, len(annotations), sheets.MAX_ROWS, "rows")
    image_of, category_of = _by_id(path, images, "image", "file_name"), _by_id(path, categories, "category", "name")
    if len(names := {as_text(image["file_name"]).strip(): image for image in images}) < len(images):
        twice = next(image for image in images if names[as_text(image["file_name"]).strip()] is not image)
        raise InputError(f"{path} has two images named {twice['file_name']!r}.")
    if crowds := sum(bool(annotation.get("iscrowd")) for annotation in annotations):
        log.warning(f"{path}: annotations of whole crowds (iscrowd) are read as one mark each. There are {crowds:,}.")

    seen = [_image(path, number, each, image_of) for number, each in enumerate(annotations, 1)]
    marked = set(map(id, seen))
    seen += [image for image in images if id(image) not in marked]
    boxes = [_box(path, number, each) for number, each in enumerate(annotations, 1)]
    columns = {"file_rad": [image["file_name"] for image in seen]}
    columns |= {name: [box[part] for box in boxes] for part, name in enumerate(_BOX)}
    fields = _fields(path, [_with_attributes(each) for each in annotations])
    if not class_column or header_key(class_column) not in map(header_key, fields):
        classes = [category_of.get(as_text(each.get("category_id")), {}).get("name") for each in annotations]
        columns[class_column if class_column and class_column not in columns else "class"] = classes
    for prefix, found in (("annotation", fields), ("image", _fields(path, seen))):
        for name, values in found.items():
            columns[f"{prefix}_{name}" if header_key(name) in map(header_key, columns) else name] = values
    padded = {name: values + [None] * (len(seen) - len(values)) for name, values in columns.items()}
    return Typed.of(padded, unit="annotation number")


def _entries(path: Path, document: Entry, key: str) -> list[Entry]:
    entries = document.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{path} is not COCO JSON: its {key!r} must be a list of objects.")
    return entries


def _by_id(path: Path, entries: list[Entry], kind: str, name: str) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for number, entry in enumerate(entries, 1):
        if not all(
            isinstance(entry.get(key), str | int | float) and is_name(as_text(entry[key])) for key in ("id", name)
        ):
            raise InputError(f"{path}, {kind} number {number}: it must have an 'id' and a {name!r}.")
        if found.setdefault(as_text(entry["id"]), entry) is not entry:
            raise InputError(f"{path}, {kind} number {number}: an earlier one also has the id {entry['id']!r}.")
    return found


def _image(path: Path, number: int, annotation: Entry, image_of: dict[str, Entry]) -> Entry:
    if (entry := image_of.get(as_text(annotation.get("image_id")))) is None:
        raise InputError(f"{path}, annotation number {number}: no image has the id {annotation.get('image_id')!r}.")
    return entry


def _box(path: Path, number: int, annotation: Entry) -> tuple[float, float, float, float]:
    """COCO gives the top left corner, and a mark has its centre."""
    box: Any = annotation.get("bbox")
    try:
        left, top, width, height = map(float, box if isinstance(box, list) else ())
        if math.isfinite(left + top + width + height):
            return left + width / 2, top + height / 2, width, height
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{path}, annotation number {number}: 'bbox' must be four numbers; got {str(box)[:80]}.")


def _with_attributes(annotation: Entry) -> Entry:
    """CVAT keeps a project's own fields apart."""
    attributes = annotation.get("attributes")
    return attributes | annotation if isinstance(attributes, dict) else annotation


def _fields(path: Path, entries: Sequence[Entry]) -> dict[str, list[Any]]:
    """A column for each key that holds numbers or text."""
    keys = dict.fromkeys(key for entry in entries for key in entry if key not in _ALREADY_READ)
    require_at_most(path, len(keys), sheets.MAX_FIELDS, "fields", advice="")
    columns = {key: [entry.get(key) for entry in entries] for key in keys}
    return {key: values for key, values in columns.items() if {list, dict}.isdisjoint(map(type, values))}

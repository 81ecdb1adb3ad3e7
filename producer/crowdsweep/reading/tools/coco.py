"""COCO JSON, and the list of results that a detector writes in its form.

One annotation may give the same object as a box, an outline and keypoints. `--shape` chooses among them.
"""

from collections.abc import Iterator
from typing import Any

from crowdsweep.reading.sheets import as_text, is_name
from crowdsweep.reading.tools.drawings import (
    Drawing,
    Look,
    UnreadableError,
    box_from_corner,
    is_upright_box,
    pairs,
    point,
    polygon,
    rotation_in,
)
from crowdsweep.reading.tools.tabulating import File, Format
from crowdsweep.writing.coco import Entry
from crowdsweep_common.errors import InputError

_ALREADY_READ = ("file_name", "image_id", "category_id")
# COCO has no place for these shapes, so a catalogue of them keeps such columns among its attributes.
_COLUMNS_OF_SHAPES = {"ellipse": {"rx", "ry", "angle"}, "line": {"x1", "y1", "x2", "y2"}, "circle": {"r"}}


def _looks(document: Entry, file: File) -> Iterator[Look]:
    """A look for each annotation, and then one for each image that has none."""
    images = _by_id(document, "images", "image", "file_name", file)
    categories = _by_id(document, "categories", "category", "name", file)
    annotations = _entries(document, "annotations", file)
    _note(images, categories, annotations, file)
    user_of_image = _people(document, file)
    fields_of_image = {key: _fields(image) for key, image in images.items()}
    kind = _kind_of(annotations, categories)

    def look(place: str, key: str, drawings: Iterator[Drawing]) -> Look:
        image = images[key]
        size = (image.get("width"), image.get("height"))
        return Look(place, image["file_name"], user_of_image.get(key), drawings, fields_of_image[key], size)

    marked = set()
    for number, annotation in enumerate(annotations, 1):
        place = f"annotation number {number}"
        key = as_text(annotation.get("image_id"))
        if key not in images:
            raise InputError(f"{file.name}, {place}: no image has the id {annotation.get('image_id')!r}.")
        marked.add(key)
        category = categories.get(as_text(annotation.get("category_id")), {})
        yield look(place, key, _drawings(annotation, category, kind, file.options.shape))
    for key in images:
        if key not in marked:
            yield look(f"image {key}", key, iter(()))


def _results(results: list[Entry], file: File) -> Iterator[Look]:
    """A detector's list has only ids. They are those of the experts' file, all of whose images it has seen."""

    def listed(known: dict[str, Entry], id_key: str, name_key: str) -> list[Entry]:
        entries = known or {as_text(each[id_key]): {"id": each[id_key]} for each in results if id_key in each}
        return [entry | {name_key: name} for name, entry in entries.items()]

    known = file.request.experts_ids
    images = listed(known.images.entries, "image_id", "file_name")
    categories = listed(known.categories.entries, "category_id", "name")
    return _looks({"images": images, "categories": categories, "annotations": results}, file)


def _name(value: object) -> str:
    return as_text(value).strip()


def _entries(document: Entry, key: str, file: File) -> list[Entry]:
    entries = document.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{file.name} is not COCO JSON: its {key!r} must be a list of objects.")
    return entries


def _by_id(document: Entry, key: str, noun: str, name_key: str, file: File) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for number, entry in enumerate(_entries(document, key, file), 1):
        place = f"{file.name}, {noun} number {number}"
        for value in (entry.get("id"), entry.get(name_key)):
            if not (isinstance(value, str | int | float) and is_name(_name(value))):
                raise InputError(f"{place}: it must have an 'id' and a {name_key!r}.")
        if found.setdefault(as_text(entry["id"]), entry) is not entry:
            raise InputError(f"{place}: an earlier one also has the id {entry['id']!r}.")
    return found


def _people(document: Entry, file: File) -> dict[str, object]:
    """Label Studio lists an image once for each person who did it. Gives the user of each such entry, by its id."""
    images = document["images"] or []
    last_of_name = {_name(image["file_name"]): image for image in images}
    if len(last_of_name) == len(images):
        return {}
    if (document.get("info") or {}).get("contributor") != "Label Studio":
        twice = next(image for image in images if last_of_name[_name(image["file_name"])] is not image)
        raise InputError(f"{file.name} has two images named {twice['file_name']!r}.")
    file.notes.warnings.add(
        "is Label Studio's COCO, which does not say who did what. Each entry of an image counts as another viewer, "
        "also one that nobody did, and people are not followed across images. Its JSON export has all that."
    )
    users: dict[str, object] = {as_text(image["id"]): f"{file.stem} entry {as_text(image['id'])}" for image in images}
    for annotation in document["annotations"]:
        if "annotator" in annotation:
            users[as_text(annotation.get("image_id"))] = annotation["annotator"]
    return users


def _note(images: dict[str, Entry], categories: dict[str, Entry], annotations: list[Entry], file: File) -> None:
    """Keep the ids, so that a catalogue can be written with them."""
    ids = file.notes.coco
    file.note_if_idle(bool(annotations))
    if any(annotation.get("iscrowd") for annotation in annotations):
        file.notes.warnings.add("has annotations of whole crowds (iscrowd), which are read as one mark each.")
    for image in images.values():
        sizes = {key: image[key] for key in ("width", "height") if isinstance(image.get(key), int)}
        ids.images.add(_name(image["file_name"]), {"id": image["id"]} | sizes)
    used = {as_text(annotation.get("category_id")) for annotation in annotations}
    for key, category in categories.items():
        entry = {"id": category["id"]}
        if isinstance(category.get("supercategory"), str):
            entry["supercategory"] = category["supercategory"]
        ids.categories.add(_name(category["name"]), entry)
        if key in used:
            ids.used.add(_name(category["name"]))


def _fields(entry: Entry) -> Entry:
    """CVAT keeps a project's own fields apart, as `attributes`."""
    attributes = entry.get("attributes")
    fields = attributes | entry if isinstance(attributes, dict) else entry.copy()
    for key in _ALREADY_READ:
        fields.pop(key, None)
    return fields


def _kind_of(annotations: list[Entry], categories: dict[str, Entry]) -> str:
    """What people drew in this file: a shape, or "keypoints". Tools fill in the other forms from that."""
    if any(category.get("keypoints") == ["centre"] for category in categories.values()):
        return "point"  # A catalogue of points, in which each is also the centre of a box of no size.
    if any(any((annotation.get("keypoints") or [])[2::3]) for annotation in annotations):
        return "keypoints"
    for shape, columns in _COLUMNS_OF_SHAPES.items():
        if annotations and all(columns <= _fields(annotation).keys() for annotation in annotations):
            return shape
    outlines = sum(_is_an_outline(annotation.get("segmentation")) for annotation in annotations)
    return "polygon" if outlines > len(annotations) / 2 else "box"


def _is_an_outline(segmentation: Any) -> bool:
    """It is not if it is missing, a mask, or only the corners of the box."""
    if not (segmentation and isinstance(segmentation, list)):
        return False
    try:
        return len(segmentation) > 1 or len(segmentation[0]) > 10 or not is_upright_box(pairs(segmentation[0]))
    except (TypeError, ValueError, OverflowError):
        return False


def _drawings(annotation: Entry, category: Entry, kind: str, shape: str) -> Iterator[Drawing]:
    fields = _fields(annotation)
    if kind == "keypoints" and shape == "point":
        yield from _keypoints(annotation, category, fields)
    else:
        yield _as_asked(annotation, fields, kind, shape).named(category.get("name"), fields)


def _as_asked(annotation: Entry, fields: Entry, kind: str, shape: str) -> Drawing:
    segmentation = annotation.get("segmentation")
    if shape == "polygon" and segmentation:
        if not isinstance(segmentation, list):
            return Drawing("mask")
        return polygon(*([pairs(ring)] for ring in segmentation))
    bounds = _box(annotation.get("bbox"), rotation_in(fields))
    if shape in ("box", "rotated-box", "polygon"):
        return bounds
    # The centre comes from the box, and a circle's `r` and the like from the fields.
    upright = _box(annotation["bbox"], 0)
    own_kind = bounds.kind if kind in ("box", "keypoints") else kind
    return Drawing(own_kind, as_asked=upright.cells)


def _box(bbox: Any, angle: float) -> Drawing:
    try:
        left, top, width, height = bbox if isinstance(bbox, list) else []
        return box_from_corner(left, top, width, height, angle)
    except (TypeError, ValueError, OverflowError):
        raise UnreadableError(f"'bbox' must be four numbers; got {str(bbox)[:80]}") from None


def _keypoints(annotation: Entry, category: Entry, fields: Entry) -> Iterator[Drawing]:
    """Each is an x, a y, and a flag that is 0 if it was not labelled."""
    numbers = annotation.get("keypoints") or []
    names = dict(enumerate(category.get("keypoints") or []))
    fields = {"category": category.get("name")} | fields
    if not any(numbers[2::3]):
        yield Drawing("annotation without keypoints", fields=fields)
    for place, (x, y, is_labelled) in enumerate(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True)):
        if is_labelled:
            yield point(x, y).named(names.get(place, f"keypoint {place + 1}"), fields)


COCO = Format("COCO", ("images annotations",), _looks)
COCO_RESULTS = Format("COCO", ("[image_id] [bbox]", "[image_id] [segmentation]", "[image_id] [keypoints]"), _results)

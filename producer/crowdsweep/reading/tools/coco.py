"""COCO JSON: a row for each annotation, then a blank one for each image that has none."""

from collections.abc import Iterator
from typing import Any

from crowdsweep.reading.sheets import as_text, is_name
from crowdsweep.reading.tools.drawings import (
    Drawing,
    Look,
    UnreadableError,
    box_from_corner,
    pairs,
    point,
    polygon,
    rotation_in,
)
from crowdsweep.reading.tools.tabulating import File, Format
from crowdsweep.writing.coco import Entry
from crowdsweep_common.errors import InputError

_ALREADY_READ = {"file_name", "image_id", "category_id"}


def _looks(document: Entry, file: File) -> Iterator[Look]:
    images, annotations, categories = (_entries(file, document, key) for key in ("images", "annotations", "categories"))
    image_of, category_of = _by_id(file, images, "image", "file_name"), _by_id(file, categories, "category", "name")
    user_of = _people(document, file)
    _note(file, images, annotations, categories)
    # A catalogue of points has a keypoint "centre", which is its box's too.
    by_keypoints = (
        file.options.shape == "point"
        and any(any((each.get("keypoints") or [])[2::3]) for each in annotations)
        and not any(each.get("keypoints") == ["centre"] for each in categories)
    )
    fields_of, marked, used = {key: _fields(image) for key, image in image_of.items()}, set(), set()
    shape = file.options.shape
    for number, each in enumerate(annotations, 1):
        place, key = f"annotation number {number}", as_text(each.get("image_id"))
        if key not in image_of:
            raise InputError(f"{file.name}, {place}: no image has the id {each.get('image_id')!r}.")
        marked.add(key)
        used.add(category_key := as_text(each.get("category_id")))
        category = category_of.get(category_key, {})
        drawings = _keypoints(each, category) if by_keypoints else _drawings(each, category, shape)
        yield Look(place, image_of[key]["file_name"], user_of.get(key), drawings, fields_of[key])
    file.notes.coco.used |= {_name(category_of[key]["name"]) for key in used & category_of.keys()}
    for key, image in image_of.items():
        if key not in marked:
            yield Look(f"image {key}", image["file_name"], user_of.get(key), (), fields_of[key])


def _results(results: list[Entry], file: File) -> Iterator[Look]:
    """A detector's list has only ids. They are those of the experts' file, all of whose images it has seen."""

    def listed(known: dict[str, Entry], key: str, name: str) -> list[Entry]:
        ids = {as_text(each[key]): each[key] for each in results if key in each}
        names = known or {text: {"id": number} for text, number in ids.items()}
        return [entry | {name: text} for text, entry in names.items()]

    known = file.request.experts_ids
    images = listed(known.images.entries, "image_id", "file_name")
    categories = listed(known.categories.entries, "category_id", "name")
    return _looks({"images": images, "categories": categories, "annotations": results}, file)


def _name(value: object) -> str:
    return as_text(value).strip()


def _entries(file: File, document: Entry, key: str) -> list[Entry]:
    entries = document.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{file.name} is not COCO JSON: its {key!r} must be a list of objects.")
    return entries


def _by_id(file: File, entries: list[Entry], kind: str, name: str) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for number, entry in enumerate(entries, 1):
        place = f"{file.name}, {kind} number {number}"
        if not all(
            isinstance(entry.get(key), str | int | float) and is_name(_name(entry[key])) for key in ("id", name)
        ):
            raise InputError(f"{place}: it must have an 'id' and a {name!r}.")
        if found.setdefault(as_text(entry["id"]), entry) is not entry:
            raise InputError(f"{place}: an earlier one also has the id {entry['id']!r}.")
    return found


def _people(document: Entry, file: File) -> dict[str, object]:
    """Label Studio lists an image once for each person who did it. Gives the user of each such entry, by its id."""
    images = document["images"] or []
    last = {_name(image["file_name"]): image for image in images}
    if len(last) == len(images):
        return {}
    if (document.get("info") or {}).get("contributor") != "Label Studio":
        twice = next(image for image in images if last[_name(image["file_name"])] is not image)
        raise InputError(f"{file.name} has two images named {twice['file_name']!r}.")
    file.notes.warnings.add(
        "is Label Studio's COCO, which does not say who did what. Each entry of an image counts as another viewer, "
        "also one that nobody did, and people are not followed across images. Its JSON export has all that."
    )
    unnamed = {key: f"{file.stem} entry {key}" for key in (as_text(image["id"]) for image in images)}
    named = {
        as_text(each.get("image_id")): each["annotator"] for each in document["annotations"] if "annotator" in each
    }
    return unnamed | named


def _note(file: File, images: list[Entry], annotations: list[Entry], categories: list[Entry]) -> None:
    file.note_if_idle(bool(annotations))
    if any(annotation.get("iscrowd") for annotation in annotations):
        file.notes.warnings.add("has annotations of whole crowds (iscrowd), which are read as one mark each.")
    for image in images:
        sizes = {key: image[key] for key in ("width", "height") if isinstance(image.get(key), int)}
        file.notes.coco.images.add(_name(image["file_name"]), {"id": image["id"]} | sizes)
    for category in categories:
        parent = {key: category[key] for key in ["supercategory"] if isinstance(category.get(key), str)}
        file.notes.coco.categories.add(_name(category["name"]), {"id": category["id"]} | parent)


def _fields(entry: Entry) -> Entry:
    """CVAT keeps a project's own fields apart."""
    attributes = entry.get("attributes")
    fields = attributes | entry if isinstance(attributes, dict) else entry.copy()
    for key in _ALREADY_READ:
        fields.pop(key, None)
    return fields


def _drawings(annotation: Entry, category: Entry, shape: str) -> Iterator[Drawing]:
    """An annotation has several forms, and the shape chooses. A circle's `r` and the like come from its fields."""
    fields, outline = _fields(annotation), annotation.get("segmentation")
    if shape == "polygon" and outline:
        drawing = polygon(*([pairs(ring)] for ring in outline)) if isinstance(outline, list) else Drawing("mask")
    else:
        drawing = _box(annotation.get("bbox"), rotation_in(fields) if shape.endswith("box") else 0)
    kind = drawing.kind if shape in ("box", "rotated-box", "polygon") else shape
    yield Drawing(kind, drawing.cells, category.get("name"), fields)


def _box(bbox: Any, angle: float) -> Drawing:
    try:
        left, top, width, height = bbox if isinstance(bbox, list) else []
        return box_from_corner(left, top, width, height, angle)
    except (TypeError, ValueError, OverflowError):
        raise UnreadableError(f"'bbox' must be four numbers; got {str(bbox)[:80]}") from None


def _keypoints(annotation: Entry, category: Entry) -> Iterator[Drawing]:
    numbers, names = annotation.get("keypoints") or [], dict(enumerate(category.get("keypoints") or []))
    triples = enumerate(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True))
    found = [(point(x, y), names.get(at, f"keypoint {at + 1}")) for at, (x, y, labelled) in triples if labelled]
    for drawing, name in found or [(Drawing("box"), None)]:
        yield drawing.named(name, {"category": category.get("name")} | _fields(annotation))


COCO = Format("COCO", ("images annotations",), _looks)
COCO_RESULTS = Format("COCO", ("[image_id] [bbox]", "[image_id] [segmentation]", "[image_id] [keypoints]"), _results)

"""A catalogue as COCO JSON, under the ids of any COCO that was read, so that it can be scored against that."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from crowdsweep.writing.geojson import rows_and_geometry
from crowdsweep_common import __version__
from crowdsweep_common.findings import note, warn
from crowdsweep_common.study.marks import Marks

if TYPE_CHECKING:
    import pandas as pd

# An image, a category or an annotation.
Entry = dict[str, Any]

_ONLY_CATEGORY = "object"
# The first of these columns that the catalogue has is an annotation's score.
_SCORES = ("confidence", "score", "share", "fraction")


@dataclass
class Listed:
    """The entries of one list, such as `images`, by name."""

    entries: dict[str, Entry] = field(default_factory=dict)
    # Whether every file that has a name gives it the same id.
    ids_agree: bool = True

    def add(self, name: str, entry: Entry) -> None:
        first = self.entries.setdefault(name, entry)
        self.ids_agree &= first["id"] == entry["id"]

    def numbered(self, names: Sequence[str], plural: str) -> dict[str, Entry]:
        """With an entry for each of `names` too. New ids follow the others, in the order of the names."""
        entries = self.entries
        ids_differ = len({entry["id"] for entry in entries.values()}) == len(entries)
        if not (self.ids_agree and ids_differ):
            warn(f"The COCO that was read does not agree on the ids of its {plural}, so they get new ones.")
            entries = {name: entries[name] | {"id": number} for number, name in enumerate(sorted(entries), 1)}
        last = max((entry["id"] for entry in entries.values() if not isinstance(entry["id"], str)), default=0)
        new = (name for name in names if name not in entries)
        return entries | {name: {"id": number} for number, name in enumerate(new, int(last) + 1)}


@dataclass
class CocoIds:
    """The images and categories of the COCO files that were read."""

    images: Listed = field(default_factory=Listed)
    categories: Listed = field(default_factory=Listed)
    # The names of the categories that some annotation has.
    used: set[str] = field(default_factory=set)

    def rename_images(self, new_names: Mapping[str, str]) -> None:
        listed = self.images
        self.images = Listed(ids_agree=listed.ids_agree)
        for name, entry in listed.entries.items():
            self.images.add(new_names.get(name, name), entry)


def as_coco(
    catalogue: "pd.DataFrame", marks: Marks, read: CocoIds, sizes: Mapping[str, tuple[int, int]] = {}
) -> dict[str, Any]:
    """Every image of `marks` is listed, with its size if that is known, and every class, with or without objects."""
    images = read.images.numbered(marks.names, "images")
    for name in images.keys() & sizes.keys():
        width, height = sizes[name]
        images[name] = images[name] | {"width": width, "height": height}
    if marks.shape.name not in _OWN_FORMS and not all("width" in image for image in images.values()):
        note("The marks do not give every image's size, which pycocotools needs in order to score outlines.")

    unclassed = min(read.used) if len(read.used) == 1 else _ONLY_CATEGORY
    class_names = list(marks.class_names)
    if "class" in catalogue and not class_names:
        class_names += list(catalogue["class"].dropna().unique())
    if "class" not in catalogue or catalogue["class"].isna().any():
        class_names.append(unclassed)
    categories = read.categories.numbered(class_names, "categories")
    keypoints = {"keypoints": ["centre"], "skeleton": []} if marks.shape.is_position else {}

    annotations = []
    own_form = _OWN_FORMS.get(marks.shape.name)
    rows, geometry = rows_and_geometry(catalogue, marks.shape)
    for number, (row, outline) in enumerate(zip(rows, marks.shape.as_geojson(geometry), strict=True), 1):
        image = images[row.pop("file_rad")]
        category = categories[row.pop("class", None) or unclassed]
        annotation = {"id": number, "image_id": image["id"], "category_id": category["id"]}
        annotation |= own_form(row) if own_form else _traced(outline)
        annotations.append(annotation | {"iscrowd": 0, "score": _score(row), "attributes": row})
    return {
        "info": {"description": f"A catalogue of {marks.shape.plural}, made by crowdsweep {__version__}"},
        "licenses": [],
        "images": [{"id": entry["id"], "file_name": name} | entry for name, entry in images.items()],
        "categories": [{"id": entry["id"], "name": name} | entry | keypoints for name, entry in categories.items()],
        "annotations": annotations,
    }


def _score(row: Entry) -> Any:
    if row.get("checked"):
        return 1.0
    return next((row[name] for name in _SCORES if name in row), 1.0)


def _bbox(row: Entry, width: float, height: float) -> Entry:
    return {"bbox": [row.pop("x") - width / 2, row.pop("y") - height / 2, width, height]}


def _point(row: Entry) -> Entry:
    keypoint = {"keypoints": [row["x"], row["y"], 2], "num_keypoints": 1}
    return _bbox(row, 0, 0) | {"area": 0} | keypoint


def _box(row: Entry) -> Entry:
    """One that is turned is written as CVAT does: the box before its rotation."""
    width = row.pop("width")
    height = row.pop("height")
    if "angle" in row:
        row["rotation"] = row.pop("angle")
    return _bbox(row, width, height) | {"area": width * height, "segmentation": []}


def _circle(row: Entry) -> Entry:
    return _bbox(row, 2 * row["r"], 2 * row["r"]) | {"area": math.pi * row["r"] ** 2, "segmentation": []}


def _traced(outline: Entry) -> Entry:
    """COCO has no holes, so each is joined to the outer ring by a cut of no width."""
    import shapely

    drawn = shapely.geometry.shape(outline)
    left, top, right, bottom = drawn.bounds
    segmentation = []
    parts = shapely.get_parts(drawn) if drawn.area else ()
    for part in parts:
        ring = list(part.exterior.coords)
        ring += [vertex for hole in part.interiors for vertex in (*hole.coords, ring[0])]
        segmentation.append([number for vertex in ring[:-1] for number in vertex])
    return {"bbox": [left, top, right - left, bottom - top], "area": drawn.area, "segmentation": segmentation}


# Each takes out of the row what COCO has a place for.
_OWN_FORMS: dict[str, Callable[[Entry], Entry]] = {"point": _point, "box": _box, "rotated-box": _box, "circle": _circle}

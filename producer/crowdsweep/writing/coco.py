"""A catalogue as COCO JSON."""

import math
from typing import TYPE_CHECKING, Any

from crowdsweep_common import __version__
from crowdsweep_common.shapes.circle import CIRCLE
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.study.marks import Marks

if TYPE_CHECKING:
    import pandas as pd

_ONLY_CATEGORY = "object"
# The first of these columns that the catalogue has is an annotation's score.
_SCORES = ("confidence", "share", "fraction")


def as_coco(catalogue: "pd.DataFrame", marks: Marks) -> dict[str, Any]:
    """Every image of `marks` is listed, and every class, with or without objects. Ids count from 1."""
    image_ids = {name: number for number, name in enumerate(marks.names, 1)}
    category_ids = {name: number for number, name in enumerate(marks.class_names or [_ONLY_CATEGORY], 1)}
    keypoints = {"keypoints": ["centre"], "skeleton": []} if marks.shape == POINT else {}
    annotations = []
    for number, row in enumerate(catalogue.to_dict("records"), 1):
        ids = {"id": number, "image_id": image_ids[row.pop("file_rad")]}
        ids["category_id"] = category_ids[row.pop("class", _ONLY_CATEGORY)]
        score = next((row[name] for name in _SCORES if name in row), 1.0)
        annotations.append(ids | _take_geometry(row, marks.shape) | {"iscrowd": 0, "score": score, "attributes": row})
    return {
        "info": {"description": f"A catalogue of {marks.shape.plural}, made by crowdsweep {__version__}"},
        "licenses": [],
        "images": [{"id": number, "file_name": name} for name, number in image_ids.items()],
        "categories": [{"id": number, "name": name} | keypoints for name, number in category_ids.items()],
        "annotations": annotations,
    }


def _take_geometry(row: dict[Any, Any], shape: Shape) -> dict[str, Any]:
    """A circle is its bounding square, and leaves `r` in the row. A point is a keypoint, in a box of no size."""
    x, y = row.pop("x"), row.pop("y")
    if shape == POINT:
        return {"bbox": [x, y, 0, 0], "area": 0, "keypoints": [x, y, 2], "num_keypoints": 1}
    width, height = (2 * row["r"],) * 2 if shape == CIRCLE else (row.pop("width"), row.pop("height"))
    area = math.pi * row["r"] ** 2 if shape == CIRCLE else width * height
    return {"bbox": [x - width / 2, y - height / 2, width, height], "area": area, "segmentation": []}

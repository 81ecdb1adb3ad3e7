"""A catalogue as GeoJSON in the images' own pixels, as QuPath loads it."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crowdsweep.writing.files import writing_errors
from crowdsweep_common.findings import note
from crowdsweep_common.shapes.shape import Geometry, Shape

if TYPE_CHECKING:
    import pandas as pd

Document = dict[str, Any]

# QuPath reads these properties as its own, and loads nothing at all if it cannot make sense of one.
_PROPERTIES_OF_QUPATH = ("name", "color", "classification", "objectType")
# What cannot be in a file's name on some system.
_UNFIT_FOR_A_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|]+')
_LONGEST_NAME_IN_BYTES = 200


def rows_and_geometry(catalogue: "pd.DataFrame", shape: Shape) -> tuple[list[dict[Any, Any]], Geometry]:
    """Each row as JSON holds it, without the text of its geometry; and that geometry."""
    cells = [catalogue[name].to_numpy(object if shape.is_text else float) for name in shape.columns]
    geometry = shape.build(cells).geometry
    rest = catalogue.drop(columns=list(shape.columns)) if shape.is_text else catalogue
    return rest.astype(object).where(rest.notna(), None).to_dict("records"), geometry


def as_geojson(catalogue: "pd.DataFrame", shape: Shape, planes: Mapping[str, tuple[int, int]] = {}) -> Document:
    """The columns are each feature's properties. `planes` has the z and t of the images that are planes of a stack."""
    catalogue = catalogue.rename(columns={name: f"{name}_" for name in _PROPERTIES_OF_QUPATH})
    rows, geometry = rows_and_geometry(catalogue, shape)
    features = []
    for row, drawn in zip(rows, shape.as_geojson(geometry), strict=True):
        properties = row | {"objectType": "annotation"}
        if row.get("class"):
            properties["classification"] = {"name": row["class"], "color": _colour_of(row["class"])}
        if row["file_rad"] in planes:
            z, t = planes[row["file_rad"]]
            drawn = drawn | {"plane": {"c": -1, "z": z, "t": t}}
        features.append({"type": "Feature", "geometry": drawn, "properties": properties})
    return _collection(features)


def _collection(features: list[Document]) -> Document:
    return {"type": "FeatureCollection", "features": features}


def _colour_of(name: str) -> list[int]:
    """Red, green and blue, from the name alone, so that a class looks the same in every catalogue."""
    return list(zlib.crc32(name.encode()).to_bytes(4)[:3])


def folder_by_image(catalogue: Path) -> Path:
    return catalogue.with_name(f"{catalogue.stem}_by_image")


def write_by_image(path: Path, document: Document, images: Sequence[str]) -> None:
    """Beside a catalogue of several images, write a folder with a file for each.

    QuPath knows nothing of `file_rad`, and would put the objects of every image on the one that is open.
    """
    if len(images) < 2:
        return
    features_of = defaultdict(list)
    for feature in document["features"]:
        features_of[feature["properties"]["file_rad"]].append(feature)
    folder = folder_by_image(path)
    with writing_errors(folder):
        folder.mkdir(exist_ok=True)
        # These only repeat the catalogue, so they are spared its lock and its wait for the disk.
        partial = folder / ".partial"
        for image, file_name in _file_names(images).items():
            partial.write_text(json.dumps(_collection(features_of[image]), allow_nan=False) + "\n")
            partial.replace(folder / file_name)
    note(f"{folder} has the same objects in a file for each image, as QuPath needs them.")


def _file_names(images: Sequence[str]) -> dict[str, str]:
    """A different one for each, also on a disk that ignores letter case."""
    names = {}
    taken = set()
    for image in images:
        fit = _UNFIT_FOR_A_NAME.sub("_", image).encode()[-_LONGEST_NAME_IN_BYTES:].decode(errors="ignore").lstrip(".")
        name = fit
        copies = 1
        while not name or name.casefold() in taken:
            copies += 1
            name = f"{fit} ({copies})"
        taken.add(name.casefold())
        names[image] = f"{name}.geojson"
    return names

"""A catalogue as a map, which QGIS and other GIS programs open: a GeoPackage, or GeoJSON in longitude and latitude."""

import importlib
import io
import json
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crowdsweep.writing.files import replacing, write_text
from crowdsweep_common.arrays import Integers
from crowdsweep_common.errors import InputError

# In metres. No other planet comes within a hundredth of it.
_EARTHS_RADIUS = 6_378_137
# GDAL stores this as the GeoPackage standard's own system for plain x and y, whose srs_id is -1.
_NO_SYSTEM = 'LOCAL_CS["Undefined Cartesian SRS"]'


class Layer(NamedTuple):
    """A row of the table, a Shapely geometry and a scene for each object."""

    table: pd.DataFrame
    geometry: NDArray[Any]
    scenes: Integers
    # Each scene's pyproj.CRS, or None.
    systems: Sequence[Any]


def geo_library(name: str, purpose: str) -> ModuleType:
    """One of the libraries of the extra `geo`."""
    try:
        return importlib.import_module(name)
    except ImportError:
        package = name.partition(".")[0]
        raise InputError(f"{purpose} needs {package}. Install it with: pip install {package}") from None


def write_geopackage(path: Path, layer: Layer) -> None:
    """A layer has one system. Scenes in several, such as two UTM zones, are put into longitude and latitude."""
    pyogrio = geo_library("pyogrio.raw", "A GeoPackage")
    system = layer.systems[0] if layer.systems else None
    geometry = layer.geometry
    if any(other != system for other in layer.systems):
        system = _longitude_and_latitude(layer.systems)
        geometry = _transformed(layer, system)
    kinds = {each.geom_type for each in geometry[np.unique(shapely.get_type_id(geometry), return_index=True)[1]]}
    if kinds == {"Polygon", "MultiPolygon"}:
        kinds = {"MultiPolygon"}
    kind = kinds.pop() if len(kinds) == 1 else "Unknown"
    taken = {name.casefold() for name in layer.table.columns}
    content = io.BytesIO()
    pyogrio.write(
        content,
        shapely.to_wkb(geometry),
        [column.to_numpy() for _, column in layer.table.items()],
        list(layer.table.columns),
        layer="objects",
        driver="GPKG",
        geometry_type=kind,
        crs=system.to_wkt() if system else _NO_SYSTEM,
        promote_to_multi=kind == "MultiPolygon",
        layer_options={"FID": _unused("fid", taken), "GEOMETRY_NAME": _unused("geom", taken)},
    )
    with replacing(path, "wb") as file:
        file.write(content.getbuffer())


def table_of_map(path: Path) -> pd.DataFrame | Path:
    """The table that a map was written from, with its objects in pixels. Any other file is left to its own reader."""
    suffix = path.suffix.lower()
    if suffix == ".gpkg":
        return _table_of_geopackage(path)
    if suffix not in (".geojson", ".json"):
        return path
    try:
        table = pd.DataFrame([feature["properties"] for feature in json.loads(path.read_bytes())["features"]])
    except (OSError, ValueError, LookupError, TypeError):
        return path
    return table if "scene_x" in table else path


def _table_of_geopackage(path: Path) -> pd.DataFrame:
    pyogrio = geo_library("pyogrio", "A GeoPackage")
    try:
        about, _, _, columns = pyogrio.raw.read(path, layer="objects", read_geometry=False)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise InputError(f"{path} cannot be read as a catalogue: {error}") from error
    return pd.DataFrame(dict(zip(about["fields"], columns, strict=True)))


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def write_geojson(path: Path, layer: Layer) -> None:
    """Scenes without a system keep their own coordinates."""
    geometry = layer.geometry
    if any(layer.systems):
        geometry = _transformed(layer, _longitude_and_latitude(layer.systems))
    rows = layer.table.astype(object).where(layer.table.notna(), None).to_dict("records")
    # The standard wants outer rings anticlockwise.
    drawn = shapely.to_geojson(shapely.orient_polygons(geometry))
    features = [
        f'{{"type": "Feature", "geometry": {text}, "properties": {json.dumps(row, allow_nan=False)}}}'
        for text, row in zip(drawn, rows, strict=True)
    ]
    write_text(path, '{"type": "FeatureCollection", "features": [\n' + ",\n".join(features) + "\n]}\n")


def _longitude_and_latitude(systems: Sequence[Any]) -> Any:
    """WGS 84 on Earth, and elsewhere that of the first scene's planet."""
    pyproj = geo_library("pyproj", "A map")
    if not all(system and system.geodetic_crs for system in systems):
        raise InputError("Some scenes have no crs that places them on a planet, so they cannot be put on this map.")
    if abs(systems[0].ellipsoid.semi_major_metre / _EARTHS_RADIUS - 1) < 0.01:
        return pyproj.CRS.from_epsg(4326)
    return systems[0].geodetic_crs


def _transformed(layer: Layer, target: Any) -> NDArray[Any]:
    pyproj = geo_library("pyproj", "A map")
    coordinates, rows = shapely.get_coordinates(layer.geometry, return_index=True)
    for system in set(layer.systems):
        is_own = np.array([each == system for each in layer.systems])[layer.scenes[rows]]
        try:
            # A tile's left and top are its easting and northing, in whichever order its system lists them.
            transformer = pyproj.Transformer.from_crs(system, target, always_xy=True)
            coordinates[is_own] = np.column_stack(transformer.transform(*coordinates[is_own].T, errcheck=True))
        except pyproj.exceptions.ProjError as error:
            raise InputError(f"The tiles in {system.name} cannot be put into {target.name}: {error}") from error
    if (np.abs(coordinates[:, 1]) > 90).any():
        raise InputError("Some objects lie beyond the poles. Check that the tiles' places are in their crs's units.")
    return np.asarray(shapely.set_coordinates(layer.geometry.copy(), coordinates))

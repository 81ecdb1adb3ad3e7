"""`--tiles`: where each image lies in its scene, from a table, or from a folder of georeferenced pictures."""

import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.reading.cells import Cells, NumberReader
from crowdsweep.reading.checks import warn_of_alike_names
from crowdsweep.reading.folders import is_folder
from crowdsweep.reading.image_names import is_picture
from crowdsweep.reading.sheets import Asked, Rows
from crowdsweep.reading.tables import BLANKS, Source, Table, open_table
from crowdsweep.writing.maps import geo_library
from crowdsweep_common.arrays import Floats
from crowdsweep_common.errors import InputError, name_some

_CORNERS = "left", "top", "right", "bottom"
_BETWEEN_BOUNDS = re.compile(r"[\s,;]+")


@dataclass(frozen=True)
class TileTable:
    """A row for each tile. A number that its source leaves blank is NaN, which matters only if the tile is used."""

    source: str
    names: Sequence[str]
    scenes: Sequence[str]
    # The coordinate reference system of each, as it was written. Blank where there is none.
    systems: Sequence[str]
    # (tiles, 2): the width and the height, in pixels.
    sizes: Floats
    # (tiles, 2, 3): each matrix takes a pixel's (x, y, 1) to its place in the scene.
    to_scene: Floats
    # The line of each in its table. Empty for a folder of pictures.
    lines: Sequence[int]
    # The further columns that were asked for, and that it has.
    fields: dict[str, Sequence[str]]

    def place(self, row: int) -> str:
        """Names a row in a message."""
        if not self.lines:
            return str(Path(self.source, self.names[row]))
        return f"{self.source}, line {self.lines[row]} ({self.names[row][:80]!r})"


def read_tiles(source: Source, scene_column: str | None = "scene", fields: Sequence[str] = ()) -> TileTable:
    """Without a `scene_column`, each system is taken for one scene."""
    if is_folder(source):
        return _read_pictures(Path(str(source)))
    wanted = [["file_rad"], ["width"], ["height"]]
    with open_table(source, wanted, frame_name="The DataFrame of tiles") as table:
        return _read_table(table, scene_column, fields)


def _read_table(table: Table, scene_column: str | None, fields: Sequence[str]) -> TileTable:
    text_columns = {name: table.column(name, exact_wins=True) for name in ("file_rad", "crs", "bounds", *fields)}
    if scene_column is not None:
        text_columns[scene_column] = _scene_column(table, scene_column)
    number_columns = {name: table.column(name, exact_wins=True) for name in ("width", "height", *_CORNERS)}
    has_corner = number_columns["left"] is not None and number_columns["top"] is not None
    if has_corner:
        text_columns["bounds"] = None
    elif text_columns["bounds"] is None:
        raise InputError(
            f"{table.name} does not say where the tiles lie. It needs the columns `left` and `top`, or `bounds`. "
            f"Its columns are {name_some(table.header, 30)}."
        )

    reader = NumberReader(None)
    asked = Asked(
        list(dict.fromkeys(column for column in text_columns.values() if column is not None)),
        [column for column in number_columns.values() if column is not None],
        (),
        partial(reader.settled_sign, table),
    )
    lines: list[int] = []
    texts: dict[str, list[str]] = {name: [] for name in text_columns}
    parts = [np.empty((0, len(number_columns)))]
    for rows in table.read(asked):
        lines += rows.lines.tolist()
        for name, column in text_columns.items():
            texts[name] += _texts(table, rows, column)
        parts.append(_numbers(Cells(table, rows, reader), number_columns, len(rows.lines)))
    reader.check_decimal_sign()

    numbers = np.concatenate(parts)
    sizes = numbers[:, :2]
    corners = numbers[:, 2:]
    if not has_corner:
        bounds = [_parse_bounds(text, table, line) for text, line in zip(texts["bounds"], lines, strict=True)]
        corners = np.array(bounds).reshape(-1, 4)[:, [0, 3, 2, 1]]
    systems = ["" if text.casefold() in BLANKS else text for text in texts["crs"]]
    if scene_column is not None:
        warn_of_alike_names("scenes", set(texts[scene_column]))
    return TileTable(
        source=table.name,
        names=texts["file_rad"],
        scenes=[f"system {system}" for system in systems] if scene_column is None else texts[scene_column],
        systems=systems,
        sizes=sizes,
        to_scene=_upright(sizes, corners),
        lines=lines,
        fields={name: texts[name] for name in fields if text_columns[name] is not None},
    )


def _scene_column(table: Table, name: str) -> int:
    column = table.column(name, exact_wins=True)
    if column is None:
        raise InputError(
            f"{table.name} has no column {name!r}. Tiles are joined only within a scene, so that two surveys of one "
            f"place stay apart. Name the column that tells them apart with --scene-column, or add a column `scene`. "
            f"Its columns are {name_some(table.header, 30)}."
        )
    return column


def _texts(table: Table, rows: Rows, column: int | None) -> list[str]:
    if column is None:
        return [""] * len(rows.lines)
    cells, codes = rows.texts[column]
    distinct = list(table.texts(cells))
    return [distinct[code] for code in codes.tolist()]


def _numbers(cells: Cells, columns: dict[str, int | None], count: int) -> Floats:
    values = np.full((count, len(columns)), np.nan)
    for at, (name, column) in enumerate(columns.items()):
        if column is None:
            continue
        values[:, at] = cells.numbers(column)
        if name in ("width", "height"):
            cells.note(values[:, at] <= 0, column, "leaves the tile no size")
    cells.good()
    return values


def _parse_bounds(text: str, table: Table, line: int) -> list[float]:
    if text.casefold() in BLANKS:
        return [math.nan] * 4
    try:
        left, bottom, right, top = map(float, _BETWEEN_BOUNDS.split(text.strip("[]() ")))
    except ValueError:
        raise InputError(
            f"{table.place(line)}: the bounds {text[:80]!r} are not four numbers, [left, bottom, right, top]."
        ) from None
    return [left, bottom, right, top]


def _upright(sizes: Floats, corners: Floats) -> Floats:
    """The matrices of tiles that are not turned. Without the far corner, a pixel is one unit."""
    origins = corners[:, :2]
    steps = np.where(np.isnan(corners[:, 2:]), 1, (corners[:, 2:] - origins) / sizes)
    matrices = np.zeros((len(sizes), 2, 3))
    matrices[:, [0, 1], [0, 1]] = steps
    matrices[:, :, 2] = origins
    return matrices


def _read_pictures(folder: Path) -> TileTable:
    """Each subfolder is a scene, and so is the folder itself."""
    paths = sorted(path for path in folder.rglob("*") if is_picture(path.name) and not path.name.startswith("."))
    if not paths:
        raise InputError(f"--tiles: {folder} has no pictures. Give a table, or a folder of GeoTIFFs or world files.")
    names = [path.relative_to(folder).as_posix() for path in paths]
    scenes = [name.rpartition("/")[0] or folder.resolve().name for name in names]
    sizes, matrices, systems = zip(*map(_read_picture, paths), strict=True)
    return TileTable(str(folder), names, scenes, systems, np.array(sizes, float), np.array(matrices), (), {})


def _read_picture(path: Path) -> tuple[tuple[int, int], Any, str]:
    """Its size, its matrix and its system."""
    world_file = _world_file(path)
    try:
        if world_file is not None:
            return _read_world_file(path, world_file)
        if path.suffix.lower() in (".tif", ".tiff"):
            return _read_geotiff(path)
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"--tiles: cannot read {world_file or path}: {error}") from error
    return (1, 1), np.full((2, 3), np.nan), ""


def _world_file(picture: Path) -> Path | None:
    """That of a.png is a.pgw, a.pngw or a.wld."""
    suffix = picture.suffix.lower()
    suffixes = [f".{suffix[1]}{suffix[-1]}w", f"{suffix}w", ".wld"]
    candidates = [picture.with_suffix(each) for lower in suffixes for each in (lower, lower.upper())]
    return next((path for path in candidates if path.is_file()), None)


def _read_world_file(picture: Path, world_file: Path) -> tuple[tuple[int, int], Any, str]:
    from PIL import Image

    numbers = np.array(world_file.read_text("utf-8-sig").replace(",", ".").split(), float)
    if len(numbers) != 6:
        raise InputError(f"{world_file} has {len(numbers)} numbers, and a world file has six.")
    matrix = numbers.reshape(3, 2).T
    # It places the centre of the first pixel, and marks count from that pixel's corner.
    matrix[:, 2] -= matrix[:, :2].sum(axis=1) / 2
    projection = picture.with_suffix(".prj")
    system = projection.read_text("utf-8-sig").strip() if projection.is_file() else ""
    with Image.open(picture) as opened:
        return opened.size, matrix, system


def _read_geotiff(picture: Path) -> tuple[tuple[int, int], Any, str]:
    rasterio = geo_library("rasterio", "Reading GeoTIFFs")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with rasterio.open(picture) as raster:
            matrix = np.reshape(raster.transform[:6], (2, 3))
            if raster.transform.is_identity:  # Which is what GDAL gives for a plain TIFF.
                matrix = np.full((2, 3), np.nan)
            return (raster.width, raster.height), matrix, raster.crs.to_wkt() if raster.crs else ""

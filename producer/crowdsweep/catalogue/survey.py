"""A catalogue of a whole survey: each object of its tiles once, in its place in the scene."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from crowdsweep.catalogue.catalogue import Catalogue
from crowdsweep.catalogue.groups import reach_of
from crowdsweep.catalogue.options import CatalogueOptions
from crowdsweep.catalogue.tiles import Tiles
from crowdsweep.reading.extract_record import overlapping_tiles
from crowdsweep.reading.folders import is_folder
from crowdsweep.reading.study import identify
from crowdsweep.reading.tiles import TileTable, read_tiles
from crowdsweep.sweeps.tables import named
from crowdsweep.writing.maps import Layer
from crowdsweep_common.arrays import Flags, Integers
from crowdsweep_common.errors import InputError, counted
from crowdsweep_common.findings import doubt, note, warn
from crowdsweep_common.log import log

# From this share of possible doubles, a catalogue that ignores its tiles is in doubt.
_MOST_DOUBLES = 1 / 50
# Tiles that lie where their table says share at least so many of the objects in their overlaps.
_LEAST_SEEN_TWICE = 1 / 4


def tile_table_of(options: CatalogueOptions, fields: Sequence[str] = ()) -> TileTable | None:
    """The table that the options name, with those of these further columns that it has."""
    if options.tiles is not None:
        return read_tiles(options.tiles, options.scene_column or "scene", fields)
    if options.scene_column is not None:
        raise InputError("--scene-column names a column of the table of tiles, so it needs --tiles.")
    return None


def with_tiles(catalogue: Catalogue, table: TileTable | None, options: CatalogueOptions) -> Catalogue:
    """Every object is still there, so that verdicts can be given tile by tile. `counted_once` comes after those."""
    if table is None or options.tiles is None:
        return _with_doubt_of_overlap(catalogue, options)
    # To hash a folder of pictures would take longer than all the rest.
    source = {"name": Path(table.source).name} if is_folder(options.tiles) else identify(options.tiles)
    record = {**source, "scene_column": options.scene_column or "scene"}
    return replace(catalogue, tiles=Tiles.of(table, catalogue.marks)).adding({}, {"tiles": record})


def _with_doubt_of_overlap(catalogue: Catalogue, options: CatalogueOptions) -> Catalogue:
    path = overlapping_tiles(options.volunteers)
    if path is None:
        return catalogue
    remedy = f"To count each once, give --tiles {path}, and name the column of its scenes with --scene-column."
    try:
        # An object is counted twice whatever the system is, so pyproj is not asked for.
        table = read_tiles(path, scene_column=None)
        tiles = Tiles.of(replace(table, systems=[""] * len(table.names)), catalogue.marks)
    except InputError:
        note(f"Some images overlap, so an object may be counted on several. {remedy}")
        return catalogue
    objects = catalogue.objects
    owners = tiles.owners(objects.images, catalogue.marks.shape.centres(objects.geometry))
    doubles = int(np.count_nonzero((owners != objects.images) & (objects.counts[owners] > 0)))
    if not doubles:
        return catalogue
    text = (
        f"Some images overlap, and {doubles:,} of the {counted(len(objects), 'object')} could be counted on another "
        f"image too. {remedy}"
    )
    if doubles > _MOST_DOUBLES * len(objects):
        return replace(catalogue, doubts=(*catalogue.doubts, doubt(text)))
    note(text)
    return catalogue


def counted_once(catalogue: Catalogue, listed_before: Flags | None = None) -> Catalogue:
    """Without the objects that count on another tile, and with the others' places in their scenes.

    A thing that two tiles share stays on the one where it was `listed_before`, since its number is that tile's.
    """
    tiles = catalogue.tiles
    if tiles is None:
        return catalogue
    seen = catalogue.objects
    shape = catalogue.marks.shape
    reach = reach_of(seen)
    kept, parts = tiles.count_once(seen.images, shape, seen.geometry, reach, _claims(catalogue, listed_before))
    survey = replace(catalogue.keeping(kept), tile_by_tile=catalogue)
    objects = survey.objects
    centres = tiles.in_scene(objects.images, shape.centres(objects.geometry))
    columns: dict[str, Any] = {"scene": named(tiles.scene_names, tiles.scenes[objects.images])}
    columns["scene_x"], columns["scene_y"] = centres.T

    joined = {}
    if shape.has_area:
        columns["scene_area"] = tiles.scene_areas(objects.images, shape.areas(objects.geometry))
        row_after = np.cumsum(kept) - 1
        for best, rows in parts.items():
            whole = shapely.union_all(tiles.scene_geometry(seen.images[rows], shape.as_shapely(seen.geometry[rows])))
            row = int(row_after[best])
            joined[row] = whole
            centres[row] = shapely.get_coordinates(whole.centroid)
            columns["scene_area"][row] = whole.area

    elsewhere = len(seen) - len(objects)
    log.info(
        f"{counted(len(tiles.sizes), 'tile')} of {counted(len(tiles.scene_names), 'scene')}: "
        f"{elsewhere:,} of their {counted(len(seen), 'object')} lay where another tile counts them."
    )
    share_seen = tiles.share_seen_by_owners(seen.images, shape, seen.geometry, reach)
    if share_seen < _LEAST_SEEN_TWICE:
        warn(
            f"Where tiles overlap, they show different objects: only {share_seen:.0%} of those that were left to "
            "another tile are on that tile too. Check the tiles' corners, and that each scene is a single survey."
        )
    record = catalogue.record["tiles"] | {"left_to_other_tiles": elsewhere}
    scenes = {"scene": named(tiles.scene_names, tiles.scenes)}
    return replace(survey.adding(columns, {"tiles": record}), joined=joined, image_columns=scenes)


def _claims(catalogue: Catalogue, listed_before: Flags | None) -> Integers:
    """Which sighting should stand for a thing: one that an expert has checked, or else one that has a number."""
    claims = np.zeros(len(catalogue.objects), np.int64)
    if listed_before is not None:
        claims += listed_before
    if "checked" in catalogue.columns:
        claims += 2 * (np.asarray(catalogue.columns["checked"]) != "")
    return claims


def as_layer(catalogue: Catalogue) -> Layer:
    """For a map. Without tiles, each object stays in its image's pixels."""
    objects = catalogue.objects
    shape = catalogue.marks.shape
    tiles = catalogue.tiles
    drawn = shape.as_shapely(objects.geometry)
    # The pixels stay among the attributes, so that the map can be the next --previous.
    table = catalogue.frame
    if tiles is None:
        return Layer(table, drawn, np.zeros(len(objects), np.int64), [None])
    drawn = tiles.scene_geometry(objects.images, drawn)
    for row, whole in catalogue.joined.items():
        drawn[row] = whole
    return Layer(table, drawn, tiles.scenes[objects.images], tiles.systems)

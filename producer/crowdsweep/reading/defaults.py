"""Chooses --shape and --class-column, where they were left out, from what a study's tables hold.

The sources are looked at before they are read. A table's header and first rows show its shape, and the search for a
second class ends where it finds one, so a large table is seldom gone through twice.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.options import Options
from crowdsweep.reading.cells import NO_NAME, Cells, Names, NumberReader
from crowdsweep.reading.extract_record import find_extract_record
from crowdsweep.reading.folders import Member, is_folder, list_folder, unpacked_name
from crowdsweep.reading.layout import NO_CLASS, Request, image_column, shapes_in_header
from crowdsweep.reading.notes import Notes
from crowdsweep.reading.opening import open_marks
from crowdsweep.reading.options import CLASS_COLUMN, ReadOptions
from crowdsweep.reading.sheets import Asked, UnknownFormatError
from crowdsweep.reading.tables import EmptyTableError, OwnFile, Skipped, Source, Table
from crowdsweep.reading.tools.tabulating import File
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.findings import note
from crowdsweep_common.plan import all_axes
from crowdsweep_common.shapes.registry import SHAPES

# These many rows show a table's shape. A later row of another shape is a bad row, and is named.
_ROWS_SAMPLED = 50_000
# Among larger shapes, a smaller share of rows with only x and y are damaged rows, and not points.
_LEAST_SHARE_OF_POINTS = 0.05
# Clicks may land a little outside the image.
_LEAST_SHARE_INSIDE = 0.9
# Between marks with an area these are 1 - IoU, so only a length can be above 1.
_DISTANCE_AXES = ("epsilon", "radius", "cluster_selection_epsilon")


def choose_reading(
    options: Options, volunteers: Source, experts: "Source | None" = None, earlier: ReadOptions | None = None
) -> tuple[ReadOptions, dict[str, Any]]:
    """How to read a study, and what was chosen for the options that were left out.

    `earlier` is the reading of a stored folder that is being resumed, which keeps the choices that it began with.
    """
    given = options.among(ReadOptions)
    wants_shape = "shape" not in given
    wants_classes = "class_column" not in given and not options.given.get("ignore_classes")
    chosen: dict[str, Any] = {}
    needs_classes = "only_class" in given or given.get("blank_class") or options.given.get("classes") == "separate"
    if needs_classes and "class_column" not in given:
        chosen["class_column"] = CLASS_COLUMN
        wants_classes = False

    if earlier is not None:
        if wants_shape:
            chosen["shape"] = earlier.shape
        if earlier.class_column and (wants_classes or chosen.get("class_column")):
            chosen["class_column"] = earlier.class_column
    elif wants_shape or wants_classes:
        shapes = _shapes_allowed(given)
        provisional = ReadOptions(**(given | chosen | {"shape": shapes[0]}))
        held = survey(volunteers, provisional, "The volunteer DataFrame", wants_classes=wants_classes)
        if wants_shape:
            of_experts = _experts_shapes(experts, provisional)
            chosen["shape"] = _choose_shape(held, of_experts, shapes, options.given)
        if wants_classes and len(held.classes_of(chosen.get("shape", provisional.shape))) > 1:
            chosen["class_column"] = CLASS_COLUMN

    in_order = {name: chosen[name] for name in ("shape", "class_column") if name in chosen}
    return ReadOptions(**(given | chosen)).with_given(options), in_order


def _shapes_allowed(given: Mapping[str, Any]) -> list[str]:
    """Those that have every column that an option names, as --r-column does."""
    if "shape" in given:
        return [given["shape"]]
    named = {column for shape in SHAPES.values() for column in shape.columns if given.get(f"{column}_column")}
    allowed = [name for name, shape in SHAPES.items() if named <= set(shape.columns)]
    return allowed or ["point"]  # ReadOptions then names the option that does not fit.


def _experts_shapes(experts: "Source | None", reading: ReadOptions) -> set[str]:
    if experts is None or reading.count_column:
        return set()
    if isinstance(experts, OwnFile):
        reading = replace(reading, encoding=None, decimal=None)
    return survey(experts, reading, "The expert DataFrame", of_experts=True).shapes


def _choose_shape(held: "Contents", of_experts: set[str], allowed: Sequence[str], given: Mapping[str, Any]) -> str:
    shapes = [name for name in allowed if name in held.shapes]
    if _concerns_areas(given):
        shapes = [name for name in shapes if SHAPES[name].has_area] or shapes
    if not shapes:
        # The volunteers marked nothing, or their table is at fault, which reading it will show.
        return next((name for name in allowed if name in of_experts), allowed[0])
    if shapes == ["point"]:
        return "point"

    reason = _reason_for_points(shapes, of_experts, given)
    if reason and "point" in allowed:
        plurals = " and ".join(SHAPES[name].plural for name in shapes)
        note(f"{held.source} holds {plurals}, and is read as points, since {reason}. --shape chooses otherwise.")
        return "point"

    shapes = [name for name in shapes if name in of_experts] or shapes
    if len(shapes) > 1:
        choices = " or ".join(f"--shape {name}" for name in shapes)
        if held.has_two_ends:
            raise InputError(
                f"In {held.source}, x1,y1 and x2,y2 could be the corners of boxes or the ends of lines. Give {choices}."
            )
        kinds = ", ".join(SHAPES[name].plural for name in shapes)
        raise InputError(f"{held.source} holds several kinds of mark: {kinds}. Choose one with {choices}.")
    return shapes[0]


def _reason_for_points(shapes: Sequence[str], of_experts: set[str], given: Mapping[str, Any]) -> str | None:
    if "point" in shapes:
        return "those are among them"
    if of_experts == {"point"}:
        return "the expert has only points"
    if "shape_weight" in given:
        return "only points have a --shape-weight"
    if all(SHAPES[name].has_area for name in shapes) and _gives_a_length(given):
        return "an option gives a distance in pixels"
    return None


def _gives_a_length(given: Mapping[str, Any]) -> bool:
    axes = all_axes()
    distances = [max(axes[name].parse(given[name])) for name in _DISTANCE_AXES if name in given]
    return "max_distance" in given or any(distance >= 1 for distance in distances)


def _concerns_areas(given: Mapping[str, Any]) -> bool:
    return "min_iou" in given or "outline_share" in given or given.get("objective") == "PQ"


@dataclass
class Contents:
    """What a look at a source has shown."""

    source: str
    # For each kind of drawing in a tool's files, their classes.
    drawings: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # The rest is of plain tables. For each shape, the rows that have all its columns.
    rows_of: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))
    rows: int = 0
    bare_points: int = 0
    classes: set[str] = field(default_factory=set)
    # Whether some image has rows of two widths or heights, and how many rows have their x and y within those.
    extents_vary: bool = False
    rows_within_extents: int = 0
    # Whether some x2,y2 is not right of and below its x1,y1, or the table is known to hold lines.
    has_lines: bool = False

    @property
    def has_two_ends(self) -> bool:
        """Whether the columns x1, y1, x2 and y2 could as well be boxes as lines."""
        return bool(self.rows_of["line"]) and not self.has_lines

    @property
    def shapes(self) -> set[str]:
        """The shapes of the marks, less any that another of them can stand for."""
        found = {name for name, rows in self.rows_of.items() if rows}
        inside = self.rows_within_extents >= _LEAST_SHARE_INSIDE * self.rows_of["box"]
        if "box" in found and inside and not self.extents_vary:
            found -= {"box", "rotated-box"}  # Width and height are the image's.
        if "point" in found and len(found) > 1 and self.bare_points < _LEAST_SHARE_OF_POINTS * self.rows_of["point"]:
            found.remove("point")
        if self.has_two_ends:
            found.add("box")
        found |= self.drawings.keys() & SHAPES.keys()
        if "rotated-box" in found:
            found.discard("box")
        return found

    def classes_of(self, shape: str) -> set[str]:
        """Of the marks that would be read under this shape."""
        kinds = [kind for kind in self.drawings if kind == shape or (shape != "point" and kind != "point")]
        return self.classes.union(*(self.drawings[kind] for kind in kinds or self.drawings)) - {"", *NO_CLASS}


def survey(
    source: Source, reading: ReadOptions, frame_name: str, *, of_experts: bool = False, wants_classes: bool = False
) -> Contents:
    """Look at a source for its shapes and, if they are wanted, for two different classes."""
    name = frame_name if hasattr(source, "iloc") else str(source)
    contents = Contents(name)
    request = Request(replace(reading, class_column=reading.class_column or CLASS_COLUMN), of_experts, any_shape=True)
    for path, member in _files_of(source, name):
        notes = Notes()
        file_name = str(path) if member else name
        file = File(file_name, unpacked_name(Path(file_name)).stem, member, request, notes, Skipped(allowed=True))
        # Whether these matter is for the reading proper to say.
        with suppress(EmptyTableError, UnknownFormatError), open_marks(path, file) as tables:
            for kind, classes in notes.held.items():
                contents.drawings[kind] |= classes
            for table in () if notes.held else tables:
                _survey_table(table, request, contents, wants_classes)
        if contents.rows >= _ROWS_SAMPLED and (not wants_classes or len(contents.classes) > 1):
            break
    if contents.has_two_ends:
        record = find_extract_record(source)
        contents.has_lines = record is not None and record["options"]["shape"] == "line"
    return contents


def _files_of(source: Source, name: str) -> Iterator[tuple[Source, Member | None]]:
    if not is_folder(source):
        yield source, None
        return
    members, _ = list_folder(Path(name))
    for member in members:
        yield member.path, member


def _survey_table(table: Table, request: Request, contents: Contents, wants_classes: bool) -> None:
    columns_of = shapes_in_header(table, request)
    if not columns_of:
        return
    class_column = table.column(CLASS_COLUMN, exact_wins=True) if wants_classes else None
    image = image_column(table, request)
    texts = list(columns_of.get("polygon", ()))
    numbers = sorted({column for name, columns in columns_of.items() if name != "polygon" for column in columns})
    optional = [column for column in (image, class_column) if column is not None and column not in numbers + texts]
    reader = NumberReader(request.options.decimal)
    contents.has_lines |= table.column("length", exact_wins=True) is not None  # As in a catalogue of lines.
    if "box" in columns_of and columns_of["box"][:2] != columns_of.get("point"):
        contents.extents_vary = True  # Boxes that are given by a corner cannot be the image's size.
    images = Names()
    classes = Names(NO_CLASS)
    extents_of_image: dict[int, tuple[float, float]] = {}

    for rows in table.read(Asked(texts, numbers, optional, partial(reader.settled_sign, table))):
        cells = Cells(table, rows, reader)
        values = {column: cells.numbers(column) for column in numbers}
        filled = {column: ~np.isnan(own) for column, own in values.items()}
        filled |= {column: cells.texts(column).astype(bool) for column in texts}
        has_shape = {name: np.all([filled[column] for column in own], axis=0) for name, own in columns_of.items()}

        if class_column in optional:
            marked = np.any(list(has_shape.values()), axis=0)
            met = np.unique(cells.names(class_column, classes)[marked])
            contents.classes.update(classes.met[number] for number in met if number != NO_NAME)
        if contents.rows < _ROWS_SAMPLED:
            geometry = {name: [values[at] for at in own] for name, own in columns_of.items() if name != "polygon"}
            image_of_row = cells.names(image if image in optional else "", images)
            _count_shapes(contents, has_shape, geometry, image_of_row, extents_of_image)
        if contents.rows >= _ROWS_SAMPLED and (class_column is None or len(contents.classes) > 1):
            return


def _count_shapes(
    contents: Contents,
    has_shape: dict[str, Any],
    geometry: Mapping[str, list[Floats]],
    images: Integers,
    extents_of_image: dict[int, tuple[float, float]],
) -> None:
    """`has_shape` says, for each shape, which rows fill its columns, and `geometry` has those columns."""
    if "box" in geometry:
        x, y, width, height = geometry["box"]
        has_shape["box"] &= (width != 0) | (height != 0)  # ImageJ gives a point a box of no size.
        boxes = has_shape["box"]
        if "rotated-box" in has_shape:
            has_shape["rotated-box"] &= boxes
        contents.rows_within_extents += int(np.count_nonzero(boxes & (x <= width) & (y <= height)))
        for image, *extents in zip(images[boxes].tolist(), width[boxes].tolist(), height[boxes].tolist(), strict=True):
            if contents.extents_vary:
                break
            contents.extents_vary = list(extents_of_image.setdefault(image, (extents[0], extents[1]))) != extents
    if "line" in geometry:
        x1, y1, x2, y2 = geometry["line"]
        contents.has_lines |= bool(np.any((x2 <= x1) | (y2 <= y1)))

    for name, rows in has_shape.items():
        contents.rows_of[name] += int(np.count_nonzero(rows))
    contents.rows += int(np.count_nonzero(np.any(list(has_shape.values()), axis=0)))
    if "point" in has_shape:
        larger = np.any([rows for name, rows in has_shape.items() if name != "point"], axis=0)
        contents.bare_points += int(np.count_nonzero(has_shape["point"] & ~larger))

"""Chooses --shape, --class-column and --blank-class, where they were left out, from what a study's tables hold.

The sources are looked at before they are read. A table's header and first rows show its shape, and the search for a
second class ends where it finds one, so a large table is seldom gone through twice.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.options import Options
from crowdsweep.reading.cells import NO_NAME, Cells, Names, NumberReader
from crowdsweep.reading.checks import LEAST_PLACEHOLDERS
from crowdsweep.reading.collection import MISSING
from crowdsweep.reading.extract_record import find_extract_record
from crowdsweep.reading.folders import Member, is_folder, list_folder, unpacked_name
from crowdsweep.reading.layout import Request, image_column, shapes_in_header
from crowdsweep.reading.notes import Notes
from crowdsweep.reading.opening import open_marks
from crowdsweep.reading.options import CLASS_COLUMN, ReadOptions
from crowdsweep.reading.sheets import Asked, UnknownFormatError
from crowdsweep.reading.tables import EmptyTableError, OwnFile, Skipped, Source, Table
from crowdsweep.reading.tools.tabulating import File
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.findings import note
from crowdsweep_common.plan import all_axes
from crowdsweep_common.shapes.registry import SHAPES
from crowdsweep_common.shapes.shape import Shape

# So many marks show a table's shape. A later row of another shape is a bad row, and is named.
_MARKS_SAMPLED = 5_000
# Among larger shapes, a smaller share of rows with only x and y are damaged rows, and not points.
_LEAST_SHARE_OF_POINTS = 0.05
# Clicks may land a little outside the image.
_LEAST_SHARE_INSIDE = 0.9
# Between marks with an area these are 1 - IoU, so only a length can reach 1.
_DISTANCE_AXES = ("epsilon", "radius", "cluster_selection_epsilon")
_NO_CLASS = {"", *MISSING}


def choose_reading(
    options: Options, volunteers: Source, experts: "Source | None" = None, earlier: ReadOptions | None = None
) -> tuple[ReadOptions, dict[str, Any]]:
    """How to read a study, and what was chosen for the options that were left out.

    `earlier` is the reading of a stored folder that is being resumed, which keeps the choices that it began with.
    """
    given = options.among(ReadOptions)
    left_out = [] if "shape" in given else ["shape"]
    if "class_column" not in given and not options.given.get("ignore_classes"):
        left_out += [name for name in ("class_column", "blank_class") if not given.get(name)]
    usual: dict[str, Any] = {}
    if "only_class" in given or given.get("blank_class") or options.given.get("classes") == "separate":
        usual["class_column"] = CLASS_COLUMN

    if earlier is not None:
        found = {name: getattr(earlier, name) for name in left_out}
    elif left_out:
        found = _choose_from_tables(options, usual | given, volunteers, experts, "class_column" in left_out)
    else:
        found = {}
    found = usual | {name: value for name, value in found.items() if value}
    chosen = {name: found[name] for name in left_out if name in found}
    reading = ReadOptions(**(usual | given | chosen))
    if options.given.get("ignore_classes"):
        reading = reading.with_given(options)
    return reading, chosen


def shape_in_place_of_points(source: Source, options: ReadOptions, of_experts: bool) -> Shape | None:
    """Where points are wanted of a source that gives no x and y for them: the one shape that it holds."""
    if options.shape != "point" or (of_experts and options.count_column):
        return None
    try:
        survey = _Survey.of(source, options, of_experts)
    except InputError:
        return None
    shapes = survey.shapes
    if len(shapes) == 1 and "point" not in shapes and (survey.drawings or survey.has_only_outlines):
        return SHAPES[shapes.pop()]
    return None


def common_class(source: Source, options: ReadOptions) -> str | None:
    """The class that all the marks have, if there is one. Such a class is not read, as there is nothing to vote on."""
    survey = _Survey.of(source, options, wants_classes=True)
    classes = survey.classes_of(options.shape)
    if len(classes) != 1 or survey.has_unclassed(options.shape):
        return None
    return classes.pop()


def _choose_from_tables(
    options: Options, settled: Mapping[str, Any], volunteers: Source, experts: "Source | None", wants_classes: bool
) -> dict[str, Any]:
    allowed = _shapes_allowed(settled)
    provisional = ReadOptions(**{**settled, "shape": allowed[0]})
    survey = _Survey.of(volunteers, provisional, wants_classes=wants_classes)
    shape = allowed[0]
    if "shape" not in settled:
        shape = _choose_shape(survey, _shapes_of_experts(experts, provisional), allowed, options.given)
    if len(survey.classes_of(shape)) < 2:
        return {"shape": shape}
    return {"shape": shape, "class_column": CLASS_COLUMN, "blank_class": survey.placeholder_classes}


def _shapes_allowed(given: Mapping[str, Any]) -> list[str]:
    """Those that have every column that an option names, as --r-column does."""
    if "shape" in given:
        return [given["shape"]]
    named = {column for shape in SHAPES.values() for column in shape.columns if given.get(f"{column}_column")}
    allowed = [name for name, shape in SHAPES.items() if named <= set(shape.columns)]
    return allowed or ["point"]  # ReadOptions then names the option that does not fit.


def _shapes_of_experts(experts: "Source | None", reading: ReadOptions) -> set[str]:
    if experts is None or reading.count_column:
        return set()
    if isinstance(experts, OwnFile):
        reading = replace(reading, encoding=None, decimal=None)
    return _Survey.of(experts, reading, of_experts=True).shapes


def _choose_shape(survey: "_Survey", of_experts: set[str], allowed: Sequence[str], given: Mapping[str, Any]) -> str:
    shapes = [name for name in allowed if name in survey.shapes]
    if "min_iou" in given or "outline_share" in given or given.get("objective") == "PQ":
        shapes = [name for name in shapes if SHAPES[name].has_area] or shapes
    if not shapes:
        # The volunteers marked nothing, or their table is at fault, which reading it will show.
        return next((name for name in allowed if name in of_experts), allowed[0])
    if shapes == ["point"]:
        return "point"

    reason = None if survey.has_few_points else _reason_for_points(shapes, of_experts, given)
    if reason and "point" in allowed:
        plurals = " and ".join(SHAPES[name].plural for name in shapes)
        note(f"{survey.source} holds {plurals}, and is read as points, since {reason}. --shape chooses otherwise.")
        return "point"

    shapes = [name for name in shapes if name in of_experts] or shapes
    if len(shapes) == 1:
        return shapes[0]
    choices = " or ".join(f"--shape {name}" for name in shapes)
    if survey.may_be_lines_or_boxes:
        raise InputError(
            f"In {survey.source}, x1,y1 and x2,y2 could be the corners of boxes or the ends of lines. Give {choices}."
        )
    plurals = ", ".join(SHAPES[name].plural for name in shapes)
    raise InputError(f"{survey.source} holds several kinds of mark: {plurals}. Choose one with {choices}.")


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


class _Survey:
    """A look at one source: for its shapes and, if they are wanted, for two different classes."""

    def __init__(self, source: str, wants_classes: bool) -> None:
        self.source = source
        self._wants_classes = wants_classes
        # For each kind of drawing in a tool's files, their classes.
        self.drawings: defaultdict[str, set[str]] = defaultdict(set)
        self._drawn: Counter[str] = Counter()

        # The rest is of plain tables, and all but the classes of their first marks alone.
        self._classes = Names(MISSING)
        self._classes_of_marks: set[str] = set()
        self._has_unclassed_rows = False
        self._marks = 0
        # For each shape, the rows that fill all its columns; and those that fill only a point's.
        self._rows_of: Counter[str] = Counter()
        self._bare_points = 0
        # Signs that `width` and `height` are the image's: they never vary on one, and x and y lie within them.
        self._extents_vary = False
        self._rows_within_extents = 0
        # Whether x1, y1, x2 and y2 are known to be the ends of lines.
        self._has_lines = False
        # The classes of the marks that start at 0,0 or next to it, and of those that lie well away.
        self._classes_at_origin: Counter[str] = Counter()
        self._classes_elsewhere: set[str] = set()
        self._is_in_pixels = False

    @classmethod
    def of(
        cls, source: Source, reading: ReadOptions, of_experts: bool = False, wants_classes: bool = False
    ) -> "_Survey":
        name = str(source)
        if hasattr(source, "iloc"):
            name = "The expert DataFrame" if of_experts else "The volunteer DataFrame"
        survey = cls(name, wants_classes)
        reading = replace(reading, class_column=reading.class_column or CLASS_COLUMN)
        request = Request(reading, of_experts, any_shape=True)
        for file_source, member in _files_of(source):
            file_name = str(member.path) if member else name
            stem = unpacked_name(Path(file_name)).stem
            survey._add_file(file_source, File(file_name, stem, member, request, Notes(), Skipped(allowed=True)))
            if survey._has_seen_enough(may_have_classes=True):
                break
        if survey.may_be_lines_or_boxes:
            record = find_extract_record(source)
            survey._has_lines = record is not None and record["options"]["shape"] == "line"
        return survey

    @property
    def shapes(self) -> set[str]:
        """Those of the marks, less any that another of them can stand for."""
        found = {name for name, rows in self._rows_of.items() if rows}
        is_inside = self._rows_within_extents >= _LEAST_SHARE_INSIDE * self._rows_of["box"]
        if is_inside and not self._extents_vary:
            found -= {"box", "rotated-box"}
        if len(found) > 1 and self._bare_points < _LEAST_SHARE_OF_POINTS * self._rows_of["point"]:
            found.remove("point")
        if self.may_be_lines_or_boxes:
            found.add("box")
        found |= self.drawings.keys() & SHAPES.keys()
        if "rotated-box" in found:
            found.discard("box")
        return found

    @property
    def has_few_points(self) -> bool:
        """Whether a tool's files would lose most of their drawings, if they were read as points."""
        return 0 < self._drawn["point"] < self._drawn.total() / 2

    @property
    def may_be_lines_or_boxes(self) -> bool:
        return bool(self._rows_of["line"]) and not self._has_lines

    @property
    def has_only_outlines(self) -> bool:
        return list(+self._rows_of) == ["polygon"]

    def classes_of(self, shape: str) -> set[str]:
        """Some of the classes of the marks that would be read under this shape: two, if they have as many."""
        return self._classes_of_marks | (self._labels_of(shape) - _NO_CLASS)

    def has_unclassed(self, shape: str) -> bool:
        return self._has_unclassed_rows or not self._labels_of(shape).isdisjoint(_NO_CLASS)

    def _labels_of(self, shape: str) -> set[str]:
        kinds = [kind for kind in self.drawings if (kind == "point") == (shape == "point")] or list(self.drawings)
        return {label for kind in kinds for label in self.drawings[kind]}

    @property
    def placeholder_classes(self) -> tuple[str, ...]:
        """Some tables say "nothing here" with a class such as "No finding", and a mark such as the box 0,0,1,1."""
        if not self._is_in_pixels:
            return ()
        frequent = {name for name, marks in self._classes_at_origin.items() if marks >= LEAST_PLACEHOLDERS}
        return tuple(sorted(frequent - self._classes_elsewhere))

    def _has_seen_enough(self, may_have_classes: bool) -> bool:
        seeks_classes = self._wants_classes and may_have_classes and len(self._classes_of_marks) < 2
        return self._marks >= _MARKS_SAMPLED and not seeks_classes

    def _add_file(self, source: Source, file: File) -> None:
        # Whether these matter is for the reading proper to say.
        with suppress(EmptyTableError, UnknownFormatError), open_marks(source, file) as tables:
            for kind, classes in file.notes.held.items():
                self.drawings[kind] |= classes
            self._drawn += file.notes.drawn
            if not file.notes.held:
                for table in tables:
                    self._add_table(table, file.request)

    def _add_table(self, table: Table, request: Request) -> None:
        columns_of = shapes_in_header(table, request)
        if not columns_of:
            return
        outline = columns_of.pop("polygon", [])
        numbers = sorted(set().union(*columns_of.values()))
        image = image_column(table, request)
        label = None
        if self._wants_classes:
            label = table.column(CLASS_COLUMN, exact_wins=True)
        names = [column for column in (image, label) if column is not None]
        if "box" in columns_of and columns_of["box"][:2] != columns_of.get("point"):
            self._extents_vary = True  # Boxes that are given by a corner cannot be the image's size.
        if table.column("length", exact_wins=True) is not None:
            self._has_lines = True  # As in a catalogue of lines.

        reader = NumberReader(request.options.decimal)
        images = Names()
        extents_of_image: dict[int, list[float]] = {}
        for rows in table.read(Asked(outline, numbers, names, partial(reader.settled_sign, table))):
            cells = Cells(table, rows, reader)
            values = {column: cells.numbers(column) for column in numbers}
            geometry = {name: np.array([values[column] for column in own]) for name, own in columns_of.items()}
            filling = _rows_filling(geometry)
            if outline:
                filling["polygon"] = cells.texts(outline[0]).astype(bool)
            marked = np.any(list(filling.values()), axis=0)
            classes = cells.names(label, self._classes)
            self._classes_of_marks.update(self._classes.of_numbers(np.unique(classes[marked])))
            self._has_unclassed_rows |= NO_NAME in classes[marked]
            if self._marks < _MARKS_SAMPLED:
                self._marks += int(np.count_nonzero(marked))
                self._count_shapes(filling, geometry)
                if "box" in geometry:
                    boxes = filling["box"]
                    self._add_extents(geometry["box"][:, boxes], cells.names(image, images)[boxes], extents_of_image)
                if geometry:
                    x, y, *_ = next(iter(geometry.values()))
                    self._add_places(x[marked], y[marked], classes[marked])
            if self._has_seen_enough(may_have_classes=label is not None):
                return

    def _count_shapes(self, filling: Mapping[str, Flags], geometry: Mapping[str, Floats]) -> None:
        for name, rows in filling.items():
            self._rows_of[name] += int(np.count_nonzero(rows))
        if "point" in filling:
            is_larger = np.any([rows for name, rows in filling.items() if name != "point"], axis=0)
            self._bare_points += int(np.count_nonzero(filling["point"] & ~is_larger))
        if "line" in geometry:
            x1, y1, x2, y2 = geometry["line"]
            # A box's second corner is nearly always right of and below its first.
            self._has_lines |= bool(np.any((x2 <= x1) | (y2 <= y1)))

    def _add_extents(self, boxes: Floats, images: Integers, extents_of_image: dict[int, list[float]]) -> None:
        x, y, width, height = boxes
        self._rows_within_extents += int(np.count_nonzero((x <= width) & (y <= height)))
        for image, extents in zip(images.tolist(), boxes[2:].T.tolist(), strict=True):
            if extents_of_image.setdefault(image, extents) != extents:
                self._extents_vary = True
                return

    def _add_places(self, x: Floats, y: Floats, classes: Integers) -> None:
        is_at_origin = (x == y) & (np.abs(x) <= 1)
        self._classes_at_origin.update(self._classes.of_numbers(classes[is_at_origin]))
        self._classes_elsewhere.update(self._classes.of_numbers(np.unique(classes[~is_at_origin])))
        self._is_in_pixels |= bool(np.any(x > 2))


def _rows_filling(geometry: Mapping[str, Floats]) -> dict[str, Flags]:
    """For each shape, the rows that have all its columns. `geometry` has those, each as an array (columns, rows)."""
    filling: dict[str, Any] = {name: ~np.isnan(columns).any(axis=0) for name, columns in geometry.items()}
    for name in filling.keys() & {"box", "rotated-box"}:
        if "point" in geometry:
            _, _, width, height = geometry[name][:4]
            filling[name] &= (width != 0) | (height != 0)  # ImageJ gives a point a box of no size.
    return filling


def _files_of(source: Source) -> Iterator[tuple[Source, Member | None]]:
    if not is_folder(source):
        yield source, None
        return
    members, _ = list_folder(Path(str(source)))
    for member in members:
        yield member.path, member

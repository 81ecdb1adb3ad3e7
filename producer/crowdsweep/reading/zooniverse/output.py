"""The tables that `extract` makes: the marks of volunteers and of experts, and the images.

Each is made as batches of columns, which go to a file or into a DataFrame.
"""

import array
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from crowdsweep.reading.tables import header_key
from crowdsweep.reading.zooniverse.classifications import FAULTS
from crowdsweep.reading.zooniverse.selection import Look, Selection
from crowdsweep.reading.zooniverse.spool import Image
from crowdsweep.reading.zooniverse.values import Subjects, field_values, joined, parse_cell, parse_subjects
from crowdsweep_common.arrays import Floats
from crowdsweep_common.errors import counted
from crowdsweep_common.findings import warn

# Some rows of a table, as its columns by name. None is a blank.
Batch = dict[str, Any]

_ROWS_OF_A_BATCH = 5_000
_SIDES = ("left", "bottom", "right", "top")
# Tiles that only touch may seem to overlap, by rounding. So each is first shrunk by this share of its size.
_ROUNDING = 0.001


class MarkRows:
    """Turns looks into rows: one for each mark, or one without geometry for a look that marked nothing."""

    def __init__(self, selection: Selection, columns: dict[str, type], store: Callable[[Batch], None]) -> None:
        self._selection = selection
        self._columns = columns
        self._store = store
        self._geometry_columns = selection.choices.table_shape.columns
        self._no_answers = ("",) * selection.answer_columns
        # For each run of marks: all that its rows may have in common, and how many they are.
        self._shared: list[tuple[Any, ...]] = []
        self._counts: list[int] = []
        self._geometry: list[Any] = []

    def add(self, look: Look, user: int | str) -> None:
        row, image, runs = look
        for run in runs:
            answers = (run.answers + self._no_answers)[: len(self._no_answers)]
            label = self._selection.classes[run.tool]
            frame = self._selection.tools[run.tool].frame
            self._shared.append((image, user, label, frame, *row.fields, *answers))
            self._counts.append(run.marks)
            self._geometry += run.cells
        if not runs:
            self._shared.append((image, user, None, None, *row.fields, *self._no_answers))
            self._counts.append(1)
            self._geometry += [None] * len(self._geometry_columns)
        if len(self._geometry) >= _ROWS_OF_A_BATCH * len(self._geometry_columns):
            self.flush()

    def flush(self) -> None:
        """Store the rows so far."""
        if not self._counts:
            return
        image, user, label, frame, *further = np.array(self._shared, object).T
        shared = {"file_rad": image, "user": user, "class": label, "frame": frame}
        # They are the last columns, and a subject's own field may be named `class` or `frame`.
        shared |= zip(reversed(self._columns), reversed(further), strict=False)
        batch: Batch = {}
        for name in self._columns:
            if name in self._geometry_columns:
                batch[name] = self._geometry[self._geometry_columns.index(name) :: len(self._geometry_columns)]
            else:
                batch[name] = shared[name].repeat(self._counts)
        self._store(batch)
        self._shared = []
        self._counts = []
        self._geometry = []


class ImageRows:
    """A row for each image: its name, its size in pixels, and its subject's fields."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self.columns: dict[str, type] = {"file_rad": str, "width": float, "height": float}
        # Fields whose names differ only in case, spaces and hyphens share a column, as a reader takes them for one.
        self._column_of_field: dict[str, str] = {}
        # For each system of coordinates, the sides of its subjects.
        self._bounds: defaultdict[str, array.array[float]] = defaultdict(lambda: array.array("d"))
        self._survey()

    def _survey(self) -> None:
        """Find the columns and the bounds."""
        field_of_key: dict[str, str] = {}
        damaged = 0
        for image in self._selection.spool.images():
            subjects = _subjects_of(image)
            if subjects is None:
                damaged += 1
                continue
            for fields in subjects.values():
                by_key = {header_key(name): value for name, value in fields.items()}
                self._bounds[str(by_key.get("crs"))].extend(_sides_in(by_key))
                for name in fields:
                    field_of_key.setdefault(header_key(name), name)
        for key, field in field_of_key.items():
            is_taken = key in ("", "filerad", "width", "height")
            self._column_of_field[field] = f"subject_{field}" if is_taken else field
        self.columns |= dict.fromkeys(self._column_of_field.values(), str)
        if damaged:
            warn(f"The subject data of {counted(damaged, 'image')} cannot be read, so their fields are left blank.")

    def batches(self) -> Iterator[Batch]:
        rows = self._rows()
        while some := list(itertools.islice(rows, _ROWS_OF_A_BATCH)):
            yield {name: [row[name] for row in some] for name in self.columns}

    def _rows(self) -> Iterator[dict[str, Any]]:
        selection = self._selection
        for image in selection.spool.images():
            subjects = _subjects_of(image) or {}
            fields = {column: joined(field_values(subjects, field)) for field, column in self._column_of_field.items()}
            if selection.choices.separate_frames:
                names = selection.frames_as_images(image.name)
            else:
                frames = [frame for frame in selection.marked_frames if frame in image.sizes]
                names = {min(frames or image.sizes or [0]): image.name}
            for frame, name in names.items():
                width, height = image.sizes.get(frame, (None, None))
                yield {"file_rad": name, "width": width, "height": height} | fields

    def bounds_overlap(self) -> bool:
        return any(_any_overlap(np.array(sides).reshape(-1, 4)) for sides in self._bounds.values() if sides)


def _subjects_of(image: Image) -> Subjects | None:
    """None if their data is damaged."""
    try:
        return parse_subjects(image.data or "{}")
    except FAULTS:
        return None


def _sides_in(fields: dict[str, Any]) -> list[float]:
    """A subject's left, bottom, right and top; nothing if it has no such fields."""
    sides = fields.get("bounds") or [fields.get(side) for side in _SIDES]
    if sides == [None] * len(_SIDES):
        return []
    try:
        if isinstance(sides, str):  # A manifest's cells arrive as text.
            sides = parse_cell(sides.replace("(", "[").replace(")", "]"))
        numbers = [float(side) for side in sides]
    except FAULTS:
        return []
    if len(numbers) == len(_SIDES) and math.isfinite(sum(numbers)):
        return numbers
    return []


def _any_overlap(sides: Floats) -> bool:
    import shapely

    margins = _ROUNDING * (sides[:, 2:] - sides[:, :2])
    boxes = shapely.box(*(sides[:, :2] + margins).T, *(sides[:, 2:] - margins).T)
    tree = shapely.STRtree(boxes)
    # Each meets itself. One at a time, as thousands of copies of one place would make millions of pairs.
    return any(len(tree.query(box)) > 1 for box in boxes)

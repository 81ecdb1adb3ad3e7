"""Makes a table of an adapter's looks. `--shape` takes its own drawings, and the others become blank rows."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from crowdsweep.reading import sheets
from crowdsweep.reading.folders import Member
from crowdsweep.reading.formats.typed import Typed
from crowdsweep.reading.layout import Request
from crowdsweep.reading.notes import Notes
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.sheets import require_at_most
from crowdsweep.reading.tables import Skipped, Wanted, header_key
from crowdsweep.reading.tools.drawings import NO_FIELDS, Drawing, Fields, Look, UnreadableError, box
from crowdsweep_common.errors import InputError, name_some

# What Python raises where a document is not built as its adapter expects.
_FAULTS = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
_LABELS = ("class", "classification", "label", "labelname", "category", "name")
_PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".gif", ".bmp", ".webp")


@dataclass(frozen=True)
class File:
    """What an adapter knows besides the content."""

    name: str
    stem: str
    # None unless it is in a folder.
    member: Member | None
    request: Request
    notes: Notes
    skipped: Skipped

    @property
    def options(self) -> ReadOptions:
        return self.request.options

    @property
    def subfolder(self) -> str:
        """The user of a file that holds one image. It is blank where that is not known."""
        return (self.member and self.member.subfolder) or ""

    def only_look(self, image: str, drawings: Iterable[Drawing], fields: Fields = NO_FIELDS) -> Look:
        """That of a file for one image. A copied file may still name the image that it was made for."""
        first = self.notes.file_of_look.setdefault((image, self.subfolder), self.name)
        if first != self.name:
            raise InputError(
                f"{first} and {self.name} are both of the image {image!r}. Give each person a subfolder, with one "
                "file for each image, and see that each file names its own."
            )
        return Look(f"image {image!r}", image, self.subfolder, drawings, fields)

    def note_if_idle(self, has_drawings: bool) -> None:
        if self.member and not self.subfolder and not has_drawings:
            self.notes.idle_files.append(self.member.path.name)

    def image_key(self, inputs: Fields) -> str:
        """Which of a task's inputs is its image, for tools whose projects name them freely."""
        named = [key for key in inputs if header_key(key) == header_key(self.options.image_column or "file_rad")]
        pictures = [key for key, value in inputs.items() if str(value).lower().split("?")[0].endswith(_PICTURES)]
        keys = named or pictures or [key for key in inputs if "image" in key.lower()] or list(inputs)
        if len(keys) != 1:
            raise InputError(f"{self.name}: name the input that is the image with --image-column: {name_some(keys)}.")
        return keys[0]


class Format(NamedTuple):
    name: str
    # What it is known by: all the words of any one of these. See `signs_of`; a table's are its columns.
    signs: tuple[str, ...]
    # Takes the parsed JSON, the root of the XML, or the `Table`.
    looks: Callable[[Any, File], Iterable[Look]]

    @property
    def headers(self) -> list[Wanted]:
        return [[[name] for name in signs.split()] for signs in self.signs]


def tabulate(form: Format, content: Any, file: File) -> Typed:
    rows: list[tuple[Any, ...]] = []
    shape = file.options.shape
    try:
        for place, image, user, found, of_look in form.looks(content, file):
            try:
                drawings = list(found) or [Drawing(shape)]
            except _FAULTS as fault:
                file.skipped.add(file.name, len(rows), f"{file.name}, {place}: {_in_words(fault, form)}.")
                continue
            for number, (kind, cells, label, of_drawing) in enumerate(drawings, 1):
                if cells:
                    file.notes.held[kind].add(sheets.as_text(of_drawing.get("class", label)).strip())
                own_place = place if len(drawings) == 1 else f"{place}, mark {number}"
                own_cells = cells if kind == shape else _converted(kind, cells, file)
                rows.append((own_place, image, user, of_look, own_cells, label, of_drawing))
            require_at_most(file.name, len(rows), sheets.MAX_ROWS, "rows")
    except (InputError, UnicodeError):
        raise
    except _FAULTS as fault:
        raise InputError(f"{file.name}: {_in_words(fault, form)}.") from None
    return _as_table(rows, file)


def _in_words(fault: Exception, form: Format) -> str:
    if isinstance(fault, UnreadableError):
        return str(fault)
    cause = f"it lacks {fault}" if isinstance(fault, KeyError) else str(fault)
    return f"this is not as {form.name} writes it ({cause[:100]})"


def _converted(kind: str, cells: Fields, file: File) -> Fields:
    """The cells of a drawing that is not of the shape. Only one kind of box can stand for the other."""
    if (kind, file.options.shape) == ("box", "rotated-box"):
        return {**cells, "angle": 0.0}
    if (kind, file.options.shape) == ("rotated-box", "box"):
        file.notes.turned += 1
        x, y, width, height, angle = cells.values()
        cosine, sine = abs(math.cos(math.radians(angle))), abs(math.sin(math.radians(angle)))
        return box(x, y, width * cosine + height * sine, width * sine + height * cosine).cells
    file.notes.other_kinds[str(kind)] += 1
    return NO_FIELDS


def _as_table(rows: Sequence[tuple[Any, ...]], file: File) -> Typed:
    """The labels are the column of --class-column, unless the drawings have a field of that name."""
    places, images, users, of_looks, cells, labels, of_drawings = ([row[at] for row in rows] for at in range(7))
    names = {"file_rad": images, "user": users}
    columns = {name: own for name, own in names.items() if set(map(type, own)) != {type(None)}}
    needed = filter(None, [*file.options.geometry_columns, file.options.score_column])
    columns |= _fields(cells, file) or {name: [None] * len(rows) for name in needed}
    own, label = _fields(of_drawings, file), file.options.class_column
    if not label or header_key(label) not in map(header_key, own):
        columns[label if label and label not in columns else "class"] = labels
        if label and header_key(label) not in _LABELS and any(labels):
            file.notes.warnings.add(f"has marks with no field {label!r}, so their labels are read as the classes.")
    for prefix, found in (("annotation", own), ("image", _fields(of_looks, file))):
        for name, values in found.items():
            columns[f"{prefix}_{name}" if header_key(name) in map(header_key, columns) else name] = values
    return Typed(list(columns), len(rows), list(columns.values()).__getitem__, places)


def _fields(entries: Sequence[Fields], file: File) -> dict[str, list[Any]]:
    """A column for each key that holds numbers or text."""
    keys = dict.fromkeys(itertools.chain.from_iterable(entries))
    require_at_most(file.name, len(keys), sheets.MAX_FIELDS, "fields", advice="")
    columns = {str(key): [entry.get(key) for entry in entries] for key in keys}
    return {key: values for key, values in columns.items() if {list, dict}.isdisjoint(map(type, values))}
